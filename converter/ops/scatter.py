"""Ops that write elements at indices."""

from __future__ import annotations

import numpy as np

from ..errors import ShapeError
from ..ir import Array, Builder, Kernel, Shape, Value, tf, tfl
from ..ir.types import INT16, INT32, UINT8
from .common import known_dims, same_shape, static
from .joining import concatenate
from .kernels import STORED, versions
from .segments import reduce_segments
from .sizes import Size, reshape, size_of, size_product, sizes_of, vector


def _scatter_nd(indices: Array, updates: Array, shape: Array) -> Array:
    result = np.zeros(shape.tolist(), updates.dtype)
    np.add.at(result, tuple(np.moveaxis(indices, -1, 0)), updates)
    return result


def _dynamic_update_slice(x: Array, update: Array, starts: Array) -> Array:
    result = x.copy()
    clamped = np.clip(starts, 0, np.subtract(x.shape, update.shape)).tolist()
    result[tuple(slice(start, start + size) for start, size in zip(clamped, update.shape, strict=True))] = update
    return result


SCATTER_ND = tfl.define(
    "scatter_nd",
    "indices: int32, updates, shape: int32",
    shape=lambda indices, updates, shape: known_dims(shape, "shape"),
    fold=_scatter_nd,
    kernel=Kernel("SCATTER_ND", STORED - {INT16}),
)
DYNAMIC_UPDATE_SLICE = tfl.define(
    "dynamic_update_slice",
    "x, update, starts: int32",
    shape=same_shape,
    fold=_dynamic_update_slice,
    kernel=Kernel("DYNAMIC_UPDATE_SLICE", STORED - {UINT8}, version=versions(float16=3, int16=4)),
)


def flat_indices(b: Builder, indices: Value, sizes: list[Size]) -> Value:
    """A vector with the row-major position of each index, which runs along the last axis of `indices`."""
    indices = b.cast(indices, dtype=INT32)
    if len(sizes) != 1:
        strides = [size_product(b, sizes[axis + 1 :]) for axis in range(len(sizes))]
        indices = b.sum(b.mul(indices, vector(b, strides)), [indices.rank - 1], keep_dims=False)
    return b.reshape(indices, [-1])


def scatter_rows(b: Builder, kind: str, x: Value, ids: Value, updates: Value) -> Value:
    """`x` with row `ids[i]` replaced by `updates[i]` ("update"), or combined with it ("sum", "prod", "max", "min").

    `ids` is an int32 vector. Repeated ids take effect in order, as on TensorFlow's CPU; negative ones are ignored.
    No arithmetic touches the other rows, so infinities survive.
    """
    count = size_of(b, x, 0)
    own_ids = b.range(0, count, 1)
    rows = concatenate(b, [x, updates], 0)
    if kind != "update":
        return reduce_segments(b, kind, rows, concatenate(b, [own_ids, ids], 0), count)
    latest = b.unsorted_segment_max(b.range(count, size_of(b, rows, 0), 1), ids, count)
    return b.gather(rows, b.maximum(latest, own_ids), axis=0)


def scatter(b: Builder, kind: str, x: Value, indices: Value, updates: Value) -> Value:
    """`scatter_rows` for N-dimensional indices, which run along the last axis of `indices`."""
    if indices.rank == 1:  # TensorFlow reads a vector as that many indices into the first axis
        indices = b.expand_dims(indices, 1)
    depth = static(indices.shape[-1], "the length of each index")
    if depth > x.rank:
        raise ShapeError(f"its indices do not fit a tensor of rank {x.rank}")
    sizes = sizes_of(b, x)
    ids = flat_indices(b, indices, sizes[:depth])
    rows = reshape(b, x, [size_product(b, sizes[:depth]), *sizes[depth:]])
    updates = reshape(b, updates, [size_of(b, ids, 0), *sizes[depth:]])
    return reshape(b, scatter_rows(b, kind, rows, ids, updates), sizes)
