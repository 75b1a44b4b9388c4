"""JAX wraps every index and XLA clamps it. Neither is needed for a loop's counter, whose range is known."""

from __future__ import annotations

from ...converter.ir import UNKNOWN, Dim, Replacement, Rewriter, Value, rule, tfl, var
from ...converter.ir.dims import is_nonnegative
from ...converter.ir.types import INT32
from ...converter.ops.control import WHILE
from ..loops.counting import counter_of
from ..optimize.algebra import select_known_side

_NO_OVERFLOW = 1 << 26  # a few sums of such numbers fit in int32
_X, _Y = var("x"), var("y")


def _range_of(x: Value, depth: int = 4) -> tuple[Dim, Dim]:
    """The least and the greatest that an int32 scalar can be."""
    low = high = (x.dims() or [UNKNOWN])[0] if x.dtype is INT32 and x.type.shape == () else UNKNOWN
    loop = x.block and x.block.parent
    if loop and loop.definition is WHILE and (counter := counter_of(loop)) and counter.index is x:
        low, high = counter.start, counter.end - 1
    elif low is UNKNOWN and depth and x.op and x.op.definition in (tfl.add, tfl.sub) and x.op.attrs == tfl.add.attrs:
        (least, most), (other_least, other_most) = (_range_of(operand, depth - 1) for operand in x.op.operands)
        is_sum = x.op.definition is tfl.add
        low, high = (least + other_least, most + other_most) if is_sum else (least - other_most, most - other_least)
    is_small = all(not isinstance(end, int) or abs(end) < _NO_OVERFLOW for end in (low, high))
    return (low, high) if is_small else (UNKNOWN, UNKNOWN)


def _is_at_least(x: Value, y: Value) -> bool:
    return x.dtype is INT32 and is_nonnegative(_range_of(x)[0] - _range_of(y)[1])


@rule(tfl.maximum(_X, _Y))
def drop_lower_bound(b: Rewriter, x: Value, y: Value) -> Replacement:
    return x if _is_at_least(x, y) else None


@rule(tfl.minimum(_X, _Y))
def drop_upper_bound(b: Rewriter, x: Value, y: Value) -> Replacement:
    return x if _is_at_least(y, x) else None


@rule(tfl.less(_X, _Y))
def decide_less(b: Rewriter, x: Value, y: Value) -> Replacement:
    return b.constant(False) if _is_at_least(x, y) else None


RULES = [drop_lower_bound, drop_upper_bound, decide_less, select_known_side]
