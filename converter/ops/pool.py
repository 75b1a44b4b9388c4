"""Pooling."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import ShapeError
from ..ir import Builder, Kernel, Op, OpDef, Shape, Value, tf, tfl
from ..ir.types import FLOAT32
from .common import NO_ACTIVATION, known_ints, shape_of_rank
from .conv import convolve_nd
from .conv_transpose import convolve_transposed, image_sizes
from .kernels import FLOAT, KEEPS_SCALE, USUAL_VERSIONS, on_micro
from .reshaping import move_axis
from .sizes import reshape, size_product, sizes_of
from .terms import Term, size_vector
from .windows import Sliding, channels_last, explicit_padding, spatial, window_count, with_channels_last

LOWEST = float(np.finfo(np.float32).min)


def _pooled_shape(
    x: Value, *, filter_height: int, filter_width: int, stride_h: int, stride_w: int, padding: str
) -> Shape:
    batch, height, width, channels = shape_of_rank(x, 4)
    rows = window_count(height, filter_height, stride_h, 1, padding)
    return batch, rows, window_count(width, filter_width, stride_w, 1, padding), channels


def _define_pool(name: str) -> OpDef:
    kernel = Kernel(
        name.upper(), FLOAT, "Pool2DOptions", version=USUAL_VERSIONS, integer=KEEPS_SCALE, nonempty_axes=(0, 1, 2)
    )
    return tfl.define(name, "x", attrs=NO_ACTIVATION, shape=_pooled_shape, kernel=kernel)


MAX_POOL_2D = _define_pool("max_pool_2d")
AVERAGE_POOL_2D = _define_pool("average_pool_2d")


def _pool_2d(b: Builder, name: str, x: Value, window: Sequence[int], strides: Sequence[int], padding: str) -> Value:
    attrs = dict(zip(("filter_height", "filter_width", "stride_h", "stride_w"), (*window, *strides), strict=True))
    return b.create(tfl.records[name], x, padding=padding, **attrs)[0]


def pool(b: Builder, name: str, x: Value, window: Sequence[int], strides: Sequence[int], padding: str) -> Value:
    """Pool along any axes. Maxima and averages are separable, so the kernel takes neighbouring axes two at a time."""
    if not len(window) == len(strides) == x.rank or min(*window, *strides) < 1:
        raise ShapeError(f"its window and its strides must be {x.rank} positive numbers")
    if x.dtype.is_integer and x.dtype.itemsize <= 2:  # float32 holds them exactly
        return b.cast(pool(b, name, b.cast(x, dtype=FLOAT32), window, strides, padding), dtype=x.dtype)
    pending = [axis for axis in range(x.rank) if window[axis] > 1 or strides[axis] > 1]
    if x.rank == 4 and pending and set(pending) <= {1, 2}:
        return _pool_2d(b, name, x, window[1:3], strides[1:3], padding)
    while pending:
        first = max(pending[-1] - 1, 0)
        pair, sizes = slice(first, first + 2), sizes_of(b, x)
        outer, inner = sizes[:first], sizes[first + 2 :]
        planes = reshape(b, x, [size_product(b, outer), *sizes[pair], size_product(b, inner)])
        pooled = _pool_2d(b, name, planes, window[pair], strides[pair], padding)
        x = reshape(b, pooled, [*outer, *sizes_of(b, pooled)[1:3], *inner])
        pending = [axis for axis in pending if axis < first]
        window, strides = [*window[:first], 1], [*strides[:first], 1]  # the first axis pairs with one that is done
    return x


def _lower_pool(b: Builder, name: str, x: Value, window: Sequence[int], strides: Sequence[int], op: Op) -> Value:
    data_format, padding = op.attrs["data_format"], op.attrs["padding"]
    if not len(window) == len(strides) == len(data_format):
        raise ShapeError(f"its window and its strides must have {len(data_format)} entries")
    geometry = channels_last(window, data_format), channels_last(strides, data_format)

    def build(x: Value) -> Value:
        if padding != "EXPLICIT":  # only MaxPool has it
            return pool(b, name, x, *geometry, padding)
        lowest = np.iinfo(x.dtype.numpy).min if x.dtype.is_integer else LOWEST
        padded = b.padv2(x, explicit_padding(op.attrs["explicit_paddings"], data_format), lowest)
        return pool(b, name, padded, *geometry, "VALID")

    return with_channels_last(b, x, data_format, build)


@tf.lowering("AvgPool", "AvgPool3D")
def _avg_pool(b: Builder, x: Value, *, ksize: Sequence[int], strides: Sequence[int], op: Op) -> Value:
    return _lower_pool(b, "average_pool_2d", x, ksize, strides, op)


@tf.lowering("MaxPool", "MaxPool3D")
def _max_pool(b: Builder, x: Value, *, ksize: Sequence[int], strides: Sequence[int], op: Op) -> Value:
    return _lower_pool(b, "max_pool_2d", x, ksize, strides, op)


@tf.lowering("MaxPoolV2")
def _max_pool_v2(b: Builder, x: Value, window: Value, strides: Value, *, op: Op) -> Value:
    return _lower_pool(b, "max_pool_2d", x, known_ints(window, "window"), known_ints(strides, "strides"), op)


@tf.lowering("AvgPoolGrad")
def _avg_pool_gradient(
    b: Builder, shape: Value, gradient: Value, *, ksize: Sequence[int], data_format: str, op: Op
) -> Value:
    """Each window shares its gradient among the pixels that it covers. Channels count as images of their own."""
    image, sliding = image_sizes(b, shape, data_format), Sliding.of(op.attrs)
    box = b.fill([*spatial(ksize, data_format, "window"), 1, 1], 1.0)
    covered = convolve_nd(b, b.fill(size_vector(b, [1, *image, 1]), 1.0), box, sliding)

    def build(gradient: Value) -> Value:
        shares = Term(b, move_axis(b, b.div(gradient, covered), 3, 1))
        batch, channels, *counts = shares.sizes
        spread = convolve_transposed(b, shares.reshape(batch * channels, *counts, 1).value, box, image, sliding)
        return move_axis(b, Term(b, spread).reshape(batch, channels, *image).value, 1, 3)

    return with_channels_last(b, gradient, data_format, build)


on_micro(MAX_POOL_2D, AVERAGE_POOL_2D)
