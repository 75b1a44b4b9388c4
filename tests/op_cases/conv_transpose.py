import numpy as np
import tensorflow as tf

from . import case, floats, raw

SHAPE = [2, 7, 8, 4]
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 3, 0, 0, 0]}


def transposed(counts, strides, depth=4, **attrs):
    fixed = {"input_sizes": SHAPE, "filter": floats(3, 2, depth, 6), "strides": [1, *strides, 1]}
    return raw("Conv2DBackpropInput", floats(2, *counts, 6), **fixed, **attrs)


def doubled(x):
    """As Keras works out the output's shape."""
    batch, height, width, _ = tf.unstack(tf.shape(x), 4)
    return tf.nn.relu(tf.nn.conv2d_transpose(x, floats(3, 3, 2, 5), [batch, height * 2, width * 2, 2], 2) + floats(2))


def depthwise_gradient(gradient, x):
    return tf.nn.depthwise_conv2d_backprop_input(tf.shape(x), floats(1, 2, 9, 1), gradient, [1, 4, 4, 1], "SAME")


def channels_first(x):
    """TensorFlow's CPU kernel lacks the format, so eager mode transposes."""
    if not tf.executing_eagerly():
        return tf.nn.conv2d_transpose(x, floats(3, 2, 4, 6), [2, 4, 7, 8], [2, 3], data_format="NCHW")
    y = tf.nn.conv2d_transpose(tf.transpose(x, [0, 2, 3, 1]), floats(3, 2, 4, 6), SHAPE, [2, 3])
    return tf.transpose(y, [0, 3, 1, 2])


def dilated(x):
    """TensorFlow's CPU kernel lacks dilations, so eager mode puts zeros in the filter."""
    filter = floats(3, 2, 4, 6)
    if not tf.executing_eagerly():
        return tf.nn.conv2d_transpose(x, filter, SHAPE, 1, dilations=[2, 3])
    spread = np.zeros((5, 4, 4, 6), np.float32)
    spread[::2, ::3] = filter
    return tf.nn.conv2d_transpose(x, spread, SHAPE, 1)


def dilated_3d(x):
    filter, shape = floats(2, 3, 2, 2, 3), [2, 4, 5, 6, 2]
    spread = np.zeros((3, 3, 4, 2, 3), np.float32)
    spread[::2, :, ::3] = filter
    filter, dilations = (spread, 1) if tf.executing_eagerly() else (filter, [2, 1, 3])
    return tf.nn.relu(tf.nn.conv3d_transpose(x, filter, shape, 1, dilations=dilations) + floats(2))


def grouped(x):
    """TensorFlow's CPU kernel lacks groups, so eager mode takes them one by one."""
    filter = floats(3, 2, 2, 6)
    if not tf.executing_eagerly():
        return tf.nn.conv2d_transpose(x, filter, SHAPE, 2)
    pairs = zip(tf.split(x, 2, 3), tf.split(filter, 2, 3), strict=True)
    return tf.concat([tf.nn.conv2d_transpose(*pair, [2, 7, 8, 2], 2) for pair in pairs], 3)


CASES = [
    transposed((4, 4), (2, 2), padding="SAME"),
    transposed((3, 3), (2, 3), padding="VALID"),
    transposed((2, 2), (4, 5), padding="SAME"),
    transposed((4, 10), (2, 1), **EXPLICIT),
    case("Conv2DBackpropInput", doubled, floats(2, 3, 4, 5)),
    case("Conv2DBackpropInput", channels_first, floats(2, 6, 4, 3)),
    case("Conv2DBackpropInput", dilated, floats(2, 7, 8, 6)),
    case("Conv2DBackpropInput", grouped, floats(2, 4, 4, 6)),
    case("Conv3DBackpropInputV2", dilated_3d, floats(2, 4, 5, 6, 3)),
    case("DepthwiseConv2dNativeBackpropInput", depthwise_gradient, floats(2, 2, 4, 9), floats(2, 6, 14, 9)),
    *[
        raw(
            "DepthwiseConv2dNativeBackpropInput", floats(2, *counts, 8),
            input_sizes=SHAPE, filter=floats(3, 2, 4, 2), strides=[1, 2, 2, 1], **padding,
        )
        for counts, padding in [((4, 4), {"padding": "SAME"}), ((3, 4), {"padding": "VALID"}), ((4, 5), EXPLICIT)]
    ],
    *[
        raw(
            "Conv3DBackpropInputV2", floats(2, *counts, 3),
            input_sizes=[2, 4, 5, 6, 2], filter=floats(2, 3, 2, 2, 3), strides=[1, 2, 2, 1, 1], padding=padding,
        )
        for counts, padding in [((2, 3, 6), "SAME"), ((2, 2, 5), "VALID")]
    ],
]  # fmt: skip
