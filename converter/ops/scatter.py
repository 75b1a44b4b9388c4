"""Ops that write elements at indices."""

from __future__ import annotations

import numpy as np

from ..errors import ShapeError
from ..ir import Array, Builder, Kernel, Op, Value, tf, tfl
from ..ir.limits import check_parts
from ..ir.types import INT16, INT32, UINT8
from .common import known_dims, same_shape, static
from .gather import require_checked_indices
from .joining import concatenate
from .kernels import KEEPS_SCALE, MICRO_NUMBERS, STORED, in_place, on_2_14, on_micro, versions
from .masks import true_positions
from .segments import reduce_exactly, segments_needed
from .sizes import Size, insert_axes, reshape, size_of, size_product, sizes_of, vector
from .slicing import decode_subscript, subscript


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
    kernel=Kernel("DYNAMIC_UPDATE_SLICE", STORED - {UINT8}, None, 8, versions(float16=3, int16=4), integer=KEEPS_SCALE),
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
        return reduce_exactly(b, kind, rows, concatenate(b, [own_ids, ids], 0), count)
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


@tf.lowering("ScatterNd")
def _lower_scatter_nd(b: Builder, indices: Value, updates: Value, shape: Value, *, op: Op) -> Value:
    require_checked_indices(op)
    if indices.rank < 2:
        raise ShapeError(f"its indices have rank {indices.rank}, where at least 2 is needed")
    return b.scatter_nd(indices, updates, shape)


_KINDS = {
    "TensorScatterUpdate": "update", "TensorScatterAdd": "sum", "TensorScatterSub": "sum", "TensorScatterMax": "max",
    "TensorScatterMin": "min", "ScatterNdNonAliasingAdd": "sum",
}  # fmt: skip


@tf.lowering(*_KINDS, shape=same_shape)
def _tensor_scatter(b: Builder, x: Value, indices: Value, updates: Value, *, op: Op) -> Value:
    require_checked_indices(op)
    name = op.definition.short_name
    return scatter(b, _KINDS[name], x, indices, b.neg(updates) if name == "TensorScatterSub" else updates)


def _start(b: Builder, x: Value, axis: int, item: Size | slice) -> Size:
    start = item.start if isinstance(item, slice) else item
    if start is None or (isinstance(start, int) and start >= 0):
        return start or 0
    from_end = b.add(start, size_of(b, x, axis))
    return from_end if isinstance(start, int) else b.select_v2(b.less(start, 0), from_end, start)


@tf.lowering("TensorStridedSliceUpdate", shape=same_shape)
def assign_slice(b: Builder, x: Value, begin: Value, end: Value, strides: Value, update: Value, *, op: Op) -> Value:
    """`x[...] = update`, with the masks of `op`."""
    index, new_axes = decode_subscript(b, op, x, begin, end, strides)
    old = subscript(b, x, index)
    update = b.broadcast_to(update, vector(b, sizes_of(b, insert_axes(b, old, new_axes))))
    update = b.squeeze(update, squeeze_dims=tuple(new_axes)) if new_axes else update
    if old is x:
        return update
    if all(not isinstance(item, slice) or item.step is None for item in index):
        update = insert_axes(b, update, [axis for axis, item in enumerate(index) if not isinstance(item, slice)])
        return b.dynamic_update_slice(x, update, vector(b, [_start(b, x, *item) for item in enumerate(index)]))
    sizes = sizes_of(b, x)
    positions = subscript(b, reshape(b, b.range(0, size_product(b, sizes), 1), sizes), index)
    return reshape(b, scatter_rows(b, "update", *[b.reshape(part, [-1]) for part in (x, positions, update)]), sizes)


@tf.lowering("StridedSliceGrad")
def _strided_slice_grad(b: Builder, shape: Value, *operands: Value, op: Op) -> Value:
    return assign_slice(b, b.fill(shape, b.constant(0, operands[-1].dtype)), *operands, op=op)


def _as_rows(b: Builder, x: Value, ids: Value) -> Value:
    """`x` with one row for each of `ids`, whose shape is the start of its own."""
    sizes = sizes_of(b, x)
    return reshape(b, x, [size_product(b, sizes[: ids.rank]), *sizes[ids.rank :]])


@tf.lowering("DynamicStitch", "ParallelDynamicStitch")
def _dynamic_stitch(b: Builder, *operands: Value) -> Value:
    all_ids, parts = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    ids = concatenate(b, [b.reshape(ids, [-1]) for ids in all_ids], 0)
    rows = concatenate(b, [_as_rows(b, part, ids) for part, ids in zip(parts, all_ids, strict=True)], 0)
    blank = b.fill(vector(b, [segments_needed(b, ids), *sizes_of(b, rows)[1:]]), b.constant(0, rows.dtype))
    return scatter_rows(b, "update", blank, ids, rows)


_MAX_PARTITIONS = 4096  # each takes ops of its own


@tf.lowering("DynamicPartition")
def _dynamic_partition(b: Builder, x: Value, ids: Value, *, num_partitions: int) -> list[Value]:
    check_parts(num_partitions, _MAX_PARTITIONS)
    rows, ids = _as_rows(b, x, ids), b.reshape(ids, [-1])
    return [b.gather(rows, true_positions(b, b.equal(ids, part)), axis=0) for part in range(num_partitions)]


on_micro(DYNAMIC_UPDATE_SLICE, dtypes=MICRO_NUMBERS)
on_2_14(DYNAMIC_UPDATE_SLICE, dtypes=STORED - {INT16}, bits=(8,))
in_place(DYNAMIC_UPDATE_SLICE)
