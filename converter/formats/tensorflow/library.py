"""What the ops and functions of one model mean: attributes, operand and result types, and function bodies."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ....schemas.tensorflow import Proto, op_defs
from ...errors import ModelError, Unsupported
from ...ir import Attributes, Constant, DType, ShapeAttr, SymbolRef, TensorType
from ...ir.types import FLOAT32
from .attributes import read_attribute, read_dtype, read_shape, read_tensor
from .nodes import ARGUMENT, PLACEHOLDERS, Graph, Node, Region, Tensor, damaged, parse_tensor, read_nodes

MAX_OPERANDS = 1_000_000

CALLS = frozenset(["PartitionedCall", "StatefulPartitionedCall"])

_FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS = 22
_CUSTOM_RESULT_COUNTS = {"TFLite_Detection_PostProcess": 4}  # TensorFlow registers no definition of it


class Description(NamedTuple):
    """All that a node says, but for its name and edges. Nodes that say the same share one."""

    op: str
    attrs: Attributes
    operands: list[DType] | None  # None for an op without a definition, whose results are then a guess
    results: list[TensorType]
    is_stateful: bool


class FunctionBody(NamedTuple):
    graph: Graph
    region: Region
    proto: Proto


class Library:
    def __init__(self, graph_def: Proto, extra_ops: Iterable[Proto] = ()) -> None:
        self._producer: int = graph_def.versions.producer
        self._functions = {function.signature.name: function for function in graph_def.library.function}
        self._ops = {op.name: op for op in extra_ops} | op_defs()
        self._descriptions: dict[tuple[object, ...], Description] = {}
        self._bodies: dict[str, FunctionBody] = {}

    def describe(self, node: Node) -> Description:
        stored = node.proto.attr
        key = node.op, *[(name, stored[name].SerializeToString()) for name in stored if name != "_output_shapes"]
        description = self._descriptions.get(key)
        if description is None:
            try:
                description = self._descriptions[key] = self._describe(node)
            except Unsupported as cause:
                raise unreadable(node, cause) from None
        return description

    def callee(self, node: Node) -> str | None:
        """The function that `node` calls, if it is a call."""
        if node.op in CALLS:
            return self.describe(node).attrs["f"].name
        return node.op if node.op in self._functions and node.op not in self._ops else None

    def body(self, name: str, caller: str) -> FunctionBody:
        if name not in self._bodies:
            if name not in self._functions:
                raise damaged(f"node '{caller}' calls the function '{name}', which is not in the model")
            self._bodies[name] = self._read_body(self._functions[name])
        return self._bodies[name]

    def declared_shape(self, node: Node, index: int) -> ShapeAttr:
        """What the file says of an output's shape. Graph editors leave stale hints, so only inputs rely on it."""
        stored = {} if node.proto is None else node.proto.attr
        if "shape" in stored and (node.op in PLACEHOLDERS or node.op == "PlaceholderWithDefault"):
            shape = read_shape(stored["shape"].shape)
            is_ambiguous = node.op == "Placeholder" and self._producer < _FIRST_VERSION_WITH_SCALAR_PLACEHOLDERS
            if shape.dims or (shape.dims == () and not is_ambiguous):
                return shape
        for name in ("_output_shapes", "output_shapes", "shapes"):  # the last two are an iterator's and a queue's
            if name in stored and index < len(hints := stored[name].list.shape) and not hints[index].unknown_rank:
                return read_shape(hints[index])
        return ShapeAttr(None)

    def _describe(self, node: Node) -> Description:
        definition = self._ops.get(node.op)
        declared = {} if definition is None else {attr.name: attr for attr in definition.attr}
        stored = {name: attr.default_value for name, attr in declared.items() if attr.HasField("default_value")}
        stored.update(node.proto.attr)
        stored.pop("_output_shapes", None)
        if missing := [name for name in declared if name not in stored]:
            raise Unsupported(f"attribute '{missing[0]}' is missing")
        attrs = {
            name: read_attribute(name, stored[name], declared[name].type if name in declared else None)
            for name in sorted(stored)
        }
        op = node.op
        if definition is None and op in self._functions:
            definition = self._functions[op].signature
        if definition is None:
            return Description(op, attrs, None, _guess_results(node, attrs), True)
        operands, results = _dtypes(definition.input_arg, attrs), _dtypes(definition.output_arg, attrs)
        if op not in self._ops:
            attrs |= {"f": SymbolRef(op), "Tin": tuple(operands), "Tout": tuple(results)}
            attrs |= dict.fromkeys(("config", "config_proto", "executor_type"), "")
            op = "StatefulPartitionedCall"
        return Description(op, attrs, operands, [TensorType(dtype) for dtype in results], definition.is_stateful)

    def _read_body(self, function: Proto) -> FunctionBody:
        signature = function.signature
        arguments = [argument.name for argument in signature.input_arg]
        graph = read_nodes(function.node_def, Graph({name: Node(name, ARGUMENT) for name in arguments}))
        for node in graph.values():
            if node.inputs:
                node.inputs[:] = [self._flat_output(graph, tensor) for tensor in node.inputs]  # pyright: ignore[reportIndexIssue]
        returned, outputs = dict(function.ret), [output.name for output in signature.output_arg]
        if missing := [name for name in outputs if name not in returned]:
            raise damaged(f"function '{signature.name}' does not return its output '{missing[0]}'")
        results = [self._flat_output(graph, parse_tensor(returned[name])) for name in outputs]
        return FunctionBody(graph, Region(arguments, results, sorted(function.control_ret.values())), function)

    def _flat_output(self, graph: Graph, tensor: Tensor) -> Tensor:
        """A function counts within each named output of a node: ("TopKV2:indices", 0) is ("TopKV2", 1)."""
        name, _, output = tensor[0].partition(":")
        node = graph.get(name)
        if not output or node is None:
            return name, tensor[1]
        definition = self._ops.get(node.op) or (node.op in self._functions and self._functions[node.op].signature)
        if not definition:
            return name, tensor[1]
        outputs = definition.output_arg
        for count, argument in enumerate(outputs):
            if argument.name == output:
                return name, tensor[1] + (count and len(_dtypes(outputs[:count], self.describe(node).attrs)))
        raise damaged(f"node '{name}' has no output '{output}'")


