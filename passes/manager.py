"""Running a pipeline."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

from ..converter.ir import Module
from ..converter.ir.verifier import verify
from .context import Context
from .imported import sealed
from .pipelines import exposed_steps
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
    steps = list(steps)
    exposed = exposed_steps(steps)
    brought = {op for op in module.walk() if op.definition.dialect == "tfl"} if exposed else set()
    for index, step in enumerate(steps):
        with around(step.pass_.name):
            with sealed(module, brought) if brought and index in exposed else nullcontext():
                step.run(module, context)
            if verify_each:
                verify(module)
