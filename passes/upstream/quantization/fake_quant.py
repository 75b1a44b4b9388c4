"""FakeQuant ops as casts to a quantized type and back."""

from __future__ import annotations

import numpy as np

from ....converter.errors import ModelError
from ....converter.formats.mlir.casts import DEQUANTIZING_CAST, QUANTIZING_CAST
from ....converter.ir import Array, Builder, Module, Op, Value, tf
from ....converter.ir.types import FLOAT32, INT8
from ....converter.ops.fake_quant import nudged
from ....converter.ops.terms import Term
from .pairs import EMPTY_SPAN, Storage

_FAKE_QUANTS = (tf.FakeQuantWithMinMaxArgs, tf.FakeQuantWithMinMaxVars, tf.FakeQuantWithMinMaxVarsPerChannel)


def convert_to_casts(module: Module) -> None:
    for op in module.walk():
        if op.definition in _FAKE_QUANTS and op.attrs["num_bits"] == 8 and (storage := _storage(op)):
            b, x, bounds = Builder.in_front_of(op), op.operands[0], op.operands[1:]
            stored = b.insert(Op(QUANTIZING_CAST, [x], [storage.type_like(x)], {}, op.location)).result
            op.result.replace_uses(b.insert(Op(DEQUANTIZING_CAST, [stored], [op.result.type], {}, op.location)).result)
            op.erase()
            for bound in bounds:
                while bound.op and bound.op.block and not bound.uses:
                    identity, bound = bound.op, bound.op.operands[0]
                    identity.erase()


def _known(value: Value) -> Array | None:
    while value.op is not None and value.op.definition is tf.Identity:
        value = value.op.operands[0]
    return value.constant and value.constant.load()


def _storage(op: Op) -> Storage | None:
    given = [_known(x) for x in op.operands[1:]] or [np.float32(op.attrs["min"]), np.float32(op.attrs["max"])]
    shape, is_per_channel = op.operands[0].type.shape, op.definition is tf.FakeQuantWithMinMaxVarsPerChannel
    if any(bound is None for bound in given) or (is_per_channel and not shape):
        return None
    low, high = (np.ravel(np.asarray(bound)) for bound in given)
    channels = shape[-1] if is_per_channel and shape else 1
    if low.size != high.size or not low.size or (isinstance(channels, int) and low.size != channels):
        raise ModelError(
            f"node {op.location!r} has {low.size} lower and {high.size} upper bounds for {channels} channels"
        )
    is_unset = (low == 0) & (high == 0)
    if not (np.isfinite([low, high]).all() and ((low < high) | is_unset).all()):
        raise ModelError(f"node {op.location!r} has an invalid range; its min must be finite, and less than its max")
    b, first = Builder.in_front_of(op), int(op.attrs["narrow_range"])
    # The zero points are those of TensorFlow's kernel, which breaks ties in float32.
    *_, zero_points = nudged(Term(b, b.constant(low, FLOAT32)), Term(b, b.constant(high, FLOAT32)), first, 255)
    scales = np.where(is_unset, EMPTY_SPAN, high.astype(np.float64) - low) / (255 - first)
    zero_points = np.where(is_unset, 0, np.asarray(zero_points.value.array()) - 128)
    return Storage(INT8, scales, zero_points, len(shape) - 1 if is_per_channel and shape else None, bool(first))
