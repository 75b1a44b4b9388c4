"""Running a pipeline."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext

from ..converter.ir import Module, Op
from ..converter.ir.verifier import verify
from ..converter.ops.carried import is_quantized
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
            with sealed(module, _hidden_from(step, brought)) if brought and index in exposed else nullcontext():
                step.run(module, context)
            if verify_each:
                verify(module)


def _hidden_from(step: Step, brought: set[Op]) -> set[Op]:
    """The work of fit-kernels is the float ops that a seal would hide for their rank or dtype."""
    return set(filter(is_quantized, brought)) if step.pass_.name == "fit-kernels" else brought
