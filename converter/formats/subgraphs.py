"""Blocks as TFLite runs them: subgraphs that see nothing but their inputs, and whose outputs do not alias.

Both writers need this view, since upstream's tfl dialect has the same rules. The module is left as it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import ModelError
from ..ir import UNKNOWN, Block, Constant, Op, OpDef, TensorType, Value, tensor_type, tfl
from ..ir.types import BOOL, INT32, RESOURCE, VARIANT


class Subgraph(NamedTuple):
    inputs: list[Value]
    ops: list[Op]  # with no yield
    outputs: list[Value]


class Outlined(NamedTuple):
    """A tfl.while or tfl.if that hands its subgraphs every value that they use."""

    operands: list[Value]
    results: list[Value]
    subgraphs: dict[str, Subgraph]  # by role, in the order of the regions


def subgraph_of(block: Block) -> Subgraph:
    """A function's body, with a tensor of its own for each output, so that each can bear a name.

    A loop or branch keeps the buffer of a result that has become empty, and LiteRT's Python API will not return such
    a tensor. It does return a copy.
    """
    resized = [value for value in block.results if value.op and value.op.regions and value.type.static_shape is None]
    return _subgraph(block, block.arguments, block.results, copied=resized)


def outline(op: Op) -> Outlined:
    """Pass the captures as operands, and tell the runtime if shapes may vary.

    LiteRT's kernels guess that from the shapes that they see first, and keep to a wrong guess: a loop that grows a
    tensor from 0 rows to 1 counts as fixed, and branches whose shapes part later write through stale pointers. A
    marker, one more value whose shapes always differ, makes them take the general path.
    """
    captures = list(dict.fromkeys(value for region in op.regions for value in region.captures()))
    return (_outline_loop if op.definition.short_name == "while" else _outline_branch)(op, captures)


def _outline_loop(op: Op, captures: list[Value]) -> Outlined:
    """A loop returns all that it takes, so the captures go round with it."""
    condition, body = list(op.regions)
    operands, passed, returned = [*op.operands, *captures], list(captures), [*body.results, *captures]
    if not _have_equal_shapes(body.arguments, body.results):
        operands.append(_marker(2))
        passed.append(Value(tensor_type(BOOL, [UNKNOWN])))
        returned.append(_marker(3))
    subgraphs = {
        "cond": _subgraph(condition, condition.arguments + passed, condition.results),
        "body": _subgraph(body, body.arguments + passed, returned, is_loop_body=True),
    }
    return Outlined(operands, [*op.results, *(Value(value.type) for value in passed)], subgraphs)


def _outline_branch(op: Op, captures: list[Value]) -> Outlined:
    then, otherwise = list(op.regions)
    results, then_results, else_results = list(op.results), list(then.results), list(otherwise.results)
    if not _have_equal_shapes(then.results, otherwise.results):
        results.append(Value(tensor_type(BOOL, [UNKNOWN])))
        then_results.append(_marker(2))
        else_results.append(_marker(3))
    subgraphs = {"then": _subgraph(then, captures, then_results), "else": _subgraph(otherwise, captures, else_results)}
    return Outlined([*op.operands, *captures], results, subgraphs)


def _have_equal_shapes(left: Sequence[Value], right: Sequence[Value]) -> bool:
    return all(
        a is b or (a.type.shape is not None and a.type.shape == b.type.shape) for a, b in zip(left, right, strict=True)
    )


def _marker(size: int) -> Value:
    return Value.of(Constant.of([False] * size, BOOL), "shapes_vary")


def _subgraph(
    block: Block,
    inputs: list[Value],
    results: Sequence[Value],
    is_loop_body: bool = False,
    copied: Sequence[Value] = (),
) -> Subgraph:
    """Copy each result that is an input or an earlier result.

    WHILE moves the body's outputs to its inputs one by one, so an input that is returned in another position would
    be read after it was overwritten; one that stays in its position is safe. IF fills only one of two equal outputs.
    """
    ops, outputs, taken = block.ops()[:-1], list(results), {*inputs, *copied}
    for index, value in enumerate(results):
        if value.constant is not None:
            outputs[index] = value.stand_in()
        elif value in taken and not (is_loop_body and value is inputs[index]):
            if value.dtype in (RESOURCE, VARIANT):
                holder = f"node '{block.parent.location}'" if block.parent else "a signature"
                raise ModelError(f"{holder} passes on a {value.dtype} in a new position, and TFLite cannot copy one")
            ops += _copy(value)
            outputs[index] = ops[-1].result
        taken.add(value)
    return Subgraph(inputs, ops, outputs)


def _copy(value: Value) -> list[Op]:
    """TFLite has no identity op, and RESHAPE is the one that takes every element type."""
    shape = value.type.shape
    if (sizes := value.type.static_shape) is not None:
        return [unlinked(tfl.reshape, [value, Value.of(Constant.of(sizes, INT32), "shape")], value.type)]
    measure = unlinked(tfl.shape, [value], tensor_type(INT32, [UNKNOWN if shape is None else len(shape)]))
    return [measure, unlinked(tfl.reshape, [value, measure.result], value.type)]


def unlinked(definition: OpDef, operands: Sequence[Value], result_type: TensorType, location: str = "copy") -> Op:
    """An op that its operands do not count among their uses."""
    op = Op(definition, (), [result_type], dict(definition.attrs), location)
    op.operands = list(operands)
    return op
