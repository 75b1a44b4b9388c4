"""Activations of the form `x * gate(x)`: hard-swish and SiLU.

A factor on `x` comes out of the product again, if the gate is given `x` without it. That takes one more MUL.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....converter.ir import Array, Builder, Op, Value, tfl
from ..statistics import Statistics

PLAIN_FACTOR = np.float32(6**-0.5)
"""For hard-swish: with this factor on `x`, the product needs no division by 6."""

_POINTWISE = {
    "stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1, "padding": "VALID",
    "depth_multiplier": 1, "fused_activation_function": "RELU",
}  # fmt: skip
_LEVELS = 255
_LONG_RUN, _MOST_BYTES = 256, 1 << 14


def is_gate(op: Op) -> bool:
    if op.definition is tfl.logistic and len(op.result.uses) == 1:
        product = op.result.users[0]
        return product.definition is tfl.mul and op.data in product.operands
    return op.definition is tfl.hard_swish


def exactly_undone(factors: Array) -> Array:
    """Factors near these, none larger, whose reciprocals an int8 constant holds exactly."""
    least = factors.min()
    return (least * _LEVELS / np.ceil(_LEVELS * least / factors - 1e-4)).astype(np.float32)


def needs_exact_factors(gate: Op) -> bool:
    return gate.definition is tfl.logistic or gate.data.rank != 4


def open_gate(op: Op, factors: Array | None, statistics: dict[Value, Statistics]) -> None:
    """Rewrite a gate whose operand now has these factors. None stands for PLAIN_FACTOR, which the result lacks.

    HARD_SWISH goes in any case: XNNPACK has no integer kernel for it, and the builtin one is ten times slower. Its
    MINIMUM goes later, when the grid does the same.
    """
    b, x = Builder.in_front_of(op), op.data

    def known(value: Value, source: Value, rising: Callable[[Array], Array]) -> Value:
        if seen := statistics.get(source):
            lows, highs, rows = (rising(numbers).astype(np.float32) for numbers in (seen.lows, seen.highs, seen.rows))
            statistics[value] = Statistics(lows, highs, rows, seen.rows_per_run)
        return value

    def times(slopes: Array) -> Value:
        return known(b.mul(x, _along_rows(slopes, x)), x, lambda numbers: numbers * slopes)

    def plus(value: Value, offset: float) -> Value:
        shifted = b.add(value, offset, fused_activation_function="RELU")
        return known(shifted, value, lambda numbers: np.maximum(numbers + offset, 0))

    if op.definition is tfl.logistic:
        assert factors is not None
        op.set_operand(0, times(1 / factors))
        return
    top = float(6 * PLAIN_FACTOR) if factors is None else 1.0
    if factors is None:
        ramp = plus(x, top / 2)
    elif needs_exact_factors(op) or factors.ndim == 0:
        ramp = plus(times(1 / (6 * factors)), 0.5)
    else:  # one op for both, with a scale for each channel
        slopes, offsets = 1 / (6 * factors), np.full(len(factors), 0.5, np.float32)
        ramp = b.depthwise_conv_2d(x, slopes.reshape(1, 1, 1, -1), offsets, **_POINTWISE)
        known(ramp, x, lambda numbers: np.maximum(numbers * slopes + 0.5, 0))
    gate = known(b.minimum(ramp, top), ramp, lambda numbers: np.minimum(numbers, top))
    op.definition, op.attrs = tfl.mul, dict(tfl.mul.attrs)
    op.set_operands([x, gate])


def _along_rows(numbers: Array, x: Value) -> Array:
    """XNNPACK calls its kernel for each run of the constant, so a short one is repeated along the next axis."""
    width = x.shape[-2] if x.rank > 2 and numbers.ndim else 1
    if not isinstance(width, int) or width < 2 or numbers.size >= _LONG_RUN or width * numbers.size > _MOST_BYTES:
        return numbers
    return np.tile(numbers, (width, 1))
