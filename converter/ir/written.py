"""What MLIR text can say and the rest of the IR has no use for. It is carried, so that it can be written again."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .types import DType, Quantization

if TYPE_CHECKING:
    from pathlib import Path

    from .graph import Block, Op, Value


class Verbatim(NamedTuple):
    """An attribute that only its text describes."""

    text: str
    symbols: tuple[Any, ...] = ()  # the SymbolRefs in it, which keep their functions alive


UNIT = Verbatim("unit")


class Typed(NamedTuple):
    """An integer attribute with a type that its op does not imply."""

    number: int
    type: str


class Dictionary(NamedTuple):
    """An attribute that holds named attributes."""

    items: tuple[tuple[str, Any], ...]


class OpaqueType(DType):
    """An element type that only its text, which is its name, describes. If `is_whole`, the value is no tensor."""

    __slots__ = ("is_whole",)

    def __init__(self, text: str, is_whole: bool) -> None:
        self.name, self.is_whole = text, is_whole
        self.itemsize, self.is_float, self.is_integer, self._storage = 8, False, False, "object"


class Location(str):
    """A node's name, with the location that the text gave for it. One that is empty is not written."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, name: str, text: str = "") -> Self:
        location = super().__new__(cls, name)
        location.text = text
        return location


class WrittenQuantization(Quantization):
    """Text holds its scales as doubles."""

    __slots__ = ("exact_scales",)

    def __init__(self, scales: Any, *arguments: Any) -> None:
        super().__init__(scales, *arguments)
        self.exact_scales = np.asarray(scales, np.float64)


class WrittenOp(NamedTuple):
    """How the text gave one op, and what was made of it. What no pass has changed is written as it was read."""

    name: str
    attrs: dict[str, Any]
    properties: Collection[str]  # the attributes that stood between <{ and }>
    record: object = None
    understood: Mapping[str, Any] = {}
    operands: Mapping[Value, Value] = {}  # the constants of the text, by those that were put in their place


class Written:
    """How the text gave a module's parts."""

    __slots__ = ("elements", "folder", "homes", "ops", "unterminated")

    def __init__(self) -> None:
        self.ops: dict[Op | Value, WrittenOp] = {}  # a constant has the op that defined it
        self.homes: dict[Value, Block] = {}  # where each constant was defined
        self.elements: dict[Value, str] = {}  # the element type of a resource or a variant, with what it holds
        self.unterminated: set[Block] = set()
        self.folder: Path | None = None  # that holds the text, and any assets
