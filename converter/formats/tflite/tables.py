"""Flatbuffer tables built from plain values, by the schema's description of their fields."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from functools import cache
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import number_types

from ....schemas import tflite as schema
from ...ir import DType
from ..kernels import tensor_type_code
from ..raw import encoded

ALIGNMENT = 16
"""Of the data of every buffer, as the schema asks."""

OFFSET = struct.Struct("<I")


class Tables:
    """A flatbuffer under construction. It grows towards its front, so a position counts back from the end."""

    def __init__(self) -> None:
        self._builder = flatbuffers.Builder(1 << 16)
        self._shared: dict[tuple[object, ...], int] = {}

    @property
    def size(self) -> int:
        return self._builder.Offset()

    def add(self, table: str, values: Mapping[str, Any]) -> int:
        """Build a table and return its position. None leaves a field out.

        A field that holds a table takes its position or its values, an enum takes a member's name, and a vector takes
        a sequence.
        """
        layout = _layout(table)
        offsets, scalars = [], []
        for name, value in values.items():
            if value is None:
                continue
            field, flags = layout[name]
            if flags is None:
                if field.kind == "union":
                    field = field._replace(type=schema.enum_names(field.type)[values[f"{name}_type"]])
                offsets.append((field.slot, self._child(field, value)))
            elif (number := _member(field, value) if field.enum else value) != field.default:
                scalars.append((field.slot, flags, number))
        builder = self._builder
        builder.StartObject(slot_count(table))
        for slot, position in offsets:
            builder.PrependUOffsetTRelative(position)
            builder.Slot(slot)
        for slot, flags, number in scalars:
            builder.Prepend(flags, number)
            builder.Slot(slot)
        return builder.EndObject()

    def add_shared(self, table: str, values: Mapping[str, Any]) -> int:
        """Like `add`, but equal tables are built once."""
        key = (table, *values.items())
        position = self._shared.get(key)
        if position is None:
            position = self._shared[key] = self.add(table, values)
        return position

    def finish(self, root: int, identifier: bytes) -> Finished:
        self._builder.Prep(ALIGNMENT, 0)  # makes the whole a multiple of this, so positions align in the file too
        self._builder.Finish(root, identifier)
        return Finished(bytearray(self._builder.Output()))

    def _position(self, field: schema.Field, table: int | Mapping[str, Any]) -> int:
        return table if isinstance(table, int) else self.add(field.type, table)

    def _child(self, field: schema.Field, value: Any) -> int:
        builder = self._builder
        if not field.vector:
            return builder.CreateString(encoded(value)) if field.kind == "string" else self._position(field, value)
        if field.kind == "table":
            positions = [self._position(field, each) for each in value]
            builder.StartVector(OFFSET.size, len(value), OFFSET.size)
            for position in reversed(positions):
                builder.PrependUOffsetTRelative(position)
            return builder.EndVector()
        if isinstance(value, bytes):
            builder.Prep(ALIGNMENT, len(value))
            return builder.CreateByteVector(value)
        if not isinstance(value, tuple):
            return builder.CreateNumpyVector(np.asarray(value, field.type))
        key = field.type, field.enum, value  # tuples are shapes and attributes, which repeat
        position = self._shared.get(key)
        if position is None:
            position = self._shared[key] = self._child(field, [_member(field, each) for each in value])
        return position


class Finished:
    """A finished flatbuffer, whose fields can still be overwritten. An address counts from its start."""

    def __init__(self, data: bytearray) -> None:
        self.data = data

    def address(self, table: str, position: int, name: str) -> int:
        """Of a field that is present in the table at `position`."""
        start = len(self.data) - position
        vtable = start - struct.unpack_from("<i", self.data, start)[0]
        return start + struct.unpack_from("<H", self.data, vtable + 4 + 2 * schema.fields(table)[name].slot)[0]

    def set(self, table: str, position: int, name: str, number: int) -> None:
        _, flags = _layout(table)[name]
        flags.packer_type.pack_into(self.data, self.address(table, position, name), number)

    def redirect(self, table: str, position: int, name: str, target: int) -> None:
        """Point a vector field at another address, which may lie behind the end of `data`."""
        address = self.address(table, position, name)
        OFFSET.pack_into(self.data, address, target - address)

    def shorten(self, table: str, position: int, name: str, length: int) -> None:
        address = self.address(table, position, name)
        OFFSET.pack_into(self.data, address + OFFSET.unpack_from(self.data, address)[0], length)


@cache
def _layout(table: str) -> dict[str, tuple[schema.Field, Any]]:
    """Each field with the library's description of its number type, or None if the table holds an offset to it."""
    return {
        name: (field, None if field.default is None else getattr(number_types, f"{field.type.capitalize()}Flags"))
        for name, field in schema.fields(table).items()
    }


@cache
def slot_count(table: str) -> int:
    return max((field.slot + 1 for field in schema.fields(table).values()), default=0)


def _member(field: schema.Field, value: Any) -> Any:
    if isinstance(value, DType):
        return tensor_type_code(value)
    if not isinstance(value, str):
        return value
    members = schema.ENUMS.get(field.enum or "", {})
    if value not in members:
        raise ValueError(f"{field.name} cannot be {value!r}")
    return members[value]
