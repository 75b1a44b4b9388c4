"""Elementwise arithmetic that LiteRT has kernels for."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from ..errors import Unsupported
from ..ir import Array, Builder, Kernel, OpDef, Value, tf, tfl
from ..ir.records import Hook
from ..ir.types import COMPLEX64
from .common import NO_ACTIVATION, activated, alias, broadcast_shape, elementwise, same_shape
from .kernels import (
    FLOAT,
    FLOAT_INT32,
    INT8_IS_VERSION_2,
    KEEPS_SCALE,
    MICRO_NUMBERS,
    NUMBERS,
    RESCALES,
    RESCALES_INT8,
    STORED_NUMBERS,
    USUAL_VERSIONS,
    broadcasts_above_rank_4,
    in_place,
    on_2_14,
    on_micro,
    versions,
)
from .numerics import log1p, origin
from .sizes import insert_axes


def _divide(x: Array, y: Array) -> Array:
    """Integers divide as in C, toward zero."""
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else np.true_divide(x, y)


def _floor_divide(x: Array, y: Array) -> Array:
    """Both TensorFlow and LiteRT floor the rounded quotient, which numpy's floor_divide does not."""
    return np.floor(x / y) if x.dtype.kind == "f" else x // y


_EXTREMUM_VERSIONS = versions({3: broadcasts_above_rank_4}, int8=2, int16=4)
_QUANTIZED_IS_VERSION_2 = versions(int8=2, int16=2)

ADD = elementwise(
    "add", "x, y", activated(np.add),
    Kernel("ADD", NUMBERS, "AddOptions", 8, versions(int8=2, int16=3, int64=4), integer=RESCALES),
    attrs=NO_ACTIVATION, commutative=True, symbolic=True,
)  # fmt: skip
SUB = elementwise(
    "sub", "x, y", activated(np.subtract),
    Kernel(
        "SUB", NUMBERS, "SubOptions", 8, versions({3: broadcasts_above_rank_4}, int8=2, int64=4, int16=5),
        integer=RESCALES,
    ),
    attrs=NO_ACTIVATION, symbolic=True,
)  # fmt: skip
MUL = elementwise(
    "mul", "x, y", activated(np.multiply),
    Kernel(
        "MUL", NUMBERS | {COMPLEX64}, "MulOptions", 8, versions(int8=2, int16=4, int64=5, complex64=6), integer=RESCALES
    ),
    attrs=NO_ACTIVATION, commutative=True, symbolic=True,
)  # fmt: skip
DIV = elementwise(
    "div", "x, y", activated(_divide),
    Kernel("DIV", FLOAT_INT32, "DivOptions", 8, versions({2: broadcasts_above_rank_4})),
    attrs=NO_ACTIVATION,
)  # fmt: skip
FLOOR_DIV = elementwise(
    "floor_div", "x, y", _floor_divide, Kernel("FLOOR_DIV", FLOAT_INT32, None, 8, versions(float32=2)), symbolic=True
)
FLOOR_MOD = elementwise("floor_mod", "x, y", np.mod, Kernel("FLOOR_MOD", NUMBERS, None, 8), symbolic=True)
POW = elementwise("pow", "x, y", np.power, Kernel("POW", FLOAT_INT32, None, 8))
MAXIMUM = elementwise(
    "maximum",
    "x, y",
    np.maximum,
    Kernel("MAXIMUM", STORED_NUMBERS, None, 8, _EXTREMUM_VERSIONS, integer=KEEPS_SCALE),
    commutative=True,
)
MINIMUM = elementwise(
    "minimum",
    "x, y",
    np.minimum,
    Kernel("MINIMUM", STORED_NUMBERS, None, 8, _EXTREMUM_VERSIONS, integer=KEEPS_SCALE),
    commutative=True,
)
SQUARED_DIFFERENCE = elementwise(
    "squared_difference", "x, y", lambda x, y: (x - y) * np.conj(x - y),
    Kernel("SQUARED_DIFFERENCE", FLOAT_INT32, None, 8, INT8_IS_VERSION_2, integer=RESCALES_INT8),
    commutative=True,
)  # fmt: skip

