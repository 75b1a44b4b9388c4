"""Recipes: which ops are quantized in another way than `--quantize` says.

    [[rule]]
    name = "*/classifier"
    op = "FULLY_CONNECTED"
    mode = "float"

Every rule that matches an op applies to it, and a later rule wins, key by key.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from ...converter.errors import UsageError, suggestion
from ...converter.ir import Module, Op
from ..context import Context

FLOAT = "float"
WEIGHT_MODES = ("float16", "dynamic", "weight-int8", "weight-int4")
CALIBRATED_MODES = ("int8", "int16x8")
BLOCK_STEP = 32  # XNNPACK takes blocks whose size is a multiple of this
DEFAULT_MIN_SNR = 10.0  # in dB

_CHOICES = {"mode": (FLOAT, *WEIGHT_MODES, *CALIBRATED_MODES), "granularity": ("tensor", "channel", "block")}
_KEYS = ("name", "op", *_CHOICES, "block-size")


class Setting(NamedTuple):
    """How to quantize one op. None leaves the choice to the mode."""

    mode: str
    granularity: str | None = None  # of the weights' scales
    block_size: int | None = None
    is_asked: bool = False  # a rule gave the mode, so no heuristic should overrule it


class Rule(NamedTuple):
    place: str  # for messages
    names: tuple[str, ...]
    op_types: tuple[str, ...]
    changes: dict[str, Any]  # fields of Setting

    def matches(self, op: Op) -> bool:
        return (not self.op_types or any(_is_of_type(op, pattern) for pattern in self.op_types)) and (
            not self.names or any(_is_named(op, pattern) for pattern in self.names)
        )


class Recipe:
    def __init__(self, rules: Sequence[Rule] = ()) -> None:
        self.rules = rules

    @classmethod
    def read(cls, file: Path) -> Recipe:
        from ...converter.toml_file import read_toml

        content = _by_plain_key(read_toml(file, "recipe", 'mode = "float"'), str(file))
        tables = content.pop("rule", None)
        if content or not tables or not isinstance(tables, list) or not all(isinstance(each, dict) for each in tables):
            stray = f"has {next(iter(content))!r} outside a rule" if content else "has no rules"
            raise UsageError(f"{file} {stray}; begin each rule with the line [[rule]]")
        return cls([_rule(table, f"{file}, rule {number}") for number, table in enumerate(tables, 1)])

    @property
    def modes(self) -> set[str]:
        """Those that rules set."""
        return {rule.changes["mode"] for rule in self.rules if "mode" in rule.changes}

    def setting(self, op: Op, mode: str) -> Setting:
        """For an op of a model that is quantized in `mode`. An op that a pass made has its source's name."""
        setting = Setting(FLOAT if mode == "none" else mode)
        for rule in self.rules:
            if rule.matches(op):
                setting = setting._replace(**rule.changes)
        return setting

    def check(self, module: Module, mode: str) -> None:
        """Refuse a pattern that matches nothing, and a rule that would change nothing."""
        ops = [op for op in module.walk() if op.definition.kernel] if self.rules else []
        for rule in self.rules:
            _check_patterns(rule, ops)
            settings = (self.setting(op, mode) for op in ops if rule.matches(op))
            if rule.changes.get("granularity") == "block":
                if all(setting.mode != "weight-int4" for setting in settings):
                    raise UsageError(f'{rule.place}: only weight-int4 has blocks; add mode = "weight-int4"')
            elif "mode" not in rule.changes and all(setting.mode in (FLOAT, "float16") for setting in settings):
                raise UsageError(f"{rule.place}: its ops have no integer weights; add a mode, or give --quantize")


def setting_of(op: Op, mode: str, context: Context) -> Setting:
    return (context.recipe or Recipe()).setting(op, mode)


def _names(op: Op) -> list[str]:
    """That of its node, and those of its weights."""
    constants = (x for x in op.operands if x.constant and x.dtype.is_float and x.rank > 1)
    return [op.location, *(constant.name for constant in constants)]


def _is_named(op: Op, pattern: str) -> bool:
    """The name of a scope matches all that is in it."""
    return any(
        name == pattern or fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*") for name in _names(op)
    )


def _is_of_type(op: Op, pattern: str) -> bool:
    return fnmatchcase(_plain_type(op.name), _plain_type(pattern))


def _plain_type(name: str) -> str:
    """CONV_2D, Conv2D and tfl.conv_2d are one."""
    return name.lower().removeprefix("tfl.").replace("_", "")


def _check_patterns(rule: Rule, ops: Sequence[Op]) -> None:
    for pattern in rule.op_types:
        if not any(_is_of_type(op, pattern) for op in ops):
            present = ", ".join(sorted({op.definition.short_name.upper() for op in ops}))
            raise UsageError(f"{rule.place}: the converted model has no op {pattern!r}; name one of {present}")
    typed = list(filter(rule._replace(names=()).matches, ops))
    for pattern in rule.names:
        if not any(_is_named(op, pattern) for op in typed):
            kind = " or ".join(rule.op_types) or "op"
            raise UsageError(
                f"{rule.place}: no {kind} is named {pattern!r}{_near_name(pattern, typed)}; "
                "convert to a .mlir file to see the names"
            )


def _near_name(pattern: str, ops: Iterable[Op]) -> str:
    names = dict.fromkeys(name for op in ops for name in _names(op))
    holding = next((name for name in names if fnmatchcase(name.lower(), f"*{pattern.lower()}*")), None)
    return f" (did you mean {holding}?)" if holding else suggestion(pattern, names)


def _rule(table: dict[str, Any], place: str) -> Rule:
    values = _by_plain_key(table, place)
    for key in values:
        if key not in _KEYS:
            raise UsageError(f"{place}: there is no key {key!r}{suggestion(key, _KEYS)}; use {', '.join(_KEYS)}")
    changes: dict[str, Any] = {key: _choice(values[key], key, place) for key in _CHOICES if key in values}
    if "block-size" in values:
        size = changes["block_size"] = values["block-size"]
        if type(size) is not int or size <= 0 or size % BLOCK_STEP:
            raise UsageError(f"{place}: block-size takes a multiple of {BLOCK_STEP} without quotes, not {size!r}")
        if changes.setdefault("granularity", "block") != "block":
            raise UsageError(f"{place}: block-size contradicts the granularity; remove one")
    if not changes:
        raise UsageError(f"{place} sets nothing; add mode, granularity or block-size")
    if "mode" in changes:
        changes["is_asked"] = True
    return Rule(place, _patterns(values, "name", place), _patterns(values, "op", place), changes)


def _by_plain_key(table: dict[str, Any], place: str) -> dict[str, Any]:
    values = {_plain(key): value for key, value in table.items()}
    if len(values) < len(table):
        raise UsageError(f"{place} has one key in two spellings; remove one")
    return values


def _plain(word: str) -> str:
    return word.strip().lower().replace("_", "-")


def _choice(value: object, key: str, place: str) -> str:
    if not isinstance(value, str) or _plain(value) not in _CHOICES[key]:
        raise UsageError(f"{place}: {key} takes {' or '.join(_CHOICES[key])}, not {value!r}")
    return _plain(value)


def _patterns(values: dict[str, Any], key: str, place: str) -> tuple[str, ...]:
    if key not in values:
        return ()
    patterns = values[key] if isinstance(values[key], list) else [values[key]]
    if not patterns or not all(isinstance(pattern, str) and pattern.strip(" /") for pattern in patterns):
        raise UsageError(f"{place}: {key} takes a pattern in quotes or a list of them, not {values[key]!r}")
    return tuple(pattern.strip().removesuffix("/") for pattern in patterns)
