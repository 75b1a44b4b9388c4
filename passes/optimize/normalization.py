"""Softmax, L2 normalization, and the shortest form of layer normalization.

That form is `(x - mean) * rsqrt(variance + epsilon) * scale + shift`. Frameworks multiply it out for the sake of
batch norm, where mean and variance are constants. Here it costs more ops, and hides the scale from the next matmul.
"""

from __future__ import annotations

from ...converter.ir import Op, Replacement, Rewriter, Value, const, ints, rule, scalar, tfl, var
from ...converter.ir.dims import product
from .matching import is_real

_X, _AXES = var("x"), ints("axes")
_MEAN = tfl.mean(_X, _AXES, keep_dims=True)
_POWERS = tfl.exp(_X).named("powers")


def _is_last_axis(x: Value, axes: tuple[int, ...]) -> bool:
    return is_real(x) and axes == (x.rank - 1,)


@rule(tfl.div(_POWERS, tfl.sum(var("powers"), _AXES, keep_dims=True).used_once()))
def to_softmax(b: Rewriter, x: Value, powers: Value, axes: tuple[int, ...]) -> Replacement:
    return b.softmax(x) if _is_last_axis(x, axes) and len(powers.uses) == 2 else None


@rule(tfl.softmax(tfl.sub(_X, tfl.reduce_max(_X, _AXES, keep_dims=True))))
def drop_maximum_before_softmax(b: Rewriter, x: Value, axes: tuple[int, ...]) -> Replacement:
    return b.softmax(x) if _is_last_axis(x, axes) else None


_SQUARED_NORM = tfl.sum(tfl.square(_X).used_once(), _AXES, keep_dims=True).used_once()


@rule(tfl.mul(_X, tfl.rsqrt(tfl.maximum(_SQUARED_NORM, scalar(1e-12, tolerance=1e-6))).used_once()))
def to_l2_normalization(b: Rewriter, x: Value, axes: tuple[int, ...]) -> Replacement:
    """The kernel has TensorFlow's default epsilon built in, and knows only the last axis."""
    return b.l2_normalization(x) if _is_last_axis(x, axes) and x.rank <= 4 else None


@rule(tfl.sub(var("variance"), tfl.square(tfl.mean(tfl.sub(_X, _MEAN), _AXES, keep_dims=True))))
def drop_variance_correction(b: Rewriter, variance: Value, x: Value, axes: object) -> Replacement:
    """The mean of centred data is zero, but for a rounding error that is squared here."""
    return variance if is_real(x) else None


_SCALED = tfl.mul(_X, var("scale")).used_once()
_SCALED_MEAN = tfl.mul(var("mean"), var("scale")).used_once()
_SCALED_NEGATED_MEAN = tfl.mul(tfl.neg(var("mean")), var("scale")).used_once()


@rule(
    tfl.add(_SCALED, tfl.sub(var("shift"), _SCALED_MEAN).used_once()),
    tfl.add(_SCALED, tfl.add(var("shift"), _SCALED_NEGATED_MEAN).used_once()),
    tfl.add(_SCALED, _SCALED_NEGATED_MEAN),
    tfl.sub(_SCALED, _SCALED_MEAN),
)
def factor_out_scale(b: Rewriter, x: Value, mean: Value, scale: Value, shift: Value | None = None) -> Replacement:
    if not is_real(x) or mean.op is None or mean.op.definition is not tfl.mean:
        return None
    normalized = b.mul(b.sub(x, mean), scale)
    return normalized if shift is None else b.add(normalized, shift)


@rule(tfl.mul(_X, tfl.mul(var("factor"), const("scale")).used_once()))
def apply_scale_last(b: Rewriter, op: Op, x: Value, factor: Value, scale: Value) -> Replacement:
    """Where `factor` is one number for each row, this is no more work, and `scale` can then move into weights."""
    if not is_real(x) or x.constant is not None or factor.shape[-1:] != (1,) or x.shape != op.result.shape:
        return None
    is_per_channel = scale.rank > 0 and product(scale.shape) == scale.shape[-1] != 1
    return b.mul(b.mul(x, factor), scale) if is_per_channel else None


RULES = [
    to_softmax,
    drop_maximum_before_softmax,
    to_l2_normalization,
    drop_variance_correction,
    factor_out_scale,
    apply_scale_last,
]
