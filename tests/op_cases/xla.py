import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla.xla_data_pb2 import GatherDimensionNumbers

from . import case, floats, integers


def compiled(op, function, *inputs, **options):
    """Only XLA has kernels for these."""
    return case(op, tf.function(function, jit_compile=True), *inputs, **options)


def gather(starts, sizes, **axes):
    numbers = GatherDimensionNumbers(**axes)
    return compiled("XlaGather", lambda x, starts: xla.gather(x, starts, numbers, sizes), floats(4, 5, 3), starts)


CASES = [
    compiled("XlaSharding", xla.sharding, floats(2, 3)),
    compiled(
        "XlaDynamicSlice",
        lambda x, at: xla.dynamic_slice(x, at, [2, 3]),
        floats(4, 5),
        np.int32([-1, 4]),
        unknown=[(0, 0)],
    ),
    compiled("XlaDynamicUpdateSlice", xla.dynamic_update_slice, floats(4, 5), floats(2, 2), np.int64([1, 9])),
    gather(
        integers(2, 3, 1),
        [1, 5, 3],
        offset_dims=[2, 3],
        collapsed_slice_dims=[0],
        start_index_map=[0],
        index_vector_dim=2,
    ),
    gather(
        integers(6), [4, 1, 2], offset_dims=[0, 2], collapsed_slice_dims=[1], start_index_map=[1], index_vector_dim=1
    ),
    gather(
        integers(2, 6),
        [2, 1, 2],
        offset_dims=[0, 1],
        collapsed_slice_dims=[1],
        start_index_map=[2, 0],
        index_vector_dim=0,
    ),
]
