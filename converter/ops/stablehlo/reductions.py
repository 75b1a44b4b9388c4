"""Reductions. A region that TFLite has a kernel for becomes that kernel, and any other is applied in a tree."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...errors import ShapeError
from ...ir import Block, Builder, DType, Op, Value, tfl
from ...ir.dims import product
from ...ir.types import BOOL
from ..common import positive_axis, static
from ..joining import concatenate
from ..sizes import reshape, sizes_of, vector
from ..slicing import subscript_axis
from .attributes import decoded
from .broadcasts import spread, uniform_number
from .dialect import apply_region, combiner, name_of, stablehlo
from .shapes import is_iota, spread_like

_NUMERIC = {"add": tfl.sum, "multiply": tfl.reduce_prod, "maximum": tfl.reduce_max, "minimum": tfl.reduce_min}
_LOGICAL = {"or": tfl.reduce_any, "and": tfl.reduce_all}


def neutral_element(name: str | None, dtype: DType) -> float | None:
    if dtype is BOOL:
        return {"or": False, "and": True}.get(name or "")
    low, high = (np.iinfo(dtype.numpy).min, np.iinfo(dtype.numpy).max) if dtype.is_integer else (-math.inf, math.inf)
    return {"add": 0, "multiply": 1, "maximum": low, "minimum": high}.get(name or "")


def combine(b: Builder, region: Block, left: Sequence[Value], right: Sequence[Value]) -> list[Value]:
    """The region on two lists of tensors. Each result has the shape of the right ones."""
    return [spread_like(b, result, right[0]) for result in apply_region(b, region, [*left, *right])]


@stablehlo.lowering("reduce")
def _reduce(b: Builder, *operands: Value, dimensions: Sequence[int], op: Op) -> Sequence[Value]:
    [region], count = op.regions, len(op.results)
    if len(operands) != 2 * count or len(region.arguments) != 2 * count:
        raise ShapeError("it needs an initial value and two arguments of its region for each operand")
    operands = tuple(b.cast(x, dtype=argument.dtype) for x, argument in zip(operands, region.arguments, strict=True))
    inputs, initial = operands[:count], operands[count:]
    axes, name = sorted({positive_axis(axis, inputs[0].rank) for axis in dimensions}), combiner(region)
    record = (_LOGICAL if inputs[0].dtype is BOOL else _NUMERIC).get(name or "")
    if any(inputs[0].shape[axis] == 0 for axis in axes):
        kept = vector(b, [size for axis, size in enumerate(sizes_of(b, inputs[0])) if axis not in axes])
        return [spread(b, value, kept) for value in initial]
    if record is not None:
        results = b.create(record, inputs[0], axes, keep_dims=False)
        if uniform_number(b, initial[0]) == neutral_element(name, inputs[0].dtype):
            return results
    elif found := _arg_extremum(b, region, inputs, initial, axes):
        return found
    else:
        results = _in_a_tree(b, region, inputs, axes)
    return combine(b, region, initial, results)


def _in_a_tree(b: Builder, region: Block, inputs: Sequence[Value], axes: Sequence[int]) -> list[Value]:
    """Each round combines neighbours, so the order of the elements is kept."""
    length = static(product(inputs[0].shape[axis] for axis in axes), "the size of the axes that it reduces")
    kept = [axis for axis in range(inputs[0].rank) if axis not in axes]
    rows = [b.transpose(x, [*kept, *axes]) for x in inputs]
    rows = [reshape(b, x, [*sizes_of(b, x)[: len(kept)], length]) for x in rows]
    while length > 1:
        left, right = ([subscript_axis(b, x, -1, slice(at, length // 2 * 2, 2)) for x in rows] for at in (0, 1))
        pairs = combine(b, region, left, right)
        if length % 2:
            last = [subscript_axis(b, x, -1, slice(-1, None)) for x in rows]
            pairs = [concatenate(b, parts, len(kept)) for parts in zip(pairs, last, strict=True)]
        rows, length = pairs, (length + 1) // 2
    return [b.squeeze(x, squeeze_dims=(len(kept),)) for x in rows]


def expression(value: Value, arguments: Sequence[Value], memo: dict[Value, Any] | None = None) -> Any:
    """A value in a region as nested tuples, with the positions of the arguments for leaves."""
    memo = {argument: position for position, argument in enumerate(arguments)} if memo is None else memo
    if value not in memo:
        source = value.op
        if source is None or source.block is not arguments[0].block:
            memo[value] = value.constant.identity() if value.constant else value
        else:
            name = decoded(source.attrs).get("comparison_direction", name_of(value))
            memo[value] = (name, *[expression(operand, arguments, memo) for operand in source.operands])
    return memo[value]


def _spellings_of_arg_extremum(better: str) -> list[list[Any]]:
    """JAX's, for floats and for integers: the better value wins, and of equal ones the earlier."""
    wins = (better, 0, 2)
    tie = ("and", ("EQ", 0, 2), ("LT", 1, 3))
    return [
        [("select", test, 0, 2), ("select", ("or", test, tie), 1, 3)] for test in (("or", wins, ("NE", 0, 0)), wins)
    ]


def _arg_extremum(
    b: Builder, region: Block, inputs: Sequence[Value], initial: Sequence[Value], axes: Sequence[int]
) -> list[Value] | None:
    if len(inputs) != 2 or len(axes) != 1 or len(region.ops()) > 12 or not is_iota(b, inputs[1], axes[0]):
        return None
    x, found = inputs[0], [expression(result, region.arguments) for result in region.results]
    for better, name, position in (("GT", "maximum", tfl.arg_max), ("LT", "minimum", tfl.arg_min)):
        start = neutral_element(name, x.dtype) if x.dtype is not BOOL else name == "minimum"
        if found in _spellings_of_arg_extremum(better) and [uniform_number(b, each) for each in initial] == [start, 0]:
            extremum = _NUMERIC[name] if x.dtype is not BOOL else _LOGICAL["and" if start else "or"]
            return [
                *b.create(extremum, x, axes, keep_dims=False),
                *b.create(position, x, axes[0], dtype=inputs[1].dtype),
            ]
    return None
