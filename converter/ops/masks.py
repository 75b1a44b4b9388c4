"""Between indices and masks."""

from __future__ import annotations

import numpy as np

from ..errors import ShapeError
from ..ir import UNKNOWN, Array, Builder, Kernel, Shape, Value, tf, tfl
from ..ir.types import BOOL, INT16, INT32, INT64
from .common import known_dims, positive_axis
from .kernels import BOOLEAN, STORED


def _one_hot_shape(indices: Value, depth: Value, *_: Value, axis: int) -> Shape:
    axis = positive_axis(axis, indices.rank + 1)
    [size] = known_dims(depth, "depth", 1)
    if isinstance(size, int) and size < 0:
        raise ShapeError(f"its depth is {size}")
    return (*indices.shape[:axis], size, *indices.shape[axis:])


def _one_hot(indices: Array, depth: Array, on: Array, off: Array, *, axis: int) -> Array:
    return np.moveaxis(np.where(indices[..., None] == np.arange(depth.item()), on, off), -1, axis)


WHERE = tfl.define(
    "where",
    "condition -> int64",
    shape=lambda condition: (UNKNOWN, condition.rank),
    fold=np.argwhere,
    kernel=Kernel("WHERE", BOOLEAN, searches=True),
)
ONE_HOT = tfl.define(
    "one_hot",
    "indices: any, depth: int32, on, off",
    shape=_one_hot_shape,
    fold=_one_hot,
    kernel=Kernel("ONE_HOT", STORED - {INT16}, "OneHotOptions"),
)


def true_positions(b: Builder, mask: Value) -> Value:
    """The int64 positions at which a boolean vector holds."""
    return b.squeeze(b.where(mask), squeeze_dims=(1,))


@tf.lowering("Where")
def _where(b: Builder, condition: Value) -> Value:
    if condition.rank == 0:
        raise ShapeError("its condition is a scalar")
    return b.where(condition if condition.dtype is BOOL else b.not_equal(condition, 0))


@tf.lowering("OneHot")
def _lower_one_hot(b: Builder, indices: Value, depth: Value, on: Value, off: Value, *, axis: int) -> Value:
    return b.one_hot(indices if indices.dtype is INT64 else b.cast(indices, dtype=INT32), depth, on, off, axis=axis)
