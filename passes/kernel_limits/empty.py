"""Keeping empty tensors from kernels, many of which refuse them or crash."""

from __future__ import annotations

import numpy as np

from ...converter.ir import Builder, Effect, Module, Op, Replacement, Rewriter, Rule, Value, rule_on, tfl
from ...converter.ops.slicing import subscript_axis


def empty_rules(module: Module) -> list[Rule]:
    input_sizes = {
        dim for function in module.entry_points for x in function.body.arguments for dim in x.type.shape or ()
    }

    @rule_on([tfl.unpack])
    def unpack_what_may_be_empty(b: Rewriter, op: Op) -> Replacement:
        """UNPACK fails on an empty tensor, and a size that the model computes, such as a count of boxes, may be 0."""
        if all(dim in input_sizes or (isinstance(dim, int) and dim) for dim in op.data.shape):
            return None
        return unpack_by_slices(b, op)

    return [fold_empty, unpack_what_may_be_empty]


def unpack_by_slices(b: Builder, op: Op) -> list[Value]:
    return [subscript_axis(b, op.data, op.attrs["axis"], index) for index in range(len(op.results))]


def _is_empty(value: Value) -> bool:
    return 0 in (value.type.static_shape or ()) and not value.type.quantization


@rule_on(record for record in tfl.records.values() if record.effect is Effect.NONE)
def fold_empty(b: Rewriter, op: Op) -> Replacement:
    """All is known of an empty tensor, so it is a constant, and an op on nothing else folds."""

    def nothing(like: Value) -> Value:
        return b.constant(np.empty(like.type.static_shape or (), like.dtype.numpy), like.dtype)

    if op.regions:
        return None
    if op.results and all(map(_is_empty, op.results)):
        return [nothing(result) for result in op.results]
    empty = [operand for operand in op.operands if operand.constant is None and _is_empty(operand)]
    for operand in empty:
        b.replace(operand, nothing(operand))
    return op.results if empty else None
