"""The tfl ops of a text that no record of ours describes. They are carried to the flatbuffer as they are."""

from __future__ import annotations

from ....schemas import tflite as schema
from ...errors import ModelError, Unsupported
from ...ir import Attributes, Builder, Constant, Op, tfl
from ...ir.written import Verbatim
from ...ops import carried
from .binding import check_options, plain

_IRREGULAR = {"basic_lstm": "LSTM"}
_OWN = (carried.VERSION, carried.OPTIONS_TABLE, carried.INTERMEDIATES, carried.OPERATOR_FIELDS, carried.FILLS_VARIABLES)

# Upstream knows by position which operands are variables, so its text need not say.
_STATE = {
    "LSTM": (18, 19),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (18, 19),
    "BIDIRECTIONAL_SEQUENCE_LSTM": (35, 36, 37, 38),
    **dict.fromkeys(["RNN", "SVDF", "UNIDIRECTIONAL_SEQUENCE_RNN"], (4,)),
}


def carry(op: Op) -> None:
    """An op that is no builtin at all is left for the check of kernels to report."""
    name = op.definition.short_name
    attrs = {key: plain(value) for key, value in op.attrs.items() if key != "qtype"}
    if op.name == carried.ENCODED.name and isinstance(attrs.get("data"), Constant) and "fields" in attrs:
        op.definition, op.attrs, op.stale = carried.ENCODED, attrs, False
        return
    record = tfl.records.get(name)
    builtin = record.kernel.builtin if record and record.kernel else _IRREGULAR.get(name, name.upper())
    if builtin not in schema.BUILTIN_CODES or any(region.first is not region.last for region in op.regions):
        return
    try:
        op.attrs, op.regions = _options(builtin, attrs), ()
    except Unsupported as cause:
        raise ModelError(f"node {op.location!r} ({op.name}) cannot be converted: {cause}") from None
    for index in _STATE.get(builtin, ()):
        if index < len(op.operands) and (state := op.operands[index]).constant is not None and not state.is_absent:
            op.set_operand(index, Builder.in_front_of(op).variable(state.type))
    shapes = [result.type.shape for result in op.results]
    carried.carry(op, builtin, shapes, is_sure=True)


def _options(builtin: str, attrs: Attributes) -> Attributes:
    table = attrs.get(carried.OPTIONS_TABLE, carried.options_table(builtin))
    if table not in (None, "NONE", *schema.TABLE_NAMES):
        raise Unsupported(f"there is no table of options {table!r}")
    fields = schema.fields(table) if table not in (None, "NONE") else {}
    for name, value in attrs.items():
        is_note = name.startswith("_") or "." in name or (isinstance(value, Verbatim) and "quant." not in value.text)
        if name not in fields and not is_note and name != "device":
            raise Unsupported(f"a flatbuffer has no place for its attribute {name}")
    options = {name: value for name, value in attrs.items() if name in fields or name in _OWN}
    check_options(options, table if fields else None)
    return options
