"""Writing out each iteration of a loop."""

from __future__ import annotations

from ...converter.ir import Builder, Op, Value, tfl
from ...converter.ir.inference import try_infer
from ...converter.ops.joining import UNPACK
from ..control_flow import slots
from .counting import Counter, is_invariant
from .stacks import stack_in


def unroll(loop: Op, counter: Counter, end: int) -> None:
    """A sequence that is read row by row is unpacked once, and a stack that is filled row by row is packed once."""
    b, body = Builder.in_front_of(loop), loop.regions[1]
    steps = range(counter.start, end)

    def is_covered(sequence: Value) -> bool:
        return bool(steps) and counter.start == 0 and sequence.shape[0] == end

    reads = {
        op: b.create(UNPACK, op.data, axis=0, num=end)
        for op in body.ops()
        if op.definition is tfl.gather and op.operands[1] is counter.index and op.attrs["axis"] == 0
        if is_invariant(op.data, loop) and is_covered(op.data) and not op.data.type.quantization
    }
    stacks = [
        stack
        for slot in slots(loop)
        if (stack := stack_in(slot)) and stack.index is counter.index and is_covered(slot.inlets[0])
    ]
    rows: list[list[Value]] = [[] for _ in stacks]
    carried = list(loop.operands)
    for step in steps:
        values = dict(zip(body.arguments, carried, strict=True))
        values[counter.index] = b.constant(step)
        for op in body.ops()[:-1]:
            if op in reads:
                values[op.result] = reads[op][step]
            else:
                try_infer(b.insert(op.clone(values)))
        carried = [values.get(result, result) for result in body.results]
        for stack, written in zip(stacks, rows, strict=True):
            written.append(values.get(stack.row, stack.row))
    for stack, written in zip(stacks, rows, strict=True):
        carried[stack.slot.position] = b.pack(*written, axis=0)
    for old, new in zip(loop.results, carried, strict=True):
        old.replace_uses(new)
    loop.erase()
