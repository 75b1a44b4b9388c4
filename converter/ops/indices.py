"""Arithmetic on indices and shapes, most of which comes from gradients."""

from __future__ import annotations

from itertools import accumulate

import numpy as np

from ..ir import UNKNOWN, Array, Builder, Kernel, Shape, Value, tf, tfl
from ..ir.dims import broadcast
from ..ir.types import INT32, INT64
from .common import alias, known_dims, known_int, positive_axis, same_shape, shape_of_rank
from .joining import concatenate
from .kernels import MICRO_NUMBERS, on_micro
from .masks import true_positions
from .sizes import size_of
from .slicing import subscript


def _broadcast_args_shape(*shapes: Value) -> Shape:
    lengths = [length for shape in shapes for length in shape_of_rank(shape, 1) if isinstance(length, int)]
    return (max(lengths) if len(lengths) == len(shapes) else UNKNOWN,)


def _broadcast_args(left: Array, right: Array) -> Array:
    return np.array(broadcast(tuple(left.tolist()), tuple(right.tolist())), object)


BROADCAST_ARGS = tfl.define(
    "broadcast_args",
    "left, right",
    shape=_broadcast_args_shape,
    fold=_broadcast_args,
    symbolic=True,
    kernel=Kernel("BROADCAST_ARGS", frozenset([INT32, INT64])),
)
alias(BROADCAST_ARGS, "BroadcastArgs")


@tf.lowering("BroadcastGradientArgs")
def _broadcast_gradient_args(b: Builder, *shapes: Value) -> list[Value]:
    """The axes of size 1 in each shape, or none at all if the shapes are equal."""
    ranks = [len(known_dims(shape, "shapes")) for shape in shapes]
    padded = [
        concatenate(b, [b.constant([1] * (max(ranks) - rank), shape.dtype), shape], 0)
        for shape, rank in zip(shapes, ranks, strict=True)
    ]
    differ = ranks[0] != ranks[1] or b.reduce_any(b.not_equal(*shapes), [0], keep_dims=False)
    return [b.cast(true_positions(b, b.logical_and(b.equal(shape, 1), differ)), dtype=shape.dtype) for shape in padded]


@tf.lowering("ConcatOffset")
def _concat_offset(b: Builder, axis: Value, *shapes: Value) -> list[Value]:
    rank = len(known_dims(shapes[0], "shapes"))
    along_axis = np.arange(rank) == positive_axis(known_int(axis, "axis"), rank)
    origin = b.constant([0] * rank, shapes[0].dtype)
    return list(accumulate([b.mul(shape, along_axis) for shape in shapes[:-1]], b.add, initial=origin))


@tf.lowering("InvertPermutation", shape=same_shape)
def invert_permutation(b: Builder, permutation: Value) -> Value:
    count = size_of(b, permutation, 0)
    return b.cast(b.unsorted_segment_sum(b.range(0, count, 1), permutation, count), dtype=permutation.dtype)


def row_major_strides(b: Builder, shape: Value) -> Value:
    later = [subscript(b, shape, [axis]) for axis in range(len(known_dims(shape, "shape")) - 1, 0, -1)]
    return b.pack(*[*accumulate(later, b.mul)][::-1], b.constant(1, shape.dtype), axis=0)


def unravel(b: Builder, positions: Value, shape: Value) -> Value:
    """The index of each row-major position, along a new last axis."""
    return b.floor_mod(b.floor_div(b.expand_dims(positions, positions.rank), row_major_strides(b, shape)), shape)


@tf.lowering("UnravelIndex")
def _unravel_index(b: Builder, positions: Value, shape: Value) -> Value:
    indices = unravel(b, positions, shape)
    return b.transpose(indices, list(range(indices.rank))[::-1])


on_micro(BROADCAST_ARGS, dtypes=MICRO_NUMBERS)
