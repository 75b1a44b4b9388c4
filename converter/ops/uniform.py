"""Uniformly quantized arithmetic, as StableHLO and the tf.UniformQuantize family define it.

Each op means: dequantize the operands, compute in real numbers, and round the result to its grid. It is lowered as
just that, and the pass `fuse-quantized-ops` then finds the integer kernels.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import Array, Builder, DType, Op, Quantization, TensorType, Value, tf, tfl
from ..ir.dims import product
from ..ir.types import FLOAT32, INT4, INT16
from .common import positive_axis, shape_of_rank, static
from .conv_xla import Geometry, axis_orders, convolve_in_any_layout
from .quantization import HUGE, TINY, quantize, stored_as_int8
from .terms import Term
from .windows import same_padding

# Field numbers in UniformQuantizedConvolutionDimensionNumbersAttr, in the order of our layouts.
_LAYOUT_FIELDS = (1, 3, 2), (6, 4, 5), (7, 9, 8)
_MAX_MASK_DEPTH = 6


class Grid(NamedTuple):
    """The real numbers that the levels from `low` to `high` stand for."""

    quantization: Quantization
    low: int
    high: int

    @classmethod
    def of(cls, type: TensorType) -> Grid | None:
        if type.quantization is None:
            return None
        if type.quantization.block_size:
            raise Unsupported("it must have one scale for a tensor or a channel, not for each block")
        low, high = (-8, 7) if type.dtype is INT4 else (np.iinfo(type.dtype.numpy).min, np.iinfo(type.dtype.numpy).max)
        return cls(type.quantization, int(low) + type.quantization.narrow_range, int(high))

    @property
    def is_accumulator(self) -> bool:
        """Whether it is too wide for any tensor of TFLite's but a bias."""
        return self.high - self.low >= 1 << 16

    def along(self, x: Value) -> tuple[Array, Array]:
        """The scales and zero points, shaped to broadcast against `x`."""
        scales, zero_points, axis = self.quantization.scales, self.quantization.zero_points, self.quantization.axis
        if not np.all((scales >= TINY) & (scales <= HUGE)):
            raise ShapeError("its scales must be positive")
        if axis is not None and static(x.shape[positive_axis(axis, x.rank)], "the quantized size") != scales.size:
            raise ShapeError(f"its {scales.size} scales do not fit axis {axis}")
        shape = [] if axis is None else [-1, *[1] * (x.rank - 1 - axis)]
        return scales.reshape(shape), zero_points.astype(np.float32).reshape(shape)

    def in_int8(self) -> tuple[Quantization, int] | None:
        """The same grid for int8 levels, and what to add to its own levels, if they fit."""
        own, offset = self.quantization, -128 if self.high > 127 else 0
        if min(self.low, own.zero_points.min()) + offset < -128 or max(self.high, own.zero_points.max()) + offset > 127:
            return None
        return Quantization(own.scales, own.zero_points + offset, own.axis), offset

    def holds_products(self, left: Grid, right: Grid) -> bool:
        """Whether this is an accumulator that needs no rounding for sums of products from the other two."""
        own, steps = self.quantization.scales, left.quantization.scales[0] * right.quantization.scales
        fits = left.quantization.axis is None and (own.size == steps.size or 1 in (own.size, steps.size))
        return self.is_accumulator and fits and np.allclose(own, steps, rtol=1e-5, atol=0)


def snap(b: Builder, x: Value, grid: Grid) -> Value:
    """The nearest numbers on the grid."""
    (scales, zero_points), narrow = grid.along(x), grid.in_int8()
    if x.constant is not None:
        return real_of(b, b.cast(_levels(b, x, grid), dtype=INT16 if narrow else FLOAT32), grid)
    is_int16 = grid.high == 2**15 - 1 and not zero_points.any()
    if grid.quantization.axis is not None or not (narrow or is_int16):
        return b.mul(b.sub(_levels(b, x, grid), zero_points), scales)
    offset, limit = (narrow[1], 128) if narrow else (0, 2**15)
    may_wrap = _is_masked(x, scales.item() * 2.0**30)
    if may_wrap or grid.low + offset > -limit:
        x = b.maximum((grid.low - zero_points) * scales, x)
    if may_wrap or grid.high + offset < limit - 1:
        x = b.minimum((grid.high - zero_points) * scales, x)
    return b.dequantize(quantize(b, x, narrow[0]) if narrow else quantize(b, x, Quantization(scales), INT16))


