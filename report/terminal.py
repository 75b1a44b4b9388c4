"""What a conversion shows on standard error: styled on a terminal, plain when piped."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.progress import Progress

_PROGRESS_DELAY = 0.5  # seconds; quicker work shows no bar, and does not pay for importing one
_OP_KINDS_SHOWN = 5


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that a name in a model cannot drive the terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def say(text: str, label: str = "", colour: str | None = None) -> None:
    body = "\n".join(map(printable, text.split("\n")))
    line = f"{click.style(label, fg=colour, bold=True)} {body}" if label else body
    click.echo(line, err=True, color=False if os.environ.get("NO_COLOR") else None)


def spell_size(size: float) -> str:
    for unit in ("bytes", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.2f} GB"


def show_interface(key: str, inputs: Mapping[str, object], outputs: Mapping[str, object], peak_bytes: int) -> None:
    say(printable(key), "signature")
    rows = [("input", printable(name), type) for name, type in inputs.items()]
    rows += [("output", printable(name), type) for name, type in outputs.items()]
    width = max((len(name) for _, name, _ in rows), default=0)
    for role, name, type in rows:
        say(f"  {role:<6}  {name:<{width}}  {type}")
    is_resizable = any("?" in str(type) for type in inputs.values())
    say(f"  memory  {spell_size(peak_bytes)} of activations at the peak{', with each ? at 1' if is_resizable else ''}")


def show_ops(counts: Sequence[tuple[str, int]], every_kind: bool = False) -> None:
    """`counts` has the commonest op first."""
    shown = len(counts) if every_kind or len(counts) == _OP_KINDS_SHOWN + 1 else _OP_KINDS_SHOWN
    kinds = [f"{count} {name.removeprefix('tfl.')}" for name, count in counts[:shown]]
    others = sum(count for _, count in counts[shown:])
    detail = ", ".join([*kinds, f"{others} more"] if others else kinds)
    say(f"{sum(count for _, count in counts)}{f' ({detail})' if detail else ''}", "ops")


def show_timings(timings: Iterable[tuple[str, float]]) -> None:
    rows = list(timings)
    total = sum(seconds for _, seconds in rows)
    for name, seconds in (*rows, ("total", total)):
        say(f"{seconds * 1000:9.1f} ms  {seconds / total:4.0%}  {name}")


class ProgressBar:
    """Appears on a terminal once the work has taken a while, and leaves no trace."""

    def __init__(self, is_hidden: bool = False) -> None:
        self._due = time.perf_counter() + _PROGRESS_DELAY if sys.stderr.isatty() and not is_hidden else float("inf")
        self._bar: Progress | None = None
        self._stage = ""

    def begin(self, stage: str) -> None:
        self._stage = stage
        self.advance(0, None)

    def advance(self, done: int, total: int | None) -> None:
        if self._bar is None and time.perf_counter() > self._due:
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(console=Console(stderr=True), transient=True, redirect_stderr=False)
            self._bar.add_task("", total=None)
            self._bar.start()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], description=self._stage, completed=done, total=total)

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None
