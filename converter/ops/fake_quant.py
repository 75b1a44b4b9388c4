"""Ops that round floats to the levels of a quantized type, as quantization-aware training leaves them."""

from __future__ import annotations

import math

import numpy as np

from ..errors import ShapeError
from ..ir import Builder, Op, Value, tf
from ..ir.types import FLOAT32
from .common import known_int, same_shape
from .quantization import (
    channel_axis,
    int8_quantization,
    is_weights,
    quantize,
    ranges_along,
    steps_per_unit,
    stored_as_int8,
)
from .terms import Term

AS_PAIR = "as_pair"
"""An attribute that asks for QUANTIZE and DEQUANTIZE, even where those break ties or channels in another way."""

_MODERATE = ("batch_matmul", "dequantize", "logistic", "relu6", "softmax", "tanh")
_KEEP_MODERATE = ("add", "average_pool_2d", "concatenation", "max_pool_2d", "mean", "mul", "relu", "sub")


def _as_weights(b: Builder, x: Value, steps: Term, scale: Term, zero_point: Term, axis: int | None) -> Value | None:
    """`steps * scale`, kept as bytes, if `x` is weights. Each of `steps + zero_point` must fit an int8."""
    quantization = int8_quantization(scale, zero_point, axis)
    if not is_weights(x) or quantization is None or x.dtype is not FLOAT32:
        return None
    levels = (steps + zero_point).value.constant
    return levels and stored_as_int8(b, levels, 0, quantization, x.name)


def _is_moderate(x: Value, depth: int = 4) -> bool:
    """Whether `x` is a layer's result, or a few plain steps from some, and so not millions of times out of range."""
    if x.constant is not None:
        return x.constant.is_small and bool(np.all(np.abs(x.constant.load()) < 1e4))
    if x.op is None or depth == 0:
        return False
    record = x.op.definition
    if record.weights or record.short_name in _MODERATE:
        return True
    keeps_size = record.moves_data or record.short_name in _KEEP_MODERATE
    return keeps_size and all(_is_moderate(operand, depth - 1) for operand in x.op.operands if operand.dtype.is_float)


def _as_pair(b: Builder, x: Term, low: Term, high: Term, scale: Term, zero_point: Term) -> Value | None:
    """`x` within its bounds and on its grid. An activation cannot have a grid for each channel, so one spans them."""
    lows, highs = low.value.array(), high.value.array()
    if lows is None or highs is None or x.value.constant is not None or x.value.dtype is not FLOAT32:
        return None
    if scale.value.shape not in ((), (1,)):
        step = max(float(highs.max() - lows.min()), 1e-30) / 255
        scale, zero_point = Term(b, step), Term(b, float(round(-128 - lows.min() / step)))
    quantization = int8_quantization(scale, zero_point, None)
    return quantization and b.dequantize(quantize(b, x.clip(low, high).value, quantization))


def nudged(low: Term, high: Term, first: int, last: int) -> tuple[Term, Term, Term, Term]:
    """Whether the range is unset, its scale and the inverse of that, and the level that stands for zero."""
    # A range from 0 to 0 has not been trained yet, and gives zeros. Any width will do for the arithmetic then.
    is_unset = low.equals(0) & high.equals(0)
    width = is_unset.choose(1, high - low)
    scale, factor = width / (last - first), (last - first) / width
    return is_unset, scale, factor, (first - low / scale).clip(first, last).round_away()


def _fake_quant(b: Builder, x: Value, low: Term, high: Term, op: Op, axis: int | None) -> Value:
    bits, narrow_range = op.attrs["num_bits"], op.attrs["narrow_range"]
    if not 2 <= bits <= 16:
        raise ShapeError(f"it has {bits} bits, not 2 to 16")
    first, last = int(narrow_range), 2**bits - 1
    is_unset, scale, factor, zero_point = nudged(low, high, first, last)
    low, high = (first - zero_point) * scale, is_unset.choose(0, (last - zero_point) * scale)

    real, stored_zero = Term(b, x), zero_point - 2 ** (bits - 1)
    if bits <= 8 and AS_PAIR in op.attrs and (pair := _as_pair(b, real, low, high, scale, stored_zero)):
        return pair
    if AS_PAIR in op.attrs and x.constant is None:  # finer steps than a kernel's are lost in its own rounding
        return real.clip(low, high).value
    quantization = int8_quantization(scale, stored_zero, None) if bits <= 8 and axis is None else None
    # QUANTIZE breaks ties in other ways than TensorFlow. Data sits exactly on them when the scale is a power of two.
    if x.constant is None and quantization and math.frexp(quantization.scales[0])[0] != 0.5:
        # On huge numbers, such as a mask's, the kernel overflows as it adds the zero point, on that one's side.
        overflows, is_negative = not _is_moderate(x), quantization.zero_points[0] < 0
        if bits < 8 or is_unset.value.ints() == (True,) or (overflows and not is_negative):
            real = real.at_most(high)
        if bits < 8 or narrow_range or (overflows and is_negative):
            real = real.at_least(low)
        return b.dequantize(quantize(b, real.value, quantization))
    steps = ((real.clip(low, high) - low) * factor - (zero_point - first) + 0.5).floor()
    return (bits <= 8 and _as_weights(b, x, steps, scale, stored_zero, axis)) or (steps * scale).value


