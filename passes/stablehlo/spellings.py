"""Functions that JAX spells in many ops and TFLite in one. The optimizer's own rules take over from here."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ...converter.ir import ANY, Array, Op, Replacement, Rewriter, Value, const, ints, rule, scalar, tfl, var
from ...converter.ir.dims import is_nonnegative
from ...converter.ir.folding import evaluate
from ...converter.ops.stablehlo.elementwise import error_function
from ..optimize.algebra import to_mean, to_square
from ..optimize.matching import is_real

_X, _AXES = var("x"), ints("axes")
_MAX_FORMULA_OPS = 80


def _computes(result: Value, x: Value, function: Callable[[float], float]) -> bool:
    """Whether `result` is a formula in `x` and scalars alone, and agrees with `function` wherever it is tried.

    It is tried on a fine grid, far outside it, and on both sides of each number in it, where it may have a jump.
    """
    ops: dict[Op, None] = {}
    numbers: list[float] = []

    def collect(value: Value) -> bool:
        if value.constant is not None and value.constant.size == 1:
            numbers.append(value.constant.load().item())
        elif value is not x and value.op not in ops:
            op = value.op
            if op is None or not (op.definition.elementwise and op.definition.fold) or len(seen) > _MAX_FORMULA_OPS:
                return False
            seen.add(op)
            if not all(map(collect, op.operands)):
                return False
            ops[op] = None
        return True

    seen: set[Op] = set()
    if not is_real(x) or not collect(result):
        return False
    magnitudes = np.concatenate([np.linspace(0, 6, 385), np.geomspace(6, 1e18, 64), *np.outer([0.999, 1.001], numbers)])
    points = np.concatenate([magnitudes, -magnitudes]).astype(np.float32)
    arrays: dict[Value, Array] = {x: points}
    for op in ops:
        [arrays[op.result]] = evaluate(
            op, [arrays[v] if v.constant is None else v.constant.load() for v in op.operands]
        )
    return np.allclose(arrays[result], [function(point) for point in points.tolist()], rtol=0, atol=1e-6)


@rule(tfl.select_v2(tfl.less(tfl.abs(_X), scalar(1)), tfl.sub(scalar(1), ANY), tfl.select_v2(ANY, ANY, ANY)))
def to_erfc(b: Rewriter, op: Op, x: Value) -> Replacement:
    """JAX expands it into some sixty ops on export, and with it the exact GELU."""
    return error_function(b, "Erfc", x) if _computes(op.result, x, math.erfc) else None


_CLAMPED = tfl.minimum(tfl.maximum(_X, scalar(-4)), scalar(4))
_RATIONAL = tfl.div(tfl.mul(_CLAMPED, ANY), ANY)


@rule(tfl.minimum(tfl.maximum(_RATIONAL, scalar(-1)), scalar(1)))
def to_erf(b: Rewriter, op: Op, x: Value) -> Replacement:
    """Older releases expand this one too."""
    return error_function(b, "Erf", x) if _computes(op.result, x, math.erf) else None


@rule(tfl.div(tfl.mul(_X, const("count")).used_once(), const("divisor")))
def cancel_window_count(b: Rewriter, op: Op, x: Value, count: Value, divisor: Value) -> Replacement:
    """An average pool is a sum over each window, which was lowered as an average times a count, and a division."""
    source = x.op.data.op if x.op and x.op.definition.moves_data else x.op
    if source is None or source.definition is not tfl.average_pool_2d:
        return None
    ratio = b.div(count, divisor)
    return x if (array := ratio.array()) is not None and (array == 1).all() else b.mul(x, ratio)


@rule(tfl.div(tfl.sum(_X, _AXES, keep_dims=var("keep_dims")).used_once(), tfl.cast(var("count"))))
def to_mean_of_unknown_count(
    b: Rewriter, x: Value, axes: tuple[int, ...], keep_dims: bool, count: Value
) -> Replacement:
    is_count = count.dtype.is_integer and count.dims() == (math.prod(x.shape[axis] for axis in axes),)  # pyright: ignore[reportArgumentType, reportCallIssue]
    return b.mean(x, axes, keep_dims=keep_dims) if is_count and is_real(x) else None


_MEAN = tfl.mean(_X, _AXES, keep_dims=True).named("mean")
_ONE_PASS_VARIANCE = tfl.sub(tfl.mean(tfl.square(_X), _AXES, keep_dims=True).used_once(), tfl.square(_MEAN))


@rule(tfl.maximum(scalar(0), _ONE_PASS_VARIANCE))
def centre_before_squaring(b: Rewriter, x: Value, mean: Value, axes: tuple[int, ...]) -> Replacement:
    """Flax's variance is a difference of two large numbers, which int8 cannot hold. This form is also shorter."""
    return b.mean(b.square(b.sub(x, mean)), axes, keep_dims=True) if is_real(x) else None


