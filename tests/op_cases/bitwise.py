import numpy as np
import tensorflow as tf

from . import case, floats, integers, raw

DTYPES = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def bits(dtype, *shape):
    info = np.iinfo(dtype)
    numbers = np.random.default_rng(shape).integers(info.min, info.max, shape, dtype, endpoint=True)
    numbers.flat[:2] = info.min, info.max
    return numbers


def counts(dtype):
    return np.array([0, 1, 7, 8, 31, 32, 33, 63, 64, -1]).astype(dtype)


CASES = [
    *[raw(op, bits(t, 6, 1), bits(t, 5)) for op in ["BitwiseAnd", "BitwiseOr", "BitwiseXor"] for t in DTYPES],
    *[raw(op, bits(t, 6, 1), counts(t)) for op in ["LeftShift", "RightShift"] for t in DTYPES],
    *[raw("Invert", bits(t, 6)) for t in DTYPES],
    *[case("BitwiseAnd", lambda x, mask=mask: x & mask, bits(np.int32, 9)) for mask in (255, 254, 2**31 - 1, -1)],
    *[raw("Bitcast", floats(2, 3), type=dtype) for dtype in (tf.int32, tf.uint8, tf.float32)],
    raw("Bitcast", integers(3, 2), type=tf.int64),
    raw("Bitcast", floats(2), type=tf.complex64),
]
