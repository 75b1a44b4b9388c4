import numpy as np
import tensorflow as tf

from . import case, floats, raw

SHAPES = [([2, 1, 3], [4, 1]), ([1, 3], [1, 3]), ([1, 1], [1]), ([], [2])]

CASES = [
    *[
        raw(op, np.int32(left), np.int32(right), unknown=None)
        for op in ("BroadcastArgs", "BroadcastGradientArgs")
        for left, right in SHAPES
    ],
    case(
        "BroadcastArgs",
        lambda x, y: tf.broadcast_to(x, tf.broadcast_dynamic_shape(tf.shape(x), tf.shape(y))),
        floats(2, 1),
        floats(4, 1, 3),
    ),
    case(
        "ConcatOffset",
        lambda *parts: tf.raw_ops.ConcatOffset(concat_dim=-1, shape=[tf.shape(part) for part in parts]),
        *[floats(2, size) for size in (3, 1, 4)],
    ),
    raw("InvertPermutation", np.int64([3, 0, 2, 4, 1])),
    raw("UnravelIndex", np.int32([0, 7, 23]), np.int32([2, 3, 4]), unknown=[(0, 0)]),
    raw("UnravelIndex", np.int64(7), dims=np.int64([3, 4])),
]
