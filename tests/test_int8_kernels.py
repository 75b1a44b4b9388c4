"""Every op that has an integer kernel, at both widths, with and without XNNPACK."""

import numpy as np
import pytest
import tensorflow as tf
from integer_models import Quantized, normal, samples

IMAGES = samples(1, 6, 6, 8)
CHANNELS = normal(8)


def conv(x, *shape, strides=1, padding="SAME"):
    return tf.nn.conv2d(x, normal(*shape), strides, padding) + normal(shape[-1])


# Each makes several outputs, so that one conversion tries several kernels.
CASES = {
    "clamps": lambda x: [
        tf.nn.relu(x),
        tf.nn.relu6(x * 3),
        tf.clip_by_value(x, -1, 1),
        tf.maximum(x, 0.5),
        tf.minimum(x, -0.2),
    ],
    "curves": lambda x: [tf.tanh(x), tf.sigmoid(x), tf.nn.elu(x), tf.nn.gelu(x), tf.nn.leaky_relu(x), tf.abs(x), -x],
    "gates": lambda x: [tf.nn.silu(x), x * tf.nn.relu6(x + 3) / 6, tf.nn.relu(x) - CHANNELS * tf.nn.relu(-x)],
    "powers": lambda x: [
        tf.exp(x / 2),
        tf.square(x),
        x**3,
        *(f(tf.abs(x) + 1) for f in (tf.sqrt, tf.math.rsqrt, tf.math.log)),
    ],
    "normalizers": lambda x: [tf.nn.softmax(x), tf.nn.log_softmax(x), tf.math.l2_normalize(x, -1)],
    "arithmetic": lambda x: [
        x + x[:, ::-1],
        x - x[:, :1],
        x * x[:, :, :1],
        x / (CHANNELS**2 + 1),
        x / (tf.abs(x[:, :1]) + 1),
        2 - x,
        tf.math.squared_difference(x, x[:, :1]),
        tf.maximum(x, x[:, :1]),
        tf.where(x > 0, x, x * 0.5 + CHANNELS * x),
    ],
    "reductions": lambda x: [
        *(
            reduce(x, axes)
            for reduce in (tf.reduce_mean, tf.reduce_sum, tf.reduce_max, tf.reduce_min)
            for axes in ([1, 2], 3)
        ),
        tf.reduce_mean(tf.square(x), -1),
        tf.math.top_k(x, 3).values,
    ],
    "pools": lambda x: [
        tf.nn.max_pool2d(x, 2, 2, "SAME"),
        tf.nn.avg_pool2d(x, 2, 2, "SAME"),
        tf.nn.avg_pool2d(x, 6, 1, "VALID"),
        tf.image.resize(x, (9, 12)),
        tf.image.resize(x, (9, 12), "nearest"),
    ],
    "padding": lambda x: [
        tf.pad(x, [[0, 0], [1, 2], [0, 1], [0, 0]], mode, constant_values=value)
        for mode, value in (("CONSTANT", 0), ("CONSTANT", 1.5), ("REFLECT", 0))
    ],
    "joining": lambda x: [
        tf.concat([x, tf.sigmoid(x)], 3),
        tf.stack([x, x * 2]),
        tf.concat([x, np.ones((1, 6, 6, 1), np.float32)], 3),
        *tf.split(x, 2, 3),
        *tf.split(x, [1, 5], 1),
        tf.unstack(x, axis=1)[2],
    ],
    "moves": lambda x: [
        tf.transpose(x, [0, 3, 1, 2]),
        x[:, 1:4, ::2],
        tf.tile(x, [1, 2, 1, 1]),
        tf.broadcast_to(x, [2, 6, 6, 8]),
        tf.gather(x, [3, 1], axis=2),
        tf.gather_nd(x, [[0, 1], [0, 4]]),
        tf.reverse(x, [2]),
        tf.space_to_batch(x, [2, 2], [[1, 1], [0, 0]]),
        tf.batch_to_space(tf.reshape(x, [4, 3, 3, 8]), [2, 2], [[0, 0]] * 2),
        tf.nn.depth_to_space(x, 2),
        tf.nn.space_to_depth(x, 2),
    ],
    "convolutions": lambda x: [
        conv(x, 3, 3, 8, 5),
        conv(x, 3, 3, 4, 6),
        conv(x, 1, 1, 8, 1),
        tf.nn.depthwise_conv2d(x, normal(3, 3, 8, 2), [1, 1, 1, 1], "SAME"),
        tf.nn.conv2d_transpose(x, normal(3, 3, 4, 8), [1, 12, 12, 4], 2),
    ],
    "stems": lambda x: [
        conv(x[..., :3], size, size, 3, 4, strides=stride, padding=padding)
        for size, stride in ((3, 2), (5, 2), (3, 3), (4, 2))
        for padding in ("SAME", "VALID", [[0, 0], [1, 1], [1, 1], [0, 0]])
    ],
    "products": lambda x: [
        x @ normal(8, 5),
        tf.reshape(x, [1, -1]) @ normal(288, 7) + normal(7),
        tf.matmul(x, x[:, ::-1], transpose_b=True),
        tf.matmul(x, x, transpose_a=True),
        tf.reshape(x, [-1, 4]) @ normal(4, 5),
        x @ normal(6, 8, 3),
    ],
}


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
@pytest.mark.parametrize("name", CASES)
def test_kernel(name, mode):
    quantized = Quantized(CASES[name], IMAGES, quantize=mode, integer_only=True, min_snr=-100)
    assert "float32" not in quantized.precisions
    assert quantized.snr() > (20 if mode == "int8" else 28)


def test_sixteen_bits_are_exact_where_there_are_no_weights():
    assert Quantized(CASES["reductions"], IMAGES, quantize="int16x8").snr() > 60


def test_an_op_without_a_kernel_stays_in_float_and_is_named():
    quantized = Quantized(lambda x: conv(tf.sin(conv(x, 1, 1, 8, 8) / 4, name="wave"), 1, 1, 8, 8), IMAGES)
    assert [(layer.node, layer.reason) for layer in quantized.result.fidelity.layers if layer.reason] == [
        ("wave", "it has no 8-bit kernel")
    ]
    assert quantized.snr() > 28


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
def test_extreme_scales_neither_abort_nor_wrap_around(mode):
    def extremes(x):
        dead = tf.nn.relu(conv(x, 1, 1, 8, 8) - 1e3)
        tiny = tf.nn.conv2d(x, normal(1, 1, 8, 8, scale=1e-12), 1, "SAME") + CHANNELS
        return [dead + x, tiny, (x * 1e-6) * (x * 1e-6), x * 1e12 + 1, tf.nn.relu((x + 1e-3) - x) + x]

    assert Quantized(extremes, IMAGES, quantize=mode, integer_only=True).snr() > 20
