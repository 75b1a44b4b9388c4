"""Keeping LiteRT from overwriting a tensor that is still needed.

Its planner lets a reshape share its operand's buffer, and lets arithmetic write over an operand that has one reader.
Along a chain of such ops it counts the readers of the first tensor and of the last, and misses those in between.
"""

from __future__ import annotations

import math

from ...converter.ir import Block, Builder, Op, Value, tfl
from ...converter.ir.records import Sharing
from ...converter.ir.types import INT32, TensorType
from ...converter.targets import Target


def _sharing(op: Op) -> Sharing | None:
    return (getattr(op.definition, "like", None) or op.definition).sharing


def _may_share(value: Value) -> bool:
    """Whether the value's buffer may be an operand's. Inputs and constants lend theirs to nothing."""
    op = value.op
    return bool(op and _sharing(op) and any(operand.op and operand.op.block is op.block for operand in op.operands))


def protect_shared_buffers(block: Block, target: Target) -> None:
    places = {op: place for place, op in enumerate(block.ops())}

    def is_needed_after(writer: Op, value: Value) -> bool:
        while (view := value.op) and view.block is block and _sharing(view) is Sharing.VIEWS:
            value = view.operands[0]
            others = [user for user in value.users if user is not view]
            is_read_later = any(
                places.get(user, len(places)) >= places[writer] or _sharing(user) is Sharing.VIEWS for user in others
            )
            if is_read_later and _may_share(value):
                return True
        return False

    for op in places:
        for region in op.regions:
            protect_shared_buffers(region, target)
        if _sharing(op) is Sharing.OVERWRITES:
            for index, operand in enumerate(op.operands[:2]):
                if len(operand.uses) == 1 and _may_fit(operand, op.result) and is_needed_after(op, operand):
                    _protect(op, index, target)


def _may_fit(operand: Value, result: Value) -> bool:
    sizes = operand.type.static_shape, result.type.static_shape
    return sizes[0] is None or sizes[1] is None or math.prod(sizes[0]) == math.prod(sizes[1])


def _protect(writer: Op, index: int, target: Target) -> None:
    """Give the writer a copy, or failing that give its operand a second reader. The builder would fold either away."""
    b, x, kernel = Builder.in_front_of(writer), writer.operands[index], target.kernel(tfl.slice)
    if kernel and x.dtype in kernel.dtypes and 0 < x.rank <= (kernel.max_rank or x.rank):
        bounds = [b.constant([bound] * x.rank) for bound in (0, -1)]
        writer.set_operand(index, b.insert(Op(tfl.slice, [x, *bounds], [x.type], {}, b.location)).result)
    else:
        b.insert(Op(tfl.shape, [x], [TensorType(INT32, (x.rank,))], {}, b.location))
