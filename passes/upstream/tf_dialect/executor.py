"""Islands of one op each, and the control edges that keep their side effects in order."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

from ....converter.errors import ModelError
from ....converter.formats.mlir.executor import GRAPH, ISLAND, is_control, island_of
from ....converter.ir import Block, Function, Module, Op, Value, tf
from ....converter.ir.control_edges import fewest_control_edges
from ....converter.ir.effects import accesses, constraints_among, resource_of
from ....converter.ir.types import RESOURCE

_BRANCHES = "_parallel_execution_ids"
_SAME_RESOURCE = ("tf._resource_arg_unique_id", "tf_saved_model.bound_input")


def _graph_of(function: Function) -> Block:
    *ops, _ = function.body.ops()
    if len(ops) != 1 or ops[0].definition is not GRAPH:
        raise ModelError(
            f"the function {function.name!r} must be a single tf_executor.graph; "
            "run tf-functional-to-executor-conversion and tf-executor-split-into-island-per-op first"
        )
    return ops[0].regions[0]


def split_islands(module: Module, function: Function) -> None:
    graph = _graph_of(function)
    *islands, fetch = graph.ops()
    if len(islands) != 1 or islands[0].definition is not ISLAND:
        raise ModelError(
            f"the graph of the function {function.name!r} must be a single island; "
            "run tf-executor-to-functional-conversion and tf-functional-to-executor-conversion first"
        )
    [whole] = islands
    [body] = whole.regions
    constants: dict[Value, Value] = {}
    for op in body.ops():
        for index, value in enumerate(op.operands):
            if value.constant is not None and not value.is_absent:
                if value not in constants:
                    constants[value] = graph.insert(island_of([], [value]), whole).result
                    module.written.homes.pop(value, None)
                op.set_operand(index, constants[value])
        if op is not body.terminator:
            uses = [list(result.uses) for result in op.results]
            island = graph.insert(island_of([op], op.results), whole)
            for outer, own in zip(island.results, uses, strict=False):
                for user, index in own:
                    user.set_operand(index, outer)
    yielded = dict(zip(whole.results, body.results, strict=False))
    fetch.set_operands(yielded.get(value, value) for value in fetch.operands if not is_control(value))
    whole.erase()


def update_control_edges(function: Function) -> None:
    graph = _graph_of(function)
    *islands, fetch = graph.ops()
    wrapped = {island: _wrapped(island) for island in islands}
    touched = {island: accesses(op, lambda x: _resource(function, x)) if op else {} for island, op in wrapped.items()}
    branches = {island: _branches(op) for island, op in wrapped.items() if op and _BRANCHES in op.attrs}
    constraints = _apart_from_other_branches(constraints_among(touched), branches)
    constraints[fetch] = list(constraints)
    # As upstream does, we keep a control edge that only a data edge implies.
    edges = fewest_control_edges(dict.fromkeys(constraints, ()), constraints)
    for op in graph.ops():
        data = [value for value in op.operands if not is_control(value)]
        op.set_operands([*data, *[earlier.results[-1] for earlier in edges.get(op, ())]])


def _wrapped(island: Op) -> Op | None:
    """None if it holds only a constant."""
    ops = island.regions[0].ops()[:-1] if island.definition is ISLAND else None
    if ops is None or len(ops) > 1:
        raise ModelError(
            f"node {island.location!r}: a graph must hold only islands that wrap a single op; "
            "run tf-executor-split-into-island-per-op first"
        )
    return ops[0] if ops else None


def _resource(function: Function, handle: Value) -> Hashable | None:
    """TensorFlow's convention is that two arguments are different resources, unless an attribute says otherwise."""
    while handle.op is not None and handle.op.definition in (ISLAND, tf.Identity):
        source = handle.op
        handle = (source.regions[0].results if source.regions else source.operands)[source.results.index(handle)]
    if handle.block is function.body and handle.dtype is RESOURCE:
        attrs = function.argument_attrs.get(handle, {})
        return next(((name, attrs[name]) for name in _SAME_RESOURCE if name in attrs), handle)
    return resource_of(handle)


def _branches(op: Op) -> dict[str, str]:
    """The branch that the op belongs to in each group."""
    pairs = [text.partition(":") for text in str(op.attrs[_BRANCHES]).split(",") if text]
    if not all(map(all, pairs)):
        raise ModelError(f"node {op.location!r} has a malformed {_BRANCHES}; write it as GROUP:BRANCH,GROUP:BRANCH")
    return {group: branch for group, _, branch in pairs}


def _apart_from_other_branches(
    constraints: Mapping[Op, list[Op]], branches: Mapping[Op, Mapping[str, str]]
) -> dict[Op, list[Op]]:
    """An op waits for none in another branch of its group, but still for all that those wait for."""
    kept: dict[Op, list[Op]] = {}
    passed_over: dict[Op, list[Op]] = {}
    for op, direct in constraints.items():
        own, pending, seen = branches.get(op, {}), list(direct), set()
        kept[op], passed_over[op] = [], []
        while pending:
            if (earlier := pending.pop()) not in seen:
                seen.add(earlier)
                is_parallel = any(
                    own.get(group, theirs) != theirs for group, theirs in branches.get(earlier, {}).items()
                )
                (passed_over if is_parallel else kept)[op].append(earlier)
                pending += (constraints if is_parallel else passed_over)[earlier]
    return kept
