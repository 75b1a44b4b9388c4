"""Arithmetic, comparisons and conversions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ...errors import ShapeError, Unsupported
from ...ir import Builder, DType, Op, Value, tfl
from ...ir.dims import is_nonnegative
from ...ir.folding import fold
from ...ir.inference import infer
from ...ir.records import Dialect
from ...ir.types import BOOL, FLOAT32, INT4, INT32, INT64, UINT32, UINT64
from ..common import build_tf
from ..complex_numbers import is_complex
from ..terms import Term
from .attributes import decoded
from .broadcasts import implicitly
from .dialect import attributes_of, check_call, chlo, like_tf, stablehlo

_SIGNED = {UINT32: INT32, UINT64: INT64}
_Formula = TypeVar("_Formula", bound=Callable[..., Value])


def pointwise(name: str, dialect: Dialect = stablehlo) -> Callable[[_Formula], _Formula]:
    """Define an elementwise op. Its formula may name attributes, and `dtype` for that of the result."""

    def define(formula: _Formula) -> _Formula:
        names = attributes_of(formula)

        @dialect.lowering(name, elementwise=True)
        def _(b: Builder, *operands: Value, op: Op) -> Value:
            attrs = decoded(op.attrs) | {"dtype": op.result.dtype} if names else {}
            check_call(formula, operands, attrs)
            return implicitly(b, operands, partial(formula, b, **{key: attrs[key] for key in names if key in attrs}))

        return formula

    return define


def _as_in_tensorflow(dialect: Dialect, **names: str) -> None:
    for name, tf_name in names.items():
        pointwise(name, dialect)(_through(tf_name))


def _through(tf_name: str) -> Callable[..., Value]:
    return lambda b, x: like_tf(tf_name)(b, x)


_as_in_tensorflow(
    stablehlo,
    sqrt="Sqrt", rsqrt="Rsqrt", exponential="Exp", exponential_minus_one="Expm1",
    log="Log", log_plus_one="Log1p", logistic="Sigmoid", tanh="Tanh", sine="Sin", cosine="Cos", tan="Tan",
    floor="Floor", ceil="Ceil", round_nearest_even="Round", is_finite="IsFinite",
)  # fmt: skip
_as_in_tensorflow(
    chlo,
    acos="Acos", acosh="Acosh", asin="Asin", asinh="Asinh", atan="Atan", atanh="Atanh", cosh="Cosh", sinh="Sinh",
    tan="Tan", erf_inv="Erfinv", lgamma="Lgamma", digamma="Digamma", conj="Conj", is_inf="IsInf",
)  # fmt: skip


def bitcast(b: Builder, x: Value, dtype: DType) -> Value:
    source = x.op
    is_undone = source is not None and source.definition is tfl.bitcast and source.data.dtype is dtype
    return source.data if source and is_undone else b.bitcast(x, dtype=dtype)


def _wrapping(b: Builder, compute: Callable[..., Value], *operands: Value) -> Value:
    """The kernels for signed integers give the same bits."""
    dtype = operands[0].dtype
    if dtype not in _SIGNED:
        return compute(*operands)
    return bitcast(b, compute(*[bitcast(b, x, _SIGNED[dtype]) for x in operands]), dtype)


def error_function(b: Builder, name: str, x: Value) -> Value:
    """tf.Erf or tf.Erfc, which stay whole until the optimizer has looked for GELU."""
    op = build_tf(b, name, [x], x.dtype).op
    assert op is not None
    infer(op)
    return (fold(op) or op.results)[0]


pointwise("erf", chlo)(lambda b, x: error_function(b, "Erf", x))
pointwise("erfc", chlo)(lambda b, x: error_function(b, "Erfc", x))
pointwise("square", chlo)(lambda b, x: b.mul(x, x))
pointwise("add")(lambda b, x, y: b.logical_or(x, y) if x.dtype is BOOL else _wrapping(b, b.add, x, y))
pointwise("multiply")(lambda b, x, y: b.logical_and(x, y) if x.dtype is BOOL else _wrapping(b, b.mul, x, y))
pointwise("subtract")(lambda b, x, y: _wrapping(b, b.sub, x, y))
pointwise("negate")(lambda b, x: _wrapping(b, b.neg, x))
pointwise("sign")(lambda b, x: b.sign(x))
pointwise("atan2")(lambda b, y, x: like_tf("Atan2")(b, y, x))
pointwise("complex")(lambda b, real, imaginary: like_tf("Complex")(b, real, imaginary))
pointwise("real")(lambda b, z: like_tf("Real")(b, z) if is_complex(z) else z)
pointwise("imag")(lambda b, z: like_tf("Imag")(b, z) if is_complex(z) else b.constant(0, z.dtype))
pointwise("round_nearest_afz")(lambda b, x: Term(b, x).round_away().value)
pointwise("cbrt")(lambda b, x: b.mul(b.sign(x), b.pow(b.abs(x), 1 / 3)))


def is_everywhere(x: Value, number: object) -> bool:
    return x.constant is not None and x.constant.size == 1 and x.constant.load().item() == number


def _extremum(b: Builder, tf_name: str, neutral: float, x: Value, y: Value) -> Value:
    if is_complex(x):
        raise Unsupported("complex numbers have no order")
    return y if is_everywhere(x, neutral) else x if is_everywhere(y, neutral) else like_tf(tf_name)(b, x, y)


@pointwise("maximum")
def maximum(b: Builder, x: Value, y: Value) -> Value:
    return b.logical_or(x, y) if x.dtype is BOOL else _extremum(b, "Maximum", -math.inf, x, y)


@pointwise("minimum")
def minimum(b: Builder, x: Value, y: Value) -> Value:
    return b.logical_and(x, y) if x.dtype is BOOL else _extremum(b, "Minimum", math.inf, x, y)


@pointwise("clamp")
def _clamp(b: Builder, low: Value, x: Value, high: Value) -> Value:
    return minimum(b, maximum(b, x, low), high)


@pointwise("select")
def select(b: Builder, condition: Value, x: Any, y: Any) -> Value:
    """One of `x` and `y` may be a literal."""
    if condition.constant is None or condition.constant.size != 1:
        return b.select_v2(condition, x, y)
    chosen, other = (x, y) if condition.constant.load().item() else (y, x)
    return chosen if isinstance(chosen, Value) else b.constant(chosen, other.dtype)


@pointwise("abs")
def _abs(b: Builder, x: Value, *, dtype: DType) -> Value:
    return like_tf("ComplexAbs")(b, x, Tout=dtype) if is_complex(x) else b.abs(x)


def _are_sizes(*operands: Value) -> bool:
    """Whether inference follows these integers and knows that none is negative."""
    known = [x.dims() if x.contents is not None or (x.constant and x.constant.is_small) else None for x in operands]
    return all(dims is not None and all(map(is_nonnegative, dims)) for dims in known)


def _without_traps(b: Builder, y: Value) -> tuple[Value, Value]:
    """Where an integer divisor is zero, and a divisor on which the kernels do not fail."""
    is_zero = b.equal(y, 0)
    return is_zero, select(b, is_zero, 1, y)


@pointwise("divide")
def _divide(b: Builder, x: Value, y: Value) -> Value:
    """In XLA, an integer divided by zero has all bits set."""
    if not x.dtype.is_integer:
        return b.div(x, y)
    is_zero, y = _without_traps(b, y)
    return select(b, is_zero, ~np.zeros((), x.dtype.numpy), b.floor_div(x, y) if _are_sizes(x, y) else b.div(x, y))


@pointwise("remainder")
def _remainder(b: Builder, x: Value, y: Value) -> Value:
    if not x.dtype.is_integer:
        return like_tf("Mod")(b, x, y)
    is_zero, y = _without_traps(b, y)
    is_unsigned = x.dtype.numpy.kind == "u" or _are_sizes(x, y)
    return select(b, is_zero, x, b.floor_mod(x, y) if is_unsigned else like_tf("Mod")(b, x, y))


@pointwise("power")
def _power(b: Builder, x: Value, y: Value) -> Value:
    """The kernel fails on a negative integer exponent, which gives zero unless the base is 1 or -1."""
    if not x.dtype.is_integer or _are_sizes(y):
        return b.pow(x, y)
    return select(b, b.logical_and(b.less(y, 0), b.not_equal(b.abs(x), 1)), 0, b.pow(x, b.abs(y)))


def total_order(b: Builder, x: Value) -> Value:
    """Integers that are ordered as IEEE 754 orders these floats: -NaN < -inf < -0 < +0 < inf < NaN."""
    if x.dtype.itemsize > FLOAT32.itemsize:
        raise Unsupported(f"LiteRT cannot order {x.dtype}")
    bits = b.bitcast(b.cast(x, dtype=FLOAT32), dtype=INT32)
    return b.select_v2(b.less(bits, 0), b.bitwise_xor(bits, 2**31 - 1), bits)


_COMPARISONS = {
    "EQ": "equal", "NE": "not_equal", "LT": "less", "LE": "less_equal", "GT": "greater", "GE": "greater_equal",
}  # fmt: skip


@pointwise("compare")
def _compare(b: Builder, x: Value, y: Value, *, comparison_direction: str, compare_type: str = "") -> Value:
    if comparison_direction not in _COMPARISONS:
        raise ShapeError(f"its direction must be one of {', '.join(_COMPARISONS)}")
    if compare_type == "TOTALORDER" and x.dtype.is_float:
        x, y = total_order(b, x), total_order(b, y)
    elif comparison_direction == "LT" and x.dtype.is_integer and is_everywhere(y, 0) and _are_sizes(x):
        return b.constant(False)  # JAX tests every index for being negative
    return getattr(b, _COMPARISONS[comparison_direction])(x, y)


@pointwise("convert")
def convert(b: Builder, x: Value, *, dtype: DType) -> Value:
    """XLA saturates a float that the integer type cannot hold."""
    if dtype is INT4:
        raise Unsupported("LiteRT cannot compute int4")
    if dtype is BOOL and x.dtype is not BOOL:
        return b.not_equal(x, 0)
    if x.dtype.is_float and dtype.is_integer and dtype.itemsize < INT32.itemsize:
        limits = np.iinfo(dtype.numpy)
        x = b.minimum(b.maximum(b.cast(x, dtype=FLOAT32), limits.min), limits.max)
    elif x.dtype.is_float and dtype.numpy.kind == "u":
        x = b.maximum(x, 0)
    if x.constant is None and x.dtype is not dtype and not (x.dtype.is_float or dtype.is_float):  # CAST lacks uint64
        if dtype is UINT64:
            return bitcast(b, b.cast(x, dtype=INT64), dtype)
        x = bitcast(b, x, INT64) if x.dtype is UINT64 else x
    return b.cast(x, dtype=dtype)


@pointwise("reduce_precision")
def _reduce_precision(b: Builder, x: Value, *, exponent_bits: int, mantissa_bits: int) -> Value:
    import ml_dtypes

    own = ml_dtypes.finfo(x.dtype.numpy)
    if exponent_bits >= own.nexp and mantissa_bits >= own.nmant:
        return x
    if x.dtype is not FLOAT32 or exponent_bits < 2:
        raise Unsupported("it must round float32, to at least two bits of exponent")
    rounded, dropped = x, own.nmant - mantissa_bits
    if dropped > 0:  # to the nearest, and ties to even
        bits = b.bitcast(b.abs(x), dtype=INT32)
        last_kept = b.floor_mod(b.right_shift(bits, dropped), 2)
        kept = b.right_shift(b.add(bits, b.add(last_kept, (1 << dropped - 1) - 1)), dropped)
        rounded = b.bitcast(b.bitcast(b.mul(kept, 1 << dropped), dtype=UINT32), dtype=FLOAT32)
        rounded = b.select_v2(b.less(x, 0), b.neg(rounded), b.select_v2(b.equal(x, x), rounded, x))
    if exponent_bits >= own.nexp:
        return rounded
    highest = 1 << exponent_bits - 1
    infinity = b.select_v2(b.less(x, 0), b.constant(-math.inf), math.inf)
    rounded = b.select_v2(b.greater_equal(b.abs(rounded), 2.0**highest), infinity, rounded)
    return b.select_v2(b.less(b.abs(rounded), 2.0 ** (2 - highest)), 0, rounded)
