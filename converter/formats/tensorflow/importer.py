"""Turning nodes into ops."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import ModelError, Unsupported
from ...ir import (
    Attributes,
    Block,
    Constant,
    DType,
    Effect,
    Function,
    Module,
    Op,
    OpDef,
    SymbolRef,
    TensorType,
    Value,
    tf,
)
from ...ir.dims import UNKNOWN
from ...ir.types import RESOURCE, STRING
from ...ops.foreign import foreign_record
from .attributes import read_attribute, read_dtype
from .calls import short_name
from .control_flow import PRIMITIVES, restructure
from .detection import detection_body
from .library import Description, Library, constant_of, unreadable
from .nodes import (
    CASE,
    CONSTANT,
    FORWARD,
    IF,
    PLACEHOLDERS,
    REFERENCE_VARIABLES,
    VARIABLES,
    WHILE,
    Graph,
    Node,
    Region,
    Tensor,
    damaged,
    positions,
    schedule,
    spell_tensor,
)  # fmt: skip
from .variables import Variables

# The ops that take a reference variable, and their counterparts that take a handle.
_ON_HANDLES = {
    **{f"Assign{how}": f"Assign{how}VariableOp" for how in ("", "Add", "Sub")},
    **{f"Scatter{how}": f"ResourceScatter{how}" for how in ("Add", "Div", "Max", "Min", "Mul", "Sub", "Update")},
    **{f"ScatterNd{how}": f"ResourceScatterNd{how}" for how in ("Add", "Sub", "Update")},
    "StridedSliceAssign": "ResourceStridedSliceAssign",
}
_HOLDERS = {IF: "IfRegion", CASE: "CaseRegion", WHILE: "WhileRegion"}
_MAX_GUESSED_RESULTS = 1024

MAX_REPEATED_BYTES = 1 << 30
"""A constant may store one value for all its elements. All of them together may outgrow their file by this much."""


class Importer:
    """Adds functions to a module: those asked for, and then each function of the library that they reach."""

    def __init__(self, library: Library, variables: Variables, trusts_sizes: bool = False, size: int = 2**31) -> None:
        """`size` is that of the graph's file."""
        self.module = Module()
        self.library = library
        self.variables = variables
        self._trusts_sizes = trusts_sizes  # of the shapes that the file notes; their ranks always hold
        self._pending: list[tuple[str, str]] = []
        self._reached: set[str] = set()
        self._bytes_left = size + MAX_REPEATED_BYTES
        self._counted: dict[int, Node] = {}  # by message, which the copies of an inlined function share

    def constant(self, node: Node) -> Constant:
        constant = constant_of(node)
        if not constant.is_small and id(node.proto) not in self._counted:
            self._counted[id(node.proto)] = node
            self._bytes_left -= constant.nbytes
            if self._bytes_left < 0:
                limit = f"the limit of {MAX_REPEATED_BYTES >> 30} GiB more than their file holds"
                raise unreadable(node, f"with its shape {list(constant.shape)}, the constants pass {limit}")
        return constant

    def block(self, graph: Graph, region: Region, argument_types: Sequence[TensorType]) -> Block:
        return _BlockImporter(self, graph, region).run(argument_types)

    def foreign_record(self, node: Node, description: Description) -> OpDef:
        stored = node.proto.attr
        count = len(stored["_output_shapes"].list.shape if "_output_shapes" in stored else description.results)
        hints = [self.library.declared_shape(node, index).dims for index in range(count)]
        hints = hints if self._trusts_sizes else [dims and (UNKNOWN,) * len(dims) for dims in hints]
        return foreign_record(description.op, Effect.UNKNOWN if description.is_stateful else Effect.NONE, hints)

    def reach(self, attrs: Attributes, caller: str) -> None:
        """Note the functions that an op's attributes name. Hints such as `_gradient_op` are never called."""
        for name, value in attrs.items():
            if isinstance(value, tuple) and value and not name.startswith("_"):
                for item in [value] if isinstance(value, SymbolRef) else value:
                    if isinstance(item, SymbolRef) and item.name not in self._reached:
                        self._reached.add(item.name)
                        self._pending.append((item.name, caller))

    def import_reached_functions(self) -> None:
        while self._pending:
            name, caller = self._pending.pop()
            graph, region, proto = self.library.body(name, caller)
            try:
                types = [TensorType(read_dtype(argument.type)) for argument in proto.signature.input_arg]
                attrs = {
                    key: read_attribute(key, proto.attr[key]) for key in sorted(proto.attr) if key != "_input_shapes"
                }
                detection = detection_body(proto, types)
            except Unsupported as cause:
                raise ModelError(f"function {name!r} cannot be read: {cause}; export the model again") from None
            self.module.add(Function(name, detection or self.block(graph, region, types), attrs=attrs))


