"""Giving tf and tfl ops their records, and their attributes the form that the records expect."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ....schemas import tflite as schema
from ...errors import Unsupported
from ...ir import Attributes, Constant, DType, Effect, Kernel, Op, OpDef, ShapeAttr, SymbolRef, Value, tf, tfl
from ...ir.types import DTYPES, RESOURCE, VARIANT
from ...ir.written import UNIT, Typed, Verbatim
from ...ops import control
from ...ops.carried import INFERENCE_FAILURES, VERSION, has_modelled_options, names_subgraphs
from ...ops.foreign import foreign_record
from ..kernels import options_of
from ..usual_form import put_in_usual_form
from .type_parser import Type

_ENUM = re.compile(r"#tfl<\w+ (\w+)>")
_BYTES = re.compile(r'#tfl<const_bytes ?: ?"0x((?:[0-9a-fA-F]{2})*)">')
_NUMBER = re.compile(r"(-?[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?) : f(?:32|64)")
_INTEGERS = re.compile(r"array<i[0-9]+(?:: ?(-?[0-9]{1,18}(?:, ?-?[0-9]{1,18})*))?>")
_KINDS = {
    "int": int, "float": float, "bool": bool, "string": str, "type": DType, "shape": ShapeAttr, "func": SymbolRef,
    "tensor": Constant,
}  # fmt: skip
_ACTIVATION = "fused_activation_function"
_FUNCTIONAL = ("If", "While", "Case")
_STATEFUL = ("lstm", "rnn", "svdf", "custom", "random", "multinomial", "call", "delegate")
_CUSTOM = Kernel("CUSTOM", frozenset(DTYPES.values()))

_unknown_tf = lru_cache(maxsize=4096)(foreign_record)  # equal ops need one record, for cse to merge them


def plain(value: Any) -> Any:
    """An attribute without the types and wrappers that only text has."""
    if isinstance(value, Typed):
        return value.number
    if type(value) is tuple:
        return tuple(map(plain, value))
    if not isinstance(value, Verbatim):
        return value
    text = value.text
    if found := _ENUM.fullmatch(text):
        return found[1]
    if found := _BYTES.fullmatch(text):
        return bytes.fromhex(found[1])
    if found := _NUMBER.fullmatch(text):
        with np.errstate(over="ignore"):
            return float(np.float32(float(found[1])))
    if found := _INTEGERS.fullmatch(text):
        return tuple(map(int, found[1].split(","))) if found[1] else ()
    return value.symbols[0] if text.startswith("#tf_type.func<") and value.symbols else value


def bind_tf(op: Op, types: Sequence[Type]) -> None:
    """`types` are those of the results."""
    from ..tf_definitions import definition_of, derive  # text of tfl ops has no need of protobuf

    name = op.definition.short_name
    if name == control.LEGACY_CALL.short_name:
        return bind_call(op, control.LEGACY_CALL, "f")
    if op.regions:
        return _bind_holder(op, tf.records.get(name))
    attrs = {key: plain(value) for key, value in op.attrs.items()}
    if name in _FUNCTIONAL:
        name = f"Stateless{name}" if attrs.pop("is_stateless", False) else name
        attrs.pop("shape_invariant", None)
    record, definition = tf.records.get(name), definition_of(name)
    if definition is not None:
        _take_held_type(attrs, types, definition.kinds)
        try:
            derive(attrs, definition.inputs, [operand.dtype for operand in op.operands], "operand")
            derive(attrs, definition.outputs, [result.dtype for result in op.results], "result")
            attrs = definition.defaults | attrs
            _check_kinds(attrs, definition.kinds)
        except Unsupported:
            if record is not None:  # for other ops, upstream's dialect may differ from TensorFlow's definition
                raise
    if record is None:
        is_pure = definition is not None and not definition.is_stateful and name != "Placeholder"
        record = _unknown_tf(name, Effect.NONE if is_pure else Effect.UNKNOWN, tuple(x.tensor.shape for x in types))
    op.definition, op.attrs = record, attrs


def _take_held_type(attrs: Attributes, types: Sequence[Type], kinds: dict[str, str]) -> None:
    """Upstream says in its type what a variable or a tensor list holds."""
    if not types or not types[0].held:
        return
    dtype, shape, _ = types[0].held[0].tensor
    is_variable = types[0].tensor.dtype is RESOURCE
    implied = {"dtype": dtype, "shape": ShapeAttr(shape)} if is_variable else {"element_dtype": dtype}
    for name in implied.keys() & kinds:
        attrs.setdefault(name, implied[name])


def _check_kinds(attrs: Attributes, kinds: dict[str, str]) -> None:
    for name, kind in kinds.items():
        if name not in attrs:
            raise Unsupported(f"requires attribute '{name}'")
        value, item_kind = attrs[name], kind.removeprefix("list(").removesuffix(")")
        items = value if kind != item_kind and type(value) is tuple else [value] if kind == item_kind else [None]
        if not all(isinstance(item, _KINDS[item_kind]) for item in items):
            raise Unsupported(f"attribute '{name}' must be of the kind {kind}")


def bind_call(op: Op, record: OpDef, attribute: str) -> None:
    if not isinstance(op.attrs.get(attribute), SymbolRef):
        raise Unsupported(f"requires a function as attribute '{attribute}'")
    op.definition = record


def _bind_holder(op: Op, record: OpDef | None) -> None:
    if record not in control.HOLDERS:
        return
    results = _dtypes(op.results)
    if record in control.LOOPS:
        if len(op.regions) != 2 or any(_dtypes(region.arguments) != _dtypes(op.operands) for region in op.regions):
            raise Unsupported("expected a condition and a body that take the types of its operands")
        if _dtypes(op.regions[1].results) != results or results != _dtypes(op.operands) or not op.regions[0].results:
            raise Unsupported("expected a condition that yields a value, and a body that yields its operands' types")
        if len(op.regions[0].results) > 1:
            return  # the condition hands the body other values than it got, which our loops cannot
    else:
        is_whole = len(op.operands) == 1 and (len(op.regions) == 2 or record is control.CASE_REGION)
        if not is_whole or any(region.arguments or _dtypes(region.results) != results for region in op.regions):
            raise Unsupported("expected one operand, and branches that yield the types of its results")
    op.definition = record


def _dtypes(values: Sequence[Value]) -> list[DType]:
    return [value.dtype for value in values]


def bind_tfl(op: Op, types: Sequence[Type]) -> None:
    """An op stays without a record if it is in a form that the record does not describe."""
    op.definition = _unknown_tfl(op.definition.short_name, _may_have_effects(op))
    record = tfl.records.get(op.definition.short_name)
    attrs = {key: plain(value) for key, value in op.attrs.items() if key != "qtype"}
    if op.name == "tfl.custom":
        if not isinstance(attrs.get("custom_code"), str) or not isinstance(attrs.get("custom_option"), bytes):
            raise Unsupported("requires the attributes 'custom_code' and 'custom_option'")
        shapes = [type.tensor.shape for type in types]
        op.definition = OpDef("tfl", "custom", shape=lambda *_: shapes, effect=Effect.UNKNOWN, kernel=_CUSTOM)
        op.attrs = attrs
    elif record in control.HOLDERS:
        if not op.regions:
            raise Unsupported("requires two regions")
        _bind_holder(op, record)
    elif record is not None and record.kernel is not None and not any(x.first is not x.last for x in op.regions):
        _bind_builtin(op, record, record.kernel, attrs)


def _bind_builtin(op: Op, record: OpDef, kernel: Kernel, attrs: Attributes) -> None:
    count = len(op.operands)
    required = sum(not (spec.is_optional or spec.is_variadic) for spec in record.operands)
    if count < required or len(record.operand_specs(count)) != count or (record.operands and not count):
        if VERSION in attrs:  # we carried it from a file, whose kernel may take other operands
            return
        raise Unsupported(f"expected {len(record.operands)} operands, but found {count}")
    if not op.results and record.effect is Effect.NONE:
        raise Unsupported("requires a result")
    attrs = {**_optional_options(kernel.options), **record.attrs, **attrs}
    check_options(attrs, kernel.options)
    if missing := [name for hook in (record.shape, record.fold) if hook for name in hook.required if name not in attrs]:
        if record is tfl.squeeze:
            return
        raise Unsupported(f"requires attribute '{missing[0]}'")
    trial = Op(record, op.operands, (), attrs)
    trial.results = op.results
    if put_in_usual_form(trial) and _is_described(trial, op.attrs):
        # Rules take an attribute for leave to change it, so one that the kernel would not follow must not show.
        fixed = {*(kernel.fields(trial) if kernel.fields else ()), _ACTIVATION} - record.attrs.keys()
        op.definition, op.regions = record, ()
        op.attrs = {name: value for name, value in trial.attrs.items() if name not in fixed}
        op.set_operands(trial.operands)
    trial.erase()


def _is_described(op: Op, written: Attributes) -> bool:
    """Whether the record's rules hold for it, and the options that the record fixes are those of the text."""
    specs = op.definition.operand_specs(len(op.operands))
    if any(x.is_absent or spec.dtype not in (None, x.dtype) for x, spec in zip(op.operands, specs, strict=True)):
        return False
    if _ACTIVATION not in op.definition.attrs and written.get(_ACTIVATION, "NONE") != "NONE":
        return False
    try:
        options = options_of(op)
    except INFERENCE_FAILURES:
        return False
    return has_modelled_options(op) and all(
        options[name] in (None, op.attrs[name]) for name in written.keys() & op.attrs
    )