def _is_masked(x: Value, huge: float, depth: int = _MAX_MASK_DEPTH) -> bool:
    """Whether a huge constant, such as a mask's -1e9, leads to `x`. QUANTIZE wraps around in int32 before it clamps."""
    if x.constant is not None:
        return x.dtype.is_float and bool((np.abs(x.constant.load()) > np.float64(huge)).any())
    if x.op is None or not depth or x.op.definition is tfl.dequantize or x.op.definition.weights is not None:
        return False
    return any(_is_masked(operand, huge, depth - 1) for operand in set(x.op.operands) if operand.dtype.is_float)


def _levels(b: Builder, x: Value, grid: Grid) -> Value:
    scales, zero_points = grid.along(x)
    highest = min(grid.high, 2**31 - 128)  # the last float32 that int32 holds
    return ((Term(b, x) / scales).round_to_even() + zero_points).clip(grid.low, highest).value


def levels_of(b: Builder, x: Value, grid: Grid, dtype: DType) -> Value:
    """The integers that stand for numbers on the grid."""
    scales, zero_points = grid.along(x)
    return b.cast(b.add(b.round(b.div(x, scales)), zero_points), dtype=dtype)


def real_of(b: Builder, levels: Value, grid: Grid) -> Value:
    (scales, zero_points), narrow = grid.along(levels), grid.in_int8()
    if levels.constant is not None and narrow:
        return stored_as_int8(b, levels.constant, narrow[1], narrow[0], levels.name)
    x, steps = levels, ((tfl.cast, None), (tfl.add, zero_points), (tfl.round, None), (tfl.div, scales))
    for record, numbers in steps:  # undo `levels_of`.
        if x.op is None or x.op.definition is not record:
            break
        if numbers is not None and not np.array_equal(np.asarray(x.op.operands[1].array()), numbers):
            break
        x = x.op.operands[0]
    else:
        if levels.dtype.name.startswith("q"):  # a model's own formula of this form may really round
            return x
    return b.mul(b.sub(b.cast(levels, dtype=FLOAT32), zero_points), scales)


def _grid(op: Op, prefix: str, scales: Value, zero_points: Value) -> Grid:
    steps, zeros = scales.array(), zero_points.array()
    if steps is None or zeros is None:
        raise Unsupported("its scales and zero points must be constant")
    axis, low, high = (op.attrs[f"{prefix}quantization_{name}"] for name in ("axis", "min_val", "max_val"))
    if steps.shape != zeros.shape or steps.ndim != (axis != -1) or low >= high:
        raise ShapeError("its scales, zero points and range do not fit together")
    return Grid(Quantization(steps, zeros.ravel(), None if axis == -1 else axis), low, high)


def _stored(b: Builder, op: Op, x: Value, grid: Grid, is_on_grid: bool = False) -> Value:
    return levels_of(b, x if is_on_grid else snap(b, x, grid), grid, op.result.dtype)


@tf.lowering("UniformQuantize")
def _quantize(b: Builder, x: Value, scales: Value, zero_points: Value, *, op: Op) -> Value:
    return _stored(b, op, x, _grid(op, "", scales, zero_points))


@tf.lowering("UniformDequantize")
def _dequantize(b: Builder, x: Value, scales: Value, zero_points: Value, *, op: Op) -> Value:
    return real_of(b, x, _grid(op, "", scales, zero_points))


@tf.lowering("UniformRequantize")
def _requantize(b: Builder, x: Value, *parameters: Value, op: Op) -> Value:
    return _stored(b, op, real_of(b, x, _grid(op, "input_", *parameters[:2])), _grid(op, "output_", *parameters[2:]))


