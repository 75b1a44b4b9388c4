"""Complex arithmetic as real arithmetic.

Each op on complex tensors gives way to ops on their parts, and a join of the results. The next op looks through
that join, so one stays only where a whole complex tensor is needed: at an output, in a loop, or for COMPLEX_ABS.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from ...converter.ir import Module, Op, OpDef, Replacement, Rewriter, Value, rewrite, rule_on, tfl
from ...converter.ir.folding import GROWTH_ALLOWANCE
from ...converter.ops.complex_numbers import PART_DTYPES, angle, is_complex, join, joined_parts, parts
from ..registry import register

_Parts: TypeAlias = tuple[Value, Value]
_Formula: TypeAlias = Callable[..., Value | None]

_PARTWISE = (
    "add", "sub", "neg", "sum", "mean", "cumsum", "unsorted_segment_sum", "scatter_nd",
    "concatenation", "pack", "pad", "padv2", "fill", "select_v2", "dynamic_update_slice",
)  # fmt: skip
"""Ops that treat the two parts alike and apart, as do all that only move data."""

_RESHAPES = (tfl.reshape, tfl.expand_dims, tfl.squeeze)  # their kernels copy complex tensors as they are
_FORMULAS: dict[OpDef, _Formula] = {}


@register("split-complex")
def split_complex(module: Module) -> None:
    """Compute complex tensors as their real and imaginary parts."""
    if not any(is_complex(value) for op in module.walk() for value in (*op.operands, *op.results)):
        return
    partwise = [record for name, record in tfl.records.items() if record.moves_data or name in _PARTWISE]
    rewrite(module, [rule_on(partwise)(apply_to_each_part), rule_on(_FORMULAS)(apply_formula), cast_parts])


def apply_to_each_part(b: Rewriter, op: Op) -> Replacement:
    if not is_complex(op.result) or (op.definition in _RESHAPES and joined_parts(op.data) is None):
        return None
    pairs = [parts(b, operand) if is_complex(operand) else (operand, operand) for operand in op.operands]
    real, imaginary = (b.create(op.definition, *operands, **op.attrs) for operands in zip(*pairs, strict=True))
    return [join(b, *pair) for pair in zip(real, imaginary, strict=True)]


def apply_formula(b: Rewriter, op: Op) -> Replacement:
    return _FORMULAS[op.definition](b, op, *op.operands) if is_complex(op.data) else None


@rule_on([tfl.cast])
def cast_parts(b: Rewriter, op: Op) -> Replacement:
    x, dtype = op.data, op.result.dtype
    if dtype in PART_DTYPES:
        return join(b, *[b.cast(part, dtype=PART_DTYPES[dtype]) for part in (parts(b, x) if is_complex(x) else [x])])
    return b.cast(parts(b, x)[0], dtype=dtype) if is_complex(x) else None


def _formula(*records: OpDef) -> Callable[[_Formula], _Formula]:
    def add(formula: _Formula) -> _Formula:
        _FORMULAS.update(dict.fromkeys(records, formula))
        return formula

    return add


def _is_zero(part: Value) -> bool:
    """Real numbers that were cast to complex have such a part, and need only half the products."""
    if part.op is not None and part.op.definition in (tfl.fill, tfl.broadcast_to):
        part = part.op.data
    constant = part.constant
    return constant is not None and constant.nbytes <= 2 * GROWTH_ALLOWANCE and not constant.load().any()


def _product(b: Rewriter, times: Callable[..., Value], left: _Parts, right: _Parts) -> _Parts:
    def combine(first: _Parts, second: _Parts, sign: int) -> Value:
        if any(map(_is_zero, second)):
            return times(*first)
        if any(map(_is_zero, first)):
            return times(*second) if sign > 0 else b.neg(times(*second))
        return (b.add if sign > 0 else b.sub)(times(*first), times(*second))

    (p, q), (r, s) = left, right
    return combine((p, r), (q, s), -1), combine((p, s), (q, r), 1)


def _magnitude(b: Rewriter, z: Value) -> Value:
    return b.complex_abs(z, dtype=PART_DTYPES[z.dtype])


def _polar(b: Rewriter, radius: Value, phase: Value) -> Value:
    return join(b, b.mul(radius, b.cos(phase)), b.mul(radius, b.sin(phase)))


@_formula(tfl.real, tfl.imag)
def _part(b: Rewriter, op: Op, z: Value) -> Value | None:
    joined = joined_parts(z)
    return joined and joined[op.definition is tfl.imag]


@_formula(tfl.mul, tfl.batch_matmul)
def _multiply(b: Rewriter, op: Op, x: Value, y: Value) -> Value:
    return join(b, *_product(b, lambda *factors: b.rebuild(op, *factors), parts(b, x), parts(b, y)))


@_formula(tfl.square)
def _square(b: Rewriter, op: Op, z: Value) -> Value:
    return b.mul(z, z)


@_formula(tfl.squared_difference)
def _squared_distance(b: Rewriter, op: Op, x: Value, y: Value) -> Value:
    """TensorFlow multiplies the difference by its conjugate."""
    return join(b, b.add(*map(b.squared_difference, parts(b, x), parts(b, y))))


@_formula(tfl.div)
def _divide(b: Rewriter, op: Op, x: Value, y: Value) -> Value:
    """The divisor is scaled first, or its squared magnitude could overflow or vanish."""
    real, imaginary = parts(b, y)
    if _is_zero(imaginary):
        return join(b, *[b.div(part, real) for part in parts(b, x)])
    scale = b.maximum(b.abs(real), b.abs(imaginary))
    p, q = b.div(real, scale), b.div(imaginary, scale)
    norm = b.add(b.mul(p, real), b.mul(q, imaginary))
    return join(b, *[b.div(part, norm) for part in _product(b, b.mul, parts(b, x), (p, b.neg(q)))])


@_formula(tfl.exp)
def _exp(b: Rewriter, op: Op, z: Value) -> Value:
    real, imaginary = parts(b, z)
    return _polar(b, b.exp(real), imaginary)


@_formula(tfl.log)
def _log(b: Rewriter, op: Op, z: Value) -> Value:
    return join(b, b.log(_magnitude(b, z)), angle(b, z))


@_formula(tfl.sqrt)
def _sqrt(b: Rewriter, op: Op, z: Value) -> Value:
    return _polar(b, b.sqrt(_magnitude(b, z)), b.mul(angle(b, z), 0.5))


@_formula(tfl.pow)
def _pow(b: Rewriter, op: Op, z: Value, exponent: Value) -> Value | None:
    """Only for a real exponent, as in the compression of a spectrum."""
    power, imaginary = parts(b, exponent)
    return _polar(b, b.pow(_magnitude(b, z), power), b.mul(angle(b, z), power)) if _is_zero(imaginary) else None


@_formula(tfl.sign)
def _sign(b: Rewriter, op: Op, z: Value) -> Value:
    magnitude = _magnitude(b, z)
    divisor = b.select_v2(b.equal(magnitude, 0), 1, magnitude)
    return join(b, *[b.div(part, divisor) for part in parts(b, z)])


@_formula(tfl.equal)
def _equal(b: Rewriter, op: Op, x: Value, y: Value) -> Value:
    return b.logical_and(*map(b.equal, parts(b, x), parts(b, y)))


@_formula(tfl.not_equal)
def _not_equal(b: Rewriter, op: Op, x: Value, y: Value) -> Value:
    return b.logical_or(*map(b.not_equal, parts(b, x), parts(b, y)))
