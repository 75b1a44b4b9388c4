"""The last resort for an op on constants that we can neither fold nor lower: TensorFlow's own kernel."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..converter.errors import Unsupported
from ..converter.ir import Op, Replacement, Rewriter, Rule, Value
from ..converter.ir.effects import is_pure


def evaluate_with_tensorflow(ops: Sequence[Op], wanted: Collection[Value], failures: dict[Op, Unsupported]) -> Rule:
    """A rule that computes the `wanted` values which depend on constants alone. It notes in `failures` why it cannot.

    `ops` are in the order of execution, and include all that those values come from.
    """
    subgraph = _constant_sources(ops, wanted) if wanted else {}

    def evaluate(b: Rewriter, op: Op) -> Replacement:
        if op not in subgraph or any(operand.constant is None for operand in op.operands):
            return None
        from ..converter.runtime.tensorflow import is_self_contained, run_kernel

        if not is_self_contained(op):
            return None
        try:
            return [b.constant(array, result.dtype) for array, result in zip(run_kernel(op), op.results, strict=True)]
        except Unsupported as failure:
            failures.setdefault(op, failure)
            return None

    return Rule("evaluate_with_tensorflow", list(dict.fromkeys(op.definition for op in subgraph)), evaluate)


def _constant_sources(ops: Sequence[Op], wanted: Collection[Value]) -> dict[Op, None]:
    constant: set[Op | None] = set()
    for op in ops:
        if not op.regions and is_pure(op) and all(x.constant is not None or x.op in constant for x in op.operands):
            constant.add(op)
    needed = {value.op for value in wanted} & constant
    for op in reversed(ops):
        if op in needed:
            needed.update(operand.op for operand in op.operands)
    return dict.fromkeys(op for op in ops if op in needed and op.definition.dialect == "tf")
