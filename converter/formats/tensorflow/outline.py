"""What a stored graph shows without being imported, for one that cannot be until its owner says more."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ...ir import TensorType, tensor_type
from .files import find_model_file, parse_model
from .library import Library
from .nodes import Graph, Tensor, is_entrance, reachable, read_nodes, spell_tensor
from .selection import Selection
from .signatures import DEFAULT_KEY, Declared, choose_meta_graph, choose_signatures
from .terminals import terminal_tensors


class Outline(NamedTuple):
    signatures: dict[str, tuple[dict[str, TensorType], dict[str, TensorType]]]  # inputs and outputs, by key
    op_counts: Counter[str]


def outline(path: Path, selection: Selection) -> Outline:
    meta_graph = choose_meta_graph(parse_model(find_model_file(path)), selection.tags)
    library = Library(meta_graph.graph_def, meta_graph.meta_info_def.stripped_op_list.op)
    graph = read_nodes(meta_graph.graph_def.node, Graph())

    def types(tensors: dict[str, Tensor]) -> dict[str, TensorType]:
        found = {}
        for key, (name, index) in tensors.items():
            if results := library.describe(graph[name]).results[index:]:
                found[key] = tensor_type(results[0].dtype, library.declared_shape(graph[name], index).dims)
        return found

    declared = choose_signatures(meta_graph, graph, library, selection.signatures, []) or [_likely(graph, library)]
    nodes = [*meta_graph.graph_def.node, *(n for each in meta_graph.graph_def.library.function for n in each.node_def)]
    return Outline(
        {each.key: (types(each.inputs), types(each.outputs)) for each in declared},
        Counter(f"tf.{node.op}" for node in nodes if node.op != "Const"),
    )


def _likely(graph: Graph, library: Library) -> Declared:
    outputs = terminal_tensors(graph, library, ())
    needed = reachable(graph, [name for name, _ in outputs])
    inputs = {name: (name, 0) for name, node in graph.items() if name in needed and is_entrance(node)}
    return Declared(DEFAULT_KEY, inputs, {spell_tensor(tensor): tensor for tensor in outputs}, {})
