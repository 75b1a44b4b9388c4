"""Motifs shaped like layers: the patterns that the optimizer rewrites, and near misses that it must leave alone.

Each op is a step of its own, so that any value in a pattern may get a second user or become an output.
"""

import numpy as np
import tensorflow as tf

from .graph import FLOAT, motif

TO_CHANNELS_LAST, TO_CHANNELS_FIRST = [0, 2, 3, 1], [0, 3, 1, 2]


def nearly(g, number):
    """`number`, or now and then one that a pattern must not take for it."""
    return number * g.choice([1.02, 0.9, -1]) if g.chance(0.12) else number


def last_axis(g, x):
    return -1 if g.chance(0.75) else g.axis(x)


def per_channel(g, x, axis=-1):
    """A constant along `axis`, or now and then along another."""
    axis = (axis if g.chance(0.85) else g.axis(x)) % x.rank
    return g.constant(g.weights(x.shape[axis] or 1).reshape(-1, *[1] * (x.rank - 1 - axis)))


def finish_layer(g, x, axis=-1):
    """What follows a convolution or a matmul: biases, batch norms and activations, in any order."""
    for _ in range(g.randint(0, 3)):
        kind = g.choice(["affine", "affine", "batch norm", "activation", "activation"])
        if kind == "affine":
            operands = [x, per_channel(g, x, axis)][:: g.choice([1, -1])]
            x = g.apply(g.choice([tf.add, tf.add, tf.multiply, tf.subtract]), *operands)
        elif kind == "batch norm" and x.rank == 4:
            x = _batch_norm(g, x, axis)
        else:
            x = g.apply(g.choice([tf.nn.relu, tf.nn.relu, tf.nn.relu6, tf.tanh, tf.nn.leaky_relu, tf.nn.silu]), x)
    return x


def _batch_norm(g, x, axis):
    scale, offset, mean, spread = (g.weights(g.known(x, axis)) for _ in range(4))
    options = {"data_format": "NCHW" if axis == 1 else "NHWC", "is_training": False}
    return g.apply(lambda x: tf.compat.v1.nn.fused_batch_norm(x, scale, offset, mean, spread**2 + 0.5, **options)[0], x)


def on_images(g, layer):
    """Apply a channels-last layer, which is at times wrapped in transposes, as exports from PyTorch have it."""
    x, is_wrapped = g.pick(FLOAT, 4), g.chance(0.4)
    if g.chance(0.3):
        amounts = [[0, 0], *[g.choice([[1, 1], [1, 1], [0, 1], [2, 1]])] * 2]
        amounts.insert(1 if is_wrapped else 3, [0, int(g.chance(0.1))])
        x = g.apply(lambda x: tf.pad(x, amounts), x, exact=True)
    if not is_wrapped:
        return finish_layer(g, layer(x))
    x = layer(g.apply(lambda x: tf.transpose(x, TO_CHANNELS_LAST), x, exact=True))
    return finish_layer(g, g.apply(lambda x: tf.transpose(x, TO_CHANNELS_FIRST), x, exact=True), axis=1)


@motif(weight=6)
def convolution(g):
    padding, size = g.choice(["SAME", "SAME", "VALID"]), (g.randint(1, 3), g.choice([1, 3, 3]))
    stride, dilation = g.choice([(1, 1), (1, 1), (2, 1), (1, 2)])

    def layer(x):
        channels, kind = g.known(x, 3), g.choice(["dense", "dense", "depthwise", "atrous"])
        filter = g.weights(*size, channels, g.randint(1, 2 if kind == "depthwise" else 5))
        if kind == "depthwise":
            strides = [1, stride, stride, 1]
            return g.apply(lambda x: tf.nn.depthwise_conv2d(x, filter, strides, padding, None, [dilation] * 2), x)
        if kind == "atrous":
            return g.apply(lambda x: tf.nn.atrous_conv2d(x, filter, 2, padding), x)
        return g.apply(lambda x: tf.nn.conv2d(x, filter, stride, padding, dilations=dilation), x)

    on_images(g, layer)


@motif
def convolution_of_other_rank(g):
    x = g.pick(FLOAT, g.choice([3, 3, 5]))
    filter = g.weights(*[g.randint(1, 3) for _ in range(x.rank - 2)], g.known(x, -1), g.randint(1, 4))
    stride, padding = g.randint(1, 2), g.choice(["SAME", "VALID"])
    finish_layer(g, g.apply(lambda x: tf.nn.convolution(x, filter, stride, padding), x))


@motif
def transposed_convolution(g):
    def layer(x):
        filter, stride = g.weights(g.randint(1, 3), g.randint(1, 3), 2, g.known(x, 3)), g.randint(1, 2)

        def shape(x):
            return [tf.shape(x)[0], tf.shape(x)[1] * stride, tf.shape(x)[2] * stride, 2]

        return g.apply(lambda x: tf.nn.conv2d_transpose(x, filter, shape(x), stride), x)

    on_images(g, layer)


