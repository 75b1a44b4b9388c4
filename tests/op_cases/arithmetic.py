import numpy as np
import tensorflow as tf

from . import case, floats, integers, positive, raw

BINARY = ["Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum", "SquaredDifference"]
DIVISIONS = ["Div", "FloorDiv", "FloorMod"]
TRUNCATIONS = ["TruncateDiv", "TruncateMod", "Mod"]
ZEROS = np.float32([0, -0.0, 3, -2])
NONZERO = np.int32([3, -3, 7, -1])

CASES = [
    *[raw(op, floats(2, 3, 4), floats(3, 1)) for op in BINARY],
    *[raw(op, integers(2, 3), integers()) for op in BINARY],
    *[raw(op, floats(3, 4, low=-9, high=9), NONZERO.astype(np.float32)) for op in [*DIVISIONS, "RealDiv"]],
    *[raw(op, integers(3, 4), NONZERO) for op in DIVISIONS],
    raw("Pow", positive(2, 3), floats(3)),
    *[raw(op, floats(2, 5)) for op in ["Abs", "Neg", "Sign", "Square", "Exp", "Sin", "Cos", "Floor", "Ceil"]],
    *[raw(op, integers(2, 5)) for op in ["Abs", "Neg", "Sign", "Round"]],
    *[raw(op, positive(2, 5)) for op in ["Sqrt", "Rsqrt", "Log", "Reciprocal", "Inv"]],
    *[raw(op, np.float32([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 2.6])) for op in ["Round", "Rint"]],
    case("AddN", lambda *terms: tf.add_n(terms), floats(2, 3), floats(2, 3, seed=1), floats(2, 3, seed=2)),
    raw("ClipByValue", floats(4, 3), np.float32(-1), np.float32(0.5)),
    raw("BiasAdd", floats(2, 3, 4), floats(4)),
    raw("BiasAdd", floats(2, 3, 4, 5), floats(3), data_format="NCHW"),
    raw("BiasAddV1", floats(2, 4), floats(4)),
    *[raw(op, integers(3, 4), NONZERO) for op in TRUNCATIONS],
    *[raw(op, floats(3, 4, low=-9, high=9), NONZERO.astype(np.float32)) for op in TRUNCATIONS],
    raw("Mod", integers(3, 4, dtype=np.int64), NONZERO.astype(np.int64)),
    raw("FloorDiv", np.float32([1, 5]), np.float32([[0.1], [2]])),
    case("FloorDiv", lambda x: tf.math.is_finite(x[0] // x), np.float32([1, 0, -2])),
    raw("Pow", np.float32([[-2], [-0.5], [0], [1]]), np.float32([0, 2, 3, 0.5])),
    *[raw(op, ZEROS, np.float32([[2], [0.5]])) for op in ["Xdivy", "Xlogy", "Xlog1py"]],
    *[raw(op, np.float32(0), np.float32([0, -1, np.inf, np.nan])) for op in ["Xdivy", "Xlogy", "Xlog1py"]],
    *[raw(op, np.float32([[2], [0], [np.nan]]), ZEROS) for op in ["DivNoNan", "MulNoNan"]],
    case("Rsqrt", lambda x: tf.math.rsqrt(x * x + 1e-6), ZEROS),
    case("Maximum", lambda x: (tf.maximum(x, 2.0), tf.minimum(x, 2.0)), np.float32([1, np.nan, 3])),
]
