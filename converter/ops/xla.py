"""XLA's slicing ops, which jax2tf writes into TensorFlow graphs. They move a window that sticks out back inside."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import Builder, Value, tf
from ..ir.limits import check_table
from ..ir.types import INT32
from .common import known_dims, same_shape, static
from .reshaping import move_axis
from .sizes import Size, element, insert_axes, reshape, size_of, sizes_of, vector
from .slicing import subscript


def dimension_fields(serialized: str) -> dict[int, list[int]]:
    """The axes in one of XLA's serialized DimensionNumbers, by field number."""
    from google.protobuf import empty_pb2, message, unknown_fields  # few models have these ops

    try:
        proto = empty_pb2.Empty.FromString(serialized.encode(errors="surrogateescape"))
    except message.DecodeError:
        raise ShapeError("its dimension numbers are damaged") from None
    fields: dict[int, list[int]] = {}
    for field in unknown_fields.UnknownFieldSet(proto):
        # An axis is below 128, so in a packed list each takes one byte.
        fields.setdefault(field.field_number, []).extend(field.data if isinstance(field.data, bytes) else [field.data])
    return fields


class GatherAxes(NamedTuple):
    """XLA's GatherDimensionNumbers, in the order of its fields."""

    offset_dims: Sequence[int]
    collapsed_slice_dims: Sequence[int]
    start_index_map: Sequence[int]
    index_vector_dim: int

    @classmethod
    def parse(cls, serialized: str) -> GatherAxes:
        fields = dimension_fields(serialized)
        if not fields.keys() <= {1, 2, 3, 4}:
            raise Unsupported("its batching dimensions are not supported")
        return cls(fields.get(1, []), fields.get(2, []), fields.get(3, []), fields.get(4, [0])[-1])


def _clamped(b: Builder, starts: Value, sizes: Sequence[Size], window: Sequence[Size]) -> Value:
    highest = b.sub(vector(b, sizes), vector(b, window))
    if starts.dtype.itemsize < INT32.itemsize:
        starts = b.cast(starts, dtype=INT32)
    return b.cast(b.maximum(b.minimum(starts, b.cast(highest, dtype=starts.dtype)), 0), dtype=INT32)


def _window(b: Builder, x: Value, sizes: Value) -> list[Size]:
    return [element(b, sizes, axis) for axis in range(len(known_dims(sizes, "sizes", x.rank)))]


@tf.lowering("XlaSharding", shape=same_shape, forwards=lambda op: True)
def _sharding(b: Builder, x: Value) -> Value:
    return x


@tf.lowering("XlaDynamicSlice")
def _dynamic_slice(b: Builder, x: Value, starts: Value, sizes: Value) -> Value:
    return b.slice(x, _clamped(b, starts, sizes_of(b, x), _window(b, x, sizes)), sizes)


@tf.lowering("XlaDynamicUpdateSlice")
def _dynamic_update_slice(b: Builder, x: Value, update: Value, starts: Value) -> Value:
    return b.dynamic_update_slice(x, update, starts) if x.rank else update


def gather_windows(b: Builder, x: Value, starts: Value, window: Sequence[Size], axes: GatherAxes) -> Value:
    """XLA's gather, as a GATHER_ND of every element of each window along the indexed axes."""
    offset_dims, collapsed, indexed, vector_axis = axes
    rank = starts.rank - (vector_axis < starts.rank) + x.rank - len(collapsed)
    in_range = max([*collapsed, *indexed], default=-1) < x.rank and max(offset_dims, default=-1) < rank
    if not in_range or vector_axis > starts.rank or len(offset_dims) + len(collapsed) != x.rank:
        raise ShapeError("its dimension numbers do not fit its operands")
    if not indexed:
        raise Unsupported("it must index at least one axis")
    starts = b.expand_dims(starts, starts.rank) if vector_axis == starts.rank else move_axis(b, starts, vector_axis, -1)
    starts = reshape(b, starts, [*sizes_of(b, starts)[:-1], len(indexed)])
    starts = _clamped(b, starts, [size_of(b, x, axis) for axis in indexed], [window[axis] for axis in indexed])
    batch_rank = starts.rank - 1

    sliding = [axis for axis in indexed if axis not in collapsed]
    if sliding:
        lengths = [static(window[axis], "the size of its windows") for axis in indexed]  # pyright: ignore[reportArgumentType]
        check_table(math.prod(lengths))
        steps = np.moveaxis(np.indices(lengths), 0, -1)
        steps = steps.squeeze(tuple(place for place, axis in enumerate(indexed) if axis in collapsed))
        starts = b.add(insert_axes(b, starts, range(batch_rank, batch_rank + len(sliding))), steps)

    fixed = [axis for axis in range(x.rank) if axis not in indexed]
    cuts = [
        0 if axis in collapsed else slice(None if window[axis] == x.shape[axis] else window[axis]) for axis in fixed
    ]
    x = subscript(b, b.transpose(x, [*indexed, *fixed]), [*[slice(None)] * len(indexed), *cuts])
    window_axes = sliding + [axis for axis in fixed if axis not in collapsed]
    batch, offsets = iter(range(batch_rank)), iter((batch_rank + np.argsort(window_axes)).tolist())
    return b.transpose(b.gather_nd(x, starts), [next(offsets if k in offset_dims else batch) for k in range(rank)])


@tf.lowering("XlaGather")
def _gather(b: Builder, x: Value, starts: Value, sizes: Value, *, dimension_numbers: str) -> Value:
    return gather_windows(b, x, starts, _window(b, x, sizes), GatherAxes.parse(dimension_numbers))