def unreadable(node: Node, cause: object) -> ModelError:
    return ModelError(f"Node '{node.name}' ({node.op}) cannot be read: {cause}.")


def constant_of(node: Node) -> Constant:
    """The value of a Const node. It bypasses `describe`, whose cache key would copy the data."""
    try:
        if "value" not in node.proto.attr:
            raise Unsupported("attribute 'value' is missing")
        return read_tensor(node.proto.attr["value"].tensor, node.name)
    except Unsupported as cause:
        raise unreadable(node, cause) from None


def _dtypes(arguments: Iterable[Proto], attrs: Attributes) -> list[DType]:
    """One type for each tensor that the arguments of an OpDef stand for."""
    dtypes: list[DType] = []
    for argument in arguments:
        if argument.type_list_attr:
            dtypes += _typed(attrs, argument.type_list_attr, tuple)
            continue
        count = _typed(attrs, argument.number_attr, int) if argument.number_attr else 1
        if not 0 <= count <= MAX_OPERANDS:
            raise Unsupported(f"attribute '{argument.number_attr}' is {count}, outside 0 to {MAX_OPERANDS}")
        dtypes += [
            _typed(attrs, argument.type_attr, DType) if argument.type_attr else read_dtype(argument.type)
        ] * count
    return dtypes


def _typed(attrs: Attributes, name: str, kind: type) -> Proto:
    if not isinstance(attrs.get(name), kind):
        raise Unsupported(f"attribute '{name}' is missing")
    return attrs[name]


def _guess_results(node: Node, attrs: Attributes) -> list[TensorType]:
    for name in ("_output_types", "Tout", "output_types", "out_type", "dtype", "T"):
        listed = attrs.get(name)
        dtypes = [dtype for dtype in (listed if isinstance(listed, tuple) else [listed]) if isinstance(dtype, DType)]
        if dtypes:
            break
    else:
        dtypes = [FLOAT32]
    dtypes += dtypes[-1:] * (_CUSTOM_RESULT_COUNTS.get(node.op, 0) - len(dtypes))
    return [TensorType(dtype) for dtype in dtypes]
