"""StableHLO broadcasts every operand in full, where TFLite's kernels do that themselves.

So a broadcast is built without folding, and elementwise ops look through it and put it after their result. It is
left only in front of an op that needs every element.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...ir import Builder, Op, TensorType, Value, tfl
from ...ir.inference import infer
from ...ir.types import INT32
from ..common import known_dims
from ..sizes import insert_axes


def spread(b: Builder, x: Value, shape: Value) -> Value:
    """`x`, broadcast by numpy's rules."""
    dims = known_dims(shape, "shape")
    added = len(dims) - x.rank
    if added >= 0 and dims == (1,) * added + x.shape:
        return insert_axes(b, x, range(added))
    op = b.insert(Op(tfl.broadcast_to, [x, b.cast(shape, dtype=INT32)], [TensorType(x.dtype)], {}, b.location))
    infer(op)
    return op.result


def shape_of(b: Builder, x: Value) -> Value:
    """Asking a broadcast for its shape would keep it alive."""
    return x.op.operands[1] if x.op and x.op.definition is tfl.broadcast_to else b.shape(x, dtype=INT32)


def compact(b: Builder, x: Value) -> Value:
    """The smallest tensor that is known to broadcast to `x`."""
    while x.op is not None and x.op.definition is tfl.broadcast_to:
        x = x.op.data
    constant = x.constant
    if constant is None or not constant.size or not constant.shape or x.type.quantization:
        return x
    array = constant.load()
    for axis in range(array.ndim):
        first = array[(slice(None),) * axis + (slice(1),)]
        if not array.strides[axis] or (constant.is_small and _repeats(array, first)):
            array = first
    while array.shape[:1] == (1,):
        array = array.reshape(array.shape[1:])
    if array.shape == constant.shape:
        return x
    return b.reshape(x, array.shape) if array.size == constant.size and array.ndim else b.constant(array.copy())


def _repeats(array: np.ndarray, first: np.ndarray) -> bool:
    """By their bits, which tell the two zeros apart."""
    return np.broadcast_to(first, array.shape).tobytes() == array.tobytes()


def uniform_number(b: Builder, x: Value) -> float | None:
    """The one number that all elements are known to be."""
    constant = compact(b, x).constant
    return constant.load().item() if constant is not None and constant.size == 1 else None


def implicitly(b: Builder, operands: Sequence[Value], compute: Callable[..., Value]) -> Value:
    """An elementwise function, computed on the operands as they were before they were broadcast."""
    parts = [compact(b, operand) for operand in operands]
    result = compute(*parts)
    rank = max(operand.rank for operand in operands)
    whole = [operand for operand in operands if operand.rank == rank]
    if any(result.shape == operand.shape for operand in whole):
        return result
    is_whole = result.op is not None and any(operand in parts and operand in result.op.operands for operand in whole)
    if is_whole and result.op is not None and result.op.definition.elementwise:
        return result  # of the same size, under another symbol
    return spread(b, result, shape_of(b, whole[0]))
