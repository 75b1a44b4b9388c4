"""Subgraphs as blocks: those of WHILE and IF become regions, and any others functions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ....schemas import tflite as schema
from ...ir import (
    UNKNOWN,
    VARIABLE,
    Block,
    Function,
    Module,
    Op,
    TensorType,
    Value,
    tfl,
)  # fmt: skip
from ...ir.inference import infer
from ...ir.stored import Stored, StoredInterface, StoredTensor
from ...ir.types import BOOL, DTYPES, UINT8
from ...ops import carried
from ...ops.control import nest
from ..names import UniqueNames
from .adoption import Stated, settle
from .attributes import as_json, attributes_of, drop_redundant_options
from .contents import Contents, blockwise, name_of, sizes_of
from .decoding import Damage, Table, pick
from .tensors import ABSENT, TENSOR_REFERENCES

MAX_NESTING = 64
MAX_REPEATS = 200_000
"""Of tensors and operators: a subgraph is read once for each WHILE or IF that refers to it."""

_ROLES = {"WHILE": ("cond", "body"), "IF": ("then", "else")}


class Importer:
    def __init__(self, model: Table, contents: Contents) -> None:
        self.module = Module()
        self.stored = self.module.stored = Stored()
        self.contents = contents
        self.subgraphs: list[Table] = model.get("subgraphs", [])
        self.codes: list[Table] = model.get("operator_codes", [])
        self.reached: set[int] = set()
        self.unsettled: dict[Op, Stated] = {}
        self._names = UniqueNames()
        self._functions: dict[int, Function] = {}
        self._open: list[int] = []
        self._unfolded_sizes: dict[int, int] = {}
        self._items_left = MAX_REPEATS + sum(map(_size, self.subgraphs))

    def add_function(
        self, index: int, input_types: Sequence[TensorType], is_pinned: bool, skipped: int = 0
    ) -> Function:
        """`skipped` operators at its start are left out."""
        subgraph = pick(self.subgraphs, index, "subgraph")
        self._items_left -= self._unfolded_size(index)
        if self._items_left < 0:
            raise Damage(f"its subgraphs are shared so often that they repeat over {MAX_REPEATS:,} items")
        function = Function(self._names.claim(subgraph.get("name") or f"subgraph_{index}"), Block(input_types))
        self.module.add(function)
        self.fill(function.body, index, function.body.arguments, is_pinned, skipped=skipped)
        tensors = subgraph.get("tensors", [])
        names = ([tensors[each].get("name", "") for each in subgraph.get(side, [])] for side in ("inputs", "outputs"))
        self.stored.interfaces[function.name] = StoredInterface(subgraph.get("name", ""), *names, signatures=())
        return function

    def callee(self, index: int) -> Function:
        """The function for a subgraph that a carried op refers to. Its kernel may expect the very ops that it has."""
        if index not in self._functions:
            self._functions[index] = self.add_function(index, self.input_types(index), is_pinned=True)
        return self._functions[index]

    def input_types(self, index: int) -> list[TensorType]:
        subgraph = pick(self.subgraphs, index, "subgraph")
        tensors = subgraph.get("tensors", [])
        return [self.contents.type_of(pick(tensors, each, "tensor")) for each in subgraph.get("inputs", [])]

    def fill(
        self,
        block: Block,
        index: int,
        inputs: Sequence[Value],
        is_pinned: bool,
        is_region: bool = False,
        skipped: int = 0,
    ) -> None:
        subgraph = pick(self.subgraphs, index, "subgraph")
        if index in self._open:
            raise Damage(f"subgraph {index} runs itself")
        if len(self._open) >= MAX_NESTING:
            raise Damage(f"its subgraphs are nested more than {MAX_NESTING} deep")
        if index in self.reached and any(tensor["is_variable"] for tensor in subgraph.get("tensors", [])):
            raise Damage(f"subgraph {index} has variable tensors, and more than one caller")
        self.reached.add(index)
        self._open.append(index)
        _Subgraph(self, subgraph, block, is_pinned, is_region).read(inputs, skipped)
        self._open.pop()

    def _unfolded_size(self, index: int, depth: int = 0) -> int:
        """With the regions in it. Cycles and deep nests are left for `fill` to refuse."""
        if index not in self._unfolded_sizes:
            subgraph = pick(self.subgraphs, index, "subgraph")
            self._unfolded_sizes[index] = 0
            operators = subgraph.get("operators", []) if depth < MAX_NESTING else []
            regions = [each for operator in operators for each in self.regions_of(operator)]
            self._unfolded_sizes[index] = _size(subgraph) + sum(self._unfolded_size(x, depth + 1) for x in regions)
        return self._unfolded_sizes[index]

    def regions_of(self, operator: Table) -> list[int]:
        """The subgraphs of a WHILE or an IF."""
        builtin, options = self.builtin_of(operator), operator.get("builtin_options", {})
        names = [f"{role}_subgraph_index" for role in _ROLES.get(builtin, ())]
        if not all(name in options for name in names):
            raise Damage(f"a {builtin} does not name its subgraphs")
        return [options[name] for name in names]

    def builtin_of(self, operator: Table) -> str:
        code = pick(self.codes, operator["opcode_index"], "operator code")
        number = max(code["deprecated_builtin_code"], schema.BUILTIN_CODES[code["builtin_code"]])
        return schema.enum_names("BuiltinOperator")[number]


def _size(subgraph: Table) -> int:
    return 1 + len(subgraph.get("tensors", [])) + len(subgraph.get("operators", []))


class _Subgraph:
    def __init__(self, importer: Importer, subgraph: Table, block: Block, is_pinned: bool, is_region: bool) -> None:
        self._importer = importer
        self._contents = importer.contents
        self._subgraph = subgraph
        self._tensors: list[Table] = subgraph.get("tensors", [])
        self._block = block
        self._is_pinned = is_pinned
        self._is_region = is_region
        self._values: dict[int, Value] = {}
        self._used = {index for operator in subgraph.get("operators", []) for index in operator.get("inputs", [])}

    def read(self, inputs: Sequence[Value], skipped: int) -> None:
        indices = self._subgraph.get("inputs", [])
        self._check_types(
            "a subgraph's inputs", inputs, [self._contents.type_of(self._tensor(each)) for each in indices]
        )
        for index, value in zip(indices, inputs, strict=True):
            self._define(index, value)
        for operator in self._subgraph.get("operators", [])[skipped:]:
            self._add_operator(operator)
        self._block.finish([self._value(index) for index in self._subgraph.get("outputs", [])])
        if not self._is_region:  # the shapes in a region are known only once its holder has been inferred
            stored = self._importer.stored.tensors
            for value in (*inputs, *(result for op in self._block.walk() for result in op.results)):
                if value in stored:
                    stored[value] = stored[value]._replace(type=value.type)

    def _tensor(self, index: int) -> Table:
        return pick(self._tensors, index, "tensor")

    def _define(self, index: int, value: Value) -> Value:
        tensor = self._tensor(index)
        if index in self._values:
            raise Damage(f"the tensor {name_of(tensor)} gets its value in two places")
        self._values[index] = value
        self._importer.stored.tensors.setdefault(value, StoredTensor(value.type, tensor))
        return value

    def _value(self, index: int) -> Value:
        return self._values.get(index) or self._define(index, self._unproduced(self._tensor(index)))

    def _unproduced(self, tensor: Table) -> Value:
        """A tensor that no operator computes."""
        type = self._contents.type_of(tensor)._replace(shape=sizes_of(tensor))
        name, extent = tensor.get("name", ""), self._contents.extent(tensor["buffer"])
        if tensor["is_variable"] and not extent.size:
            return self._block.insert(Op(VARIABLE, (), [type], {}, name)).result
        if not extent.size and math.prod(sizes_of(tensor)) and not (tensor["external_buffer"] or "sparsity" in tensor):
            raise Damage(f"the tensor {name_of(tensor)} is used, but has no data and nothing computes it first")
        details = tensor.get("quantization", {}).get("details", {})
        parameters = [self._parameter(details[each]) for each in TENSOR_REFERENCES if details.get(each, ABSENT) >= 0]
        quantization = blockwise(tensor, parameters) if details else type.quantization
        is_plain = "sparsity" not in tensor and not tensor["external_buffer"] and type.dtype.name in DTYPES
        if is_plain and (quantization or not details):
            return Value.of(self._contents.constant(tensor), name, quantization)
        data = self._contents.constant_at(extent, UINT8, (extent.size,), tensor)
        fields = {field: value for field, value in tensor.items() if field not in ("buffer", "name")}
        attrs = {"data": data, "fields": as_json(fields)}
        return self._block.insert(Op(carried.ENCODED, parameters, [type], attrs, name)).result

    def _parameter(self, index: int) -> Value:
        if "details" in self._tensor(index).get("quantization", {}):
            raise Damage(f"the tensor {name_of(self._tensor(index))} holds scales, and needs scales itself")
        return self._value(index)

    def _add_operator(self, operator: Table) -> None:
        builtin, indices = self._importer.builtin_of(operator), operator.get("outputs", [])
        outputs = [self._tensor(index) for index in indices]
        for tensor in outputs:
            if "details" in tensor.get("quantization", {}):
                raise Damage(f"an operator computes {name_of(tensor)}, which is quantized as only weights can be")
        operands = [Value.absent() if index == ABSENT else self._value(index) for index in operator.get("inputs", [])]
        types = [self._contents.type_of(tensor) for tensor in outputs]
        location = outputs[0].get("name", "") if outputs else ""
        if builtin in _ROLES:
            op = self._add_holder(builtin, self._importer.regions_of(operator), operands, types, location)
        else:
            code = self._importer.codes[operator["opcode_index"]]
            attrs = attributes_of(builtin, operator, code, self._tensors, self._contents, self._importer.callee)
            drop_redundant_options(builtin, operands, attrs, location)
            op = self._block.insert(Op(tfl.opaque(builtin), operands, types, {}, location))
            is_final = not self._is_region and self._used.isdisjoint(indices)
            holds_state = any(self._tensors[index]["is_variable"] for index in operator.get("inputs", []) if index >= 0)
            shapes = [self._contents.shape_of(tensor) for tensor in outputs]
            if builtin == "CUSTOM":  # early files give no shape for these
                shapes = [
                    shape if shape or each["has_rank"] else None for shape, each in zip(shapes, outputs, strict=True)
                ]
            if not all(self._has_stated_sizes(index) for index in operator.get("inputs", []) if index != ABSENT):
                shapes = list(map(carried.rank_alone, shapes))
            stated = Stated(builtin, attrs, shapes, is_final, self._is_pinned or holds_state)
            if not settle(op, stated, may_learn_more=self._is_region):
                self._importer.unsettled[op] = stated
        for index, result in zip(indices, op.results, strict=True):
            self._define(index, result)

    def _has_stated_sizes(self, index: int) -> bool:
        stated, found = self._contents.shape_of(self._tensors[index]), self._values[index].type.shape
        if stated is None or found is None or len(stated) != len(found):
            return stated is None
        return all(size is UNKNOWN or size == dim for size, dim in zip(stated, found, strict=True))

    def _add_holder(
        self, builtin: str, indices: list[int], operands: list[Value], types: list[TensorType], location: str
    ) -> Op:
        """A loop's regions have arguments, and a branch's regions use its operands where they are."""
        if not operands or any(operand.is_absent for operand in operands):
            raise Damage(f"the {builtin} that computes {location!r} lacks an operand")
        is_loop = builtin == "WHILE"
        regions = [Block([x.type.without_sizes() for x in operands if is_loop]) for _ in indices]
        for region, index in zip(regions, indices, strict=True):
            inputs = region.arguments if is_loop else operands[1:]
            self._importer.fill(region, index, inputs, self._is_pinned, is_region=True)
        truth = [TensorType(BOOL)]
        self._check_types(f"the results of a {builtin}", regions[1].results, types)
        self._check_types(f"the results of a {builtin}", regions[0].results, truth if is_loop else types)
        self._check_types(f"the operands of a {builtin}", *((operands, types) if is_loop else (operands[:1], truth)))
        types = [type._replace(shape=None) for type in types]
        definition = tfl.records[builtin.lower()]
        op = self._block.insert(Op(definition, operands if is_loop else operands[:1], types, {}, location, regions))
        if self._is_region:
            for result, given in zip(op.results, regions[1].results, strict=True):
                result.type = result.type._replace(shape=given.type.without_sizes().shape)
        else:
            self._infer_nest(op)
        return op

    def _infer_nest(self, holder: Op) -> None:
        """Some ops can be inferred only once it is known which sizes the loops around them keep."""
        unsettled = self._importer.unsettled
        try:
            for op, stated in unsettled.items():
                op.definition, op.attrs = tfl.opaque(stated.builtin), {}
            infer(holder)
            for op in nest(holder):
                if op in unsettled:
                    settle(op, unsettled.pop(op), may_learn_more=False)
            infer(holder)
        except carried.INFERENCE_FAILURES as failure:
            raise Damage(f"the subgraphs behind {holder.location!r} do not fit their operands: {failure}") from None

    def _check_types(self, what: str, values: Sequence[Value], types: Sequence[TensorType]) -> None:
        if [value.dtype for value in values] != [type.dtype for type in types]:
            raise Damage(f"{what} are not of the number and the types that are expected")
