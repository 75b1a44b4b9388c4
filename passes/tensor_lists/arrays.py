"""TF1's TensorArrays as TensorLists.

An array is a resource, and its ops pass a dummy float, the flow, from one to the next to keep their order. So the
flow goes wherever the contents would, through loops and branches too, and can become the list.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...converter.errors import ModelError
from ...converter.ir import (
    Attributes,
    Block,
    Builder,
    Effect,
    Op,
    Replacement,
    Rewriter,
    ShapeAttr,
    TensorType,
    Value,
    rule_on,
    tf,
)
from ...converter.ir.types import INT32, VARIANT
from ...converter.ops.common import build_tf
from ...converter.ops.lists import ARRAY_VERBS
from ..control_flow import Slot, feeders
from .families import counts_from_zero


def arrays_to_lists(body: Block) -> None:
    users: dict[Op, list[Op]] = {}
    for op in body.walk():
        if ARRAY_VERBS.get(op.definition) == "":
            users[op] = []
        elif op.definition in ARRAY_VERBS and op.operands[0].op in users:
            users[op.operands[0].op].append(op)  # pyright: ignore[reportArgumentType]
    for array, ops in users.items():
        if len(ops) == len(array.result.uses):
            _convert(array, ops)


def _convert(array: Op, ops: list[Op]) -> None:
    b = Builder.in_front_of(array)
    [fresh] = _add(b, "TensorListReserve", [_as_operand(b, array.attrs["element_shape"]), *array.operands], array)
    if len(array.results) > 1:
        array.results[1].replace_uses(fresh)
    accesses = [op for op in ops if ARRAY_VERBS[op.definition] != "Close"]
    for op in accesses:
        _retype_flow(op, len(op.operands) - 1, fresh)
    _follow_writes(accesses)
    for op in accesses:
        for old, new in zip(op.results, _as_list_op(Builder.in_front_of(op), op, array), strict=True):
            old.replace_uses(new)
    for op in (*ops, array):
        op.erase()


def _retype_flow(user: Op, index: int, fresh: Value) -> None:
    """Make a list of a flow, back to where it starts. Version 2 starts it with a constant."""
    pending = [(user, index)]
    while pending:
        user, index = pending.pop()
        flow = user.operands[index]
        if flow.constant is not None:
            user.set_operand(index, fresh)
        elif flow.dtype is not VARIANT and (slot := Slot.of(flow)):
            for outlet in slot.outlets:
                outlet.type = TensorType(VARIANT)
            pending += [(feeder, slot.position) for feeder in feeders(slot.holder)]


def _follow_writes(accesses: list[Op]) -> None:
    """An op may take an old flow, and see a later write through a control dependency alone."""
    successors: dict[Value, Value] = {}
    for op in accesses:
        flow = op.operands[-1]
        while (later := successors.get(flow)) and later.home and later.home.encloses(op.block):
            flow = later
        op.set_operand(len(op.operands) - 1, flow)
        if op.definition.effect is Effect.WRITE:
            successors[flow] = op.result
    is_read_later = False
    for op in reversed(accesses):
        if op.definition.effect is not Effect.WRITE:
            is_read_later |= ARRAY_VERBS[op.definition] != "Size"
        elif is_read_later and not op.result.uses:
            raise ModelError(
                f"node {op.location!r} writes to a TensorArray inside a loop or branch that does not return it; "
                "return the array that write() gives, and export the model again"
            )


def _as_list_op(b: Builder, op: Op, array: Op) -> Sequence[Value]:
    _, *operands, flow = op.operands
    unknown = b.constant(-1)
    match ARRAY_VERBS[op.definition]:
        case "Write":
            grows = array.attrs["dynamic_size"]
            return _add(b, "TensorListSetItem", [flow, *operands], array, resize_if_index_out_of_bounds=grows)
        case "Scatter":
            return _add(b, "TensorListScatterIntoExistingList", [flow, *reversed(operands)], array)
        case "Split":
            return _add(b, "TensorListSplit", [operands[0], unknown, operands[1]], array)
        case "Read":
            return _add(b, "TensorListGetItem", [flow, *operands, unknown], array, op)
        case "Size":
            return _add(b, "TensorListLength", [flow], array, op)
        case "Gather":
            return _add(b, "TensorListGather", [flow, *operands, _as_operand(b, op.attrs["element_shape"])], array, op)
        case _:
            rest = op.attrs["element_shape_except0"].dims
            shape = ShapeAttr(None if rest is None else (-1, *rest))
            return _add(b, "TensorListConcat", [flow], array, op, element_shape=shape)


def _add(
    b: Builder, name: str, operands: list[Value], array: Op, reader: Op | None = None, **attrs: object
) -> list[Value]:
    """Insert an op that gives a list, or else what `reader` gives."""
    types = [TensorType(result.dtype) for result in reader.results] if reader else [TensorType(VARIANT)]
    all_attrs: Attributes = {"element_dtype": array.attrs["dtype"], **attrs}
    return b.insert(Op(tf.records[name], operands, types, all_attrs, b.location)).results


def _as_operand(b: Builder, shape: ShapeAttr) -> Value:
    return b.constant(-1 if shape.dims is None else [dim if isinstance(dim, int) else -1 for dim in shape.dims], INT32)


@rule_on([tf.TensorListGather])
def stack_whole_list(b: Rewriter, op: Op) -> Replacement:
    """An array is stacked by gathering each index below its size."""
    held, indices, element_shape = op.operands
    limit = (
        indices.op.operands[1].op
        if indices.op and counts_from_zero(indices) and indices.op.definition is tf.Range
        else None
    )
    if limit is None or limit.definition is not tf.TensorListLength or limit.operands[0] is not held:
        return None
    return build_tf(b, "TensorListStack", [held, element_shape], op.result.dtype, num_elements=-1, **op.attrs)
