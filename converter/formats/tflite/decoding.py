"""Flatbuffer tables as dicts of plain values, by the schema's description of their fields. No offset is trusted."""

from __future__ import annotations

import struct
from functools import cache
from mmap import mmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ....schemas import tflite as schema
from .tables import OFFSET, slot_count

Table: TypeAlias = dict[str, Any]
"""Every scalar field, and the others that are present. An enum is a member's name, and a vector a list."""

MAX_TABLES = 4_000_000
"""Four times what LiteRT's verifier accepts."""

_SIGNED_OFFSET = struct.Struct("<i")
_VTABLE_ENTRY = struct.Struct("<H")


class Damage(Exception):
    """What is wrong with the file. Whoever catches it adds the file's name."""


class Extent(NamedTuple):
    """Where a buffer's data lies in the file."""

    start: int
    size: int


def decode_model(data: mmap) -> Table:
    decoder = _Decoder(data)
    return decoder.table("Model", decoder.follow(0))


class _Decoder:
    def __init__(self, data: mmap) -> None:
        self._data = data
        self._size = len(data)
        self._layouts: dict[tuple[str, int], list[tuple[schema.Field, int]]] = {}
        # Offsets may share a target, so a small file could otherwise unfold into a vast one.
        self._tables_left = min(MAX_TABLES, self._size // OFFSET.size)
        self._elements_left = 4 * self._size

    def follow(self, address: int) -> int:
        return address + self._number(OFFSET, address)

    def table(self, name: str, address: int) -> Table:
        self._tables_left -= 1
        if self._tables_left < 0:
            raise Damage(f"it refers to more tables than it has room for, or than {MAX_TABLES:,}")
        values = dict(_defaults(name))
        for field, offset in self._layout(name, address - self._number(_SIGNED_OFFSET, address)):
            place = address + offset
            if field.vector:
                values[field.name] = self._vector(name, field, self.follow(place))
            elif field.kind == "scalar":
                values[field.name] = _named(field, self._number(_codec(field.type), place))
            elif field.kind == "string":
                values[field.name] = self._bytes(self.follow(place), 1).decode("utf-8", "surrogateescape")
            elif field.kind == "table":
                values[field.name] = self.table(field.type, self.follow(place))
            elif tag := values[f"{field.name}_type"]:
                values[field.name] = self.table(_member(field.type, tag), self.follow(place))
        return values

    def _layout(self, name: str, vtable: int) -> list[tuple[schema.Field, int]]:
        """The fields that are present, each with its distance from the table's start."""
        layout = self._layouts.get((name, vtable))
        if layout is None:
            size = self._number(_VTABLE_ENTRY, vtable)
            if size < 4 or size % 2:
                raise Damage(f"a table of the kind {name} has no valid layout")
            self._check(vtable, size)
            offsets = struct.unpack_from(f"<{size // 2 - 2}H", self._data, vtable + 4)
            if any(offsets[slot_count(name) :]):
                raise Damage(f"a table of the kind {name} has a field that the schema lacks")
            fields = [field for field in schema.fields(name).values() if field.slot < len(offsets)]
            layout = self._layouts[name, vtable] = [(each, offsets[each.slot]) for each in fields if offsets[each.slot]]
        return layout

    def _vector(self, table: str, field: schema.Field, address: int) -> Any:
        if table == "Buffer":
            return self._extent(address, 1)
        if field.kind == "table":
            start, size = self._extent(address, OFFSET.size)
            return [self.table(field.type, self.follow(place)) for place in range(start, start + size, OFFSET.size)]
        data = self._bytes(address, _codec(field.type).size)
        if field.type == "uint8" and table != "Uint8Vector":
            return data
        numbers = np.frombuffer(data, field.type).tolist()
        return [_named(field, number) for number in numbers] if field.enum else numbers

    def _bytes(self, address: int, itemsize: int) -> bytes:
        start, size = self._extent(address, itemsize)
        self._elements_left -= size // itemsize
        if self._elements_left < 0:
            raise Damage("it refers to more data than it has room for")
        return self._data[start : start + size]

    def _extent(self, address: int, itemsize: int) -> Extent:
        extent = Extent(address + OFFSET.size, self._number(OFFSET, address) * itemsize)
        self._check(*extent)
        return extent

    def _number(self, codec: struct.Struct, address: int) -> Any:
        self._check(address, codec.size)
        return codec.unpack_from(self._data, address)[0]

    def _check(self, start: int, size: int) -> None:
        if start < 0 or start + size > self._size:
            raise outside(start + size, self._size)


def outside(address: int, file_size: int) -> Damage:
    return Damage(f"it refers to byte {address:,}, but has only {file_size:,}")


def pick(items: list[Any], index: int, what: str) -> Any:
    """An element that the file refers to by its index."""
    if not 0 <= index < len(items):
        raise Damage(f"it refers to {what} {index}, but has only {len(items)}")
    return items[index]


@cache
def _codec(type: str) -> struct.Struct:
    return struct.Struct("<" + {"int64": "q", "uint64": "Q"}.get(type, np.dtype(type).char))


@cache
def _defaults(table: str) -> Table:
    fields = schema.fields(table).values()
    return {field.name: _named(field, field.default) for field in fields if field.default is not None}


def _named(field: schema.Field, number: Any) -> Any:
    return _member(field.enum, number) if field.enum else number


def _member(enum: str, number: int) -> str:
    name = schema.enum_names(enum).get(number)
    if name is None:
        raise Damage(f"it has the {enum} {number}, which the schema lacks")
    return name
