"""The pieces from which functions without a kernel are built.

LiteRT's own kernels have faults that these formulas step around. Under XNNPACK, LOG has an absolute error of 1e-7
near 1, and on some processors is finite for infinity and NaN; EXP turns NaN into 0. Without it, ADD, SUB, MUL and DIV
turn infinities into the largest finite number. MAXIMUM and MINIMUM pass on a NaN only from their second operand.

The coefficients here and in special.py are minimax fits, highest power first, to the precision of float32.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Sequence
from typing import TypeAlias

from ..errors import Unsupported
from ..ir import Builder, Op, OpDef, Value, tf
from ..ir.types import FLOAT32, INT32
from .common import same_shape

_Formula: TypeAlias = Callable[[Builder, Value], Value]


def real_function(name: str) -> Callable[[_Formula], _Formula]:
    """Define the tf op `name` by a formula in one real number."""

    def define(formula: _Formula) -> _Formula:
        @tf.lowering(name, shape=same_shape, elementwise=True)
        def _(b: Builder, x: Value) -> Value:
            if not x.dtype.is_float:
                raise Unsupported(f"its operand must be real, not {x.dtype}")
            if x.dtype.itemsize < FLOAT32.itemsize:
                return b.cast(formula(b, b.cast(x, dtype=FLOAT32)), dtype=x.dtype)
            return formula(b, x)

        return formula

    return define


def broadcast_together(b: Builder, x: Value, y: Value) -> tuple[Value, Value]:
    """Both in one shape, for kernels that cannot broadcast."""
    if x.shape == y.shape:
        return x, y
    shape = b.shape(x if not y.shape else y if not x.shape else b.mul(x, y), dtype=INT32)
    return b.broadcast_to(x, shape), b.broadcast_to(y, shape)


def origin(x: Value, through: Container[OpDef] = ()) -> Op | None:
    """The op that computed the elements of `x`, behind any that only move them."""
    source = x.op
    while source is not None and (source.definition.moves_data or source.definition in through):
        source = source.data.op
    return source


def without_negative_zero(b: Builder, x: Value) -> Value:
    """The real bins of a spectrum have the imaginary part +0 in TensorFlow. LiteRT's -0 would turn pi into -pi."""
    return b.select_v2(b.equal(x, 0), 0, x)


def polynomial(b: Builder, x: Value, coefficients: Sequence[float]) -> Value:
    result = b.mul(x, coefficients[0])
    for coefficient in coefficients[1:-1]:
        result = b.mul(b.add(result, coefficient), x)
    return b.add(result, coefficients[-1])


def rational(b: Builder, x: Value, numerator: Sequence[float], denominator: Sequence[float]) -> Value:
    return b.div(polynomial(b, x, numerator), polynomial(b, x, denominator))


def total_log(b: Builder, x: Value) -> Value:
    """A logarithm that passes infinity and NaN on."""
    return b.select_v2(b.less(x, math.inf), b.log(x), x)


def _log1p_series(b: Builder, x: Value) -> tuple[Value, Value]:
    """log(1 + x) as 2 atanh(s) with s = x / (2 + x), and s squared. It holds up to 1/9: for x from -1/2 to 1."""
    s = b.div(x, b.add(x, 2))
    square = b.square(s)
    return b.mul(s, polynomial(b, square, [0.342260502, 0.395894613, 0.666760029, 1.99999967])), square


def log1p_of_fraction(b: Builder, x: Value) -> Value:
    """log(1 + x) for x from 0 to 1, in ops that XNNPACK takes."""
    return _log1p_series(b, x)[0]


@real_function("Log1p")
def log1p(b: Builder, x: Value) -> Value:
    series, square = _log1p_series(b, x)
    one_more = b.maximum(b.add(x, 1), x)  # infinite, if x is
    return b.select_v2(b.less(square, 1 / 9), series, total_log(b, one_more))


@real_function("Expm1")
def _expm1(b: Builder, x: Value) -> Value:
    return b.mul(b.tanh(b.mul(x, 0.5)), b.add(b.exp(x), 1))
