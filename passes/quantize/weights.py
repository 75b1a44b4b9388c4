"""Quantizing weights alone, which needs no data. Each is read once to measure it, and again as it is written."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from ...converter.ir import Array, Builder, Constant, Module, Op, Quantization, Value, tfl
from ...converter.ir.types import FLOAT16, FLOAT32, INT8
from ...converter.ops.conv import is_grouped

_INT8_LIMIT = 127
_FLOAT16_MAX = 65504.0
_FLOAT16_MIN_PEAK = 2.0**-10  # below this, most of a tensor would be subnormal and lose its precision


def as_float16(constant: Constant) -> Constant | None:
    """The constant rounded to float16, if its magnitude suits that."""
    peak = _peaks(constant.load(), None).item()
    if not (peak == 0 or _FLOAT16_MIN_PEAK <= peak <= _FLOAT16_MAX):
        return None
    return Constant.derived(FLOAT16, constant.shape, lambda array: array.astype(np.float16), constant)


def store_as_float16(module: Module, min_elements: int) -> None:
    halved = cache(as_float16)
    for op, index, constant in float_constants(module, min_elements):
        if stored := halved(constant):
            _dequantize_into(op, index, Value.of(stored, op.operands[index].name))


def store_as_int8(module: Module, min_elements: int) -> None:
    quantized = cache(_symmetric_int8)
    for op, index, constant in float_constants(module, min_elements):
        layout = op.definition.weights
        is_weights = layout is not None and index == layout.weights
        is_table = op.definition is tfl.gather and index == 0
        if not (is_weights or is_table or op.definition is tfl.batch_matmul):
            continue
        # A table has one scale, so that what is gathered from it can be dequantized afterwards.
        stored = quantized(constant, layout.channel_axis if layout else None)
        if stored is None:
            continue
        value = Value.of(stored[0], op.operands[index].name, stored[1])
        if _has_fast_hybrid_kernel(op):
            op.set_operand(index, value)
            if op.definition is tfl.fully_connected:
                op.attrs["asymmetric_quantize_inputs"] = True
        else:
            _dequantize_into(op, index, value)


def _has_fast_hybrid_kernel(op: Op) -> bool:
    """XNNPACK leaves hybrid depthwise convolutions to a slow kernel, which is also the least accurate."""
    return op.definition is tfl.fully_connected or (op.definition is tfl.conv_2d and not is_grouped(op))


def float_constants(module: Module, min_elements: int) -> Iterator[tuple[Op, int, Constant]]:
    fewest = max(min_elements, 1)
    for op in module.walk():
        if op.definition.kernel is not None:
            for index, operand in enumerate(op.operands):
                constant = operand.constant
                if constant and constant.dtype is FLOAT32 and constant.size >= fewest and not constant.is_exact:
                    yield op, index, constant


def _dequantize_into(op: Op, index: int, stored: Value) -> None:
    op.set_operand(index, Builder.in_front_of(op).dequantize(stored))


def _peaks(array: Array, axis: int | None) -> Array:
    """The largest magnitude for each index along `axis`, shaped to broadcast against `array`."""
    others = tuple(other for other in range(array.ndim) if other != axis)
    return np.maximum(array.max(others, keepdims=True), -array.min(others, keepdims=True))


def _symmetric_int8(constant: Constant, axis: int | None) -> tuple[Constant, Quantization] | None:
    peaks = _peaks(constant.load(), axis)
    if not np.isfinite(peaks).all():
        return None
    # Kernels refuse a scale that is zero or subnormal.
    scales = np.maximum(peaks / _INT8_LIMIT, np.float32(1e-30))

    def round_to_int8(array: Array) -> Array:
        scaled = array / scales
        return np.rint(scaled, out=scaled).astype(np.int8)

    quantization = Quantization(scales, 0, axis, narrow_range=True)
    return Constant.derived(INT8, constant.shape, round_to_int8, constant), quantization
