"""Circular and hyperbolic functions beyond SIN, COS and TANH, and their inverses."""

from __future__ import annotations

import math

import numpy as np

from ..ir import Builder, Kernel, Value, tf, tfl
from .common import same_shape
from .kernels import FLOAT
from .numerics import broadcast_together, log1p, origin, real_function, total_log, without_negative_zero

_FAR = 4096  # from here on, x^2 + 1 and x^2 - 1 round to x^2

# Not marked elementwise: the kernel reads past the end of an operand that should have been broadcast.
ATAN2 = tfl.define("atan2", "y, x", shape=same_shape, fold=np.arctan2, kernel=Kernel("ATAN2", FLOAT))


@tf.lowering("Atan2")
def _atan2(b: Builder, y: Value, x: Value) -> Value:
    if (source := origin(y)) is not None and source.definition is tfl.imag and origin(source.data) is not None:
        y = without_negative_zero(b, y)
    return b.atan2(*broadcast_together(b, y, x))


@real_function("Atan")
def _atan(b: Builder, x: Value) -> Value:
    return b.atan2(*broadcast_together(b, x, b.constant(1, x.dtype)))


def _other_leg(b: Builder, x: Value) -> Value:
    """sqrt(1 - x^2), without cancellation near 1."""
    return b.sqrt(b.mul(b.sub(1, x), b.add(x, 1)))


@real_function("Asin")
def _asin(b: Builder, x: Value) -> Value:
    return b.atan2(x, _other_leg(b, x))


@real_function("Acos")
def _acos(b: Builder, x: Value) -> Value:
    return b.atan2(_other_leg(b, x), x)


@real_function("Tan")
def _tan(b: Builder, x: Value) -> Value:
    return b.div(b.sin(x), b.cos(x))


def _mean_of_exponentials(b: Builder, magnitude: Value) -> Value:
    root = b.exp(b.mul(magnitude, 0.5))  # the exponential itself overflows before its half does
    half = b.mul(b.mul(root, 0.5), root)
    return b.add(half, b.div(0.25, half))


@real_function("Cosh")
def _cosh(b: Builder, x: Value) -> Value:
    magnitude = b.abs(x)
    return b.maximum(_mean_of_exponentials(b, magnitude), magnitude)  # brings back a NaN that EXP drops


@real_function("Sinh")
def _sinh(b: Builder, x: Value) -> Value:
    return b.mul(b.tanh(x), _mean_of_exponentials(b, b.abs(x)))


def _area(b: Builder, x: Value, excess: Value) -> Value:
    """log(1 + excess), or its limit log(2x) where the squares in `excess` could overflow."""
    return b.select_v2(b.greater(x, _FAR), b.add(total_log(b, x), math.log(2)), log1p(b, excess))


@real_function("Asinh")
def _asinh(b: Builder, x: Value) -> Value:
    magnitude, square = b.abs(x), b.square(x)
    excess = b.add(magnitude, b.div(square, b.add(b.sqrt(b.add(square, 1)), 1)))
    return b.mul(b.sign(x), _area(b, magnitude, excess))


@real_function("Acosh")
def _acosh(b: Builder, x: Value) -> Value:
    above = b.sub(x, 1)
    return _area(b, x, b.add(above, b.mul(b.sqrt(above), b.sqrt(b.add(x, 1)))))


@real_function("Atanh")
def _atanh(b: Builder, x: Value) -> Value:
    magnitude = b.abs(x)
    excess = b.div(magnitude, b.sub(0.5, b.mul(magnitude, 0.5)))
    area = b.select_v2(b.equal(magnitude, 1), math.inf, b.mul(log1p(b, excess), 0.5))
    return b.mul(b.sign(x), area)
