"""XLA's convolution, which takes its axes in any order, pads by any amount, and may dilate its input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import ShapeError, Unsupported
from ..ir import Builder, Op, Value, tf
from .common import known_int, known_ints
from .conv import convolve_nd
from .conv_transpose import convolve_transposed
from .reversing import reverse
from .sizes import reshape, sizes_of
from .terms import Term
from .windows import Sliding, frame_image, same_padding, spread_image
from .xla import dimension_fields

# Field numbers in XLA's ConvolutionDimensionNumbers, in the order of our layouts; the long ones are repeated.
_LAYOUT_FIELDS = (7, 11, 8), (6, 3, 4), (9, 12, 10)


def axis_orders(
    dimension_numbers: str, rank: int, layouts: Sequence[Sequence[int]] = _LAYOUT_FIELDS
) -> list[list[int]]:
    """Where the input, the filter and the result keep the axes that we want in channels-last order."""
    fields = dimension_fields(dimension_numbers)
    orders = [[axis for number in layout for axis in fields.get(number, [0])] for layout in layouts]
    if any(sorted(order) != list(range(rank)) for order in orders):
        raise ShapeError(f"its dimension numbers do not suit rank {rank}")
    return orders


class Geometry(NamedTuple):
    """For each spatial axis. An empty list means ones."""

    strides: Sequence[int]
    padding: Sequence[Term]  # before and after each axis; a negative amount crops
    spreads: Sequence[int]  # of the input
    dilations: Sequence[int]  # of the filter
    groups: int


def convolve_in_any_layout(
    b: Builder, x: Value, filter: Value, orders: Sequence[Sequence[int]], geometry: Geometry
) -> Value:
    input_order, filter_order, output_order = orders
    x, filter = b.transpose(x, list(input_order)), b.transpose(filter, list(filter_order))
    if isinstance(depth := filter.shape[-2], int):
        x = reshape(b, x, [*sizes_of(b, x)[:-1], depth * geometry.groups])
    count, ends = x.rank - 2, geometry.padding
    steps, factors, rates = (each or (1,) * count for each in (geometry.strides, geometry.spreads, geometry.dilations))
    if {len(steps), len(factors), len(rates), len(ends) / 2} != {count} or min(*steps, *factors, *rates, 1, 1) < 1:
        raise ShapeError(f"its strides, dilations and padding do not suit {count} spatial axes")
    margins = list(zip(ends[::2], ends[1::2], strict=True))
    window = filter.type.static_shape
    if window and max(factors, default=1) > 1 and max(*steps, *rates, geometry.groups) == 1:
        y = _transposed(b, x, filter, window[:count], factors, margins)
    elif window and set(factors) == {1} and _is_same(x, window, steps, rates, margins):
        y = convolve_nd(b, x, filter, Sliding(steps, rates, "SAME"))
    else:  # spreading leaves zeros after the last element too, where XLA has none
        margins = [(before, after - factor + 1) for (before, after), factor in zip(margins, factors, strict=True)]
        y = convolve_nd(b, frame_image(b, spread_image(b, x, factors), margins), filter, Sliding(steps, rates))
    return b.transpose(y, [output_order.index(axis) for axis in range(x.rank)])


def _is_same(
    x: Value, window: Sequence[int], steps: Sequence[int], rates: Sequence[int], margins: Sequence[tuple[Term, Term]]
) -> bool:
    amounts = [(before.size, after.size) for before, after in margins]
    return amounts == list(map(same_padding, x.shape[1:-1], window, steps, rates)) and any(map(any, amounts))


def _transposed(
    b: Builder,
    x: Value,
    filter: Value,
    window: Sequence[int],
    steps: Sequence[int],
    margins: Sequence[tuple[Term, Term]],
) -> Value:
    """Convolving a spread input is scattering each pixel through the flipped filter, which multiplies no zeros."""
    if x.rank == 3:
        flat = [(Term(b, 0), Term(b, 0)), *margins]
        y = _transposed(b, b.expand_dims(x, 1), b.expand_dims(filter, 0), [1, *window], [1, *steps], flat)
        return b.squeeze(y, squeeze_dims=(1,))
    count = len(window)
    filter = b.transpose(reverse(b, filter, range(count)), [*range(count), count + 1, count])
    sizes, ones = Term(b, x).sizes[1:-1], [1] * count
    # Relative to the image that the scattered windows cover.
    margins = [(before - (size - 1), after - (size - 1)) for (before, after), size in zip(margins, window, strict=True)]
    overlaps = [(max(size - step, 0) // 2, size - step) for size, step in zip(window, steps, strict=True)]
    if [(low.size, high.size) for low, high in margins] == [(-half, half - whole) for half, whole in overlaps]:
        image = [size * step for size, step in zip(sizes, steps, strict=True)]
        return convolve_transposed(b, x, filter, image, Sliding(steps, ones, "SAME"))
    image = [(size - 1) * step + length for size, step, length in zip(sizes, steps, window, strict=True)]
    return frame_image(b, convolve_transposed(b, x, filter, image, Sliding(steps, ones)), margins)


@tf.lowering("XlaConv", "XlaConvV2")
def _xla_conv(
    b: Builder, x: Value, filter: Value, strides: Value, padding: Value, spreads: Value, dilations: Value,
    groups: Value, *, dimension_numbers: str, batch_group_count: int = 1, op: Op,
) -> Value:  # fmt: skip
    if batch_group_count != 1:
        raise Unsupported("its batch_group_count must be 1")
    steps, factors, rates = (known_ints(value, "strides and dilations") for value in (strides, spreads, dilations))
    ends = [Term(b, end) for end in known_ints(padding, "padding")]
    geometry = Geometry(steps, ends, factors, rates, known_int(groups, "number of groups"))
    x, filter = (b.cast(operand, dtype=op.result.dtype) for operand in (x, filter))
    return convolve_in_any_layout(b, x, filter, axis_orders(dimension_numbers, x.rank), geometry)
