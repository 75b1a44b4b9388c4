"""Running the stages of a job: reading, each pass, and writing."""

from __future__ import annotations

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..converter.errors import InternalError, TflcError
from ..passes.context import Observer


class Stages:
    """Times each stage, and puts its name on any fault of ours."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self.timings: list[tuple[str, float]] = []

    @contextmanager
    def run(self, name: str) -> Iterator[None]:
        self._observer.stage_began(name)
        start = time.perf_counter()
        try:
            yield
        except MemoryError:
            raise TflcError(f"out of memory in {name}") from None
        except Exception as fault:
            if isinstance(fault, TflcError) and not isinstance(fault, InternalError):
                raise
            cause = fault if isinstance(fault, InternalError) else f"{type(fault).__name__}: {fault}"
            raise InternalError(f"internal fault in {name}: {cause}") from fault
        self.timings.append((name, time.perf_counter() - start))


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """The graph only grows while it is worked on, so the collector would scan it again and again for nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
