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
]
