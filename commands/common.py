"""What all commands share: errors as exit codes, and progress on a terminal."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from ..converter import process
from ..converter.errors import InternalError, TflcError, explained
from ..report import terminal

if TYPE_CHECKING:
    from ..api.stages import Recorder

_CLICKS_OWN = (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError)
_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def reporting_errors(as_json: bool = False) -> Iterator[None]:
    try:
        with process.claimed(), _unwinding_when_stopped(), explained("the command", _CLICKS_OWN):
            yield
    except TflcError as error:
        if os.environ.get("TFLC_TRACEBACK"):
            raise
        hint = "; set TFLC_TRACEBACK=1 to see where" if isinstance(error, InternalError) else ""
        terminal.say(f"{error}{hint}", "error:", "red")
        if as_json:
            from ..report.machine import show_error

            show_error(error.kind, str(error), error.exit_code, error.details)
        sys.exit(error.exit_code)


@contextmanager
def _unwinding_when_stopped() -> Iterator[None]:
    """Ctrl-C, a cancelled build or a closed terminal must leave no draft behind. What `nohup` ignores stays ignored."""
    is_main = threading.current_thread() is threading.main_thread()
    heeded = [number for number in _STOPS if is_main and signal.getsignal(number) is not signal.SIG_IGN]
    previous = {number: signal.signal(number, lambda number, _: sys.exit(128 + number)) for number in heeded}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


@contextmanager
def watching(quiet: bool = False, verbose: bool = False) -> Iterator[Recorder]:
    from ..api.stages import Recorder

    bar = terminal.ProgressBar(is_hidden=quiet or verbose)

    class TerminalObserver(Recorder):
        def stage_began(self, name: str) -> None:
            bar.begin(name)
            if verbose:
                terminal.say(name, "stage")

        def advanced(self, done: int, total: int) -> None:
            bar.advance(done, total)

        def note(self, text: str) -> None:
            super().note(text)
            if not quiet:
                bar.clear()
                terminal.say(text, "note:", "yellow")

        def module_after(self, name: str, text: str) -> None:
            self.module_dump(f"// ----- after {name} -----\n{text}")

        def module_dump(self, text: str) -> None:
            bar.clear()
            click.echo(text, err=True)

    try:
        yield TerminalObserver()
    finally:
        bar.clear()
