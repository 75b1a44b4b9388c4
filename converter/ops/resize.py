"""Image resizing."""

from __future__ import annotations

from ..ir import Builder, Kernel, OpDef, Shape, Value, tf, tfl
from ..ir.types import FLOAT32, INT8, INT16, UINT8
from .common import keeps_type, known_dims, shape_of_rank
from .kernels import FLOAT, versions


def _resized_shape(x: Value, size: Value) -> Shape:
    batch, _, _, channels = shape_of_rank(x, 4)
    return (batch, *known_dims(size, "size", 2), channels)


def _define_resize(name: str, kernel: Kernel) -> OpDef:
    return tfl.define(name, "x, size: int32", shape=_resized_shape, forwards=keeps_type, kernel=kernel)


RESIZE_BILINEAR = _define_resize(
    "resize_bilinear",
    Kernel(
        "RESIZE_BILINEAR", FLOAT, "ResizeBilinearOptions",
        version=versions({3: lambda op: op.attrs["half_pixel_centers"]}, int8=2, int16=4),
    ),
)  # fmt: skip
RESIZE_NEAREST_NEIGHBOR = _define_resize(
    "resize_nearest_neighbor",
    Kernel(
        "RESIZE_NEAREST_NEIGHBOR", FLOAT | {INT8, UINT8, INT16}, "ResizeNearestNeighborOptions",
        version=versions({3: lambda op: op.attrs["half_pixel_centers"] or op.attrs["align_corners"]}, int8=2, int16=4),
    ),
)  # fmt: skip


@tf.lowering("ResizeBilinear")
def _resize_bilinear(b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    x = b.cast(x, dtype=FLOAT32)
    return b.resize_bilinear(x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)


@tf.lowering("ResizeNearestNeighbor")
def _resize_nearest(b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    return b.resize_nearest_neighbor(x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)
