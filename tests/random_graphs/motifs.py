"""Motifs of an op or two, from every family. A motif makes its random choices outside the function that it applies."""

import numpy as np
import tensorflow as tf

from .graph import ANY, BOOL, FLOAT, INTEGER, NUMBER, SIGNED, Dropped, motif

AXES = (1, 9)


def either_order(g, x, y):
    return (x, y) if g.chance(0.6) else (y, x)


@motif(weight=6)
def arithmetic(g):
    x, op = (
        g.pick(NUMBER),
        g.choice([tf.add, tf.add, tf.subtract, tf.multiply, tf.multiply, tf.math.squared_difference]),
    )
    g.apply(op, *either_order(g, x, g.partner(x)))


@motif(weight=2)
def with_special_number(g):
    x, op = g.pick(NUMBER), g.choice([tf.add, tf.subtract, tf.multiply, tf.maximum, tf.minimum])
    number = np.full([1] * g.choice([0, 0, 1, x.rank + 1]), g.choice([0, 1, -1, 2, 6, 0.5, 3])).astype(x.dtype)
    g.apply(op, *either_order(g, x, g.constant(number)))


@motif(weight=2)
def extremum(g):
    x = g.pick(NUMBER)
    g.apply(g.choice([tf.maximum, tf.minimum]), *either_order(g, x, g.partner(x)), exact=True)


@motif
def divide(g):
    x, op = g.pick(FLOAT), g.choice([tf.divide, tf.math.divide_no_nan, tf.math.atan2])
    dividend, divisor = either_order(g, x, g.partner(x))
    g.apply(lambda x, y: op(x, tf.abs(y) + 0.5), dividend, divisor)


@motif
def divide_integers(g):
    x, op = g.pick(INTEGER), g.choice([tf.math.floordiv, tf.math.floormod, tf.truncatediv, tf.truncatemod])
    x, y = either_order(g, x, g.partner(x))
    if any(np.any(run == np.iinfo(x.dtype).min) for run in x.runs if x.dtype in SIGNED):
        raise Dropped  # dividing it by -1 traps
    g.apply(lambda x, y: op(x, tf.where(tf.equal(y, 0), tf.ones_like(y), y)), x, y)


@motif
def power(g):
    x = g.pick((*FLOAT, "int64", "int8"))
    exponent = g.choice([0, 1, 2, 3, 0.5, -1, -0.5, 1.5] if x.dtype in FLOAT else [0, 1, 2, 5])
    g.apply(lambda x: tf.pow(x if exponent >= 0 and exponent % 1 == 0 else tf.abs(x) + 0.25, exponent), x)


@motif(weight=2)
def signs(g):
    op = g.choice([tf.abs, tf.negative, tf.nn.relu, tf.nn.relu6, tf.identity, tf.zeros_like, tf.ones_like])
    g.apply(op, g.pick(NUMBER), exact=True)


@motif(weight=4)
def smooth(g):
    op = g.choice([
        tf.tanh, tf.sigmoid, tf.exp, tf.sin, tf.cos, tf.square, tf.nn.elu, tf.nn.selu, tf.nn.softplus, tf.nn.softsign,
        tf.nn.silu, tf.nn.gelu, tf.nn.leaky_relu, tf.math.erf, tf.math.expm1, tf.atan, tf.sinh, tf.asinh,
    ])  # fmt: skip
    g.apply(op, g.pick(FLOAT))


@motif
def of_positive(g):
    op = g.choice([tf.sqrt, tf.math.rsqrt, tf.math.log, tf.math.log1p, tf.math.reciprocal])
    g.apply(lambda x: op(tf.abs(x) + 0.25), g.pick(FLOAT))


@motif
def stepwise(g):
    op = g.choice(
        [
            tf.floor,
            tf.math.ceil,
            tf.round,
            tf.sign,
        ]
    )
    g.apply(op, g.pick(NUMBER, exact=True), exact=True)


@motif
def round_to_half(g):
    dtype = g.choice([tf.float16, tf.bfloat16])
    g.apply(lambda x: tf.cast(tf.cast(x * 1.001, dtype), x.dtype), g.pick(FLOAT, exact=True))


