"""The tf_executor dialect: a graph of islands, tied by control edges, in place of ops in an order."""

from __future__ import annotations

from ...ir import YIELD, Block, Effect, Function, Op, OpDef, Shape, TensorType, Value
from ...ir.inference import infer_block
from ...ir.written import OpaqueType
from .custom_forms import CONTROL

_CONTROL = TensorType(OpaqueType(CONTROL, is_whole=True))


def is_control(value: Value) -> bool:
    return value.dtype.name == CONTROL


def _yielded_shapes(*_: Value, op: Op) -> list[Shape | None]:
    [region] = op.regions
    infer_block(region)
    return [value.type.shape for value in region.results if not is_control(value)]


GRAPH = OpDef("tf_executor", "graph", shape=_yielded_shapes, effect=Effect.UNKNOWN)
ISLAND = OpDef("tf_executor", "island", shape=_yielded_shapes, effect=Effect.UNKNOWN)
EXECUTOR_RECORDS = {record.name: record for record in (GRAPH, ISLAND)}


def dataflow_op(graph: Op) -> Op | None:
    """The first op that is no island. TF1's Switch and Merge have no meaning outside a graph."""
    return next((op for op in graph.regions[0].ops() if op.definition not in (ISLAND, YIELD)), None)


def lift(graph: Op) -> None:
    """Replace a graph of islands by their ops. They stand in an order that keeps every control edge already."""
    assert graph.block is not None
    for holder in (*graph.regions[0].ops()[:-1], graph):
        [region] = holder.regions
        for op in region.ops()[:-1] if holder is not graph else ():
            graph.block.insert(op, graph)
        yielded = [value for value in region.results if not is_control(value)]
        for old, new in zip(holder.results, yielded, strict=False):
            old.replace_uses(new)
    graph.erase()


def island_of(ops: list[Op], yielded: list[Value]) -> Op:
    """An island that takes these ops from where they were."""
    inner = Block()
    for op in ops:
        inner.insert(op)
    inner.finish(yielded)
    return Op(ISLAND, (), [*[value.type for value in yielded], _CONTROL], regions=[inner])


def wrap(function: Function) -> None:
    """Put the function's ops in one island of a graph, unless they are in a graph already."""
    body = function.body
    *ops, end = body.ops()
    if len(ops) == 1 and ops[0].definition is GRAPH:
        return
    outer, types = Block(), [value.type for value in end.operands]
    island = outer.insert(island_of(ops, end.operands))
    outer.finish(island.results[:-1] or island.results)
    end.set_operands(body.insert(Op(GRAPH, (), types, regions=[outer]), end).results)
