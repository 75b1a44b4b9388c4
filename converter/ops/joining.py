"""Ops that join tensors along an axis, or take one apart."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate

import numpy as np

from ..errors import ShapeError
from ..ir import UNKNOWN, Array, Builder, Dim, Kernel, Shape, Value, tf, tfl
from ..ir.dims import unify
from ..ir.limits import check_parts
from ..ir.types import INT64
from .common import NO_ACTIVATION, known_dims, known_int, positive_axis, shape_of_rank, with_dim
from .kernels import (
    KEEPS_SCALE,
    MICRO_NUMBERS,
    MICRO_STORED,
    STORED,
    STORED_NUMBERS,
    USUAL_VERSIONS,
    XNNPACK_RANK,
    on_2_14,
    on_micro,
    versions,
)


def _common_shape(shapes: Sequence[Shape]) -> Shape:
    return reduce(lambda left, right: left if left == right else tuple(map(unify, left, right)), shapes)


def _concatenation_shape(*parts: Value, axis: int) -> Shape:
    rank = parts[0].rank
    axis = positive_axis(axis, rank)
    shapes = [shape_of_rank(part, rank) for part in parts]
    others = _common_shape([with_dim(shape, axis, 0) for shape in shapes])
    return with_dim(others, axis, sum(shape[axis] for shape in shapes))


def _pack_shape(*parts: Value, axis: int) -> Shape:
    shape = _common_shape([shape_of_rank(part, parts[0].rank) for part in parts])
    axis = positive_axis(axis, len(shape) + 1)
    return (*shape[:axis], len(parts), *shape[axis:])


def _unpack_shape(x: Value, *, axis: int, num: int) -> list[Shape]:
    axis = positive_axis(axis, x.rank)
    unify(x.shape[axis], num)
    check_parts(num)
    return [with_dim(x.shape, axis)] * num


def _split_shape(axis: Value, x: Value, *, num_splits: int) -> list[Shape]:
    index = positive_axis(known_int(axis, "axis"), x.rank)
    dim = x.shape[index]
    check_parts(num_splits)
    if isinstance(dim, int) and dim % num_splits:
        raise ShapeError(f"an axis of size {dim} does not split evenly in {num_splits}")
    return [with_dim(x.shape, index, dim // num_splits)] * num_splits


def _resolve_sizes(sizes: Sequence[Dim], total: Dim) -> list[Dim]:
    """One size may be -1, for whatever is left."""
    rest = total - sum(size for size in sizes if size != -1)
    if isinstance(rest, int) and (rest < 0 or (rest and -1 not in sizes)):
        raise ShapeError(f"sizes {list(sizes)} do not add up to {total}")
    return [rest if size == -1 else size for size in sizes]


def _split_v_shape(x: Value, sizes: Value, axis: Value, *, num_splits: int) -> list[Shape]:
    index = positive_axis(known_int(axis, "axis"), x.rank)
    lengths = (UNKNOWN,) * num_splits if sizes.dims() is None else known_dims(sizes, "sizes", num_splits)
    return [with_dim(x.shape, index, size) for size in _resolve_sizes(lengths, x.shape[index])]


def _split_v(x: Array, sizes: Array, axis: Array) -> list[Array]:
    ends = list(accumulate(_resolve_sizes(sizes.tolist(), x.shape[axis.item()])))
    return np.split(x, ends[:-1], axis.item())  # pyright: ignore[reportArgumentType, reportCallIssue]


CONCATENATION = tfl.define(
    "concatenation",
    "parts...",
    shape=_concatenation_shape,
    fold=lambda *parts, axis: np.concatenate(parts, axis),
    symbolic=True,
    forwards=lambda op: len(op.operands) == 1,
    kernel=Kernel(
        "CONCATENATION",
        STORED,
        "ConcatenationOptions",
        XNNPACK_RANK,
        USUAL_VERSIONS,
        fields=lambda _: NO_ACTIVATION,
        integer=KEEPS_SCALE,
    ),
)
PACK = tfl.define(
    "pack",
    "parts...",
    shape=_pack_shape,
    fold=lambda *parts, axis: np.stack(parts, axis),
    symbolic=True,
    kernel=Kernel(
        "PACK", STORED_NUMBERS, "PackOptions",
        version=USUAL_VERSIONS, fields=lambda op: {"values_count": len(op.operands)}, integer=KEEPS_SCALE,
    ),
)  # fmt: skip
UNPACK = tfl.define(
    "unpack",
    "x",
    shape=_unpack_shape,
    fold=lambda x, *, axis: [np.moveaxis(x, axis, 0)[index, ...] for index in range(x.shape[axis])],
    symbolic=True,
    moves_data=True,
    kernel=Kernel("UNPACK", STORED - {INT64}, "UnpackOptions", version=versions(int8=2, uint8=2, bool=3, int16=4)),
)
SPLIT = tfl.define(
    "split",
    "axis: int32, x",
    shape=_split_shape,
    fold=lambda axis, x, *, num_splits: np.split(x, num_splits, axis.item()),
    symbolic=True,
    moves_data=True,
    kernel=Kernel("SPLIT", STORED_NUMBERS, "SplitOptions", XNNPACK_RANK, versions(int8=2, int32=3, int16=4)),
)
SPLIT_V = tfl.define(
    "split_v",
    "x, sizes: int32, axis: int32",
    shape=_split_v_shape,
    fold=_split_v,
    symbolic=True,
    moves_data=True,
    kernel=Kernel("SPLIT_V", STORED_NUMBERS, "SplitVOptions", version=versions(int8=2)),
)


def concatenate(b: Builder, parts: Sequence[Value], axis: int) -> Value:
    axis = positive_axis(axis, parts[0].rank)
    filled = [part for part in parts if part.rank <= axis or part.shape[axis] != 0]
    return b.concatenation(*(filled or parts[:1]), axis=axis)


@tf.lowering("ConcatV2")
def _concat_v2(b: Builder, *operands: Value) -> Value:
    return concatenate(b, operands[:-1], known_int(operands[-1], "axis"))


@tf.lowering("Concat")
def _concat(b: Builder, axis: Value, *parts: Value) -> Value:
    return concatenate(b, parts, known_int(axis, "axis"))


@tf.lowering("ParallelConcat")
def _parallel_concat(b: Builder, *parts: Value) -> Value:
    return concatenate(b, parts, 0)


@tf.lowering("Pack", shape=_pack_shape, fold=PACK.fold and PACK.fold.function, symbolic=True, keeps_order=True)
def _pack(b: Builder, *parts: Value, axis: int) -> Value:
    axis = positive_axis(axis, parts[0].rank + 1)
    return b.expand_dims(parts[0], axis) if len(parts) == 1 else b.pack(*parts, axis=axis)


@tf.lowering("Unpack")
def _unpack(b: Builder, x: Value, *, axis: int, num: int) -> Sequence[Value]:
    return b.create(UNPACK, x, axis=positive_axis(axis, x.rank), num=num) if num else ()


@tf.lowering("Split")
def _split(b: Builder, axis: Value, x: Value, *, num_split: int) -> Sequence[Value]:
    index = positive_axis(known_int(axis, "axis"), x.rank)
    return [x] if num_split == 1 else b.create(SPLIT, index, x, num_splits=num_split)


@tf.lowering("SplitV")
def _lower_split_v(b: Builder, x: Value, sizes: Value, axis: Value, *, num_split: int) -> Sequence[Value]:
    index = positive_axis(known_int(axis, "axis"), x.rank)
    return [x] if num_split == 1 else b.create(SPLIT_V, x, sizes, index, num_splits=num_split)


on_micro(CONCATENATION, PACK, dtypes=MICRO_STORED)
on_micro(UNPACK, SPLIT, SPLIT_V, dtypes=MICRO_NUMBERS, constants=("axis",))
on_2_14(SPLIT, dtypes=STORED_NUMBERS - {INT64})
