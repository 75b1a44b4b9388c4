"""Ops that make, reshape, slice and pad tensors. Each dynamic form takes as operands what the static one declares."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...errors import ShapeError
from ...ir import Builder, DType, Op, Value, tfl
from ...ir.types import INT32
from ..common import known_dims, known_ints
from ..joining import concatenate
from ..reversing import reverse
from ..sizes import Size, element, insert_axes, reshape, size_of, size_product, sizes_of, vector
from ..slicing import subscript
from ..terms import Term, elements, size_vector
from .broadcasts import compact, shape_of, spread
from .dialect import declared_shape, like_tf, sdy, stablehlo
from .elementwise import convert


def sizes_in(b: Builder, vector: Value) -> list[Size]:
    return [_element(b, vector, index) for index in range(len(known_dims(vector, "shape")))]


def _element(b: Builder, vector: Value, index: int, depth: int = 6) -> Size:
    """JAX joins scalars and computes with the vector. Of its elements, most are then known though the whole is not."""
    if not vector.rank:
        return Term(b, b.cast(vector, dtype=INT32)).size
    source, index = vector.op, index if vector.shape[0] != 1 else 0
    if source is None or not depth or vector.dtype is not INT32 or isinstance(known_dims(vector, "shape")[index], int):
        return element(b, vector, index)
    if source.definition in (tfl.reshape, tfl.expand_dims, tfl.broadcast_to) and not source.data.rank:
        return source.data
    if source.definition is tfl.concatenation and all(part.shape == (1,) for part in source.operands):
        return _element(b, source.operands[index], 0, depth - 1)
    if source.definition in (tfl.add, tfl.sub, tfl.maximum, tfl.minimum):
        parts = [_element(b, operand, index, depth - 1) for operand in source.operands]
        return Term(b, b.create(source.definition, *parts)[0]).size
    return element(b, vector, index)


@sdy.lowering("sharding_constraint", "reshard")
@stablehlo.lowering("optimization_barrier")
def _barrier(b: Builder, *operands: Value) -> Sequence[Value]:
    return operands


@stablehlo.lowering("get_dimension_size")
def _dimension_size(b: Builder, x: Value, *, dimension: int) -> Value:
    return Term(b, size_of(b, x, dimension)).value


@stablehlo.lowering("reshape", "dynamic_reshape")
def _reshape(b: Builder, x: Value, *shape: Value, op: Op) -> Value:
    target = shape[0] if shape else vector(b, declared_shape(op))
    if x.rank and not (small := compact(b, x)).rank:
        return spread(b, small, target)
    return b.reshape(x, target)


@stablehlo.lowering("transpose")
def _transpose(b: Builder, x: Value, *, permutation: Sequence[int]) -> Value:
    return b.transpose(x, list(permutation))


@stablehlo.lowering("broadcast_in_dim", "dynamic_broadcast_in_dim")
def _broadcast_in_dim(b: Builder, x: Value, *shape: Value, broadcast_dimensions: Sequence[int], op: Op) -> Value:
    target = shape[0] if shape else vector(b, declared_shape(op))
    rank = len(known_dims(target, "shape"))
    if len(set(broadcast_dimensions) & set(range(rank))) != x.rank or len(broadcast_dimensions) != x.rank:
        raise ShapeError(f"its dimensions {list(broadcast_dimensions)} do not lead from rank {x.rank} to rank {rank}")
    small = compact(b, x)
    axes = broadcast_dimensions[x.rank - small.rank :]
    first = min(axes, default=rank)
    ordered = b.transpose(small, np.argsort(axes).tolist())
    return spread(b, insert_axes(b, ordered, [axis - first for axis in range(first, rank) if axis not in axes]), target)


@stablehlo.lowering("broadcast")
def _broadcast(b: Builder, x: Value, *, broadcast_sizes: Sequence[int]) -> Value:
    return spread(b, compact(b, x), vector(b, [*broadcast_sizes, *sizes_of(b, x)]))


def iota(b: Builder, shape: Value, axis: int, dtype: DType = INT32) -> Value:
    steps = convert(b, b.range(0, element(b, shape, axis), 1), dtype=dtype)
    return spread(b, insert_axes(b, steps, range(1, len(known_dims(shape, "shape")) - axis)), shape)


@stablehlo.lowering("iota", "dynamic_iota")
def _iota(b: Builder, *shape: Value, iota_dimension: int, op: Op) -> Value:
    return iota(b, shape[0] if shape else vector(b, declared_shape(op)), iota_dimension, op.result.dtype)


def is_iota(b: Builder, x: Value, axis: int) -> bool:
    """Whether each element of an integer tensor is known to be its own position along `axis`."""
    steps = compact(b, x)
    own_shape = (x.shape[axis], *[1] * (x.rank - 1 - axis))
    if not x.dtype.is_integer:
        return False
    if steps.constant is not None:
        fits = steps.shape == own_shape or x.shape[axis] == steps.constant.size == 1
        return fits and np.array_equal(steps.constant.load().ravel(), np.arange(steps.constant.size))
    source = steps.op
    while source and source.definition in (tfl.expand_dims, tfl.cast) and source.result.dtype.itemsize > 2:
        source = source.data.op
    if source is None or source.definition is not tfl.range or steps.shape[-len(own_shape) :] != own_shape:
        return False
    return source.operands[0].ints() == (0,) and source.operands[2].ints() == (1,)


@stablehlo.lowering("concatenate")
def _concatenate(b: Builder, *parts: Value, dimension: int) -> Value:
    return concatenate(b, parts, dimension)


@stablehlo.lowering("reverse")
def _reverse(b: Builder, x: Value, *, dimensions: Sequence[int]) -> Value:
    return reverse(b, x, dimensions)


def _sliced(b: Builder, x: Value, starts: Sequence[Size], limits: Sequence[Size], strides: Sequence[Size]) -> Value:
    """SLICE has a shape that inference follows even where its bounds are symbols."""
    if not len(starts) == len(limits) == len(strides) == x.rank:
        raise ShapeError(f"its bounds do not suit rank {x.rank}")
    if any(stride != 1 for stride in strides):
        return subscript(b, x, list(map(slice, starts, limits, strides)))
    lengths = [Term(b, limit) - start for start, limit in zip(starts, limits, strict=True)]
    return take_window(b, x, vector(b, starts), [length.size for length in lengths])


def take_window(b: Builder, x: Value, starts: Value, lengths: Sequence[Size]) -> Value:
    """A whole axis of unknown size is spelt -1, which needs no arithmetic at run time."""

    def spelt(length: Size, dim: object) -> Size:
        return -1 if isinstance(length, Value) and length.dims() == (dim,) else length

    return b.slice(x, starts, vector(b, list(map(spelt, lengths, x.shape)))) if x.rank else x


@stablehlo.lowering("slice")
def _slice(
    b: Builder, x: Value, *, start_indices: Sequence[int], limit_indices: Sequence[int], strides: Sequence[int]
) -> Value:
    return _sliced(b, x, start_indices, limit_indices, strides)


@stablehlo.lowering("real_dynamic_slice")
def _real_dynamic_slice(b: Builder, x: Value, starts: Value, limits: Value, strides: Value) -> Value:
    """JAX spells a dynamic slice of symbolic size so, and its sizes are then known better than its bounds."""
    source = limits.op
    if source and source.definition is tfl.add and starts in source.operands and set(strides.ints() or ()) == {1}:
        sizes = source.operands[source.operands[0] is starts]
        lengths = sizes_in(b, spread(b, sizes, vector(b, [x.rank])))
        return window_at(b, x, sizes_in(b, starts), lengths)
    return _sliced(b, x, sizes_in(b, starts), sizes_in(b, limits), sizes_in(b, strides))


def as_index(b: Builder, x: Value) -> Value:
    """Integers as int32. One that is too large stays too large."""
    if not np.can_cast(x.dtype.numpy, np.int32) and (x.contents is None or x.contents.dtype != object):
        x = b.minimum(x, 2**31 - 1)
        x = x if x.dtype.numpy.kind == "u" else b.maximum(x, -1)
    return b.cast(x, dtype=INT32)


def is_whole(x: Value, axis: int, length: Size) -> bool:
    return (length.dims() if isinstance(length, Value) else (length,)) == (x.shape[axis],)


def clamped_starts(b: Builder, x: Value, starts: Sequence[Size], lengths: Sequence[Size]) -> list[Size]:
    """XLA moves a window that sticks out back inside."""

    def clamped(axis: int, start: Size, length: Size) -> Size:
        if Term(b, start).size == 0 or is_whole(x, axis, length):
            return 0
        return Term(b, start).clip(0, Term(b, size_of(b, x, axis)) - length).size

    if not len(starts) == len(lengths) == x.rank:
        raise ShapeError(f"its window does not suit rank {x.rank}")
    return list(map(clamped, range(x.rank), starts, lengths))


def window_at(b: Builder, x: Value, starts: Sequence[Size], lengths: Sequence[Size]) -> Value:
    """One step of a sequence is a GATHER, which is the form that the passes on loops know."""
    corner = clamped_starts(b, x, starts, lengths)
    cut = [axis for axis, length in enumerate(lengths) if not is_whole(x, axis, length)]
    if len(cut) == 1 and lengths[cut[0]] == 1 and isinstance(corner[cut[0]], Value):
        return b.expand_dims(b.gather(x, corner[cut[0]], axis=cut[0]), cut[0])
    return take_window(b, x, vector(b, corner), lengths)


@stablehlo.lowering("dynamic_slice")
def _dynamic_slice(b: Builder, x: Value, *starts: Value, slice_sizes: Sequence[int]) -> Value:
    return window_at(b, x, [as_index(b, start) for start in starts], slice_sizes)


@stablehlo.lowering("dynamic_update_slice")
def _dynamic_update_slice(b: Builder, x: Value, update: Value, *starts: Value) -> Value:
    if update.shape == x.shape:
        return update
    return b.dynamic_update_slice(x, update, size_vector(b, [Term(b, as_index(b, start)) for start in starts]))


def pad(b: Builder, x: Value, fill: Value, margins: Sequence[Sequence[Term | int]], gaps: Sequence[int] = ()) -> Value:
    """Put `gaps` between the elements of each axis, and margins around it. A negative margin crops."""
    ends = [[end if isinstance(end, Term) else Term(b, end) for end in pair] for pair in margins]
    if len(ends) != x.rank:
        raise ShapeError(f"its padding does not suit rank {x.rank}")
    for axis, gap in enumerate(gaps):
        if gap and x.shape[axis] != 0:
            sizes = sizes_of(b, x)
            rows = reshape(b, x, [size_product(b, sizes[: axis + 1]), 1, size_product(b, sizes[axis + 1 :])])
            sizes[axis] = size_product(b, [sizes[axis], gap + 1])
            x = reshape(b, like_tf("PadV2")(b, rows, b.constant([[0, 0], [0, gap], [0, 0]]), fill), sizes)
            ends[axis][1] -= gap
    if not x.rank:
        return x
    amounts = size_vector(b, [end.at_least(0) for pair in ends for end in pair])
    padded = like_tf("PadV2")(b, x, b.reshape(amounts, [-1, 2]), fill)
    if all(isinstance(size := end.size, int) and size >= 0 for pair in ends for end in pair):
        return padded
    lengths = [(size + low + high).size for size, (low, high) in zip(Term(b, x).sizes, ends, strict=True)]
    return take_window(b, padded, size_vector(b, [(-low).at_least(0) for low, _ in ends]), lengths)


@stablehlo.lowering("pad")
def _pad(
    b: Builder, x: Value, fill: Value, *,
    edge_padding_low: Sequence[int], edge_padding_high: Sequence[int], interior_padding: Sequence[int],
) -> Value:  # fmt: skip
    return pad(b, x, fill, list(zip(edge_padding_low, edge_padding_high, strict=True)), interior_padding)


@stablehlo.lowering("dynamic_pad")
def _dynamic_pad(b: Builder, x: Value, fill: Value, low: Value, high: Value, interior: Value) -> Value:
    margins = list(zip(elements(b, low, x.rank), elements(b, high, x.rank), strict=True))
    return pad(b, x, fill, margins, known_ints(interior, "interior padding"))


def spread_like(b: Builder, x: Value, model: Value) -> Value:
    return x if x.shape == model.shape else spread(b, x, shape_of(b, model))
