"""Stateless random numbers. Their seed promises the values, so the model runs TensorFlow's generator, Philox 4x32-10.

Keras 3 draws all its random numbers this way, from a seed that it keeps in a variable.
"""

from __future__ import annotations

import math

from ..errors import Unsupported
from ..ir import Builder, DType, Value, tf
from ..ir.types import FLOAT32, INT32, INT64, UINT64
from .bitwise import as_unsigned, split_words
from .common import known_dims, known_int
from .joining import UNPACK
from .sizes import Size, element, size_product
from .slicing import subscript

_ROUNDS = 10
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9 - 2**32, 0xBB67AE85 - 2**32)
_SCRAMBLING_KEY = (0x3EC8F720, 0x02461E29)
_PHILOX, _AUTOMATIC = 1, 3  # on a CPU, these are the same
_MANTISSA = 2**23


def _philox(b: Builder, key: Value, counters: Value) -> Value:
    """Two words of key and [n, 2] int64 counters to [n, 2, 2] random words."""
    even, odd = split_words(b, counters)
    for _ in range(_ROUNDS):
        low, high = split_words(b, b.reverse_v2(b.mul(as_unsigned(b, even), _MULTIPLIERS), [1]))
        even, odd = b.bitwise_xor(b.bitwise_xor(high, odd), key), low
        key = b.add(key, _KEY_STEPS)
    return b.pack(even, odd, axis=2)


@tf.lowering("StatelessRandomGetKeyCounter")
def _key_and_counter(b: Builder, seed: Value) -> list[Value]:
    words = _philox(b, b.constant(_SCRAMBLING_KEY), b.reshape(b.cast(seed, dtype=INT64), [1, 2]))
    mixed = b.reshape(b.bitcast(words, dtype=INT64), [2])
    return [b.bitcast(part, dtype=UINT64) for part in (b.slice(mixed, [0], [1]), b.mul(mixed, [0, 1]))]


@tf.lowering("StatelessRandomGetAlg")
def _algorithm(b: Builder) -> Value:
    return b.constant(_PHILOX)


def _random_words(b: Builder, shape: Value, key: Value, counter: Value, algorithm: Value) -> tuple[Value, Size]:
    """Enough words for `shape`, as [n, 2, 2], and how many it takes."""
    if known_int(algorithm, "algorithm") not in (_PHILOX, _AUTOMATIC):
        raise Unsupported("its algorithm must be Philox")
    count = size_product(b, [element(b, shape, axis) for axis in range(len(known_dims(shape, "shape")))])
    counter = b.bitcast(counter, dtype=INT64)
    start, high = subscript(b, counter, [0]), subscript(b, counter, [1])
    low = b.add(b.cast(b.range(0, b.floor_div(b.add(count, 3), 4), 1), dtype=INT64), start)
    carry = b.cast(b.logical_and(b.less(start, 0), b.greater_equal(low, 0)), dtype=INT64)
    return _philox(b, b.reshape(b.bitcast(key, dtype=INT32), [2]), b.pack(low, b.add(carry, high), axis=1)), count


def _shaped(b: Builder, numbers: Value, count: Size, shape: Value) -> Value:
    return b.reshape(subscript(b, b.reshape(numbers, [-1]), [slice(count)]), shape)


def _fractions(b: Builder, words: Value, dtype: DType) -> Value:
    if dtype is not FLOAT32:
        raise Unsupported(f"its result must be float32, not {dtype}")
    return b.mul(b.cast(b.floor_mod(words, _MANTISSA), dtype=FLOAT32), 1 / _MANTISSA)


@tf.lowering("StatelessRandomUniformV2")
def _uniform(b: Builder, shape: Value, *generator: Value, dtype: DType) -> Value:
    words, count = _random_words(b, shape, *generator)
    return _shaped(b, _fractions(b, words, dtype), count, shape)


@tf.lowering("StatelessRandomNormalV2")
def _normal(b: Builder, shape: Value, *generator: Value, dtype: DType) -> Value:
    """By the Box-Muller transform."""
    words, count = _random_words(b, shape, *generator)
    first, second = b.create(UNPACK, _fractions(b, words, dtype), axis=2, num=2)
    radius, angle = b.sqrt(b.mul(b.log(b.maximum(first, 1e-7)), -2)), b.mul(second, 2 * math.pi)
    return _shaped(b, b.pack(b.mul(b.sin(angle), radius), b.mul(b.cos(angle), radius), axis=2), count, shape)


@tf.lowering("StatelessRandomUniformIntV2")
def _uniform_int(
    b: Builder, shape: Value, key: Value, counter: Value, algorithm: Value, low: Value, high: Value
) -> Value:
    if low.dtype is not INT32:
        raise Unsupported(f"its result must be int32, not {low.dtype}")
    words, count = _random_words(b, shape, key, counter, algorithm)
    start = b.cast(low, dtype=INT64)
    offsets = b.floor_mod(as_unsigned(b, words), b.sub(b.cast(high, dtype=INT64), start))
    return _shaped(b, b.cast(b.add(offsets, start), dtype=INT32), count, shape)
