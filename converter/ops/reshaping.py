"""Ops that read a shape, or give the same elements another one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import UNKNOWN, Array, Builder, Dim, DType, Kernel, Op, Shape, ShapeAttr, Value, tf, tfl
from ..ir.dims import product, spell, unify
from ..ir.types import COMPLEX64, DTYPES, FLOAT16, FLOAT64, INT32, UINT16, UINT32, UINT64
from .common import alias, keeps_type, known_dims, known_int, positive_axis, shape_of_rank
from .kernels import FLOAT_INT8_INT16, STORED, STORED_OR_STRING, in_place, on_2_14, on_micro, rank_above, versions
from .sizes import reshape, size_of, size_product, sizes_of

_COPYABLE = STORED_OR_STRING | {UINT16, UINT32, UINT64, FLOAT16, FLOAT64, COMPLEX64}

SHAPE = tfl.define(
    "shape",
    "x -> ?",
    shape=lambda x: (x.rank,),
    measure=lambda x: x.shape,
    kernel=Kernel("SHAPE", frozenset(DTYPES.values()), "ShapeOptions", fields=lambda op: {"out_type": op.result.dtype}),
)


@tf.lowering("Shape", shape=lambda x: (x.rank,), measure=lambda x: x.shape)
def _shape(b: Builder, x: Value, *, out_type: DType) -> Value:
    return b.shape(x, dtype=out_type)


@tf.lowering("ShapeN")
def _shape_n(b: Builder, *operands: Value, out_type: DType) -> list[Value]:
    return [b.shape(x, dtype=out_type) for x in operands]


@tf.lowering("Rank")
def _rank(b: Builder, x: Value) -> Value:
    return b.constant(x.rank)


@tf.lowering("Size")
def _size(b: Builder, x: Value, *, out_type: DType) -> Value:
    size = size_product(b, sizes_of(b, x))
    return b.constant(size, out_type) if isinstance(size, int) else b.cast(size, dtype=out_type)


def _reshape_shape(x: Value, shape: Value) -> Shape:
    dims = list(known_dims(shape, "shape"))
    if dims.count(-1) > 1 or any(isinstance(dim, int) and dim < -1 for dim in dims):
        raise ShapeError(f"{spell(tuple(dims))} is not a shape")
    total = UNKNOWN if x.type.shape is None else product(x.shape)
    open_axes = [axis for axis, dim in enumerate(dims) if dim is UNKNOWN or dim == -1]
    for axis in open_axes:
        dims[axis] = UNKNOWN
    if len(open_axes) == 1:
        others = product(dim for dim in dims if dim is not UNKNOWN)
        dims[open_axes[0]] = UNKNOWN if others == 0 else total // others
    if isinstance(total, int) and isinstance(count := product(dims), int) and count != total:
        raise ShapeError(f"shape {spell(x.shape)} cannot be reshaped to {spell(shape.dims())}")
    return tuple(dims)


def _expand_dims_shape(x: Value, axis: Value) -> Shape:
    index = positive_axis(known_int(axis, "axis"), x.rank + 1)
    return (*x.shape[:index], 1, *x.shape[index:])


def _squeeze_shape(x: Value, *, squeeze_dims: Sequence[int]) -> Shape:
    axes = {positive_axis(axis, x.rank) for axis in squeeze_dims}
    for axis in axes:
        unify(x.shape[axis], 1)
    return tuple(dim for axis, dim in enumerate(x.shape) if axis not in axes)


RESHAPE = tfl.define(
    "reshape",
    "x, shape: int32",
    shape=_reshape_shape,
    fold=lambda x, shape: x.reshape(shape.ravel().tolist()),
    symbolic=True,
    forwards=keeps_type,
    keeps_order=True,
    moves_data=True,
    kernel=Kernel("RESHAPE", _COPYABLE),
)
EXPAND_DIMS = tfl.define(
    "expand_dims",
    "x, axis: int32",
    shape=_expand_dims_shape,
    fold=lambda x, axis: np.expand_dims(x, axis.item()),
    symbolic=True,
    keeps_order=True,
    moves_data=True,
    kernel=Kernel("EXPAND_DIMS", _COPYABLE),
)
SQUEEZE = tfl.define(
    "squeeze",
    "x",
    shape=_squeeze_shape,
    fold=lambda x, *, squeeze_dims: x.squeeze(tuple(squeeze_dims)),
    symbolic=True,
    forwards=keeps_type,
    keeps_order=True,
    moves_data=True,
    kernel=Kernel("SQUEEZE", _COPYABLE, "SqueezeOptions", 8, versions(string=2)),
    spelling={"squeeze_dims": "[{}]"},
)

alias(EXPAND_DIMS, "ExpandDims")


@tf.lowering("Reshape", shape=_reshape_shape, fold=RESHAPE.fold and RESHAPE.fold.function, symbolic=True)
def _reshape(b: Builder, x: Value, shape: Value) -> Value:
    return b.reshape(x, shape if shape.rank == 1 else b.reshape(shape, [-1]))  # old graphs allow a scalar


@tf.lowering("Squeeze")
def _squeeze(b: Builder, x: Value, *, squeeze_dims: Sequence[int]) -> Value:
    if not squeeze_dims and x.type.static_shape is None:
        raise Unsupported("it drops every axis of size 1, and some sizes are unknown; fix them with --input-tensor")
    axes = squeeze_dims or [axis for axis, dim in enumerate(x.shape) if dim == 1]
    return b.squeeze(x, squeeze_dims=tuple(sorted({positive_axis(axis, x.rank) for axis in axes})))


def _ensured_shape(x: Value, *, shape: ShapeAttr) -> Shape | None:
    if shape.dims is None or x.type.shape is None:
        return shape.dims if x.type.shape is None else x.shape
    return tuple(map(unify, shape_of_rank(x, len(shape.dims)), shape.dims))


@tf.lowering("EnsureShape", shape=_ensured_shape, forwards=keeps_type)
def _ensure_shape(b: Builder, x: Value, *, op: Op) -> Value:
    """A reshape keeps what the model declares, which later lowerings may need."""
    dims: Sequence[Dim] = op.result.shape
    return reshape(b, x, [dim if isinstance(dim, int) else size_of(b, x, axis) for axis, dim in enumerate(dims)])


def _transpose_shape(x: Value, permutation: Value) -> Shape:
    order = permutation.ints()
    if order is None:
        return (UNKNOWN,) * x.rank
    if sorted(order) != list(range(x.rank)):
        raise ShapeError(f"{list(order)} is not a permutation of {x.rank} axes")
    return tuple(x.shape[axis] for axis in order)


def _transpose(x: Array, permutation: Array) -> Array:
    return x.transpose(permutation.tolist())


TRANSPOSE = tfl.define(
    "transpose",
    "x, permutation: int32",
    shape=_transpose_shape,
    fold=_transpose,
    symbolic=True,
    forwards=lambda op: op.operands[1].ints() == tuple(range(op.data.rank)),
    moves_data=True,
    kernel=Kernel(
        "TRANSPOSE", STORED, None, 8,
        versions({4: rank_above(4), 6: rank_above(5), 8: rank_above(6)}, int8=2, bool=3, int16=5),
    ),
)  # fmt: skip


@tf.lowering("Transpose")
def _lower_transpose(b: Builder, x: Value, permutation: Value) -> Value:
    order = permutation.ints()
    return b.transpose(x, permutation if order is None else [positive_axis(axis, x.rank) for axis in order])


def move_axis(b: Builder, x: Value, source: int, destination: int) -> Value:
    order = list(range(x.rank))
    order.insert(destination % x.rank, order.pop(source))
    return b.transpose(x, b.constant(order, INT32))


on_micro(SHAPE, RESHAPE, max_rank=None)
on_micro(SQUEEZE)
on_micro(EXPAND_DIMS, dtypes=FLOAT_INT8_INT16, constants=("axis",))
on_micro(TRANSPOSE, dtypes=FLOAT_INT8_INT16, max_rank=5, constants=("permutation",))
on_2_14(TRANSPOSE, max_rank=6)
in_place(RESHAPE, EXPAND_DIMS, SQUEEZE, keeps_bytes=True)
