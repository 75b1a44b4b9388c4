"""Ops as upstream's dialects have them: their names, attributes and result types."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...errors import InternalError
from ...ir import Constant, DType, Op, ShapeAttr, SymbolRef
from ...ir.effects import is_pure
from ...ir.types import RESOURCE, VARIANT
from ..kernels import custom_call, options_of
from . import syntax

Piece: TypeAlias = str | Constant
"""Text, or a constant that is spelt only as the file is written."""

# Upstream has one op for both the stateful and the stateless form of each.
_FUNCTIONAL = {prefix + name: name for prefix in ("", "Stateless") for name in ("If", "While", "Case")}


class Spelt(NamedTuple):
    name: str
    attrs: dict[str, list[Piece]]


def spell_op(op: Op) -> Spelt:
    return _spell_tfl(op) if op.definition.dialect == "tfl" else _spell_tf(op)


def result_types(op: Op) -> list[str]:
    """Upstream's type for a variable or a tensor list names what it holds."""
    attrs = op.attrs
    types = [syntax.tensor_type(result.type) for result in op.results]
    if op.definition.dialect == "tf" and op.results:
        dtype, shape, _ = op.result.type
        held = attrs.get("dtype" if dtype is RESOURCE else "element_dtype") if dtype in (RESOURCE, VARIANT) else None
        if isinstance(held, DType):
            subtype = syntax.tensor_of(syntax.element_type(held), attrs["shape"].dims if "shape" in attrs else None)
            types[0] = syntax.tensor_of(f"{syntax.element_type(dtype)}<{subtype}>", shape)
    return types


def attribute_dict(attrs: Mapping[str, list[Piece]]) -> list[Piece]:
    """With a space in front, or nothing at all. An attribute with no pieces is a unit attribute."""
    pieces: list[Piece] = []
    for name in sorted(attrs):
        pieces += f"{', ' if pieces else ' {'}{syntax.identifier(name)}{' = ' if attrs[name] else ''}", *attrs[name]
    return [*pieces, "}"] if pieces else []


def attribute(value: Any, integer_type: str = "i64") -> list[Piece]:
    if isinstance(value, Constant):
        return [value]
    if type(value) in (tuple, list):
        return ["[", *[piece for each in value for piece in (", ", *attribute(each, integer_type))][1:], "]"]
    text = _bare(value)
    if isinstance(value, str | bytes):
        return [f'"{text}"']
    if isinstance(value, float | np.floating):
        return [f"{text} : f32"]
    is_typed = isinstance(value, int | np.integer) and not isinstance(value, bool) and integer_type != "i64"
    return [f"{text} : {integer_type}" if is_typed else text]


def _bare(value: Any) -> str:
    """A value with no quotes, brackets or type, as a record's `spelling` template takes it."""
    match value:
        case bool() | np.bool_():
            return str(value).lower()
        case int() | np.integer():
            return str(value)
        case float() | np.floating():
            return syntax.float_literal(np.float32(value))
        case str() | bytes():
            return syntax.escaped(value)
        case DType():
            return syntax.element_type(value)
        case SymbolRef():
            return syntax.symbol(value.name)
        case ShapeAttr():
            return f"#tf_type.shape<{'x'.join(syntax.dimensions(value.dims))}>"
        case tuple():
            return ", ".join(map(_bare, value))
    raise InternalError(f"an attribute holds a {type(value).__name__}, which MLIR cannot spell")


def _attributes(op: Op, values: Mapping[str, Any], integer_type: str) -> dict[str, list[Piece]]:
    templates = op.definition.spelling
    return {
        name: [templates[name].format(_bare(value))] if name in templates else attribute(value, integer_type)
        for name, value in values.items()
        if value is not None
    }


def _spell_tfl(op: Op) -> Spelt:
    if custom := custom_call(op):
        code, options = custom
        attrs = {"custom_code": attribute(code), "custom_option": [f'#tfl<const_bytes : "0x{options.hex()}">']}
        return Spelt("tfl.custom", attrs)
    return Spelt(op.name, _attributes(op, options_of(op), "i32"))


def _spell_tf(op: Op) -> Spelt:
    name = op.definition.short_name
    derived = _derived_attributes(name)
    values = {key: value for key, value in op.attrs.items() if key not in derived}
    if name in _FUNCTIONAL:
        values["is_stateless"] = name != _FUNCTIONAL[name]
        name = _FUNCTIONAL[name]
    elif op.regions:
        values["is_stateless"] = is_pure(op)
    attrs = _attributes(op, values, "i64")
    if name in ("While", "WhileRegion") and [x.type for x in op.operands] != [x.type for x in op.results]:
        attrs["shape_invariant"] = []  # lets the carried values change shape
    return Spelt(f"{op.definition.dialect}.{name}", attrs)


@cache
def _derived_attributes(name: str) -> frozenset[str]:
    """Those that only restate the types or the number of operands and results."""
    from ....schemas.tensorflow import op_defs  # a module of tfl ops has no need of protobuf

    op_def = op_defs().get(name)
    arguments = [*op_def.input_arg, *op_def.output_arg] if op_def else []
    derived = {attr for each in arguments for attr in (each.type_attr, each.type_list_attr, each.number_attr)}
    if name == "VarHandleOp":
        derived |= {"dtype", "shape"}
    elif name in _FUNCTIONAL:
        derived.add("output_shapes")
    return frozenset(derived)
