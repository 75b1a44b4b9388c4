"""Ops that pick elements by index."""

from __future__ import annotations

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import Array, Builder, Kernel, Op, Shape, Value, tf, tfl
from ..ir.dims import unify
from ..ir.types import INT4
from .common import known_int, positive_axis, shape_of_rank, static
from .kernels import BOOLEAN, FLOAT, FLOAT_INT8, STORED_OR_STRING, is_per_channel, on_2_14, on_micro, versions
from .sizes import sizes_of, vector


def _gather_shape(x: Value, indices: Value, *, axis: int, batch_dims: int) -> Shape:
    if not batch_dims <= min(axis, indices.rank):
        raise ShapeError(f"{batch_dims} batch axes do not fit before axis {axis}")
    batch = tuple(map(unify, x.shape[:batch_dims], indices.shape[:batch_dims]))
    return (*batch, *x.shape[batch_dims:axis], *indices.shape[batch_dims:], *x.shape[axis + 1 :])


def _gather(x: Array, indices: Array, *, axis: int, batch_dims: int) -> Array:
    if batch_dims:
        rows = zip(x, indices, strict=True)
        return np.stack([_gather(row, picks, axis=axis - 1, batch_dims=batch_dims - 1) for row, picks in rows])
    return np.take(x, indices, axis)


def _gather_nd_shape(x: Value, indices: Value) -> Shape:
    depth = static(indices.shape[-1], "the length of each index") if indices.rank else x.rank + 1
    if depth > x.rank:
        raise ShapeError(f"its indices do not fit a tensor of rank {x.rank}")
    return (*indices.shape[:-1], *x.shape[depth:])


GATHER = tfl.define(
    "gather",
    "x, indices: any",
    attrs={"batch_dims": 0},
    shape=_gather_shape,
    fold=_gather,
    symbolic=True,
    moves_data=True,
    kernel=Kernel(
        "GATHER", STORED_OR_STRING, "GatherOptions",
        version=versions({5: lambda op: op.attrs["batch_dims"]}, int8=2, bool=3, int16=4),
    ),
)  # fmt: skip
GATHER_ND = tfl.define(
    "gather_nd",
    "x, indices: any",
    shape=_gather_nd_shape,
    fold=lambda x, indices: x[(*np.moveaxis(indices, -1, 0), ...)],
    moves_data=True,
    kernel=Kernel("GATHER_ND", STORED_OR_STRING, version=versions(string=2, int16=3, bool=5)),
)


def _lookup_version(op: Op) -> int:
    return 4 if op.data.dtype is INT4 or is_per_channel(op, 1) else 1


# Rows of a quantized table, as floats. Unlike GATHER, it takes a scale for each row or block.
EMBEDDING_LOOKUP = tfl.define(
    "embedding_lookup",
    "rows: int32, table -> float32",
    shape=lambda rows, table: (*shape_of_rank(rows, 1), *table.shape[1:]),
    fold=lambda rows, table: table[rows],
    kernel=Kernel("EMBEDDING_LOOKUP", FLOAT, version=_lookup_version),
)


def require_checked_indices(op: Op) -> None:
    if op.attrs.get("bad_indices_policy") == "IGNORE":
        raise Unsupported("LiteRT cannot ignore indices that are out of range")


@tf.lowering("GatherNd")
def _lower_gather_nd(b: Builder, x: Value, indices: Value, *, op: Op) -> Value:
    require_checked_indices(op)
    if indices.shape[-1:] == (0,):  # each index then picks all of `x`
        return b.broadcast_to(x, vector(b, [*sizes_of(b, indices)[:-1], *sizes_of(b, x)]))
    return b.gather_nd(x, indices)


@tf.lowering("Gather")
def _lower_gather(b: Builder, x: Value, indices: Value) -> Value:
    return b.gather(x, indices, axis=positive_axis(0, x.rank))


@tf.lowering("GatherV2")
def _gather_v2(b: Builder, x: Value, indices: Value, axis: Value, *, batch_dims: int) -> Value:
    batch_dims += indices.rank if batch_dims < 0 else 0
    return b.gather(x, indices, axis=positive_axis(known_int(axis, "axis"), x.rank), batch_dims=batch_dims)


on_micro(GATHER, GATHER_ND, dtypes=FLOAT_INT8, bits=(8,))
on_2_14(GATHER_ND, dtypes=STORED_OR_STRING - BOOLEAN)
