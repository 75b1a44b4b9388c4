"""The custom forms of ml_program's own functions, and of the loads and stores that tokens keep in order."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....ir import SymbolRef, Value
from ..custom_forms import Parsed, colon_type, function_form, terminator_form

if TYPE_CHECKING:
    from ..parser import Parser

_TOKEN = "!ml_program.token"


def custom_form(p: Parser, name: str) -> Parsed | None:
    kind = name.removeprefix("ml_program.")
    if kind in ("func", "subgraph"):
        return function_form(p, name)
    if kind in ("return", "output"):
        return terminator_form(p, name)
    if kind == "token":
        return Parsed(name, (), [p.whole(_TOKEN)], p.dictionary())
    if kind == "global_load_graph":
        attrs, tokens = {"global": SymbolRef(p.symbol())}, _ordering(p)
        return Parsed(name, tokens, [colon_type(p), p.whole(_TOKEN)], attrs | p.dictionary())
    if kind == "global_store_graph":
        attrs = {"global": SymbolRef(p.symbol())}
        p.expect(b"=")
        use, tokens = p.use(), _ordering(p)
        stored = p.checked([use], [colon_type(p)], use.position)
        return Parsed(name, stored + tokens, [p.whole(_TOKEN)], attrs | p.dictionary())
    return None


def _ordering(p: Parser) -> list[Value]:
    p.expect(b"ordering")
    p.expect(b"(")
    uses = p.listed(b"(", p.use) if p.at(b"(") else p.uses()
    for token in (b"->", _TOKEN.encode(), b")"):
        p.expect(token)
    return [use.value for use in uses]
