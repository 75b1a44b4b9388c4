"""Operations on bits, which JAX's random numbers are made of."""

from __future__ import annotations

import numpy as np

from ...ir import Builder, DType, Op, Value
from ...ir.types import BOOL, DTYPES, INT32, INT64, UINT8
from .broadcasts import uniform_number
from .dialect import like_tf, stablehlo
from .elementwise import bitcast, is_everywhere, pointwise, select

pointwise("xor")(lambda b, x, y: b.not_equal(x, y) if x.dtype is BOOL else like_tf("BitwiseXor")(b, x, y))
pointwise("not")(lambda b, x: b.logical_not(x) if x.dtype is BOOL else like_tf("Invert")(b, x))


@pointwise("and")
def _and(b: Builder, x: Value, y: Value) -> Value:
    if x.dtype is not BOOL:
        return like_tf("BitwiseAnd")(b, x, y)
    return y if is_everywhere(x, True) else x if is_everywhere(y, True) else b.logical_and(x, y)


@pointwise("or")
def _or(b: Builder, x: Value, y: Value) -> Value:
    """XOR is one op and OR a dozen. They agree where no bit is set on both sides, as in a rotation."""
    if x.dtype is BOOL:
        return y if is_everywhere(x, False) else x if is_everywhere(y, False) else b.logical_or(x, y)
    return like_tf("BitwiseOr" if _possible_bits(b, x) & _possible_bits(b, y) else "BitwiseXor")(b, x, y)


def _possible_bits(b: Builder, x: Value) -> int:
    """A mask of the bits that may be set in a value that is already lowered."""
    every = (1 << 8 * x.dtype.itemsize) - 1
    if (number := uniform_number(b, x)) is not None:
        return int(number) & every
    source = x.op
    while source is not None and source.definition.short_name == "bitcast" and source.data.shape == x.shape:
        source = source.data.op
    name = source.definition.short_name if source else ""
    if source is None or name not in ("mul", "right_shift") or not source.data.dtype.is_integer:
        return every
    number = int(uniform_number(b, source.operands[1]) or 0)
    if name == "mul":
        return every & -(number & -number) if number else every
    return every >> min(number, 8 * x.dtype.itemsize - 1) if source.data.dtype.numpy.kind == "u" else every


def _viewed(b: Builder, x: Value, prefix: str) -> Value:
    return bitcast(b, x, DTYPES[f"{prefix}{8 * x.dtype.itemsize}"])


def _is_too_far(b: Builder, count: Value) -> Value:
    """XLA shifts every bit out by a count that is negative or not below the width. TensorFlow clamps it."""
    count = _viewed(b, count, "int")
    return b.logical_or(b.less(count, 0), b.greater_equal(count, 8 * count.dtype.itemsize))


@pointwise("shift_left")
def _shift_left(b: Builder, x: Value, count: Value) -> Value:
    return select(b, _is_too_far(b, count), 0, like_tf("LeftShift")(b, x, count))


@pointwise("shift_right_logical")
def _shift_right_logical(b: Builder, x: Value, count: Value) -> Value:
    shifted = like_tf("RightShift")(b, _viewed(b, x, "uint"), _viewed(b, count, "uint"))
    return select(b, _is_too_far(b, count), 0, b.bitcast(shifted, dtype=x.dtype))


@pointwise("shift_right_arithmetic")
def _shift_right_arithmetic(b: Builder, x: Value, count: Value) -> Value:
    count = select(b, _is_too_far(b, count), 8 * x.dtype.itemsize - 1, _viewed(b, count, "int"))
    return b.bitcast(like_tf("RightShift")(b, _viewed(b, x, "int"), count), dtype=x.dtype)


@stablehlo.lowering("bitcast_convert", elementwise=True)
def _bitcast(b: Builder, x: Value, *, op: Op) -> Value:
    return b.bitcast(x, dtype=op.result.dtype)


def _bytes_of(b: Builder, x: Value) -> Value:
    """A new last axis of int32, with the lowest byte first."""
    raw = b.bitcast(x, dtype=UINT8)
    return b.cast(b.expand_dims(raw, x.rank) if x.dtype.itemsize == 1 else raw, dtype=INT32)


def _as_count(b: Builder, count: Value, dtype: DType) -> Value:
    return b.bitcast(b.cast(count, dtype=INT64), dtype=dtype) if dtype.itemsize == 8 else b.cast(count, dtype=dtype)


@pointwise("popcnt")
def _population_count(b: Builder, x: Value) -> Value:
    counts = b.gather([byte.bit_count() for byte in range(256)], _bytes_of(b, x), axis=0)
    return _as_count(b, b.sum(counts, [x.rank], keep_dims=False), x.dtype)


@pointwise("count_leading_zeros")
def _leading_zeros(b: Builder, x: Value) -> Value:
    lengths = b.gather([byte.bit_length() for byte in range(256)], _bytes_of(b, x), axis=0)
    ends = b.select_v2(b.equal(lengths, 0), 0, b.add(lengths, 8 * np.arange(x.dtype.itemsize)))
    return _as_count(b, b.sub(8 * x.dtype.itemsize, b.reduce_max(ends, [x.rank], keep_dims=False)), x.dtype)