@motif
def clip(g):
    low, high = g.choice([(0, 6), (-1, 1), (0, 1), (0, 5), (-1, 6), (1, 2)])
    g.apply(lambda x: tf.clip_by_value(x, low, high), g.pick(FLOAT + SIGNED), exact=True)


@motif(weight=2)
def cast(g):
    x, dtype = g.pick(exact=True), g.choice(ANY)
    if x.dtype in FLOAT and dtype in INTEGER:  # out of range, the result is undefined
        g.apply(lambda x: tf.cast(tf.clip_by_value(x, 0 if dtype[0] == "u" else -99, 99), dtype), x)
    else:
        g.apply(lambda x: tf.cast(x, dtype), x, exact=True)


@motif(weight=2)
def compare(g):
    x, op = g.pick(exact=True), g.choice([tf.equal, tf.not_equal, tf.less, tf.less_equal, tf.greater, tf.greater_equal])
    g.apply(op, *either_order(g, x, g.partner(x, exact=True)))


@motif
def logic(g):
    x, op = g.pick(BOOL), g.choice([tf.logical_and, tf.logical_or, tf.math.logical_xor, lambda x, y: x & ~y])
    g.apply(op, *either_order(g, x, g.partner(x)))


@motif
def bitwise(g):
    x, op = g.pick(INTEGER), g.choice([tf.bitwise.bitwise_and, tf.bitwise.bitwise_or, tf.bitwise.bitwise_xor])
    g.apply(op, x, g.partner(x))


@motif(weight=2)
def select(g):
    x = g.pick()
    g.apply(tf.where, g.partner(x, "bool"), *either_order(g, x, g.partner(x)), exact=True)


@motif(weight=5)
def transpose(g):
    x = g.pick(ranks=(2, 9))
    order = g.sample(range(x.rank), x.rank) if g.chance(0.7) else [*range(x.rank - 2), x.rank - 1, x.rank - 2]
    g.apply(lambda x: tf.transpose(x, order), x, exact=True)


@motif(weight=2)
def merge_axes(g):
    x = g.pick(ranks=AXES)
    start, stop = sorted(g.sample(range(x.rank + 1), 2))

    def merged(x):
        shape = tf.shape(x)
        return tf.reshape(x, [*(shape[n] for n in range(start)), -1, *(shape[n] for n in range(stop, len(x.shape)))])

    g.apply(lambda x: merged(x) if start < stop else x, x, exact=True)