@tf.lowering("FakeQuantWithMinMaxArgs", shape=same_shape)
def _with_attributes(b: Builder, x: Value, *, min: float, max: float, op: Op) -> Value:
    return _fake_quant(b, x, Term(b, float(min)), Term(b, float(max)), op, None)


@tf.lowering("FakeQuantWithMinMaxVars", shape=same_shape)
def _with_operands(b: Builder, x: Value, *bounds: Value, op: Op) -> Value:
    low, high = ranges_along(b, x, bounds, None)
    return _fake_quant(b, x, low, high, op, None)


@tf.lowering("FakeQuantWithMinMaxVarsPerChannel", shape=same_shape)
def _per_channel(b: Builder, x: Value, low: Value, high: Value, *, op: Op) -> Value:
    return _fake_quant(b, x, Term(b, low), Term(b, high), op, x.rank - 1)


@tf.lowering("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV4", shape=same_shape)
def _round_trip(
    b: Builder, x: Value, *bounds: Value,
    signed_input: bool, num_bits: int, range_given: bool, round_mode: str, narrow_range: bool, axis: int,
    as_pair: bool = False,
) -> Value:  # fmt: skip
    if not 0 < num_bits < 62:
        raise ShapeError(f"it has {num_bits} bits, not 1 to 61")
    along, real = channel_axis(x, axis), Term(b, x)
    if not range_given:
        others = [other for other in range(x.rank) if other != along]
        bounds = tuple(real.reduce(name, *others).value for name in ("reduce_min", "reduce_max"))
    low, high = ranges_along(b, x, bounds, along)
    half = 2 ** (num_bits - 1)
    first, last = (narrow_range - half, half - 1) if signed_input else (0, 2 * half - 1)
    factor = steps_per_unit(low, high, first, last)
    scale = 1 / factor
    zero_point = Term(b, 0.0 if signed_input else -float(half))
    if as_pair and x.constant is None:
        ends = first * scale, last * scale
        if not range_given:  # it follows the data, as calibration will
            return x
        return (num_bits <= 8 and _as_pair(b, real, *ends, scale, zero_point)) or real.clip(*ends).value
    # Without a range nothing is clamped, so negative data passes even as unsigned.
    scaled = (real.clip(first * scale, last * scale) if range_given else real) * factor
    steps = scaled.round_to_even() if round_mode == "HALF_TO_EVEN" else (scaled + 0.5).floor()
    fits_bytes = num_bits <= 8 and (signed_input or range_given)
    return (fits_bytes and _as_weights(b, x, steps, scale, zero_point, along)) or (steps * scale).value


@tf.lowering("QuantizeAndDequantizeV3", shape=same_shape)
def _round_trip_v3(
    b: Builder, x: Value, low: Value, high: Value, bits: Value,
    *, signed_input: bool, range_given: bool, narrow_range: bool, axis: int, as_pair: bool = False,
) -> Value:  # fmt: skip
    return _round_trip(
        b, x, low, high, signed_input=signed_input, num_bits=known_int(bits, "number of bits"),
        range_given=range_given, round_mode="HALF_TO_EVEN", narrow_range=narrow_range, axis=axis, as_pair=as_pair,
    )  # fmt: skip


@tf.lowering("QuantizeAndDequantize", shape=same_shape)
def _round_trip_v1(
    b: Builder, x: Value,
    *, signed_input: bool, num_bits: int, range_given: bool, input_min: float, input_max: float, as_pair: bool = False,
) -> Value:  # fmt: skip
    return _round_trip(
        b, x, b.constant(input_min, x.dtype), b.constant(input_max, x.dtype), signed_input=signed_input,
        num_bits=num_bits, range_given=range_given, round_mode="HALF_TO_EVEN", narrow_range=False, axis=-1,
        as_pair=as_pair,
    )  # fmt: skip


ROUND_TRIPS = [
    record for record in tf.records.values() if record.lower and record.lower.function.__module__ == __name__
]
