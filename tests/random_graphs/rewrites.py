"""Motifs for the optimizer's rules that whole layers do not reach. Each is now and then a near miss."""

import numpy as np
import tensorflow as tf

from . import motifs
from .graph import ANY, FLOAT, INTEGER, motif
from .networks import TO_CHANNELS_FIRST, TO_CHANNELS_LAST, finish_layer, last_axis, nearly, per_channel, project


def chain(g, x, *functions, exact=False):
    for function in functions:
        x = g.apply(function, x, exact=exact)
    return x


def reduction(g, op, x, axis):
    """It keeps its axis, or now and then drops it, so that the result broadcasts along another."""
    keep = g.chance(0.9)
    return g.apply(lambda x: op(x, axis, keepdims=keep), x)


@motif(weight=2)
def multiplied_out_layer_norm(g):
    x, epsilon = g.pick(FLOAT, (2, 6)), g.choice([1e-3, 0.1])
    axis = last_axis(g, x)
    mean = reduction(g, tf.reduce_mean, x, axis)
    centred = g.apply(tf.subtract, x, mean)
    variance = reduction(g, tf.reduce_mean, g.apply(tf.square, centred), axis)
    if g.chance(0.4):
        drift = reduction(g, tf.reduce_mean, centred, axis if g.chance(0.7) else g.axis(x))
        variance = g.apply(lambda variance, drift: variance - tf.square(drift), variance, drift)
    scale = g.apply(lambda variance: tf.math.rsqrt(variance + epsilon), variance)
    scale = g.apply(tf.multiply, scale, per_channel(g, x)) if g.chance(0.8) else scale
    shifted = g.choice([
        lambda mean, scale, shift: shift - mean * scale,
        lambda mean, scale, shift: shift + -mean * scale,
        lambda mean, scale, shift: -mean * scale,
        lambda mean, scale, shift: shift + mean * scale,
    ])  # fmt: skip
    y = g.apply(tf.add, g.apply(tf.multiply, x, scale), g.apply(shifted, mean, scale, per_channel(g, x)))
    for _ in range(g.randint(0, 3)):
        project(g, y, 3)


@motif
def spelt_out_l2_normalization(g):
    """A small input tells the epsilons apart."""
    x, epsilon = g.pick(FLOAT, (1, 5)), g.choice([1e-12, 1e-12, 1e-7, 0.5])
    x = g.apply(lambda x: x * 2.0**-14, x, exact=True) if x.exact and g.chance(0.3) else x
    axis, floor = last_axis(g, x), g.choice([tf.maximum, tf.maximum, tf.add])
    g.apply(lambda x: x * tf.math.rsqrt(floor(tf.reduce_sum(tf.square(x), axis, keepdims=True), epsilon)), x)


@motif(weight=2)
def small_identity(g):
    x = g.pick(FLOAT)
    one, two = nearly(g, 1.0), nearly(g, 2.0)
    inner, outer = g.choice([
        (lambda x, y: -y, tf.add),
        (lambda x, y: -y, tf.subtract),
        (lambda x, y: -x, lambda x, y: -y),
        (lambda x, y: -x, lambda x, y: y * two),
        (tf.multiply, lambda x, y: -y),
        (tf.multiply, lambda x, y: y * two),
        (tf.add, lambda x, y: y + two),
        (tf.subtract, lambda x, y: y * y),
        (tf.math.squared_difference, lambda x, y: tf.nn.relu(y - (one - 1))),
        (lambda x, y: tf.sigmoid(x) * one, lambda x, y: tf.abs(y)),
        (lambda x, y: tf.sqrt(x * x + 0.25), lambda x, y: one / y),
        (lambda x, y: tf.abs(x) + 0.5, lambda x, y: y**two),
        (lambda x, y: tf.maximum(x, one - 1), lambda x, y: tf.minimum(y, 3 * two)),
        (lambda x, y: tf.minimum(x, one), lambda x, y: tf.maximum(y, -1.0)),
        (lambda x, y: tf.abs(x) * y, lambda x, y: x * 0.5 + y),
    ])  # fmt: skip
    g.apply(outer, x, g.apply(inner, x, g.partner(x)))


