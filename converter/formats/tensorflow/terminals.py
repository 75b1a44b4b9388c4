"""Telling a bare graph's results from what training left in it."""

from __future__ import annotations

import re
from collections.abc import Collection

from .library import Library
from .nodes import VARIABLES, Graph, Node, Tensor, is_entrance, schedule

_OBSERVERS = re.compile(r".*Summary(V2)?|Write.*|Print(V2)?")
_LEFTOVERS = re.compile(
    r"Assert|NoOp|Assign.*|(Resource)?(Sparse)?Apply.*|(Resource)?Scatter(?!Nd$).*|Save.*|Restore.*|MergeV2Checkpoints"
    r"|ShardedFile.*|Queue.*|.*Queue(V2)?|.*Iterator.*|.*Dataset(V\d)?|Is(Variable)?Initialized|VarIsInitializedOp"
    r"|InitializeTable.*|LookupTableImportV2|TensorArray(Write|Scatter|Close|Size)?V\d|Switch|_SwitchN|LoopCond"
)
_GRADIENT_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/")
_STORED = VARIABLES | {"Const", "PlaceholderWithDefault"}
_MEASURES = frozenset(["Shape", "ShapeN", "Size", "Rank"])


def terminal_tensors(graph: Graph, library: Library, cuts: Collection[Tensor]) -> list[Tensor]:
    """The results that nothing reads, and that depend on the elements of an input. In file order."""
    returned = [node for node in graph.values() if node.proto is not None and node.proto.op == "_Retval"]
    if returned:
        return [(node.name, 0) for node in sorted(returned, key=argument_index)]
    cut_nodes = {name for name, _ in cuts}
    above_cuts = {node.name for node in schedule(graph, cut_nodes)}
    read: set[str] = set()
    fed: set[str] = set(cut_nodes)
    loop_depth: dict[str, int] = {}
    copied: dict[str, Node] = {}  # for each node, the one whose value it has
    for node in schedule(graph, graph):
        sources = [name for name, _ in node.inputs]
        copied[node.name] = copied[sources[0]] if node.op == "Identity" and sources else node
        if not _is_bystander(node):
            read.update(sources, () if node.op == "NoOp" else node.controls)
        is_computed = node.op not in _MEASURES and not fed.isdisjoint(sources)
        if node.name not in above_cuts and (is_entrance(node) or is_computed):
            fed.add(node.name)
        depth = max([loop_depth.get(name, 0) for name in node.sources], default=0)
        loop_depth[node.name] = depth + (node.op == "Enter") - (node.op == "Exit")
    ends = [
        node
        for node in graph.values()
        if node.name not in read
        and node.inputs
        and not loop_depth[node.name]
        and not _is_leftover(node, copied[node.name])
    ]
    # A loop returns all that it carries, its counter too. Where some of that is read, the rest is not a result.
    read_loops = {_loop_of(graph, graph[name]) for name in read} - {None}
    ends = [node for node in ends if _loop_of(graph, node) not in read_loops]
    ends = [node for node in ends if node.name in fed] or ends
    return [(node.name, index) for node in ends for index in range(_result_count(node, library))]


def argument_index(node: Node) -> int:
    return node.proto.attr["index"].i if "index" in node.proto.attr else 0


def _loop_of(graph: Graph, node: Node) -> Tensor | None:
    """For an Exit, the condition of its loop."""
    switch = graph[node.inputs[0][0]] if node.op == "Exit" and node.inputs else None
    return switch.inputs[-1] if switch and switch.inputs else None


def _is_bystander(node: Node) -> bool:
    """Whether the node only watches or differentiates the model."""
    return bool(_OBSERVERS.fullmatch(node.op) or _GRADIENT_SCOPE.search(node.name))


def _is_leftover(node: Node, copied: Node) -> bool:
    is_pivot = copied.op in ("Switch", "_SwitchN")
    is_idle = node.op == "Identity" and copied.op in _STORED
    return is_pivot or is_idle or _is_bystander(node) or bool(_LEFTOVERS.fullmatch(node.op))


def _result_count(node: Node, library: Library) -> int:
    """The further outputs of these ops serve gradients and control flow."""
    is_single = node.op.startswith("FusedBatchNorm") or node.op.endswith("WithLogits") or node.op == "Merge"
    return 1 if is_single or node.proto is None else len(library.describe(node).results)
