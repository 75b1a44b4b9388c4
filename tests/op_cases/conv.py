import numpy as np
import tensorflow as tf

from . import case, floats, raw

IMAGE = floats(2, 7, 8, 4)
VOLUME = floats(2, 4, 5, 6, 4)
OPEN = [(0, 0), (0, 1), (0, 2)]
WINDOWS = [
    {"strides": [1, 1, 1, 1], "padding": "SAME"},
    {"strides": [1, 2, 2, 1], "padding": "SAME"},
    {"strides": [1, 2, 2, 1], "padding": "VALID"},
    {"strides": [1, 1, 1, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 3, 0, 0]},
]


def grouped_3d(x):
    """TensorFlow's CPU kernel lacks groups, so eager mode takes them one by one."""
    filter, groups = floats(2, 3, 2, 2, 6), 2 if tf.executing_eagerly() else 1
    pairs = zip(tf.split(x, groups, 4), np.split(filter, groups, 4), strict=True)
    return tf.concat([tf.nn.conv3d(*pair, [1] * 5, "SAME") for pair in pairs], 4)


def dilated_3d(x):
    filter = floats(2, 3, 2, 4, 3)
    if tf.executing_eagerly():
        return tf.nn.convolution(x, filter, padding="SAME", dilations=[2, 1, 3])
    return tf.nn.conv3d(x, filter, [1] * 5, "SAME", dilations=[1, 2, 1, 3, 1])


CASES = [
    *[raw("Conv2D", IMAGE, filter=floats(3, 2, 4, 5), **window) for window in WINDOWS],
    raw("Conv2D", IMAGE, filter=floats(3, 2, 4, 5), strides=[1] * 4, padding="SAME", dilations=[1, 2, 3, 1]),
    raw("Conv2D", IMAGE, floats(3, 2, 4, 5), **WINDOWS[1]),
    *[raw("Conv2D", IMAGE, filter=floats(3, 3, depth, 8), unknown=OPEN, **WINDOWS[0]) for depth in (1, 2)],
    *[raw("DepthwiseConv2dNative", IMAGE, filter=floats(3, 2, 4, 2), **window) for window in WINDOWS],
    *[raw("Conv2D", IMAGE, filter=floats(3, 3, depth, 8), **WINDOWS[1]) for depth in (1, 2)],
    *[
        raw("Conv3D", VOLUME, filter=floats(2, 3, 2, 4, 6), strides=[1, 2, 1, 2, 1], padding=padding)
        for padding in ("SAME", "VALID")
    ],
    case("Conv3D", grouped_3d, VOLUME, unknown=OPEN),
    case("Conv3D", dilated_3d, VOLUME),
    case("Conv3D", lambda x: tf.nn.relu6(tf.nn.conv3d(x, floats(2, 3, 2, 4, 3), [1] * 5, "SAME") + floats(3)), VOLUME),
    raw("Conv", IMAGE, filter=floats(3, 2, 4, 5), **WINDOWS[1]),
    raw("Conv", VOLUME, filter=floats(3, 2, 4, 5), batch_dims=2, **WINDOWS[2]),
    raw("Conv", VOLUME, filter=floats(2, 3, 2, 4, 5), strides=[1] * 5, padding="SAME"),
    *[
        raw("Conv2DBackpropFilter", IMAGE, floats(2, *counts, 5), filter_sizes=[3, 2, 4, 5], unknown=OPEN, **window)
        for counts, window in zip([(7, 8), (4, 4), (3, 4), (8, 10)], WINDOWS, strict=True)
    ],
]