@motif
def sum_over_count(g):
    x = g.pick(FLOAT, (1, 9))
    axes, keep = g.axes(x), g.chance(0.5)
    count = nearly(g, float(np.prod([x.sizes[axis][0] for axis in axes])))
    chain(g, x, lambda x: tf.reduce_sum(x, axes, keep), lambda x: x / count)


@motif
def reshaped_reduction(g):
    x, op = g.pick(FLOAT, (1, 6)), g.choice([tf.reduce_sum, tf.reduce_mean, tf.reduce_max])
    axis = g.axis(x)
    place = axis if g.chance(0.7) else g.axis(x)
    chain(g, x, lambda x: op(x, axis), lambda x: tf.expand_dims(x, place))


@motif
def masked_softmax(g):
    x = g.pick(FLOAT, (1, 5))
    mask = g.choice([g.constant(np.float32(g.choice([0, 0.5, -30]))), g.partner(x), per_channel(g, x)])
    axis = last_axis(g, x)
    g.apply(lambda x: tf.nn.softmax(x, axis), g.apply(tf.add, x, mask))


@motif
def cast_twice(g):
    x = g.pick((*INTEGER, "bool"))
    between, last = g.choice(ANY), g.choice([x.dtype, g.choice(ANY)])
    last = "float32" if between == "float32" and last != "bool" else last  # out of range, the result is undefined
    chain(g, x, lambda x: tf.cast(x, between), lambda x: tf.cast(x, last), exact=True)


@motif
def select_by_constant(g):
    x = g.pick()
    shape = [size or 1 for size in g.partner(x, "bool").shape]
    flags = g.array(shape, "bool") if g.chance(0.3) else np.full(shape, g.chance(0.5))
    g.apply(lambda x, y: tf.where(flags, x, y), x, g.partner(x), exact=True)


@motif(weight=2)
def explicit_broadcast(g):
    x, op = g.pick((*FLOAT, "int32"), (1, 6)), g.choice([tf.add, tf.multiply, tf.maximum, tf.subtract])
    times = [g.choice([1, 3]) if size == 1 or g.chance(0.1) else 1 for size in x.shape]
    grow = g.choice([lambda x: tf.tile(x, times), lambda x: tf.broadcast_to(x, tf.shape(x) * times)])
    x = g.apply(grow, x, exact=True)
    g.apply(op, x, g.partner(x))


@motif
def repetitive_constant(g):
    x = g.input("float32", [(8, 8), (6, 6), (8, 8)][: g.choice([3, 3, 1])])
    array = np.broadcast_to(g.array([g.choice([1, size]) for size in (8, 6, 8)]), (8, 6, 8)).copy()
    array[g.randrange(8), g.randrange(6), g.randrange(8)] += g.chance(0.3)
    g.apply(g.choice([tf.add, tf.multiply]), x, g.constant(array))


@motif
def nested_joins(g):
    x = g.pick(ranks=(1, 5))
    axis, value = g.axis(x), np.array(g.chance(0.2), x.dtype)
    other, amounts = axis if g.chance(0.7) else g.axis(x), [[g.randint(0, 1), g.randint(0, 1)] for _ in x.shape]
    joins = lambda x: tf.concat([x, x], axis), lambda x: tf.concat([x, tf.reverse(x, [0])], other)
    pads = lambda x: tf.pad(x, amounts, constant_values=value), lambda x: tf.pad(x, amounts[::-1])
    chain(g, x, *g.choice([joins, pads]), exact=True)


