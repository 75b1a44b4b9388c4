"""Ops that trade blocks of pixels for channels or for batch entries."""

from __future__ import annotations

from ..errors import ShapeError
from ..ir import Builder, Kernel, OpDef, Shape, Value, tf, tfl
from .common import shape_of_rank
from .kernels import INT8_IS_VERSION_2, STORED_NUMBERS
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
    kernel = Kernel(name.upper(), STORED_NUMBERS, f"{tf_name}Options", version=INT8_IS_VERSION_2)
    record = tfl.define(name, "x", shape=shape, moves_data=True, kernel=kernel)

    @tf.lowering(tf_name)
    def _(b: Builder, x: Value, *, block_size: int, data_format: str) -> Value:
        return with_channels_last(b, x, data_format, lambda x: b.create(record, x, block_size=block_size)[0])

    return record


DEPTH_TO_SPACE = _define_shuffle("depth_to_space", "DepthToSpace", _depth_to_space_shape)
SPACE_TO_DEPTH = _define_shuffle("space_to_depth", "SpaceToDepth", _space_to_depth_shape)
