"""Sparse tensors, which TensorFlow passes around as three dense ones: int64 indices, values and a shape."""

from __future__ import annotations

from ..ir import Builder, Value, tf
from ..ir.dims import is_nonnegative
from ..ir.types import INT32, INT64
from .common import known_dims, shape_of_rank
from .complex_numbers import conjugate
from .indices import invert_permutation, row_major_strides, unravel
from .joining import concatenate
from .masks import true_positions
from .scatter import scatter
from .segments import count_ids, reduce_segments
from .sizes import element, reshape, size_of, vector
from .slicing import subscript
from .sorting import ascending_order


def _column(b: Builder, indices: Value, index: int) -> Value:
    return b.cast(subscript(b, indices, [slice(None), index]), dtype=INT32)


def _positions(b: Builder, indices: Value, shape: Value) -> Value:
    """These stay int64, since a sparse tensor may have more elements than any dense one."""
    return b.sum(b.mul(indices, row_major_strides(b, shape)), [1], keep_dims=False)


@tf.lowering("SparseToDense")
def _sparse_to_dense(b: Builder, indices: Value, shape: Value, values: Value, default: Value) -> Value:
    rank = len(known_dims(shape, "shape"))
    indices = reshape(b, indices, [size_of(b, indices, 0) if indices.rank else 1, rank])
    if values.rank == 0:
        values = b.fill(vector(b, [size_of(b, indices, 0)]), values)
    return scatter(b, "update", b.fill(shape, default), indices, values)


@tf.lowering("SparseTensorDenseAdd")
def _sparse_dense_add(b: Builder, indices: Value, values: Value, _: Value, dense: Value) -> Value:
    return scatter(b, "sum", dense, indices, values)


@tf.lowering("SparseTensorDenseMatMul")
def _sparse_dense_matmul(
    b: Builder, indices: Value, values: Value, shape: Value, dense: Value, *, adjoint_a: bool, adjoint_b: bool
) -> Value:
    shape_of_rank(dense, 2)
    row, inner = (1, 0) if adjoint_a else (0, 1)
    values = conjugate(b, values) if adjoint_a else values
    dense = b.transpose(conjugate(b, dense), [1, 0]) if adjoint_b else dense
    picked = b.gather(dense, _column(b, indices, inner), axis=0)
    terms = b.mul(picked, b.expand_dims(values, 1))
    return reduce_segments(b, "sum", terms, _column(b, indices, row), element(b, shape, row))


@tf.lowering("SparseReshape")
def _sparse_reshape(b: Builder, indices: Value, shape: Value, wanted: Value) -> list[Value]:
    old, new = known_dims(shape, "shape"), known_dims(wanted, "new shape")
    if len(old) == len(new) and all(dim == other or other == -1 for dim, other in zip(old, new, strict=True)):
        return [indices, shape]
    if not all(map(is_nonnegative, new)):
        total, others = (b.reduce_prod(sizes, [0], keep_dims=False) for sizes in (shape, wanted))
        rest = b.floor_div(total, b.maximum(b.neg(others), 1))
        sizes = [subscript(b, wanted, [axis]) for axis in range(len(new))]
        resolved = [
            size if is_nonnegative(dim) else b.select_v2(b.less(size, 0), rest, size)
            for size, dim in zip(sizes, new, strict=True)
        ]
        wanted = b.pack(*resolved, axis=0)
    return [unravel(b, _positions(b, indices, shape), wanted), wanted]


@tf.lowering("SparseReorder")
def _sparse_reorder(b: Builder, indices: Value, values: Value, shape: Value) -> list[Value]:
    order = ascending_order(b, _positions(b, indices, shape))
    return [b.gather(indices, order, axis=0), b.gather(values, order, axis=0)]


@tf.lowering("SparseSlice")
def _sparse_slice(b: Builder, indices: Value, values: Value, shape: Value, start: Value, size: Value) -> list[Value]:
    size = b.maximum(b.minimum(size, b.sub(shape, start)), 0)
    shifted = b.sub(indices, start)
    inside = b.logical_and(b.greater_equal(shifted, 0), b.less(shifted, size))
    kept = true_positions(b, b.reduce_all(inside, [1], keep_dims=False))
    return [b.gather(shifted, kept, axis=0), b.gather(values, kept, axis=0), size]


@tf.lowering("SparseFillEmptyRows")
def _sparse_fill_empty_rows(b: Builder, indices: Value, values: Value, shape: Value, default: Value) -> list[Value]:
    is_empty = b.equal(count_ids(b, _column(b, indices, 0), element(b, shape, 0)), 0)
    added = b.mul(b.where(is_empty), [1] + [0] * (len(known_dims(shape, "shape")) - 1))
    all_indices = concatenate(b, [indices, added], 0)
    all_values = concatenate(b, [values, b.fill(vector(b, [size_of(b, added, 0)]), default)], 0)
    order = ascending_order(b, _column(b, all_indices, 0))
    moved_to = subscript(b, invert_permutation(b, order), [slice(size_of(b, indices, 0))])
    filled = [b.gather(part, order, axis=0) for part in (all_indices, all_values)]
    return [*filled, is_empty, b.cast(moved_to, dtype=INT64)]
