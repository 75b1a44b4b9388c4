"""The custom forms of the ops that reach other hosts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....ir import SymbolRef
from ..custom_forms import Parsed, colon_type

if TYPE_CHECKING:
    from ..parser import Parser


def custom_form(p: Parser, name: str) -> Parsed | None:
    if name == "tf_device.remote_run":
        attrs, uses = {"host": p.string(), "callee": SymbolRef(p.symbol())}, p.listed(b"(", p.use)
        attrs |= p.dictionary()
        p.expect(b":")
        return Parsed(name, *p.signature(uses), attrs)
    if name == "tf_device.send":
        use, attrs = p.use(), {"key": p.string(), "dst_host": p.string()} | p.dictionary()
        return Parsed(name, p.checked([use], [colon_type(p)], use.position), (), attrs)
    if name == "tf_device.receive":
        attrs = {"key": p.string(), "src_host": p.string()} | p.dictionary()
        return Parsed(name, (), [colon_type(p)], attrs)
    return None
