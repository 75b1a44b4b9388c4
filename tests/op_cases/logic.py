import numpy as np
import tensorflow as tf

from . import bools, case, floats, integers, raw

COMPARISONS = ["Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual"]
EXTREMES = np.float32([0, -1.5, 1, np.finfo(np.float32).max, np.inf, -np.inf, np.nan])

CASES = [
    *[raw(op, integers(4, 5, low=-1, high=1), integers(5, low=-1, high=1)) for op in COMPARISONS],
    *[raw(op, floats(4, 1), floats(5)) for op in COMPARISONS],
    *[raw(op, bools(4, 1), bools(5)) for op in ["LogicalAnd", "LogicalOr", "Equal"]],
    raw("LogicalNot", bools(7)),
    raw("SelectV2", bools(3), floats(3, 3), floats()),
    raw("Select", bools(3), floats(3, 3), floats(3, 3, seed=1)),
    raw("Select", bools(3, 2), integers(3, 2), integers(3, 2, seed=1)),
    *[raw(op, floats(2), floats(3), incompatible_shape_error=False, unknown=None) for op in ["Equal", "NotEqual"]],
    *[raw(op, EXTREMES) for op in ["IsNan", "IsInf", "IsFinite"]],
    case("IsInf", lambda x: tf.math.is_inf(tf.transpose(1 / x)), np.float32([[0, 1, -0.0]])),
    case("IsInf", lambda x: tf.math.is_inf(tf.math.rsqrt(x)), np.float32([0, 1])),
    case("IsInf", lambda x: tf.math.is_inf(1 / tf.sqrt(x)), np.float32([0, 1])),
    raw("ApproximateEqual", np.float32([1, 1.05, 1.2]), np.float32([1, 1, 1]), tolerance=0.1),
    *[raw("Bucketize", x, boundaries=[-1.5, 0, 0, 4]) for x in (EXTREMES, integers(9), integers(9, dtype=np.int64))],
    raw("Bucketize", floats(3), boundaries=[]),
]
