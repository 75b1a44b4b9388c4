"""The structural invariants of the graph. A failure here is a fault in a pass, never in the model."""

from __future__ import annotations

from ..errors import InternalError
from .dims import UNKNOWN, Symbolic
from .graph import Block, Module, Op, Value
from .records import YIELD


def verify(module: Module) -> None:
    for function in module.functions.values():
        _verify_block(function.body, set())
        signature = function.signature
        counts = len(function.body.arguments), len(function.body.results)
        if signature and counts != (len(signature.inputs), len(signature.outputs)):
            raise InternalError(f"function '{function.name}' disagrees with its signature")


def _verify_block(block: Block, visible: set[Value]) -> None:
    ops = block.ops()
    if [op for op in ops if op.definition is YIELD] != ops[-1:] or not ops:
        raise InternalError("a block does not end in its only yield")
    defined = list(block.arguments)
    visible.update(defined)
    for op in ops:
        problem = _problem(op, block, visible)
        if problem:
            raise InternalError(f"{op.name} of node '{op.location}' {problem}")
        for region in op.regions:
            _verify_block(region, visible)
        defined += op.results
        visible.update(op.results)
    visible.difference_update(defined)


def _problem(op: Op, block: Block, visible: set[Value]) -> str | None:
    if op.block is not block or any(region.parent is not op for region in op.regions):
        return "is linked to the wrong parent"
    for index, operand in enumerate(op.operands):
        if operand.constant is None and operand not in visible:
            return f"uses operand {index} before it is defined"
        if (op, index) not in operand.uses:
            return f"is missing from the uses of operand {index}"
    for result in op.results:
        if any(user.block is None or user.operands[index] is not result for user, index in result.uses):
            return "has a use that is not in the graph"
        if any(dim is UNKNOWN or type(dim) not in (int, Symbolic) for dim in result.type.shape or ()):
            return "has a dimension that is neither a size nor a symbol"
    required = sum(not (spec.is_optional or spec.is_variadic) for spec in op.definition.operands)
    count = len(op.operands)
    if op.definition.operands and (count < required or len(op.definition.operand_specs(count)) != count):
        return f"has {count} operands"
    return None