def _may_have_effects(op: Op) -> bool:
    name = op.definition.short_name
    if not op.results or name.upper() not in schema.BUILTIN_CODES or any(word in name for word in _STATEFUL):
        return True
    return bool(op.regions) or any(x.dtype in (RESOURCE, VARIANT) for x in (*op.operands, *op.results))


@cache
def _unknown_tfl(name: str, has_effects: bool) -> OpDef:
    return tfl.opaque(name, Effect.UNKNOWN if has_effects else Effect.NONE)


@cache
def _optional_options(table: str | None) -> Attributes:
    """Those that upstream lets text leave out: the flags."""
    fields = schema.fields(table).values() if table else ()
    return {field.name: False for field in fields if field.type == "bool" and not field.default and not field.vector}


def check_options(attrs: Attributes, table: str | None) -> None:
    for name, field in schema.fields(table).items() if table else ():
        if name not in attrs:
            continue
        value = attrs[name] = True if attrs[name] is UNIT else attrs[name]
        items = value if field.vector and type(value) is tuple else [None] if field.vector else [value]
        if not all(_fits(item, field) for item in items):
            wanted = f"one of {', '.join(schema.ENUMS[field.enum])}" if field.enum else f"of type {field.type}"
            raise Unsupported(f"attribute '{name}' must be {'a list, each ' if field.vector else ''}{wanted}")


def _fits(value: object, field: schema.Field) -> bool:
    if names_subgraphs(field):
        return isinstance(value, SymbolRef)
    if field.enum:
        return isinstance(value, DType) if field.enum == "TensorType" else value in schema.ENUMS[field.enum]
    if "int" in field.type:
        return isinstance(value, int) and np.iinfo(field.type).min <= value <= np.iinfo(field.type).max
    return isinstance(value, {"bool": bool, "string": str}.get(field.type, float))
