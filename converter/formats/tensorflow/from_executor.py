"""MLIR's tf_executor dialect as the GraphDef that it spells, node for node.

Such text may be a whole TF1 graph, with placeholders for inputs, no marked outputs, and loops of Switch and Merge.
The GraphDef reader knows what to make of all that.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ....schemas.tensorflow import Proto, message_class
from ...errors import ModelError, Unsupported
from ...ir import YIELD, Attributes, Block, DType, Function, Module, Op, ShapeAttr, Value
from ...ir.types import DTYPES
from ...ir.written import OpaqueType, Typed, Verbatim
from ..names import UniqueNames
from .node_defs import dtype_number, write_attributes

_GRAPH, _ISLAND, _CONTROL = "tf_executor.graph", "tf_executor.island", "!tf_executor.control"


def is_whole_graph(module: Module) -> bool:
    """Whether the module cannot do without the GraphDef reader."""
    main = module.functions.get("main")
    if main is None or "tf_saved_model.semantics" in module.attrs:
        return False
    if not all(_graph_of(function) for function in module.functions.values()):
        return False
    has_dataflow = any(op.definition.dialect == "tf_executor" and not op.regions for op in module.walk())
    return has_dataflow or not main.body.results


def _graph_of(function: Function) -> Block | None:
    *ops, _ = function.body.ops()
    return ops[0].regions[0] if len(ops) == 1 and ops[0].name == _GRAPH else None


def graph_def_of(module: Module) -> tuple[Proto, list[str]]:
    """The GraphDef, and the names of the nodes for the results of @main, if it has any."""
    graph_def, outputs = message_class("tensorflow.GraphDef")(), []
    graph_def.versions.producer = getattr(_entries(module.attrs, "tf.versions").get("producer"), "number", 0)
    for function in module.functions.values():
        try:
            if function.name == "main":
                outputs = _write_main(graph_def, function)
            else:
                _write_function(graph_def.library.function.add(), function)
        except (Unsupported, TypeError, ValueError) as cause:  # protobuf refuses a value that is out of range
            raise ModelError(f"the function {function.name!r} is no graph of TensorFlow's: {cause}") from None
    return graph_def, outputs


def _entries(attrs: Attributes, name: str) -> dict[str, Any]:
    return dict(getattr(attrs.get(name), "items", ()))


def _write_main(graph_def: Proto, function: Function) -> list[str]:
    nodes, entry = _Nodes(graph_def.node), _entries(function.attrs, "tf.entry_function")

    def name(role: str, index: int) -> str:
        listed = str(entry.get(f"{role}s", "")).split(",")
        return (listed[index].strip().removesuffix(":0") if index < len(listed) else "") or f"{role}_{index}"

    for index, value in enumerate(function.body.arguments):
        attrs = {"dtype": value.dtype, "shape": ShapeAttr(value.type.shape)}
        nodes.tensors[value] = nodes.add("Placeholder", name("input", index), [], attrs)
    wanted = [nodes.names.claim(name("output", index).replace(":", "_")) for index in range(len(function.body.results))]
    results, controls = nodes.write(function)
    for name_, tensor, value in zip(wanted, results, function.body.results, strict=True):
        nodes.add("Identity", name_, [tensor, *controls], {"T": value.dtype}, is_claimed=True)
    return wanted


def _write_function(proto: Proto, function: Function) -> None:
    nodes, signature = _Nodes(proto.node_def), proto.signature
    signature.name = function.name
    for index, value in enumerate(function.body.arguments):
        nodes.tensors[value] = nodes.names.claim(f"argument_{index}")
        signature.input_arg.add(name=nodes.tensors[value], type=dtype_number(_referred(value.dtype)))
    results, controls = nodes.write(function)
    for index, (tensor, value) in enumerate(zip(results, function.body.results, strict=True)):
        signature.output_arg.add(name=f"result_{index}", type=dtype_number(_referred(value.dtype)))
        proto.ret[f"result_{index}"] = tensor
    proto.control_ret.update({control[1:]: control[1:] for control in controls})
    _write_attributes(proto, {name.removeprefix("tf."): value for name, value in function.attrs.items()})


def _referred(dtype: DType) -> DType:
    """A reference type, such as !tf_type.f32ref, stands for the type that it refers to."""
    if not isinstance(dtype, OpaqueType):
        return dtype
    name = dtype.name.removeprefix("!tf_type.").removesuffix("ref")
    found = DTYPES.get({"half": "float16", "f32": "float32", "f64": "float64"}.get(name, name))
    if found is None:
        raise Unsupported(f"it has a value of the type {dtype.name[:200]}")
    return found


def _write_attributes(proto: Proto, attrs: Attributes) -> None:
    for name, value in attrs.items():
        with suppress(Unsupported):  # a kind that TensorFlow does not have is a note of MLIR's own
            write_attributes(proto, {name: _as_stored(value)})


def _as_stored(value: object) -> object:
    if isinstance(value, Verbatim) and value.text.endswith("ref"):
        value = OpaqueType(value.text, is_whole=False)
    if type(value) is tuple:
        return tuple(map(_as_stored, value))
    return value.number if isinstance(value, Typed) else _referred(value) if isinstance(value, DType) else value


class _Nodes:
    """The nodes of one function."""

    def __init__(self, protos: Proto) -> None:
        self._protos = protos
        self._sources: dict[Value, Proto] = {}  # each NextIteration by its token
        self.names = UniqueNames()
        self.tensors: dict[Value, str] = {}  # a control result is "^node"

    def add(self, op: str, name: str, inputs: list[str], attrs: Attributes, is_claimed: bool = False) -> str:
        """`name` is a location: `node`, `node@function`, or else a place in a file, which names no node."""
        if not is_claimed:
            name = self.names.claim(("" if ":" in name else name.partition("@")[0]) or op)
        node = self._protos.add(name=name, op=op, input=sorted(inputs, key=lambda each: each[0] == "^"))
        device = attrs.get("device")
        node.device = device if isinstance(device, str) else ""
        _write_attributes(node, {key: value for key, value in attrs.items() if key != "device"})
        return name

    def _tensor(self, value: Value) -> str:
        if value not in self.tensors:
            if value.constant is None or value.is_absent:
                raise Unsupported("an op uses a value from outside its graph")
            attrs = {"dtype": value.dtype, "value": value.constant}
            self.tensors[value] = self.add("Const", value.name, [], attrs)
        return self.tensors[value]

    def _define(self, op: Op, name: str) -> None:
        for index, result in enumerate(op.results):
            self.tensors[result] = f"^{name}" if result.dtype.name == _CONTROL else f"{name}:{index}"

    def write(self, function: Function) -> tuple[list[str], list[str]]:
        """Returns the function's results, and the control edges to its end."""
        graph = _graph_of(function)
        assert graph is not None and graph.parent is not None
        for op in graph.ops()[:-1]:
            (self._island if op.name == _ISLAND else self._dataflow)(op)
        fetched = list(map(self._tensor, graph.results))
        self.tensors.update(zip(graph.parent.results, fetched, strict=False))
        return list(map(self._tensor, function.body.results)), [each for each in fetched if each[0] == "^"]

    def _island(self, island: Op) -> None:
        """Its ops run in their order, each after the island's own control inputs."""
        [region], after = island.regions, list(map(self._tensor, island.operands))
        if region.first is region.last:  # a constant in a loop waits for the loop's frame
            for value in region.results:
                if value.constant is not None and value not in self.tensors:
                    self.tensors[value] = self.add(
                        "Const", value.name, after, {"dtype": value.dtype, "value": value.constant}
                    )
                    after = [f"^{self.tensors[value]}"]
        for op in region.ops():
            if op.definition is YIELD:
                break
            if op.definition.dialect != "tf" or op.regions:
                raise Unsupported(f"node {op.location!r} is a {op.name}")
            attrs, kind = dict(op.attrs), op.definition.short_name
            if kind == "LegacyCall":
                kind, attrs = attrs["f"].name, {}
            elif kind == "Const":
                attrs["dtype"] = op.result.dtype
            name = self.add(kind, op.location, [*map(self._tensor, op.operands), *after], attrs)
            self._define(op, name)
            after = [f"^{name}"]
        *results, control = island.results
        self.tensors.update(zip(results, map(self._tensor, region.results), strict=True))
        self.tensors[control] = after[0] if len(after) == 1 else f"^{self.add('NoOp', '', after, {})}"

    def _dataflow(self, op: Op) -> None:
        kind = op.name.removeprefix("tf_executor.")
        if kind == "NextIteration.Sink":
            if not op.operands or op.operands[0] not in self._sources:
                raise Unsupported(f"node {op.location!r} has no source")
            self._sources[op.operands[0]].input.extend(map(self._tensor, op.operands[1:]))
            return
        if op.definition.dialect != "tf_executor" or len(op.results) < (1 if kind == "ControlTrigger" else 2):
            raise Unsupported(f"node {op.location!r} is a {op.name} outside an island")
        inputs, attrs = list(map(self._tensor, op.operands)), dict(op.attrs)
        if kind not in ("LoopCond", "ControlTrigger"):
            attrs["T"] = op.result.dtype
        if kind == "Merge":
            attrs["N"] = sum(each[0] != "^" for each in inputs)
        self._define(op, self.add(kind.removesuffix(".Source"), op.location, inputs, attrs))
        if kind == "NextIteration.Source":
            self._sources[op.results[1]] = self._protos[-1]
