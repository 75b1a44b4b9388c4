"""Running the stages of a job: reading, each pass, and writing."""

from __future__ import annotations

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..converter import process
from ..converter.errors import explained
from ..passes.context import Observer


class Recorder(Observer):
    """Keeps what it is told."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.printed: list[tuple[str, str]] = []

    def note(self, text: str) -> None:
        self.notes.append(text)

    def module_after(self, name: str, text: str) -> None:
        self.printed.append((name, text))


class Stages:
    """Times each stage, and puts its name on any fault of ours."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.timings: list[tuple[str, float]] = []

    @contextmanager
    def run(self, name: str) -> Iterator[None]:
        self._observer.stage_began(name)
        start = time.perf_counter()
        with explained(name):
            yield
        self.timings.append((name, time.perf_counter() - start))


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """The graph only grows while it is worked on, so the collector would scan it again and again for nothing."""
    is_paused = gc.isenabled() and process.is_ours()
    if is_paused:
        gc.disable()
    try:
        yield
    finally:
        if is_paused:
            gc.enable()
