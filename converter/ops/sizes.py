"""Shape arithmetic for lowerings. It folds to constants where sizes are static, and runs in the model where not."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import TypeAlias

from ..ir import Builder, Value
from ..ir.types import INT32

Size: TypeAlias = int | Value
"""A number, or an int32 scalar that is computed at run time."""


def element(b: Builder, vector: Value, index: int) -> Size:
    """One element of an integer vector."""
    dims = vector.dims()
    if dims is not None and isinstance(known := dims[index], int):
        return known
    picked = b.strided_slice(vector, [index], [index + 1], [1], shrink_axis_mask=1)
    return b.cast(picked, dtype=INT32)


def size_of(b: Builder, x: Value, axis: int) -> Size:
    dim = x.shape[axis]
    return dim if isinstance(dim, int) else element(b, b.shape(x, dtype=INT32), axis % x.rank)


def sizes_of(b: Builder, x: Value) -> list[Size]:
    return [size_of(b, x, axis) for axis in range(x.rank)]


def size_product(b: Builder, sizes: Iterable[Size]) -> Size:
    def times(left: Size, right: Size) -> Size:
        if isinstance(left, int) and isinstance(right, int):
            return left * right
        return right if left == 1 else left if right == 1 else b.mul(left, right)

    return reduce(times, sizes, 1)


def vector(b: Builder, sizes: Sequence[Size]) -> Value:
    """An int32 vector, such as a shape."""
    if all(isinstance(size, int) for size in sizes):
        return b.constant(list(sizes), INT32)
    return b.pack(*sizes, axis=0)


def reshape(b: Builder, x: Value, sizes: Sequence[Size]) -> Value:
    return b.reshape(x, vector(b, sizes))


def insert_axes(b: Builder, x: Value, axes: Iterable[int]) -> Value:
    """Add axes of size 1, at these non-negative positions in the result."""
    for axis in sorted(axes):
        x = b.expand_dims(x, axis)
    return x


def fill_like(b: Builder, x: Value, number: object) -> Value:
    return b.fill(b.shape(x, dtype=INT32), b.constant(number, x.dtype))
