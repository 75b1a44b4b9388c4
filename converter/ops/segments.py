"""Reductions over the rows that share an id."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..errors import ShapeError
from ..ir import Array, Builder, Kernel, Op, OpDef, Shape, Value, tf, tfl
from ..ir.dims import unify
from ..ir.types import INT32, INT64
from .common import known_dims
from .indices import invert_permutation
from .joining import concatenate
from .kernels import FLOAT_INT32
from .sizes import Size, insert_axes, reshape, size_of, size_product, sizes_of, vector
from .slicing import subscript


def _limits(dtype: np.dtype) -> np.finfo | np.iinfo:
    return np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype if dtype.kind == "f" else np.float32)


def _segments_shape(x: Value, ids: Value, count: Value) -> Shape:
    if ids.rank > x.rank:
        raise ShapeError(f"its ids have rank {ids.rank}, which is more than its data has")
    for dims in zip(x.shape, ids.shape, strict=False):
        unify(*dims)
    return (*known_dims(count, "number of segments", 1), *x.shape[ids.rank :])


def _unsorted(name: str, combine: np.ufunc, identity: Callable[[np.dtype], object]) -> OpDef:
    def fold(x: Array, ids: Array, count: Array) -> Array:
        result = np.full((count.item(), *x.shape[ids.ndim :]), identity(x.dtype), x.dtype)
        combine.at(result, ids[ids >= 0], x[ids >= 0])
        return result

    name = f"unsorted_segment_{name}"
    kernel = Kernel(name.upper(), FLOAT_INT32)
    return tfl.define(name, "x, ids: int32, count: int32", shape=_segments_shape, fold=fold, kernel=kernel)


UNSORTED_SEGMENT_SUM = _unsorted("sum", np.add, lambda _: 0)
UNSORTED_SEGMENT_PROD = _unsorted("prod", np.multiply, lambda _: 1)
UNSORTED_SEGMENT_MAX = _unsorted("max", np.maximum, lambda dtype: _limits(dtype).min)
UNSORTED_SEGMENT_MIN = _unsorted("min", np.minimum, lambda dtype: _limits(dtype).max)


def reduce_segments(b: Builder, kind: str, x: Value, ids: Value, count: Size) -> Value:
    """The "sum", "prod", "max" or "min" of each segment. Negative ids are ignored.

    As in TensorFlow, a maximum or minimum starts from the farthest finite number.
    """
    record, is_extremum = tfl.records[f"unsorted_segment_{kind}"], kind in ("max", "min")
    if x.dtype is INT64 and kind != "prod":
        return _int64_extremum(b, kind, x, ids, count) if is_extremum else _int64_sum(b, x, ids, count)
    if x.dtype.is_integer and x.dtype.itemsize < INT32.itemsize:
        wide, limits = b.create(record, b.cast(x, dtype=INT32), ids, count)[0], _limits(x.dtype.numpy)
        return b.cast(b.minimum(b.maximum(wide, limits.min), limits.max) if is_extremum else wide, dtype=x.dtype)
    return b.create(record, x, ids, count)[0]


def _int64_sum(b: Builder, x: Value, ids: Value, count: Size) -> Value:
    """SCATTER_ND sums int64. An extra first row takes the negative ids."""
    row = sizes_of(b, x)[ids.rank :]
    rows = b.add(b.maximum(b.reshape(ids, [-1]), -1), 1)
    updates = reshape(b, x, [size_of(b, rows, 0), *row])
    sums = b.scatter_nd(b.expand_dims(rows, 1), updates, vector(b, [b.add(b.cast(count, dtype=INT32), 1), *row]))
    return subscript(b, sums, [slice(1, None)])


def _int64_extremum(b: Builder, kind: str, x: Value, ids: Value, count: Size) -> Value:
    """Reduce the int32 rank of each element in place of the element. The two limits serve the empty segments."""
    limits = _limits(x.dtype.numpy)
    elements = concatenate(b, [b.reshape(x, [-1]), b.constant([limits.min, limits.max], x.dtype)], 0)
    total = size_of(b, elements, 0)
    descending, order = b.create(tfl.topk_v2, elements, total)
    ranks = reshape(b, subscript(b, invert_permutation(b, order), [slice(-2)]), sizes_of(b, x))
    if kind == "max":
        return b.gather(descending, b.minimum(b.unsorted_segment_min(ranks, ids, count), b.sub(total, 1)), axis=0)
    return b.gather(descending, b.maximum(b.unsorted_segment_max(ranks, ids, count), 0), axis=0)


def reduce_exactly(b: Builder, kind: str, x: Value, ids: Value, count: Size) -> Value:
    """`reduce_segments`, but the maximum of nothing except -inf is -inf, and likewise the minimum."""
    result = reduce_segments(b, kind, x, ids, count)
    if kind not in ("max", "min") or not x.dtype.is_float:
        return result
    infinity = -np.inf if kind == "max" else np.inf
    others = b.unsorted_segment_max(b.cast(b.not_equal(x, infinity), dtype=INT32), ids, count)
    return b.select_v2(b.equal(others, 0), infinity, result)


def count_ids(b: Builder, ids: Value, count: Size) -> Value:
    """How often each id below `count` occurs, as int32."""
    return b.unsorted_segment_sum(b.fill(b.shape(ids, dtype=INT32), 1), ids, count)


def segments_needed(b: Builder, ids: Value) -> Value:
    return b.add(b.maximum(b.reduce_max(b.cast(ids, dtype=INT32), [0], keep_dims=False), -1), 1)


@tf.lowering("UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMax", "UnsortedSegmentMin")
def _unsorted_segments(b: Builder, x: Value, ids: Value, count: Value, *, op: Op) -> Value:
    return reduce_segments(b, op.definition.short_name.removeprefix("UnsortedSegment").lower(), x, ids, count)


def _reduce_sorted(b: Builder, kind: str, x: Value, ids: Value, count: Value | None = None) -> Value:
    """Here an empty segment gives 0, or 1 for a product."""
    count = segments_needed(b, ids) if count is None else count
    result = reduce_exactly(b, "sum" if kind in ("mean", "sqrtn") else kind, x, ids, count)
    if kind in ("sum", "prod"):
        return result
    members = insert_axes(b, count_ids(b, ids, count), range(1, x.rank))
    if kind in ("max", "min"):
        return b.select_v2(b.equal(members, 0), 0, result)
    divisor = b.cast(b.maximum(members, 1), dtype=x.dtype)
    return b.div(result, divisor if kind == "mean" else b.sqrt(divisor))


@tf.lowering("SegmentSum", "SegmentProd", "SegmentMean", "SegmentMax", "SegmentMin")
def _segments(b: Builder, x: Value, ids: Value, *, op: Op) -> Value:
    return _reduce_sorted(b, op.definition.short_name.removeprefix("Segment").lower(), x, ids)


@tf.lowering(*[f"SparseSegment{kind}{how}" for kind in ("Sum", "Mean", "SqrtN") for how in ("", "WithNumSegments")])
def _sparse_segments(b: Builder, x: Value, rows: Value, ids: Value, count: Value | None = None, *, op: Op) -> Value:
    kind = op.definition.short_name.removeprefix("SparseSegment").removesuffix("WithNumSegments").lower()
    return _reduce_sorted(b, kind, b.gather(x, rows, axis=0), ids, count)


@tf.lowering("Bincount", "DenseBincount")
def _bincount(b: Builder, ids: Value, size: Value, weights: Value, *, binary_output: bool = False, op: Op) -> Value:
    """Bincount counts all ids together, and DenseBincount each row by itself. Empty weights mean ones."""
    is_batched = op.definition.short_name == "DenseBincount" and ids.rank == 2
    size = b.reshape(size, b.constant([], INT32))
    is_counted, bins, size = b.less(ids, size), b.cast(ids, dtype=INT32), b.cast(size, dtype=INT32)
    shape: list[Size] = [size_of(b, ids, 0), size] if is_batched else [size]
    if is_batched:
        bins = b.add(bins, b.expand_dims(b.mul(b.range(0, shape[0], 1), size), 1))
    bins, total = b.select_v2(is_counted, bins, -1), size_product(b, shape)
    if binary_output or 0 in weights.shape:
        counts = count_ids(b, bins, total)
        sums = b.cast(b.minimum(counts, 1) if binary_output else counts, dtype=weights.dtype)
    else:
        sums = reduce_segments(b, "sum", weights, bins, total)
    return reshape(b, sums, shape)
