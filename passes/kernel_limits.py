"""The last check before a flatbuffer is written: LiteRT must have a kernel that runs each op."""

from __future__ import annotations

from ..converter.errors import Unsupported
from ..converter.ir import YIELD, Module, Op
from ..converter.ir.inference import infer
from .legalize import refusal


def check_kernels(module: Module) -> None:
    reasons = {op: reason for op in module.walk() if op.definition is not YIELD and (reason := _fault(op))}
    if reasons:
        raise refusal(reasons)


def _fault(op: Op) -> str | None:
    kernel = op.definition.kernel
    if kernel is None:
        return "it is not a TFLite op; the pipeline needs the passes inline, freeze-variables and legalize"
    try:
        if op.stale:
            infer(op)
        rank = max((value.rank for value in (*op.operands, *op.results)), default=0)
    except Unsupported as failure:
        return str(failure)
    if op.operands and op.data.dtype not in kernel.dtypes and not op.data.type.quantization:
        return f"LiteRT has no {op.data.dtype} kernel for it"
    if kernel.max_rank is not None and rank > kernel.max_rank:
        return f"its kernel takes ranks up to {kernel.max_rank}, not {rank}"
    return None
