"""Special functions, which LiteRT has no kernels for."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import Builder, Value, tf
from .common import same_shape


def polynomial(b: Builder, x: Value, coefficients: Sequence[float]) -> Value:
    """By Horner's rule, highest power first."""
    result = b.mul(x, coefficients[0])
    for coefficient in coefficients[1:-1]:
        result = b.mul(b.add(result, coefficient), x)
    return b.add(result, coefficients[-1])


def _erfc_of_magnitude(b: Builder, x: Value) -> Value:
    """Abramowitz and Stegun's formula 7.1.26, whose absolute error is below 1.5e-7."""
    t = b.div(1, b.add(b.mul(b.abs(x), 0.3275911), 1))
    series = polynomial(b, t, [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592])
    return b.mul(b.mul(series, t), b.exp(b.neg(b.square(x))))


@tf.lowering("Erf", shape=same_shape, elementwise=True)
def _erf(b: Builder, x: Value) -> Value:
    return b.mul(b.sign(x), b.sub(1, _erfc_of_magnitude(b, x)))


@tf.lowering("Erfc", shape=same_shape, elementwise=True)
def _erfc(b: Builder, x: Value) -> Value:
    tail = _erfc_of_magnitude(b, x)
    return b.select_v2(b.less(x, 0), b.sub(2, tail), tail)
