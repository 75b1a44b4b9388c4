"""What runs once when a model is loaded: filling its tables and unsaved variables, often from asset files."""

from __future__ import annotations

from pathlib import Path, PurePath

from google.protobuf.message import DecodeError

from ....schemas.tensorflow import Proto, message_class
from ...errors import ModelError
from ...ir import Constant, Function
from ...ir.types import RESOURCE, STRING
from .attributes import read_text, string_constant
from .calls import flatten, short_name
from .importer import Importer
from .library import constant_of
from .nodes import (
    CONSTANT,
    FORWARD,
    PLACEHOLDERS,
    VARIABLES,
    Graph,
    Node,
    Region,
    Tensor,
    damaged,
    origin,
    parse_tensor,
    reachable,
)  # fmt: skip
from .variables import Variables

INIT_SIGNATURE = "__saved_model_init_op"

_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_TABLE_INITIALIZERS = ("InitializeTableV2", "InitializeTableFromTextFileV2", "LookupTableImportV2")


def bind_assets(graph: Graph, meta_graph: Proto, file: Path, variables: Variables) -> None:
    """Make each asset's tensor a constant that holds its path within the model."""
    declared = list(meta_graph.asset_file_def)
    if not declared and "saved_model_assets" in meta_graph.collection_def:
        packed = meta_graph.collection_def["saved_model_assets"].any_list.value
        try:
            declared = [message_class("tensorflow.AssetFileDef").FromString(asset.value) for asset in packed]
        except DecodeError:
            raise damaged("its list of assets cannot be decoded") from None
    if not declared:
        return
    for asset in declared:
        name, _ = parse_tensor(asset.tensor_info.name)
        graph[name] = Node(name, CONSTANT, holds=_asset(file, "assets", asset.filename, variables))
    # TF2 passes each path through a variable that is not saved.
    for node in list(graph.values()):
        if node.op == "AssignVariableOp" and len(node.inputs) == 2:
            target, value = (graph[name] for name, _ in node.inputs)
            if target.op in VARIABLES and value.op == CONSTANT:
                variables.values[variables.name(target)] = value.holds
                graph[node.name] = node.forwarding(())


def _asset(model_file: Path, subfolder: str, name: str, variables: Variables) -> Constant:
    folder = model_file.parent.resolve()
    path = folder / subfolder / name
    if "\0" in name or not _is_inside(path, folder, model_file):
        raise ModelError(
            f"the model names the file {name!r}, which is outside its folder {str(model_file.parent)!r}; "
            "export it with its assets"
        )
    constant = string_constant(path.relative_to(folder).as_posix())  # no output should tell where the model lay
    variables.assets[constant] = model_file.parent / path.relative_to(folder)
    return constant


def _is_inside(path: Path, folder: Path, model_file: Path) -> bool:
    """A download cache links every file of a model into one store, so a link may lead where the graph's own does."""
    if ".." in path.parts or not path.is_relative_to(folder):
        return False
    return path.resolve().is_relative_to(folder) or path.resolve().parent == model_file.resolve().parent


def import_initializer(importer: Importer, graph: Graph, meta_graph: Proto, file: Path) -> Function | None:
    """The steps that set up what the functions imported so far use, if there are any."""
    variables = importer.variables
    roots = _init_ops(graph, meta_graph)
    if not variables.table_imports and all(graph[name].op == "NoOp" for name in reachable(graph, roots)):
        return None
    graph = Graph(graph)
    for index, (node, table, entries) in enumerate(variables.table_imports):
        name = f"{table[0]}:restore {index}"
        saved = [Node(f"{name} {entry.key}", CONSTANT, holds=variables.load(entry)) for entry in entries]
        graph.add(node._replace(name=name, inputs=[table, *map(graph.add, saved)], controls=()))
        roots.insert(0, name)
    steps = _steps_in_use(importer, graph, roots)
    if not steps:
        return None
    graph, _ = flatten(graph, importer.library, steps)
    for name in reachable(graph, steps):
        node = graph[name]
        if node.op == "InitializeTableFromTextFileV2" and len(node.inputs) == 2:
            path = Node(f"{name}:file", CONSTANT, holds=_text_file(graph, node, file, variables))
            graph[name] = node._replace(inputs=[node.inputs[0], graph.add(path)])
        elif node.op in PLACEHOLDERS:
            raise ModelError(f"loading the model needs placeholder {name!r}, which nothing feeds; export it again")
    return Function(INIT_SIGNATURE, importer.block(graph, Region((), (), steps), ()), is_initializer=True)


