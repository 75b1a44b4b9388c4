"""Matrix products. All lower to BATCH_MATMUL, and a later pass turns those by weights into FULLY_CONNECTED."""

from __future__ import annotations

import numpy as np

from ..errors import ShapeError
from ..ir import Array, Builder, Dim, Kernel, Op, Shape, Value, Weights, tf, tfl
from ..ir.dims import broadcast, product, unify
from ..ir.types import INT4, INT8
from .common import NO_ACTIVATION, activated, shape_of_rank
from .complex_numbers import conjugate
from .kernels import (
    FLOAT,
    RESCALES,
    XNNPACK_RANK,
    bias_type,
    has_narrow_bias,
    is_hybrid,
    is_per_channel,
    on_2_14,
    on_micro,
    versions,
)


def _matrix_dims(x: Value, is_transposed: bool) -> tuple[Dim, Dim]:
    if x.rank < 2:
        raise ShapeError(f"an operand has rank {x.rank}, and is no matrix")
    return (x.shape[-1], x.shape[-2]) if is_transposed else (x.shape[-2], x.shape[-1])


def _batch_matmul_shape(x: Value, y: Value, *, adj_x: bool, adj_y: bool) -> Shape:
    (rows, inner), (other_inner, columns) = _matrix_dims(x, adj_x), _matrix_dims(y, adj_y)
    unify(inner, other_inner)
    return (*broadcast(x.shape[:-2], y.shape[:-2]), rows, columns)


def _batch_matmul(x: Array, y: Array, *, adj_x: bool, adj_y: bool) -> Array:
    return np.matmul(x.swapaxes(-1, -2) if adj_x else x, y.swapaxes(-1, -2) if adj_y else y)


def _fully_connected_shape(x: Value, weights: Value, *_: Value, keep_num_dims: bool) -> Shape:
    units, depth = shape_of_rank(weights, 2)
    if keep_num_dims or (x.rank == 2 and x.shape[1] == depth):
        unify(x.shape[-1], depth)
        return (*x.shape[:-1], units)
    return product(x.shape) // depth, units


def _fully_connected(x: Array, weights: Array, *bias: Array, op: Op) -> Array:
    rows = x if op.attrs["keep_num_dims"] else x.reshape(-1, weights.shape[1])
    finish = activated(lambda: rows @ weights.T + sum(bias))
    return finish(fused_activation_function=op.attrs["fused_activation_function"])


def _fully_connected_version(op: Op) -> int:
    if is_hybrid(op) and is_per_channel(op, 1):
        return 12
    if op.operands[1].dtype is INT4:
        return 10
    if has_narrow_bias(op):
        return 11
    if is_hybrid(op):
        return 9 if op.attrs.get("asymmetric_quantize_inputs") else 5 if op.attrs["keep_num_dims"] else 3
    return 5 if op.attrs["keep_num_dims"] else 4 if op.data.dtype is INT8 else 1


BATCH_MATMUL = tfl.define(
    "batch_matmul",
    "x, y",
    attrs={"adj_x": False, "adj_y": False},
    shape=_batch_matmul_shape,
    fold=_batch_matmul,
    kernel=Kernel(
        "BATCH_MATMUL",
        FLOAT,
        "BatchMatMulOptions",
        5,
        versions(int8=2, int16=3),
        integer=RESCALES,
        nonempty_axes=(-2, -1),
    ),
)
FULLY_CONNECTED = tfl.define(
    "fully_connected",
    "x, weights, bias?",
    attrs={**NO_ACTIVATION, "weights_format": "DEFAULT"},
    shape=_fully_connected_shape,
    fold=_fully_connected,
    weights=Weights(channel_axis=0),
    kernel=Kernel(
        "FULLY_CONNECTED",
        FLOAT,
        "FullyConnectedOptions",
        XNNPACK_RANK,
        _fully_connected_version,
        bias_type,
        integer=RESCALES,
    ),
)


@tf.lowering("MatMul", "SparseMatMul")
def _matmul(b: Builder, x: Value, y: Value, *, transpose_a: bool, transpose_b: bool, op: Op) -> Value:
    shape_of_rank(x, 2)
    shape_of_rank(y, 2)
    x, y = (each if each.dtype is op.result.dtype else b.cast(each, dtype=op.result.dtype) for each in (x, y))
    return b.batch_matmul(x, y, adj_x=transpose_a, adj_y=transpose_b)


@tf.lowering("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _lower_batch_matmul(b: Builder, x: Value, y: Value, *, adj_x: bool, adj_y: bool, op: Op) -> Value:
    dtype = op.result.dtype
    x, y = conjugate(b, x) if adj_x else x, conjugate(b, y) if adj_y else y
    return b.batch_matmul(b.cast(x, dtype=dtype), b.cast(y, dtype=dtype), adj_x=adj_x, adj_y=adj_y)


on_micro(BATCH_MATMUL, FULLY_CONNECTED)
on_2_14(BATCH_MATMUL, faulty=("adj_x",))
