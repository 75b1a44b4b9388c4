"""Operations on bits. LiteRT has only XOR and the right shift, and only up to 32 bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..errors import ShapeError
from ..ir import Array, Builder, DType, Kernel, Op, Shape, Value, tf, tfl
from ..ir.dims import unify
from ..ir.types import BFLOAT16, COMPLEX64, FLOAT16, FLOAT32, INT8, INT16, INT32, INT64, UINT8, UINT16, UINT32, UINT64
from .common import elementwise
from .joining import UNPACK
from .kernels import in_place, on_2_14

_UP_TO_32_BITS = frozenset([INT8, INT16, INT32, UINT8, UINT16, UINT32])


def _bitcast_shape(x: Value, *, op: Op) -> Shape:
    source, target = x.dtype.itemsize, op.result.dtype.itemsize
    if source >= target:
        return x.shape if source == target else (*x.shape, source // target)
    if not x.shape:
        raise ShapeError("a scalar cannot be bitcast to a wider type")
    unify(x.shape[-1], target // source)
    return x.shape[:-1]


def _bitcast(x: Array, *, op: Op) -> Array:
    return x.ravel().view(op.result.dtype.numpy).reshape(op.result.type.static_shape or ())


def _right_shift(x: Array, count: Array) -> Array:
    return x >> count.clip(0, 8 * x.itemsize - 1)


BITCAST = tfl.define(
    "bitcast",
    "x -> ?",
    shape=_bitcast_shape,
    fold=_bitcast,
    forwards=lambda op: op.data.dtype is op.result.dtype,
    kernel=Kernel("BITCAST", _UP_TO_32_BITS | {INT64, UINT64, FLOAT16, BFLOAT16, FLOAT32, COMPLEX64}),
)
BITWISE_XOR = elementwise(
    "bitwise_xor", "x, y", np.bitwise_xor, Kernel("BITWISE_XOR", _UP_TO_32_BITS, None, 8), commutative=True
)
RIGHT_SHIFT = elementwise("right_shift", "x, count", _right_shift, Kernel("RIGHT_SHIFT", _UP_TO_32_BITS, None, 8))


@tf.lowering("Bitcast")
def _lower_bitcast(b: Builder, x: Value, *, type: DType) -> Value:
    return b.bitcast(x, dtype=type)


def _as_dtype(b: Builder, x: Value, dtype: DType) -> Value:
    """The low bits of an integer in another type. CAST has no kernel for uint64."""
    return b.bitcast(x, dtype=dtype) if x.dtype.itemsize == dtype.itemsize else b.cast(x, dtype=dtype)


def _on_words(b: Builder, compute: Callable[..., Value], x: Value, y: Value) -> Value:
    """Apply a bitwise function of int32 to any integers. A 64-bit one is a last axis of two words."""
    convert = (lambda b, z, dtype: b.bitcast(z, dtype=dtype)) if x.dtype.itemsize == 8 else _as_dtype
    return convert(b, compute(b, convert(b, x, INT32), convert(b, y, INT32)), x.dtype)


def _and(b: Builder, x: Value, y: Value) -> Value:
    """x + y = (x ^ y) + 2 (x & y). Halving the operands first saves the top bit, and leaves the lowest to add."""
    x_half, y_half = b.right_shift(x, 1), b.right_shift(y, 1)
    upper = b.sub(b.add(x_half, y_half), b.bitwise_xor(x_half, y_half))
    return b.add(upper, b.mul(b.floor_mod(x, 2), b.floor_mod(y, 2)))


def _or(b: Builder, x: Value, y: Value) -> Value:
    return b.bitwise_xor(b.bitwise_xor(x, y), _and(b, x, y))


@tf.lowering("BitwiseXor")
def _lower_xor(b: Builder, x: Value, y: Value) -> Value:
    return b.bitwise_xor(x, y) if x.dtype in _UP_TO_32_BITS else _on_words(b, lambda b, *z: b.bitwise_xor(*z), x, y)


@tf.lowering("BitwiseAnd")
def _lower_and(b: Builder, x: Value, y: Value) -> Value:
    [mask] = (y.ints() if y.shape == () else None) or [0]
    if x.dtype in (INT32, INT64) and 0 < mask < np.iinfo(x.dtype.numpy).max and mask & (mask + 1) == 0:
        return b.floor_mod(x, mask + 1)
    return _on_words(b, _and, x, y)


@tf.lowering("BitwiseOr")
def _lower_or(b: Builder, x: Value, y: Value) -> Value:
    return _on_words(b, _or, x, y)


@tf.lowering("Invert")
def _invert(b: Builder, x: Value) -> Value:
    return _lower_xor(b, x, b.constant(~np.zeros((), x.dtype.numpy)))


def _shift_count(b: Builder, count: Value) -> Value:
    """As int32, and clamped below the width of its type, as TensorFlow does."""
    highest = 8 * count.dtype.itemsize - 1
    signed = _as_dtype(b, count, INT64 if highest == 63 else INT32)
    below_zero = highest if count.dtype.name.startswith("u") else 0  # a huge unsigned count looks negative
    return b.cast(b.select_v2(b.less(signed, 0), below_zero, b.minimum(signed, highest)), dtype=INT32)


def _power_of_two(b: Builder, exponent: Value, dtype: DType) -> Value:
    return b.gather(np.left_shift(1, np.arange(8 * dtype.itemsize, dtype=dtype.numpy)), exponent, axis=0)


@tf.lowering("LeftShift")
def _left_shift(b: Builder, x: Value, count: Value) -> Value:
    wide = INT64 if x.dtype.itemsize == 8 else INT32
    return _as_dtype(b, b.mul(_as_dtype(b, x, wide), _power_of_two(b, _shift_count(b, count), wide)), x.dtype)


def split_words(b: Builder, x: Value) -> Sequence[Value]:
    """The low and the high int32 of 64-bit integers."""
    return b.create(UNPACK, b.bitcast(x, dtype=INT32), axis=x.rank, num=2)


def as_unsigned(b: Builder, word: Value) -> Value:
    """The int64 that 32 bits stand for without a sign."""
    return b.cast(b.bitcast(word, dtype=UINT32), dtype=INT64)


@tf.lowering("RightShift")
def _lower_right_shift(b: Builder, x: Value, count: Value) -> Value:
    if x.dtype in _UP_TO_32_BITS:
        return b.right_shift(x, count)

    def shift(word: Value, by: Value, dtype: DType) -> Value:
        return b.cast(b.right_shift(b.bitcast(word, dtype=dtype), b.bitcast(by, dtype=dtype)), dtype=INT64)

    count = _shift_count(b, count)
    low, high = split_words(b, x)
    high = shift(high, b.maximum(b.sub(count, 32), 0), INT32 if x.dtype is INT64 else UINT32)
    low = b.select_v2(b.less(count, 32), shift(low, count, UINT32), 0)
    return _as_dtype(b, b.add(b.mul(high, _power_of_two(b, b.maximum(b.sub(32, count), 0), INT64)), low), x.dtype)


on_2_14(BITWISE_XOR, RIGHT_SHIFT, max_rank=4)
in_place(BITCAST, keeps_bytes=True)
