"""Sorts, as one stable TOPK_V2 for each key of the comparator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...errors import ShapeError, Unsupported
from ...ir import Block, Builder, Op, Value, tfl
from ...ir.types import BOOL, INT32, INT64, UINT32
from ..common import positive_axis
from ..reshaping import move_axis
from ..sizes import size_of
from .attributes import decoded
from .dialect import apply_region, chlo, name_of, stablehlo
from .elementwise import total_order
from .reductions import expression
from .shapes import is_iota, spread_like

_MAX_COMPARATOR_OPS = 200
_NOT_BY_KEYS = "its comparator must order by one key after another"


class _Key(NamedTuple):
    value: Value  # in the comparator, a function of the left element
    is_descending: bool
    is_total: bool


def _sides(region: Block, test: Value) -> tuple[Value, bool]:
    """A comparison's operand that is about the left element, and whether it comes first. The other must mirror it."""
    if test.op is None or name_of(test) != "compare":
        raise Unsupported(_NOT_BY_KEYS)
    arguments = region.arguments
    mirrored = [arguments[position ^ 1] for position in range(len(arguments))]
    first, second = test.op.operands
    if expression(first, arguments) != expression(second, mirrored):
        raise Unsupported(_NOT_BY_KEYS)
    reached = {first}
    for op in reversed(region.ops()):
        if not reached.isdisjoint(op.results):
            reached.update(op.operands)
    sides = {position % 2 for position, argument in enumerate(arguments) if argument in reached}
    if len(sides) != 1:
        raise Unsupported(_NOT_BY_KEYS)
    return (second, False) if sides == {1} else (first, True)


def _key(region: Block, test: Value, directions: Sequence[str]) -> _Key:
    value, is_first = _sides(region, test)
    attrs = decoded(test.op.attrs if test.op else {})
    if attrs["comparison_direction"] not in directions:
        raise Unsupported(_NOT_BY_KEYS)
    return _Key(value, (attrs["comparison_direction"] == "GT") == is_first, attrs.get("compare_type") == "TOTALORDER")


def _keys(region: Block) -> list[_Key]:
    """Several keys are spelt `before or (equal and the rest)`."""
    if len(region.ops()) > _MAX_COMPARATOR_OPS:
        raise Unsupported(_NOT_BY_KEYS)
    keys, test = [], region.results[0]
    while test.op is not None and name_of(test) == "or":
        before, tie = test.op.operands
        if tie.op is None or name_of(tie) != "and":
            raise Unsupported(_NOT_BY_KEYS)
        keys.append(_key(region, before, ["LT", "GT"]))
        equal, test = tie.op.operands
        tied = _key(region, equal, ["EQ"])
        if expression(tied.value, region.arguments) != expression(keys[-1].value, region.arguments):
            raise Unsupported(_NOT_BY_KEYS)
    return [*keys, _key(region, test, ["LT", "GT"])]


def _ranks(b: Builder, x: Value, key: _Key) -> Value:
    """Numbers whose descending order is the key's order."""
    if x.dtype.is_float and not key.is_total:
        return x if key.is_descending else b.neg(x)
    if x.dtype.is_float:
        x = total_order(b, x)
    elif x.dtype is BOOL or x.dtype.itemsize < INT32.itemsize or x.dtype is UINT32:
        x = b.cast(x, dtype=INT64 if x.dtype is UINT32 else INT32)
    return x if key.is_descending else b.sub(-1, x)


@stablehlo.lowering("sort")
def sort(b: Builder, *operands: Value, op: Op, dimension: int = -1) -> list[Value]:
    [region] = op.regions
    if len(region.arguments) != 2 * len(operands):
        raise ShapeError("its comparator needs two arguments for each operand")
    axis, last = positive_axis(dimension, operands[0].rank), operands[0].rank - 1
    rows, keys = [move_axis(b, x, axis, -1) for x in operands], _keys(region)
    values = apply_region(b, region, [x for x in rows for _ in range(2)], [key.value for key in keys])

    def arranged(x: Value, order: Value | None) -> Value:
        return x if order is None else b.gather(x, order, axis=last, batch_dims=last)

    order = None
    for key, value in reversed(list(zip(keys, values, strict=True))):
        ranks = arranged(spread_like(b, _ranks(b, value, key), rows[0]), order)
        step = b.create(tfl.topk_v2, ranks, size_of(b, rows[0], last))[1]
        order = step if order is None else arranged(order, step)
    results = [
        b.cast(order, dtype=x.dtype) if is_iota(b, original, axis) else arranged(x, order)
        for original, x in zip(operands, rows, strict=True)
    ]
    return [move_axis(b, x, -1, axis) for x in results]


@chlo.lowering("top_k", "topk")
def top_k(b: Builder, x: Value, *count: Value, k: int = 0, largest: bool = True) -> Sequence[Value]:
    if not largest:  # only MHLO's has the choice
        raise Unsupported("it must take the largest elements")
    return b.create(tfl.topk_v2, x, *(count or [k]))
