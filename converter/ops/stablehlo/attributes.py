"""Attributes, from the text that StableHLO gives them to Python values."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from ...errors import ShapeError
from ...ir import Attributes, Constant
from ...ir.written import Dictionary, Typed, Verbatim

_ARRAY = re.compile(r"array<\w+:?(.*)>")
_ENUM = re.compile(r"#\w+<\w+ (\w+)>")
_STRUCT = re.compile(r"#\w+\.(?:gather|scatter|dot)<(.*)>")
_FIELD = re.compile(r"(\w+) ?= ?(?:\[([^\]]*)\]|(-?\d+))")
_LAYOUTS = re.compile(r"#\w+\.conv<\[(.*)\]x\[(.*)\]->\[(.*)\]>")
_ITEM = re.compile(r"-?\d+|true|false")


def decoded(attrs: Attributes) -> Attributes:
    """Arrays become tuples and enumerations strings. The fields of dimension numbers become attributes."""
    result: Attributes = {}
    for name, value in attrs.items():
        if isinstance(value, Verbatim):
            result |= _from_text(name, value.text)
        elif isinstance(value, Dictionary):
            result |= decoded(dict(value.items))
        elif isinstance(value, Constant) and name != "value" and value.is_small:
            result[name] = tuple(value.load().ravel().tolist())
        else:
            result[name] = value.number if isinstance(value, Typed) else value
    return result


@lru_cache(maxsize=1024)
def _from_text(name: str, text: str) -> dict[str, Any]:
    if found := _ARRAY.fullmatch(text):
        return {name: _integers(found[1])}
    if found := _ENUM.fullmatch(text):
        return {name: found[1]}
    if found := _STRUCT.fullmatch(text):
        return {key: int(number) if number else _integers(items) for key, items, number in _FIELD.findall(found[1])}
    if found := _LAYOUTS.fullmatch(text.replace(" ", "")):
        image, filter, result = (layout.split(",") for layout in found.groups())
        spatial = [str(axis) for axis in range(len(image) - 2)]
        wanted = ["b", *spatial, "f"], [*spatial, "i", "o"], ["b", *spatial, "f"]
        return {"axis_orders": tuple(map(_order, (image, filter, result), wanted))}
    return {name: text}


def _integers(text: str) -> tuple[int, ...]:
    return tuple(int(item == "true") if item.isalpha() else int(item) for item in _ITEM.findall(text))


def _order(layout: list[str], wanted: list[str]) -> tuple[int, ...]:
    if sorted(layout) != sorted(wanted):
        raise ShapeError(f"[{', '.join(layout)}] is no layout for it")
    return tuple(map(layout.index, wanted))
