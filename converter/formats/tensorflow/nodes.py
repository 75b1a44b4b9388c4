"""TensorFlow's graph as it is stored: named nodes with data and control edges. Cuts and loops are found here."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from ....schemas.tensorflow import Proto
from ...errors import ModelError

Tensor: TypeAlias = tuple[str, int]
"""A node's name, and the index of one of its outputs."""

# The nodes that the reader adds. They have no proto.
FORWARD = "<forward>"  # its outputs are its inputs
ARGUMENT = "<argument>"  # of a function or a loop
CONSTANT = "<constant>"  # holds a Constant
IF, WHILE = "<if>", "<while>"  # each holds two Regions
CASE = "<case>"  # holds a Region for each branch

PLACEHOLDERS = frozenset(["Placeholder", "PlaceholderV2", "_Arg"])
_PIPELINE_READERS = frozenset(
    [
        "IteratorGetNext", "IteratorGetNextSync", "QueueDequeue", "QueueDequeueV2", "QueueDequeueMany",
        "QueueDequeueManyV2", "QueueDequeueUpTo", "QueueDequeueUpToV2",
    ]
)  # fmt: skip
REFERENCE_VARIABLES = frozenset(["Variable", "VariableV2"])
VARIABLES = REFERENCE_VARIABLES | {"VarHandleOp"}

# Old ops that differ from a current one only in how they pass a handle, or in name.
CURRENT_OPS = {
    **{f"Ref{op}": op for op in ("Enter", "Exit", "Merge", "NextIteration", "Switch")},
    **{
        op: f"{op}V2"
        for op in (
            "HashTable", "InitializeTable", "InitializeTableFromTextFile", "LookupTableFind", "LookupTableImport",
            "LookupTableSize",
        )
    },
    "_Retval": "Identity",
    "ControlTrigger": "NoOp",
}  # fmt: skip


class Node(NamedTuple):
    name: str
    op: str
    inputs: Sequence[Tensor] = ()
    controls: Sequence[str] = ()
    proto: Proto = None
    holds: Any = None

    @property
    def sources(self) -> list[str]:
        """The nodes that must run first."""
        return [*[name for name, _ in self.inputs], *self.controls]

    def forwarding(self, inputs: Sequence[Tensor]) -> Node:
        return Node(self.name, FORWARD, inputs, self.controls)


class Graph(dict[str, Node]):
    """Nodes by name, in the file's order. An edge to a missing node is an error only when it is followed."""

    def __missing__(self, name: str) -> Node:
        user = next((f"node {node.name!r}" for node in self.values() if name in node.sources), "the model")
        raise damaged(f"{user} refers to {name!r}, which is not in the graph")

    def add(self, node: Node) -> Tensor:
        self[node.name] = node
        return node.name, 0


class Region(NamedTuple):
    """A part of a graph that runs as a unit: a signature, a function, a branch, or a loop's condition or body."""

    arguments: Sequence[str]
    results: Sequence[Tensor]
    controls: Sequence[str] = ()

    @property
    def roots(self) -> list[str]:
        return [*[name for name, _ in self.results], *self.controls]


def damaged(cause: str) -> ModelError:
    return ModelError(f"the graph is damaged: {cause}; export the model again")


def is_entrance(node: Node) -> bool:
    """Whether the node's values come from outside the model: from a caller, or from a training pipeline."""
    return node.op in PLACEHOLDERS or node.op in _PIPELINE_READERS


def parse_tensor(text: str) -> Tensor:
    name, colon, index = text.rpartition(":")
    return (name, int(index)) if colon and index.isdecimal() and len(index) < 10 else (text, 0)


def spell_tensor(tensor: Tensor) -> str:
    name, index = tensor
    return f"{name}:{index}" if index else name


def read_nodes(protos: Iterable[Proto], graph: Graph) -> Graph:
    """Add NodeDefs to `graph`. The inputs of a function's nodes keep their output's name: ("node:output", index)."""
    for proto in protos:
        name, op, inputs, controls = proto.name, proto.op, [], []
        for text in proto.input[:]:
            if text.startswith("^"):
                controls.append(text[1:])
            else:
                inputs.append(parse_tensor(text))
        if not op.isprintable():
            raise damaged(f"node {name!r} has the op {op!r}")
        if name in graph:
            raise damaged(f"two nodes are named {name!r}")
        graph[name] = Node(name, CURRENT_OPS.get(op) or op, inputs, controls, proto)
    return graph


def origin(graph: Graph, tensor: Tensor) -> Tensor:
    """The tensor of which this one is a plain copy."""
    for _ in range(len(graph) + 1):
        node = graph[tensor[0]]
        if node.op not in (FORWARD, "Identity", "IdentityN") or tensor[1] >= len(node.inputs):
            return tensor
        tensor = node.inputs[tensor[1]]
    raise _cycle(tensor[0])


def reachable(graph: Graph, roots: Iterable[str], done: Container[str] = ()) -> dict[str, list[str]]:
    """The nodes that `roots` need, short of those in `done`, each with its sources."""
    found: dict[str, list[str]] = {}
    pending = list(roots)
    while pending:
        name = pending.pop()
        if name not in found and name not in done:
            sources = found[name] = graph[name].sources
            pending += sources
    return found


def positions(graph: Graph) -> dict[str, int]:
    return {name: position for position, name in enumerate(graph)}


def schedule(
    graph: Graph, roots: Iterable[str], done: Container[str] = (), position: dict[str, int] | None = None
) -> list[Node]:
    """The reachable nodes, each after its sources, and otherwise in the file's order. Loops' back edges aside."""
    waiting = reachable(graph, roots, done)
    ordered: list[Node] = []
    entered: set[str] = set()
    pending = sorted(waiting, key=(position or positions(graph)).__getitem__, reverse=True)
    while pending:
        name = pending[-1]
        if name in waiting:
            node = graph[name]
            first = [source for source in waiting[name] if source in waiting]
            if first and node.op == "Merge":
                first = [source for source in first if graph[source].op != "NextIteration"]
            if first:
                if name in entered:
                    raise _cycle(name)
                entered.add(name)
                pending += reversed(first)
                continue
            del waiting[name]
            ordered.append(node)
        pending.pop()
    return ordered


def _cycle(name: str) -> ModelError:
    return damaged(f"node {name!r} is in a cycle, so it depends on itself")