ABS = elementwise(
    "abs", "x", np.abs, Kernel("ABS", FLOAT_INT32, version=versions(int8=2, int16=3, int32=5), integer=RESCALES)
)
NEG = elementwise("neg", "x", np.negative, Kernel("NEG", NUMBERS), symbolic=True)
SIGN = elementwise("sign", "x", np.sign, Kernel("SIGN", FLOAT_INT32, version=versions(int32=2)))
SQUARE = elementwise("square", "x", np.square, Kernel("SQUARE", FLOAT))
SQRT = elementwise("sqrt", "x", np.sqrt, Kernel("SQRT", FLOAT, version=_QUANTIZED_IS_VERSION_2, integer=RESCALES))
RSQRT = elementwise(
    "rsqrt", "x", lambda x: 1 / np.sqrt(x), Kernel("RSQRT", FLOAT, version=USUAL_VERSIONS, integer=RESCALES)
)
EXP = elementwise("exp", "x", np.exp, Kernel("EXP", FLOAT, version=_QUANTIZED_IS_VERSION_2, integer=RESCALES))
LOG = elementwise("log", "x", np.log, Kernel("LOG", FLOAT, version=_QUANTIZED_IS_VERSION_2, integer=RESCALES))
SIN = elementwise("sin", "x", np.sin, Kernel("SIN", FLOAT))
COS = elementwise("cos", "x", np.cos, Kernel("COS", FLOAT))
FLOOR = elementwise("floor", "x", np.floor, Kernel("FLOOR", FLOAT))
CEIL = elementwise("ceil", "x", np.ceil, Kernel("CEIL", FLOAT))
ROUND = elementwise("round", "x", np.rint, Kernel("ROUND", FLOAT))

alias(ADD, "Add", "AddV2")
alias(SUB, "Sub")
alias(MUL, "Mul")
alias(DIV, "Div", "RealDiv")
alias(FLOOR_MOD, "FloorMod")
alias(POW, "Pow")
alias(SQUARED_DIFFERENCE, "SquaredDifference")
alias(ABS, "Abs")
alias(NEG, "Neg")
alias(SIGN, "Sign")
alias(SQUARE, "Square")
alias(SQRT, "Sqrt")
alias(EXP, "Exp")
alias(LOG, "Log")
alias(SIN, "Sin")
alias(COS, "Cos")
alias(FLOOR, "Floor")
alias(CEIL, "Ceil")


def _guarded(target: OpDef, name: str) -> Callable[[Hook], Hook]:
    """Define a tf op that means what `target` does, but whose lowering steps around a fault of that kernel."""
    fold = target.fold and target.fold.function
    facts = {"symbolic": target.symbolic, "commutative": target.commutative}
    return tf.lowering(name, shape=broadcast_shape, fold=fold, elementwise=True, **facts)


def _constant_first(x: Value, y: Value) -> tuple[Value, Value]:
    """MAXIMUM and MINIMUM pass on a NaN only from their second operand."""
    return (y, x) if y.constant is not None and y.dtype.is_float else (x, y)


@_guarded(MAXIMUM, "Maximum")
def _maximum(b: Builder, x: Value, y: Value) -> Value:
    return b.maximum(*_constant_first(x, y))


@_guarded(MINIMUM, "Minimum")
def _minimum(b: Builder, x: Value, y: Value) -> Value:
    return b.minimum(*_constant_first(x, y))


@_guarded(FLOOR_DIV, "FloorDiv")
def _lower_floor_divide(b: Builder, x: Value, y: Value) -> Value:
    """The kernel fails on a divisor of 0, even a float."""
    return b.floor_div(x, y) if x.dtype.is_integer or _is_positive_constant(y) else b.floor(b.div(x, y))


def _is_positive_constant(x: Value) -> bool:
    return x.constant is not None and x.constant.is_small and x.dtype.is_float and bool((x.constant.load() > 0).all())


def has_epsilon(x: Value) -> bool:
    """Whether `x` is kept from 0 as normalizations do it. Only then is RSQRT safe: XNNPACK's gives NaN for 0."""
    source = origin(x, through=[tfl.cast])
    if source is None or source.definition not in (ADD, MAXIMUM):
        return False
    return any(map(_is_positive_constant, source.operands))


