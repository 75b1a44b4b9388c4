"""Linear systems, as an unrolled elimination. Models solve small ones: cameras, homographies, covariances."""

from __future__ import annotations

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import Builder, Value, tf
from ..ir.dims import unify
from ..ir.types import INT32
from .common import same_shape, static
from .joining import concatenate
from .reshaping import move_axis
from .sizes import sizes_of, vector
from .slicing import subscript_axis

MAX_ORDER = 64  # each row costs about 15 ops


def _order(matrices: Value) -> int:
    if matrices.rank < 2:
        raise ShapeError(f"its operand has rank {matrices.rank}, and is no matrix")
    order = static(unify(*matrices.shape[-2:]), "the size of its matrices")
    if order > MAX_ORDER or not matrices.dtype.is_float:
        raise Unsupported(f"its matrices must be real, and have at most {MAX_ORDER} rows")
    return order


def _row(b: Builder, x: Value, index: int) -> Value:
    return subscript_axis(b, x, -2, slice(index, index + 1))


def _column(b: Builder, x: Value, index: int) -> Value:
    return subscript_axis(b, x, -1, slice(index, index + 1))


def _eliminate(b: Builder, x: Value, order: int) -> tuple[Value, Value]:
    """Gauss-Jordan with partial pivoting: what becomes of the columns beyond the square, and its determinant."""
    rows, axis = np.arange(order)[:, None], x.rank - 2
    determinant = b.constant(1, x.dtype)
    for step in range(order):
        best = b.arg_max(b.select_v2(rows >= step, b.abs(_column(b, x, 0)), -1), axis, dtype=INT32)
        pivot_row = b.gather(x, best, axis=axis, batch_dims=axis)
        best, pivot = b.expand_dims(best, axis), _column(b, pivot_row, 0)
        determinant = b.mul(determinant, b.select_v2(b.equal(best, step), pivot, b.neg(pivot)))
        x = b.select_v2(b.equal(best, rows), _row(b, x, step), x)
        scaled = b.div(pivot_row, b.select_v2(b.equal(pivot, 0), 1, pivot))  # a singular matrix has determinant 0
        x = b.select_v2(rows == step, scaled, b.sub(x, b.mul(_column(b, x, 0), scaled)))
        x = subscript_axis(b, x, -1, slice(1, None))
    return x, determinant


@tf.lowering("MatrixSolve", shape=lambda matrices, sides: sides.type.shape)
def _solve(b: Builder, matrices: Value, sides: Value, *, adjoint: bool) -> Value:
    order = _order(matrices)
    matrices = move_axis(b, matrices, -1, -2) if adjoint else matrices
    return _eliminate(b, concatenate(b, [matrices, sides], -1), order)[0]


@tf.lowering("MatrixInverse", shape=same_shape)
def _inverse(b: Builder, matrices: Value, *, adjoint: bool) -> Value:
    identity = b.constant(np.eye(_order(matrices)), matrices.dtype)
    return _solve(b, matrices, b.broadcast_to(identity, b.shape(matrices, dtype=INT32)), adjoint=adjoint)


@tf.lowering("MatrixDeterminant")
def _determinant(b: Builder, matrices: Value) -> Value:
    order = _order(matrices)
    if order == 0:
        return b.fill(vector(b, sizes_of(b, matrices)[:-2]), b.constant(1, matrices.dtype))
    return b.squeeze(_eliminate(b, matrices, order)[1], squeeze_dims=(matrices.rank - 2, matrices.rank - 1))
