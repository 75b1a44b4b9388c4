"""StableHLO has one way to slice, and reductions that keep no axes. These rules find TFLite's shorter forms."""

from __future__ import annotations

from collections.abc import Sequence

from ...converter.ir import Op, Replacement, Rewriter, Shape, Value, rule_on, tfl
from ...converter.ops.reduce import REDUCTIONS
from ...converter.ops.sizes import insert_axes
from ...converter.ops.slicing import subscript_axis
from ..optimize.matching import RESHAPES, reshape_to
from ..optimize.shapes import merge_reshapes, reshape_in_reduction
from ..optimize.transposes import transpose_to_reshape

_ELEMENTWISE = [record for record in tfl.records.values() if record.elementwise]
_AFTER_WEIGHTS = (tfl.add, tfl.sub, tfl.mul, tfl.maximum, tfl.minimum)
_USUAL_RANK = 4
_MAX_FORMULA_DEPTH = 6


@rule_on([tfl.broadcast_to])
def to_fill(b: Rewriter, op: Op) -> Replacement:
    return None if op.data.rank else b.fill(op.operands[1], op.data)


def _cut(op: Op | None) -> tuple[int, int, int] | None:
    """The axis, start and length of a SLICE that cuts one axis at constant places."""
    if op is None or op.definition is not tfl.slice or (starts := op.operands[1].ints()) is None:
        return None
    axes = [axis for axis, dim in enumerate(op.result.shape) if dim != op.data.shape[axis]]
    length = op.result.shape[axes[0]] if len(axes) == 1 else None
    return (axes[0], starts[axes[0]], length) if isinstance(length, int) else None


@rule_on(RESHAPES)
def to_index(b: Rewriter, op: Op) -> Replacement:
    source = op.data.op
    if source is None or (cut := _cut(source)) is None or len(op.data.uses) != 1:
        return None
    axis, start, length = cut
    is_dropped = length == 1 and op.result.shape == (*op.data.shape[:axis], *op.data.shape[axis + 1 :])
    return subscript_axis(b, source.data, axis, start) if is_dropped else None


@rule_on([tfl.slice])
def to_split(b: Rewriter, op: Op) -> Replacement:
    """Equal slices that cover an axis. It fires on the one at the start, and replaces them all."""
    cut, x = _cut(op), op.data
    if cut is None or cut[1] or cut[2] < 2 or x.constant is not None:
        return None
    (axis, _, length), size = cut, x.shape[cut[0]]
    if not isinstance(size, int) or size % length or size // length > len(x.uses):
        return None
    cuts = {_cut(user): user for user in x.users if user.block is op.block}
    parts = [cuts.get((axis, start, length)) for start in range(0, size, length)]
    source = x.op
    if None in parts or source is None or source.block is not op.block:
        return None
    b.before = source.next
    results = b.create(tfl.split, axis, x, num_splits=len(parts))
    for part, result in zip(parts, results, strict=True):
        if part is not None and part is not op:
            b.replace(part.result, result)
            b.revisit(part)
    return results[0]


def _unit_axes(x: Value) -> list[int]:
    """The axes of size 1 that a reshape gives `x`, if it does nothing else."""
    if x.op is None or x.op.definition not in RESHAPES:
        return []
    old, added = list(x.op.data.shape), []
    for axis in reversed(range(x.rank)):
        if old and old[-1] == x.shape[axis]:
            old.pop()
        elif x.shape[axis] == 1:
            added.insert(0, axis)
        else:
            return []
    return [] if old else added


def _without(shape: Shape, axes: Sequence[int], rank: int) -> Shape:
    return tuple(dim for axis, dim in enumerate(shape, rank - len(shape)) if axis not in axes)


