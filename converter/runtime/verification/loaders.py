"""TensorFlow's two ways to bring a saved graph to life: as objects and functions, or in a session."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

from ...errors import ModelError
from . import graph_edits as edits
from .graph_edits import Proto

Run: TypeAlias = Callable[[Sequence[Any]], Sequence[Any]]

_TABLE_INITIALIZERS = re.compile(r"InitializeTable\w*|LookupTableImport(V2)?")


def tensorflow(module: str = "") -> Any:
    try:
        return importlib.import_module(f"tensorflow{module}")
    except ModuleNotFoundError:
        raise ModelError("running the source model needs TensorFlow; pip install 'tflc[tensorflow]'") from None


class Flat(NamedTuple):
    """A signature's graph with its calls inlined, so that any tensor can be fed or fetched."""

    graph: Proto
    nodes: edits.Nodes
    inputs: dict[str, str]  # tensors, by key
    outputs: dict[str, str]
    captured: dict[str, Any]  # the variables and tables that stand behind placeholders


class Loader(Protocol):
    def flat(self, key: str) -> Flat: ...

    def cut(self, key: str, fed: Mapping[str, int], fetched: Sequence[str]) -> Run:
        """From arrays for the tensors `fed`, which have these dtypes, to the tensors `fetched`."""
        ...

    def reset(self) -> None:
        """Bring back the saved state. Earlier runs become void."""


def _placeholders(fed: Mapping[str, int]) -> dict[str, tuple[str, int]]:
    return {tensor: (f"fed_by_tflc/{re.sub(r'[^A-Za-z0-9_./]', '_', tensor)}", dtype) for tensor, dtype in fed.items()}


def _inlined(graph: Proto, kept: Sequence[str]) -> Proto:
    """The graph optimizer with one job, inlining, as TensorFlow's own freezing uses it."""
    tf = tensorflow()
    if not graph.library.function:
        return graph
    for node in edits.with_functions(graph, graph.node):
        node.attr.pop("_lower_using_switch_merge", None)
    for function in graph.library.function:
        function.attr.pop("api_implements", None)
    meta_graph = tf.compat.v1.MetaGraphDef(graph_def=graph)
    meta_graph.collection_def["train_op"].node_list.value.extend(map(edits.node_of, kept))
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.min_graph_nodes = -1
    config.graph_options.rewrite_options.optimizers.append("function")
    return tensorflow(".python.grappler.tf_optimizer").OptimizeGraph(config, meta_graph)


class ObjectLoader:
    """A TensorFlow 2 SavedModel. A session would miss the variables of a plainly saved Keras 3 model."""

    def __init__(self, folder: Path, meta_graph: Proto) -> None:
        self._folder, self._tags = folder, list(meta_graph.meta_info_def.tags)
        self.reset()

    def reset(self) -> None:
        self._loaded = tensorflow().saved_model.load(str(self._folder), self._tags)
        self._flat: dict[str, Flat] = {}

    def whole(
        self, key: str, inputs: Sequence[tuple[str, str]], outputs: Sequence[tuple[str, str]]
    ) -> tuple[Run, list[Proto]]:
        """The signature just as its users call it, and its nodes. Each input and output has two possible names."""
        tf, function = tensorflow(), self._loaded.signatures[key]
        keywords = [name if name in function.structured_input_signature[1] else other for name, other in inputs]
        results = [name if name in function.structured_outputs else other for name, other in outputs]

        def run(arrays: Sequence[Any]) -> list[Any]:
            given = function(**{name: tf.constant(array) for name, array in zip(keywords, arrays, strict=True)})
            return [given[name].numpy() for name in results]

        graph = function.graph.as_graph_def()
        return run, list(edits.with_functions(graph, graph.node))

    def flat(self, key: str) -> Flat:
        if key not in self._flat:
            function = self._loaded.signatures[key]
            names = [tensor.name for tensor in function.inputs]
            inputs = dict(zip(sorted(function.structured_input_signature[1]), names, strict=False))
            outputs = dict(
                zip(sorted(function.structured_outputs), (each.name for each in function.outputs), strict=True)
            )
            captured = dict(zip(names[len(inputs) :], function.captured_inputs, strict=True))
            graph = _inlined(function.graph.as_graph_def(), [*names, *outputs.values()])
            self._flat[key] = Flat(graph, {node.name: node for node in graph.node}, inputs, outputs, captured)
        return self._flat[key]

    def cut(self, key: str, fed: Mapping[str, int], fetched: Sequence[str]) -> Run:
        tf, flat = tensorflow(), self.flat(key)
        placeholders = _placeholders({**fed, **{name: x.dtype.as_datatype_enum for name, x in flat.captured.items()}})
        graph = edits.excerpt(flat.graph, edits.above(flat.nodes, fetched, placeholders), placeholders)
        elements = [f"{placeholders[name][0]}:0" if name in placeholders else name for name in fetched]

        def imported(*tensors: Any) -> list[Any]:
            values = [*tensors, *map(tf.identity, flat.captured.values())]
            input_map = {f"{name}:0": x for (name, _), x in zip(placeholders.values(), values, strict=True)}
            results = tf.graph_util.import_graph_def(graph, input_map, elements)
            return [x if x.dtype not in (tf.resource, tf.variant) else tf.zeros(0) for x in results]

        function = tf.compat.v1.wrap_function(imported, [tf.TensorSpec(None, dtype) for dtype in fed.values()])
        return lambda arrays: [result.numpy() for result in function(*map(tf.constant, arrays))]