@motif(weight=2)
def upsample_by_repeating(g):
    """Repeating each row is a resize. Repeating the whole image has the same shapes, and is not."""
    x = g.pick(FLOAT, 4)
    for axis in g.choice([(1, 2), (1, 2), (2,), (1, 3)]):
        place, times = axis + g.chance(0.85), g.randint(2, 3)
        shape = [-1, *(g.known(x, n) * (times if n == axis else 1) for n in (1, 2, 3))]
        repeats = [times if n == place else 1 for n in range(5)]
        x = chain(
            g,
            x,
            lambda x, place=place, repeats=repeats: tf.tile(tf.expand_dims(x, place), repeats),
            lambda x, shape=shape: tf.reshape(x, shape),
            exact=True,
        )


@motif(weight=2)
def spelt_out_dilation(g):
    x = g.pick(FLOAT, g.choice([3, 4, 4]))
    rates, reach = [g.randint(2, 3) for _ in range(x.rank - 2)], g.randint(0, 2)
    back, padding = rates if g.chance(0.85) else rates[::-1], "VALID" if g.chance(0.85) else "SAME"
    filter = g.weights(*[g.randint(1, 2) for _ in rates], g.known(x, -1), 2)

    def amounts(x):
        return tf.required_space_to_batch_paddings(tf.shape(x)[1:-1], rates, tf.constant([[reach, 2]] * len(rates)))

    y = g.apply(lambda x: tf.space_to_batch(x, rates, amounts(x)[0]), x, exact=True)
    y = g.apply(lambda y: tf.nn.convolution(y, filter, 1, padding), y)
    y = finish_layer(g, y) if g.chance(0.3) else y
    finish_layer(g, g.apply(lambda y, x: tf.batch_to_space(y, back, amounts(x)[1]), y, x))


@motif(weight=2)
def affine_before_layer(g):
    """A shift does not pass through zero padding."""
    x = g.pick(FLOAT, 4)
    for _ in range(g.randint(1, 2)):
        x = g.apply(g.choice([tf.add, tf.multiply, tf.subtract]), *[x, per_channel(g, x)][:: g.choice([1, -1])])
    filter = g.weights(g.choice([1, 2]), g.choice([1, 3]), g.known(x, 3), 2)
    padding = g.choice(["SAME", "VALID"])
    g.apply(lambda x: tf.nn.conv2d(x, filter, 1, padding), x)
    if g.chance(0.4):
        project(g, x, 2)


@motif
def flattened_image(g):
    x = g.pick(FLOAT, 4)
    order = g.choice([TO_CHANNELS_FIRST, TO_CHANNELS_LAST, g.sample(range(4), 4)])
    depth = int(np.prod([g.known(x, axis) for axis in order[g.choice([1, 1, 2]) :]]))
    x = chain(g, x, lambda x: tf.transpose(x, order), lambda x: tf.reshape(x, [-1, depth]), exact=True)
    finish_layer(g, project(g, x, 3))


@motif
def split_projection(g):
    x = project(g, g.pick(FLOAT, (2, 4)), 6)
    axis = last_axis(g, x)
    count = g.choice([2, 3])
    for part in g.apply(lambda x: tf.split(x, count, axis), x):
        finish_layer(g, part)


@motif(weight=3)
def between_transposes(g):
    """Any other motif, on a transposed tensor whose result is transposed back, and at times added to a fork."""
    x = g.pick(FLOAT, (3, 5))
    order = g.sample(range(x.rank), x.rank)
    g.apply(lambda x: tf.transpose(x, order), x, exact=True)
    movable = motifs.arithmetic, motifs.pad, motifs.join, motifs.take_apart, motifs.subscript, motifs.window
    for _ in range(g.randint(1, 3)):
        g.choice([*movable, motifs.reduce, motifs.repeat, motifs.reorder, motifs.gather, motifs.smooth])(g)
    y = g.tensors[-1]
    y = g.apply(lambda y: tf.transpose(y, np.argsort(order)), y, exact=True)
    if g.chance(0.3):
        g.apply(tf.add, x, y)