@rule_on([*_ELEMENTWISE, *REDUCTIONS, tfl.transpose])
def add_unit_axes_later(b: Rewriter, op: Op) -> Replacement:
    """vmap and grouped attention add axes of size 1, which cancel once they are moved down to the next reshape."""
    is_elementwise = op.definition.elementwise
    x = (
        next((x for x in op.operands if x.shape == op.result.shape and _unit_axes(x)), op.data)
        if is_elementwise
        else op.data
    )
    added = _unit_axes(x) if x.rank > _USUAL_RANK else []
    if not added or x.op is None:
        return None
    kept = [axis for axis in range(x.rank) if axis not in added]
    if is_elementwise:
        is_free = all(y.constant or not y.rank or (y.op and y.op.definition in RESHAPES) for y in op.operands)
        if not is_free or x.shape != op.result.shape:
            return None
        operands = [reshape_to(b, y, _without(y.shape, added, x.rank)) for y in op.operands]
        return None if None in operands else insert_axes(b, b.rebuild(op, *operands), added)
    axes = op.operands[1].ints()
    if axes is None:
        return None
    return reshape_to(b, b.rebuild(op, x.op.data, [kept.index(axis) for axis in axes if axis in kept]), op.result.shape)


def _ends_a_layer(x: Value, depth: int = _MAX_FORMULA_DEPTH) -> bool:
    op = x.op
    if op is None or len(x.uses) != 1 or not depth:
        return False
    return op.definition.weights is not None or (
        op.definition in _AFTER_WEIGHTS and any(_ends_a_layer(y, depth - 1) for y in op.operands)
    )


@rule_on(_AFTER_WEIGHTS)
def finish_layer_before_transposing(b: Rewriter, op: Op) -> Replacement:
    """The bias and the activation of a channels-first convolution can then fuse, wherever the transpose ends up."""
    x, other = sorted(op.operands, key=lambda operand: operand.constant is not None)
    source = x.op
    if source is None or source.definition is not tfl.transpose or other.constant is None or len(x.uses) != 1:
        return None
    order = source.operands[1].ints()
    if order is None or x.shape != op.result.shape or not _ends_a_layer(source.data):
        return None
    if other.rank:
        other = b.transpose(insert_axes(b, other, range(x.rank - other.rank)), [order.index(k) for k in range(x.rank)])
    return b.transpose(b.rebuild(op, *[source.data if operand is x else other for operand in op.operands]), list(order))


def _with_axes_kept(b: Rewriter, x: Value, shape: Shape, reductions: dict[Value, Value], depth: int) -> Value | None:
    """`x` in `shape`, if it is a formula of scalars and of reductions that can give that shape themselves."""
    op = x.op
    if not x.rank or x in reductions:
        return reductions.get(x, x)
    if op is not None and op.definition in RESHAPES and op.data.shape == shape and depth < _MAX_FORMULA_DEPTH:
        return op.data
    if op is not None and op.definition in REDUCTIONS and not op.attrs["keep_dims"] and op.block is b.block:
        place, b.before = b.before, op
        reductions[x] = b.rebuild(op, *op.operands, keep_dims=True)
        b.before = place
        return reductions[x] if reductions[x].shape == shape else None
    if op is None or not op.definition.elementwise or len(x.users) != 1 or not depth or not op.definition.kernel:
        return None
    operands = [_with_axes_kept(b, operand, shape, reductions, depth - 1) for operand in op.operands]
    return None if None in operands else b.rebuild(op, *operands)


@rule_on(RESHAPES)
def keep_axes_of_statistics(b: Rewriter, op: Op) -> Replacement:
    """Flax computes a mean and a variance without the reduced axes, and adds them afterwards."""
    reductions: dict[Value, Value] = {}
    result = _with_axes_kept(b, op.data, op.result.shape, reductions, _MAX_FORMULA_DEPTH) if op.data.rank else None
    if result is None or result.shape != op.result.shape:
        return None
    for old, new in reductions.items():
        if old is not op.data or len(old.uses) > 1:
            b.before = old.op
            b.replace(old, b.squeeze(new, squeeze_dims=tuple(sorted(new.op.operands[1].ints() or ()))))  # pyright: ignore[reportOptionalMemberAccess]
            b.revisit(old.op)  # pyright: ignore[reportArgumentType]
    return result


RULES = [
    to_fill,
    reshape_in_reduction,
    merge_reshapes,
    to_index,
    to_split,
    transpose_to_reshape,
    add_unit_axes_later,
    finish_layer_before_transposing,
    keep_axes_of_statistics,
]
