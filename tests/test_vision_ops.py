"""What a table of cases cannot show of convolutions and quantized graphs: op counts, and ops without a Python name."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_converts, check_function, convert_function, convert_graph, random, trace
from tflc.converter.formats.tensorflow import InputTensor, Selection

IMAGE, FILTER, BIAS = random(2, 5, 6, 4), random(3, 2, 4, 4), random(4)
STATISTICS = [
    random(4, seed=1),
    random(4, seed=2),
    random(4, seed=3),
    random(4, low=0.5),
]  # scale, offset, mean, variance
CONVOLUTION = {"strides": [1, 2, 2, 1], "padding": "SAME"}


def normalize(x, scale=STATISTICS[0]):
    _, offset, mean, variance = STATISTICS
    return tf.nn.batch_normalization(x, mean, variance, offset, scale, 0.01)


def attribute(value):
    attr = tf.compat.v1.AttrValue()
    if isinstance(value, list):
        field = attr.list.s if isinstance(value[0], str) else attr.list.i
        field.extend(item.encode() if isinstance(item, str) else item for item in value)
    elif isinstance(value, str):
        attr.s = value.encode()
    else:
        setattr(attr, {bool: "b", int: "i", float: "f"}[type(value)], value)
    return attr


def assert_node_equals(reference, op, x, constants, **attrs):
    """Convert a single node that Python cannot build, by renaming another."""
    graph, _ = trace(lambda x: tf.identity_n([x, *constants], name="node")[0], [x])
    [node] = [node for node in graph.node if node.name == "node"]
    node.op = op
    node.attr["T"].type = node.attr["U"].type = tf.float32.as_datatype_enum
    node.attr["TArgs"].list.type.extend([node.attr["T"].type] * attrs.get("num_args", 0))
    for name, value in attrs.items():
        node.attr[name].CopyFrom(attribute(value))
    converted = convert_graph(graph, Selection(inputs=[InputTensor("x0", None)], outputs=["y0"]))
    check_function(converted, reference, x, atol=1e-4)
    return converted


def test_fused_convolution():
    converted = assert_node_equals(
        lambda x: tf.nn.relu6(normalize(tf.nn.conv2d(x, FILTER, **CONVOLUTION))),
        "_FusedConv2D", IMAGE, [FILTER, *STATISTICS],
        fused_ops=["FusedBatchNorm", "Relu6"], num_args=4, epsilon=0.01, **CONVOLUTION,
    )  # fmt: skip
    assert converted.ops == {"CONV_2D": 1}


def test_fused_3d_convolution():
    filter, window = random(2, 2, 2, 4, 4), {"strides": [1] * 5, "padding": "VALID"}
    assert_node_equals(
        lambda x: tf.nn.conv3d(x, filter, **window) + BIAS,
        "_FusedConv3D", IMAGE[None], [filter, BIAS], fused_ops=["BiasAdd"], num_args=1, **window,
    )  # fmt: skip


def test_fused_depthwise_convolution():
    assert_node_equals(
        lambda x: tf.nn.elu(tf.nn.depthwise_conv2d(x, FILTER[..., :1], **CONVOLUTION) + BIAS),
        "_FusedDepthwiseConv2dNative", IMAGE, [FILTER[..., :1], BIAS],
        fused_ops=["BiasAdd", "Elu"], num_args=1, **CONVOLUTION,
    )  # fmt: skip


def test_fused_matmul():
    weights, residual = random(4, 3), random(2, 4)
    assert_node_equals(
        lambda x: tf.nn.leaky_relu(x @ weights.T + BIAS + residual, 0.3),
        "_FusedMatMul", random(2, 3), [weights, BIAS, residual],
        fused_ops=["BiasAdd", "Add", "LeakyRelu"], num_args=2, transpose_b=True, leakyrelu_alpha=0.3,
    )  # fmt: skip


def test_fused_batch_norm_with_a_side_input():
    assert_node_equals(
        lambda x: tf.nn.relu(normalize(x) + IMAGE),
        "_FusedBatchNormEx", IMAGE, [*STATISTICS, IMAGE],
        num_side_inputs=1, activation_mode="Relu", is_training=False, epsilon=0.01,
    )  # fmt: skip


@pytest.mark.parametrize("scales", [False, True])
def test_global_batch_norm(scales):
    scale, offset, mean, variance = STATISTICS
    assert_node_equals(
        lambda x: normalize(x, scale if scales else None),
        "BatchNormWithGlobalNormalization", IMAGE, [mean, variance, offset, scale],
        variance_epsilon=0.01, scale_after_normalization=scales,
    )  # fmt: skip


def test_first_quantize_and_dequantize():
    assert_node_equals(
        lambda x: tf.quantization.quantize_and_dequantize_v2(x, -1.0, 1.5, range_given=True),
        "QuantizeAndDequantize", IMAGE, [], range_given=True, input_min=-1.0, input_max=1.5,
    )  # fmt: skip


def test_a_batch_norm_folds_into_a_transposed_convolution():
    def function(x):
        return tf.nn.relu(normalize(tf.nn.conv2d_transpose(x, FILTER, [2, 10, 12, 4], 2)))

    assert assert_converts(function, IMAGE, atol=1e-4).ops == {"TRANSPOSE_CONV": 1}


def test_fake_quantized_weights_stay_bytes():
    filter, matrix = random(3, 3, 4, 256), random(256, 64)

    def function(x):
        rounded = tf.quantization.fake_quant_with_min_max_vars_per_channel(filter, [-1.9] * 256, random(256, low=1))
        y = tf.nn.conv2d(x, rounded, 1, "VALID")
        return tf.reshape(y, [-1, 256]) @ tf.quantization.fake_quant_with_min_max_args(matrix / 9, -0.3, 0.2)

    converted = assert_converts(function, IMAGE, atol=1e-4)
    assert converted.ops == {"DEQUANTIZE": 2, "CONV_2D": 1, "FULLY_CONNECTED": 1}
    assert len(converted.content) < 1.5 * (filter.size + matrix.size)


def test_a_fake_quantized_activation_is_two_ops():
    def function(x):
        return tf.quantization.fake_quant_with_min_max_args(tf.nn.conv2d(x, FILTER, 1, "SAME") + BIAS, -1.3, 0.9)

    assert assert_converts(function, IMAGE).ops == {"CONV_2D": 1, "QUANTIZE": 1, "DEQUANTIZE": 1}


def test_a_vanishing_range_dequantizes_to_zeros():
    """TensorFlow divides 0 by 0 here. Its own tools write such a range for weights that are all zero."""

    def function(x):
        levels = tf.constant(np.zeros((6, 4), np.uint8), tf.quint8)
        return x + tf.quantization.dequantize(levels, 0.0, np.finfo(np.float32).tiny, mode="MIN_FIRST")

    convert_function(function, IMAGE).check({"x0": IMAGE}, {"y0": IMAGE})


def test_suppression_of_no_boxes():
    def function(boxes, scores):
        return [tf.image.non_max_suppression_with_scores(boxes, scores, 5, soft_nms_sigma=s) for s in (0.0, 0.5)]

    converted = assert_converts(function, random(3, 4), random(3), unknown=[0])
    check_function(converted, function, random(0, 4), random(0))


CHANNELS_FIRST = [
    ("Conv2D", IMAGE, {"filter": FILTER}, {"strides": [1, 2, 3, 1]}),
    ("DepthwiseConv2dNative", IMAGE, {"filter": FILTER}, {"strides": [1, 2, 2, 1]}),
    ("MaxPool", IMAGE, {}, {"strides": [1, 2, 3, 1], "ksize": [1, 3, 2, 1]}),
    ("Conv3D", IMAGE[None], {"filter": random(2, 3, 2, 4, 3)}, {"strides": [1, 1, 2, 3, 1]}),
    ("AvgPool3D", IMAGE[None], {}, {"strides": [1, 1, 2, 3, 1], "ksize": [1, 2, 3, 2, 1]}),
]


@pytest.mark.parametrize(("op", "x", "operands", "per_axis"), CHANNELS_FIRST, ids=[row[0] for row in CHANNELS_FIRST])
def test_channels_first(op, x, operands, per_axis):
    """TensorFlow's CPU kernels lack the format, so they are asked in the other."""
    order, call = [0, x.ndim - 1, *range(1, x.ndim - 1)], getattr(tf.raw_ops, op)
    moved = {name: [entries[axis] for axis in order] for name, entries in per_axis.items()}
    data_format = "NC" + "DHW"[5 - x.ndim :]
    converted = convert_function(
        lambda x: call(input=x, padding="SAME", data_format=data_format, **operands, **moved), x.transpose(order)
    )
    expected = call(input=x, padding="SAME", **operands, **per_axis).numpy()
    converted.check({"x0": x.transpose(order)}, {"y0": expected.transpose(order)})


def test_pooling_along_the_batch():
    converted = convert_function(lambda x: tf.nn.max_pool2d(x, [2, 1, 2, 1], [2, 1, 2, 1], "VALID"), IMAGE, unknown=[0])
    converted.check({"x0": IMAGE}, {"y0": IMAGE.reshape(1, 2, 5, 3, 2, 4).max((1, 4))})
