"""The last resort for an op on constants that we can neither fold nor lower: TensorFlow's own kernel."""

from __future__ import annotations

from collections.abc import Iterable

from ..converter.errors import Unsupported
from ..converter.ir import Op, Replacement, Rewriter, Rule


def evaluate_with_tensorflow(ops: Iterable[Op], failures: dict[Op, Unsupported]) -> Rule:
    """A rule for the kinds of tf op among `ops`. Where it fails, it notes why in `failures`."""

    def evaluate(b: Rewriter, op: Op) -> Replacement:
        if not op.operands or op.regions or any(operand.constant is None for operand in op.operands):
            return None
        from ..converter.runtime.tensorflow import is_self_contained, run_kernel

        if not is_self_contained(op):
            return None
        try:
            return [b.constant(array, result.dtype) for array, result in zip(run_kernel(op), op.results, strict=True)]
        except Unsupported as failure:
            failures.setdefault(op, failure)
            return None

    kinds = dict.fromkeys(op.definition for op in ops if op.definition.dialect == "tf")
    return Rule("evaluate_with_tensorflow", list(kinds), evaluate)
