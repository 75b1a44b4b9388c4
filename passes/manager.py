"""Running a pipeline."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

from ..converter.ir import Module
from ..converter.ir.verifier import verify
from .context import Context
from .registry import Step


def run_pipeline(
    module: Module,
    steps: Iterable[Step],
    around: Callable[[str], AbstractContextManager[object]],
    verify_each: bool = False,
    context: Context | None = None,
) -> None:
    """Run each step inside `around(its name)`, which is where callers time it, print after it and catch its faults."""
    context = context or Context()
    for step in steps:
        with around(step.pass_.name):
            step.run(module, context)
            if verify_each:
                verify(module)
