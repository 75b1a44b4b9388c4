"""Ops that reverse or rotate the elements along an axis."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from ..ir import Array, Builder, Kernel, Value, tf, tfl
from ..ir.types import INT8, STRING
from .common import known_dims, known_ints, positive_axis, same_shape
from .joining import concatenate
from .kernels import MICRO_STORED, STORED, STORED_NUMBERS, on_micro, versions
from .sizes import Size, element, size_of
from .slicing import subscript, subscript_axis


def _reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    result = x.copy()
    for row, length in zip(np.moveaxis(result, (batch_dim, seq_dim), (0, 1)), lengths.tolist(), strict=True):
        row[:length] = row[:length][::-1]
    return result


REVERSE_V2 = tfl.define(
    "reverse_v2",
    "x, axes: int32",
    shape=same_shape,
    fold=lambda x, axes: np.flip(x, axes.tolist()),
    symbolic=True,
    moves_data=True,
    kernel=Kernel("REVERSE_V2", STORED, None, 8, versions(bool=2, int8=3)),
)
REVERSE_SEQUENCE = tfl.define(
    "reverse_sequence",
    "x, lengths: any",
    shape=same_shape,
    fold=_reverse_sequence,
    moves_data=True,
    kernel=Kernel("REVERSE_SEQUENCE", STORED_NUMBERS - {INT8}, "ReverseSequenceOptions"),
)


def reverse(b: Builder, x: Value, axes: Collection[int]) -> Value:
    """The kernel cannot reverse axes that are apart, and older ones take just one. A slice can do any."""
    moved = sorted({positive_axis(axis, x.rank) for axis in axes if x.shape[axis] != 1})
    if len(moved) == 1 and x.dtype is not STRING:
        return b.reverse_v2(x, moved)
    return subscript(b, x, [slice(None, None, -1 if axis in moved else None) for axis in range(x.rank)])


@tf.lowering("ReverseV2", shape=same_shape)
def _reverse_v2(b: Builder, x: Value, axes: Value) -> Value:
    return reverse(b, x, [positive_axis(axis, x.rank) for axis in known_ints(axes, "axes")])


@tf.lowering("Reverse")
def _reverse(b: Builder, x: Value, flags: Value) -> Value:
    return reverse(b, x, [axis for axis, flag in enumerate(known_ints(flags, "axes")) if flag])


@tf.lowering("ReverseSequence")
def _lower_reverse_sequence(b: Builder, x: Value, lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    seq_dim, batch_dim = positive_axis(seq_dim, x.rank), positive_axis(batch_dim, x.rank)
    return b.reverse_sequence(x, lengths, seq_dim=seq_dim, batch_dim=batch_dim)


def _rotate(b: Builder, x: Value, shift: Size, axis: int) -> Value:
    size = size_of(b, x, axis)
    if isinstance(size, int) and isinstance(shift, int):
        cut = -shift % max(size, 1)
        if cut == 0:
            return x
        return concatenate(b, [subscript_axis(b, x, axis, part) for part in (slice(cut, None), slice(cut))], axis)
    # Gathering keeps the size known, which two slices at a run-time cut would not.
    period = b.maximum(size, 1)
    return b.gather(x, b.floor_mod(b.sub(b.range(0, size, 1), b.floor_mod(shift, period)), period), axis=axis)


@tf.lowering("Roll")
def _roll(b: Builder, x: Value, shifts: Value, axes: Value) -> Value:
    ordered = known_ints(axes, "axes")
    known_dims(shifts, "shift", len(ordered))
    shifts = b.reshape(shifts, [-1])
    for index, axis in enumerate(ordered):
        x = _rotate(b, x, element(b, shifts, index), positive_axis(axis, x.rank))
    return x


on_micro(REVERSE_V2, dtypes=MICRO_STORED)
