"""Each list op, as ops on the tensors that stand for the list."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from ...converter.errors import ShapeError, Unsupported
from ...converter.ir import UNKNOWN, Builder, DType, Op, Shape, Value
from ...converter.ir.types import INT32, INT64
from ...converter.ops.common import with_dim
from ...converter.ops.control import zero
from ...converter.ops.joining import concatenate
from ...converter.ops.sizes import Size, reshape, size_of, size_product, sizes_of, vector
from ...converter.ops.slicing import subscript
from .families import counts_from_zero, declared_shape, equal_length

_UNSET = -1


class DenseList(NamedTuple):
    """`items` has the elements along its first axis, with zeros for those that are not set.

    If their shapes may differ, each fills a corner of its place, and a row of `extents` holds its shape.
    """

    items: Value
    extents: Value | None = None


class ListBuilder:
    """Builds the dense form of one op, on lists whose elements have this shape. UNKNOWN marks a size that varies."""

    def __init__(self, op: Op, dtype: DType, shape: Shape, sizes: Sequence[Size]) -> None:
        self.b = Builder.in_front_of(op)
        self.op = op
        self.dtype = dtype
        self.shape = shape
        self.sizes = sizes  # for an op that makes a list: those of an element that is not set
        self.is_ragged = any(dim is UNKNOWN for dim in shape)

    def build(self, *operands: Value | DenseList) -> Sequence[Value | DenseList]:
        results = _LOWERINGS[self.op.definition.short_name](self, *operands)
        return results if isinstance(results, list) else [results]

    def _larger(self, a: Size, b: Size) -> Size:
        if isinstance(a, int) and isinstance(b, int):
            return max(a, b)
        return a if _as_dims(a) == _as_dims(b) != (UNKNOWN,) else self.b.maximum(a, b)

    def _length(self, held: DenseList) -> Size:
        return size_of(self.b, held.items, 0)

    def _each(self, change: Callable[..., Value], *lists: DenseList) -> DenseList:
        """Do the same to the items and to the extents."""
        return DenseList(*[change(*parts) for parts in zip(*lists, strict=True) if parts[0] is not None])

    def _unset(self, count: Size, sizes: Sequence[Size]) -> DenseList:
        b = self.b
        extents = b.fill(vector(b, [count, len(sizes)]), _UNSET) if self.is_ragged else None
        return DenseList(b.fill(vector(b, [count, *sizes]), zero(b, self.dtype)), extents)

    def _overwrite(self, held: DenseList, part: DenseList, start: Size = 0) -> DenseList:
        def update(x: Value, rows: Value) -> Value:
            return self.b.dynamic_update_slice(x, rows, vector(self.b, [start, *[0] * (x.rank - 1)]))

        return self._each(update, held, part)

    def _room_for(self, *lists: DenseList) -> list[Size]:
        """The sizes of a place that fits any element of these lists."""
        columns = zip(self.shape, *[sizes_of(self.b, each.items)[1:] for each in lists], strict=True)
        return [reduce(self._larger, sizes) if dim is UNKNOWN else sizes[0] for dim, *sizes in columns]

    def _enlarged(self, held: DenseList, count: Size | None, sizes: Sequence[Size]) -> DenseList:
        if count is None and not self.is_ragged:
            return held
        return self._overwrite(self._unset(self._length(held) if count is None else count, sizes), held)

    def _joined(self, *lists: DenseList) -> DenseList:
        sizes = self._room_for(*lists)
        fitted = [self._enlarged(each, None, sizes) for each in lists]
        return self._each(lambda *parts: concatenate(self.b, parts, 0), *fitted)

    def _extent(self, held: DenseList, extents: Value, axis: int) -> Value:
        """Sizes along an axis, from a row or rows of extents. An element that is not set is as large as any."""
        size = subscript(self.b, extents, [*[slice(None)] * (extents.rank - 1), axis])
        return self.b.select_v2(self.b.equal(size, _UNSET), size_of(self.b, held.items, axis + 1), size)

    def _trimmed(self, held: DenseList, first_axis: int = 0) -> Value:
        """The items without their margins. TensorFlow demands that they agree in size from `first_axis` on."""
        b = self.b
        if held.extents is None:
            return held.items
        padded = concatenate(b, [held.extents, b.constant([[_UNSET] * len(self.shape)])], 0)  # never empty
        largest = b.reduce_max(padded, [0], keep_dims=False)
        varying = [axis for axis, dim in enumerate(self.shape) if dim is UNKNOWN and axis >= first_axis]
        sizes = [self._extent(held, largest, axis) if axis in varying else -1 for axis in range(len(self.shape))]
        return b.slice(held.items, [0] * held.items.rank, vector(b, [-1, *sizes]))

    def from_tensor(self, stack: Value, *_: Value) -> DenseList:
        b = self.b
        if not self.is_ragged:
            return DenseList(stack)
        count, *sizes = sizes_of(b, stack)
        return DenseList(stack, b.add(b.fill(vector(b, [count, 1]), 0), vector(b, sizes)))

    def empty(self, *_: Value) -> DenseList:
        return self._unset(0, self.sizes)

    def reserve(self, _: Value, count: Value) -> DenseList:
        return self._unset(count, self.sizes)

    def set_item(self, held: DenseList, index: Value, item: Value) -> DenseList:
        b = self.b
        index = b.reshape(index, [])
        part = self.from_tensor(b.expand_dims(item, 0))
        count = (
            self._larger(self._length(held), b.add(index, 1))
            if self.op.attrs["resize_if_index_out_of_bounds"]
            else None
        )
        return self._overwrite(self._enlarged(held, count, self._room_for(held, part)), part, index)

    def push_back(self, held: DenseList, item: Value) -> DenseList:
        return self._joined(held, self.from_tensor(self.b.expand_dims(item, 0)))

    def scatter(self, stack: Value, indices: Value, _: Value, count: Value | None = None) -> DenseList:
        length = 0 if count is None or count.ints() == (-1,) else self._larger(count, 0)
        return self.scatter_into(self._unset(length, self.sizes), stack, indices)

    def scatter_into(self, held: DenseList, stack: Value, indices: Value) -> DenseList:
        b, part = self.b, self.from_tensor(stack)
        length, count, sizes = self._length(held), self._length(part), self._room_for(held, part)
        if counts_from_zero(indices):
            if held.items.shape[0] in (0, stack.shape[0]):
                return part
            return self._overwrite(self._enlarged(held, self._larger(length, count), sizes), part)
        indices = b.reshape(indices, [-1])
        length = b.reduce_max(concatenate(b, [b.add(indices, 1), vector(b, [length])], 0), [0], keep_dims=False)
        # Each place takes the last element that is sent to it, of the old ones followed by the new.
        places = b.range(0, length, 1)
        targets = concatenate(b, [places, indices], 0)
        matches = b.equal(b.expand_dims(places, 1), targets)
        sources = b.reduce_max(b.select_v2(matches, b.range(0, b.add(length, count), 1), 0), [1], keep_dims=False)
        return self._picked(self._joined(self._enlarged(held, length, sizes), part), sources)

    def split(self, joined: Value, _: Value, lengths: Value) -> DenseList:
        b = self.b
        count, (total, *rest) = size_of(b, lengths, 0), sizes_of(b, joined)
        if (length := equal_length(lengths)) is not None:
            return self.from_tensor(reshape(b, joined, [count, length, *rest]))
        lengths = b.cast(lengths, dtype=INT32)
        longest = b.reduce_max(concatenate(b, [lengths, b.constant([0])], 0), [0], keep_dims=False)
        rows = b.add(b.expand_dims(b.cumsum(lengths, 0, exclusive=True), 1), b.range(0, longest, 1))
        items = b.gather(joined, b.minimum(rows, b.sub(total, 1)), axis=0)
        if not self.is_ragged:
            return DenseList(items)
        extents = b.mul(b.expand_dims(lengths, 1), [1, *[0] * len(rest)])
        return DenseList(items, b.add(extents, vector(b, [0, *rest])))

    def resize(self, held: DenseList, count: Value) -> DenseList:
        kept = self._each(lambda x: subscript(self.b, x, [slice(None, count)]), held)
        return self._enlarged(kept, count, self._room_for(held))

    def pop_back(self, held: DenseList, _: Value) -> list[Value | DenseList]:
        last = self.get_item(held, self.b.sub(self._length(held), 1))
        return [self._each(lambda x: subscript(self.b, x, [slice(None, -1)]), held), last]

    def zeros_like(self, held: DenseList) -> DenseList:
        return held._replace(items=self._unset(self._length(held), self._room_for(held)).items)

    def add_n(self, *lists: DenseList) -> DenseList:
        sizes = self._room_for(*lists)
        items, extents = zip(*[self._enlarged(each, None, sizes) for each in lists], strict=True)
        return DenseList(reduce(self.b.add, items), reduce(self.b.maximum, extents) if self.is_ragged else None)

    def _picked(self, held: DenseList, indices: Value) -> DenseList:
        return self._each(lambda x: self.b.gather(x, indices, axis=0), held)

    def get_item(self, held: DenseList, index: Value, *_: Value) -> Value:
        """GATHER, unlike a slice, has a shape that LiteRT knows before it runs, so the loop stays static."""
        b = self.b
        item, extent = self._picked(held, b.reshape(index, []))
        if extent is None:
            return item
        sizes = [self._extent(held, extent, axis) if dim is UNKNOWN else -1 for axis, dim in enumerate(self.shape)]
        return b.slice(item, [0] * item.rank, vector(b, sizes))

    def gather(self, held: DenseList, indices: Value, _: Value) -> Value:
        is_whole = counts_from_zero(indices) and indices.shape == held.items.shape[:1]
        return self.stack(held if is_whole else self._picked(held, self.b.reshape(indices, [-1])))

    def stack(self, held: DenseList, *_: Value) -> Value:
        return self._as_declared(self._trimmed(held), declared_shape(self.op) or ())

    def _as_declared(self, x: Value, declared: Shape) -> Value:
        """`x` with the sizes that the op promises for its last axes."""
        if len(declared) >= x.rank or not self.is_ragged:
            return x
        pairs = zip((UNKNOWN,) * (x.rank - len(declared)) + declared, sizes_of(self.b, x), strict=True)
        return reshape(self.b, x, [dim if isinstance(dim, int) else size for dim, size in pairs])

    def concat(self, held: DenseList, _: Value | None = None, leading_dims: Value | None = None) -> list[Value]:
        b = self.b
        if not self.shape:
            raise ShapeError("scalars cannot be concatenated")
        items = self._trimmed(held, first_axis=1)
        count, longest, *rest = sizes_of(b, items)
        joined = reshape(b, items, [size_product(b, [count, longest]), *rest])
        if held.extents is None or self.shape[0] is not UNKNOWN:
            lengths = b.fill(vector(b, [count]), longest)
        elif leading_dims is not None and leading_dims.shape != (0,):
            raise Unsupported("lengths for elements that are not set are not supported")
        else:
            lengths = self._extent(held, held.extents, 0)
            is_filled = b.less(b.range(0, longest, 1), b.expand_dims(lengths, 1))
            joined = b.gather(joined, b.reshape(b.where(b.reshape(is_filled, [-1])), [-1]), axis=0)
        return [self._as_declared(joined, with_dim(declared_shape(self.op) or (), 0)), b.cast(lengths, dtype=INT64)]

    def length(self, held: DenseList) -> Value:
        length = self._length(held)
        return self.b.constant(length) if isinstance(length, int) else length

    def element_shape(self, held: DenseList) -> Value:
        sizes = [-1 if dim is UNKNOWN else size for dim, size in zip(self.shape, self._room_for(held), strict=True)]
        return self.b.cast(vector(self.b, sizes), dtype=self.op.result.dtype)


def _as_dims(size: Size) -> object:
    return (size,) if isinstance(size, int) else size.dims()


_LOWERINGS: dict[str, Callable[..., Value | DenseList | list[Value] | list[Value | DenseList]]] = {
    "EmptyTensorList": ListBuilder.empty,
    "TensorListReserve": ListBuilder.reserve,
    "TensorListFromTensor": ListBuilder.from_tensor,
    "TensorListScatter": ListBuilder.scatter,
    "TensorListScatterV2": ListBuilder.scatter,
    "TensorListSplit": ListBuilder.split,
    "TensorListSetItem": ListBuilder.set_item,
    "TensorListPushBack": ListBuilder.push_back,
    "TensorListScatterIntoExistingList": ListBuilder.scatter_into,
    "TensorListResize": ListBuilder.resize,
    "TensorListPopBack": ListBuilder.pop_back,
    "TensorListGetItem": ListBuilder.get_item,
    "TensorListGather": ListBuilder.gather,
    "TensorListStack": ListBuilder.stack,
    "TensorListConcat": ListBuilder.concat,
    "TensorListConcatV2": ListBuilder.concat,
    "TensorListLength": ListBuilder.length,
    "TensorListElementShape": ListBuilder.element_shape,
    "ZerosLike": ListBuilder.zeros_like,
    "AddN": ListBuilder.add_n,
}
