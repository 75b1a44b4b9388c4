"""Keeping to what a runtime's kernels can run: passes that rewrite around their limits, and a check of what remains."""

from __future__ import annotations

from ...converter.errors import Unsupported
from ...converter.ir import YIELD, Module, Op, Replacement, Rewriter, Rule, rewrite, rule_on, tfl
from ...converter.ir.inference import infer
from ...converter.ir.rewriter import RuleIndex
from ...converter.ir.types import COMPLEX128, FLOAT64
from ...converter.ops.carried import Carried
from ...converter.targets import LITERT, Target
from ..context import Context
from ..optimize.shapes import merge_reshapes, reshape_to_constant
from ..refusals.report import refusal
from ..registry import register
from .dtypes import fit_dtypes, missing_dtype
from .empty import empty_rules
from .nothing_found import FoundSizes, pad_what_may_be_empty, protect_what_may_be_empty
from .overwriting import protect_shared_buffers
from .ranks import fit_rank, highest_rank


@register("fit-kernels")
def fit_kernels(module: Module, context: Context) -> None:
    """Rewrite ops whose rank or dtype their kernel does not take, exactly or not at all."""
    rules = [*empty_rules(module), fit_litert_dtypes, *_rank_rules(context.target)]
    if context.target.is_micro:
        from .targets import float_substitutes

        rules.insert(0, float_substitutes(context.target))
    rewrite(module, rules)
    for function in module.functions.values():
        if found := FoundSizes(function.body):
            pad_what_may_be_empty(found)
            Rewriter(function.body, RuleIndex(rules)).run()


@register("fit-target")
def fit_target(module: Module, context: Context) -> None:
    """Rewrite around the kernels, dtypes and operator versions that TFLite Micro or an older runtime lacks."""
    if context.target != LITERT:
        from .targets import fit_to_target

        fit_to_target(module, context, [*empty_rules(module), *_rank_rules(context.target)])


@register("protect-buffers")
def protect_buffers(module: Module, context: Context) -> None:
    """Keep LiteRT from overwriting a needed tensor or failing on an empty one. No rewrite or reordering may follow."""
    for function in module.functions.values():
        protect_what_may_be_empty(function.body)
        protect_shared_buffers(function.body, context.target)


def _is_unsettled(op: Op) -> bool:
    return op.stale or any(result.type.quantization for result in op.results)


@rule_on(record for record in tfl.records.values() if record.kernel)
def fit_litert_dtypes(b: Rewriter, op: Op) -> Replacement:
    """Whatever the target, calibration runs the model in LiteRT."""
    kernel = op.definition.kernel
    return fit_dtypes(b, op, kernel) if kernel and not _is_unsettled(op) and missing_dtype(op, kernel) else None


def _rank_rules(target: Target) -> list[Rule]:
    kernels = {record: target.kernel(record) or record.kernel for record in tfl.records.values()}
    limits = {record: kernel.max_rank for record, kernel in kernels.items() if kernel and kernel.max_rank}

    @rule_on(limits)
    def fit_ranks(b: Rewriter, op: Op) -> Replacement:
        limit, kernel = limits[op.definition], kernels[op.definition]
        if op.definition is tfl.cast and kernel and missing_dtype(op, kernel):
            return None  # it is moved past reshapes until it vanishes, or else refused
        return fit_rank(b, op, limit) if not _is_unsettled(op) and highest_rank(op) > limit else None

    return [fit_ranks, merge_reshapes, reshape_to_constant]


def check_kernels(module: Module, target: Target = LITERT) -> None:
    """The last check before a flatbuffer is written."""
    reasons = {
        op: reason for op in module.walk() if op.definition is not YIELD and (reason := kernel_fault(op, target))
    }
    if reasons:
        raise refusal(reasons)


def kernel_fault(op: Op, target: Target) -> str | None:
    if op.definition.kernel is None:
        return "it is not a TFLite op; the pipeline needs the passes inline, freeze-variables and legalize"
    is_users_own = not str(op.attrs.get("custom_code", "Flex")).startswith("Flex")
    kernel = op.definition.kernel if is_users_own else target.kernel(op.definition)
    if kernel is None:
        return f"{target} has no kernel for it"
    try:
        if op.stale:
            infer(op)
        is_foreign = "custom_code" in op.attrs or isinstance(op.definition, Carried)  # its kernel may set any rank
        rank = 0 if is_foreign or op.regions else highest_rank(op)
    except Unsupported as failure:
        return str(failure)
    if dtype := missing_dtype(op, kernel):
        remedy = "; --float64-as-float32 computes it in single precision" if dtype in (FLOAT64, COMPLEX128) else ""
        return f"{target} has no {dtype} kernel for it{remedy}"
    if kernel.max_rank is not None and rank > kernel.max_rank:
        return f"its kernel takes ranks up to {kernel.max_rank}, not {rank}"
    if target == LITERT:
        return None
    from .targets import target_fault

    return target_fault(op, target)
