"""Telling a bare graph's results from what training left in it."""

from __future__ import annotations

import re
from collections.abc import Collection

from .library import Library
from .nodes import PLACEHOLDERS, Graph, Node, Tensor, origin, schedule

PIPELINE_READERS = re.compile(r"IteratorGetNext(Sync)?|QueueDequeue(Many|UpTo)?(V2)?")
"""The ops through which training data enters a graph."""

_OBSERVERS = re.compile(r".*Summary(V2)?|Write.*|Print(V2)?")
_LEFTOVERS = re.compile(
    r"Assert|NoOp|Assign.*|(Resource)?(Sparse)?Apply.*|(Resource)?Scatter(?!Nd$).*|Save.*|Restore.*|MergeV2Checkpoints"
    r"|ShardedFile.*|Queue.*|.*Queue(V2)?|.*Iterator.*|.*Dataset(V\d)?|Is(Variable)?Initialized|VarIsInitializedOp"
    r"|InitializeTable.*|LookupTableImportV2|TensorArray(Write|Scatter|Close|Size)?V\d|Switch|LoopCond"
)
_GRADIENT_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/")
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
    for node in schedule(graph, graph):
        sources = [name for name, _ in node.inputs]
        if not _is_bystander(node):
            read.update(sources, () if node.op == "NoOp" else node.controls)
        is_input = node.op in PLACEHOLDERS or node.op == "PlaceholderWithDefault" or PIPELINE_READERS.fullmatch(node.op)
        if node.name not in above_cuts and (is_input or (node.op not in _MEASURES and not fed.isdisjoint(sources))):
            fed.add(node.name)
        depth = max([loop_depth.get(name, 0) for name in node.sources], default=0)
        loop_depth[node.name] = depth + (node.op == "Enter") - (node.op == "Exit")
    ends = [
        node
        for node in graph.values()
        if node.name not in read and node.inputs and not loop_depth[node.name] and not _is_leftover(graph, node)
    ]
    ends = [node for node in ends if node.name in fed] or ends
    # A loop returns its counter too, so its own outputs count only where there is nothing else.
    ends = [node for node in ends if graph[origin(graph, (node.name, 0))[0]].op != "Exit"] or ends
    return [(node.name, index) for node in ends for index in range(_result_count(node, library))]


def argument_index(node: Node) -> int:
    return node.proto.attr["index"].i if "index" in node.proto.attr else 0


def _is_bystander(node: Node) -> bool:
    """Whether the node only watches or differentiates the model."""
    return bool(_OBSERVERS.fullmatch(node.op) or _GRADIENT_SCOPE.search(node.name))


def _is_leftover(graph: Graph, node: Node) -> bool:
    copied = graph[origin(graph, (node.name, 0))[0]]
    is_pivot = copied.op == "Switch"
    is_idle = node.op == "Identity" and not copied.inputs and copied.op not in PLACEHOLDERS
    return is_pivot or is_idle or _is_bystander(node) or bool(_LEFTOVERS.fullmatch(node.op))


def _result_count(node: Node, library: Library) -> int:
    """The further outputs of these ops serve gradients and control flow."""
    is_single = node.op.startswith("FusedBatchNorm") or node.op.endswith("WithLogits") or node.op == "Merge"
    return 1 if is_single or node.proto is None else len(library.describe(node).results)
