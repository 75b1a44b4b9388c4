"""The quant dialect's casts and statistics. Upstream has that dialect under three names."""

from __future__ import annotations

import numpy as np

from ...errors import ModelError
from ...ir import Builder, Constant, Op, OpDef, Value, tfl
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


def is_too_wide(op: Op) -> bool:
    """Whether the op quantizes floats to more bits than LiteRT's kernel can, as a pair around a bias does."""
    return op.definition is tfl.quantize and op.data.dtype is FLOAT32 and op.result.dtype.itemsize > 2


def fold_wide_pair(quantize: Op) -> None:
    real, quantization, users = quantize.data.constant, quantize.result.type.quantization, quantize.result.users
    if real is None or quantization is None or any(user.definition is not tfl.dequantize for user in users):
        raise ModelError(
            f"node {quantize.location!r} quantizes floats to {quantize.result.dtype}, which LiteRT cannot; "
            "use 8 or 16 bits, or run tfl-quantize first if it is a bias"
        )
    if not (quantization.scales > 0).all():
        raise ModelError(f"node {quantize.location!r} quantizes with a scale that is not positive; correct its type")
    along = [-1 if axis == quantization.axis else 1 for axis in range(len(real.shape))]
    scales, zero_points = quantization.scales.astype(np.float64).reshape(along), quantization.zero_points.reshape(along)
    least, most = (float(end) - zero_points for end in storage_range(quantize.result.dtype))
    rounded = Constant.of(np.rint(real.load() / scales).clip(least, most) * scales, FLOAT32)
    for user in users:
        user.result.replace_uses(Value.of(rounded, quantize.data.name))
        user.erase()
    quantize.erase()
