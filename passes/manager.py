"""Running a pipeline."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from ..converter.ir import Module
from ..converter.ir.verifier import verify
from .registry import Step


def run_pipeline(
    module: Module,
    steps: Iterable[Step],
    around: Callable[[str], AbstractContextManager[object]],
    verify_each: bool = False,
) -> None:
    """Run each step inside `around(its name)`, which is where callers time it, print after it and catch its faults."""
    for step in steps:
        with around(step.pass_.name):
            step.pass_.run(module, **step.arguments())
            if verify_each:
                verify(module)
