"""From a path to a module."""

from __future__ import annotations

import re
from pathlib import Path

from ....schemas.tensorflow import Proto, message_class
from ...errors import ModelError, UsageError
from ...ir import Constant, Function, Module
from ..names import UniqueNames
from .entry_points import import_entry_points
from .files import StoredModel, find_model_file, keras_suffix, parse_model, parse_op_def
from .importer import Importer
from .initializer import bind_assets, import_initializer
from .library import Library
from .nodes import Graph, read_nodes
from .selection import Selection, Source
from .signatures import choose_meta_graph, choose_signatures
from .variables import Variables


def read_model(path: Path, selection: Selection) -> Source:
    """Read a SavedModel, a GraphDef, a MetaGraph or a Keras file. Large constants are loaded later, on demand."""
    try:
        file = find_model_file(path)
        suffix = keras_suffix(file)
        return _read_keras_file(file, suffix, selection) if suffix else _read_graph(file, selection)
    except OSError as error:
        raise ModelError(f"cannot read {str(error.filename or path)!r}: {error.strerror}") from None


def _read_keras_file(file: Path, suffix: str, selection: Selection) -> Source:
    import tempfile

    from .keras import export_keras_file

    if selection.checkpoint is not None:
        raise UsageError("a Keras file holds its own weights; leave out --checkpoint")
    with tempfile.TemporaryDirectory() as scratch:
        keys = export_keras_file(file, suffix, Path(scratch), selection.allow_python_code)
        module, notes, _ = _read_graph(find_model_file(Path(scratch)), selection._replace(keys=keys))
        for name, saved in module.variables.items():  # before their files go
            module.variables[name] = Constant(saved.dtype, saved.shape, saved.load())
    return Source(module, notes, [file])


def checkpoint_prefix(path: Path) -> Path:
    """A shell completes a prefix to one of its files."""
    is_member = path.suffix in (".index", ".meta") or path.suffix.startswith(".data-")
    prefix = path.with_suffix("") if is_member else path
    if not Path(f"{prefix}.index").exists():
        found = sorted(path.glob("*.index")) if path.is_dir() else sorted(path.parent.glob("*.index"))
        advice = f"use --checkpoint {found[-1].with_suffix('')}" if found else "check the path"
        raise ModelError(f"{str(path)!r} is not a checkpoint's prefix: {prefix}.index does not exist; {advice}")
    return prefix


def read_graph_def(graph_def: Proto, file: Path, selection: Selection) -> Source:
    """Read a GraphDef that `file` holds in some other form."""
    meta_graph = message_class("tensorflow.MetaGraphDef")(graph_def=graph_def)
    return _read_graph(file, selection, StoredModel(file, [meta_graph], is_saved_model=False))


def _read_graph(file: Path, selection: Selection, model: StoredModel | None = None) -> Source:
    model = model or parse_model(file)
    meta_graph = choose_meta_graph(model, selection.tags)
    prefix = file.parent / "variables" / "variables"
    if selection.checkpoint is not None:
        prefix = checkpoint_prefix(selection.checkpoint)
    elif not model.is_saved_model or not (meta_graph.HasField("saver_def") or prefix.with_suffix(".index").exists()):
        prefix = None
    notes: list[str] = []
    extra_ops = [*meta_graph.meta_info_def.stripped_op_list.op, *map(parse_op_def, selection.op_defs)]
    library = Library(meta_graph.graph_def, extra_ops)
    graph = read_nodes(meta_graph.graph_def.node, Graph())
    signatures = choose_signatures(meta_graph, graph, library, selection.signatures, notes)
    if selection.keys is not None:
        signatures = [signatures[0].renamed(*selection.keys)]
    if not signatures and not selection.outputs and meta_graph.object_graph_def.nodes:
        raise ModelError(
            f"{str(file)!r} has no signatures; export it again with tf.saved_model.save(..., signatures=...)"
        )
    variables = Variables(graph, library, meta_graph, prefix)
    bind_assets(graph, meta_graph, file, variables)

    is_as_saved = model.is_saved_model and all(each.shape is None for each in selection.inputs)
    importer = Importer(library, variables, is_as_saved, file.stat().st_size if file.is_file() else 0)
    import_entry_points(importer, graph, signatures, selection, notes)
    importer.import_reached_functions()
    initializer = import_initializer(importer, graph, meta_graph, file)
    if initializer is not None:
        importer.module.add(initializer)
        importer.import_reached_functions()
    _bind_variables(importer.module, variables, initializer)
    _hide_folders(importer.module, variables)
    importer.module.assets = {constant.load().item(): path for constant, path in variables.assets.items()}
    return Source(importer.module, notes, [] if selection.is_scratch else [file, *variables.files])


def _hide_folders(module: Module, variables: Variables) -> None:
    """TensorFlow names a table after the path that its file had when the model was exported."""
    names, shortened = UniqueNames(), {}
    for op in module.walk() if variables.assets else ():
        name = op.attrs.get("shared_name")
        if "HashTable" in op.name and isinstance(name, str) and name.startswith("hash_table_"):
            if name not in shortened:
                shortened[name] = names.claim(re.sub(r"(?<=^hash_table_).*[/\\]", "", name))
            op.attrs["shared_name"] = shortened[name]


def _bind_variables(module: Module, variables: Variables, initializer: Function | None) -> None:
    assigned = {
        handle.attrs.get("shared_name")
        for op in (initializer.body.walk() if initializer else ())
        if op.name == "tf.AssignVariableOp" and (handle := op.operands[0].op)
    }
    for name in variables.used:
        if name in variables.values:
            module.variables[name] = variables.values[name]
        elif name not in assigned:
            raise variables.missing(name)
