"""Running sums and products."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..ir import Array, Block, Builder, Kernel, Op, TensorType, Value, tf, tfl
from ..ir.inference import infer
from ..ir.types import INT32, tensor_type
from .common import known_int, positive_axis, same_shape
from .joining import concatenate
from .kernels import FLOAT, NUMBERS, on_micro
from .numerics import log1p_of_fraction
from .reversing import reverse
from .sizes import Size, fill_like, insert_axes, size_of
from .slicing import subscript_axis


def _cumsum(x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Array:
    direction = -1 if reverse else 1
    sums = np.cumsum(np.moveaxis(x, axis.item(), 0)[::direction], 0, x.dtype)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[::direction], 0, axis.item())


CUMSUM = tfl.define(
    "cumsum",
    "x, axis: int32",
    attrs={"exclusive": False, "reverse": False},
    shape=same_shape,
    fold=_cumsum,
    kernel=Kernel("CUMSUM", NUMBERS, "CumsumOptions"),
)


@tf.lowering("Cumsum")
def _lower_cumsum(b: Builder, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return b.cumsum(x, axis, exclusive=exclusive, reverse=reverse)


def for_powers_of_two(b: Builder, limit: Size, x: Value, advance: Callable[[Builder, Value, Size], Value]) -> Value:
    """`x = advance(x, power)` for each power of two below `limit`; in a loop, if that is known only at run time."""
    if isinstance(limit, int):
        for exponent in range(max(limit - 1, 0).bit_length()):
            x = advance(b, x, 1 << exponent)
        return x
    types = [TensorType(INT32, ()), tensor_type(x.dtype, x.shape)]
    condition, body = Block(types), Block(types)
    condition.finish([Builder(condition, location=b.location).less(condition.arguments[0], limit)])
    inner, (power, state) = Builder(body, location=b.location), body.arguments
    body.finish([inner.mul(power, 2), advance(inner, state, power)])
    loop = b.insert(Op(tfl.records["while"], [b.constant(1), x], types, None, b.location, [condition, body]))
    infer(loop)
    return loop.results[1]


def scan_in_rounds(b: Builder, x: Value, axis: int, combine: Callable[..., Value]) -> Value:
    """In each round every element takes in the one `distance` before it, which doubles the span that it covers."""
    size = size_of(b, x, axis)

    def advance(b: Builder, x: Value, distance: Size) -> Value:
        if isinstance(distance, int):
            parts = (slice(distance), slice(-distance), slice(distance, None))
            done, earlier, later = (subscript_axis(b, x, axis, part) for part in parts)
            return concatenate(b, [done, combine(b, earlier, later)], axis)
        sources = b.sub(b.range(0, size, 1), distance)
        is_done = insert_axes(b, b.less(sources, 0), range(1, x.rank - axis))
        return b.select_v2(is_done, x, combine(b, b.gather(x, b.maximum(sources, 0), axis=axis), x))

    return for_powers_of_two(b, size, x, advance)


def _scan(b: Builder, op: Op, x: Value, axis: int, combine: Callable[..., Value], identity: float) -> Value:
    flipped = [axis] if op.attrs["reverse"] else []
    x = scan_in_rounds(b, reverse(b, x, flipped), axis, combine)
    if op.attrs["exclusive"]:
        first = fill_like(b, subscript_axis(b, x, axis, slice(1)), identity)
        x = concatenate(b, [first, subscript_axis(b, x, axis, slice(-1))], axis)
    return reverse(b, x, flipped)


@tf.lowering("Cumprod", shape=same_shape)
def _cumprod(b: Builder, x: Value, axis: Value, *, op: Op) -> Value:
    return _scan(b, op, x, positive_axis(known_int(axis, "axis"), x.rank), lambda b, x, y: b.mul(x, y), 1)


def _log_add_exp(b: Builder, x: Value, y: Value) -> Value:
    larger, smaller = b.maximum(x, y), b.minimum(x, y)
    total = b.add(larger, log1p_of_fraction(b, b.exp(b.sub(smaller, larger))))
    return b.select_v2(b.equal(b.abs(larger), np.inf), larger, total)


@tf.lowering("CumulativeLogsumexp", shape=same_shape)
def _cumulative_logsumexp(b: Builder, x: Value, axis: Value, *, op: Op) -> Value:
    return _scan(b, op, x, positive_axis(known_int(axis, "axis"), x.rank), _log_add_exp, -np.inf)


on_micro(CUMSUM, dtypes=FLOAT)
