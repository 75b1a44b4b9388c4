"""What MLIR text can say and the rest of the IR has no use for. It is carried, so that it can be written again."""

from __future__ import annotations

from typing import Any, NamedTuple

from .types import DType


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


class Written(NamedTuple):
    """How the text gave one value."""

    subtypes: str = ""  # what a resource or a variant holds
    op: str = ""  # that defined a constant
    attrs: tuple[tuple[str, Any], ...] = ()  # of that op, but for the value
