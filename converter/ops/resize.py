"""Image resizing."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..errors import Unsupported
from ..ir import Builder, Kernel, OpDef, Shape, Value, tf, tfl
from ..ir.types import FLOAT32, INT8, INT16, INT32, UINT8
from .common import keeps_type, known_dims, shape_of_rank
from .kernels import FLOAT, FLOAT_INT8_INT16, KEEPS_SCALE, on_micro, versions
from .terms import Term, elements

_CUBIC_TABLE_SIZE = 1024  # TensorFlow looks bicubic weights up, so it rounds each position to such a fraction
_NEGLIGIBLE = 1.2e-35


def _resized_shape(x: Value, size: Value) -> Shape:
    batch, _, _, channels = shape_of_rank(x, 4)
    return (batch, *known_dims(size, "size", 2), channels)


def _define_resize(name: str, kernel: Kernel) -> OpDef:
    return tfl.define(name, "x, size: int32", shape=_resized_shape, forwards=keeps_type, kernel=kernel)


RESIZE_BILINEAR = _define_resize(
    "resize_bilinear",
    Kernel(
        "RESIZE_BILINEAR", FLOAT, "ResizeBilinearOptions",
        version=versions({3: lambda op: op.attrs["half_pixel_centers"]}, int8=2, int16=4), integer=KEEPS_SCALE,
    ),
)  # fmt: skip
RESIZE_NEAREST_NEIGHBOR = _define_resize(
    "resize_nearest_neighbor",
    Kernel(
        "RESIZE_NEAREST_NEIGHBOR", FLOAT | {INT8, UINT8, INT16}, "ResizeNearestNeighborOptions",
        version=versions({3: lambda op: op.attrs["half_pixel_centers"] or op.attrs["align_corners"]}, int8=2, int16=4),
        integer=KEEPS_SCALE,
    ),
)  # fmt: skip


@tf.lowering("ResizeBilinear")
def _resize_bilinear(b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    x = b.cast(x, dtype=FLOAT32)
    return b.resize_bilinear(x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)


def _step(length: Term, count: Term, align_corners: bool) -> Term:
    """How far apart the samples lie, when `length` pixels become `count`."""
    if align_corners:  # which a single pixel does not have
        has_corners = (length.at_most(count) > 1).to(INT32)
        length, count = length - has_corners, count - has_corners
    return length.real() / count.real()


def _axes(b: Builder, x: Value, size: Value) -> list[tuple[int, Term, Term]]:
    """The two spatial axes, each with its length before and after."""
    _resized_shape(x, size)
    return list(zip((1, 2), Term(b, x).sizes[1:3], elements(b, size, 2), strict=True))


@tf.lowering("ResizeNearestNeighbor", shape=_resized_shape)
def _resize_nearest(b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    if x.dtype.is_float:  # the kernel for bytes works in fixed point, and picks other pixels
        return b.resize_nearest_neighbor(x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)
    image = Term(b, x)
    for axis, length, count in _axes(b, x, size):
        places = (count.indices().real() + 0.5 * half_pixel_centers) * _step(length, count, align_corners)
        image = image.take((places.round_away() if align_corners else places).to(INT32).at_most(length - 1), axis)
    return image.value


def _resample(b: Builder, x: Value, size: Value, taps: Callable[[int, Term, Term], tuple[Term, Term]]) -> Value:
    """`taps(axis, length, count)` gives the pixels that make up each new one, and their weights, as [count, taps]."""
    image = Term(b, x).real()
    for axis, length, count in _axes(b, x, size):
        pixels, weights = taps(axis, length, count)
        picked = image.take(pixels.to(INT32).clip(0, length - 1), axis)
        image = (picked * weights.with_axes(*range(2, 5 - axis))).reduce("sum", axis + 1)
    return image.value


def _cubic(distance: Term, a: float = -0.5) -> Term:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * a
    return (distance < 1).choose(near, (distance < 2).choose(far, 0))


def _normalized(weights: Term) -> Term:
    total = weights.reduce("sum", 1, keep_dims=True)
    return weights / (abs(total) < _NEGLIGIBLE).choose(1, total)


@tf.lowering("ResizeBicubic", shape=_resized_shape)
def _resize_bicubic(b: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    def taps(_: int, length: Term, count: Term) -> tuple[Term, Term]:
        places, step = count.indices().real().with_axes(1), _step(length, count, align_corners)
        places = (places + 0.5) * step - 0.5 if half_pixel_centers else places * step
        around = [-1.0, 0.0, 1.0, 2.0]
        pixels = places.floor() + around
        distances = abs(((places - places.floor()) * _CUBIC_TABLE_SIZE).round_to_even() / _CUBIC_TABLE_SIZE - around)
        if not half_pixel_centers:
            return pixels, _cubic(distances, -0.75)
        return pixels, _normalized(((pixels >= 0) & (pixels < length.real())).choose(_cubic(distances), 0))

    return _resample(b, x, size, taps)


@tf.lowering("ResizeArea", shape=_resized_shape)
def _resize_area(b: Builder, x: Value, size: Value, *, align_corners: bool) -> Value:
    def taps(_: int, length: Term, count: Term) -> tuple[Term, Term]:
        places, step = count.indices().real().with_axes(1), _step(length, count, align_corners)
        start, end = places * step, (places + 1) * step
        pixels = start.floor() + (step.ceil() + 1).indices().real()
        shares = ((pixels + 1).at_most(end) - pixels.at_least(start)).at_least(0) / step
        return pixels, ((pixels < start) & (pixels + 1 > end)).choose(1, shares)  # `end - start` has lost digits

    return _resample(b, x, size, taps)


def _lanczos(radius: int) -> tuple[float, Callable[[Term], Term]]:
    def weigh(distance: Term) -> Term:
        angle = distance.at_least(1e-3) * math.pi
        wave = radius * angle.sin() * (angle / radius).sin() / (angle * angle)
        return (distance > radius).choose(0, (distance > 1e-3).choose(wave, 1))

    return radius, weigh


def _mitchell(distance: Term) -> Term:
    near = (7 / 6 * distance - 2) * distance * distance + 8 / 9
    far = ((-7 / 18 * distance + 2) * distance - 10 / 3) * distance + 16 / 9
    return (distance < 1).choose(near, (distance < 2).choose(far, 0))


_FILTERS: dict[str, tuple[float, Callable[[Term], Term]]] = {  # the radius, and the weight at a distance
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "gaussian": (1.5, lambda distance: (distance < 1.5).choose((distance * distance * -2).exp(), 0)),
    "box": (1, lambda distance: ((distance < 0.5).real() + (distance <= 0.5).real()) * 0.5),
    "triangle": (1, lambda distance: (1 - distance).at_least(0)),
    "keyscubic": (2, _cubic),
    "mitchellcubic": (2, _mitchell),
}


@tf.lowering("ScaleAndTranslate", shape=lambda x, size, *_: _resized_shape(x, size))
def _scale_and_translate(
    b: Builder, x: Value, size: Value, scale: Value, translation: Value, *, kernel_type: str, antialias: bool
) -> Value:
    if kernel_type.lower() not in _FILTERS:
        raise Unsupported(f"its kernel must be one of {', '.join(_FILTERS)}")
    radius, weigh = _FILTERS[kernel_type.lower()]

    def taps(axis: int, length: Term, count: Term) -> tuple[Term, Term]:
        step = 1 / Term(b, scale).take(axis - 1)
        places = (count.indices().real().with_axes(1) + 0.5) * step - step * Term(b, translation).take(axis - 1)
        widening = step.at_least(1) if antialias else Term(b, 1.0)
        reach, end = widening * radius, length.real()
        tap_count = (reach.ceil() * 2 + 1).at_most(end)
        pixels = (places - reach - 0.5).ceil().clip(0, end - 1) + tap_count.indices().real()
        weights = weigh(abs((pixels + 0.5 - places) * (1 / widening)))
        return pixels, _normalized(((pixels < end) & (places >= 0) & (places <= end)).choose(weights, 0))

    return _resample(b, x, size, taps)


on_micro(RESIZE_BILINEAR, bits=(8,), constants=("size",))
on_micro(RESIZE_NEAREST_NEIGHBOR, dtypes=FLOAT_INT8_INT16, constants=("size",))
