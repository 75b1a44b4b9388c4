"""reduce_window, which is how XLA spells pools and running sums."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...errors import ShapeError, Unsupported
from ...ir import Array, Block, Builder, Dim, Op, Value
from ...ir.dims import is_static
from ...ir.limits import check_table
from ..common import known_dims, known_ints, static
from ..pool import pool
from ..reversing import reverse
from ..scans import scan_in_rounds
from ..slicing import subscript
from ..terms import elements
from ..windows import same_padding, window_count, with_channels_last
from .broadcasts import compact, shape_of, spread, uniform_number
from .dialect import combiner, stablehlo
from .reductions import combine, neutral_element
from .shapes import pad

MAX_UNROLLED_WINDOW = 256


class Window(NamedTuple):
    """One entry for each axis. A size may be a symbol only in a running reduction."""

    sizes: Sequence[Dim]
    strides: Sequence[int]
    spreads: Sequence[int]  # of the input
    dilations: Sequence[int]
    padding: Value  # a vector: before and after each axis

    @property
    def margins(self) -> list[tuple[Dim, Dim]]:
        ends = known_dims(self.padding, "padding", 2 * len(self.sizes))
        return list(zip(ends[::2], ends[1::2], strict=True))

    @property
    def is_dense(self) -> bool:
        return {*self.spreads, *self.dilations} <= {1}


@stablehlo.lowering("reduce_window")
def _reduce_window(
    b: Builder, *operands: Value, op: Op, window_dimensions: Sequence[int], window_strides: Sequence[int] = (),
    base_dilations: Sequence[int] = (), window_dilations: Sequence[int] = (), padding: Sequence[int] = (),
) -> Sequence[Value]:  # fmt: skip
    ones = [1] * len(window_dimensions)
    ends = b.constant(padding or [0] * 2 * len(ones))
    window = Window(window_dimensions, window_strides or ones, base_dilations or ones, window_dilations or ones, ends)
    return reduce_window(b, op.regions[0], operands, window)


def reduce_dynamic_window(b: Builder, region: Block, operands: Sequence[Value]) -> Sequence[Value]:
    *operands, sizes, strides, spreads, dilations, padding = operands
    steps = [known_ints(value, "strides and dilations") for value in (strides, spreads, dilations)]
    return reduce_window(b, region, operands, Window(known_dims(sizes, "window"), *steps, b.reshape(padding, [-1])))  # pyright: ignore[reportCallIssue]


def reduce_window(b: Builder, region: Block, operands: Sequence[Value], window: Window) -> Sequence[Value]:
    inputs, initial = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    x, name = inputs[0], combiner(region)
    steps = [*window.strides, *window.spreads, *window.dilations]
    if {len(part) for part in window[:4]} != {x.rank} or min(steps, default=1) < 1:
        raise ShapeError(f"its window does not suit rank {x.rank}")
    is_neutral = name is not None and uniform_number(b, initial[0]) == neutral_element(name, x.dtype) is not None
    if len(inputs) == 1 and (running := _running_axis(x, window)):
        axis, is_reversed = running
        if is_neutral and name == "add":
            return [b.cumsum(x, axis, reverse=is_reversed)]
        flipped = [axis] if is_reversed else []
        y = scan_in_rounds(
            b, reverse(b, x, flipped), axis, lambda b, left, right: combine(b, region, [left], [right])[0]
        )
        return [reverse(b, y, flipped)] if is_neutral else combine(b, region, initial, [reverse(b, y, flipped)])
    window = window._replace(sizes=[static(size, "the size of its window") for size in window.sizes])
    if x.dtype.is_float and x.rank > 1 and window.is_dense:
        if name == "add" and is_neutral:
            return [_sum_pool(b, x, window)]
        if name in ("maximum", "minimum"):  # the initial value may count any number of times
            flip = b.neg if name == "minimum" else lambda x: x
            y = flip(_max_pool(b, flip(x), flip(initial[0]), window))
            return [y] if is_neutral else combine(b, region, initial, [y])
    return _by_slices(b, region, inputs, initial, window, is_neutral)


def _running_axis(x: Value, window: Window) -> tuple[int, bool] | None:
    """The axis along which each window reaches from one end to its own place, and whether that end is the last."""
    moving = [axis for axis in range(x.rank) if window.sizes[axis] != 1 or window.margins[axis] != (0, 0)]
    if len(moving) != 1 or not window.is_dense or set(window.strides) != {1}:
        return None
    [axis] = moving
    size, ends = window.sizes[axis], window.margins[axis]
    return (axis, ends[0] == 0) if size == x.shape[axis] and ends in ((size - 1, 0), (0, size - 1)) else None


def _is_same(x: Value, window: Window) -> bool:
    axes = zip(x.shape, window.sizes, window.strides, window.margins, strict=True)
    return all(same_padding(dim, int(size), step, 1) == ends for dim, size, step, ends in axes)  # pyright: ignore[reportArgumentType]


def _padded(b: Builder, x: Value, fill: Value, window: Window) -> Value:
    ends = elements(b, window.padding, 2 * x.rank)
    return pad(b, x, fill, list(zip(ends[::2], ends[1::2], strict=True)), [factor - 1 for factor in window.spreads])


def _pool(b: Builder, name: str, x: Value, window: Window, padding: str) -> Value:
    sizes, strides = [static(size, "the size of its window") for size in window.sizes], list(window.strides)
    if x.rank == 4 and [*sizes[:2], *strides[:2]] == [1] * 4 and max(sizes[3], strides[3]) > 1:
        sizes, strides = [1, *sizes[2:], 1], [1, *strides[2:], 1]
        return with_channels_last(b, x, "NCHW", lambda x: pool(b, name, x, sizes, strides, padding))
    return pool(b, name, x, sizes, strides, padding)


def _max_pool(b: Builder, x: Value, fill: Value, window: Window) -> Value:
    if any(window.padding.ints() or [1]) and _is_same(x, window):
        return _pool(b, "max_pool_2d", x, window, "SAME")
    return _pool(b, "max_pool_2d", _padded(b, x, fill, window), window, "VALID")


def _coverage(x: Value, window: Window) -> Array | None:
    """How many elements of `x` each window holds, shaped to broadcast against the result."""
    counts = np.ones(())
    for dim, size, step, (before, after) in zip(x.shape, window.sizes, window.strides, window.margins, strict=True):
        if before == after == 0:
            along = np.array([size])
        elif is_static((dim, before, after)):
            check_table(counts.size * (dim + before + after) // step)  # pyright: ignore[reportArgumentType]
            starts = np.arange(-before, dim + after - size + 1, step)  # pyright: ignore[reportCallIssue, reportArgumentType]
            along = np.clip(starts + size, 0, dim) - np.clip(starts, 0, dim)  # pyright: ignore[reportCallIssue, reportArgumentType]
        else:
            return None
        counts = np.multiply.outer(counts, along)
    return counts


def _sum_pool(b: Builder, x: Value, window: Window) -> Value:
    """An average times its count. The division that follows in an average pool then cancels the count."""
    counts, number = _coverage(x, window), uniform_number(b, x)
    if counts is not None and any(window.padding.ints() or [1]) and _is_same(x, window):
        average = _pool(b, "average_pool_2d", x, window, "SAME")
    else:
        average = _pool(b, "average_pool_2d", _padded(b, x, b.constant(0, x.dtype), window), window, "VALID")
        if counts is None or number is None:
            return b.mul(average, math.prod(window.sizes))  # pyright: ignore[reportArgumentType, reportCallIssue]
    if number is not None:  # this is how JAX counts
        return spread(b, b.constant(counts * number, x.dtype), shape_of(b, average))
    return b.mul(average, compact(b, b.constant(counts, x.dtype)))


def _by_slices(
    b: Builder, region: Block, inputs: Sequence[Value], initial: Sequence[Value], window: Window, is_neutral: bool
) -> Sequence[Value]:
    """One strided slice for each place in the window."""
    sizes = [static(size, "the size of its window") for size in window.sizes]
    if math.prod(sizes) > MAX_UNROLLED_WINDOW:
        raise Unsupported(f"it is no plain pool, so its window may have at most {MAX_UNROLLED_WINDOW} elements")
    padded = [_padded(b, x, fill, window) for x, fill in zip(inputs, initial, strict=True)]
    for dim, size, step, dilation in zip(padded[0].shape, sizes, window.strides, window.dilations, strict=True):
        window_count(dim, size, step, dilation, "VALID")
    results = None if is_neutral else initial
    for place in itertools.product(*map(range, sizes)):
        axes = zip(place, sizes, window.strides, window.dilations, strict=True)
        index = [slice(at * rate or None, (at + 1 - size) * rate or None, step) for at, size, step, rate in axes]
        parts = [subscript(b, x, index) for x in padded]
        results = parts if results is None else combine(b, region, results, parts)
    return results or initial
