"""A call of each of many tfl ops, on an operand of any dtype, for comparing records with upstream's dialect."""

import numpy as np
from tflc.converter.ir.types import FLOAT32, INT32, INT64, STRING

IMAGE = (1, 4, 4, 4)
WINDOW = {"padding": "SAME", "stride_h": 1, "stride_w": 2}
DILATION = {"dilation_h_factor": 1, "dilation_w_factor": 1}
POOL = {**WINDOW, "filter_height": 2, "filter_width": 3}
RESIZE = {"align_corners": False, "half_pixel_centers": False}
EXAMPLES = []


def example(names, operands=lambda x: [x], shapes=(IMAGE,), **attrs):
    EXAMPLES.extend((name, operands, shape, attrs) for name in names.split() for shape in shapes)


def like(x, *shape):
    return np.full(shape, b"a" if x.dtype is STRING else 1, x.dtype.numpy)


RANKS = [(2,) * rank for rank in (2, 4, 5, 6, 7)]
example("relu relu6 relu_n1_to_1 tanh logistic elu hard_swish softmax log_softmax logical_not dequantize")
example("abs neg sign square sqrt rsqrt exp log sin cos floor ceil round")
example("real imag complex_abs", dtype=FLOAT32)
example("atan2 bitwise_xor right_shift", lambda x: [x, x])
example("bucketize", boundaries=(0.5, 2.0))
example("rfft2d", lambda x: [x, [4, 4]])
example("multinomial", lambda x: [x, 3], [(2, 4)], dtype=INT64, seed=1, seed2=2)
example("random_uniform random_standard_normal", shapes=[(2,)], seed=1, seed2=2)
example("gelu", approximate=True)
example("leaky_relu", alpha=0.1)
BINARY = "add sub mul div floor_div floor_mod pow maximum minimum squared_difference logical_and logical_or"
for second in (lambda x: x, lambda x: like(x, 2)):
    example(
        f"{BINARY} equal not_equal less less_equal greater greater_equal", lambda x, f=second: [x, f(x)], RANKS[1:3]
    )
example("add", lambda x: [x, x], fused_activation_function="RELU6")
example("select_v2", lambda x: [[True, False], x, x], RANKS[1:3])
example("shape cast", dtype=INT64)
example("reshape", lambda x: [x, [8, 8]])
example("expand_dims", lambda x: [x, 1])
example("squeeze", squeeze_dims=(0,))
example("transpose", lambda x: [x, list(range(x.rank))[::-1]], RANKS)
example("depth_to_space space_to_depth", block_size=2)
for depth in (4, 2):
    example("conv_2d", lambda x, depth=depth: [x, like(x, 2, 3, 3, depth), like(x, 2)], **WINDOW, **DILATION)
for rate in (1, 2):
    dilation = {**DILATION, "dilation_h_factor": rate}
    example(
        "depthwise_conv_2d", lambda x: [x, like(x, 1, 3, 3, 8), like(x, 8)], depth_multiplier=2, **WINDOW, **dilation
    )
example("max_pool_2d average_pool_2d", **POOL)
example("fill", lambda x: [[2, 3], x], [()])
example("range", lambda x: [x, x, x], [()])
example("broadcast_to", lambda x: [x, [2, 4, 4, 4]])
example("tile", lambda x: [x, [2, 1, 1, 1]])
for batch_dims in (0, 1):
    example("gather", lambda x: [x, np.int32([[0, 1]])], axis=1, batch_dims=batch_dims)
example("gather_nd", lambda x: [x, np.int32([[0, 1]])])
example("concatenation pack", lambda x: [x, x], axis=1)
example("unpack", axis=1, num=4)
example("split", lambda x: [1, x], num_splits=2)
example("split_v", lambda x: [x, [1, 3], 1], num_splits=2)
example("reverse_v2", lambda x: [x, [1]])
example("reverse_sequence", lambda x: [x, np.int32([2])], seq_dim=1, batch_dim=0)
example("topk_v2", lambda x: [x, 2])
example("unique where", shapes=[(4,)])
example("broadcast_args", lambda x: [x, x], [(4,)])
example("one_hot", lambda x: [np.int32([1, 0]), 3, x, x], [()], axis=-1)
example("cumsum", lambda x: [x, 1], exclusive=True)
example("scatter_nd", lambda x: [np.int32([[1]]), x, [2, 4, 4, 4]])
example("dynamic_update_slice", lambda x: [x, like(x, 1, 2, 2, 2), [0, 1, 1, 1]])
for kind in ("sum", "prod", "max", "min"):
    example(f"unsorted_segment_{kind}", lambda x: [x, np.int32([1]), 2])
example("batch_matmul", lambda x: [x, x], adj_y=True)
for keep in (False, True):
    example("fully_connected", lambda x: [x, like(x, 3, 4)], keep_num_dims=keep)
    example("fully_connected", lambda x: [x, like(x, 3, 4), like(x, 3)], keep_num_dims=keep)
example("pad", lambda x: [x, [[1, 1]] * x.rank], RANKS[1:3])
example("padv2", lambda x: [x, [[1, 1]] * x.rank, like(x)], RANKS[1:3])
example("mirror_pad", lambda x: [x, [[1, 1]] * 4], mode="SYMMETRIC")
example("sum mean reduce_prod reduce_max reduce_min reduce_any reduce_all", lambda x: [x, [1]], keep_dims=True)
example("arg_max arg_min", lambda x: [x, 1], dtype=INT32)
example("arg_max", lambda x: [x, 1], dtype=INT64)
for mode in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
    example("resize_bilinear resize_nearest_neighbor", lambda x: [x, [6, 6]], **{**RESIZE, **mode})
example("slice", lambda x: [x, [0] * x.rank, [1] * x.rank], RANKS[1:4])
example("strided_slice", lambda x: [x, [0] * x.rank, [1] * x.rank, [1] * x.rank], RANKS[1:4], shrink_axis_mask=1)
