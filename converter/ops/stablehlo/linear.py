"""Products, convolutions and transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from string import ascii_letters

from ...errors import ShapeError, Unsupported
from ...ir import Builder, DType, Op, Value
from ...ir.types import BOOL, INT32
from ..conv_xla import Geometry, convolve_in_any_layout
from ..einsum import einsum
from ..reversing import reverse
from ..sizes import insert_axes
from ..terms import Term, elements
from .dialect import like_tf, stablehlo
from .resizing import as_resize


def _accumulated(b: Builder, op: Op, x: Value, y: Value, compute: Callable[[Value, Value], Value]) -> Value:
    """The result's dtype is that of the accumulator, unless it is narrower than the operands."""
    result: DType = op.result.dtype
    dtype = INT32 if result is BOOL else max(result, x.dtype, y.dtype, key=lambda each: each.itemsize)
    return b.cast(compute(b.cast(x, dtype=dtype), b.cast(y, dtype=dtype)), dtype=result)


@stablehlo.lowering("dot_general")
def _dot_general(
    b: Builder, x: Value, y: Value, *, op: Op,
    lhs_batching_dimensions: Sequence[int] = (), rhs_batching_dimensions: Sequence[int] = (),
    lhs_contracting_dimensions: Sequence[int] = (), rhs_contracting_dimensions: Sequence[int] = (),
) -> Value:  # fmt: skip
    own = [*lhs_batching_dimensions, *lhs_contracting_dimensions]
    other = [*rhs_batching_dimensions, *rhs_contracting_dimensions]
    if not len(own) == len(set(own) & set(range(x.rank))) == len(set(other) & set(range(y.rank))) == len(other):
        raise ShapeError("its dimension numbers do not fit its operands")
    if len(own) == 1 and lhs_contracting_dimensions and (resized := as_resize(b, (x, own[0]), (y, other[0]), op)):
        return resized
    left, spare = ascii_letters[: x.rank], ascii_letters[x.rank :]
    right = "".join(left[own[other.index(axis)]] if axis in other else spare[axis] for axis in range(y.rank))
    output = [left[axis] for axis in lhs_batching_dimensions]
    output += [label for label in left + right if (label in left) != (label in right)]
    return _accumulated(b, op, x, y, lambda x, y: einsum(b, x, y, equation=f"{left},{right}->{''.join(output)}"))


@stablehlo.lowering("dot")
def _dot(b: Builder, x: Value, y: Value, *, op: Op) -> Value:
    return _dot_general(b, x, y, op=op, lhs_contracting_dimensions=[x.rank - 1], rhs_contracting_dimensions=[0])


@stablehlo.lowering("einsum")
def _einsum(b: Builder, x: Value, y: Value, *, einsum_config: str, op: Op) -> Value:
    return _accumulated(b, op, x, y, lambda x, y: einsum(b, x, y, equation=einsum_config))


@stablehlo.lowering("convolution", "dynamic_conv")
def _convolution(
    b: Builder, x: Value, filter: Value, *given_padding: Value, op: Op, axis_orders: Sequence[Sequence[int]] = (),
    window_strides: Sequence[int] = (), padding: Sequence[int] = (), lhs_dilation: Sequence[int] = (),
    rhs_dilation: Sequence[int] = (), window_reversal: Sequence[int] = (), feature_group_count: int = 1,
    batch_group_count: int = 1,
) -> Value:  # fmt: skip
    if batch_group_count != 1:
        raise Unsupported("its batch_group_count must be 1")
    if not axis_orders or len(axis_orders[0]) != x.rank:
        raise ShapeError(f"its dimension numbers do not suit rank {x.rank}")
    count = 2 * (x.rank - 2)
    if given_padding:
        ends = elements(b, b.reshape(given_padding[0], [-1]), count)
    else:
        ends = [Term(b, end) for end in padding or [0] * count]
    filter = reverse(b, filter, [axis for axis, flag in zip(axis_orders[1], window_reversal, strict=False) if flag])
    geometry = Geometry(window_strides, ends, lhs_dilation, rhs_dilation, feature_group_count)
    return _accumulated(b, op, x, filter, lambda x, filter: convolve_in_any_layout(b, x, filter, axis_orders, geometry))


@stablehlo.lowering("batch_norm_inference")
def _batch_norm(b: Builder, x: Value, *statistics: Value, epsilon: float, feature_index: int) -> Value:
    scale, offset, mean, variance = (insert_axes(b, part, range(1, x.rank - feature_index)) for part in statistics)
    factor = b.div(scale, b.sqrt(b.add(variance, epsilon)))
    return b.add(b.mul(x, factor), b.sub(offset, b.mul(mean, factor)))


@stablehlo.lowering("fft")
def _fft(b: Builder, x: Value, *, fft_type: str, fft_length: Sequence[int]) -> Value:
    if not 1 <= len(fft_length) <= 3:
        raise ShapeError("it must transform one, two or three axes")
    lengths = [b.constant(fft_length)] if "RFFT" in fft_type else []
    return like_tf(fft_type + ["", "2D", "3D"][len(fft_length) - 1])(b, x, *lengths)
