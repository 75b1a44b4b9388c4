"""The custom forms of functions as values."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....ir import SymbolRef
from ..custom_forms import Parsed, colon_type

if TYPE_CHECKING:
    from ..parser import Parser


def custom_form(p: Parser, name: str) -> Parsed | None:
    if name == "func.constant":
        attrs = p.dictionary() | {"value": SymbolRef(p.symbol())}
        return Parsed(name, (), [colon_type(p)], attrs)
    if name == "func.call_indirect":
        callee, uses, attrs = p.use(), p.listed(b"(", p.use), p.dictionary()
        p.expect(b":")
        operands, types = p.signature(uses)
        return Parsed(name, [callee.value, *operands], types, attrs)
    return None
