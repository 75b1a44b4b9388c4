import numpy as np
import tensorflow as tf

from . import bools, case, floats, integers, raw

ROWS = np.int32([[2], [0], [2]])
CELLS = np.int64([[[1, 2], [0, 0]], [[1, 2], [3, 1]]])
INFINITE = np.float32([[-np.inf, np.inf, 1], [np.inf, -np.inf, 2], [3, 4, np.inf], [-np.inf, 0, 0]])
ROWS_OF_ANY_COUNT = [(0, 0), (0, 1), (1, 0), (2, 0)]
KINDS = ("Update", "Add", "Sub", "Max", "Min")


def assignment(x, update, begin, end, strides, **masks):
    return raw("TensorStridedSliceUpdate", x, update, begin=begin, end=end, strides=strides, **masks)


def stitch(op):
    def function(first, second, x, y):
        return getattr(tf.raw_ops, op)(indices=[first, second], data=[x, y])

    last = 1 if op == "DynamicStitch" else 4
    return case(op, function, np.int32([[3, 1], [0, 2]]), np.int32(last), floats(2, 2, 3), floats(3))


CASES = [
    raw("ScatterNd", ROWS, floats(3, 2), shape=[4, 2], unknown=[0]),
    raw("ScatterNd", CELLS, integers(2, 2), np.int64([4, 3]), unknown=[(0, 0), (1, 0)]),
    raw("ScatterNd", ROWS[:0], floats(0), shape=[4], unknown=[0]),
    *[raw(f"TensorScatter{kind}", INFINITE, ROWS, floats(3, 3), unknown=ROWS_OF_ANY_COUNT) for kind in KINDS],
    *[
        raw(f"TensorScatter{kind}", integers(4, 3, dtype=np.int64), CELLS, np.int64([[2**40, 5], [-7, -(2**50)]]),
            unknown=ROWS_OF_ANY_COUNT)
        for kind in KINDS
    ],
    raw("TensorScatterUpdate", bools(4), ROWS, bools(3), unknown=[0]),
    raw("TensorScatterUpdate", floats(4), ROWS[:0], floats(0), unknown=[0]),
    raw("ScatterNdNonAliasingAdd", floats(4), ROWS, floats(3), unknown=[0]),
    assignment(INFINITE, floats(2), [-3, 1], [3, 2], [1, 1], shrink_axis_mask=2),
    assignment(INFINITE, floats(2, 1, 3), [0, 0, 0], [0, 0, 0], [-2, 1, 1], begin_mask=5, end_mask=5, new_axis_mask=2),
    assignment(integers(2, 3, 4), integers(), [0, 1], [0, 99], [1, 1], ellipsis_mask=1),
    raw("TensorStridedSliceUpdate", floats(5, 2), np.int32([-3]), np.int32([4]), floats(2), strides=[1], unknown=[1]),
    raw("StridedSliceGrad", floats(2), shape=[4, 3], begin=[0, 1], end=[4, 2], strides=[2, 1], shrink_axis_mask=2),
    stitch("DynamicStitch"),
    stitch("ParallelDynamicStitch"),
    raw("DynamicPartition", floats(2, 3, 2), np.int32([[0, 2, 2], [0, 0, 2]]), num_partitions=3),
]  # fmt: skip
