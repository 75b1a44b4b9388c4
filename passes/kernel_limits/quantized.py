"""Quantized ops that LiteRT runs and the target does not."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...converter.ir import Builder, Constant, Kernel, Op, Value, tfl
from ...converter.ir.types import FLOAT16, FLOAT32, INT4, INT8, INT32, INT64
from ...converter.ops.kernels import has_narrow_bias
from ...converter.ops.quantization import quantize, real_constant
from ...converter.targets import Target

_FIRST_WITH_INT4_WEIGHTS = (2, 18)


def _takes(kernel: Kernel | None, data: Value) -> bool:
    if kernel is None:
        return False
    return data.dtype.itemsize * 8 in kernel.integer.bits if kernel.integer else data.dtype in kernel.dtypes


def lacks_width(op: Op, target: Target) -> bool:
    """Whether the op's data is quantized to a width that only LiteRT's kernel takes."""
    if not op.operands or not op.data.type.quantization:
        return False
    return _takes(op.definition.kernel, op.data) and not _takes(target.kernel(op.definition), op.data)


def stored_weights(op: Op) -> Value | None:
    """The quantized or float16 constant that an op with a float result reads."""
    if not op.results or op.result.dtype is not FLOAT32:
        return None
    return next((x for x in op.operands if x.constant and (x.type.quantization or x.dtype is FLOAT16)), None)


def weights_fault(op: Op, target: Target) -> str | None:
    weights = stored_weights(op)
    if weights is None:
        return None
    if target.is_micro:
        return "TFLite Micro cannot apply compressed weights to floats; use --quantize int8"
    if weights.dtype is INT4 and target.release and target.release < _FIRST_WITH_INT4_WEIGHTS:
        return f"{target} cannot apply int4 weights to floats; use --quantize dynamic or int8"
    return None


def fit_quantized(b: Builder, op: Op, target: Target) -> Value | Sequence[Value] | None:
    if lacks_width(op, target):
        return _by_table(b, op) if is_tabulated(op) and op.data.dtype is INT8 else _in_float(b, op)
    weights = stored_weights(op)
    if weights is not None and target.is_micro:
        return real_constant(weights) if op.definition is tfl.dequantize else _in_float(b, op)
    if target.loads(op):
        return None
    if op.definition.weights and has_narrow_bias(op):
        bias = op.operands[2]
        op.set_operand(2, Value.of(Constant.of(bias.array(), INT64), bias.name, bias.type.quantization))
        return op.results
    if weights is not None and op.definition is not tfl.dequantize:
        op.set_operand(op.operands.index(weights), b.dequantize(weights))
        op.attrs.pop("asymmetric_quantize_inputs", None)
        return op.results
    return None


def is_tabulated(op: Op) -> bool:
    """Whether the op's int8 form is a table of 256 results."""
    record = op.definition
    return bool(record.elementwise and len(op.operands) == 1 and record.kernel and record.kernel.integer)


def _by_table(b: Builder, op: Op) -> Value:
    given, wanted = op.data.type.quantization, op.result.type.quantization
    assert given is not None and wanted is not None and op.definition.fold is not None
    with np.errstate(all="ignore"):
        reals = op.definition.fold(op, (np.arange(-128, 128) - given.zero_points) * given.scales.astype(np.float64))
        levels = np.nan_to_num(np.rint(reals / wanted.scales) + wanted.zero_points, nan=-128).clip(-128, 127)
    table = Value.of(Constant.of(levels, INT8), f"{op.location}/table", wanted)
    return b.gather(table, b.add(b.cast(op.data, dtype=INT32), 128), axis=0)


def _in_float(b: Builder, op: Op) -> list[Value]:
    def real(x: Value) -> Value:
        return x if not x.type.quantization else real_constant(x) if x.constant else b.dequantize(x)

    attrs = {name: value for name, value in op.attrs.items() if name != "asymmetric_quantize_inputs"}
    results = b.create(op.definition, *map(real, op.operands), dtype=op.results[-1].dtype, **attrs)
    return [
        quantize(b, new, old.type.quantization, old.dtype) if old.type.quantization else new
        for old, new in zip(op.results, results, strict=True)
    ]
