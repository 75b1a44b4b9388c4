"""XLA's convolution, which takes its axes in any order, pads by any amount, and may dilate its input."""

from __future__ import annotations

from ..errors import ShapeError, Unsupported
from ..ir import Builder, Op, Value, tf
from .common import known_int, known_ints
from .conv import convolve_nd
from .sizes import reshape, sizes_of
from .terms import Term
from .windows import Sliding, frame_image, spread_image

# Field numbers in XLA's ConvolutionDimensionNumbers, in the order of our layouts; the long ones are repeated.
_INPUT_FIELDS, _FILTER_FIELDS, _OUTPUT_FIELDS = (7, 11, 8), (6, 3, 4), (9, 12, 10)


def _axis_orders(dimension_numbers: str, rank: int) -> list[list[int]]:
    """Where the input, the filter and the result keep the axes that we want in channels-last order."""
    from google.protobuf import empty_pb2, message, unknown_fields  # few models have this op

    try:
        parsed = empty_pb2.Empty.FromString(dimension_numbers.encode(errors="surrogateescape"))
    except message.DecodeError as failure:
        raise ShapeError("its dimension numbers are corrupt") from failure
    fields: dict[int, list[int]] = {}
    for field in unknown_fields.UnknownFieldSet(parsed):
        # A packed list of numbers below 128 is a byte for each.
        fields.setdefault(field.field_number, []).extend(field.data if isinstance(field.data, bytes) else [field.data])
    layouts = (_INPUT_FIELDS, _FILTER_FIELDS, _OUTPUT_FIELDS)
    orders = [[axis for number in layout for axis in fields.get(number, [0])] for layout in layouts]
    if any(sorted(order) != list(range(rank)) for order in orders):
        raise ShapeError(f"its dimension numbers do not suit rank {rank}")
    return orders


@tf.lowering("XlaConv", "XlaConvV2")
def _xla_conv(
    b: Builder, x: Value, filter: Value, strides: Value, padding: Value, spreads: Value, dilations: Value,
    groups: Value, *, dimension_numbers: str, batch_group_count: int = 1, op: Op,
) -> Value:  # fmt: skip
    if batch_group_count != 1:
        raise Unsupported("its batch_group_count must be 1")
    input_order, filter_order, output_order = _axis_orders(dimension_numbers, x.rank)
    x = b.transpose(b.cast(x, dtype=op.result.dtype), input_order)
    filter = b.transpose(b.cast(filter, dtype=op.result.dtype), filter_order)
    if isinstance(depth := filter.shape[-2], int):
        x = reshape(b, x, [*sizes_of(b, x)[:-1], depth * known_int(groups, "number of groups")])

    count = x.rank - 2
    steps, factors, rates = (
        known_ints(value, "strides and dilations") or (1,) * count for value in (strides, spreads, dilations)
    )
    ends = known_ints(padding, "padding")
    if {len(steps), len(factors), len(rates), len(ends) / 2} != {count} or min(*steps, *factors, *rates) < 1:
        raise ShapeError(f"its strides, dilations and padding do not suit {count} spatial axes")
    # Spreading leaves zeros after the last element too, where XLA has none.
    margins = [
        (Term(b, ends[2 * axis]), Term(b, ends[2 * axis + 1] - factor + 1)) for axis, factor in enumerate(factors)
    ]
    y = convolve_nd(b, frame_image(b, spread_image(b, x, factors), margins), filter, Sliding(steps, rates))
    return b.transpose(y, [output_order.index(axis) for axis in range(x.rank)])
