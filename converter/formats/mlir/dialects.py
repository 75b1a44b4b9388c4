"""Ops as upstream's dialects have them: their names, attributes and result types."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...errors import InternalError
from ...ir import Constant, DType, Op, ShapeAttr, SymbolRef, Value
from ...ir.effects import is_pure
from ...ir.types import RESOURCE, VARIANT
from ...ir.written import UNIT, Dictionary, Typed, Verbatim
from ..kernels import custom_call, options_of
from . import syntax
from .elements import elements

Piece: TypeAlias = str | Constant
"""Text, or a constant that is spelt only as the file is written."""

# Upstream has one op for both the stateful and the stateless form of each.
_FUNCTIONAL = {prefix + name: name for prefix in ("", "Stateless") for name in ("If", "While", "Case")}

_TERMINATORS = {
    "func.func": "func.return",
    "tf_executor.graph": "tf_executor.fetch",
    "tf_executor.island": "tf_executor.yield",
    "tf": "tf.Yield",
    "tfl": "tfl.yield",
    **{dialect: f"{dialect}.return" for dialect in ("tf_device", "stablehlo", "mhlo", "vhlo")},
}


class Spelt(NamedTuple):
    name: str
    attrs: dict[str, list[Piece]]
    properties: Collection[str] = ()  # the attributes that stand between <{ and }>


def spell_op(op: Op) -> Spelt:
    dialect = op.definition.dialect
    if dialect == "tf":
        return _spell_tf(op)
    return _spell_tfl(op) if dialect == "tfl" and op.definition.kernel else Spelt(op.name, attributes(op.attrs))


def terminator_of(holder: str) -> str | None:
    """What ends the regions of the op with this name; None if we do not know that anything does."""
    dialect = holder.partition(".")[0]
    return _TERMINATORS.get(holder) or _TERMINATORS.get(dialect)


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


def attributes(attrs: Mapping[str, Any]) -> dict[str, list[Piece]]:
    return {name: attribute(value) for name, value in attrs.items()}


def attribute_text(value: Any) -> str:
    pieces = attribute(value) or ["unit"]
    return "".join(x if isinstance(x, str) else b"".join(elements(x)).decode() for x in pieces)


def attribute(value: Any, integer_type: str = "i64") -> list[Piece]:
    """As upstream does, we leave out the type of an i64 only in a list."""
    if isinstance(value, Constant):
        return [value]
    if isinstance(value, Verbatim):
        return [] if value == UNIT else [value.text]
    if isinstance(value, Typed):
        return [f"{value.number} : {value.type}"]
    if isinstance(value, Dictionary):
        first, *rest = attribute_dict(attributes(dict(value.items))) or [" {}"]
        return [str(first)[1:], *rest]
    if type(value) in (tuple, list):
        items = [attribute(each, "" if integer_type == "i64" else integer_type) or ["unit"] for each in value]
        return ["[", *[piece for item in items for piece in (", ", *item)][1:], "]"]
    text = _bare(value)
    if isinstance(value, str | bytes):
        return [f'"{text}"']
    if isinstance(value, float | np.floating):
        return [f"{text} : f32"]
    is_typed = isinstance(value, int | np.integer) and not isinstance(value, bool) and integer_type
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
    attrs = _attributes(op, options_of(op), "i32")
    if op.name == "tfl.quantize":
        attrs["qtype"] = [syntax.tensor_type(op.result.type)]
    return Spelt(op.name, attrs)


def _spell_tf(op: Op) -> Spelt:
    name = op.definition.short_name
    derived = _derived_attributes(name)
    values = {key: value for key, value in op.attrs.items() if key not in derived}
    if name in _FUNCTIONAL:
        values["is_stateless"] = name != _FUNCTIONAL[name]
        name = _FUNCTIONAL[name]
    elif op.regions and "is_stateless" not in values:
        values["is_stateless"] = is_pure(op)
    attrs = _attributes(op, values, "i64")
    if name in ("While", "WhileRegion") and not all(map(_keeps_its_shape, op.operands, op.results)):
        attrs["shape_invariant"] = []  # lets the carried values change shape
    return Spelt(f"{op.definition.dialect}.{name}", attrs)


def _keeps_its_shape(initial: Value, final: Value) -> bool:
    return initial.type == final.type and initial.type.shape is not None


@cache
def _derived_attributes(name: str) -> frozenset[str]:
    """Those that only restate the types or the number of operands and results."""
    from ..tf_definitions import definition_of  # a module of tfl ops has no need of protobuf

    definition = definition_of(name)
    derived = definition.derivable() if definition else set()
    if name == "VarHandleOp":
        derived |= {"dtype", "shape"}
    elif name in _FUNCTIONAL:
        derived.add("output_shapes")
    return frozenset(derived)
