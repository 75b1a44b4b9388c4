"""Slices."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import ShapeError
from ..ir import UNKNOWN, Array, Builder, Dim, Kernel, Op, Shape, Value, tf, tfl
from ..ir.dims import ceil_div, is_nonnegative
from ..ir.types import INT64
from .common import alias, keeps_type, known_dims
from .kernels import MICRO_STORED, STORED_OR_STRING, on_2_14, on_micro, rank_above, versions
from .sizes import Size, element, insert_axes, vector

_NO_MASKS = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)


def _slice_shape(x: Value, begin: Value, size: Value) -> Shape:
    bounds = zip(x.shape, known_dims(begin, "begin", x.rank), known_dims(size, "size", x.rank), strict=True)
    shape = []
    for dim, start, length in bounds:
        length = dim - start if length == -1 else length
        if any(isinstance(n, int) and n < 0 for n in (start, length, dim - start - length)):
            raise ShapeError(f"{length} elements from index {start} do not fit in an axis of size {dim}")
        shape.append(length)
    return tuple(shape)


def _slice(x: Array, begin: Array, size: Array) -> Array:
    bounds = zip(begin.tolist(), size.tolist(), strict=True)
    return x[(*[slice(start, None if length == -1 else start + length) for start, length in bounds], ...)]


SLICE = tfl.define(
    "slice",
    "x, begin: int32, size: int32",
    shape=_slice_shape,
    fold=_slice,
    symbolic=True,
    forwards=keeps_type,
    moves_data=True,
    kernel=Kernel("SLICE", STORED_OR_STRING, None, 8, versions({5: rank_above(4)}, int8=2, string=3, int16=4)),
)
alias(SLICE, "Slice")


class Span(NamedTuple):
    """What a strided slice takes from one axis: a Python slice, or with `is_index` the element at `begin`."""

    begin: Dim | None
    end: Dim | None
    stride: Dim
    is_index: bool


def spans(op: Op, begin: Sequence[Dim], end: Sequence[Dim], strides: Sequence[Dim]) -> Iterator[Span]:
    """Decode the masks of a tfl.strided_slice, which has one entry for each axis."""
    for axis, bounds in enumerate(zip(begin, end, strides, strict=True)):
        open_begin, open_end, is_index = (
            op.attrs[mask] >> axis & 1 for mask in ("begin_mask", "end_mask", "shrink_axis_mask")
        )
        yield Span(None if open_begin else bounds[0], None if open_end else bounds[1], bounds[2], bool(is_index))


def spans_of(op: Op) -> list[Span]:
    x, *bounds = op.operands
    return list(spans(op, *[known_dims(bound, "slice", x.rank) for bound in bounds]))


def _position(index: Dim | None, default: Dim, dim: Dim) -> Dim:
    """Where an index points, if it provably needs no clamping."""
    if index is None:
        return default
    position = index if is_nonnegative(index) else dim + index if isinstance(index, int) else UNKNOWN
    return position if is_nonnegative(position) and is_nonnegative(dim - position) else UNKNOWN


def _span_length(span: Span, dim: Dim) -> Dim:
    begin, end, stride, _ = span
    if stride == 0:
        raise ShapeError("a stride is 0")
    if not isinstance(stride, int):
        return UNKNOWN
    if isinstance(dim, int) and isinstance(begin, int | None) and isinstance(end, int | None):
        return len(range(dim)[begin:end:stride])
    if stride < 0:
        return ceil_div(dim, -stride) if begin is None and end is None else UNKNOWN
    length = _position(end, dim, dim) - _position(begin, 0, dim)
    return ceil_div(length, stride) if is_nonnegative(length) else UNKNOWN


def _strided_slice_shape(x: Value, *_: Value, op: Op) -> Shape:
    pairs = list(zip(spans_of(op), x.shape, strict=True))
    for span, dim in pairs:
        if span.is_index and isinstance(span.begin, int) and isinstance(dim, int) and not -dim <= span.begin < dim:
            raise ShapeError(f"index {span.begin} is out of range for an axis of size {dim}")
    return tuple(_span_length(span, dim) for span, dim in pairs if not span.is_index)


def _strided_slice(x: Array, *bounds: Array, op: Op) -> Array:
    index = [span.begin if span.is_index else slice(*span[:3]) for span in spans(op, *[b.tolist() for b in bounds])]
    return x[(*index, ...)]  # pyright: ignore[reportArgumentType, reportCallIssue]


STRIDED_SLICE = tfl.define(
    "strided_slice",
    "x, begin: int32, end: int32, strides: int32",
    attrs={**_NO_MASKS, "offset": False},
    shape=_strided_slice_shape,
    fold=_strided_slice,
    symbolic=True,
    forwards=lambda op: keeps_type(op) and all(span.stride == 1 for span in spans_of(op)),
    moves_data=True,
    kernel=Kernel(
        "STRIDED_SLICE", STORED_OR_STRING, "StridedSliceOptions", 8,
        versions({4: rank_above(4)}, int8=2, bool=3, string=5),
    ),
)  # fmt: skip


def subscript(b: Builder, x: Value, index: Sequence[Size | slice]) -> Value:
    """`x[index]`, as Python means it. Bounds may be run-time sizes; missing axes are taken whole."""
    items = [*index, *[slice(None)] * (x.rank - len(index))]
    if all(item == slice(None) for item in items):
        return x
    begin, end, strides = [], [], []
    masks = dict(_NO_MASKS)
    for axis, item in enumerate(items):
        if not isinstance(item, slice):
            masks["shrink_axis_mask"] |= 1 << axis
            item = slice(item, item + 1 if isinstance(item, int) else item)  # the kernel ignores this end
        masks["begin_mask"] |= (item.start is None) << axis
        masks["end_mask"] |= (item.stop is None) << axis
        for bounds, bound, default in ((begin, item.start, 0), (end, item.stop, 0), (strides, item.step, 1)):
            bound = default if bound is None else bound
            bounds.append(min(max(bound, -(2**31)), 2**31 - 1) if isinstance(bound, int) else bound)
    return b.strided_slice(x, vector(b, begin), vector(b, end), vector(b, strides), **masks)


def subscript_axis(b: Builder, x: Value, axis: int, item: Size | slice) -> Value:
    return subscript(b, x, [*[slice(None)] * (axis % x.rank), item])


def _bound(b: Builder, bounds: Value, entry: int) -> Size:
    """The largest int64 often stands for "to the end", and must not wrap around on its way to int32."""
    if bounds.dtype is INT64 and known_dims(bounds, "bounds")[entry] is UNKNOWN:
        bounds = b.maximum(b.minimum(bounds, 2**31 - 1), -(2**31))
    return element(b, bounds, entry)


def decode_subscript(
    b: Builder, op: Op, x: Value, begin: Value, end: Value, strides: Value
) -> tuple[list[Size | slice], list[int]]:
    """The masks of a tf strided slice, as an index with one item for each axis and the new axes to add after it."""

    def has(mask: str, entry: int) -> bool:
        return bool(op.attrs[mask] >> entry & 1)

    entries = range(len(known_dims(strides, "strides")))
    named_axes = sum(not (has("ellipsis_mask", entry) or has("new_axis_mask", entry)) for entry in entries)
    if named_axes > x.rank:
        raise ShapeError(f"it indexes {named_axes} axes of a tensor of rank {x.rank}")
    index: list[Size | slice] = []
    new_axes: list[int] = []
    for entry in entries:
        if has("ellipsis_mask", entry):
            index += [slice(None)] * (x.rank - named_axes)
        elif has("new_axis_mask", entry):
            new_axes.append(len(new_axes) + sum(isinstance(item, slice) for item in index))
        elif has("shrink_axis_mask", entry):
            index.append(element(b, begin, entry))
        else:
            start = None if has("begin_mask", entry) else _bound(b, begin, entry)
            stop = None if has("end_mask", entry) else _bound(b, end, entry)
            stride = element(b, strides, entry)
            index.append(slice(start, stop, None if stride == 1 else stride))
    return [*index, *[slice(None)] * (x.rank - len(index))], new_axes


@tf.lowering("StridedSlice")
def _lower_strided_slice(b: Builder, x: Value, *bounds: Value, op: Op) -> Value:
    index, new_axes = decode_subscript(b, op, x, *bounds)
    return insert_axes(b, subscript(b, x, index), new_axes)


on_micro(SLICE, dtypes=MICRO_STORED, max_rank=5)
on_micro(STRIDED_SLICE, dtypes=MICRO_STORED, max_rank=4, constants=("begin", "end", "strides"))
on_2_14(SLICE, STRIDED_SLICE, max_rank=5)
