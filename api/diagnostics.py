"""`--verify-diagnostics`: comments in the text say which errors are expected, and on which lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..converter.errors import TflcError, UsageError
from ..converter.formats.mlir.scanner import TextError
from ..passes.refusals.report import Refusal

_EXPECTATION = re.compile(
    r"expected-(error|warning|remark|note)(-re)? *(?:@([+-][0-9]{1,9}|above|below|unknown))? *\{\{(.*)\}\}\s*$"
)
_POSITION = re.compile(r":([0-9]+):[0-9]+'")


class Diagnostic(NamedTuple):
    kind: str
    line: int | None
    text: str

    @classmethod
    def of(cls, kind: str, text: str) -> Diagnostic:
        """An op with no location of its own is named by its place in the file."""
        position = _POSITION.search(text)
        return cls(kind, int(position[1]) if position else None, text)


def diagnostics_of(error: TflcError) -> list[Diagnostic]:
    if isinstance(error, TextError):
        return [Diagnostic("error", error.line, error.message)]
    if isinstance(error, Refusal):
        return [Diagnostic.of("error", str(Refusal([fault])).replace("\n ", "")) for fault in error.faults]
    return [Diagnostic.of("error", str(error))]


def mismatches(text: bytes, file: str, first_line: int, produced: Sequence[Diagnostic]) -> list[str]:
    """What was produced and not expected, and the reverse. One with no line matches an expectation on any."""
    unmet, faults = _expectations(text, first_line), []
    for kind, line, message in produced:
        for key, (wanted, pattern) in unmet.items():
            is_there = None in (line, wanted.line) or line == wanted.line
            if is_there and (wanted.kind == "error") == (kind == "error") and pattern.search(message):
                del unmet[key]
                break
        else:
            faults.append(f"{file}{f':{line}' if line else ''}: unexpected {kind}: {message}")
    return faults + [f'{file}:{key}: expected {x.kind} "{x.text}" was not produced' for key, (x, _) in unmet.items()]


def _expectations(text: bytes, first_line: int) -> dict[int, tuple[Diagnostic, re.Pattern[str]]]:
    """By the line of the comment."""
    found = {
        number: match
        for number, line in enumerate(text.split(b"\n"), first_line)
        if b"expected-" in line and (match := _EXPECTATION.search(line.decode(errors="replace")))
    }
    expectations = {}
    for number, match in found.items():
        kind, is_regex, place, wanted = match.groups()
        line: int | None = number
        if step := {"above": -1, "below": 1}.get(place):
            while line in found:
                line += step
        elif place:
            line = None if place == "unknown" else number + int(place)
        expectations[number] = Diagnostic(kind, line, wanted), _pattern(wanted, bool(is_regex), number)
    return expectations


def _pattern(wanted: str, is_regex: bool, line: int) -> re.Pattern[str]:
    """In an `expected-error-re`, what stands in inner double braces is a regular expression."""
    parts = re.split(r"\{\{(.*?)\}\}", wanted) if is_regex else [wanted]
    try:
        return re.compile("".join(f"(?:{part})" if index % 2 else re.escape(part) for index, part in enumerate(parts)))
    except re.error as error:
        raise UsageError(f"the expectation on line {line} has a bad regular expression: {error}") from None
