"""What all commands share: errors as exit codes, and progress on a terminal."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from ..converter.errors import InternalError, TflcError
from ..report import terminal

if TYPE_CHECKING:
    from ..api import Observer


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        yield
    except TflcError as error:
        if os.environ.get("TFLC_TRACEBACK"):
            raise
        hint = "; set TFLC_TRACEBACK=1 to see where" if isinstance(error, InternalError) else ""
        terminal.say(f"{error}{hint}", "error:", "red")
        sys.exit(error.exit_code)


@contextmanager
def watching() -> Iterator[Observer]:
    from ..api import Observer

    bar = terminal.ProgressBar()

    class TerminalObserver(Observer):
        def stage_began(self, name: str) -> None:
            bar.begin(name)

        def advanced(self, done: int, total: int) -> None:
            bar.advance(done, total)

        def note(self, text: str) -> None:
            bar.clear()
            terminal.say(text, "note:", "yellow")

        def module_after(self, name: str, text: str) -> None:
            bar.clear()
            click.echo(f"// ----- after {name} -----\n{text}", err=True)

    try:
        yield TerminalObserver()
    finally:
        bar.clear()
