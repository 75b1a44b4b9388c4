"""The facts of the TFLite flatbuffer schema, without importing LiteRT's generated module."""

import json
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

_DATA = Path(__file__).with_name("data")
_SCHEMA = json.loads((_DATA / "tflite_schema.json").read_bytes())

ENUMS: dict[str, dict[str, int]] = _SCHEMA["enums"]
"""Enum name -> member -> value, as in ENUMS["Padding"]["VALID"]."""

UNIONS: dict[str, dict[str, int]] = _SCHEMA["unions"]
"""Union name -> member table -> tag, as in UNIONS["BuiltinOptions"]["AddOptions"]. "NONE" has tag 0."""

BUILTIN_CODES: dict[str, int] = ENUMS["BuiltinOperator"]

TABLE_NAMES: tuple[str, ...] = tuple(_SCHEMA["tables"])


class Field(NamedTuple):
    """A field of a table. A union takes two: the uint8 tag `<name>_type`, then `<name>` in the next slot."""

    name: str
    slot: int
    kind: Literal["scalar", "string", "table", "union"]
    """What the field holds or, for a vector, what each element is."""
    type: str
    """A scalar's numpy name ("bool", "int8", "float32"), "string", or the name of the table or union."""
    vector: bool
    enum: str | None
    """The key in ENUMS that names a scalar's values. Union tags have none."""
    default: bool | int | float | None
    """What an absent scalar reads as. None for vectors and the other kinds."""


@cache
def fields(table: str) -> dict[str, Field]:
    """A table's fields by name, in slot order. Deprecated fields are absent, which leaves gaps in the slots."""
    return {name: Field(name, *facts) for name, facts in _SCHEMA["tables"][table].items()}


@cache
def enum_names(name: str) -> dict[int, str]:
    """Value -> member, for an enum or a union."""
    return {value: member for member, value in (ENUMS.get(name) or UNIONS[name]).items()}


def runtime_version(builtin_name: str, op_version: int) -> str:
    """The first runtime release with this version of a builtin such as "CONV_2D", or "" if LiteRT records none."""
    releases = _releases().get(builtin_name, [])
    release = releases[op_version - 1] if 1 <= op_version <= len(releases) else "-"
    return "" if release == "-" else release


@cache
def _releases() -> dict[str, list[str]]:
    lines = (_DATA / "tflite_runtime_versions.txt").read_text(encoding="utf-8").splitlines()
    return {name: releases for name, *releases in (line.split() for line in lines if not line.startswith("#"))}
