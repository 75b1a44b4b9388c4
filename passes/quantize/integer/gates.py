"""Activations of the form `x * gate(x)`: hard-swish and SiLU.

A factor on `x` comes out of the product again, if the gate is given `x` without it. That takes one more MUL.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....converter.ir import Array, Builder, Op, Value, tfl
from ....converter.ir.folding import evaluate
from ..statistics import Statistics

PLAIN_FACTOR = np.float32(6**-0.5)
"""For hard-swish: with this factor on `x`, the product needs no division by 6."""

_LEVELS = 255


def is_gate(op: Op) -> bool:
    if op.definition is tfl.logistic and len(op.result.uses) == 1:
        product = op.result.users[0]
        return product.definition is tfl.mul and op.data in product.operands
    return op.definition is tfl.hard_swish


def exactly_undone(factors: Array) -> Array:
    """Factors near these, none larger, whose reciprocals an int8 constant holds exactly."""
    least = factors.min()
    return (least * _LEVELS / np.ceil(_LEVELS * least / factors - 1e-4)).astype(np.float32)


def open_gate(op: Op, factors: Array | None, statistics: dict[Value, Statistics]) -> None:
    """Rewrite a gate whose operand now has these factors. None stands for PLAIN_FACTOR, which the result lacks.

    HARD_SWISH goes in any case: XNNPACK has no integer kernel for it, and the builtin one is ten times slower.
    """
    b, x = Builder.in_front_of(op), op.data
    if op.definition is tfl.logistic:
        assert factors is not None
        op.set_operand(0, b.mul(x, 1 / factors))
    else:
        if factors is None:
            gate = b.minimum(b.add(x, 3 * PLAIN_FACTOR, fused_activation_function="RELU"), 6 * PLAIN_FACTOR)
        else:
            gate = b.minimum(b.add(b.mul(x, 1 / (6 * factors)), 0.5, fused_activation_function="RELU"), 1)
        op.definition, op.attrs = tfl.mul, dict(tfl.mul.attrs)
        op.set_operands([x, gate])
    for new in b.created:
        if seen := statistics.get(new.data):
            statistics[new.result] = _through(new, seen)


def _through(op: Op, seen: Statistics) -> Statistics:
    """For an op that never falls as its first operand rises."""
    others = [np.asarray(x.array()) for x in op.operands[1:]]
    fields = {name: evaluate(op, [getattr(seen, name), *others])[0] for name in ("lows", "highs", "rows")}
    return replace(seen, **fields, floor=-np.inf, ceiling=np.inf)
