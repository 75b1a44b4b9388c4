"""Gathers and scatters. A gather moves a window that sticks out back inside, and a scatter skips it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...errors import ShapeError, Unsupported
from ...ir import Builder, Op, Value
from ...ir.limits import check_table
from ...ir.types import BOOL, INT32
from ..common import static
from ..joining import concatenate
from ..reshaping import move_axis
from ..scatter import flat_indices, scatter_rows
from ..sizes import Size, insert_axes, reshape, size_of, size_product, sizes_of, vector
from ..terms import Term
from ..xla import GatherAxes, gather_windows
from .dialect import apply_region, combiner, stablehlo
from .elementwise import select
from .shapes import as_index, clamped_starts, iota, is_whole, sizes_in, spread_like, take_window, window_at

_SEGMENT_KINDS = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min", "or": "max", "and": "min"}


def _index_vectors(b: Builder, indices: Value, vector_axis: int) -> Value:
    """int32 indices that run along the last axis."""
    indices = as_index(b, indices)
    return (
        b.expand_dims(indices, vector_axis) if vector_axis == indices.rank else move_axis(b, indices, vector_axis, -1)
    )


def _with_positions(b: Builder, indices: Value, axes: Sequence[int]) -> Value:
    """A batching axis is one more axis to index, by the position in the batch."""
    if not axes:
        return indices
    shape = vector(b, [*sizes_of(b, indices)[:-1], 1])
    return concatenate(b, [indices, *[iota(b, shape, axis) for axis in axes]], indices.rank - 1)


def _window_starts(b: Builder, x: Value, index: Value, axes: Sequence[int]) -> list[Size]:
    starts = sizes_in(b, index)
    return [starts[axes.index(axis)] if axis in axes else 0 for axis in range(x.rank)]


@stablehlo.lowering("gather", "dynamic_gather")
def _gather(
    b: Builder, x: Value, indices: Value, *sizes: Value, slice_sizes: Sequence[int] = (),
    offset_dims: Sequence[int] = (), collapsed_slice_dims: Sequence[int] = (), start_index_map: Sequence[int] = (),
    operand_batching_dims: Sequence[int] = (), start_indices_batching_dims: Sequence[int] = (),
    index_vector_dim: int = 0,
) -> Value:  # fmt: skip
    window = sizes_in(b, sizes[0]) if sizes else slice_sizes
    if len(window) != x.rank:
        raise ShapeError(f"its window does not suit rank {x.rank}")
    indices = _index_vectors(b, indices, index_vector_dim)
    batching = [axis - (axis > index_vector_dim) for axis in start_indices_batching_dims]
    if indices.rank == 1:
        part = window_at(b, x, _window_starts(b, x, indices, start_index_map), window)
        return b.squeeze(part, squeeze_dims=tuple(collapsed_slice_dims)) if collapsed_slice_dims else part
    others = [axis for axis in range(x.rank) if axis not in (*start_index_map, *operand_batching_dims)]
    is_simple = len(start_index_map) == 1 and start_index_map == collapsed_slice_dims
    if is_simple and all(is_whole(x, axis, window[axis]) for axis in others):
        return _take(b, x, indices, start_index_map[0], operand_batching_dims, batching, offset_dims)
    collapsed, indexed = [*collapsed_slice_dims, *operand_batching_dims], [*start_index_map, *operand_batching_dims]
    axes = GatherAxes(offset_dims, collapsed, indexed, indices.rank - 1)
    return gather_windows(b, x, _with_positions(b, indices, batching), window, axes)


def _take(
    b: Builder,
    x: Value,
    indices: Value,
    axis: int,
    own_batch: Sequence[int],
    batch: Sequence[int],
    offsets: Sequence[int],
) -> Value:
    """Whole slices across one axis are a GATHER, which wants the batching axes first."""
    indices = b.squeeze(indices, squeeze_dims=(indices.rank - 1,))
    indices = Term(b, indices).clip(0, Term(b, size_of(b, x, axis)) - 1).value
    rest = [each for each in range(x.rank) if each not in own_batch]
    free = [each for each in range(indices.rank) if each not in batch]
    place = rest.index(axis)
    x, indices = b.transpose(x, [*own_batch, *rest]), b.transpose(indices, [*batch, *free])
    taken = b.gather(x, indices, axis=len(batch) + place, batch_dims=len(batch))
    slots = [each for each in range(taken.rank) if each not in offsets]  # of the indices' axes, in the result
    layout = [*[slots[each] for each in batch], *offsets[:place], *[slots[each] for each in free], *offsets[place:]]
    return b.transpose(taken, np.argsort(layout).tolist())


@stablehlo.lowering("scatter")
def _scatter(
    b: Builder, *operands: Value, op: Op, update_window_dims: Sequence[int] = (),
    inserted_window_dims: Sequence[int] = (), scatter_dims_to_operand_dims: Sequence[int] = (),
    input_batching_dims: Sequence[int] = (), scatter_indices_batching_dims: Sequence[int] = (),
    index_vector_dim: int = 0,
) -> Value:  # fmt: skip
    if len(operands) != 3:
        raise Unsupported("it must scatter into one tensor")
    x, indices, updates = operands
    batching = [axis - (axis > index_vector_dim) for axis in scatter_indices_batching_dims]
    indices = _with_positions(b, _index_vectors(b, indices, index_vector_dim), batching)
    indexed, inserted = (
        [*scatter_dims_to_operand_dims, *input_batching_dims],
        [*inserted_window_dims, *input_batching_dims],
    )
    count = indices.rank - 1
    if len(update_window_dims) + len(inserted) != x.rank or updates.rank != count + len(update_window_dims):
        raise ShapeError("its dimension numbers do not fit its operands")
    # Each update becomes a window with every axis of `x`.
    batch = [axis for axis in range(updates.rank) if axis not in update_window_dims]
    updates = insert_axes(b, b.transpose(updates, [*batch, *update_window_dims]), [count + axis for axis in inserted])
    if 0 in updates.shape:
        return x
    window = sizes_of(b, updates)[count:]
    if not indexed and not count:
        return _update_window(b, op, x, [0] * x.rank, updates, b.constant(True))
    highest = b.sub(vector(b, [size_of(b, x, axis) for axis in indexed]), vector(b, [window[axis] for axis in indexed]))
    fits = b.logical_and(b.greater_equal(indices, 0), b.less_equal(indices, highest))
    fits = b.reduce_all(fits, [count], keep_dims=False)
    if all(dim == 1 for dim in indices.shape[:-1]):
        starts = _window_starts(b, x, b.reshape(indices, [len(indexed)]), indexed)
        return _update_window(b, op, x, starts, reshape(b, updates, window), b.reshape(fits, []))
    return _update_rows(b, _scatter_kind(op), x, indices, indexed, updates, fits)


def _update_window(b: Builder, op: Op, x: Value, starts: Sequence[Size], update: Value, fits: Value) -> Value:
    window = sizes_of(b, update)
    corner = vector(b, clamped_starts(b, x, starts, window))
    old = take_window(b, x, corner, window)
    new = spread_like(b, select(b, fits, apply_region(b, op.regions[0], [old, update])[0], old), old)
    return new if new.shape == x.shape else b.dynamic_update_slice(x, new, corner)


def _scatter_kind(op: Op) -> str:
    [region] = op.regions
    if region.results == region.arguments[1:]:
        return "update"
    name = combiner(region) or ""
    if name == "subtract" and region.results[0].op and region.results[0].op.operands == region.arguments:
        return name
    if name not in _SEGMENT_KINDS or (name in ("or", "and") and op.result.dtype.is_integer):
        raise Unsupported("with several indices, it must set, add, subtract, multiply, or take a maximum or minimum")
    return _SEGMENT_KINDS[name]


def _update_rows(
    b: Builder, kind: str, x: Value, indices: Value, indexed: Sequence[int], updates: Value, fits: Value
) -> Value:
    """The axes that every window covers in full make a row. A window is a set of rows."""
    count = indices.rank - 1
    window = updates.shape[count:]
    leading = [*indexed, *[axis for axis in range(x.rank) if axis not in indexed and window[axis] != x.shape[axis]]]
    order = [*leading, *[axis for axis in range(x.rank) if axis not in leading]]
    x = b.transpose(x, order)
    sizes, depth = sizes_of(b, x), len(leading)
    corners = b.mul(flat_indices(b, indices, sizes[: len(indexed)]), size_product(b, sizes[len(indexed) : depth]))
    ids = b.expand_dims(corners, 1)
    lengths = [static(window[axis], "the size of its windows") for axis in leading]
    if max(lengths, default=1) > 1:
        check_table(math.prod(lengths))
        ids = b.add(ids, flat_indices(b, b.constant(np.moveaxis(np.indices(lengths, np.int32), 0, -1)), sizes[:depth]))
    ids = b.reshape(b.select_v2(b.reshape(fits, [-1, 1]), ids, -1), [-1])
    updates = b.transpose(updates, [*range(count), *[count + axis for axis in order]])
    updates = reshape(b, b.neg(updates) if kind == "subtract" else updates, [size_of(b, ids, 0), *sizes[depth:]])
    rows = reshape(b, x, [size_product(b, sizes[:depth]), *sizes[depth:]])
    dtype = INT32 if x.dtype is BOOL else x.dtype
    rows, updates = b.cast(rows, dtype=dtype), b.cast(updates, dtype=dtype)
    result = b.cast(scatter_rows(b, "sum" if kind == "subtract" else kind, rows, ids, updates), dtype=x.dtype)
    return b.transpose(reshape(b, result, sizes), np.argsort(order).tolist())
