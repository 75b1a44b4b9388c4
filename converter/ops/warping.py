"""Sampling images at positions that are data: crops and projective transforms."""

from __future__ import annotations

from collections.abc import Callable

from ..errors import Unsupported
from ..ir import Builder, Shape, Value, tf
from ..ir.types import INT32
from .common import known_dims, shape_of_rank
from .slicing import subscript_axis
from .terms import Term, elements


def _reader(images: Term, which: Term) -> Callable[[Term, Term], Term]:
    """A function that reads the pixels at whole rows and columns of the images `which`, clamped to their edges."""
    batch, height, width, channels = images.sizes
    pixels = images.reshape(batch * height * width, channels)
    first_rows = which.with_axes(1, 2) * height

    def index(place: Term, length: Term) -> Term:
        return place.to(INT32).clip(0, length - 1)  # clamped as an integer, so that not even NaN leads outside

    return lambda row, column: pixels.take((first_rows + index(row, height)) * width + index(column, width)).real()


def _interpolate(read: Callable[[Term, Term], Term], rows: Term, columns: Term, method: str) -> Term:
    if method.lower() == "nearest":
        return read(rows.round_away(), columns.round_away())
    if method.lower() != "bilinear":
        raise Unsupported("its interpolation must be nearest or bilinear")

    def blend(places: Term, at: Callable[[Term], Term]) -> Term:
        below = places.floor()
        first = at(below)
        return first + (at(below + 1) - first) * (places - below).with_axes(3)

    return blend(rows, lambda row: blend(columns, lambda column: read(row, column)))


def _is_inside(places: Term, length: Term) -> Term:
    return (places >= 0) & (places <= (length - 1).real())


def _columns(b: Builder, matrix: Value, count: int) -> list[Term]:
    """Each shaped to broadcast over [row of the matrix, height, width]."""
    shape_of_rank(matrix, 2)
    stacked = b.expand_dims(matrix, 2)
    return [Term(b, subscript_axis(b, stacked, 1, slice(index, index + 1))) for index in range(count)]


def _crops_shape(images: Value, boxes: Value, _: Value, size: Value) -> Shape:
    return (shape_of_rank(boxes, 2)[0], *known_dims(size, "crop size", 2), shape_of_rank(images, 4)[3])


@tf.lowering("CropAndResize", shape=_crops_shape)
def _crop_and_resize(
    b: Builder, images: Value, boxes: Value, which: Value, size: Value, *, method: str, extrapolation_value: float
) -> Value:
    def places(start: Term, end: Term, length: Term, count: Term, *other_axes: int) -> Term:
        """In TensorFlow's order of operations: rounding decides whether the last sample is inside the image."""
        last = (length - 1).real()
        step = (end - start) * last / (count - 1).at_least(1).real()
        spaced = start * last + count.indices().real().with_axes(*other_axes) * step
        if isinstance(count.size, int) and count.size > 1:
            return spaced
        return (count > 1).choose(spaced, 0.5 * (start + end) * last)

    top, left, bottom, right = _columns(b, boxes, 4)
    _, height, width, _ = Term(b, images).sizes
    row_count, column_count = elements(b, size, 2)
    rows, columns = places(top, bottom, height, row_count, 0, 2), places(left, right, width, column_count, 0, 1)
    crops = _interpolate(_reader(Term(b, images), Term(b, which)), rows, columns, method)
    is_inside = _is_inside(rows, height) & _is_inside(columns, width)
    return is_inside.with_axes(3).choose(crops, extrapolation_value).value


def _brought_inside(places: Term, length: Term, fill_mode: str) -> Term:
    if fill_mode == "CONSTANT":
        return places
    if fill_mode == "REFLECT":
        within_two = places - (places / (2 * length)).floor() * (2 * length)
        places = (within_two >= length).choose(2 * length - within_two - 1, within_two)
    elif fill_mode == "WRAP":
        turns = (abs(places) / (length - 1).at_least(1)).floor()
        places = (places < 0).choose(
            places + length * (turns + 1), (places > length - 1).choose(places - length * turns, places)
        )
    elif fill_mode != "NEAREST":
        raise Unsupported(f"the fill mode {fill_mode} is not supported")
    return places.clip(0, length - 1)


@tf.lowering(
    "ImageProjectiveTransformV2", "ImageProjectiveTransformV3",
    shape=lambda images, _, size, *__: (shape_of_rank(images, 4)[0], *known_dims(size, "size", 2), images.shape[3]),
)  # fmt: skip
def _projective_transform(
    b: Builder, images: Value, transforms: Value, size: Value, *fill_value: Value, interpolation: str, fill_mode: str
) -> Value:
    batch, height, width, _ = Term(b, images).sizes
    fill = Term(b, fill_value[0] if fill_value else 0.0).to(images.dtype).real()
    row_count, column_count = elements(b, size, 2)
    y, x = row_count.indices().real().with_axes(0, 2), column_count.indices().real().with_axes(0, 1)
    a0, a1, a2, b0, b1, b2, c0, c1 = _columns(b, transforms, 8)
    depth = c0 * x + c1 * y + 1
    is_at_infinity = depth.equals(0)
    depth = is_at_infinity.choose(1, depth)
    columns = _brought_inside((a0 * x + a1 * y + a2) / depth, width.real(), fill_mode)
    rows = _brought_inside((b0 * x + b1 * y + b2) / depth, height.real(), fill_mode)
    read = _reader(Term(b, images), batch.indices())

    def read_or_fill(row: Term, column: Term) -> Term:
        return (_is_inside(row, height) & _is_inside(column, width)).with_axes(3).choose(read(row, column), fill)

    warped = _interpolate(read_or_fill if fill_mode == "CONSTANT" else read, rows, columns, interpolation)
    return is_at_infinity.with_axes(3).choose(fill, warped).to(images.dtype).value
