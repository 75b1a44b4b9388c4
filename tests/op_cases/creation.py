import numpy as np
import tensorflow as tf

from . import bools, case, floats, integers, raw

CASES = [
    raw("Fill", np.int32([2, 3]), floats(), unknown=None),
    case("Fill", lambda x: tf.fill(tf.shape(x), 7), floats(2, 3)),
    raw("BroadcastTo", floats(3, 1), shape=[2, 3, 4]),
    case("BroadcastTo", lambda x, y: tf.broadcast_to(x, tf.shape(y)), bools(3), floats(2, 3)),
    raw("Tile", floats(2, 3), multiples=[2, 3]),
    raw("Tile", integers(2, 3), np.int64([1, 2]), unknown=[(0, 0)]),
    raw("Range", np.int32(9), np.int32(-2), np.int32(-3)),
    raw("Range", np.float32(0.5), np.float32(2), np.float32(0.25)),
    case("Range", lambda x: tf.range(tf.shape(x)[0], dtype=tf.int32) * 2, floats(5)),
    *[raw(op, x) for op in ["ZerosLike", "OnesLike"] for x in (floats(2, 3), integers(4), bools(2))],
    raw("Empty", np.int32([2, 3]), dtype=tf.float32, init=True, unknown=None),
    raw("LinSpace", np.float32(0.1), np.float32(-3), num=7),
    raw("LinSpace", np.float32(2), np.float32(5), np.int64(1)),
    raw("Range", np.float32(0.5), np.float32(3000), np.float32(0.1)),
]
