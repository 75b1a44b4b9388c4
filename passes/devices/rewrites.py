"""Other ways to write an op, for a device that does not take it as it is. Each gives None where it would not help."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from ...converter.devices.device import Limits, is_weights
from ...converter.ir import Builder, Op, OpDef, Replacement, Value, tfl
from ...converter.ir.types import FLOAT32, INT32
from ...converter.ops.common import known_int, known_ints, positive_axis
from ...converter.ops.reduce import REDUCTIONS
from ...converter.ops.reshaping import move_axis
from ...converter.ops.sizes import insert_axes, reshape, sizes_of
from ...converter.ops.slicing import spans_of, subscript, subscript_axis
from ..kernel_limits.dtypes import fit_dtypes
from ..kernel_limits.ranks import fit_rank, highest_rank
from ..kernel_limits.substitutes import SUBSTITUTES, sizes, split_by_slices

Rewrite: TypeAlias = Callable[[Builder, Op, Limits], Replacement]

_L2_EPSILON = 1e-6  # the kernel's
_MOST_PARTS = 64


def rewrites_for(op: Op, has_kernel: bool) -> Iterator[Rewrite]:
    """Those that keep the op come first."""
    record = op.definition
    if has_kernel:
        yield from (_lower_rank, _other_dtype)
        if record.elementwise:
            yield _equal_ranks
        yield from _ADAPTATIONS.get(record, ())
    if record in _REPLACEMENTS:
        yield _REPLACEMENTS[record]
    if record in SUBSTITUTES:
        yield _as_on_micro


def _lower_rank(b: Builder, op: Op, limits: Limits) -> Replacement:
    return fit_rank(b, op, limits.max_rank) if limits.max_rank and highest_rank(op) > limits.max_rank else None


def _other_dtype(b: Builder, op: Op, limits: Limits) -> Replacement:
    kernel = op.definition.kernel
    if kernel is None or limits.dtypes is None or not op.definition.moves_data or op.data.dtype in limits.dtypes:
        return None
    return fit_dtypes(b, op, kernel._replace(dtypes=kernel.dtypes & limits.dtypes))


def _as_on_micro(b: Builder, op: Op, limits: Limits) -> Replacement:
    is_static = all(value.type.static_shape is not None for value in (*op.operands, *op.results))
    if op.result.dtype is not FLOAT32 or not (is_static or op.definition.elementwise):
        return None
    if op.definition is tfl.pow and ((exponents := op.operands[1].array()) is None or (exponents < 0).any()):
        return None  # POW gives infinity at 0, where DIV may saturate
    return SUBSTITUTES[op.definition](b, op, *op.operands)


def _with_rank(b: Builder, x: Value, rank: int) -> Value:
    return insert_axes(b, x, range(rank - x.rank))


def _equal_ranks(b: Builder, op: Op, limits: Limits) -> Replacement:
    rank = op.result.rank
    if all(x.rank in (0, 1, rank) for x in op.operands):
        return None
    return b.rebuild(op, *[_with_rank(b, x, rank) if x.rank > 1 else x for x in op.operands])


def _to_rank_4(*neutral: int) -> Rewrite:
    """For an op whose next operands have a row for each axis, with these numbers where they leave it alone."""

    def rewrite(b: Builder, op: Op, limits: Limits) -> Replacement:
        x, added = op.data, 4 - op.data.rank
        tables = [table for operand in op.operands[1 : 1 + len(neutral)] if (table := operand.array()) is not None]
        if added <= 0 or len(tables) < len(neutral):
            return None
        rows = [np.insert(table, [0] * added, blank, axis=0) for table, blank in zip(tables, neutral, strict=True)]
        result = b.rebuild(op, _with_rank(b, x, 4), *rows, *op.operands[1 + len(neutral) :])
        return reshape(b, result, sizes_of(b, result)[added:])

    return rewrite


def _plain_strided_slice(b: Builder, op: Op, limits: Limits) -> Replacement:
    """At rank 4, and with the axes that it drops kept until afterwards."""
    spans, added = spans_of(op), max(4 - op.data.rank, 0)
    items = [slice(None)] * added
    for span in spans:
        if not all(isinstance(bound, int | None) for bound in span[:3]):
            return None
        is_index = span.is_index and isinstance(span.begin, int)
        items.append(slice(span.begin, span.begin + 1 or None) if is_index else slice(*span[:3]))  # pyright: ignore[reportOptionalOperand]
    result = subscript(b, _with_rank(b, op.data, len(items)), items)
    kept = [size for size, span in zip(sizes_of(b, result)[added:], spans, strict=True) if not span.is_index]
    return reshape(b, result, kept)


def _backwards_by_gather(b: Builder, op: Op, limits: Limits) -> Replacement:
    x, items = op.data, []
    for axis, span in enumerate(spans_of(op)):
        if not all(isinstance(bound, int | None) for bound in span[:3]):
            return None
        item, size = slice(*span[:3]), x.shape[axis]
        if isinstance(span.stride, int) and span.stride < 0 and not span.is_index and isinstance(size, int):
            x, item = b.gather(x, np.arange(size, dtype=np.int32)[item], axis=axis), slice(None)
        items.append(item.start if span.is_index else item)
    return None if x is op.data else subscript(b, x, items)


def _explicit_transposes(b: Builder, op: Op, limits: Limits) -> Replacement:
    flags = op.attrs["adj_x"], op.attrs["adj_y"]
    if not any(flags):
        return None
    x, y = (move_axis(b, x, -1, -2) if flag else x for x, flag in zip(op.operands, flags, strict=True))
    return b.rebuild(op, x, y, adj_x=False, adj_y=False)


def _kept_axes(b: Builder, op: Op, limits: Limits) -> Replacement:
    if op.attrs["keep_dims"]:
        return None
    reduced = {positive_axis(axis, op.data.rank) for axis in known_ints(op.operands[1], "axes")}
    result = b.rebuild(op, *op.operands, keep_dims=True)
    return reshape(b, result, [size for axis, size in enumerate(sizes_of(b, result)) if axis not in reduced])


def _flat_input(b: Builder, op: Op, limits: Limits) -> Replacement:
    x, weights, *bias = op.operands
    if x.shape[-1:] == weights.shape[-1:]:
        return None
    return b.rebuild(op, b.reshape(x, [-1, sizes(weights)[-1]]), weights, *bias)


def _vector_of_indices(b: Builder, op: Op, limits: Limits) -> Replacement:
    x, indices = op.operands
    if op.attrs["batch_dims"] or not is_weights(indices):
        return None
    axis, outer = positive_axis(op.attrs["axis"], x.rank), sizes_of(b, x)
    result = b.rebuild(op, x, b.cast(b.reshape(indices, [-1]), dtype=INT32))
    return reshape(b, result, [*outer[:axis], *sizes(indices), *outer[axis + 1 :]])


def _unit_beta(b: Builder, op: Op, limits: Limits) -> Replacement:
    return None if op.attrs["beta"] == 1 else b.softmax(b.mul(op.data, op.attrs["beta"]))


def _positive_axis(b: Builder, op: Op, limits: Limits) -> Replacement:
    axis = known_int(op.operands[1], "axis")
    return b.rebuild(op, op.data, axis + op.data.rank) if axis < 0 else None


def _slope_for_each_channel(b: Builder, op: Op, limits: Limits) -> Replacement:
    x, slopes = op.operands
    return (
        b.prelu(x, b.broadcast_to(b.reshape(slopes, [1]), sizes_of(b, x)[-1:])) if set(sizes(slopes)) <= {1} else None
    )


def _two_slopes(b: Builder, x: Value, slopes: Value | float) -> Value:
    return b.add(b.maximum(x, 0), b.mul(b.minimum(x, 0), slopes))


def _log_softmax(b: Builder, op: Op, limits: Limits) -> Replacement:
    last = [op.data.rank - 1]
    shifted = b.sub(op.data, b.reduce_max(op.data, last, keep_dims=True))
    return b.sub(shifted, b.log(b.sum(b.exp(shifted), last, keep_dims=True)))


def _l2_normalization(b: Builder, op: Op, limits: Limits) -> Replacement:
    norm = b.sqrt(b.sum(b.square(op.data), [op.data.rank - 1], keep_dims=True))
    return b.div(op.data, b.maximum(norm, _L2_EPSILON))


def _broadcast_by_tile(b: Builder, op: Op, limits: Limits) -> Replacement:
    x = _with_rank(b, op.data, op.result.rank)
    multiples = [
        1 if old == new else new if old == 1 else None for old, new in zip(x.shape, op.result.shape, strict=True)
    ]
    return b.tile(x, multiples) if all(isinstance(count, int) for count in multiples) else None


def _reverse_by_gather(b: Builder, op: Op, limits: Limits) -> Replacement:
    x = op.data
    for axis in {positive_axis(axis, x.rank) for axis in known_ints(op.operands[1], "axes")}:
        if not isinstance(size := x.shape[axis], int):
            return None
        x = b.gather(x, np.arange(size, dtype=np.int32)[::-1], axis=axis)
    return x


def _pack(b: Builder, op: Op, limits: Limits) -> Replacement:
    axis = positive_axis(op.attrs["axis"], op.result.rank)
    return b.concatenation(*[b.expand_dims(x, axis) for x in op.operands], axis=axis)


def _unpack(b: Builder, op: Op, limits: Limits) -> Replacement:
    count = len(op.results)
    return [subscript_axis(b, op.data, op.attrs["axis"], n) for n in range(count)] if count <= _MOST_PARTS else None


def _split(b: Builder, op: Op, limits: Limits) -> Replacement:
    axis = positive_axis(known_int(op.operands[0], "axis"), op.data.rank)
    return b.create(tfl.split_v, op.data, [sizes(result)[axis] for result in op.results], axis, **op.attrs)


def _mean_by_sum(b: Builder, op: Op, limits: Limits) -> Replacement:
    axes = {positive_axis(axis, op.data.rank) for axis in known_ints(op.operands[1], "axes")}
    counts = [op.data.shape[axis] for axis in axes]
    if op.data.dtype is not FLOAT32 or not all(isinstance(count, int) and count for count in counts):
        return None
    return b.mul(b.sum(*op.operands, **op.attrs), 1 / np.prod(np.array(counts, float)))


def _in_float(build: Callable[..., Value]) -> Rewrite:
    return lambda b, op, limits: build(b, op, *op.operands) if op.data.dtype is FLOAT32 else None


_ADAPTATIONS: dict[OpDef, tuple[Rewrite, ...]] = {
    **dict.fromkeys([tfl.pad, tfl.padv2, tfl.mirror_pad], (_to_rank_4(0),)),
    **dict.fromkeys(REDUCTIONS, (_kept_axes,)),
    tfl.slice: (_to_rank_4(0, -1),),
    tfl.strided_slice: (_backwards_by_gather, _plain_strided_slice),
    tfl.batch_matmul: (_explicit_transposes,),
    tfl.fully_connected: (_flat_input,),
    tfl.gather: (_vector_of_indices,),
    tfl.softmax: (_unit_beta,),
    tfl.cumsum: (_positive_axis,),
    tfl.prelu: (_slope_for_each_channel,),
}
_REPLACEMENTS: dict[OpDef, Rewrite] = {
    tfl.log_softmax: _log_softmax,
    tfl.l2_normalization: _l2_normalization,
    tfl.broadcast_to: _broadcast_by_tile,
    tfl.reverse_v2: _reverse_by_gather,
    tfl.pack: _pack,
    tfl.unpack: _unpack,
    tfl.split: _split,
    tfl.split_v: lambda b, op, limits: split_by_slices(b, op) if len(op.results) <= _MOST_PARTS else None,
    tfl.mean: _mean_by_sum,
    tfl.ceil: _in_float(lambda b, op, x: b.neg(b.floor(b.neg(x)))),
    tfl.square: _in_float(lambda b, op, x: b.mul(x, x)),
    tfl.squared_difference: _in_float(lambda b, op, x, y: b.square(b.sub(x, y))),
    tfl.hard_swish: _in_float(lambda b, op, x: b.mul(b.mul(x, 1 / 6), b.relu6(b.add(x, 3)))),
    tfl.relu6: _in_float(lambda b, op, x: b.minimum(b.maximum(x, 0), 6)),
    tfl.prelu: _in_float(lambda b, op, x, slopes: _two_slopes(b, x, slopes)),
    tfl.leaky_relu: _in_float(lambda b, op, x: _two_slopes(b, x, op.attrs["alpha"])),
}