@_guarded(RSQRT, "Rsqrt")
def _rsqrt(b: Builder, x: Value) -> Value:
    return b.rsqrt(x) if has_epsilon(x) else b.pow(x, -0.5)


@tf.lowering("TruncateDiv")
def _truncate_divide(b: Builder, x: Value, y: Value) -> Value:
    quotient = b.div(x, y)
    return quotient if x.dtype.is_integer else b.select_v2(b.less(quotient, 0), b.ceil(quotient), b.floor(quotient))


@tf.lowering("Mod", "TruncateMod")
def _truncate_mod(b: Builder, x: Value, y: Value) -> Value:
    """The remainder with the sign of the dividend."""
    if x.dtype.is_float:
        return b.mul(b.floor_mod(b.abs(x), b.abs(y)), b.sign(x))
    floored = b.floor_mod(x, y)
    has_wrong_sign = b.logical_and(b.not_equal(floored, 0), b.not_equal(b.less(x, 0), b.less(y, 0)))
    return b.select_v2(has_wrong_sign, b.sub(floored, y), floored)


def _zero_where_zero(name: str, operand: int, formula: Callable[[Builder, Value, Value], Value]) -> None:
    @tf.lowering(name, shape=broadcast_shape, elementwise=True)
    def _(b: Builder, *operands: Value) -> Value:
        return b.select_v2(b.equal(operands[operand], 0), 0, formula(b, *operands))


_zero_where_zero("DivNoNan", 1, lambda b, x, y: b.div(x, y))
_zero_where_zero("MulNoNan", 1, lambda b, x, y: b.mul(x, y))
_zero_where_zero("Xdivy", 0, lambda b, x, y: b.div(x, y))
_zero_where_zero("Xlogy", 0, lambda b, x, y: b.mul(x, b.log(y)))
_zero_where_zero("Xlog1py", 0, lambda b, x, y: b.mul(x, log1p(b, y)))


@tf.lowering("Round", "Rint")
def _round(b: Builder, x: Value) -> Value:
    return x if x.dtype.is_integer else b.round(x)


@tf.lowering("Reciprocal", "Inv")
def _reciprocal(b: Builder, x: Value) -> Value:
    return b.div(1, x)


@tf.lowering("AddN")
def _add_n(b: Builder, *terms: Value) -> Value:
    return reduce(b.add, terms)


@tf.lowering("ClipByValue")
def _clip_by_value(b: Builder, x: Value, low: Value, high: Value) -> Value:
    return _maximum(b, _minimum(b, x, high), low)


def along_channels(b: Builder, per_channel: Value, rank: int, data_format: str) -> Value:
    """A vector, shaped to broadcast along the channels of a tensor of this rank and format."""
    if data_format.endswith("C"):
        return per_channel
    if not data_format.startswith("NC") or "VECT" in data_format:
        raise Unsupported(f"the data format {data_format} is not supported")
    return insert_axes(b, per_channel, range(1, rank - 1))


@tf.lowering("BiasAdd", "BiasAddV1", shape=same_shape)
def _bias_add(b: Builder, x: Value, bias: Value, *, data_format: str = "NHWC") -> Value:
    return b.add(x, along_channels(b, bias, x.rank, data_format))


on_micro(ADD, SUB, MUL, DIV, SQUARED_DIFFERENCE, dtypes=FLOAT_INT32)
on_micro(FLOOR_DIV, FLOOR_MOD, dtypes=FLOAT)
on_micro(MAXIMUM, MINIMUM, dtypes=MICRO_NUMBERS)
on_micro(ABS, NEG, SQUARE, RSQRT, SIN, COS, FLOOR, CEIL, ROUND, dtypes=FLOAT)
on_micro(SQRT, EXP, LOG, bits=())
on_2_14(ADD, max_rank=6)
on_2_14(SUB, DIV, MAXIMUM, MINIMUM, max_rank=5)
on_2_14(MUL, FLOOR_DIV, FLOOR_MOD, POW, SQUARED_DIFFERENCE, max_rank=4)
on_2_14(SQRT, LOG, bits=())
on_2_14(RSQRT, bits=(8,))
in_place(ADD, SUB, MUL, DIV)
