"""Ops that make a tensor out of less: fills, ranges, broadcasts and tiles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..errors import ShapeError
from ..ir import UNKNOWN, Array, Builder, DType, Kernel, Shape, Value, tf, tfl
from ..ir.dims import broadcast, ceil_div, is_nonnegative, spell
from ..ir.types import INT16, INT32, STRING, UINT8
from .common import alias, keeps_type, known_dims
from .kernels import KEEPS_SCALE, MICRO_STORED, NUMBERS, STORED, STORED_OR_STRING, on_2_14, on_micro, versions
from .sizes import fill_like, size_of


def _given_shape(shape: Value) -> Shape:
    dims = known_dims(shape, "shape")
    if any(isinstance(dim, int) and dim < 0 for dim in dims):
        raise ShapeError(f"{spell(dims)} is not a shape")
    return dims


def _broadcast_to_shape(x: Value, shape: Value) -> Shape:
    dims = _given_shape(shape)
    if len(broadcast(x.shape, dims)) != len(dims):
        raise ShapeError(f"shape {spell(x.shape)} cannot be broadcast to {spell(dims)}")
    return dims


def _range_length(start: float, limit: float, delta: float) -> int:
    if delta == 0 or (limit - start) * delta < 0:
        raise ShapeError(f"steps of {delta} do not lead from {start} to {limit}")
    return len(range(start, limit, delta)) if isinstance(delta, int) else math.ceil(abs((limit - start) / delta))  # pyright: ignore[reportArgumentType]


def _range_shape(*bounds: Value) -> Shape:
    arrays = [array for bound in bounds if (array := bound.array()) is not None]
    if len(arrays) == 3:
        return (_range_length(*[_number(array) for array in arrays]),)
    if not bounds[0].dtype.is_integer:
        return (UNKNOWN,)
    [start], [limit], [delta] = (known_dims(bound, "bound", 1) for bound in bounds)
    is_rising = isinstance(delta, int) and delta > 0 and is_nonnegative(limit - start)
    return (ceil_div(limit - start, delta) if is_rising else UNKNOWN,)  # pyright: ignore[reportArgumentType]


def _number(array: Array) -> Any:
    """Floats keep their own precision, in which the kernel works out the length."""
    return array.item() if array.dtype.kind in "iu" else array.reshape(())[()]


def _range(start: Array, limit: Array, delta: Array) -> Array:
    return start + delta * np.arange(_range_length(*map(_number, (start, limit, delta)))).astype(start.dtype)


FILL = tfl.define(
    "fill",
    "shape: int32, value",
    shape=lambda shape, value: _given_shape(shape),
    fold=lambda shape, value: np.broadcast_to(value.reshape(()), shape.ravel().tolist()),
    symbolic=True,
    kernel=Kernel("FILL", STORED_OR_STRING, version=versions(bool=2, string=2, int8=3, int16=3), integer=KEEPS_SCALE),
)
BROADCAST_TO = tfl.define(
    "broadcast_to",
    "x, shape: int32",
    shape=_broadcast_to_shape,
    fold=lambda x, shape: np.broadcast_to(x, shape.tolist()),
    symbolic=True,
    forwards=keeps_type,
    moves_data=True,
    kernel=Kernel("BROADCAST_TO", STORED, None, 8, versions({2: lambda op: True}, int8=3, int16=3)),
)
TILE = tfl.define(
    "tile",
    "x, multiples: int32",
    shape=lambda x, multiples: tuple(
        dim * times for dim, times in zip(x.shape, known_dims(multiples, "multiples", x.rank), strict=True)
    ),
    fold=lambda x, multiples: np.tile(x, multiples.tolist()),
    symbolic=True,
    forwards=keeps_type,
    moves_data=True,
    kernel=Kernel("TILE", STORED_OR_STRING, version=versions(string=2, int8=3)),
)
RANGE = tfl.define(
    "range",
    "start, limit, delta",
    shape=_range_shape,
    fold=_range,
    kernel=Kernel("RANGE", NUMBERS, version=versions(int64=2)),
)

alias(FILL, "Fill")
alias(BROADCAST_TO, "BroadcastTo")
alias(TILE, "Tile")


@tf.lowering("Range", shape=_range_shape, fold=_range)
def _lower_range(b: Builder, start: Value, limit: Value, delta: Value) -> Value:
    """The kernel adds up its steps, so it drifts unless they are whole. TensorFlow multiplies."""
    drifting = b.range(start, limit, delta)
    arrays = [start.array(), delta.array()]
    if start.dtype.is_integer or all(array is not None and array.item() % 1 == 0 for array in arrays):
        return drifting
    return b.add(start, b.mul(b.cast(b.range(0, size_of(b, drifting, 0), 1), dtype=start.dtype), delta))


@tf.lowering("ZerosLike")
def _zeros_like(b: Builder, x: Value) -> Value:
    return fill_like(b, x, b"" if x.dtype is STRING else 0)


@tf.lowering("OnesLike")
def _ones_like(b: Builder, x: Value) -> Value:
    return fill_like(b, x, 1)


@tf.lowering("Empty")
def _empty(b: Builder, shape: Value, *, dtype: DType) -> Value:
    return b.fill(b.cast(shape, dtype=INT32), b.constant(0, dtype))


@tf.lowering("LinSpace")
def _lin_space(b: Builder, start: Value, stop: Value, count: Value) -> Value:
    """The last of several points is exactly `stop`."""
    count = b.cast(count, dtype=INT32)
    points, last = b.range(0, count, 1), b.maximum(b.sub(count, 1), 1)
    step = b.div(b.sub(stop, start), b.cast(last, dtype=start.dtype))
    return b.select_v2(b.equal(points, last), stop, b.add(start, b.mul(step, b.cast(points, dtype=start.dtype))))


on_micro(BROADCAST_TO, dtypes=MICRO_STORED, max_rank=5, constants=("shape",))
on_2_14(FILL, dtypes=STORED_OR_STRING - {UINT8})
on_2_14(TILE, dtypes=STORED_OR_STRING - {INT16}, bits=(8,))
