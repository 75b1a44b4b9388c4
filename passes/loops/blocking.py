"""Running a long loop in blocks of steps.

LiteRT's WHILE copies all that it carries on every iteration, so a loop that fills a stack takes time in the square
of its length. An inner loop that fills one block of rows leaves the whole stack to be copied once for each block.
"""

from __future__ import annotations

import math

from ...converter.ir import Block, Builder, Op, TensorType, Value
from ...converter.ir.inference import try_infer
from ...converter.ops.control import WHILE
from ...converter.ops.sizes import size_of, vector
from ..control_flow import slots
from .counting import Counter, counter_of
from .stacks import Stack, stack_in

_BLOCK_STEPS = 32  # where the length is unknown; otherwise its square root is best
_MIN_STEPS = 48
_MIN_BYTES = 128 << 10  # a smaller stack is copied in less time than a step of a small cell takes


def _is_costly(stack: Value) -> bool:
    length = stack.shape[0]
    least_bytes = math.prod(dim for dim in stack.shape if isinstance(dim, int)) * stack.dtype.itemsize
    return not isinstance(length, int) or (length >= _MIN_STEPS and least_bytes >= _MIN_BYTES)


def run_in_blocks(loop: Op) -> None:
    counter = counter_of(loop)
    if counter is None or counter.start < 0 or len(loop.regions[0].ops()) != 2:
        return
    stacks = [stack for slot in slots(loop) if (stack := stack_in(slot)) and stack.index is counter.index]
    costly = [stack.slot.inlets[0] for stack in stacks if _is_costly(stack.slot.inlets[0])]
    if costly:
        _nest(loop, counter, [stack for stack in stacks if stack.slot.inlets[0].shape[0] == costly[0].shape[0]])


def _nest(inner: Op, counter: Counter, stacks: list[Stack]) -> None:
    b = Builder.in_front_of(inner)
    length = size_of(b, stacks[0].slot.inlets[0], 0)
    steps = math.isqrt(length) if isinstance(length, int) else _BLOCK_STEPS
    rows = b.minimum(length, steps)
    offsets, last_start = b.range(0, rows, 1), b.sub(length, rows)

    position = inner.regions[1].arguments.index(counter.index)
    condition, body = (Block(argument.type for argument in region.arguments) for region in inner.regions)
    outer = b.insert(Op(WHILE, inner.operands, [r.type for r in inner.results], {}, b.location, [condition, body]))
    for old, new in zip(inner.results, outer.results, strict=True):
        old.replace_uses(new)
        old.type = TensorType(old.dtype)
    condition.finish([Builder(condition, location=b.location).less(condition.arguments[position], counter.limit)])

    b = Builder(body, location=b.location)
    start = b.minimum(body.arguments[position], last_start)  # the last block may overlap the one before
    stop, indices = b.minimum(b.add(body.arguments[position], steps), counter.limit), b.add(offsets, start)
    inner.regions[0].ops()[0].set_operand(1, stop)
    inner.set_operands(body.arguments)
    for stack in stacks:
        inner.set_operand(stack.slot.position, b.gather(body.arguments[stack.slot.position], indices, axis=0))
    b.insert(inner)
    results = list(inner.results)
    for stack in stacks:
        whole, inside = body.arguments[stack.slot.position], Builder.in_front_of(stack.write)
        zeros = [0] * (whole.rank - 1)
        stack.write.set_operand(2, vector(inside, [inside.sub(counter.index, start), *zeros]))
        for value in (*stack.slot.outlets, stack.write.result):
            value.type = TensorType(value.dtype)
        results[stack.slot.position] = b.dynamic_update_slice(whole, stack.slot.outlets[0], vector(b, [start, *zeros]))
    body.finish(results)
    # The symbols in the inner loop's arguments stand for the sizes of one step, not of one block.
    for argument in (*condition.arguments, *body.arguments):
        argument.type = TensorType(argument.dtype)
    try_infer(outer)
