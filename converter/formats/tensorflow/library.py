"""What the ops and functions of one model mean: attributes, operand and result types, and function bodies."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from ....schemas.tensorflow import Proto, op_defs
from ...errors import ModelError, Unsupported
from ...ir import Attributes, Constant, DType, ShapeAttr, SymbolRef, TensorType
from ...ir.limits import MAX_PARTS
from ...ir.types import FLOAT32
from .attributes import read_attribute, read_dtype, read_shape, read_tensor, read_text
from .nodes import ARGUMENT, PLACEHOLDERS, Graph, Node, Region, Tensor, damaged, parse_tensor, read_nodes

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


class _Argument(NamedTuple):
    """An input or output of an OpDef, which may stand for several tensors."""

    name: str
    type: int
    type_attr: str
    number_attr: str
    type_list_attr: str


class _Definition:
    """An OpDef or a function's signature, copied out of its message, whose fields are slow to reach."""

    def __init__(self, proto: Proto) -> None:
        self.types: dict[str, str] = {attr.name: attr.type for attr in proto.attr}
        self.defaults = {
            attr.name: read_attribute(attr.name, attr.default_value, attr.type)
            for attr in proto.attr
            if attr.HasField("default_value")
        }
        self.choices = {
            attr.name: [read_text(choice) for choice in attr.allowed_values.list.s]
            for attr in proto.attr
            if attr.type == "string" and attr.HasField("allowed_values")
        }
        self.minimums: dict[str, int] = {attr.name: attr.minimum for attr in proto.attr if attr.has_minimum}
        self.inputs, self.outputs = (
            [_Argument(*[getattr(argument, field) for field in _Argument._fields]) for argument in arguments]
            for arguments in (proto.input_arg, proto.output_arg)
        )
        self.is_stateful: bool = proto.is_stateful

    def check(self, attrs: Attributes) -> None:
        """As TensorFlow does on loading a node. Its lists of element types grow, so kernels are left to judge those."""
        for name, choices in self.choices.items():
            if attrs[name] not in choices:
                raise Unsupported(f"attribute {name!r} is {attrs[name]!r:.60}, not one of {', '.join(choices)}")
        for name, minimum in self.minimums.items():
            value = attrs[name]
            if isinstance(value, tuple) and len(value) < minimum:
                raise Unsupported(f"attribute {name!r} has {len(value)} values, where at least {minimum} are expected")
            if isinstance(value, int) and value < minimum:
                raise Unsupported(f"attribute {name!r} is {value}, where at least {minimum} is expected")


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
        self._definitions: dict[str, _Definition | None] = {}
        self._attributes: dict[tuple[str | None, bytes], object] = {}
        self._bodies: dict[str, FunctionBody] = {}

    def describe(self, node: Node) -> Description:
        stored = node.proto.attr
        encoded = [(name, stored[name].SerializeToString()) for name in stored if name != "_output_shapes"]
        key = node.op, *encoded
        description = self._descriptions.get(key)
        if description is None:
            try:
                description = self._descriptions[key] = self._describe(node, encoded)
            except Unsupported as cause:
                raise unreadable(node, cause) from None
        return description

    def has_function(self, name: str) -> bool:
        return name in self._functions

    def callee(self, node: Node) -> str | None:
        """The function that `node` calls, if it is a call."""
        if node.op in CALLS:
            return self.describe(node).attrs["f"].name
        return node.op if node.op in self._functions and node.op not in self._ops else None

    def body(self, name: str, caller: str) -> FunctionBody:
        if name not in self._bodies:
            if name not in self._functions:
                raise damaged(f"node {caller!r} calls the function {name!r}, which is not in the model")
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
        for name in ("_output_shapes", "output_shapes"):  # the second is an iterator's
            if name in stored and index < len(hints := stored[name].list.shape) and not hints[index].unknown_rank:
                return read_shape(hints[index])
        return ShapeAttr(None)

    def _definition(self, node: Node) -> _Definition | None:
        op = node.op
        if op not in self._definitions:
            proto = self._ops.get(op) or (self._functions[op].signature if op in self._functions else None)
            try:
                self._definitions[op] = None if proto is None else _Definition(proto)
            except Unsupported as cause:
                raise unreadable(node, cause) from None
        return self._definitions[op]

    def _describe(self, node: Node, encoded: list[tuple[str, bytes]]) -> Description:
        op, definition = node.op, self._definition(node)
        types, attrs = (definition.types, dict(definition.defaults)) if definition else ({}, {})
        for name, data in encoded:
            key = types.get(name), data
            if key not in self._attributes:
                self._attributes[key] = read_attribute(name, node.proto.attr[name], types.get(name))
            attrs[name] = self._attributes[key]
        if missing := types.keys() - attrs.keys():
            raise Unsupported(f"attribute {min(missing)!r} is missing")
        attrs = dict(sorted(attrs.items()))
        if definition is None:
            return Description(op, attrs, None, _guess_results(attrs, op), True)
        definition.check(attrs)
        operands, results = _dtypes(definition.inputs, attrs), _dtypes(definition.outputs, attrs)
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
            raise damaged(f"function {signature.name!r} does not return its output {missing[0]!r}")
        results = [self._flat_output(graph, parse_tensor(returned[name])) for name in outputs]
        return FunctionBody(graph, Region(arguments, results, sorted(function.control_ret.values())), function)

    def _flat_output(self, graph: Graph, tensor: Tensor) -> Tensor:
        """A function counts within each named output of a node: ("TopKV2:indices", 0) is ("TopKV2", 1)."""
        name, _, output = tensor[0].partition(":")
        node = graph.get(name)
        if not output or node is None:
            return name, tensor[1]
        definition = self._definition(node)
        if definition is None:
            return name, tensor[1]
        outputs = definition.outputs
        for count, argument in enumerate(outputs):
            if argument.name == output:
                return name, tensor[1] + (count and len(_dtypes(outputs[:count], self.describe(node).attrs)))
        raise damaged(f"node {name!r} has no output {output!r}")


