"""Recognising activation functions, and fusing ReLUs into the op before them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...converter.ir import Array, Builder, Module, Op, Replacement, Rewriter, Value, rule, rule_on, scalar, tfl, var
from ...converter.ir.effects import is_dead
from .matching import is_plain, is_real, reshaped_as, sole_source
from .polynomials import TOLERANCE, Polynomial, are_close, expand, monomial, scaled, times


class _Gated(NamedTuple):
    """The activation z * (offset + weight * gate(polynomial in z)), with the coefficients of z, z**2, ... and 1."""

    inner: dict[int, float]
    offset: float
    weight: float
    build: Callable[[Builder, Value], Value]


_TANH_SLOPE = math.sqrt(2 / math.pi)
_GATED = {
    "erf": _Gated({1: math.sqrt(0.5)}, 0.5, 0.5, lambda b, z: b.gelu(z, approximate=False)),
    "erfc": _Gated({1: -math.sqrt(0.5)}, 0, 0.5, lambda b, z: b.gelu(z, approximate=False)),
    "tanh": _Gated({1: _TANH_SLOPE, 3: _TANH_SLOPE * 0.044715}, 0.5, 0.5, lambda b, z: b.gelu(z, approximate=True)),
    "relu6": _Gated({1: 1, 0: 3}, 0, 1 / 6, lambda b, z: b.hard_swish(z)),
}
_MAX_STEPS_FROM_GATE = 4


def recognize_gated(module: Module) -> None:
    """It runs before legalization, which would spell Erf out, and again once clamps have become ReLUs."""
    for op in module.walk():
        form = _GATED.get(op.definition.short_name.lower())
        if form and op.block is not None and op.operands and op.results and is_real(op.result):
            _recognize(op.result, form)


def _recognize(gate: Value, form: _Gated) -> None:
    assert gate.op is not None
    inner = expand(gate.op.operands[0])
    variables = {value for term in inner for value, _ in term}
    if len(variables) != 1 or monomial({(x := variables.pop()): 1}) not in inner:
        return
    scale = inner[monomial({x: 1})] / form.inner[1]  # z = scale * x
    expected = {monomial({x: n} if n else None): k * scale**n for n, k in form.inner.items()}
    if not scale or not are_close(inner, expected):
        return
    outer = {monomial({gate: 1}): form.weight} | ({monomial(): form.offset} if form.offset else {})
    whole = times({monomial({x: 1}): scale}, outer)
    for root in reversed(_sole_descendants(gate)):
        factor = _ratio(expand(root), whole)
        if factor is not None and root.op is not None and root.type.shape == x.type.shape is not None:
            b = Builder.in_front_of(root.op)
            root.replace_uses(_times(b, form.build(b, _times(b, x, scale)), factor))
            _erase_unused(root.op)
            return


def _sole_descendants(value: Value) -> list[Value]:
    chain: list[Value] = []
    while len(value.uses) == 1 and len(chain) < _MAX_STEPS_FROM_GATE and len(value.users[0].results) == 1:
        chain.append(value := value.users[0].result)
    return chain


def _ratio(found: Polynomial, wanted: Polynomial) -> float | None:
    term = next(iter(wanted))
    factor = found.get(term, 0) / wanted[term]
    return factor if are_close(found, scaled(wanted, factor)) else None


def _times(b: Builder, x: Value, factor: float) -> Value:
    return x if math.isclose(factor, 1, rel_tol=TOLERANCE) else b.mul(x, factor)


def _erase_unused(op: Op) -> None:
    pending = [op]
    while pending:
        op = pending.pop()
        if op.block is not None and is_dead(op):
            pending += [operand.op for operand in op.operands if operand.op]
            op.erase()


class _Kink(NamedTuple):
    """The function of `x` that is `above * x` where x > 0, and `below * x` elsewhere."""

    x: Value
    above: Array
    below: Array


_ONE = np.ones((), np.float32)


def _as_kink(value: Value, depth: int = 5) -> _Kink:
    """Follow both slopes through the ops that keep a function piecewise linear about zero."""
    op = value.op
    is_inner = op is not None and is_plain(op) and (depth == 5 or len(value.uses) == 1)
    kink = _kink_through(op, depth - 1) if op is not None and is_inner and depth else None
    return kink or _Kink(value, _ONE, _ONE)


def _kink_through(op: Op, depth: int) -> _Kink | None:
    name = op.definition.short_name
    if name not in ("relu", "abs", "neg", "mul", "add", "sub", "maximum", "minimum") or not op.definition.kernel:
        return None
    kinks = [_as_kink(operand, depth) for operand in op.operands if operand.constant is None]
    constants = [operand.constant for operand in op.operands if operand.constant is not None]
    if not kinks or any(kink.x is not kinks[0].x for kink in kinks) or not all(c.is_small for c in constants):
        return None
    x, above, below = kinks[0]
    if name == "mul":
        return _Kink(x, above * constants[0].load(), below * constants[0].load()) if constants else None
    if constants and (name in ("add", "sub") or constants[0].load().any()):
        return None
    zero = 0 * constants[0].load() if constants else 0 * _ONE
    _, other_above, other_below = kinks[1] if len(kinks) > 1 else (x, zero, zero)
    match name:
        case "abs":
            return _Kink(x, np.abs(above), -np.abs(below))
        case "neg":
            return _Kink(x, -above, -below)
        case "add":
            return _Kink(x, above + other_above, below + other_below)
        case "sub":
            return _Kink(x, above - other_above, below - other_below)
        case "minimum":
            return _Kink(x, np.minimum(above, other_above), np.maximum(below, other_below))
    return _Kink(x, np.maximum(above, other_above), np.minimum(below, other_below))


@rule_on([tfl.add, tfl.sub, tfl.maximum, tfl.minimum])
def to_leaky_relu(b: Rewriter, op: Op) -> Replacement:
    if not is_real(op.result) or any(operand.constant is not None for operand in op.operands):
        return None
    x, above, below = _as_kink(op.result)
    if not below.size:
        return None
    if x is op.result or x.shape != op.result.shape or not (above == 1).all() or not np.isfinite(below).all():
        return None
    if (below == below.flat[0]).all():
        return b.leaky_relu(x, alpha=float(below.flat[0])) if below.flat[0] else b.relu(x)
    # The kernels take slopes that have one axis fewer than the data.
    slopes = below.reshape((1,) * (x.rank - below.ndim) + below.shape)
    return b.prelu(x, slopes[0]) if 1 < x.rank <= 4 and len(slopes) == 1 else None


@rule(tfl.maximum(var("x"), scalar(0)))
def clamp_to_relu(b: Rewriter, x: Value) -> Replacement:
    return b.relu(x) if is_real(x) else None


@rule(tfl.minimum(tfl.relu(var("x")), scalar(6)), tfl.relu(tfl.minimum(var("x"), scalar(6))))
def clamp_to_relu6(b: Rewriter, x: Value) -> Replacement:
    return b.relu6(x)


@rule(
    tfl.minimum(tfl.maximum(var("x"), scalar(-1)), scalar(1)),
    tfl.maximum(tfl.minimum(var("x"), scalar(1)), scalar(-1)),
)
def clamp_to_relu_n1_to_1(b: Rewriter, x: Value) -> Replacement:
    return b.relu_n1_to_1(x) if is_real(x) else None


RULES = [to_leaky_relu, clamp_to_relu, clamp_to_relu6, clamp_to_relu_n1_to_1]


@rule_on([tfl.relu, tfl.relu6, tfl.relu_n1_to_1])
def fuse_activation(b: Rewriter, op: Op) -> Replacement:
    source, reshape = sole_source(op.data)
    if source is None:
        return None
    b.location = source.location
    fused = b.rebuild(source, *source.operands, fused_activation_function=op.definition.short_name.upper())
    return reshaped_as(b, fused, reshape)
