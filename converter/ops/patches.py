"""Ops that look at each element of each window, which no kernel does: they gather the windows first."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..errors import Unsupported
from ..ir import Builder, DType, Op, Value, tf
from ..ir.types import INT32
from .common import known_ints, shape_of_rank, static
from .pool import LOWEST, pool
from .terms import Term, size_vector
from .windows import Sliding, pad_image, spatial, to_channels_last, with_channels_last


def patches(b: Builder, x: Value, window: Sequence[int], sliding: Sliding, fill: object = 0) -> Term:
    """The windows of a channels-last tensor, as [batch, *positions, elements of a window, channels]."""
    shape_of_rank(x, len(window) + 2)
    lengths = [Term(b, length) for length in window]
    original = Term(b, x).sizes[1:-1]
    padded = Term(b, pad_image(b, x, sliding.amounts(original, lengths), fill))
    batch, *image, channels = padded.sizes
    origins, offsets = Term(b, 0), Term(b, 0)
    counts = []
    for axis, (size, span, stride) in enumerate(zip(image, sliding.spans(lengths), sliding.strides, strict=True)):
        # "SAME" counts by the original size, which inference can follow.
        counts.append(((original[axis] - 1 if sliding.padding == "SAME" else size - span) + stride) // stride)
        origins = (origins * size).with_axes(axis) + counts[-1].indices() * stride
        offsets = (offsets * size).with_axes(axis) + lengths[axis].indices() * sliding.dilations[axis]
    indices = origins.reshape(*counts, 1) + offsets.reshape(-1)
    return padded.reshape(batch, math.prod(image), channels).take(indices, axis=1)


@tf.lowering("ExtractImagePatches", "ExtractVolumePatches")
def _extract_patches(b: Builder, x: Value, *, ksizes: Sequence[int], op: Op) -> Value:
    layout = "NHWC" if len(ksizes) == 4 else "NDHWC"
    window, sliding = spatial(ksizes, layout, "window"), Sliding.of(op.attrs, layout)
    side = window[0]
    is_tiling = window == sliding.strides == [side] * 2 and max(sliding.dilations) == 1
    if is_tiling and all(dim % side == 0 for dim in shape_of_rank(x, 4)[1:3]):
        return b.space_to_depth(x, block_size=side)
    windows = patches(b, x, window, sliding)
    *positions, count, channels = windows.sizes
    return windows.reshape(*positions, count * channels).value


@tf.lowering("Dilation2D")
def _dilation(b: Builder, x: Value, filter: Value, *, op: Op) -> Value:
    window = [static(length, "the filter's size") for length in shape_of_rank(filter, 3)[:2]]
    if not x.dtype.is_float:
        raise Unsupported("its input must be of floats")
    windows = patches(b, x, window, Sliding.of(op.attrs), LOWEST)
    return (windows + Term(b, filter).reshape(*windows.sizes[-2:])).reduce("reduce_max", 3).value


def _argmax(b: Builder, x: Value, window: Sequence[int], sliding: Sliding, across_batch: bool) -> Term:
    """Where in the flattened image, or batch of images, the first maximum of each window lies."""
    sizes = Term(b, x).sizes
    numbered = sizes if across_batch else [Term(b, 1), *sizes[1:]]
    nowhere = np.iinfo(np.int32).max
    places = patches(
        b, math.prod(numbered, start=Term(b, 1)).indices().reshape(*numbered).value, window, sliding, nowhere
    )
    windows = patches(b, b.maximum(x, LOWEST), window, sliding, LOWEST)  # a maximum is never below that
    is_maximum = windows.equals(windows.reduce("reduce_max", x.rank - 1, keep_dims=True))
    return is_maximum.choose(places, nowhere).reduce("reduce_min", x.rank - 1)


@tf.lowering("MaxPoolWithArgmax")
def _max_pool_with_argmax(
    b: Builder, x: Value, *, ksize: Sequence[int], Targmax: DType, include_batch_in_index: bool, op: Op
) -> list[Value]:
    window, sliding = spatial(ksize, "NHWC", "window"), Sliding.of(op.attrs)
    places = _argmax(b, Term(b, x).real().value, window, sliding, include_batch_in_index)
    return [pool(b, "max_pool_2d", x, ksize, op.attrs["strides"], sliding.padding), places.to(Targmax).value]


@tf.lowering("MaxPoolGrad", "MaxPoolGradV2")
def _max_pool_gradient(
    b: Builder, x: Value, _: Value, gradient: Value, *geometry: Value, data_format: str, op: Op
) -> Value:
    given = {name: known_ints(value, name) for name, value in zip(("ksize", "strides"), geometry, strict=False)}
    attrs = {**op.attrs, **given}

    def build(x: Value) -> Value:
        places = _argmax(b, x, spatial(attrs["ksize"], data_format, "window"), Sliding.of(attrs), across_batch=True)
        updates = b.reshape(to_channels_last(b, gradient, data_format), [-1])
        flat = b.scatter_nd(places.reshape(-1, 1).value, updates, size_vector(b, [math.prod(Term(b, x).sizes)]))
        return b.reshape(flat, b.shape(x, dtype=INT32))

    return with_channels_last(b, x, data_format, build)
