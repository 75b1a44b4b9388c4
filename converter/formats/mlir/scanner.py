"""A cursor over MLIR text. It reads bytes, so that weights go from the file to the hex codec untouched."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Callable
from typing import TypeVar

from ...errors import ModelError
from .syntax import escaped

MAX_NESTING = 100
"""Of regions, attributes, types and locations together."""

STRING = rb'"(?:[^"\\\n]++|\\.)*+"'

_Item = TypeVar("_Item")
_EXCERPT_RADIUS = 80
_SPACE = re.compile(rb"(?:[ \t\r\n]++|//[^\n]*+)*+").match
_WORD = re.compile(rb"[A-Za-z_][\w$.]*+")
_STRING = re.compile(STRING)
_INTEGER = re.compile(rb"-?(?:0x[0-9a-fA-F]{1,64}|[0-9]{1,64})(?![0-9.])")
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)", re.DOTALL)
_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}
_BODY_TOKEN = re.compile(rb"(" + STRING + rb")|(\s+)|([#!][\w$.]+)|->|>=|[\w$.]+|[!#-~]")
_CLOSERS = {b"<": b">", b"(": b")", b"[": b"]", b"{": b"}"}
_UNPRINTABLE = re.compile(rb"[^ -~]+")


class TextError(ModelError):
    """A fault at one place in the text, which it shows."""

    def __init__(self, file: str, line: int, column: int, message: str, excerpt: str) -> None:
        super().__init__(f"{file}:{line}:{column}: {message}\n{excerpt}".rstrip())
        self.line = line
        self.message = message


class Scanner:
    """Always stands at the start of a token, or at the end."""

    def __init__(self, text: bytes, file: str, first_line: int = 1) -> None:
        self.text = text
        self.file = file
        self.first_line = first_line
        self.position = 0
        self.depth = 0
        self.deepest = 0
        self._start = len(BOM_UTF8) if text.startswith(BOM_UTF8) else 0
        self._line, self._line_start = first_line, self._start
        self._line_end = text.find(b"\n")
        self.move_to(self._start)

    def move_to(self, position: int) -> None:
        self.position = _SPACE(self.text, position).end()  # pyright: ignore[reportOptionalMemberAccess]

    def at(self, token: bytes | tuple[bytes, ...]) -> bool:
        return self.text.startswith(token, self.position)

    def take(self, token: bytes) -> bool:
        if not self.text.startswith(token, self.position):
            return False
        self.move_to(self.position + len(token))
        return True

    def expect(self, token: bytes) -> None:
        if not self.take(token):
            raise self.error(f"expected '{token.decode()}'")

    def match(self, pattern: re.Pattern[bytes]) -> re.Match[bytes] | None:
        found = pattern.match(self.text, self.position)
        if found:
            self.move_to(found.end())
        return found

    def require(self, pattern: re.Pattern[bytes], what: str) -> re.Match[bytes]:
        found = self.match(pattern)
        if found is None:
            raise self.error(f"expected {what}")
        return found

    def next_word(self) -> bytes:
        found = _WORD.match(self.text, self.position)
        return found[0] if found else b""

    def take_word(self, word: bytes) -> bool:
        return self.at(word) and self.next_word() == word and self.take(word)

    def word(self, what: str) -> str:
        return self.require(_WORD, what)[0].decode()

    def integer(self) -> int:
        start, number = self.position, parse_integer(self.require(_INTEGER, "an integer")[0])
        if not -(2**63) <= number < 2**63:
            raise self.error("this number does not fit in i64", start)
        return number

    def string(self) -> str:
        start = self.position
        literal = self.require(_STRING, "a string that ends on its line")[0]
        return self.unescaped(literal, start).decode("utf-8", "surrogateescape")

    def name(self, what: str) -> str:
        return self.string() if self.at(b'"') else self.word(what)

    def unescaped(self, literal: bytes, position: int) -> bytes:
        def replace(escape: re.Match[bytes]) -> bytes:
            if len(escape[1]) == 1 and escape[1] not in _ESCAPES:
                raise self.error("unknown escape in a string", position)
            return _ESCAPES.get(escape[1]) or bytes([int(escape[1], 16)])

        return _ESCAPE.sub(replace, literal[1:-1])

    def listed(self, opener: bytes, item: Callable[[], _Item]) -> list[_Item]:
        """Items between brackets, with commas between them."""
        self.expect(opener)
        if self.take(_CLOSERS[opener]):
            return []
        self.descend()
        items = self.separated(item)
        self.depth -= 1
        if not self.take(_CLOSERS[opener]):
            raise self.error(f"expected ',' or '{_CLOSERS[opener].decode()}'")
        return items

    def separated(self, item: Callable[[], _Item]) -> list[_Item]:
        items = [item()]
        while self.take(b","):
            items.append(item())
        return items

    def descend(self, levels: int = 1) -> None:
        self.depth += levels
        if self.depth > self.deepest:
            self.deepest = self.depth
            if self.depth > MAX_NESTING:
                raise self.error(f"this is nested past the limit of {MAX_NESTING} levels")

    def bracketed(self, expand: Callable[[bytes], str]) -> str:
        """The text from here to the matching bracket, on one line. `expand` spells each #name and !name in it."""
        start = position = self.position
        pieces: list[str] = []
        closers: list[bytes] = []
        while closers or not pieces:
            found = _BODY_TOKEN.match(self.text, position)
            if found is None:
                raise self.error("this bracket is not closed", start)
            token, position = found[0], found.end()
            if found[1]:
                pieces.append(_UNPRINTABLE.sub(lambda run: escaped(run[0]).encode(), token).decode())
            else:
                pieces.append(" " if found[2] else expand(token) if found[3] else token.decode())
            if token in _CLOSERS:
                closers.append(_CLOSERS[token])
            elif token in b">)]}" and (not closers or closers.pop() != token):
                raise self.error(f"unbalanced '{token.decode()}'", found.start())
        self.move_to(position)
        return "".join(pieces)

    def line_and_column(self) -> tuple[int, int]:
        """Of the cursor, which must not have moved back since the last call."""
        while 0 <= self._line_end < self.position:
            self._line, self._line_start = self._line + 1, self._line_end + 1
            self._line_end = self.text.find(b"\n", self._line_start)
        return self._line, self.position - self._line_start + 1

    def error(self, message: str, position: int | None = None) -> TextError:
        text, position = self.text, self.position if position is None else position
        if position == len(text):  # point behind the last token, not at an empty line
            position = len(text.rstrip())
        line_start = text.rfind(b"\n", 0, position) + 1 or min(self._start, position)
        before = _shown(text[max(line_start, position - _EXCERPT_RADIUS) : position])
        after = _shown(text[position : position + _EXCERPT_RADIUS].partition(b"\n")[0].rstrip())
        line = self.first_line + text.count(b"\n", 0, position)
        return TextError(self.file, line, position - line_start + 1, message, f"{before}{after}\n{' ' * len(before)}^")


def parse_integer(literal: bytes) -> int:
    return int(literal, 16 if b"x" in literal else 10)


def _shown(text: bytes) -> str:
    return "".join(each if each.isprintable() else " " for each in text.decode(errors="replace"))
