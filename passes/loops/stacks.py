"""The tensors in which a loop collects one row for each iteration."""

from __future__ import annotations

from typing import NamedTuple

from ...converter.ir import UNKNOWN, Builder, Op, Replacement, Rewriter, TensorType, Value, rule_on, tfl
from ...converter.ops.control import WHILE
from ...converter.ops.slicing import Span, spans_of, subscript
from ..control_flow import Slot, add_slot, are_equal, first_test, slots
from .counting import counter_of


class Stack(NamedTuple):
    """A carried value that the loop only writes to, one whole row at a time."""

    slot: Slot
    write: Op
    row: Value
    index: Value | None  # None if the stack has one row  # pyright: ignore[reportIncompatibleMethodOverride]


def stack_in(slot: Slot) -> Stack | None:
    _, tested, held = slot.outlets
    written = slot.inlets[1]
    write = written.op
    if write is None or write.definition is not tfl.dynamic_update_slice or write.block is not held.block:
        return None
    if write.operands[0] is not held or tested.uses or len(held.uses) != 1 or len(written.uses) != 1:
        return None
    _, rows, starts = write.operands
    if rows.op is None or rows.op.definition is not tfl.expand_dims or rows.op.operands[1].ints() != (0,):
        return None
    if rows.shape[1:] != held.shape[1:]:
        return None
    if held.shape[0] == 1:
        return Stack(slot, write, rows.op.data, None)
    if starts.op is not None and starts.op.definition is tfl.pack:
        return Stack(slot, write, rows.op.data, starts.op.operands[0])
    if starts.op is not None and starts.op.definition is tfl.expand_dims:
        return Stack(slot, write, rows.op.data, starts.op.data)
    return None


def _ends_on_last_row(stack: Stack) -> bool:
    if stack.index is None:
        return True
    counter = counter_of(stack.slot.holder)
    return counter is not None and counter.index is stack.index and counter.end == stack.slot.inlets[0].shape[0]


def _last_row(b: Builder, stack: Value) -> Value:
    if stack.op is not None and stack.op.definition is tfl.fill:
        shape, value = stack.op.operands
        return b.fill(subscript(b, shape, [slice(1, None)]), value)
    return subscript(b, stack, [-1])


@rule_on([tfl.strided_slice])
def keep_only_last_step(b: Rewriter, op: Op) -> Replacement:
    """Where only the last row is used, the loop carries that row."""
    source, order = op.data, list(range(op.data.rank))
    if source.op and source.op.definition is tfl.transpose and len(source.uses) == 1:
        source, order = source.op.data, list(source.op.operands[1].ints() or ())
    loop = source.op
    if loop is None or loop.definition is not WHILE or len(source.uses) != 1 or not order:
        return None
    stack = stack_in(Slot(loop, loop.results.index(source)))
    spans = spans_of(op)
    step = spans.pop(order.index(0))
    if not step.is_index or step.begin not in (-1, source.shape[0] - 1) or step.begin is UNKNOWN:
        return None
    if stack is None or not _ends_on_last_row(stack) or any(span != Span(None, None, 1, False) for span in spans):
        return None
    outside = Builder.in_front_of(loop)
    outside.created = b.created
    initial = _last_row(outside, stack.slot.inlets[0])
    last = add_slot(loop, TensorType(source.dtype, source.shape[1:]), [initial, stack.row]).outlets[0]
    b.revisit(loop, stale=True)
    return b.transpose(last, [axis - 1 for axis in order if axis])


def _start_alike(a: Value, b: Value) -> bool:
    if a.op and b.op and a.op.definition is b.op.definition is tfl.fill:
        return a.shape == b.shape and are_equal(a.op.operands[1], b.op.operands[1])
    return are_equal(a, b)


@rule_on([WHILE])
def merge_repeated_slots(b: Rewriter, loop: Op) -> Replacement:
    """A recurrent layer's output is mostly one of its states."""
    fed: dict[Value, Slot] = {}
    for slot in sorted(slots(loop), key=lambda slot: not slot.outlets[2].uses):
        first = fed.setdefault(slot.inlets[1], slot)
        if first is slot or not any(outlet.uses for outlet in slot.outlets):
            continue
        is_only_returned = not any(argument.uses for argument in slot.outlets[1:])
        if _start_alike(first.inlets[0], slot.inlets[0]) or (is_only_returned and first_test(loop)):
            for old, new in zip(slot.outlets, first.outlets, strict=True):
                b.replace(old, new)
            return loop.results
    return None
