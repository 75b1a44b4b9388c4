"""Ops that TFLite Micro lacks, built from those that it has. Every shape is static here."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np

from ...converter.errors import Unsupported
from ...converter.ir import Builder, Op, OpDef, Value, tf, tfl
from ...converter.ir.folding import evaluate
from ...converter.ir.limits import check_table
from ...converter.ir.types import FLOAT32, INT32
from ...converter.ops.common import known_int, known_ints, positive_axis
from ...converter.ops.numerics import polynomial
from ...converter.ops.sizes import element, insert_axes
from ...converter.ops.slicing import spans_of, subscript, subscript_axis
from .dtypes import by_segment, integer_power

_MOST_SQUARINGS = 5
_TWICE_ATAN = [2 * (-1) ** n / (2 * n + 1) for n in reversed(range(9))]  # the series of 2 atan(x) / x, in x squared


def sizes(x: Value) -> tuple[int, ...]:
    if x.type.static_shape is None:
        raise Unsupported("its shape is not static")
    return x.type.static_shape


def _gelu(b: Builder, op: Op, x: Value) -> Value:
    if op.attrs["approximate"]:
        slope = math.sqrt(2 / math.pi)
        gate = b.tanh(b.mul(x, b.add(b.mul(b.square(x), slope * 0.044715), slope)))
    else:
        assert tf.Erf.lower is not None
        gate = tf.Erf.lower(op, b, b.mul(x, math.sqrt(0.5)))
    return b.mul(b.mul(x, 0.5), b.add(gate, 1))


def _sign(b: Builder, op: Op, x: Value) -> Value:
    return b.sub(b.cast(b.greater(x, 0), dtype=x.dtype), b.cast(b.less(x, 0), dtype=x.dtype))


def _power(b: Builder, op: Op, x: Value, y: Value) -> Value | None:
    exponents = y.array()
    if x.dtype.is_integer:
        return None if exponents is None else integer_power(b, op, x, y)
    if exponents is not None and exponents.size == 1 and x.shape == op.result.shape:
        exponent = exponents.item()
        if 0 < abs(exponent) < 2**_MOST_SQUARINGS and (exponent % 1 == 0 or abs(exponent) == 0.5):
            whole = b.constant(int(abs(exponent)))
            power = b.sqrt(x) if abs(exponent) == 0.5 else integer_power(b, op, x, whole)
            return power if exponent > 0 else b.div(1, power)
    bases = x.array()
    if bases is not None and (bases > 0).all():
        return b.exp(b.mul(y, b.log(x)))
    if exponents is not None and (exponents % 1 != 0).all():
        return b.exp(b.mul(y, b.log(x)))
    magnitude = b.select_v2(b.equal(y, 0), 1, b.exp(b.mul(y, b.log(b.abs(x)))))
    parity = b.floor_mod(y, 2)
    sign = b.select_v2(b.equal(parity, 0), 1.0, b.select_v2(b.equal(parity, 1), -1.0, math.nan))
    return b.select_v2(b.less(x, 0), b.mul(magnitude, sign), magnitude)


def _atan2(b: Builder, op: Op, y: Value, x: Value) -> Value:
    """The angle within an octant, which is then mirrored into place."""
    height, width = b.abs(y), b.abs(x)
    larger = b.maximum(height, width)
    ratio = b.select_v2(b.equal(larger, 0), 0.0, b.div(b.minimum(height, width), larger))
    half = b.div(ratio, b.add(b.sqrt(b.add(b.square(ratio), 1)), 1))  # the tangent of half the angle
    angle = b.mul(half, polynomial(b, b.square(half), _TWICE_ATAN))
    angle = b.select_v2(b.greater(height, width), b.sub(math.pi / 2, angle), angle)
    angle = b.select_v2(_has_sign_bit(b, x), b.sub(math.pi, angle), angle)
    return b.select_v2(_has_sign_bit(b, y), b.neg(angle), angle)


def _has_sign_bit(b: Builder, x: Value) -> Value:
    return b.logical_or(b.less(x, 0), b.less(b.div(1, x), 0))


def _tile(b: Builder, op: Op, x: Value, multiples: Value) -> Value:
    """A new axis in front of each that repeats is broadcast, and merged into it."""
    spaced, spread = [], []
    for size, times in zip(sizes(x), known_ints(multiples, "multiples"), strict=True):
        if times != 1:
            spaced.append(1)
            spread.append(times)
        if size != 1:
            spaced.append(size)
            spread.append(size)
    return b.reshape(b.broadcast_to(b.reshape(x, spaced), spread), sizes(op.result))


def _fill(b: Builder, op: Op, shape: Value, value: Value) -> Value:
    return b.reshape(b.broadcast_to(b.reshape(value, [1]), [math.prod(sizes(op.result))]), shape)


def _range(b: Builder, op: Op, *bounds: Value) -> Value | None:
    """One that is too long for the folder."""
    check_table(math.prod(sizes(op.result)))
    arrays = [array for bound in bounds if (array := bound.array()) is not None]
    return b.constant(evaluate(op, arrays)[0]) if len(arrays) == len(bounds) else None


def _one_hot(b: Builder, op: Op, indices: Value, depth: Value, on: Value, off: Value) -> Value:
    axis = positive_axis(op.attrs["axis"], op.result.rank)
    check_table(sizes(op.result)[axis])
    classes = np.arange(sizes(op.result)[axis], dtype=np.int32).reshape(-1, *[1] * (indices.rank - axis))
    return b.select_v2(b.equal(insert_axes(b, indices, [axis]), classes), on, off)


def _bucketize(b: Builder, op: Op, x: Value) -> Value:
    below = b.less(insert_axes(b, b.cast(x, dtype=FLOAT32), [x.rank]), list(op.attrs["boundaries"]))
    return b.cast(b.sum(b.select_v2(below, 0.0, 1.0), [x.rank], keep_dims=False), dtype=INT32)


def _local_response(b: Builder, op: Op, x: Value) -> Value:
    """The window runs along the channels, so they are pooled as the width of an image."""
    radius, channels = op.attrs["radius"], sizes(x)[3]
    squares = b.pad(b.reshape(b.square(x), [1, -1, channels, 1]), [[0, 0], [0, 0], [radius, radius], [0, 0]])
    width = 2 * radius + 1
    means = b.average_pool_2d(squares, filter_height=1, filter_width=width, stride_h=1, stride_w=1, padding="VALID")
    base = b.add(b.mul(b.reshape(means, sizes(x)), op.attrs["alpha"] * width), op.attrs["bias"])
    return b.mul(x, b.pow(base, -op.attrs["beta"]))


def by_halves(combine: OpDef) -> Callable[..., Value]:
    """A reduction that combines the two halves of an axis, until one element is left."""

    def expand(b: Builder, op: Op, x: Value, axes: Value) -> Value:
        shape = list(sizes(x))
        for axis in sorted({positive_axis(axis, x.rank) for axis in known_ints(axes, "axes")}):
            x, odd_ones = b.reshape(x, [math.prod(shape[:axis]), shape[axis], -1]), []
            while (count := sizes(x)[1]) > 1:
                half = count // 2
                if count % 2:
                    odd_ones.append(b.slice(x, [0, count - 1, 0], [-1, 1, -1]))
                [x] = b.create(combine, *[b.slice(x, [0, start, 0], [-1, half, -1]) for start in (0, half)])
            x = reduce(lambda left, right: b.create(combine, left, right)[0], odd_ones, x)
            shape[axis] = 1
        return b.reshape(x, sizes(op.result))

    return expand


def index_at_run_time(b: Builder, op: Op) -> Value | None:
    """STRIDED_SLICE takes only constant bounds, but SLICE may begin anywhere."""
    x, begin = op.operands[:2]
    items: list[int | slice] = []
    for axis, span in enumerate(spans_of(op)):
        if span.is_index and not isinstance(span.begin, int):
            index, shape = element(b, begin, axis), list(sizes(x))
            index = b.add(index, b.mul(b.cast(b.less(index, 0), dtype=INT32), shape[axis]))
            shape[axis] = 1
            x = b.slice(x, b.pack(*[index if other == axis else 0 for other in range(x.rank)], axis=0), shape)
            items.append(0)
        elif span.is_index and isinstance(span.begin, int):
            items.append(span.begin)
        elif all(isinstance(bound, int | None) for bound in span[:3]):
            items.append(slice(*span[:3]))
        else:
            return None
    return subscript(b, x, items)


def split_by_slices(b: Builder, op: Op) -> list[Value]:
    axis = known_int(op.operands[2], "axis")
    bounds = accumulate((sizes(result)[axis] for result in op.results), initial=0)
    return [subscript_axis(b, op.data, axis, slice(*pair)) for pair in pairwise(bounds)]


SUBSTITUTES: dict[OpDef, Callable[..., Value | None]] = {
    tfl.gelu: _gelu,
    tfl.relu_n1_to_1: lambda b, op, x: b.minimum(1, b.maximum(-1, x)),
    tfl.sign: _sign,
    tfl.atan2: _atan2,
    tfl.pow: _power,
    tfl.tile: _tile,
    tfl.fill: _fill,
    tfl.range: _range,
    tfl.one_hot: _one_hot,
    tfl.bucketize: _bucketize,
    tfl.local_response_normalization: _local_response,
    tfl.reduce_prod: by_halves(tfl.mul),
    tfl.reduce_any: lambda b, op, x, axes: b.logical_not(b.reduce_all(b.logical_not(x), axes, **op.attrs)),
    tfl.unsorted_segment_sum: by_segment(tfl.sum, 0),
    tfl.unsorted_segment_prod: by_segment(tfl.reduce_prod, 1),
}