_Y = var("y")
_QUOTIENT = tfl.floor_div(_X, _Y).named("quotient")
_IS_INEXACT = tfl.not_equal(tfl.floor_mod(_X, _Y), scalar(0))
_SIGNS_DIFFER = tfl.not_equal(tfl.sign(_X), var("sign"))


@rule(tfl.select_v2(tfl.logical_and(_SIGNS_DIFFER, _IS_INEXACT), tfl.sub(_QUOTIENT, scalar(1)), var("quotient")))
def drop_floor_correction(b: Rewriter, x: Value, y: Value, sign: Value, quotient: Value) -> Replacement:
    """A size divided by a positive number needs none."""
    sizes = x.dims() if x.contents is not None else None
    is_plain = sizes and all(map(is_nonnegative, sizes)) and sign.ints() == (1,)
    return quotient if is_plain else None


_SHIFTED = tfl.sub(_X, tfl.reduce_max(_X, _AXES, keep_dims=True)).named("shifted")


@rule(tfl.sub(_SHIFTED, tfl.log(tfl.sum(tfl.exp(var("shifted")), _AXES, keep_dims=True))))
def to_log_softmax(b: Rewriter, x: Value, shifted: Value, axes: tuple[int, ...]) -> Replacement:
    return b.log_softmax(x) if is_real(x) and axes == (x.rank - 1,) else None


@rule(tfl.div(scalar(1), tfl.add(scalar(1), tfl.exp(tfl.neg(_X))).used_once()))
def to_logistic(b: Rewriter, x: Value) -> Replacement:
    return b.logistic(x) if is_real(x) else None


@rule(
    tfl.select_v2(tfl.greater_equal(_X, scalar(0)), _X, tfl.mul(_X, const("slope"))),
    tfl.select_v2(tfl.greater(_X, scalar(0)), _X, tfl.mul(_X, const("slope"))),
)
def to_leaky_relu(b: Rewriter, x: Value, slope: Value) -> Replacement:
    """The optimizer makes LEAKY_RELU or PRELU of this form."""
    return b.add(b.relu(x), b.mul(b.minimum(x, 0), slope)) if is_real(x) else None


_POSITIVE = tfl.greater(_X, scalar(0))
_BELOW = tfl.select_v2(_POSITIVE, scalar(0), _X).named("below")
_EXPM1 = tfl.mul(tfl.tanh(tfl.mul(_BELOW, scalar(0.5))), tfl.add(tfl.exp(var("below")), scalar(1)))


@rule(tfl.select_v2(_POSITIVE, _X, _EXPM1), tfl.select_v2(_POSITIVE, _X, tfl.mul(_EXPM1, const("alpha"))))
def to_elu(b: Rewriter, x: Value, below: Value, alpha: Value | None = None) -> Replacement:
    factor = np.ones(1) if alpha is None else alpha.array()
    if not is_real(x) or factor is None or factor.size != 1:
        return None
    return b.elu(x) if factor.item() == 1 else b.leaky_relu(b.elu(x), alpha=factor.item())


RULES = [
    to_mean,
    to_square,
    centre_before_squaring,
    drop_floor_correction,
    to_erfc,
    to_erf,
    cancel_window_count,
    to_mean_of_unknown_count,
    to_log_softmax,
    to_logistic,
    to_leaky_relu,
    to_elu,
]
