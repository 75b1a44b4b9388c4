import numpy as np
import tensorflow as tf

from . import case, floats, integers, raw

CASES = [
    *[raw(op, floats(2, 3, 4), out_type=dtype) for op in ["Shape", "Size"] for dtype in (tf.int32, tf.int64)],
    raw("Rank", floats(2, 3)),
    case("ShapeN", lambda *tensors: tf.shape_n(tensors), floats(2, 3), floats(4)),
    *[raw("Reshape", floats(2, 3, 4), shape=shape) for shape in ([6, 4], [-1], [4, -1, 2], np.int64([24, 1]))],
    raw("Reshape", floats(1, 1), shape=np.int32([])),
    raw("Reshape", floats(2, 6), np.int32([3, -1]), unknown=[(0, 0)]),
    case("Reshape", lambda x: tf.reshape(x, [tf.shape(x)[1], 2, tf.shape(x)[0], -1]), floats(2, 3, 4)),
    *[raw("ExpandDims", floats(2, 3), axis=axis) for axis in (0, -1, 1)],
    raw("Squeeze", floats(1, 3, 1), unknown=None),
    raw("Squeeze", floats(1, 3, 1, 2), axis=[-2]),
    raw("EnsureShape", floats(2, 3), shape=[None, 3]),
    *[raw("Transpose", floats(2, 3, 4), perm=order) for order in ([2, 0, 1], np.int64([0, 2, 1]), [0, 1, 2])],
    raw("Transpose", integers(2, 1, 4), np.int32([1, 2, 0]), unknown=[(0, 0)]),
    case("InvertPermutation", lambda x: tf.transpose(x, tf.math.invert_permutation([2, 0, 1])), floats(2, 3, 4)),
]
