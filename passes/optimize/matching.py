"""Questions about the graph that several subjects ask."""

from __future__ import annotations

from collections.abc import Sequence

from ...converter.ir import Dim, Op, Rewriter, Value, tfl
from ...converter.ir.types import FLOAT32

RESHAPES = (tfl.reshape, tfl.expand_dims, tfl.squeeze)


def is_plain(op: Op) -> bool:
    """Whether `op` applies no activation of its own."""
    return op.attrs.get("fused_activation_function", "NONE") == "NONE"


def is_real(value: Value) -> bool:
    return value.dtype is FLOAT32


def number_in(value: Value) -> float | None:
    """The number in a one-element float constant."""
    constant = value.constant
    return constant.load().item() if constant and constant.size == 1 and constant.dtype.is_float else None


def as_constant_shape(shape: Sequence[Dim]) -> list[int] | None:
    """`shape` as a RESHAPE can take it without computing it, which is with at most one -1."""
    sizes = [dim if isinstance(dim, int) else -1 for dim in shape]
    return sizes if sizes.count(-1) <= (0 if 0 in sizes else 1) else None


def reshape_to(b: Rewriter, x: Value, shape: Sequence[Dim]) -> Value | None:
    """`x` in this shape, if that needs no run-time arithmetic."""
    if x.shape == shape:
        return x
    sizes = as_constant_shape(shape)
    return None if sizes is None else b.reshape(x, sizes)


def sole_source(value: Value) -> tuple[Op | None, Op | None]:
    """The op that computes `value` for one user and could still take an activation, and any reshape in between."""
    reshape = None
    if value.op is not None and value.op.definition in RESHAPES and len(value.uses) == 1:
        reshape, value = value.op, value.op.data
    source = value.op
    if source is None or len(value.uses) != 1 or not is_plain(source) or not is_real(value):
        return None, None
    # The record decides: other ops may have the attribute too, and kernels that ignore it.
    return (source, reshape) if source.definition.attrs.get("fused_activation_function") == "NONE" else (None, None)


def reshaped_as(b: Rewriter, value: Value, reshape: Op | None) -> Value:
    return value if reshape is None else b.rebuild(reshape, value, *reshape.operands[1:])


def is_normalized(x: Value) -> bool:
    """Whether it is scaled by a number that was computed for each row."""
    if x.op is None or x.op.definition not in (tfl.mul, tfl.div):
        return False
    return any(operand.constant is None and operand.shape[-1:] == (1,) for operand in x.op.operands)
