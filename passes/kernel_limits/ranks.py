"""Rewriting around a kernel's rank limit, by merging the axes that an op treats alike. Sizes may be unknown."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import groupby

from ...converter.ir import Attributes, Builder, Op, OpDef, Shape, Value, tfl
from ...converter.ops.common import known_int, known_ints, positive_axis
from ...converter.ops.reduce import REDUCTIONS
from ...converter.ops.sizes import Size, element, insert_axes, reshape, size_of, size_product, sizes_of, vector
from ...converter.ops.slicing import spans_of, subscript

_Groups = list[list[int]]


def highest_rank(op: Op) -> int:
    return max((value.rank for value in (*op.operands, *op.results)), default=0)


def can_fit_rank(record: OpDef) -> bool:
    return record.elementwise or record in _FITS


def fit_rank(b: Builder, op: Op, limit: int) -> Value | Sequence[Value] | None:
    fit = _broadcasting if op.definition.elementwise else _FITS.get(op.definition)
    return fit and fit(b, op, limit)


def _runs(kinds: Mapping[int, Hashable]) -> _Groups:
    """Consecutive axes of one kind. The caller leaves out axes of size 1, which any reshape may drop."""
    return [list(axes) for _, axes in groupby(kinds, kinds.__getitem__)]


def _merged(b: Builder, sizes: Sequence[Size], groups: _Groups) -> list[Size]:
    return [size_product(b, [sizes[axis] for axis in group]) for group in groups]


def _broadcasting(b: Builder, op: Op, limit: int) -> Value:
    """An elementwise op, or a matrix product with its batch axes."""
    kept = 2 if op.definition is tfl.batch_matmul else 0
    shape = op.result.shape
    batch = range(len(shape) - kept)
    shapes: list[Shape] = [(1,) * (len(shape) - x.rank) + x.shape for x in op.operands]
    sizes: list[list[Size]] = [[1] * (len(shape) - x.rank) + sizes_of(b, x) for x in op.operands]

    def kind(axis: int) -> Hashable:
        """Which operands broadcast along it. An axis where only a run can tell is of a kind of its own."""
        dims = [each[axis] for each in shapes]
        return tuple(dim == 1 for dim in dims) if all(dim in (1, shape[axis]) for dim in dims) else axis

    def result_size(axis: int) -> Size:
        if isinstance(dim := shape[axis], int):
            return dim
        candidates = {each[axis]: size[axis] for each, size in zip(shapes, sizes, strict=True) if each[axis] != 1}
        size, *others = [candidates[dim]] if dim in candidates else candidates.values()
        for other in others:
            size = b.select_v2(b.equal(size, 1), other, size)
        return size

    full = [result_size(axis) for axis in batch]
    groups = _runs({axis: kind(axis) for axis in batch if shape[axis] != 1})
    operands = list(op.operands)
    if len(groups) + kept > limit:  # only operands that are broadcast in full can be merged further
        groups = [list(batch)]
        for index, x in enumerate(operands):
            if any(shapes[index][axis] != 1 for axis in batch):
                sizes[index][: len(batch)] = full
                operands[index] = b.broadcast_to(x, vector(b, sizes[index]))
    operands = [
        reshape(b, x, _merged(b, size, groups) + size[len(batch) :]) if x.rank else x
        for x, size in zip(operands, sizes, strict=True)
    ]
    result = b.rebuild(op, *operands)
    return reshape(b, result, full + sizes_of(b, result)[result.rank - kept :])


def _transpose(b: Builder, op: Op, limit: int) -> Value:
    x, order = op.data, known_ints(op.operands[1], "permutation")
    sizes = sizes_of(b, x)
    moved = [axis for axis in order if x.shape[axis] != 1]
    places = {axis: place for place, axis in enumerate(sorted(moved))}
    wanted = _runs({axis: places[axis] - index for index, axis in enumerate(moved)})
    groups = sorted(wanted)
    if len(groups) <= limit:
        x = b.transpose(reshape(b, x, _merged(b, sizes, groups)), [groups.index(group) for group in wanted])
    else:
        for place, group in enumerate(wanted):  # as an insertion sort
            found = groups.index(group)
            if found != place:
                parts = [groups[:place], groups[place:found], [group], groups[found + 1 :]]
                blocks = _merged(b, sizes, [[axis for each in part for axis in each] for part in parts])
                x = b.transpose(reshape(b, x, blocks), [0, 2, 1, 3])
                groups.insert(place, groups.pop(found))
    return reshape(b, x, [sizes[axis] for axis in order])


def _reduction(b: Builder, op: Op, limit: int) -> Value:
    """Always one reduction: a mean of integer means would be truncated twice."""
    x, sizes = op.data, sizes_of(b, op.data)
    reduced = {positive_axis(axis, x.rank) for axis in known_ints(op.operands[1], "axes")}
    groups = _runs({axis: axis in reduced for axis, dim in enumerate(x.shape) if dim != 1})
    if len(groups) > limit:
        groups = [[axis for axis in range(x.rank) if axis not in reduced], sorted(reduced)]
        x = b.transpose(x, groups[0] + groups[1])
    axes = [index for index, group in enumerate(groups) if group[0] in reduced]
    x = b.rebuild(op, reshape(b, x, _merged(b, sizes, groups)), b.constant(axes), keep_dims=False)
    kept = [axis for axis in range(len(sizes)) if op.attrs["keep_dims"] or axis not in reduced]
    return reshape(b, x, [1 if axis in reduced else sizes[axis] for axis in kept])


def _in_steps(
    b: Builder, x: Value, touched: Sequence[int], limit: int, step: Callable[[Value, list[int | None]], Value]
) -> tuple[Value, list[Size]]:
    """Apply an op that treats each axis by itself, to as many of the `touched` axes at a time as the limit allows.

    `step` gets `x` with the other axes merged, and for each of its axes the touched one that it is, or None.
    The result is still to be reshaped to the sizes that come with it.
    """
    sizes, left = sizes_of(b, x), list(touched)

    def grouped(axes: Sequence[int]) -> _Groups:
        return _runs({a: a if a in axes else None for a, size in enumerate(sizes) if a in axes or size != 1})

    while left:
        count = max(count for count in range(1, len(left) + 1) if count == 1 or len(grouped(left[:count])) <= limit)
        now, left = left[:count], left[count:]
        groups = grouped(now)
        axes = [group[0] if group[0] in now else None for group in groups]
        x = step(reshape(b, x, _merged(b, sizes, groups)), axes)
        for axis in now:
            sizes[axis] = size_of(b, x, axes.index(axis))
    return x, sizes


def _resized_axes(x: Value, op: Op) -> list[int]:
    return [axis for axis, dim in enumerate(op.result.shape) if dim != x.shape[axis]]


def _axis_by_axis(*neutral: int) -> Callable[[Builder, Op, int], Value]:
    """For an op whose next operands have a row for each axis, with these numbers where they leave it alone."""

    def fit(b: Builder, op: Op, limit: int) -> Value:
        def table(whole: Value, blank: int, axes: list[int | None]) -> Value:
            width, flat = 2 if whole.rank == 2 else 1, b.reshape(whole, [-1])
            cells = [blank if a is None else element(b, flat, a * width + n) for a in axes for n in range(width)]
            return b.reshape(vector(b, cells), [len(axes), *whole.shape[1:]])

        def step(x: Value, axes: list[int | None]) -> Value:
            tables = [table(whole, blank, axes) for whole, blank in zip(op.operands[1:], neutral, strict=False)]
            return b.rebuild(op, x, *tables, *op.operands[1 + len(neutral) :])

        return reshape(b, *_in_steps(b, op.data, _resized_axes(op.data, op), limit, step))

    return fit


def _broadcast_to(b: Builder, op: Op, limit: int) -> Value:
    def step(x: Value, axes: list[int | None]) -> Value:
        sizes = [size_of(b, x, n) if axis is None else element(b, op.operands[1], axis) for n, axis in enumerate(axes)]
        return b.broadcast_to(x, vector(b, sizes))

    x = insert_axes(b, op.data, range(op.result.rank - op.data.rank))
    return reshape(b, *_in_steps(b, x, _resized_axes(x, op), limit, step))


def _strided_slice(b: Builder, op: Op, limit: int) -> Value:
    spans, (x, *bounds) = spans_of(op), op.operands

    def item(axis: int) -> Size | slice:
        begin, end, stride = (element(b, bound, axis) for bound in bounds)
        span = spans[axis]
        return (
            begin
            if span.is_index
            else slice(None if span.begin is None else begin, None if span.end is None else end, stride)
        )

    def step(x: Value, axes: list[int | None]) -> Value:
        items = [slice(None) if axis is None else item(axis) for axis in axes]
        return insert_axes(
            b, subscript(b, x, items), [n for n, each in enumerate(items) if not isinstance(each, slice)]
        )

    touched = [axis for axis, span in enumerate(spans) if span != (None, None, 1, False)]
    x, sizes = _in_steps(b, x, touched, limit, step)
    return reshape(b, x, [size for size, span in zip(sizes, spans, strict=True) if not span.is_index])


def _reverse(b: Builder, op: Op, limit: int) -> Value:
    def step(x: Value, axes: list[int | None]) -> Value:
        return b.rebuild(op, x, b.constant([n for n, axis in enumerate(axes) if axis is not None]))

    touched = sorted(positive_axis(axis, op.data.rank) for axis in known_ints(op.operands[1], "axes"))
    return reshape(b, *_in_steps(b, op.data, touched, limit, step))


def _along_one_axis(b: Builder, op: Op, limit: int) -> list[Value]:
    """The axis is an operand or an attribute of that name, or else the last."""
    specs = op.definition.operand_specs(len(op.operands))
    named = [x for x, spec in zip(op.operands, specs, strict=True) if spec.name == "axis"]
    axis = positive_axis(known_int(named[0], "axis") if named else op.attrs.get("axis", -1), op.data.rank)
    sizes = sizes_of(b, op.data)
    before, after = sizes[:axis], sizes[axis + 1 :]
    rows, columns = size_product(b, before), [size_product(b, after)] if after else []

    def fitted(x: Value, name: str) -> Value:
        if name in ("x", "parts"):
            return reshape(b, x, [rows, size_of(b, x, axis), *columns])
        return b.constant(1) if name == "axis" else x

    operands = [fitted(x, spec.name) for x, spec in zip(op.operands, specs, strict=True)]
    attrs: Attributes = op.attrs | ({"axis": 1} if "axis" in op.attrs else {})
    results = b.create(op.definition, *operands, **attrs)
    return [reshape(b, result, [*before, size_of(b, result, 1), *after]) for result in results]


def _fully_connected(b: Builder, op: Op, limit: int) -> Value | list[Value]:
    if op.attrs["keep_num_dims"]:
        return _along_one_axis(b, op, limit)
    return b.rebuild(op, reshape(b, op.data, [-1, size_of(b, op.operands[1], 1)]), *op.operands[1:])


def _squeeze(b: Builder, op: Op, limit: int) -> Value:
    dropped = {positive_axis(axis, op.data.rank) for axis in op.attrs["squeeze_dims"]}
    return reshape(b, op.data, [size for axis, size in enumerate(sizes_of(b, op.data)) if axis not in dropped])


_FITS: dict[OpDef, Callable[[Builder, Op, int], Value | list[Value]]] = {
    tfl.batch_matmul: _broadcasting,
    tfl.transpose: _transpose,
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys([tfl.pad, tfl.padv2, tfl.mirror_pad], _axis_by_axis(0)),
    tfl.slice: _axis_by_axis(0, -1),
    tfl.tile: _axis_by_axis(1),
    tfl.broadcast_to: _broadcast_to,
    tfl.strided_slice: _strided_slice,
    tfl.reverse_v2: _reverse,
    **dict.fromkeys([tfl.concatenation, tfl.split, tfl.split_v], _along_one_axis),
    **dict.fromkeys([tfl.softmax, tfl.log_softmax, tfl.l2_normalization], _along_one_axis),
    tfl.fully_connected: _fully_connected,
    tfl.squeeze: _squeeze,
}