class GraphLoader:
    """A GraphDef, a MetaGraph or a TensorFlow 1 SavedModel. All cuts share one session, and so their variables."""

    def __init__(self, file: Path, meta_graph: Proto, is_saved_model: bool, checkpoint: Path | None) -> None:
        from ...formats.tensorflow.reader import checkpoint_prefix

        tf = tensorflow()
        self._folder = file.parent
        self._meta_graph = tf.compat.v1.MetaGraphDef()
        if meta_graph.ByteSize():  # a bare graph's is empty
            self._meta_graph.ParseFromString(meta_graph.SerializeToString())
        else:
            self._meta_graph.graph_def.ParseFromString(meta_graph.graph_def.SerializeToString())
        saved = file.parent / "variables" / "variables"
        has_saved = is_saved_model and saved.with_suffix(".index").exists()
        self._prefix = checkpoint_prefix(checkpoint) if checkpoint else saved if has_saved else None
        self._graph = self._meta_graph.graph_def
        for node in self._graph.node:
            _as_plain_node(node)
        self._nodes = {node.name: node for node in self._graph.node}
        self.reset()

    def reset(self) -> None:
        self._cuts: list[tuple[Mapping[str, int], Sequence[str]]] = []
        self._session: Any = None

    def flat(self, key: str) -> Flat:
        signature = self._meta_graph.signature_def.get(key)
        inputs, outputs = (
            {name: edits.in_full(info.name) for name, info in infos.items()}
            for infos in ((signature.inputs, signature.outputs) if signature else ({}, {}))
        )
        return Flat(self._graph, self._nodes, inputs, outputs, {})

    def cut(self, key: str, fed: Mapping[str, int], fetched: Sequence[str]) -> Run:
        placeholders = _placeholders(fed)
        feeds = [f"{name}:0" for name, _ in placeholders.values()]
        elements = [f"{placeholders[name][0]}:0" if name in placeholders else name for name in fetched]
        self._cuts.append((fed, fetched))
        if self._session is None or not self._has([*feeds, *elements]):
            self._start()

        def run(arrays: Sequence[Any]) -> list[Any]:
            tf, graph = tensorflow(), self._session.graph
            tensors = map(graph.get_tensor_by_name, elements)
            plain = [x if x.dtype.base_dtype not in (tf.resource, tf.variant) else [] for x in tensors]
            return self._session.run(plain, dict(zip(feeds, arrays, strict=True)))

        return run

    def _has(self, tensors: Sequence[str]) -> bool:
        return {op.name for op in self._session.graph.get_operations()}.issuperset(map(edits.node_of, tensors))

    def _start(self) -> None:
        """Import only what the cuts need: the rest may hold ops that this TensorFlow does not know."""
        tf, loader = tensorflow(), tensorflow(".python.saved_model.loader_impl")
        placeholders = _placeholders({tensor: dtype for fed, _ in self._cuts for tensor, dtype in fed.items()})
        needed = edits.above(self._nodes, [tensor for _, fetched in self._cuts for tensor in fetched], placeholders)
        restorer, file_name = self._restorer(needed)
        initializers = self._initializers(needed)
        kept = [*needed, *edits.above(self._nodes, [*initializers, *filter(None, [restorer])], placeholders)]
        with tf.Graph().as_default() as graph:
            tf.graph_util.import_graph_def(edits.excerpt(self._graph, kept, placeholders), name="")
            config = tf.compat.v1.ConfigProto()
            config.graph_options.rewrite_options.disable_meta_optimizer = True
            session = self._session = tf.compat.v1.Session(graph=graph, config=config)
            if restorer:
                session.run(restorer, {file_name: str(self._prefix)})
            elif self._prefix:
                self._restore_by_name(self._variables(needed))
            assets = loader.get_asset_tensors(str(self._folder), self._meta_graph)
            session.run(initializers, {name: path for name, path in assets.items() if edits.node_of(name) in kept})

    def _variables(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if self._nodes[name].op in ("Variable", "VariableV2", "VarHandleOp")]

    def _restorer(self, needed: Sequence[str]) -> tuple[str | None, str]:
        """The op that restores the variables, and the tensor that names their file. None if names will do."""
        saver = self._meta_graph.saver_def
        if self._prefix is None:
            return None, ""
        if saver.restore_op_name:
            return saver.restore_op_name, saver.filename_tensor_name
        saved = tensorflow().train.load_checkpoint(str(self._prefix))
        if all(map(saved.has_tensor, self._variables(needed))):
            return None, ""
        restorer = next((name for name in self._nodes if name.endswith("/restore_all")), None)
        return restorer, f"{str(restorer).removesuffix('restore_all')}Const:0"

    def _restore_by_name(self, variables: Sequence[str]) -> None:
        tf = tensorflow()
        saved = tf.train.load_checkpoint(str(self._prefix))
        for name in variables:
            variable, value = self._session.graph.get_tensor_by_name(f"{name}:0"), saved.get_tensor(name)
            if variable.dtype == tf.resource:
                self._session.run(tf.raw_ops.AssignVariableOp(resource=variable, value=value))
            else:
                self._session.run(tf.raw_ops.Assign(ref=variable, value=value, validate_shape=False).op)

    def _initializers(self, needed: Sequence[str]) -> list[str]:
        signatures, collections = self._meta_graph.signature_def, self._meta_graph.collection_def
        if "__saved_model_init_op" in signatures:
            return [edits.node_of(info.name) for info in signatures["__saved_model_init_op"].outputs.values()]
        for key in ("saved_model_main_op", "legacy_init_op"):
            if key in collections:
                return list(map(edits.node_of, collections[key].node_list.value))
        used = set(needed)
        found = [
            name
            for name, node in self._nodes.items()
            if _TABLE_INITIALIZERS.fullmatch(node.op) and edits.node_of(node.input[0]) in used and name not in used
        ]
        for name in found:
            self._find_vocabulary(self._nodes[name])
        return [
            name for name in found if all(self._nodes[n].op != "RestoreV2" for n in edits.above(self._nodes, [name]))
        ]

    def _find_vocabulary(self, initializer: Proto) -> None:
        """A bare graph has the path of the machine that made it. The file came with the model."""
        source = self._nodes[edits.node_of(initializer.input[1])]
        if "FromTextFile" in initializer.op and source.op == "Const":
            paths = source.attr["value"].tensor.string_val
            name = re.split(r"[/\\]", paths[0].decode(errors="replace"))[-1]
            in_assets = self._folder / "assets" / name
            paths[0] = bytes(in_assets if in_assets.is_file() else self._folder / name)


def _as_plain_node(node: Proto) -> None:
    """A function's arguments and results, where a graph was dumped with them."""
    if node.op in ("_Arg", "_Retval"):
        dtype = node.attr["T"].type
        node.ClearField("attr")
        node.attr["dtype" if node.op == "_Arg" else "T"].type = dtype
        node.op = "Placeholder" if node.op == "_Arg" else "Identity"
