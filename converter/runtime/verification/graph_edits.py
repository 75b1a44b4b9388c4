"""Cutting a GraphDef down to what one run needs.

The converter's reader does the like. None of it is used here, so that a fault in it cannot hide on both sides.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

Proto: TypeAlias = Any
Nodes: TypeAlias = Mapping[str, Proto]

_ENTRANCES = re.compile(r"Placeholder(V2)?|_Arg|IteratorGetNext(Sync)?|QueueDequeue\w*")
_WRAPPERS = re.compile(r"^((Stateful)?PartitionedCall(_\d+)?/)+")


def node_of(tensor: str) -> str:
    return re.sub(r"^\^|:\d+$", "", tensor)


def in_full(tensor: str) -> str:
    return tensor if re.search(r"^\^|:\d+$", tensor) else f"{tensor}:0"


def unwrapped(name: str) -> str:
    """Without the calls that TensorFlow puts around every signature."""
    return _WRAPPERS.sub("", name)


def find_tensor(nodes: Nodes, name: str) -> str | None:
    """The tensor with this name, or the only one whose name ends so."""
    node, index = in_full(name).rsplit(":", 1) if ":" in in_full(name) else (name, 0)
    matches = [node] if node in nodes else [full for full in nodes if full.endswith(f"/{node}")]
    matches = [full for full in matches if unwrapped(full) == node] or matches
    return f"{matches[0]}:{index}" if len(matches) == 1 else None


def is_entrance(node: Proto) -> bool:
    return bool(_ENTRANCES.fullmatch(node.op))


def above(nodes: Nodes, roots: Iterable[str], fed: Collection[str] = (), controls: bool = True) -> list[str]:
    """The nodes that these tensors or nodes need, given the tensors that are fed."""
    fed_nodes = set(map(node_of, fed))
    found: dict[str, None] = {}
    pending = list(roots)
    while pending:
        edge = pending.pop()
        is_cut = (not controls or edge[1:] in fed_nodes) if edge.startswith("^") else in_full(edge) in fed
        if not is_cut and (name := node_of(edge)) not in found and name in nodes:
            found[name] = None
            pending += nodes[name].input
    return list(found)


def below(nodes: Nodes, tensors: Iterable[str], fed: Collection[str] = (), until: Collection[str] = ()) -> set[str]:
    """The nodes that read these nodes' results, however indirectly. The walk ends before the ops `until`."""
    readers: dict[str, list[str]] = {}
    for name, node in nodes.items():
        for edge in node.input:
            if not edge.startswith("^") and in_full(edge) not in fed and node.op not in until:
                readers.setdefault(node_of(edge), []).append(name)
    found = set(map(node_of, tensors))
    pending = list(found)
    while pending:
        fresh = set(readers.get(pending.pop(), ())) - found
        found |= fresh
        pending += fresh
    return found


def drop_unfed_controls(nodes: Nodes, fed: Collection[str]) -> None:
    """Stop waiting for checks and lookups that lie above a cut."""
    unfed = [name for name, node in nodes.items() if is_entrance(node) and f"{name}:0" not in fed]
    stranded = {f"^{name}" for name in below(nodes, unfed, fed)} | {f"^{node_of(tensor)}" for tensor in fed}
    for node in nodes.values():
        if not stranded.isdisjoint(node.input):
            node.input[:] = [edge for edge in node.input if edge not in stranded]


def excerpt(graph: Proto, names: Iterable[str], placeholders: Mapping[str, tuple[str, int]]) -> Proto:
    """A graph of these nodes, in which each tensor among `placeholders` gives way to one of that name and dtype.

    What was recorded of shapes goes, since the converted model may have been given others.
    """
    kept = set(names)
    result = type(graph)(library=graph.library, versions=graph.versions)
    for name, dtype in placeholders.values():
        stand_in = result.node.add(name=name, op="Placeholder")
        stand_in.attr["dtype"].type = dtype
        stand_in.attr["shape"].shape.unknown_rank = True
    result.node.extend(node for node in graph.node if node.name in kept)
    for node in result.node:
        edges = [placeholders.get(in_full(edge), (edge,))[0] for edge in node.input]
        node.input[:] = [edge for edge in edges if not edge.startswith("^") or edge[1:] in kept]
    for node in with_functions(result, result.node):
        node.device = ""
        if needs_xla(node):
            node.attr["_XlaCompile"].b = True
        for note in ("_output_shapes", "_class"):
            node.attr.pop(note, None)
    return result


def needs_xla(node: Proto) -> bool:
    """Whether TensorFlow's own kernels for the CPU may turn the node down. Its compiler takes them all."""
    is_channels_first = "data_format" in node.attr and node.attr["data_format"].s.startswith(b"NC")
    is_dilated = "dilations" in node.attr and max(node.attr["dilations"].list.i, default=1) > 1
    return is_channels_first or (is_dilated and node.op != "Conv2D")


def with_functions(graph: Proto, nodes: Iterable[Proto]) -> Iterator[Proto]:
    """These nodes, and those of every function that they may call."""
    functions = {function.signature.name: function for function in graph.library.function}
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        named = [each.name for attr in node.attr.values() for each in (attr.func, *attr.list.func)]
        for name in functions.keys() & {node.op, *named}:
            pending += functions.pop(name).node_def
