"""Saved state. Savers can rename keys, so each is traced through the restore op, or else the object graph."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from ....schemas.tensorflow import Proto, message_class
from ...errors import ModelError
from ...ir import Constant, ShapeAttr
from ...ir.dims import spell
from ...ir.inference import may_equal
from ...ir.types import STRING
from .attributes import read_text
from .calls import flatten
from .checkpoint import Checkpoint
from .library import CALLS, Library, constant_of
from .nodes import REFERENCE_VARIABLES, VARIABLES, Graph, Node, Tensor, damaged, origin, parse_tensor, reachable

_WRITERS = {"Assign": 2, "AssignVariableOp": 2, "LookupTableImportV2": 3}
"""The ops with which a saver restores state, and how many inputs each has."""

_OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_SLICE = re.compile(r"(?:\d+ )+((?:-|\d+,\d+)(?::(?:-|\d+,\d+))*)")


class _Entry(NamedTuple):
    key: str
    part: str  # of a partitioned variable: the whole shape, then "start,length" or "-" for each axis


class Variables:
    """Gives each variable a name of its own, and finds its saved value."""

    def __init__(self, graph: Graph, library: Library, meta_graph: Proto = None, prefix: Path | None = None) -> None:
        restore_op = parse_tensor(meta_graph.saver_def.restore_op_name)[0] if meta_graph else ""
        self.values: dict[str, Constant] = {}
        self.assets: dict[Constant, Path] = {}  # the only files that an op may read, by the constants that name them
        self.used: dict[str, Node] = {}
        self.table_imports: list[tuple[Node, Tensor, list[_Entry]]] = []
        self._graph = graph
        self._library = library
        self._meta_graph = meta_graph
        self._prefix = prefix
        self._checkpoint: Checkpoint | None = None
        self._has_saver = bool(restore_op)
        self._entries: dict[str, list[_Entry]] = {}
        self._shared: dict[tuple[str, str], str] = {}
        self._listed: dict[Tensor, list[str]] = {}
        if prefix is not None:
            self._trace(graph, [restore_op] if restore_op else [n.name for n in graph.values() if n.op in _WRITERS])

    @property
    def files(self) -> list[Path]:
        files = list(self.assets.values())
        if self._checkpoint and self._prefix:
            starts = f"{self._prefix.name}.index", f"{self._prefix.name}.data-"
            files += sorted(file for file in self._prefix.parent.iterdir() if file.name.startswith(starts))
        return files

    def name(self, node: Node) -> str:
        """Nodes that share a name stand for one variable, unless each is restored by itself."""
        if node.name in self._entries:
            return node.name
        attrs = self._library.describe(node).attrs
        if not attrs["shared_name"]:
            return node.name
        return self._shared.setdefault((attrs["container"], attrs["shared_name"]), node.name)

    def use(self, node: Node) -> str:
        name = self.name(node)
        if name not in self.used:
            self.used[name] = node
            if entry := self._entry(name):
                self.values[name] = self._checked(node, entry)
        return name

    def shape(self, node: Node) -> ShapeAttr:
        shape = self._library.describe(node).attrs["shape"]
        if node.op in REFERENCE_VARIABLES and shape.dims == ():  # old graphs spell an unknown rank so
            saved = self.values.get(self.name(node))
            return ShapeAttr(saved.shape) if saved else shape
        return shape

    def missing(self, name: str) -> ModelError:
        if self._prefix is None:
            return ModelError(
                f"variable {name!r} has no value, because the graph is not frozen; "
                "give its checkpoint with --checkpoint PREFIX"
            )
        return ModelError(
            f"variable {name!r} is not restored from the checkpoint {str(self._prefix)!r}, and nothing initializes it; "
            "use the checkpoint that was saved with this graph, or export the model again"
        )

    def load(self, entry: _Entry) -> Constant:
        whole = self._open().tensor(entry.key)
        if not entry.part:
            return whole
        match = _SLICE.fullmatch(entry.part)
        spans = [span.split(",") for span in match[1].split(":")] if match else []
        box = [slice(None) if span == ["-"] else slice(int(span[0]), sum(map(int, span))) for span in spans]
        if len(box) != len(whole.shape):
            raise damaged(f"{entry.part!r} is not a slice of {entry.key!r}")
        shape = tuple(len(range(size)[span]) for size, span in zip(whole.shape, box, strict=True))
        return Constant.derived(whole.dtype, shape, lambda array: array[tuple(box)].copy(), whole)

    def _open(self) -> Checkpoint:
        assert self._prefix is not None
        self._checkpoint = self._checkpoint or Checkpoint(self._prefix)
        return self._checkpoint

    def _entry(self, name: str) -> _Entry | None:
        entries = self._entries.get(name, [])
        if self._prefix is None:
            return None
        if self._has_saver:
            return entries[0] if entries else self._captured.get(name)
        # A bare graph does not say which of its savers wrote the checkpoint. The default one uses the nodes' names.
        saved = [entry for entry in dict.fromkeys(entries or [_Entry(name, "")]) if entry.key in self._open()]
        if len(saved) > 1 and _Entry(name, "") not in saved:
            keys = " and ".join(repr(entry.key) for entry in saved)
            raise ModelError(f"variable {name!r} is restored from both {keys}; give the .meta file, not the GraphDef")
        return min(saved, key=lambda entry: entry.key != name, default=None)

    @cached_property
    def _captured(self) -> dict[str, _Entry]:
        """The keys of the variables that calls capture. A plain save of Keras 3 restores only copies of them."""
        functions = self._meta_graph.object_graph_def.concrete_functions
        if not functions or _OBJECT_GRAPH_KEY not in self._open():
            return {}
        try:
            data = self._open().tensor(_OBJECT_GRAPH_KEY).load().item()
            objects = message_class("tensorflow.TrackableObjectGraph").FromString(data).nodes
        except (DecodeError, TypeError, ValueError):
            raise damaged(f"the object graph in {self._prefix} cannot be decoded") from None
        keys = {
            index: attribute.checkpoint_key
            for index, saved in enumerate(objects)
            for attribute in saved.attributes
            if attribute.name == "VARIABLE_VALUE"
        }
        captured = {}
        for node in self._graph.values():
            if node.op in CALLS and (callee := self._library.callee(node)) in functions:
                for (name, _), index in zip(node.inputs[::-1], functions[callee].bound_inputs[::-1], strict=False):
                    if index in keys:
                        captured[name] = _Entry(keys[index], "")
        return captured

    def _checked(self, node: Node, entry: _Entry) -> Constant:
        value, attrs = self.load(entry), self._library.describe(node).attrs
        dims = attrs["shape"].dims
        if node.op in REFERENCE_VARIABLES and not dims:
            dims = None
        fits = dims is None or (len(dims) == len(value.shape) and all(map(may_equal, dims, value.shape)))
        if not fits or value.dtype is not attrs["dtype"]:
            raise ModelError(
                f"variable {node.name!r} is {attrs['dtype']}{spell(dims)}, "
                f"but {entry.key!r} in {str(self._prefix)!r} is {value.dtype}{spell(value.shape)}; "
                "use the checkpoint that was saved with this graph"
            )
        return value

    def _trace(self, graph: Graph, roots: list[str]) -> None:
        if self._has_saver:
            graph, _ = flatten(graph, self._library, roots)
            needed = reachable(graph, roots)
            roots = [name for name in graph if name in needed]
        for node in map(graph.__getitem__, roots):
            if node.op not in _WRITERS or len(node.inputs) != _WRITERS[node.op]:
                continue
            entries = [entry for tensor in node.inputs[1:] if (entry := self._restored(graph, tensor))]
            if len(entries) != len(node.inputs) - 1:
                continue
            handle = origin(graph, node.inputs[0])
            target = graph[handle[0]]
            if node.op == "LookupTableImportV2":
                self.table_imports.append((node, handle, entries))
            elif target.op in VARIABLES:
                self.name(target)
                self._entries.setdefault(target.name, []).extend(entries)

    def _restored(self, graph: Graph, tensor: Tensor) -> _Entry | None:
        name, index = origin(graph, tensor)
        restore = graph[name]
        if restore.op != "RestoreV2" or len(restore.inputs) != 3:
            return None
        keys, parts = (self._strings(graph, listed) for listed in restore.inputs[1:])
        if index >= min(len(keys), len(parts)):
            raise damaged(f"node {name!r} does not name each tensor that it restores")
        return _Entry(keys[index], parts[index])

    def _strings(self, graph: Graph, tensor: Tensor) -> list[str]:
        if tensor not in self._listed:
            node = graph[origin(graph, tensor)[0]]
            constant = constant_of(node) if node.op == "Const" else None
            is_text = constant is not None and constant.dtype is STRING
            self._listed[tensor] = list(map(read_text, constant.load().flat)) if constant and is_text else []
        return self._listed[tensor]
