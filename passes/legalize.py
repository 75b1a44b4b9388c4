"""Legalization: every tf op gives way to its lowering, and whatever has none is reported."""

from __future__ import annotations

from collections.abc import Mapping

from ..converter.errors import ModelError, UnknownRank, Unsupported
from ..converter.ir import Module, Op, Replacement, Rewriter, rewrite, rule_on, tf
from ..converter.ir.folding import lower
from . import control_flow
from .registry import register

_NODES_SHOWN = 3


@register("legalize")
def legalize(module: Module) -> None:
    """Lower TensorFlow ops to TFLite builtins, or report all that cannot be."""
    failures: dict[Op, Unsupported] = {}

    @rule_on(record for record in tf.records.values() if record.lower)
    def lower_to_builtins(b: Rewriter, op: Op) -> Replacement:
        try:
            results = lower(b, op, list(op.operands))
            for index, result in enumerate(op.results):
                if result.uses and (index >= len(results) or results[index] is None):
                    raise Unsupported(f"its output {index} is not supported")
        except Unsupported as failure:
            failures[op] = failure
            return None
        return results

    rewrite(module, [*control_flow.RULES, lower_to_builtins])
    left = {op: failures.get(op) for op in module.walk() if op.definition.dialect == "tf"}
    if left:
        # An op that we cannot infer leaves ranks unknown below it. Those ops are not at fault.
        causes = {op: failure for op, failure in left.items() if not isinstance(failure, UnknownRank)} or left
        raise refusal({op: str(failure or "no TFLite builtins express it") for op, failure in causes.items()})


def refusal(reasons: Mapping[Op, str]) -> ModelError:
    """One error for all these ops, with a line for each kind and reason."""
    groups: dict[tuple[str, str], list[str]] = {}
    for op, reason in reasons.items():
        groups.setdefault((op.name.removeprefix("tf."), reason), []).append(op.location)
    lines = [f"{len(reasons)} {'op' if len(reasons) == 1 else 'ops'} cannot be converted:"]
    for (name, reason), nodes in groups.items():
        shown = ", ".join(map(repr, nodes[:_NODES_SHOWN]))
        more = f" and {len(nodes) - _NODES_SHOWN} more" if len(nodes) > _NODES_SHOWN else ""
        lines.append(f"  {name} at {shown}{more}: {reason}")
    lines.append("Check the input shapes, or cut these nodes away with --input-tensor or --output-tensor.")
    return ModelError("\n".join(lines))
