"""Making an op work on operands that are transposed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...converter.ir import Block, Builder, Op, OpDef, Value, tfl
from ...converter.ops.reduce import REDUCTIONS


class _AxisUse(NamedTuple):
    """Where an op speaks of axes. Its data operands follow the layout; these must be restated."""

    per_axis: tuple[int, ...] = ()  # constant operands with an entry, or a row, for each axis
    axes: tuple[int, ...] = ()  # constant operands that name axes
    masks: tuple[str, ...] = ()  # attributes with a bit for each axis
    needs: Callable[[Op], bool] = lambda op: True


_AXIS_USES: dict[OpDef, _AxisUse] = {
    **dict.fromkeys([tfl.pad, tfl.padv2, tfl.mirror_pad, tfl.tile], _AxisUse(per_axis=(1,))),
    **dict.fromkeys(REDUCTIONS, _AxisUse(axes=(1,), needs=lambda op: op.attrs["keep_dims"])),
    tfl.concatenation: _AxisUse(),
    tfl.slice: _AxisUse(per_axis=(1, 2)),
    tfl.strided_slice: _AxisUse((1, 2, 3), (), ("begin_mask", "end_mask"), lambda op: not op.attrs["shrink_axis_mask"]),
    tfl.split: _AxisUse(axes=(0,)),
    tfl.split_v: _AxisUse(axes=(2,)),
    tfl.cumsum: _AxisUse(axes=(1,)),
    tfl.reverse_v2: _AxisUse(axes=(1,), needs=lambda op: op.operands[1].shape == (1,)),
    tfl.gather: _AxisUse(needs=lambda op: op.operands[1].rank == 1 and not op.attrs["batch_dims"]),
}


def layout_operands(op: Op, order: Sequence[int]) -> Sequence[int] | None:
    """Which operands must be transposed for `op` to give transposed results; None if it cannot."""
    definition, rank = op.definition, len(order)
    if not definition.kernel or op.stale or any(result.rank != rank for result in op.results) or not op.results:
        return None
    if any(value.type.quantization for value in (*op.operands, *op.results)):
        return None
    if definition.elementwise:
        spread = [index for index, operand in enumerate(op.operands) if any(dim != 1 for dim in operand.shape)]
        is_movable = all(op.operands[index].rank == rank or op.operands[index].constant for index in spread)
        return spread if is_movable else None
    use = _AXIS_USES.get(definition)
    if use is None or not use.needs(op) or any(op.operands[i].ints() is None for i in (*use.per_axis, *use.axes)):
        return None
    return range(len(op.operands)) if definition is tfl.concatenation else [definition.data_index]


def permute_ops(ops: Sequence[Op], order: Sequence[int]) -> None:
    """Wrap each op in transposes. A tensor is transposed once in a block, however many ops read it."""
    transposed: dict[tuple[Block | None, Value], Value] = {}
    for op in ops:
        b = Builder.in_front_of(op)
        operands, attrs = _restated(b, op, order)
        for index in layout_operands(op, order) or ():
            operand = operands[index]
            if (op.block, operand) not in transposed:
                full_rank = (1,) * (len(order) - operand.rank) + operand.shape
                widened = operand if operand.rank == len(order) else b.reshape(operand, full_rank)
                transposed[op.block, operand] = b.transpose(widened, order)
            operands[index] = transposed[op.block, operand]
        results = b.create(op.definition, *operands, dtype=op.result.dtype, **attrs)
        for old, new in zip(op.results, results, strict=True):
            restored = b.transpose(new, np.argsort(order))
            transposed[op.block, restored] = new
            old.replace_uses(restored)
        op.erase()


def _restated(b: Builder, op: Op, order: Sequence[int]) -> tuple[list[Value], dict[str, object]]:
    """The operands and attributes, with every mention of an axis put in terms of the permuted layout."""
    operands, attrs, use = list(op.operands), dict(op.attrs), _AXIS_USES.get(op.definition, _AxisUse())
    new_axis = np.argsort(order)
    for index in use.per_axis:
        operands[index] = b.constant(np.take(operands[index].array(), order, 0))  # pyright: ignore[reportCallIssue, reportArgumentType]
    for index in use.axes:
        moved = new_axis[operands[index].array()]
        operands[index] = b.constant(np.sort(moved) if moved.ndim else moved, operands[index].dtype)
    for name in use.masks:
        attrs[name] = sum((attrs[name] >> old & 1) << new for new, old in enumerate(order))
    if "axis" in attrs:
        attrs["axis"] = int(new_axis[attrs["axis"]])
    return operands, attrs