@motif(weight=2)
def split_axis(g):
    x = g.pick(ranks=AXES)
    axis = g.randrange(x.rank)
    size = g.known(x, axis)
    factor = g.choice([n for n in range(1, size + 2) if size % n == 0])
    parts = [factor, size // factor]
    g.apply(lambda x: tf.reshape(x, tf.concat([tf.shape(x)[:axis], parts, tf.shape(x)[axis + 1 :]], 0)), x, exact=True)


@motif(weight=2)
def unit_axis(g):
    x = g.pick()
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    op, axis = (tf.squeeze, g.choice(ones)) if ones and g.chance(0.6) else (tf.expand_dims, g.axis(x, extra=1))
    g.apply(lambda x: op(x, axis), x, exact=True)


@motif(weight=3)
def subscript(g):
    x = g.pick(ranks=AXES)

    def item():
        bounds = g.choice([None, None, 0, 1, -1, -2]), g.choice([None, None, 1, 2, -1, 99])
        return g.choice([slice(None)] * 3 + [0, -1, None, slice(*bounds), slice(*bounds, g.choice([2, -1, -2]))])

    index = [item() for _ in range(g.randint(1, x.rank))]
    if g.chance(0.3):
        index.insert(g.randint(0, len(index)), ...)
    g.apply(lambda x: x[tuple(index)], x, exact=True)


@motif
def window(g):
    x = g.pick(ranks=AXES)
    begin = [g.randrange(min(size) or 1) * g.chance(0.4) for size in x.sizes]
    size = [g.choice([-1, -1, 1, min(size) - start]) for size, start in zip(x.sizes, begin, strict=True)]
    g.apply(lambda x: tf.slice(x, begin, size), x, exact=True)


@motif(weight=2)
def pad(g):
    x, mode = g.pick(ranks=AXES), g.choice(["CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC"])
    amounts = [[g.randint(0, 1), g.randint(0, 2)] if g.chance(0.5) else [0, 0] for _ in range(x.rank)]
    value = np.array(g.chance(0.3) and mode == "CONSTANT", x.dtype)
    g.apply(lambda x: tf.pad(x, amounts, mode, value), x, exact=True)


@motif
def repeat(g):
    x = g.pick(ranks=AXES)
    times = [g.choice([1, 1, 1, 2, 3]) for _ in range(x.rank)]
    g.apply(lambda x: tf.tile(x, times), x, exact=True)


@motif
def broadcast(g):
    x = g.pick()
    g.apply(
        lambda x, y: tf.broadcast_to(x, tf.broadcast_dynamic_shape(tf.shape(x), tf.shape(y))),
        x,
        g.partner(x),
        exact=True,
    )


@motif(weight=3)
def join(g):
    x, op = g.pick(), g.choice([tf.concat, tf.concat, tf.stack])
    axis = g.axis(x, extra=op is tf.stack or not x.rank)
    alike = [y for y in g.tensors if (y.dtype, y.sizes) == (x.dtype, x.sizes)]
    if None not in x.shape:
        alike.append(g.constant(g.array(x.shape, x.dtype)))
    g.apply(lambda *parts: op(parts, axis), x, *g.choices(alike, k=g.randint(0, 2)), exact=True)


@motif(weight=2)
def take_apart(g):
    x = g.pick(ranks=AXES)
    axis = g.axis(x)
    how = g.choice([2, 3, [1, -1], None])
    if how is None and g.known(x, axis) not in range(1, 5):
        raise Dropped
    g.apply(lambda x: tf.split(x, how, axis) if how else tf.unstack(x, axis=axis), x, exact=True)


@motif
def reorder(g):
    x = g.pick(ranks=AXES)
    axes, shift = g.axes(x), g.choice([None, None, 1, -2])
    g.apply(lambda x: tf.roll(x, [shift] * len(axes), axes) if shift else tf.reverse(x, axes), x, exact=True)


@motif(weight=2)
def gather(g):
    x, dtype = g.pick(ranks=AXES), g.choice(["int32", "int32", "int64"])
    axis = g.axis(x)
    if g.chance(0.5):
        indices = g.numpy.integers(0, min(x.sizes[axis]) or 1, g.choice([(), (1,), (3,), (2, 2)]), dtype)
        g.apply(lambda x: tf.gather(x, indices, axis=axis), x, exact=True)
    else:
        picks = g.pick((dtype,), (0, 2))
        g.apply(lambda x, picks: tf.gather(x, picks % tf.shape(x, dtype)[axis], axis=axis), x, picks, exact=True)


@motif
def by_coordinates(g):
    x = g.pick(ranks=AXES)
    places = {tuple(g.randrange(min(size) or 1) for size in x.sizes[: 1 + x.rank // 3]) for _ in range(3)}
    indices = np.array(sorted(places), g.choice(["int32", "int64"]))
    op = g.choice([None, tf.tensor_scatter_nd_update, tf.tensor_scatter_nd_add, tf.tensor_scatter_nd_max])
    g.apply(lambda x: op(x, indices, tf.gather_nd(x, indices[::-1])) if op else tf.gather_nd(x, indices), x)


@motif
def mask(g):
    x = g.pick(ranks=(1, 4))
    g.apply(tf.boolean_mask, x, g.input("bool", x.sizes[:1]), exact=True)


@motif
def one_hot(g):
    x = g.pick(("int32", "int64", "uint8"), (0, 5))
    axis, dtype = g.randint(-1, x.rank), g.choice(ANY)
    g.apply(lambda x: tf.one_hot(x, 3, axis=axis, dtype=dtype), x, exact=True)


@motif(weight=4)
def reduce(g):
    x = g.pick(ranks=AXES)
    ops = [tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_prod]
    op, axes = g.choice([tf.reduce_any, tf.reduce_all] if x.dtype in BOOL else ops), g.axes(x)
    keep = g.chance(0.5)
    g.apply(lambda x: op(x, axes, keep), x, exact=op in (tf.reduce_max, tf.reduce_min))


@motif
def accumulate(g):
    x = g.pick(NUMBER, AXES)
    axis, exclusive, reverse = g.axis(x), g.chance(0.3), g.chance(0.3)
    g.apply(lambda x: tf.cumsum(x, axis, exclusive, reverse), x)


@motif
def position_of_extremum(g):
    x, op = g.pick(ranks=(1, 7), exact=True), g.choice([tf.argmax, tf.argmin])
    axis, dtype = g.axis(x), g.choice([tf.int32, tf.int64])
    g.apply(lambda x: op(x, axis, dtype), x)


@motif
def top_k(g):
    x = g.pick(NUMBER, AXES, exact=True)
    k = g.randint(1, min(x.sizes[-1]) or 1)
    g.apply(lambda x: tuple(tf.math.top_k(x, k)), x, exact=True)


@motif(weight=3)
def matmul(g):
    x = g.pick(FLOAT * 6 + ("int32", "int64"), (2, 9))
    flip_x, flip_y = g.chance(0.25), g.chance(0.25)
    batch = [(1, 1) if g.chance(0.4) else size for size in x.sizes[g.choice([0, x.rank - 2]) : -2]]
    sizes = batch + [x.sizes[-2 if flip_x else -1], (g.randint(1, 4),) * 2][:: -1 if flip_y else 1]
    is_constant = all(a == b for a, b in sizes) and g.chance(0.6)
    y = g.constant(g.array([a for a, _ in sizes], x.dtype)) if is_constant else g.input(x.dtype, sizes)
    if g.chance(0.8):
        g.apply(lambda x, y: tf.matmul(x, y, flip_x, flip_y), x, y)
    else:
        g.apply(lambda x, y: tf.matmul(y, x, not flip_y, not flip_x), x, y)


@motif
def einsum(g):
    x = g.pick(FLOAT, (1, 5))
    labels = "abcde"[: x.rank]
    shared = g.sample(range(x.rank), g.randint(1, x.rank))
    y = g.input("float32", [*(x.sizes[axis] for axis in shared), (2, 2)])
    kept = g.sample(labels + "z", g.randint(0, x.rank + 1))
    equation = f"{labels},{''.join(labels[axis] for axis in shared)}z->{''.join(kept)}"
    g.apply(lambda x, y: tf.einsum(equation, x, y), x, y)


@motif
def sizes(g):
    x, dtype = g.pick(ranks=AXES), g.choice([tf.int32, tf.int64])
    axis = g.axis(x)
    use = g.choice([
        lambda size: tf.range(size),
        lambda size: tf.fill([size, 2], 1.5),
        lambda size: (size * 3 + 1) // 2,
        lambda size: tf.cast(tf.math.ceil(size / 2), tf.int32),
        lambda size: tf.cast(size / 4, tf.float32),
    ])  # fmt: skip
    g.apply(lambda x: use(tf.shape(x, dtype)[axis]), x, exact=True)


def _keeping_shape(g, x):
    """A function of two tensors, for a branch or a loop's body. The second is captured, and has the first's shape."""
    if x.dtype in BOOL:
        return g.choice([lambda x, y: ~x, tf.math.logical_xor])
    return g.choice([lambda x, y: x, lambda x, y: y, lambda x, y: x * y + 1, lambda x, y: tf.maximum(y - x, x)])


@motif
def branch(g):
    x, flags = g.pick(), g.pick(BOOL)
    then, otherwise = _keeping_shape(g, x), _keeping_shape(g, x)
    g.apply(lambda x, flags: tf.cond(tf.reduce_all(flags), lambda: then(x, x), lambda: otherwise(x, x)), x, flags)


@motif
def loop(g):
    x = g.pick()
    step, rounds = (
        _keeping_shape(g, x),
        g.constant(np.int32(g.randint(0, 3))) if g.chance(0.5) else g.input("int32", []),
    )

    def repeated(x, rounds):
        return tf.while_loop(lambda n, _: n < rounds % 4, lambda n, y: (n + 1, step(y, x)), (0, x))[1]

    g.apply(repeated, x, rounds)


@motif
def scan(g):
    x = g.pick((*FLOAT, "int32"), (1, 4))
    step, reverse = _keeping_shape(g, x), g.chance(0.3)
    g.apply(lambda x: tf.scan(step, x, reverse=reverse), x)
