"""Weights that a model brings quantized: they stay so, and are put in the layout that their kernel wants."""

from __future__ import annotations

import math

import numpy as np

from ..converter.ir import (
    YIELD,
    Constant,
    Module,
    Op,
    Quantization,
    Replacement,
    Rewriter,
    Value,
    rewrite,
    rule_on,
    tfl,
)
from ..converter.ir.folding import evaluate
from ..converter.ops.quantization import real_constant
from .registry import register


@register("fold-quantized-weights")
def fold_quantized_weights(module: Module) -> None:
    """Transpose and reshape quantized weights ahead of time, and multiply by them with FULLY_CONNECTED."""
    rewrite(module, [transpose_stored, flip_stored, reshape_stored, multiply_by_stored, return_as_floats])


def _stored(value: Value) -> tuple[Value, Constant, Quantization] | None:
    """The quantized constant that `value` is the dequantized form of."""
    if value.op is None or value.op.definition is not tfl.dequantize:
        return None
    stored = value.op.data
    return (stored, stored.constant, stored.type.quantization) if stored.constant and stored.type.quantization else None


def _restored(b: Rewriter, constant: Constant, name: str, like: Quantization, axis: int | None) -> Value:
    return b.dequantize(Value.of(constant, name, Quantization(like.scales, like.zero_points, axis, like.narrow_range)))


@rule_on([tfl.transpose])
def transpose_stored(b: Rewriter, op: Op) -> Replacement:
    found, order, shape = _stored(op.data), op.operands[1].ints(), op.result.type.static_shape
    if found is None or order is None or shape is None:
        return None
    stored, constant, quantization = found
    moved = Constant.derived(constant.dtype, shape, lambda array: array.transpose(order), constant)
    axis = None if quantization.axis is None else order.index(quantization.axis)
    return _restored(b, moved, stored.name, quantization, axis)


@rule_on([tfl.strided_slice, tfl.reverse_v2])
def flip_stored(b: Rewriter, op: Op) -> Replacement:
    """XLA's transposed convolutions flip their filters. A slice that keeps the shape can do nothing else."""
    found, bounds = _stored(op.data), [operand.constant for operand in op.operands[1:] if operand.constant]
    if found is None or len(bounds) != len(op.operands) - 1 or op.result.type.shape != op.data.shape:
        return None
    stored, constant, quantization = found
    if (axis := quantization.axis) is not None:
        places = np.indices(constant.shape, np.float32, sparse=True)[axis]
        [moved] = evaluate(op, [np.broadcast_to(places, constant.shape), *[bound.load() for bound in bounds]])
        if moved.size and moved.flat[0]:
            return None
    flipped = Constant.derived(
        constant.dtype,
        constant.shape,
        lambda *arrays: evaluate(op, arrays)[0].astype(constant.dtype.numpy),
        constant,
        *bounds,
    )
    return _restored(b, flipped, stored.name, quantization, axis)


@rule_on([tfl.reshape, tfl.expand_dims, tfl.squeeze])
def reshape_stored(b: Rewriter, op: Op) -> Replacement:
    """Scales along an axis need that axis to come through whole."""
    found, shape = _stored(op.data), op.result.type.static_shape
    if found is None or shape is None:
        return None
    stored, constant, quantization = found
    axis = quantization.axis
    if axis is not None:
        place = math.prod(constant.shape[:axis]), constant.shape[axis]
        axis = next((new for new, size in enumerate(shape) if (math.prod(shape[:new]), size) == place), None)
        if axis is None:
            return None
    reshaped = Constant.derived(constant.dtype, shape, lambda array: array.reshape(shape), constant)
    return _restored(b, reshaped, stored.name, quantization, axis)


@rule_on([tfl.batch_matmul])
def multiply_by_stored(b: Rewriter, op: Op) -> Replacement:
    x, weights = op.operands
    if _stored(weights) is None or weights.rank != 2 or op.attrs["adj_x"] or 0 in weights.shape:
        return None
    rows = weights if op.attrs["adj_y"] else b.transpose(weights, [1, 0])
    return b.fully_connected(x, rows, keep_num_dims=x.rank != 2)


@rule_on([tfl.dequantize])
def return_as_floats(b: Rewriter, op: Op) -> Replacement:
    """XNNPACK takes such an op for a constant of its own, and never fills an output with it."""
    found = _stored(op.result)
    if found is None or all(user.definition is not YIELD for user in op.result.users):
        return None
    return real_constant(found[0])
