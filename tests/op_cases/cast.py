import numpy as np
import tensorflow as tf

from . import bools, case, floats, integers, raw


def after(make_op):
    def function(x):
        with tf.control_dependencies([make_op(x)]):
            return x + 1

    return function


CASES = [
    *[raw("Cast", floats(3, 4, low=-9, high=9), DstT=dtype) for dtype in (tf.int32, tf.int64, tf.bool, tf.int8)],
    *[raw("Cast", x, DstT=tf.float32) for x in (bools(5), integers(5), integers(5, dtype=np.uint8, low=0, high=255))],
    *[raw(op, floats(3)) for op in ["Identity", "Snapshot", "StopGradient", "PreventGradient", "GuaranteeConst"]],
    *[raw(op, floats(3)) for op in ["DeepCopy", "DebugGradientIdentity"]],
    *[raw(op, floats(3), message="") for op in ["CheckNumerics", "CheckNumericsV2"]],
    raw("PlaceholderWithDefault", floats(3), shape=[None]),
    case("IdentityN", lambda x, y: tf.identity_n([x, y]), floats(3), integers(2)),
    case("Print", lambda x: tf.raw_ops.Print(input=x, data=[x], first_n=0), floats(3)),
    case("Assert", after(lambda x: tf.debugging.assert_less(x, 9.0, message="too large")), floats(3)),
    case("PrintV2", after(lambda x: tf.print(x)), floats(3)),
    case("NoOp", after(lambda x: tf.no_op()), floats(3)),
]