def unreadable(node: Node, cause: object) -> ModelError:
    return ModelError(f"node {node.name!r} ({node.op}) cannot be read: {cause}; cut it away, or export the model again")


def constant_of(node: Node) -> Constant:
    """The value of a Const node. It bypasses `describe`, whose cache key would copy the data."""
    try:
        if "value" not in node.proto.attr:
            raise Unsupported("attribute 'value' is missing")
        return read_tensor(node.proto.attr["value"].tensor, node.name)
    except Unsupported as cause:
        raise unreadable(node, cause) from None


def _dtypes(arguments: Iterable[_Argument], attrs: Attributes) -> list[DType]:
    """One type for each tensor that the arguments of an OpDef stand for."""
    dtypes: list[DType] = []
    for argument in arguments:
        if argument.type_list_attr:
            dtypes += _typed(attrs, argument.type_list_attr, tuple)
            continue
        count = _typed(attrs, argument.number_attr, int) if argument.number_attr else 1
        if not 0 <= count <= MAX_PARTS:
            raise Unsupported(f"attribute {argument.number_attr!r} is {count}, outside 0 to {MAX_PARTS}")
        dtypes += [
            _typed(attrs, argument.type_attr, DType) if argument.type_attr else read_dtype(argument.type)
        ] * count
    return dtypes


def _typed(attrs: Attributes, name: str, kind: type) -> Proto:
    if not isinstance(attrs.get(name), kind):
        raise Unsupported(f"attribute {name!r} is missing")
    return attrs[name]


def _guess_results(attrs: Attributes, op: str) -> list[TensorType]:
    for name in ("_output_types", "Tout", "output_types", "out_type", "dtype", "T"):
        listed = attrs.get(name)
        dtypes = [dtype for dtype in (listed if isinstance(listed, tuple) else [listed]) if isinstance(dtype, DType)]
        if dtypes:
            break
    else:
        dtypes = [FLOAT32]
    dtypes += dtypes[-1:] * (_CUSTOM_RESULT_COUNTS.get(op, 0) - len(dtypes))
    return [TensorType(dtype) for dtype in dtypes]
