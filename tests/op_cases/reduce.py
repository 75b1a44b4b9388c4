import numpy as np
import tensorflow as tf

from . import bools, floats, integers, raw

NUMERIC = ["Sum", "Mean", "Prod", "Max", "Min"]

CASES = [
    *[raw(op, floats(2, 3, 4), axis=[0, -1], keep_dims=keep) for op in NUMERIC for keep in (False, True)],
    *[raw(op, integers(3, 4), axis=1) for op in NUMERIC],
    raw("Sum", floats(2, 3), axis=[]),
    *[raw(op, bools(3, 2), axis=[1]) for op in ["Any", "All"]],
    *[raw(op, floats(2, 5, 3), dimension=-2) for op in ["ArgMax", "ArgMin"]],
    *[raw(op, integers(4, 9, low=0, high=2), dimension=1, output_type=tf.int32) for op in ["ArgMax", "ArgMin"]],
    raw("EuclideanNorm", floats(2, 3, 4), axis=[0, -1], keep_dims=True),
    raw("EuclideanNorm", integers(2, 3), axis=1),
    raw("Sum", floats(2, 3, 4), np.int32([-1, 0]), unknown=[(0, 0)]),
    raw("Mean", floats(2, 1, 4), np.int64([2]), keep_dims=True),
    raw("Max", np.full((2, 3), -np.inf, np.float32), axis=1),
    *[raw(op, floats(0, 3), axis=0, unknown=None) for op in NUMERIC],
    raw("ArgMax", floats(2, 5, 3), np.int32(-2)),
    raw("ArgMin", np.float32([2, np.nan, 1]), dimension=0),
]
