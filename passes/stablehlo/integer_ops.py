"""From DEQUANTIZE, a float op and QUANTIZE to that op's int8 kernel, on the scales that the model came with."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...converter.ir import Constant, Op, Quantization, Replacement, Rewriter, TensorType, Value, rule_on, tfl
from ...converter.ir.types import INT8, INT32
from ...converter.ops.quantization import quantize, real_constant

_MAX_MOVES = 8
_RESCALING = (tfl.add, tfl.sub, tfl.mul, tfl.batch_matmul)


def _like(b: Rewriter, op: Op, operands: Sequence[Value], quantization: Quantization | None) -> Value:
    type = TensorType(INT8, op.result.type.shape, quantization)
    return b.insert(Op(op.definition, operands, [type], dict(op.attrs), op.location)).result


def _data_of(op: Op) -> list[Value]:
    specs = op.definition.operand_specs(len(op.operands))
    return [operand for operand, spec in zip(op.operands, specs, strict=True) if spec.is_data]


def _keeps_scale(op: Op) -> bool:
    record = op.definition
    picks = record.moves_data or record in (tfl.pad, tfl.padv2, tfl.max_pool_2d, tfl.concatenation)
    return picks and len(op.results) == 1 and op.attrs.get("fused_activation_function", "NONE") == "NONE"


def _stored(b: Rewriter, x: Value, moves: int = _MAX_MOVES) -> Value | None:
    """`x` as int8 with one scale, if it is that already."""
    op = x.op
    if op is not None and op.definition is tfl.dequantize:
        quantization = op.data.type.quantization
        return op.data if op.data.dtype is INT8 and quantization and quantization.axis is None else None
    if op is not None and moves and op.definition is tfl.maximum:  # a quantized pool starts from the lowest level
        bound, y = sorted(op.operands, key=lambda operand: operand.rank)
        stored = _stored(b, y, moves - 1)
        return stored if stored is not None and _is_below(bound, stored) else None
    if op is None or not moves or not _keeps_scale(op):
        return None
    parts = {}
    for part in _data_of(op):
        parts[part] = _stored(b, part, moves - 1)
        if parts[part] is None or parts[part].type.quantization != next(iter(parts.values())).type.quantization:
            return None
    return _like(b, op, [parts.get(operand, operand) for operand in op.operands], parts[op.data].type.quantization)


def _is_below(bound: Value, stored: Value) -> bool:
    """Whether `bound` is a number that no level of `stored` is less than."""
    if bound.op is not None and bound.op.definition is tfl.dequantize and bound.op.data.constant is not None:
        bound = real_constant(bound.op.data)
    number, grid = bound.array(), stored.type.quantization
    if bound.rank or number is None or grid is None:
        return False
    return bool(number <= np.float32(-128 - grid.zero_points[0]) * grid.scales[0])


def _scale(x: Value) -> np.ndarray:
    assert x.type.quantization is not None
    return x.type.quantization.scales.astype(np.float64)


def _with_weights(b: Rewriter, op: Op, result: Quantization) -> Value | None:
    layout = op.definition.weights
    assert layout is not None
    x, source = _stored(b, op.operands[layout.input]), op.operands[layout.weights].op
    if x is None or source is None or source.definition is not tfl.dequantize:
        return None
    weights, own = source.data.constant, source.data.type.quantization
    if weights is None or own is None or weights.dtype is not INT8 or own.zero_points.any():
        return None
    given = [bias.array() for bias in op.operands[layout.bias :] if not bias.is_absent]
    biases = given[0] if given else np.zeros(weights.shape[layout.channel_axis])
    steps = _scale(x) * _scale(source.data)
    if biases is None or own.axis not in (None, layout.channel_axis) or (steps / result.scales).max() >= 256:
        return None
    levels = np.rint(biases / steps)
    if not np.abs(levels).max() < 2**30 or weights.load().min() == -128:  # the kernels for ARM overflow on -128
        return None
    operands = [
        *op.operands[: layout.bias],
        Value.of(Constant.of(levels, INT32), "", Quantization(steps, 0, own.axis and 0)),
    ]
    narrow = Quantization(own.scales, 0, own.axis, narrow_range=True)
    operands[layout.input], operands[layout.weights] = x, Value.of(weights, source.data.name, narrow)
    return _like(b, op, operands, result)


def _rescaling(b: Rewriter, op: Op, result: Quantization) -> Value | None:
    operands = [stored for x in op.operands if (stored := _stored(b, x))]
    if len(operands) != 2:
        return None
    left, right = map(_scale, operands)
    ratios = np.ravel([left, right] if op.definition in (tfl.add, tfl.sub) else [left * right * 64]) / result.scales
    return _like(b, op, operands, result) if ((ratios >= 2**-10) & (ratios < 256)).all() else None  # XNNPACK's limits


@rule_on([tfl.quantize])
def to_integer_op(b: Rewriter, op: Op) -> Replacement:
    x, wanted, source = op.data, op.result.type.quantization, op.data.op
    if source is None or wanted is None or x.type.quantization or wanted.axis is not None:
        return None
    if source.definition is tfl.dequantize and source.data.type.quantization and source.data.constant is None:
        stored = source.data
    else:
        stored = _stored(b, x)
    if stored is not None:
        is_same = (stored.dtype, stored.type.quantization) == (op.result.dtype, wanted)
        is_in_range = 2**-7 <= (_scale(stored) / wanted.scales).max() <= 2**7 and stored.constant is None
        return stored if is_same else quantize(b, stored, wanted, op.result.dtype) if is_in_range else None
    kernel = source.definition.kernel
    if len(x.uses) > 1 or op.result.dtype is not INT8 or kernel is None:
        return None
    if source.definition.weights is not None and kernel.integer is not None:
        return _with_weights(b, source, wanted)
    if source.definition in _RESCALING:
        return _rescaling(b, source, wanted)
    if _keeps_scale(source) and len(_data_of(source)) == 1 and source.data.op and source.definition is not tfl.gather:
        earlier = quantize(b, source.data, wanted)  # on its way to the op that computes it
        return _like(b, source, [earlier if operand is source.data else operand for operand in source.operands], wanted)
    return None