class _BlockImporter:
    """Imports one function's graph, with the regions nested in it."""

    def __init__(self, importer: Importer, graph: Graph, region: Region) -> None:
        self._importer = importer
        self._graph = graph
        self._region = region
        self._position = positions(graph)
        self._values: dict[str, Sequence[Value]] = {}
        self._references: dict[Value, DType] = {}  # the handles that stand for reference variables
        self._undefined: dict[str, Op] = {}  # ops without a definition, whose results their users tell
        self._block = Block()

    def run(self, argument_types: Sequence[TensorType]) -> Block:
        if any(node.op in PRIMITIVES for node in self._graph.values()):
            self._graph = restructure(self._graph, self._region)
            self._position = positions(self._graph)
        return self._import_region(self._region, argument_types)

    def _import_region(self, region: Region, argument_types: Sequence[TensorType]) -> Block:
        outer, values = self._block, self._values
        block = self._block = Block(argument_types)
        values.update((name, [value]) for name, value in zip(region.arguments, block.arguments, strict=True))
        nodes = schedule(self._graph, region.roots, values, self._position)
        for node in nodes:
            values[node.name] = self._import_added(node) if node.proto is None else self._import_stored(node)
        block.finish([self._read(self._value(tensor), tensor[0]) for tensor in region.results])
        for name in (*region.arguments, *[node.name for node in nodes]):
            values.pop(name, None)
        self._block = outer
        return block

    def _import_added(self, node: Node) -> Sequence[Value]:
        operands = [self._value(tensor) for tensor in node.inputs]
        if node.op == FORWARD:
            return operands
        if node.op == CONSTANT:
            return [Value.of(node.holds, node.name)]
        if node.op not in _HOLDERS:
            raise damaged(f"node {node.name!r} is used outside its loop")
        location = node.name.rpartition(":")[0]
        operands = [self._read(operand, location) for operand in operands]
        carried = [TensorType(operand.dtype) for operand in operands] if node.op == WHILE else []
        regions = [self._import_region(region, carried) for region in node.holds]
        dtypes = [result.dtype for result in regions[-1].results]
        alternatives = [carried] if node.op == WHILE else [region.results for region in regions]
        if any(dtypes != [each.dtype for each in values] for values in alternatives):
            raise damaged(f"the values that meet at node {location!r} differ in type")
        record = tf.records[_HOLDERS[node.op]]
        op = Op(record, operands, map(TensorType, dtypes), {}, short_name(location), regions)
        return self._block.insert(op).results

    def _import_stored(self, node: Node) -> Sequence[Value]:
        if node.op == "Const":
            return [Value.of(self._importer.constant(node), short_name(node.name))]
        if node.op == "NoOp":
            return ()
        if node.op in PLACEHOLDERS:
            raise ModelError(f"placeholder {node.name!r} is needed, but nothing feeds it; name it with --input-tensor")
        description = self._importer.library.describe(node)
        if node.op in VARIABLES:
            return self._import_variable(node, description)
        expected = description.operands
        if expected is None:
            operands = [self._value(tensor) for tensor in node.inputs]
        elif len(expected) == len(node.inputs):
            operands = list(map(self._value, node.inputs, expected))
        else:
            raise unreadable(node, f"it has {len(node.inputs)} inputs, where {len(expected)} are expected")
        if self._references:
            if operands and operands[0] in self._references and (results := self._import_on_reference(node, operands)):
                return results
            operands = [self._read(operand, node.name) for operand in operands]
        if expected is not None and [operand.type.dtype for operand in operands] != expected:
            _check_dtypes(node, operands, expected)
        if node.op == "InitializeTableFromTextFileV2" and operands[1].constant not in self._importer.variables.assets:
            raise unreadable(node, "the file that it reads is not an asset of the model")
        attrs = dict(description.attrs)
        if device := node.proto.device:
            attrs["device"] = device
        if "HashTable" in node.op and not attrs.get("shared_name"):  # each function has its own op for one table
            attrs["shared_name"] = node.name
        self._importer.reach(attrs, node.name)
        record = tf.records.get(description.op) or self._importer.foreign_record(node, description)
        op = self._block.insert(Op(record, operands, description.results, attrs, short_name(node.name)))
        if expected is None:
            self._undefined[node.name] = op
        return op.results

    def _import_variable(self, node: Node, description: Description) -> Sequence[Value]:
        attrs = description.attrs | {"container": "", "shared_name": self._importer.variables.use(node)}
        attrs["shape"] = self._importer.variables.shape(node)
        results = self._add("VarHandleOp", [], [RESOURCE], attrs, node.name)
        if node.op in REFERENCE_VARIABLES:
            self._references[results[0]] = description.attrs["dtype"]
        return results

    def _import_on_reference(self, node: Node, operands: list[Value]) -> Sequence[Value]:
        """Import an op that hands on the reference that it takes; any other gives nothing."""
        handle = operands[0]
        # A variable's snapshot shares its memory, so it shows the updates that ran before each use.
        if node.op == "RefIdentity" or (node.op == "Identity" and node.name == f"{node.inputs[0][0]}/read"):
            return [handle]
        if node.op not in _ON_HANDLES:
            return ()
        attrs = self._importer.library.describe(node).attrs | {"dtype": self._references[handle]}
        if node.op == "Assign":
            attrs["validate_shape"] = False
        values = [self._read(operand, node.name) for operand in operands[1:]]
        self._add(_ON_HANDLES[node.op], [handle, *values], [], attrs, node.name)
        return [handle]

    def _add(self, op: str, operands: list[Value], results: list[DType], attrs: Attributes, name: str) -> list[Value]:
        record = tf.records[op]
        return self._block.insert(Op(record, operands, map(TensorType, results), attrs, short_name(name))).results

    def _read(self, value: Value, name: str) -> Value:
        """The value itself, or what a reference variable holds now."""
        dtype = self._references.get(value)
        return value if dtype is None else self._add("ReadVariableOp", [value], [dtype], {"dtype": dtype}, name)[0]

    def _value(self, tensor: Tensor, expected: DType | None = None) -> Value:
        name, index = tensor
        values = self._values[name]
        if name in self._undefined and index < _MAX_GUESSED_RESULTS:
            op = self._undefined[name]
            op.results += [Value(op.results[-1].type, op) for _ in range(len(values), index + 1)]
            if expected and not values[index].uses:
                values[index].type = TensorType(expected)
        if index >= len(values):
            raise damaged(f"{spell_tensor(tensor)!r} is used, but that node has {len(values)} outputs")
        return values[index]


def _check_dtypes(node: Node, operands: list[Value], expected: list[DType]) -> None:
    for index, (operand, dtype) in enumerate(zip(operands, expected, strict=True)):
        is_old_handle = operand.dtype is RESOURCE and dtype is STRING
        if operand.dtype is not dtype and not is_old_handle:
            raise unreadable(node, f"input {index} is {operand.dtype}, where {dtype} is expected")