@motif(weight=2)
def pool(g):
    op, padding = g.choice([tf.nn.max_pool2d, tf.nn.avg_pool2d]), g.choice(["SAME", "VALID"])
    size, stride = g.randint(1, 3), g.randint(1, 2)
    on_images(g, lambda x: g.apply(lambda x: op(x, size, stride, padding), x))


@motif
def resize(g):
    method, size = g.choice(["bilinear", "nearest"]), g.choice([None, [3, 5], [4, 4]])
    on_images(g, lambda x: g.apply(lambda x: tf.image.resize(x, size or tf.shape(x)[1:3] * 2, method), x))


@motif
def shuffle_pixels(g):
    op = g.choice([tf.nn.depth_to_space, tf.nn.space_to_depth])
    g.apply(lambda x: op(x, 2), g.pick(ranks=4), exact=True)


def project(g, x, units):
    weights, op = g.weights(g.known(x, -1), units), g.choice([tf.matmul, lambda x, y: tf.tensordot(x, y, 1)])
    return g.apply(lambda x: op(x, weights), x)


@motif(weight=4)
def dense(g):
    x = g.pick(FLOAT, (2, 9))
    for _ in range(g.choice([1, 1, 2, 3])):
        finish_layer(g, project(g, x, g.randint(1, 6)))


@motif(weight=2)
def layer_norm(g):
    x = g.pick(FLOAT, (2, 9))
    axis, epsilon = last_axis(g, x), g.choice([1e-5, 1e-3, 0.1])
    other_axis = axis if g.chance(0.9) else g.axis(x)
    if g.chance(0.7):
        x = g.apply(tf.subtract, x, g.apply(lambda x: tf.reduce_mean(x, axis, keepdims=True), x))
    variance = g.apply(lambda x: tf.reduce_mean(tf.square(x), other_axis, keepdims=True), x)
    x = g.apply(
        g.choice([lambda x, v: x * tf.math.rsqrt(v + epsilon), lambda x, v: x / tf.sqrt(v + epsilon)]), x, variance
    )
    x = g.apply(tf.add, g.apply(tf.multiply, x, per_channel(g, x)), per_channel(g, x))
    for _ in range(g.randint(0, 2)):
        project(g, x, g.randint(1, 4))


@motif(weight=2)
def normalize(g):
    x = g.pick(FLOAT, (1, 9))
    axis, op = last_axis(g, x), g.choice([tf.nn.softmax, tf.nn.log_softmax, tf.nn.l2_normalize])
    g.apply(lambda x: op(x, axis), x)


@motif
def spelt_out_softmax(g):
    x = g.pick(FLOAT, (1, 9))
    axis, other_axis = last_axis(g, x), last_axis(g, x)
    if g.chance(0.7):
        x = g.apply(lambda x: x - tf.reduce_max(x, other_axis, keepdims=True), x)
    g.apply(lambda x: x / tf.reduce_sum(x, axis, keepdims=True), g.apply(tf.exp, x))


@motif(weight=2)
def spelt_out_activation(g):
    x = g.pick(FLOAT, (1, 9))
    half, one, three, root, cubic = (nearly(g, number) for number in (0.5, 1.0, 3.0, 0.5**0.5, 0.044715))
    slope = per_channel(g, x)
    gate = g.choice([
        lambda x, _: half * (one + tf.math.erf(x * root)),
        lambda x, _: half * (one + tf.tanh(np.sqrt(2 / np.pi) * (x + cubic * tf.pow(x, 3)))),
        lambda x, _: tf.nn.relu6(x + three) * (one / 6),
        lambda x, _: tf.sigmoid(x * one),
    ])  # fmt: skip
    leak = g.choice([
        lambda x, slope: tf.nn.relu(x) - slope * tf.nn.relu(-one * x),
        lambda x, slope: tf.maximum(x, 0.0) + slope * tf.minimum(x, 0.0),
        lambda x, slope: tf.maximum(x, x * (three - 2.8)),
        lambda x, slope: tf.maximum(x, x * slope),
    ])  # fmt: skip
    g.apply(tf.multiply, x, g.apply(gate, x, slope)) if g.chance(0.6) else g.apply(leak, x, slope)


@motif(weight=2)
def attention(g):
    x, heads, depth = g.pick(FLOAT, 3), g.randint(1, 2), g.randint(1, 3)

    def head():
        y = project(g, x, heads * depth)
        y = g.apply(tf.add, y, per_channel(g, y)) if g.chance(0.7) else y
        y = g.apply(lambda y: tf.reshape(y, [tf.shape(y)[0], -1, heads, depth]), y, exact=True)
        return g.apply(lambda y: tf.transpose(y, [0, 2, 1, 3]), y, exact=True)

    query, key, value = head(), head(), head()
    scores = g.apply(lambda query, key: tf.matmul(query, key, transpose_b=True), query, key)
    scores = g.apply(lambda scores: scores / depth**0.5, scores)
    if g.chance(0.5):
        scores = g.apply(tf.add, scores, g.partner(scores))
    mixed = g.apply(lambda scores, value: tf.transpose(tf.nn.softmax(scores) @ value, [0, 2, 1, 3]), scores, value)
    g.apply(lambda y: tf.reshape(y, [tf.shape(y)[0], -1, heads * depth]), mixed, exact=True)
