"""Copying functions' nodes into their caller, to reach a tensor or follow an edge inside them."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...errors import ModelError
from .library import Library
from .nodes import ARGUMENT, FORWARD, Graph, Node, Tensor, damaged, reachable

MAX_FLATTENED_NODES = 2_000_000
MAX_CALL_DEPTH = 200

_BARE_CALLS = re.compile(r"^((Stateful)?PartitionedCall(_\d+)?/)+")


def short_name(name: str) -> str:
    """A flattened node's name without the calls that TensorFlow wraps around every signature."""
    return _BARE_CALLS.sub("", name)


def flatten(graph: Graph, library: Library, roots: Iterable[str]) -> tuple[Graph, dict[Tensor, Tensor]]:
    """A graph in which the calls that `roots` need are replaced by their nodes, named `call/inner`.

    Each result of a call moves to a node of its own, so that it does not depend on the others. The second value
    says where. The call's own name stands for its side effects.
    """
    needed = reachable(graph, roots)
    flat, moved = Graph(), {}
    pending = [(node, 0) for node in reversed(graph.values())]
    while pending:
        node, depth = pending.pop()
        callee = library.callee(node) if depth or node.name in needed else None
        if callee is None:
            flat[node.name] = node
            continue
        if depth > MAX_CALL_DEPTH or len(flat) + len(pending) > MAX_FLATTENED_NODES:
            raise ModelError(
                f"function {callee!r} is recursive, or its calls are past the limit of {MAX_CALL_DEPTH} levels "
                f"and {MAX_FLATTENED_NODES:,} nodes; export it without recursion, or in parts"
            )
        pending += [(inner, depth + 1) for inner in reversed(_expand(node, callee, library, graph, moved))]
    for node in flat.values():
        if not moved.keys().isdisjoint(node.inputs):
            flat[node.name] = node._replace(inputs=[moved.get(tensor, tensor) for tensor in node.inputs])
    return flat, moved


def _expand(call: Node, callee: str, library: Library, taken: Graph, moved: dict[Tensor, Tensor]) -> list[Node]:
    graph, region, _ = library.body(callee, call.name)
    if len(call.inputs) != len(region.arguments):
        raise damaged(f"node {call.name!r} passes {len(call.inputs)} of the {len(region.arguments)} arguments")
    prefix = f"{call.name}/"
    while any(prefix + name in taken for name in graph):
        prefix = f"{prefix[:-1]}_/"
    passed = dict(zip(region.arguments, call.inputs, strict=True))
    nodes = []
    for name, op, inputs, controls, proto, _ in graph.values():
        if op == ARGUMENT:
            nodes.append(Node(prefix + name, FORWARD, [passed[name]], call.controls))
        else:
            after = [prefix + control for control in controls] if inputs or controls else call.controls
            nodes.append(Node(prefix + name, op, [(prefix + source, index) for source, index in inputs], after, proto))
    nodes.append(Node(call.name, FORWARD, (), [*call.controls, *[prefix + name for name in region.controls]]))
    for index, (source, port) in enumerate(region.results):
        nodes.append(Node(f"{call.name}:result {index}", FORWARD, [(prefix + source, port)], [call.name]))
        moved[call.name, index] = nodes[-1].name, 0
    return nodes
