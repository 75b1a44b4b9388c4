"""Ops that order elements, or search among them."""

from __future__ import annotations

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import UNKNOWN, Array, Builder, DType, Kernel, Shape, Value, tf, tfl
from ..ir.dims import is_nonnegative, product
from ..ir.types import BOOL, INT32, INT64
from .common import known_dims, known_int, positive_axis, shape_of_rank, static, with_dim
from .joining import concatenate
from .kernels import KEEPS_SCALE, STORED_NUMBERS, USUAL_VERSIONS
from .masks import true_positions
from .reshaping import move_axis
from .scans import for_powers_of_two
from .segments import count_ids
from .sizes import Size, size_of
from .slicing import subscript, subscript_axis


def _top_k_shape(x: Value, k: Value) -> list[Shape]:
    [count] = known_dims(k, "k", 1)
    if x.rank == 0 or any(isinstance(n, int) and n < 0 for n in (count, x.shape[-1] - count)):
        raise ShapeError(f"its operand does not have {count} elements to pick")
    return [(*x.shape[:-1], count if is_nonnegative(count) else UNKNOWN)] * 2


def _top_k(x: Array, k: Array) -> list[Array]:
    """Of equal elements, the first comes first."""
    order = (x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable"))[..., ::-1][..., : k.item()]
    return [np.take_along_axis(x, order, -1), order]


def _unique(x: Array) -> list[Array]:
    """In the order of first appearance."""
    _, firsts, ranks = np.unique(x, return_index=True, return_inverse=True, equal_nan=False)
    return [x[np.sort(firsts)], np.argsort(np.argsort(firsts))[ranks]]


UNIQUE = tfl.define(
    "unique",
    "x -> T, int32",
    shape=lambda x: [(UNKNOWN,), shape_of_rank(x, 1)],
    fold=_unique,
    kernel=Kernel("UNIQUE", STORED_NUMBERS, "UniqueOptions", fields=lambda _: {"idx_out_type": INT32}),
)
TOPK_V2 = tfl.define(
    "topk_v2",
    "x, k: int32 -> T, int32",
    shape=_top_k_shape,
    fold=_top_k,
    kernel=Kernel("TOPK_V2", STORED_NUMBERS, version=USUAL_VERSIONS, integer=KEEPS_SCALE),
)


@tf.lowering("TopK", "TopKV2")
def _lower_top_k(b: Builder, x: Value, *count: Value, k: int = 0, index_type: DType = INT32) -> list[Value]:
    values, indices = b.create(TOPK_V2, x, *(count or [k]))
    return [values, b.cast(indices, dtype=index_type)]


def ascending_order(b: Builder, keys: Value) -> Value:
    """The stable order of non-negative keys."""
    return b.create(TOPK_V2, b.neg(keys), size_of(b, keys, -1))[1]


@tf.lowering("ApproxTopK")
def _approx_top_k(
    b: Builder, x: Value, *, k: int, reduction_dimension: int, is_max_k: bool, aggregate_to_topk: bool
) -> list[Value]:
    """The exact answer meets any recall target."""
    if not aggregate_to_topk:
        raise Unsupported("without aggregate_to_topk, the size of its result depends on the device")
    axis = positive_axis(reduction_dimension, x.rank)
    values, indices = b.create(TOPK_V2, move_axis(b, x if is_max_k else b.neg(x), axis, -1), k)
    return [move_axis(b, part, -1, axis) for part in (values if is_max_k else b.neg(values), indices)]


@tf.lowering("NthElement")
def _nth_element(b: Builder, x: Value, n: Value, *, reverse: bool) -> Value:
    largest, _ = b.create(TOPK_V2, x, b.add(n, 1) if reverse else b.sub(size_of(b, x, -1), n))
    return subscript_axis(b, largest, -1, -1)


@tf.lowering("InTopK", "InTopKV2")
def _in_top_k(b: Builder, scores: Value, targets: Value, *count: Value, k: int = 0) -> Value:
    """Ties count in the target's favour. A target out of range, or any score that is not finite, gives False."""
    shape_of_rank(scores, 2)
    last = b.cast(b.sub(size_of(b, scores, 1), 1), dtype=targets.dtype)
    classes = b.maximum(b.minimum(targets, last), 0)
    own = b.gather(scores, b.expand_dims(classes, 1), axis=1, batch_dims=1)
    better = b.sum(b.cast(b.greater(scores, own), dtype=INT32), [1], keep_dims=False)
    is_finite = b.reduce_all(b.less(b.abs(scores), np.inf), [1], keep_dims=False)
    is_near_top = b.less(b.cast(better, dtype=targets.dtype), *(count or [k]))
    return b.logical_and(b.logical_and(b.equal(classes, targets), is_finite), is_near_top)


def _distinct(b: Builder, x: Value) -> tuple[Value, Value]:
    """The distinct elements of a vector, and the place of each element among them."""
    if x.dtype.is_integer or x.dtype is BOOL:
        values, places = b.create(UNIQUE, b.cast(x, dtype=INT32) if x.dtype is BOOL else x)
        return b.cast(values, dtype=x.dtype), places
    if not x.dtype.is_float:
        raise Unsupported(f"LiteRT has no {x.dtype} kernel for it")
    # Each NaN is distinct, but the kernel's ordered map would take it for any other element.
    is_nan, own = b.not_equal(x, x), b.range(0, size_of(b, x, 0), 1)
    _, ids = b.create(UNIQUE, b.select_v2(is_nan, 0, x))
    distinct, places = b.create(UNIQUE, b.select_v2(is_nan, b.sub(-1, own), ids))
    return _first_of_each(b, x, 0, places, distinct), places


def _first_of_each(b: Builder, x: Value, axis: int, places: Value, distinct: Value) -> Value:
    firsts = b.unsorted_segment_min(b.range(0, size_of(b, places, 0), 1), places, size_of(b, distinct, 0))
    return b.gather(x, firsts, axis=axis)


def _distinct_slices(b: Builder, x: Value, axis: int) -> tuple[Value, Value]:
    """Number the distinct elements, then the distinct pairs of such numbers, until a slice has only one."""
    width = static(product(with_dim(x.shape, axis)), "the size of the slices that it compares")
    if width == 0:
        raise Unsupported("the slices that it compares are empty")
    distinct, places = _distinct(b, b.reshape(move_axis(b, x, axis, 0), [-1]))
    while width > 1:
        rows, width = b.cast(b.reshape(places, [-1, width]), dtype=INT64), (width + 1) // 2
        left, right = (subscript_axis(b, rows, 1, half) for half in (slice(width), slice(-width, None)))
        distinct, places = _distinct(b, b.reshape(b.add(b.mul(left, 1 << 31), right), [-1]))
    return _first_of_each(b, x, axis, places, distinct), places


@tf.lowering("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def _lower_unique(b: Builder, x: Value, *axis: Value, out_idx: DType) -> list[Value]:
    along = positive_axis(known_int(axis[0], "axis"), x.rank) if axis and x.rank != 1 else 0
    values, places = _distinct(b, x) if x.rank == 1 else _distinct_slices(b, x, along)
    counts = count_ids(b, places, size_of(b, values, along))
    return [values, b.cast(places, dtype=out_idx), b.cast(counts, dtype=out_idx)]


@tf.lowering("ListDiff")
def _list_diff(b: Builder, x: Value, unwanted: Value, *, out_idx: DType) -> list[Value]:
    """With the unwanted elements in front, any other first appears after them all."""
    count = size_of(b, unwanted, 0)
    _, places = _distinct(b, concatenate(b, [unwanted, x], 0))
    last_unwanted = b.reduce_max(subscript(b, places, [slice(count)]), [0], keep_dims=False)
    kept = true_positions(b, b.greater(subscript(b, places, [slice(count, None)]), last_unwanted))
    return [b.gather(x, kept, axis=0), b.cast(kept, dtype=out_idx)]


def _search(b: Builder, rows: Value, values: Value, is_upper: bool) -> Value:
    """A binary search for all values at once. Each round halves the range that is left, and none overshoots."""
    length = size_of(b, rows, 1)

    def advance(b: Builder, passed: Value, power: Size) -> Value:
        ahead = b.add(passed, b.floor_div(b.add(b.floor_div(length, power), 1), 2))
        probe = b.gather(rows, b.sub(ahead, 1), axis=1, batch_dims=1)
        if is_upper:
            return b.select_v2(b.less(values, probe), passed, ahead)
        return b.select_v2(b.less(probe, values), ahead, passed)

    limit = length + 1 if isinstance(length, int) else b.add(length, 1)
    return for_powers_of_two(b, limit, b.fill(b.shape(values, dtype=INT32), 0), advance)


@tf.lowering("LowerBound", shape=lambda rows, values: values.type.shape)
def _lower_bound(b: Builder, rows: Value, values: Value, *, out_type: DType) -> Value:
    return b.cast(_search(b, rows, values, is_upper=False), dtype=out_type)


@tf.lowering("UpperBound", shape=lambda rows, values: values.type.shape)
def _upper_bound(b: Builder, rows: Value, values: Value, *, out_type: DType) -> Value:
    return b.cast(_search(b, rows, values, is_upper=True), dtype=out_type)
