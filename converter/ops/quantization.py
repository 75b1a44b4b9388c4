"""Conversions between real and quantized tensors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import Unsupported
from ..ir import Array, Builder, Constant, DType, Kernel, Op, Quantization, TensorType, Value, tf, tfl
from ..ir.types import FLOAT16, FLOAT32, INT8
from .common import positive_axis, same_shape
from .kernels import FLOAT, is_per_channel, on_micro, versions
from .terms import Term

# It has no fold: that would undo the compression that it is there for.
DEQUANTIZE = tfl.define(
    "dequantize",
    "x -> float32",
    shape=same_shape,
    kernel=Kernel(
        "DEQUANTIZE",
        frozenset([FLOAT16]),
        version=versions({5: lambda op: is_per_channel(op, 0)}, int8=2, int16=3, float16=3),
    ),
)
QUANTIZE = tfl.define("quantize", "x -> ?", shape=same_shape, kernel=Kernel("QUANTIZE", FLOAT))

TINY, HUGE = float(np.finfo(np.float32).tiny), float(np.finfo(np.float32).max)


def quantize(b: Builder, x: Value, quantization: Quantization, dtype: DType = INT8) -> Value:
    op = b.insert(Op(QUANTIZE, [x], [TensorType(dtype, x.type.shape, quantization)], {}, b.location))
    return op.result


def real_constant(stored: Value) -> Value:
    """The floats that a quantized or float16 constant stands for."""
    constant, quantization = stored.constant, stored.type.quantization or Quantization(1)
    assert constant is not None
    along = [-1 if axis == quantization.axis else 1 for axis in range(stored.rank)]

    def real(levels: Array) -> Array:
        if quantization.block_size:
            return (levels.reshape(-1, quantization.block_size) * quantization.scales[:, None]).reshape(levels.shape)
        return (levels - quantization.zero_points.reshape(along)).astype("float32") * quantization.scales.reshape(along)

    return Value.of(Constant.derived(FLOAT32, constant.shape, real, constant), stored.name)


def int8_quantization(scale: Term, zero_point: Term, axis: int | None) -> Quantization | None:
    """These parameters, if they are constants that the kernels accept."""
    scales, zero_points = scale.value.array(), zero_point.value.array()
    if scales is None or zero_points is None or not np.all((scales >= TINY) & (scales <= HUGE)):
        return None
    if not np.all((zero_points == np.rint(zero_points)) & (zero_points >= -128) & (zero_points <= 127)):
        return None
    return Quantization(scales, zero_points.ravel(), axis if scales.size > 1 else None)


def is_weights(x: Value) -> bool:
    """Biases are better off as floats, which fuse with the op before them."""
    return x.constant is not None and x.rank > 1


def stored_as_int8(b: Builder, levels: Constant, offset: int, quantization: Quantization, name: str) -> Value:
    """Real weights that the file holds as the bytes `levels + offset`."""
    stored = Constant.derived(
        INT8, levels.shape, lambda array: (array.astype(np.int16) + offset).astype(np.int8), levels
    )
    return b.dequantize(Value.of(stored, name, quantization))


def ranges_along(b: Builder, x: Value, bounds: Sequence[Value], axis: int | None) -> list[Term]:
    """The ends of a range, or of one for each index along a non-negative `axis`, shaped to broadcast against `x`."""
    shape = [] if axis is None else [-1, *[1] * (x.rank - 1 - axis)]
    return [Term(b, bound).reshape(*shape) for bound in bounds]


def channel_axis(x: Value, axis: int) -> int | None:
    """TensorFlow's quantizing ops mean no axis by -1."""
    return None if axis == -1 else positive_axis(axis, x.rank)


def steps_per_unit(low: Term, high: Term, first: int, last: int) -> Term:
    """The largest factor that keeps the range from `low` to `high` within the levels from `first` to `last`."""
    from_low, from_high = ((end * level > 0).choose(level / end, HUGE) for end, level in ((low, first), (high, last)))
    return from_low.at_most(from_high)


def _levels(dtype: DType) -> tuple[int, int]:
    limits = np.iinfo(dtype.numpy)
    return int(limits.min), int(limits.max)


@tf.lowering("Dequantize", shape=same_shape)
def _dequantize(b: Builder, x: Value, *bounds: Value, mode: str, narrow_range: bool, axis: int, dtype: DType) -> Value:
    """Every mode is `(x - zero_point) * scale + shift`."""
    along = channel_axis(x, axis)
    (low, high), (first, last) = ranges_along(b, x, bounds, along), _levels(x.dtype)
    nothing = Term(b, 0.0)
    if mode == "SCALED":
        scale = (low / (first + narrow_range)).at_least(high / last) if first else high / last
        zero_point, shift = nothing, nothing
    else:
        scale = (high - low) / (last - first)
        zero_point, shift = nothing + first, low
        if mode == "MIN_FIRST":  # it moves the range so that zero is a level; an empty range has nowhere to move
            is_empty = scale < TINY
            zero_point = zero_point - is_empty.choose(0, (low / is_empty.choose(1, scale)).round_away())
            shift = is_empty.choose(low, 0)
    if x.constant is not None and is_weights(x) and x.dtype.itemsize == 1:
        offset = -128 - first
        if int8_quantization(scale, zero_point + offset, along) is None:  # zero lies outside the range
            zero_point, shift = nothing + first, shift + (first - zero_point) * scale
        if quantization := int8_quantization(scale, zero_point + offset, along):
            return _shifted(Term(b, stored_as_int8(b, x.constant, offset, quantization, x.name)), shift).to(dtype).value
    return _shifted((Term(b, x).real() - zero_point) * scale, shift).to(dtype).value


def _shifted(x: Term, shift: Term) -> Term:
    known = shift.value.array()
    return x if known is not None and not known.any() else x + shift


@tf.lowering("QuantizeV2")
def _quantize(
    b: Builder, x: Value, *bounds: Value,
    T: DType, mode: str, round_mode: str, narrow_range: bool, axis: int, ensure_minimum_range: float,
) -> list[Value]:  # fmt: skip
    if T.itemsize > 2:
        raise Unsupported("it must quantize to 8 or 16 bits")
    along = channel_axis(x, axis)
    (low, high), (first, last) = ranges_along(b, x, bounds, along), _levels(T)
    least_width = abs(low).at_least(abs(high)).at_least(1) * ensure_minimum_range
    low = low.at_most(0)
    high = high.at_least(low + least_width).at_least(0)
    real = Term(b, x)
    if mode == "SCALED":
        first += narrow_range
        factor = steps_per_unit(low, high, first, last)
        low, high = first / factor, last / factor
        scaled = real.clip(low, high) * factor
        levels = scaled.round_to_even() if round_mode == "HALF_TO_EVEN" else scaled.round_away()
    elif mode == "MIN_FIRST":
        factor = (last - first) / (high - low)
        levels = ((real * factor).round_away() - ((low * factor).round_away() - first)).clip(first, last)
    else:
        levels = ((real.clip(low, high) - low) * ((last - first) / (high - low)) + first).round_away()
    shape = [] if along is None else [-1]
    return [levels.to(T).value, low.reshape(*shape).value, high.reshape(*shape).value]


on_micro(QUANTIZE)
on_micro(DEQUANTIZE, dtypes=frozenset())
