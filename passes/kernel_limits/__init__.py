"""Keeping to what LiteRT's kernels can run: a pass that rewrites around their limits, and a check of what remains."""

from __future__ import annotations

from ...converter.errors import Unsupported
from ...converter.ir import YIELD, Module, Op, Replacement, Rewriter, rewrite, rule_on, tfl
from ...converter.ir.inference import infer
from ...converter.ir.types import COMPLEX128, FLOAT64
from ...converter.ops.carried import Carried
from ...converter.targets import LITERT, Target
from ..context import Context
from ..optimize.shapes import merge_reshapes, reshape_to_constant
from ..refusal import refusal
from ..registry import register
from .dtypes import fit_dtypes, missing_dtype
from .empty import empty_rules
from .ranks import fit_rank, highest_rank


@register("fit-kernels")
def fit_kernels(module: Module, context: Context) -> None:
    """Rewrite ops whose rank or dtype their kernel does not take, exactly or not at all."""
    limits = context.target.kernel

    @rule_on(record for record in tfl.records.values() if limits(record))
    def fit_kernel(b: Rewriter, op: Op) -> Replacement:
        kernel = limits(op.definition)
        if kernel is None or op.stale or any(result.type.quantization for result in op.results):
            return None
        if missing_dtype(op, kernel):
            return fit_dtypes(b, op, kernel)
        if kernel.max_rank is not None and highest_rank(op) > kernel.max_rank:
            return fit_rank(b, op, kernel.max_rank)
        return None

    rewrite(module, [*empty_rules(module), fit_kernel, merge_reshapes, reshape_to_constant])


def check_kernels(module: Module, target: Target = LITERT) -> None:
    """The last check before a flatbuffer is written."""
    reasons = {op: reason for op in module.walk() if op.definition is not YIELD and (reason := _fault(op, target))}
    if reasons:
        raise refusal(reasons)


def _fault(op: Op, target: Target) -> str | None:
    if op.definition.kernel is None:
        return "it is not a TFLite op; the pipeline needs the passes inline, freeze-variables and legalize"
    kernel = target.kernel(op.definition)
    if kernel is None:
        return "this runtime has no kernel for it"
    try:
        if op.stale:
            infer(op)
        is_foreign = "custom_code" in op.attrs or isinstance(op.definition, Carried)  # its kernel may set any rank
        rank = 0 if is_foreign or op.regions else highest_rank(op)
    except Unsupported as failure:
        return str(failure)
    if dtype := missing_dtype(op, kernel):
        remedy = "; --float64-as-float32 computes it in single precision" if dtype in (FLOAT64, COMPLEX128) else ""
        return f"LiteRT has no {dtype} kernel for it{remedy}"
    if kernel.max_rank is not None and rank > kernel.max_rank:
        return f"its kernel takes ranks up to {kernel.max_rank}, not {rank}"
    return None
