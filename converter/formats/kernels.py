"""What an op's record says about calling its TFLite kernel, in the terms that both writers need."""

from __future__ import annotations

from typing import Any

from ...schemas import tflite as schema
from ..ir import DType, Op
from ..ir.types import DTYPES
from ..ir.written import OpaqueType
from .raw import encoded

_CARRIED_TYPES = {
    member: OpaqueType(text, is_whole=False)
    for member, text in {"INT2": "i2", "UINT4": "ui4", "FLOAT8_E4M3FN": "f8E4M3FN", "FLOAT8_E5M2": "f8E5M2"}.items()
}
_MEMBERS = {dtype.name: member for member, dtype in _CARRIED_TYPES.items()}


def dtype_named(member: str) -> DType:
    """For a member of the schema's TensorType."""
    return _CARRIED_TYPES.get(member) or DTYPES[member.lower()]


def tensor_type_code(dtype: DType) -> int:
    """TensorFlow's quantized types are stored as the integers that they are."""
    return schema.ENUMS["TensorType"][_MEMBERS.get(dtype.name) or dtype.name.removeprefix("q").upper()]


def absent_operands(op: Op) -> int:
    """How many optional operands the op leaves off."""
    return sum(spec.is_optional for spec in op.definition.operands[len(op.operands) :])


def options_of(op: Op) -> dict[str, Any]:
    """The attributes, with the options that the record computes."""
    kernel = op.definition.kernel
    return {**op.attrs, **kernel.fields(op)} if kernel and kernel.fields else op.attrs


def custom_call(op: Op) -> tuple[str, bytes] | None:
    """The name and the serialized options of a custom op; None for any other."""
    kernel = op.definition.kernel
    if kernel is None or kernel.builtin != "CUSTOM":
        return None
    code = kernel.custom_code or op.attrs["custom_code"]
    if "custom_option" in op.attrs:
        return code, encoded(op.attrs["custom_option"])
    from flatbuffers import flexbuffers  # few models have a custom op

    fields = kernel.fields(op) if kernel.fields else {}
    plain = {name: tensor_type_code(value) if isinstance(value, DType) else value for name, value in fields.items()}
    return code, bytes(flexbuffers.Dumps(plain))
