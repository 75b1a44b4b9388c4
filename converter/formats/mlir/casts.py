"""The quant dialect's casts and statistics. Upstream has that dialect under three names."""

from __future__ import annotations

import numpy as np

from ...ir import Builder, Op, OpDef, tfl
from ...ir.types import FLOAT32
from ...ops.common import same_shape
from .syntax import storage_range

_DIALECTS = ("quant", "quantfork", "quantization")

STATISTICS = tuple(f"{dialect}.stats" for dialect in _DIALECTS)
QUANTIZING_CAST, DEQUANTIZING_CAST = (OpDef("quantization", name, shape=same_shape) for name in ("qcast", "dcast"))

_CASTS = {
    f"{dialect}.{name}": record
    for dialect in _DIALECTS
    for name, record in (("qcast", tfl.quantize), ("dcast", tfl.dequantize))
}


def take_cast(op: Op) -> bool:
    """If the op casts between floats and a quantized type, make it the tfl op that does so."""
    record = _CASTS.get(op.name)
    if record is None or len(op.operands) != 1 or len(op.results) != 1:
        return False
    real, stored = (op.operands[0], op.result) if record is tfl.quantize else (op.result, op.operands[0])
    if real.dtype is not FLOAT32 or stored.type.quantization is None:
        return False
    op.definition = record
    return True


def keep_range_narrow(quantize: Op) -> None:
    """A cast keeps to the range that its type states, and LiteRT's QUANTIZE would go one level below a narrow one."""
    dtype, shape, quantization = quantize.result.type
    if quantization and quantization.narrow_range and not quantization.block_size:
        lows = (storage_range(dtype)[0] + 1 - quantization.zero_points) * quantization.scales
        along = () if quantization.axis is None else (-1, *[1] * (len(shape or ()) - 1 - quantization.axis))
        b, x = Builder.in_front_of(quantize), quantize.data
        bound = b.constant(lows.astype(np.float32).reshape(along))
        quantize.set_operand(0, b.insert(Op(tfl.maximum, [x, bound], [x.type], {}, b.location)).result)
