"""Counters, and the loops that they end."""

from __future__ import annotations

from typing import NamedTuple

from ...converter.ir import UNKNOWN, Dim, Op, Replacement, Rewriter, Value, rule, rule_on, tfl, var
from ...converter.ir.effects import is_pure
from ...converter.ir.types import INT32
from ...converter.ops.control import WHILE
from ..control_flow import Slot, are_equal, slots, splice


def is_invariant(value: Value, loop: Op) -> bool:
    return not any(region.encloses(value.home) for region in loop.regions)


def loop_around(op: Op) -> Op | None:
    """The loop whose body `op` stands directly in."""
    holder = op.block and op.block.parent
    return holder if holder and holder.definition is WHILE and op.block is holder.regions[1] else None


def step_of(slot: Slot) -> Value | None:
    """The constant that each iteration adds to an integer."""
    argument, update = slot.outlets[2], slot.inlets[1].op
    if update is None or update.definition is not tfl.add or update.attrs != tfl.add.attrs or argument.dtype.is_float:
        return None
    steps = [value for value in update.operands if value is not argument]
    return steps[0] if len(steps) == 1 and steps[0].constant is not None else None


class Counter(NamedTuple):
    """In `for index in range(start, limit)`, the index as the body sees it, and the bounds."""

    index: Value  # pyright: ignore[reportIncompatibleMethodOverride]
    start: int
    limit: Value

    @property
    def end(self) -> Dim:
        [dim] = self.limit.dims() or [UNKNOWN]
        return dim


def counter_of(loop: Op) -> Counter | None:
    """The counter, if nothing else can end the loop."""
    condition = loop.regions[0]
    test = condition.results[0].op
    if test is None or test.definition is not tfl.less or test.operands[0].block is not condition:
        return None
    index, limit = test.operands
    slot = Slot(loop, condition.arguments.index(index))
    start, step = slot.inlets[0].ints(), step_of(slot)
    if index.dtype is not INT32 or (index.type.shape, limit.type.shape) != ((), ()) or not is_invariant(limit, loop):
        return None
    return Counter(slot.outlets[2], start[0], limit) if start and step and step.ints() == (1,) else None


@rule_on([WHILE])
def merge_counters(b: Rewriter, loop: Op) -> Replacement:
    """TensorFlow adds a counter of its own to each loop, which mostly has one already."""
    counters: list[tuple[Slot, Value]] = []
    for slot in slots(loop):
        step = step_of(slot)
        if step is None:
            continue
        for first, first_step in counters:
            if are_equal(first.inlets[0], slot.inlets[0]) and are_equal(first_step, step):
                for old, new in zip(slot.outlets, first.outlets, strict=True):
                    b.replace(old, new)
                return loop.results
        counters.append((slot, step))
    return None


@rule(tfl.logical_and(tfl.less(var("index"), var("first")), tfl.less(var("index"), var("second"))))
def merge_limits(b: Rewriter, op: Op, index: Value, first: Value, second: Value) -> Replacement:
    """The lower limit is found once, before the loop."""
    loop = op.block and op.block.parent
    if not loop or not index.dtype.is_integer or not (is_invariant(first, loop) and is_invariant(second, loop)):
        return None
    dims = first.dims()
    is_same = dims is not None and dims == second.dims() and first.shape == second.shape and UNKNOWN not in dims
    return b.less(index, first if is_same or first is second else b.minimum(first, second))


@rule_on([WHILE])
def inline_single_iteration(b: Rewriter, loop: Op) -> Replacement:
    counter = counter_of(loop)
    if counter is None or counter.end != counter.start + 1 or not all(map(is_pure, loop.regions[0].ops()[:-1])):
        return None
    body = loop.regions[1]
    for argument, initial in zip(body.arguments, loop.operands, strict=True):
        b.replace(argument, initial)
    return splice(b, body)
