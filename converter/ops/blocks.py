"""Ops that trade blocks of pixels for channels or for batch entries."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..errors import ShapeError
from ..ir import Builder, Dim, Kernel, OpDef, Shape, Value, tf, tfl
from ..ir.types import INT16, INT32
from .common import known_dims, known_ints, shape_of_rank
from .kernels import FLOAT_INT8, INT8_IS_VERSION_2, KEEPS_SCALE, STORED_NUMBERS, on_micro, versions
from .slicing import subscript
from .terms import Term, elements
from .windows import with_channels_last


def _divided(shape: Shape, divisors: tuple[int, ...]) -> Shape:
    for dim, divisor in zip(shape, divisors, strict=True):
        if divisor < 1 or (isinstance(dim, int) and dim % divisor):
            raise ShapeError(f"an axis of size {dim} is not a multiple of {divisor}")
    return tuple(dim // divisor for dim, divisor in zip(shape, divisors, strict=True))


def _depth_to_space_shape(x: Value, *, block_size: int) -> Shape:
    batch, height, width, channels = _divided(shape_of_rank(x, 4), (1, 1, 1, block_size**2))
    return batch, height * block_size, width * block_size, channels


def _space_to_depth_shape(x: Value, *, block_size: int) -> Shape:
    batch, height, width, channels = _divided(shape_of_rank(x, 4), (1, block_size, block_size, 1))
    return batch, height, width, channels * block_size**2


def _define_shuffle(name: str, tf_name: str, shape: object) -> OpDef:
    kernel = Kernel(
        name.upper(), STORED_NUMBERS - {INT16}, f"{tf_name}Options", version=INT8_IS_VERSION_2, nonempty_axes=(0,)
    )
    record = tfl.define(name, "x", shape=shape, moves_data=True, kernel=kernel)

    @tf.lowering(tf_name)
    def _(b: Builder, x: Value, *, block_size: int, data_format: str) -> Value:
        return with_channels_last(b, x, data_format, lambda x: b.create(record, x, block_size=block_size)[0])

    return record


DEPTH_TO_SPACE = _define_shuffle("depth_to_space", "DepthToSpace", _depth_to_space_shape)
SPACE_TO_DEPTH = _define_shuffle("space_to_depth", "SpaceToDepth", _space_to_depth_shape)


def _block_sizes(x: Value, block: Value) -> tuple[int, ...]:
    sizes = known_ints(block, "block shape")
    if min(sizes, default=1) < 1 or len(sizes) >= x.rank:
        raise ShapeError(f"blocks of shape {list(sizes)} do not fit a tensor of rank {x.rank}")
    return sizes


def _margins(amounts: Value, count: int) -> list[Dim]:
    """How much is padded or cropped along each axis, at both ends together."""
    ends = known_dims(amounts, "paddings or crops", 2 * count)
    if any(isinstance(end, int) and end < 0 for end in ends):
        raise ShapeError("a padding or crop is negative")
    return [before + after for before, after in zip(ends[::2], ends[1::2], strict=True)]


def _space_to_batch_shape(x: Value, block: Value, paddings: Value) -> Shape:
    sizes = _block_sizes(x, block)
    padded = tuple(dim + margin for dim, margin in zip(x.shape[1:], _margins(paddings, len(sizes)), strict=False))
    return (x.shape[0] * math.prod(sizes), *_divided(padded, sizes), *x.shape[len(sizes) + 1 :])


def _batch_to_space_shape(x: Value, block: Value, crops: Value) -> Shape:
    sizes = _block_sizes(x, block)
    axes = zip(x.shape[1:], sizes, _margins(crops, len(sizes)), strict=False)
    space = [dim * size - margin for dim, size, margin in axes]
    if any(isinstance(dim, int) and dim < 0 for dim in space):
        raise ShapeError("it crops more than there is")
    return (*_divided(x.shape[:1], (math.prod(sizes),)), *space, *x.shape[len(sizes) + 1 :])


def _define_batch_shuffle(name: str, shape: object, **facts: bool) -> OpDef:
    version = versions({3: lambda op: op.data.rank != 4}, int8=2, int16=4)
    kernel = Kernel(name.upper(), STORED_NUMBERS, None, 4, version, integer=KEEPS_SCALE)
    return tfl.define(name, "x, block: int32, margins: int32", shape=shape, kernel=kernel, **facts)


SPACE_TO_BATCH_ND = _define_batch_shuffle("space_to_batch_nd", _space_to_batch_shape)
BATCH_TO_SPACE_ND = _define_batch_shuffle("batch_to_space_nd", _batch_to_space_shape, moves_data=True)


def _has_kernel(x: Value, sizes: Sequence[int]) -> bool:
    return x.rank in (3, 4) and len(sizes) == x.rank - 2 and x.dtype in STORED_NUMBERS


@tf.lowering("SpaceToBatchND", shape=_space_to_batch_shape)
def _space_to_batch_nd(b: Builder, x: Value, block: Value, paddings: Value) -> Value:
    sizes = _block_sizes(x, block)
    if _has_kernel(x, sizes):
        return b.space_to_batch_nd(x, block, paddings)
    count = len(sizes)
    padded = Term(b, b.pad(x, b.pad(b.cast(paddings, dtype=INT32), [[1, x.rank - count - 1], [0, 0]])))
    batch, *others = padded.sizes
    space, rest = [dim // size for dim, size in zip(others, sizes, strict=False)], others[count:]
    split = padded.reshape(batch, *[n for pair in zip(space, sizes, strict=True) for n in pair], math.prod(rest))
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)]
    return Term(b, b.transpose(split.value, order)).reshape(batch * math.prod(sizes), *space, *rest).value


@tf.lowering("BatchToSpaceND", shape=_batch_to_space_shape)
def _batch_to_space_nd(b: Builder, x: Value, block: Value, crops: Value) -> Value:
    sizes = _block_sizes(x, block)
    if _has_kernel(x, sizes):
        return b.batch_to_space_nd(x, block, crops)
    count = len(sizes)
    batch, *others = Term(b, x).sizes
    batch, rest = batch // math.prod(sizes), others[count:]
    split = Term(b, x).reshape(*sizes, batch, *others[:count], math.prod(rest))
    order = [count, *[axis for index in range(count) for axis in (count + 1 + index, index)], 2 * count + 1]
    space = [dim * size for dim, size in zip(others, sizes, strict=False)]
    whole = Term(b, b.transpose(split.value, order)).reshape(batch, *space, *rest)
    ends = elements(b, b.reshape(crops, [-1]), 2 * count)
    kept = [slice(ends[2 * axis].size, (dim - ends[2 * axis + 1]).size) for axis, dim in enumerate(space)]
    return subscript(b, whole.value, [slice(None), *kept])


@tf.lowering("SpaceToBatch")
def _space_to_batch(b: Builder, x: Value, paddings: Value, *, block_size: int) -> Value:
    return _space_to_batch_nd(b, x, b.constant([block_size] * 2), paddings)


@tf.lowering("BatchToSpace")
def _batch_to_space(b: Builder, x: Value, crops: Value, *, block_size: int) -> Value:
    return _batch_to_space_nd(b, x, b.constant([block_size] * 2), crops)


on_micro(DEPTH_TO_SPACE, SPACE_TO_DEPTH, SPACE_TO_BATCH_ND, BATCH_TO_SPACE_ND, dtypes=FLOAT_INT8, bits=(8,))
