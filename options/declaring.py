"""How a field of a class becomes a flag, a key of a config file and a keyword, all checked alike."""

import inspect
import math
import os
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, Union, dataclass_transform, get_args, get_origin

from ..converter.errors import UsageError, suggestion

FilePath = str | os.PathLike[str]
"""A `Path` once checked. In a config file it is relative to that file."""


class Flag(NamedTuple):
    """What a field's name, type and default leave unsaid."""

    group: str  # its heading in --help
    help: str
    metavar: str | None = None
    short: str | None = None
    sets: str | None = None  # "pass.option", if the flag stands for an option of a pass
    minimum: float | None = None
    is_written: bool = False  # a path that is not written is read, and so is a dependency of the output
    # For a type other than bool, int, float, str, Literal, FilePath, or a Sequence of those. It gets the flag's text
    # (a tuple of them if the type begins with Sequence), a TOML value, a Python value or its own result, and raises
    # ValueError("takes ..."). Each `Path` that it returns, alone or in tuples and dicts, is treated as a FilePath.
    parse: Callable[[Any], Any] | None = None


class Option(NamedTuple):
    name: str
    flag: Flag
    default: Any
    annotation: Any
    kind: Any  # the type of the value, or of each of them
    is_repeatable: bool

    @property
    def spelling(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def choices(self) -> tuple[Any, ...]:
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    def checked(self, value: Any, label: str | None = None) -> Any:
        """The value in its one form, from a flag's text or from a TOML or Python value."""
        if value is None or value is self.default:
            return self.default
        try:
            if self.flag.parse:
                return self.flag.parse(value)
            if self.is_repeatable:
                return tuple(map(self._checked_one, value if isinstance(value, list | tuple) else [value]))
            return self._checked_one(value)
        except ValueError as wanted:
            shown = value[0] if isinstance(value, list | tuple) and len(value) == 1 and self.is_repeatable else value
            raise UsageError(f"{label or self.spelling} {wanted}, not {shown!r:.200}") from None

    def _checked_one(self, value: Any) -> Any:
        if self.choices:
            by_text = {str(choice).lower(): choice for choice in self.choices}
            if (text := str(value).strip().lower()) not in by_text:
                raise ValueError(f"takes {' or '.join(by_text)}")
            return by_text[text]
        if self.kind in (int, float):
            return number(value, self.kind, self.flag.minimum)
        if self.kind is FilePath:
            return file_path(value)
        if not isinstance(value, self.kind):
            raise ValueError("takes true or false" if self.kind is bool else "takes text")
        return value


def number(value: Any, kind: type = float, minimum: float | None = None) -> Any:
    wanted = "a whole number" if kind is int else "a number"
    try:
        result = kind(str(value))
        if math.isnan(result) or (minimum is not None and result < minimum):
            raise ValueError
    except (ValueError, OverflowError):
        raise ValueError(f"takes {wanted}{'' if minimum is None else f' from {minimum} up'}") from None
    return result


def file_path(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or value == "":
        raise ValueError("takes a path")
    if any(character < " " for character in os.fsdecode(value)):
        raise ValueError("takes a path with no control character (in TOML, backslashes need single quotes)")
    return Path(os.fsdecode(value))


@cache
def declared(holder: type) -> dict[str, Option]:
    fields = {name: hint for base in reversed(holder.__mro__) for name, hint in inspect.get_annotations(base).items()}
    return {name: _option(name, getattr(holder, name), *get_args(hint)) for name, hint in fields.items()}


def _option(name: str, default: object, annotation: Any, flag: Flag) -> Option:
    first = _members(annotation)[0]
    is_repeatable = get_origin(first) is Sequence
    members = _members(get_args(first)[0] if is_repeatable else annotation)
    kind = FilePath if os.PathLike[str] in members else members[0]
    return Option(name, flag, default, annotation, kind, is_repeatable)


def _members(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, types.UnionType) else (annotation,)


def paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from paths_in(each)


@dataclass_transform(kw_only_default=True)
class OptionSet:
    """Each field of a subclass is `name: Annotated[type, Flag(...)] = default`.

    Type checkers take a subclass for a dataclass. Making real ones would add 15 ms to every command.
    """

    def __init__(self, **values: Any) -> None:
        options = declared(type(self))
        for name, value in values.items():
            if name not in options:
                raise UsageError(f"there is no option {name!r}{suggestion(name, options)}")
            vars(self)[name] = options[name].checked(value)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("options do not change once they are checked")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """From those of the values that are this class's."""
        return cls(**{name: values[name] for name in declared(cls) if name in values})

    def paths(self, *, written: bool) -> list[Path]:
        options = (option for option in declared(type(self)).values() if option.flag.is_written == written)
        return [path for option in options for path in paths_in(getattr(self, option.name))]

    def pass_settings(self) -> Iterator[tuple[str, str, str, object]]:
        """The flag, pass, pass's option and value of each option that stands for a pass's, and is not as by default."""
        for name, option in declared(type(self)).items():
            if option.flag.sets and (value := getattr(self, name)) != option.default:
                pass_name, _, setting = option.flag.sets.partition(".")
                yield option.spelling, pass_name, setting, ";".join(value) if option.is_repeatable else value
