"""Blocks as TFLite runs them: subgraphs that see nothing but their inputs, and whose outputs do not alias.

Both writers need this view, since upstream's tfl dialect has the same rules. The module is left as it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import ModelError
from ..ir import Block, Constant, Op, OpDef, TensorType, Value, tfl
from ..ir.dims import symbol
from ..ir.types import INT32, RESOURCE, VARIANT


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
    """A function's body, with a tensor of its own for each output, so that each can bear a name."""
    return _subgraph(block, [])


def outline(op: Op) -> Outlined:
    captures = list(dict.fromkeys(value for region in op.regions for value in region.captures()))
    first, second = op.regions
    if op.definition.short_name == "while":
        # A loop returns all that it takes, so the captures go round with it.
        results = [*op.results, *(Value(value.type) for value in captures)]
        subgraphs = {"cond": _subgraph(first, captures), "body": _subgraph(second, captures, is_loop_body=True)}
    else:
        results = op.results
        subgraphs = {"then": _subgraph(first, captures), "else": _subgraph(second, captures)}
    return Outlined([*op.operands, *captures], results, subgraphs)


def _subgraph(block: Block, captures: list[Value], is_loop_body: bool = False) -> Subgraph:
    """Copy each output that is an input or an earlier output.

    WHILE moves the body's outputs to its inputs one by one, so an input that is returned in another position would
    be read after it was overwritten. One that stays in its position is safe.
    """
    inputs = [*block.arguments, *captures]
    ops = block.ops()[:-1]
    outputs = [*block.results, *captures] if is_loop_body else list(block.results)
    taken = set(inputs)
    for index, value in enumerate(outputs):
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
    measure = unlinked(tfl.shape, [value], TensorType(INT32, (symbol() if shape is None else len(shape),)))
    return [measure, unlinked(tfl.reshape, [value, measure.result], value.type)]


def unlinked(definition: OpDef, operands: Sequence[Value], result_type: TensorType, location: str = "copy") -> Op:
    """An op that its operands do not count among their uses."""
    op = Op(definition, (), [result_type], dict(definition.attrs), location)
    op.operands = list(operands)
    return op
