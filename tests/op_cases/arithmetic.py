import numpy as np
import tensorflow as tf

from . import case, floats, integers, positive, raw

BINARY = ["Add", "AddV2", "Sub", "Mul", "Maximum", "Minimum", "SquaredDifference"]
DIVISIONS = ["Div", "FloorDiv", "FloorMod"]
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
]
