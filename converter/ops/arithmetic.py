"""Elementwise arithmetic that LiteRT has kernels for."""

from __future__ import annotations

from functools import reduce

import numpy as np

from ..errors import Unsupported
from ..ir import Array, Builder, Kernel, Value, tf
from ..ir.types import COMPLEX64
from .common import NO_ACTIVATION, activated, alias, elementwise, same_shape
from .kernels import (
    FLOAT,
    FLOAT_INT32,
    INT8_IS_VERSION_2,
    NUMBERS,
    STORED_NUMBERS,
    USUAL_VERSIONS,
    broadcasts_above_rank_4,
    versions,
)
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
    Kernel("ADD", NUMBERS, "AddOptions", 8, versions(int8=2, int16=3, int64=4)),
    attrs=NO_ACTIVATION, commutative=True, symbolic=True,
)  # fmt: skip
SUB = elementwise(
    "sub", "x, y", activated(np.subtract),
    Kernel("SUB", NUMBERS, "SubOptions", 8, versions({3: broadcasts_above_rank_4}, int8=2, int64=4, int16=5)),
    attrs=NO_ACTIVATION, symbolic=True,
)  # fmt: skip
MUL = elementwise(
    "mul", "x, y", activated(np.multiply),
    Kernel("MUL", NUMBERS | {COMPLEX64}, "MulOptions", 8, versions(int8=2, int16=4, int64=5, complex64=6)),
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
    "maximum", "x, y", np.maximum, Kernel("MAXIMUM", STORED_NUMBERS, None, 8, _EXTREMUM_VERSIONS), commutative=True
)
MINIMUM = elementwise(
    "minimum", "x, y", np.minimum, Kernel("MINIMUM", STORED_NUMBERS, None, 8, _EXTREMUM_VERSIONS), commutative=True
)
SQUARED_DIFFERENCE = elementwise(
    "squared_difference", "x, y", lambda x, y: np.square(x - y),
    Kernel("SQUARED_DIFFERENCE", FLOAT_INT32, None, 8, INT8_IS_VERSION_2),
    commutative=True,
)  # fmt: skip

ABS = elementwise("abs", "x", np.abs, Kernel("ABS", FLOAT_INT32, version=versions(int8=2, int16=3, int32=5)))
NEG = elementwise("neg", "x", np.negative, Kernel("NEG", NUMBERS), symbolic=True)
SIGN = elementwise("sign", "x", np.sign, Kernel("SIGN", FLOAT_INT32, version=versions(int32=2)))
SQUARE = elementwise("square", "x", np.square, Kernel("SQUARE", FLOAT))
SQRT = elementwise("sqrt", "x", np.sqrt, Kernel("SQRT", FLOAT, version=_QUANTIZED_IS_VERSION_2))
RSQRT = elementwise("rsqrt", "x", lambda x: 1 / np.sqrt(x), Kernel("RSQRT", FLOAT, version=USUAL_VERSIONS))
EXP = elementwise("exp", "x", np.exp, Kernel("EXP", FLOAT, version=_QUANTIZED_IS_VERSION_2))
LOG = elementwise("log", "x", np.log, Kernel("LOG", FLOAT, version=_QUANTIZED_IS_VERSION_2))
SIN = elementwise("sin", "x", np.sin, Kernel("SIN", FLOAT))
COS = elementwise("cos", "x", np.cos, Kernel("COS", FLOAT))
FLOOR = elementwise("floor", "x", np.floor, Kernel("FLOOR", FLOAT))
CEIL = elementwise("ceil", "x", np.ceil, Kernel("CEIL", FLOAT))
ROUND = elementwise("round", "x", np.rint, Kernel("ROUND", FLOAT))

alias(ADD, "Add", "AddV2")
alias(SUB, "Sub")
alias(MUL, "Mul")
alias(DIV, "Div", "RealDiv")
alias(FLOOR_DIV, "FloorDiv")
alias(FLOOR_MOD, "FloorMod")
alias(POW, "Pow")
alias(MAXIMUM, "Maximum")
alias(MINIMUM, "Minimum")
alias(SQUARED_DIFFERENCE, "SquaredDifference")
alias(ABS, "Abs")
alias(NEG, "Neg")
alias(SIGN, "Sign")
alias(SQUARE, "Square")
alias(SQRT, "Sqrt")
alias(RSQRT, "Rsqrt")
alias(EXP, "Exp")
alias(LOG, "Log")
alias(SIN, "Sin")
alias(COS, "Cos")
alias(FLOOR, "Floor")
alias(CEIL, "Ceil")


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
    return b.maximum(b.minimum(x, high), low)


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
