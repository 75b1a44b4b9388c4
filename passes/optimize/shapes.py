"""Reshapes, broadcasts and shape arithmetic."""

from __future__ import annotations

import numpy as np

from ...converter.ir import Op, Replacement, Rewriter, Value, ints, rule, rule_on, tfl, var
from ...converter.ir.dims import broadcast
from ...converter.ops.reduce import REDUCTIONS
from .matching import RESHAPES, reshape_to

_BROADCASTING = [record for record in tfl.records.values() if record.elementwise and len(record.operands) > 1]
_WORTH_SHRINKING = 256  # elements


@rule_on(RESHAPES)
def merge_reshapes(b: Rewriter, op: Op) -> Replacement:
    inner = op.data.op
    if inner is None or inner.definition not in RESHAPES:
        return None
    merged = reshape_to(b, inner.data, op.result.shape)
    return b.reshape(inner.data, op.operands[1]) if merged is None and op.definition is tfl.reshape else merged


@rule_on(RESHAPES)
def reshape_to_constant(b: Rewriter, op: Op) -> Replacement:
    """An unknown batch costs no shape ops, and every delegate takes RESHAPE."""
    if op.definition is tfl.reshape and op.operands[1].constant is not None:
        return None
    return reshape_to(b, op.data, op.result.shape)


@rule_on(RESHAPES)
def reshape_in_reduction(b: Rewriter, op: Op) -> Replacement:
    """A reduction can keep or drop its axes itself."""
    reduction = op.data.op
    if reduction is None or reduction.definition not in REDUCTIONS or len(op.data.uses) != 1:
        return None
    other = b.rebuild(reduction, *reduction.operands, keep_dims=not reduction.attrs["keep_dims"])
    return other if other.shape == op.result.shape else None


@rule_on([tfl.shape])
def measure_earlier(b: Rewriter, op: Op) -> Replacement:
    """Asking a tensor for its shape keeps it alive, and keeps its op from being fused."""
    source = op.data.op
    if source is None:
        return None
    for operand in source.operands:
        if operand.type.shape == op.data.shape:
            return b.shape(operand, dtype=op.result.dtype)
    return None


@rule(tfl.pad(tfl.pad(var("x"), ints("inner")).used_once(), ints("outer")))
def merge_pads(b: Rewriter, x: Value, inner: tuple[int, ...], outer: tuple[int, ...]) -> Replacement:
    return b.pad(x, np.add(inner, outer).reshape(-1, 2))


@rule_on([tfl.concatenation])
def merge_concatenations(b: Rewriter, op: Op) -> Replacement:
    def is_nested(part: Value) -> bool:
        inner = part.op
        return bool(inner and inner.definition is op.definition and inner.attrs == op.attrs and len(part.uses) == 1)

    # Only the outermost of a chain collects the parts, or a long chain would be copied at every link.
    if not any(map(is_nested, op.operands)) or any(
        user.definition is op.definition and user.attrs == op.attrs and is_nested(op.result) for user in op.result.users
    ):
        return None
    parts, pending = [], op.operands[::-1]
    while pending:
        part = pending.pop()
        if part.op is not None and is_nested(part):
            pending += part.op.operands[::-1]
        else:
            parts.append(part)
    return b.rebuild(op, *parts)


def _before_broadcast(b: Rewriter, value: Value) -> Value | None:
    """A smaller tensor that broadcasts to `value`."""
    source = value.op
    if source is None:
        return _without_repeats(b, value)
    if source.definition in (tfl.broadcast_to, tfl.fill):
        return source.data
    if source.definition is tfl.tile and all(
        dim in (1, tiled) for dim, tiled in zip(source.data.shape, value.shape, strict=True)
    ):
        return source.data
    return None


def _without_repeats(b: Rewriter, value: Value) -> Value | None:
    constant = value.constant
    if constant is None or constant.size < _WORTH_SHRINKING or value.type.quantization:
        return None
    array = constant.load()
    for axis in range(array.ndim):
        first, last = np.take(array, [0], axis), np.take(array, [-1], axis)
        if array.shape[axis] > 1 and (first == last).all() and (array == first).all():
            array = first
    return b.constant(array) if array.size < constant.size else None


@rule_on(_BROADCASTING)
def broadcast_implicitly(b: Rewriter, op: Op) -> Replacement:
    for index, operand in enumerate(op.operands):
        smaller = _before_broadcast(b, operand)
        if smaller is not None:
            operands = [*op.operands[:index], smaller, *op.operands[index + 1 :]]
            if broadcast(*[value.shape for value in operands]) == op.result.shape:
                return b.rebuild(op, *operands)
    return None


RULES = [
    reshape_in_reduction,
    merge_reshapes,
    reshape_to_constant,
    measure_earlier,
    merge_pads,
    merge_concatenations,
    broadcast_implicitly,
]
