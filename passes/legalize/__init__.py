"""Legalization: every tf op gives way to its lowering, and whatever has none is reported."""

from __future__ import annotations

from ...converter.errors import ShapeError, UnknownRank, Unsupported, UsageError
from ...converter.ir import Module, Op, Replacement, Rewriter, Rule, rewrite, rule_on, tf
from ...converter.ir.folding import lower
from ...converter.ir.rewriter import can_stand_for
from .. import control_flow
from ..refusals.report import refusal
from ..registry import Option, register
from .evaluation import Evaluator
from .foreign_ops import carry_over


@register(
    "legalize",
    allow_flex=Option(False, "keep TensorFlow ops that builtins cannot express, as Flex ops"),
    allow_custom_ops=Option(False, "keep ops that TensorFlow does not define, as custom ops"),
)
def legalize(module: Module, allow_flex: bool = False, allow_custom_ops: bool = False) -> None:
    """Lower TensorFlow ops to TFLite builtins, or report all that cannot be."""
    if module.variables:
        raise UsageError("the model has variables, so the pipeline needs the pass freeze-variables before legalize")
    failures: dict[Op, Unsupported] = {}

    @rule_on(record for record in tf.records.values() if record.lower)
    def lower_to_builtins(b: Rewriter, op: Op) -> Replacement:
        try:
            results = lower(b, op, list(op.operands))
            for index, result in enumerate(op.results):
                lowered = results[index] if index < len(results) else None
                if lowered is None and result.uses:
                    raise Unsupported(f"its output {index} is not supported")
                if lowered is not None and not can_stand_for(lowered, result):
                    raise ShapeError(f"its operands give {lowered.type}, where {result.type} was expected")
        except Unsupported as failure:
            failures[op] = failure
            return None
        return results

    def apply_rules() -> list[Op]:
        rewrite(module, rules)
        return [op for op in module.walk() if op.definition.dialect == "tf"]

    def evaluating(ops: list[Op]) -> Rule:
        return evaluator.rule(module.walk() if ops else [], [x for op in ops for x in op.results], failures)

    # What leads to an op without a lowering is evaluated first: once lowered, TensorFlow could no longer run it.
    hopeless = [op for op in module.walk() if op.definition.dialect == "tf" and not op.definition.lower]
    with Evaluator() as evaluator:
        rules = [*control_flow.RULES, evaluating(hopeless), lower_to_builtins]
        left = apply_rules()
        if left:
            rules.append(evaluating(left))
            left = apply_rules()
        if left and (allow_flex or allow_custom_ops):
            rules.append(carry_over(left, failures, allow_flex, allow_custom_ops))
            left = apply_rules()
    if left:
        # An op that we cannot infer leaves ranks unknown below it. Those ops are not at fault.
        causes = [op for op in left if not isinstance(failures.get(op), UnknownRank)] or left
        raise refusal({op: failures.get(op) for op in causes})
