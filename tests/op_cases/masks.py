import numpy as np
import tensorflow as tf

from . import bools, case, floats, integers, raw

CASES = [
    raw("Where", bools(3, 4)),
    raw("Where", integers(7, low=-1, high=1).astype(np.float32)),
    case("Where", lambda mask: tf.shape(tf.where(mask)), np.zeros((2, 3), bool)),
    case("Where", tf.boolean_mask, floats(5, 2), bools(5)),
    case("Where", tf.boolean_mask, floats(5, 2), np.zeros(5, bool)),
    case("Where", lambda x, counts: tf.repeat(x, counts, axis=0), floats(3, 2), np.int32([2, 0, 3])),
    raw("OneHot", integers(2, 3, low=-1, high=5), depth=4, on_value=np.inf, off_value=-1.0),
    raw("OneHot", integers(2, 3, dtype=np.int64, low=0), np.int32(5), np.int64(3), np.int64(1), axis=1),
    raw("OneHot", np.uint8(2), depth=3, on_value=True, off_value=False, axis=0),
]
