"""Further dialects, each a module here that bears the dialect's name. It is imported when text first has such an op.

A module defines either or both of:

    custom_form(p: Parser, name: str) -> Parsed | None
        Read the op `name`, from just after its name up to its location. None if it has no custom form.
    bind(op: Op, p: Parser) -> None
        Give an op that was read its record and attributes, by setting `op.definition` and `op.attrs`, or raise
        Unsupported. Its regions are done by then, and its constant operands are constants.
"""

from __future__ import annotations

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType


def extension(op_name: str) -> ModuleType | None:
    dialect = op_name.partition(".")[0]
    return import_module(f"{__name__}.{dialect}") if dialect in _dialects() else None


@cache
def _dialects() -> set[str]:
    return {module.name for module in iter_modules(__path__)}
