"""Named passes, their options, and pipelines written as text: `a,b{option=1 other=2}`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from ..converter import ops as ops  # passes name the records that importing it defines
from ..converter.errors import UsageError, suggestion
from ..converter.ir import Module
from .context import Context

_Function = TypeVar("_Function", bound=Callable[..., None])


class Option(NamedTuple):
    """An option's value has the type of its default."""

    default: bool | int | float | str
    help: str
    choices: tuple[str, ...] = ()


class Pass(NamedTuple):
    name: str
    summary: str
    run: Callable[..., None]
    options: Mapping[str, Option]


class Step(NamedTuple):
    """A pass, with the options that were set for it."""

    pass_: Pass
    settings: Mapping[str, Any]

    def __str__(self) -> str:
        settings = " ".join(f"{name}={spell_setting(value)}" for name, value in self.settings.items())
        return f"{self.pass_.name}{{{settings}}}" if settings else self.pass_.name

    def run(self, module: Module, context: Context) -> None:
        run, options = self.pass_.run, self.pass_.options.items()
        arguments = {name.replace("-", "_"): self.settings.get(name, option.default) for name, option in options}
        wants_context = "context" in run.__code__.co_varnames[: run.__code__.co_argcount]
        run(module, **arguments, **({"context": context} if wants_context else {}))


PASSES: dict[str, Pass] = {}


def register(name: str, **options: Option) -> Callable[[_Function], _Function]:
    """Make a function of a module and of these options a pass. Its docstring's first line is the summary."""

    def add(run: _Function) -> _Function:
        summary = (run.__doc__ or "").partition("\n")[0]
        PASSES[name] = Pass(name, summary, run, {key.replace("_", "-"): option for key, option in options.items()})
        return run

    return add


def find_pass(name: str) -> Pass:
    if name.strip().lower() not in PASSES:
        from .plugins import load_installed

        load_installed()
    found = PASSES.get(name.strip().lower())
    if found is None:
        raise UsageError(f"there is no pass {name!r}{suggestion(name, PASSES)}; `tflc passes` lists them")
    return found


def spell_setting(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


_STEP = re.compile(
    r"\s*(?:(?P<anchor>builtin\.module|func\.func|any)\s*\("
    r"|(?:(?P<name>[^\s,{}()]+)\s*(?:\{(?P<settings>(?:[^{}]|\{[^{}]*\})*)\})?)?(?P<closers>[\s)]*)(?:,|\Z))"
)

_SETTING = re.compile(r"""([\s,]*)((?:\{[^{}]*\}|"[^"]*"|'[^']*'|[^\s,])+)""")
_ENCLOSED = re.compile(r"""=[{"'](.*)[}"']\Z""")


def parse_pipeline(text: str) -> list[Step]:
    """Every pass runs on the whole module, so upstream's `builtin.module(func.func(...))` only groups them."""
    steps, position, depth = [], 0, 0
    while position < len(text):
        match = _STEP.match(text, position)
        if match is None:
            raise UsageError(f"cannot read the pipeline at {text[position:]!r}; write it as 'a,b{{option=1}}'")
        depth += 1 if match["anchor"] else -match["closers"].count(")")
        if depth < 0:
            break
        if match["name"]:
            steps.append(make_step(match["name"], match["settings"] or ""))
        position = match.end()
    if depth:
        raise UsageError(f"the brackets of the pipeline {text!r} do not match")
    return steps


def make_step(name: str, settings: str) -> Step:
    """Settings are `name=value`, apart by spaces or commas. A bare name sets a flag.

    As in MLIR, a value may stand in braces or quotes.
    """
    pass_ = find_pass(name)
    words: list[str] = []
    for gap, word in _SETTING.findall(re.sub(r"\s*=\s*", "=", settings)):
        is_name = "=" in word or word.lower().replace("_", "-") in pass_.options
        if words and "=" in words[-1] and "," in gap and not is_name:  # a value that is a list
            words[-1] += f",{word}"
        else:
            words.append(word)
    return Step(pass_, dict(parse_setting(pass_, _ENCLOSED.sub(r"=\1", word)) for word in words))


def parse_setting(pass_: Pass, word: str) -> tuple[str, object]:
    name, has_value, text = word.partition("=")
    name = name.lower().replace("_", "-")
    option = pass_.options.get(name)
    if option is None:
        known = f"its options are {', '.join(pass_.options)}" if pass_.options else "it has none"
        raise UsageError(f"the pass {pass_.name} has no option {name!r}; {known}")
    try:
        if isinstance(option.default, bool):
            return name, {"true": True, "1": True, "false": False, "0": False}[text.lower() if has_value else "true"]
        if option.choices:
            return name, {choice: choice for choice in option.choices}[text.lower()]
        return name, type(option.default)(text)
    except (KeyError, ValueError):
        kinds = {bool: "true or false", int: "a whole number", float: "a number"}
        wanted = " or ".join(option.choices) or kinds[type(option.default)]
        raise UsageError(f"the option {name} of {pass_.name} takes {wanted}, not {text!r}") from None
