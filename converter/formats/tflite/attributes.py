"""An operator's options, as the attributes of an op."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from ....schemas import tflite as schema
from ...ir import Attributes, Constant, Function, SymbolRef, Value
from ...ir.types import INT32
from ...ops import carried
from ..kernels import dtype_named
from .contents import Contents
from .decoding import Table, pick


def attributes_of(
    builtin: str,
    operator: Table,
    code: Table,
    tensors: list[Table],
    contents: Contents,
    callee: Callable[[int], Function],
) -> Attributes:
    """All that the operator says beside its operands and results. `callee` gives the function for a subgraph."""
    attrs: Attributes = {carried.VERSION: code["version"]}
    if builtin == "CUSTOM":
        outside = contents.within(operator["large_custom_options_offset"], operator["large_custom_options_size"])
        attrs["custom_code"] = code.get("custom_code", "")
        attrs["custom_option"] = contents.bytes_at(outside) if outside else operator.get("custom_options", b"")
    table, usual = "NONE", carried.options_table(builtin)
    for field, union in (("builtin_options", "BuiltinOptions"), ("builtin_options_2", "BuiltinOptions2")):
        if field in operator:
            table = schema.enum_names(union)[operator[f"{field}_type"]]
            for name, value in operator[field].items():
                attrs[name] = _attribute(schema.fields(table)[name], value, callee)
    record = carried.record_of(builtin)
    is_read = record.kernel.options if record and record.kernel else usual
    if table != (usual or "NONE") and (table != "NONE" or (is_read and schema.fields(is_read))):
        attrs[carried.OPTIONS_TABLE] = table
    if any(pick(tensors, index, "tensor")["is_variable"] for index in operator.get("outputs", [])):
        attrs[carried.FILLS_VARIABLES] = True
    if indices := operator.get("intermediates"):
        attrs[carried.INTERMEDIATES] = as_json([{**pick(tensors, index, "tensor"), "buffer": 0} for index in indices])
    further = {name: operator.get(name) for name in ("mutating_variable_inputs", "custom_options")}
    if builtin == "CUSTOM":
        del further["custom_options"]
    if further := {name: value for name, value in further.items() if value}:
        attrs[carried.OPERATOR_FIELDS] = as_json(further)
    return attrs


def _attribute(field: schema.Field, value: Any, callee: Callable[[int], Function]) -> object:
    if carried.names_subgraphs(field):
        functions = [SymbolRef(callee(index).name) for index in (value if field.vector else [value])]
        return tuple(functions) if field.vector else functions[0]
    if field.enum == "TensorType":
        return None if field.name == "quantized_bias_type" and value == "FLOAT32" else dtype_named(value)
    return tuple(value) if field.vector else value


def drop_redundant_options(builtin: str, operands: list[Value], attrs: Attributes, location: str) -> None:
    """Two kernels go by their tensors, and look at their options only for what those do not say."""
    if builtin == "CAST":
        for name in schema.fields("CastOptions"):
            attrs.pop(name, None)
    elif builtin == "RESHAPE":
        if len(operands) == 1 and attrs.get("new_shape", (0,)) != (0,):  # [0] once stood for a scalar
            operands.append(Value.of(Constant.of(attrs["new_shape"], INT32), f"{location}_shape"))
        if len(operands) == 2 and operands[1].dtype is INT32 and len(operands[1].type.shape or ()) == 1:
            attrs.pop("new_shape", None)


def as_json(value: object) -> str:
    return json.dumps(value, default=list, separators=(",", ":"))