def _three_grids(op: Op, parameters: Sequence[Value]) -> list[Grid]:
    return [_grid(op, prefix, *parameters[at : at + 2]) for at, prefix in ((0, "lhs_"), (2, "rhs_"), (4, "output_"))]


@tf.lowering("UniformQuantizedAdd")
def _add(b: Builder, x: Value, y: Value, *parameters: Value, op: Op) -> Value:
    """TensorFlow rounds each term to the result's grid."""
    left, right, result = _three_grids(op, parameters)

    def term(levels: Value, grid: Grid) -> Value:
        real = real_of(b, levels, grid)
        if np.array_equal(grid.quantization.scales, result.quantization.scales):
            return real
        return snap(b, b.reshape(real, [1] * (rank - real.rank) + [-1]) if real.rank == 1 else real, result)

    rank = max(x.rank, y.rank)
    return _stored(b, op, b.add(term(x, left), term(y, right)), result, result.high - result.low >= 2**32 - 2)


@tf.lowering("UniformQuantizedClipByValue")
def _clip(b: Builder, x: Value, low: Value, high: Value, scales: Value, zero_points: Value, *, op: Op) -> Value:
    grid = _grid(op, "", scales, zero_points)
    steps, zeros = grid.along(x)
    low, high = (b.mul(b.sub(b.cast(bound, dtype=FLOAT32), zeros), steps) for bound in (low, high))
    return _stored(b, op, b.minimum(high, b.maximum(low, real_of(b, x, grid))), grid, is_on_grid=True)


def _multiply(b: Builder, op: Op, x: Value, weights: Value) -> Value:
    shape_of_rank(x, 2)
    shape_of_rank(weights, 2)
    return b.batch_matmul(x, weights)


def _convolve(b: Builder, op: Op, x: Value, filter: Value) -> Value:
    attrs, count = op.attrs, x.rank - 2
    if attrs["batch_group_count"] != 1:
        raise Unsupported("its batch_group_count must be 1")
    spatial = range(2, x.rank)
    orders = [[0, *spatial, 1], [*spatial, 1, 0], [0, *spatial, 1]]
    if attrs["dimension_numbers"]:
        orders = axis_orders(attrs["dimension_numbers"], x.rank, _LAYOUT_FIELDS)
    steps, factors, rates = (attrs[name] or [1] * count for name in ("window_strides", "lhs_dilation", "rhs_dilation"))
    ends = attrs["explicit_padding"] or [0] * 2 * count
    if attrs["padding"] == "SAME":
        sizes = [(x.shape[axis] - 1) * factor + 1 for axis, factor in zip(orders[0][1:-1], factors, strict=False)]
        window = [static(filter.shape[axis], "the size of its filter") for axis in orders[1][:-2]]
        amounts = list(map(same_padding, sizes, window, steps, rates))
        if None in amounts:
            static(product(sizes), "the size of its image")
        ends = [end for pair in amounts for end in pair or ()]
    geometry = Geometry(steps, [Term(b, end) for end in ends], factors, rates, attrs["feature_group_count"])
    return convolve_in_any_layout(b, x, filter, orders, geometry)


def _define_linear(name: str, compute: Callable[[Builder, Op, Value, Value], Value]) -> None:
    @tf.lowering(name)
    def _(b: Builder, x: Value, weights: Value, *parameters: Value, op: Op) -> Value:
        left, right, result = _three_grids(op, parameters)
        y = compute(b, op, real_of(b, x, left), real_of(b, weights, right))
        return _stored(b, op, y, result, result.holds_products(left, right))

    @tf.lowering(f"{name}Hybrid")
    def _(b: Builder, x: Value, weights: Value, *parameters: Value, op: Op) -> Value:
        """TensorFlow's kernel also rounds `x` to 8 bits. This one keeps it exact."""
        return compute(b, op, x, real_of(b, weights, _grid(op, "rhs_", *parameters)))


_define_linear("UniformQuantizedDot", _multiply)
_define_linear("UniformQuantizedConvolution", _convolve)
