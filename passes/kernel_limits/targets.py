"""Rewriting around what a smaller or older runtime lacks. A conversion for LiteRT never imports this."""

from __future__ import annotations

from collections.abc import Sequence

from ...converter.errors import ModelError
from ...converter.ir import Function, Module, Op, Replacement, Rewriter, Rule, rewrite, rule_on, tfl
from ...converter.ir.types import FLOAT32, INT32, INT64
from ...converter.ops.reshaping import move_axis
from ...converter.targets import Target
from ..context import Context
from .dtypes import fit_dtypes, indices_of, missing_dtype
from .micro_integers import in_int32, narrow_inputs, narrow_int64, narrow_outputs
from .quantized import fit_quantized, is_tabulated, lacks_width, weights_fault
from .substitutes import SUBSTITUTES, index_at_run_time, split_by_slices


def _is_static(op: Op) -> bool:
    return all(value.type.static_shape is not None for value in (*op.operands, *op.results))


def _has_empty_result(op: Op) -> bool:
    """Micro takes a size of 0 for an unknown one."""
    return any(0 in result.shape for result in op.results)


def float_substitutes(target: Target) -> Rule:
    """These come before quantization, which then sees their parts. An op that int8 makes a table waits."""

    @rule_on(record for record in SUBSTITUTES if target.kernel(record) is None)
    def substitute_floats(b: Rewriter, op: Op) -> Replacement:
        is_real = op.data.dtype is op.result.dtype is FLOAT32
        if op.stale or not is_real or not _is_static(op) or is_tabulated(op):
            return None
        return SUBSTITUTES[op.definition](b, op, *op.operands)

    return substitute_floats


def fit_to_target(module: Module, context: Context, last_rules: Sequence[Rule]) -> None:
    target = context.target

    @rule_on(record for record in tfl.records.values() if record.kernel)
    def fit_op(b: Rewriter, op: Op) -> Replacement:
        if op.stale or op.regions or (target.is_micro and not _is_static(op)):
            return None
        if fitted := fit_quantized(b, op, target):
            if any(new.definition is tfl.quantize for new in b.created):
                in_float.add(op.definition.short_name.upper())
            return fitted
        kernel = target.kernel(op.definition)
        if kernel is None:
            substitute = SUBSTITUTES.get(op.definition)
            return substitute and substitute(b, op, *op.operands)
        if target.is_micro and op.definition is tfl.split_v and _has_empty_result(op):
            return split_by_slices(b, op)
        if op.definition is tfl.batch_matmul and "adj_x" in _faulty(op, target):
            op.set_operand(0, move_axis(b, op.data, -1, -2))
            op.attrs["adj_x"] = False
            return op.results
        if missing_dtype(op, kernel):
            if not target.is_micro:
                return fit_dtypes(b, op, kernel)
            if op.data.dtype is INT32:
                return in_int32(b, op) or fit_dtypes(b, op, kernel)
            return None if op.data.dtype is INT64 else fit_dtypes(b, op, kernel) or in_int32(b, op)
        return index_at_run_time(b, op) if op.definition is tfl.strided_slice and _computed(op, target) else None

    in_float: set[str] = set()
    if not target.is_micro:
        rewrite(module, [fit_op, *last_rules])
    else:
        function = _sole_entry_point(module)
        narrowed = narrow_inputs(function)
        rewrite(module, [narrow_int64])
        if narrowed := narrowed + narrow_outputs(function):
            context.observer.note(f"TFLite Micro cannot compute in int64, so these are int32: {', '.join(narrowed)}")
        rewrite(module, [narrow_int64, fit_op, *last_rules])
    if in_float:
        names = ", ".join(sorted(in_float))
        context.observer.note(f"{target} has no integer kernels for these, so they run in float: {names}")


def _sole_entry_point(module: Module) -> Function:
    first, *others = module.entry_points
    if others:
        keys = ", ".join(each.signature.key for each in module.entry_points if each.signature)
        raise ModelError(f"TFLite Micro runs one signature, and the model has {keys}; choose one with --signature")
    return first


def _computed(op: Op, target: Target) -> list[str]:
    """The operands that the kernel needs constant, and that are not."""
    subset, specs = target.subset(op.definition), op.definition.operand_specs(len(op.operands))
    pairs = zip(op.operands, specs, strict=False)
    return [spec.name for operand, spec in pairs if subset and spec.name in subset.constants and not operand.constant]


def _faulty(op: Op, target: Target) -> list[str]:
    subset = target.subset(op.definition)
    return [flag for flag in subset.faulty if op.attrs.get(flag)] if subset else []


def target_fault(op: Op, target: Target) -> str | None:
    """What keeps the op from the target, beyond the dtypes and ranks of its kernel."""
    if target.is_micro and not _is_static(op):
        is_cause = all(operand.type.static_shape is not None for operand in op.operands) and not (
            op.block and op.block.parent and not _is_static(op.block.parent)
        )
        return "TFLite Micro needs static shapes, and that of its result depends on the data" if is_cause else None
    if target.is_micro and _has_empty_result(op):
        return "TFLite Micro cannot hold its empty result"
    if names := _computed(op, target):
        return f"{target} needs its {' and '.join(names)} constant"
    if flags := _faulty(op, target):
        return f"{target} computes it wrongly with {' and '.join(flags)}"
    if target.is_micro and any(index.dtype is INT64 for index in indices_of(op)):
        return "TFLite Micro takes no int64 indices; cast them to int32 in the model"
    if lacks_width(op, target):
        return f"{target} has no quantized {op.data.dtype} kernel for it"
    if fault := weights_fault(op, target):
        return fault
    return None if target.loads(op) else f"{target} does not know the operator version that it needs"