def _init_ops(graph: Graph, meta_graph: Proto) -> list[str]:
    if INIT_SIGNATURE in meta_graph.signature_def:
        return [parse_tensor(info.name)[0] for info in meta_graph.signature_def[INIT_SIGNATURE].outputs.values()]
    collections = meta_graph.collection_def
    for key in (*_INIT_COLLECTIONS, "table_initializer"):
        if key in collections:
            return [parse_tensor(name)[0] for name in collections[key].node_list.value]
    if "init_all_tables" in graph:
        return ["init_all_tables"]
    # Nothing names the initializers of a bare graph. They are the table writes that no request feeds.
    found = [node.name for node in graph.values() if node.op in _TABLE_INITIALIZERS]
    fed = PLACEHOLDERS | {"RestoreV2"}
    return [name for name in found if all(graph[source].op not in fed for source in reachable(graph, [name]))]


def _steps_in_use(importer: Importer, graph: Graph, roots: list[str]) -> list[str]:
    """Split the init op into its steps, and leave out those that only touch tables and variables that are unused."""
    in_use: set[object] = set()
    for op in importer.module.walk():
        if any(result.dtype is RESOURCE for result in op.results):
            in_use |= {op.location, op.attrs.get("shared_name") or op.location}
    steps: dict[str, set[object]] = {}
    seen, pending = set(), roots[::-1]
    while pending:
        node = graph[pending.pop()]
        if node.name not in seen:
            seen.add(node.name)
            if node.op in ("NoOp", FORWARD):
                pending += reversed(node.controls)
            else:
                sources = map(graph.__getitem__, reachable(graph, [node.name]))
                steps[node.name] = {name for source in sources for name in _resource_names(importer, source)}
    kept: set[str] = set()
    while more := [name for name, touched in steps.items() if name not in kept and (touched & in_use or not touched)]:
        kept.update(more)
        in_use.update(*[steps[name] for name in more])
    return [name for name in steps if name in kept]


def _resource_names(importer: Importer, node: Node) -> list[object]:
    if node.op in VARIABLES:
        return [importer.variables.name(node)]
    if node.proto is None or node.op == "Const":
        return []
    description = importer.library.describe(node)
    if all(result.dtype is not RESOURCE for result in description.results):
        return []
    return [short_name(node.name), description.attrs.get("shared_name") or node.name]


def _text_file(graph: Graph, reader: Node, file: Path, variables: Variables) -> Constant:
    source = _source(graph, reader.inputs[1])
    if source.op == "ReadVariableOp" and source.inputs:
        source = _source(graph, source.inputs[0])
    if source.op in VARIABLES and variables.values.get(variables.name(source)) in variables.assets:
        return variables.values[variables.name(source)]
    if source.op == CONSTANT:
        return source.holds
    constant = constant_of(source) if source.op == "Const" else None
    if constant is None or constant.dtype is not STRING or constant.size != 1:
        raise ModelError(
            f"node {reader.name!r} fills a table from a file whose name is not a constant; export that file as an asset"
        )
    # The path is one on the machine that made the graph. Only a file that came with the model is read.
    name = PurePath(read_text(constant.load().item()).replace("\\", "/")).name
    for subfolder in ("assets", ""):
        if (file.parent / subfolder / name).is_file():
            return _asset(file, subfolder, name, variables)
    raise ModelError(
        f"node {reader.name!r} fills a table from the file {name!r}; put that file in {str(file.parent)!r}"
    )


def _source(graph: Graph, tensor: Tensor) -> Node:
    return graph[origin(graph, tensor)[0]]
