"""Bands and diagonals. They select and never multiply by a mask, which would turn infinities into NaNs."""

from __future__ import annotations

from typing import NamedTuple

from ..errors import ShapeError, Unsupported
from ..ir import Builder, Value, tf
from ..ir.dims import is_nonnegative
from ..ir.types import INT32
from .common import known_dims, known_ints, same_shape
from .sizes import Size, element, reshape, size_of, size_product, sizes_of

_BEYOND_ANY_MATRIX = 1 << 30


class _Band(NamedTuple):
    """The diagonals from `low` to `high`, where 0 is the main one and 1 is above it.

    Packed, they are rows of one length, the highest first. `align` tells to which side the shorter ones keep:
    first those above the main diagonal, then those below.
    """

    low: int = 0
    high: int = 0
    align: str = "LEFT_LEFT"

    @classmethod
    def of(cls, k: Value | None, align: str) -> _Band:
        offsets = (0,) if k is None else known_ints(k, "diagonals")
        if len(offsets) not in (1, 2) or offsets[0] > offsets[-1]:
            raise ShapeError(f"{list(offsets)} is not a range of diagonals")
        return cls(offsets[0], offsets[-1], align)

    @property
    def packed_rank(self) -> int:
        return 1 if self.low == self.high else 2

    def longest(self, b: Builder, rows: Size, columns: Size) -> Value:
        return _length(b, b.constant(min(max(self.low, 0), self.high)), rows, columns)

    def indent(self, b: Builder, diagonals: Value, rows: Size, columns: Size) -> Value:
        """Where each of these diagonals starts in its packed row."""
        above, below = (side == "RIGHT" and self.low != self.high for side in self.align.split("_"))
        if not (above or below):
            return b.constant(0)
        slack = b.sub(self.longest(b, rows, columns), _length(b, diagonals, rows, columns))
        return b.select_v2(b.greater(diagonals, 0), slack if above else 0, slack if below else 0)


def _length(b: Builder, diagonals: Value, rows: Size, columns: Size) -> Value:
    return b.minimum(b.add(rows, b.minimum(diagonals, 0)), b.sub(columns, b.maximum(diagonals, 0)))


def _matrix_sizes(b: Builder, x: Value) -> tuple[Size, Size]:
    if x.rank < 2:
        raise ShapeError(f"its operand has rank {x.rank}, and is no matrix")
    return size_of(b, x, -2), size_of(b, x, -1)


def _grid(b: Builder, rows: Size, columns: Size) -> tuple[Value, Value]:
    """The row and the column of each element, shaped to broadcast."""
    return b.expand_dims(b.range(0, rows, 1), 1), b.range(0, columns, 1)


def _merge_last(b: Builder, x: Value, count: int) -> Value:
    sizes = sizes_of(b, x)
    return x if count == 1 else reshape(b, x, [*sizes[:-count], size_product(b, sizes[-count:])])


def _write_band(b: Builder, packed: Value, band: _Band, rows: Size, columns: Size, background: object) -> Value:
    row, column = _grid(b, rows, columns)
    diagonals = b.sub(column, row)
    inside = b.logical_and(b.greater_equal(diagonals, band.low), b.less_equal(diagonals, band.high))
    starts = b.add(b.mul(b.sub(band.high, diagonals), size_of(b, packed, -1)), band.indent(b, diagonals, rows, columns))
    positions = b.select_v2(inside, b.add(starts, b.minimum(row, column)), 0)
    flat = _merge_last(b, packed, band.packed_rank)
    return b.select_v2(inside, b.gather(flat, positions, axis=flat.rank - 1), background)


def _read_band(b: Builder, x: Value, band: _Band, padding: object) -> Value:
    rows, columns = _matrix_sizes(b, x)
    is_single = band.low == band.high
    diagonals = b.constant(band.low) if is_single else b.expand_dims(b.range(band.high, band.low - 1, -1), 1)
    steps = b.sub(b.range(0, band.longest(b, rows, columns), 1), band.indent(b, diagonals, rows, columns))
    starts = b.sub(b.maximum(diagonals, 0), b.mul(b.minimum(diagonals, 0), columns))
    positions = b.add(starts, b.mul(steps, b.add(columns, 1)))
    flat = _merge_last(b, x, 2)
    if is_single:
        return b.gather(flat, positions, axis=flat.rank - 1)
    inside = b.logical_and(b.greater_equal(steps, 0), b.less(steps, _length(b, diagonals, rows, columns)))
    return b.select_v2(inside, b.gather(flat, b.select_v2(inside, positions, 0), axis=flat.rank - 1), padding)


def main_diagonal(b: Builder, x: Value) -> Value:
    return _read_band(b, x, _Band(), 0)


def diagonal_matrix(b: Builder, diagonal: Value, background: object = 0) -> Value:
    """A square matrix for each vector along the last axis."""
    size = size_of(b, diagonal, -1)
    return b.select_v2(b.equal(*_grid(b, size, size)), b.expand_dims(diagonal, diagonal.rank), background)


def _given_size(b: Builder, size: Value) -> Size | None:
    """A size that the model may leave to us with -1."""
    [dim] = known_dims(size, "size", 1)
    if dim != -1 and not is_nonnegative(dim):
        raise Unsupported("its numbers of rows and columns must be constant, or sizes of tensors")
    return None if dim == -1 else element(b, b.reshape(size, [1]), 0)


@tf.lowering("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3", "BatchMatrixDiag")
def _matrix_diag(b: Builder, packed: Value, *options: Value, align: str = "LEFT_LEFT") -> Value:
    band = _Band.of(options[0] if options else None, align)
    rows, columns = [_given_size(b, size) for size in options[1:3]] or (None, None)
    padding = options[3] if options else 0
    if packed.rank < band.packed_rank:
        raise ShapeError(f"its diagonals have rank {packed.rank}")
    below, above = -min(band.high, 0), max(band.low, 0)
    if rows is None and columns is None:
        if band.low == band.high == 0:
            return diagonal_matrix(b, packed, padding)
        below = above = max(below, above)
    length = size_of(b, packed, -1)
    rows = b.add(length, below) if rows is None else rows
    columns = b.add(length, above) if columns is None else columns
    return _write_band(b, packed, band, rows, columns, padding)


@tf.lowering("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", "BatchMatrixSetDiag", shape=same_shape)
def _matrix_set_diag(b: Builder, x: Value, packed: Value, k: Value | None = None, *, align: str = "LEFT_LEFT") -> Value:
    band, sizes = _Band.of(k, align), _matrix_sizes(b, x)
    if packed.rank != x.rank - 2 + band.packed_rank:
        raise ShapeError(f"its diagonals have rank {packed.rank}")
    if band.low == band.high == 0 and x.shape[-2] == x.shape[-1]:
        return diagonal_matrix(b, packed, x)
    return _write_band(b, packed, band, *sizes, x)


@tf.lowering("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", "BatchMatrixDiagPart")
def _matrix_diag_part(
    b: Builder, x: Value, k: Value | None = None, padding: Value | None = None, *, align: str = "LEFT_LEFT"
) -> Value:
    return _read_band(b, x, _Band.of(k, align), padding)


@tf.lowering("Diag")
def _diag(b: Builder, diagonal: Value) -> Value:
    return reshape(b, diagonal_matrix(b, b.reshape(diagonal, [-1])), 2 * sizes_of(b, diagonal))


@tf.lowering("DiagPart")
def _diag_part(b: Builder, x: Value) -> Value:
    sizes = sizes_of(b, x)[: x.rank // 2]
    return reshape(b, main_diagonal(b, reshape(b, x, 2 * [size_product(b, sizes)])), sizes)


@tf.lowering("MatrixBandPart", "BatchMatrixBandPart", shape=same_shape)
def _matrix_band_part(b: Builder, x: Value, lower: Value, upper: Value) -> Value:
    row, column = _grid(b, *_matrix_sizes(b, x))
    mask = None
    for count, far, near in ((lower, row, column), (upper, column, row)):
        reach = b.cast(b.select_v2(b.less(count, 0), _BEYOND_ANY_MATRIX, count), dtype=INT32)
        if reach.ints() != (_BEYOND_ANY_MATRIX,):
            is_near = b.less_equal(far, near if reach.ints() == (0,) else b.add(near, reach))
            mask = is_near if mask is None else b.logical_and(mask, is_near)
    return x if mask is None else b.select_v2(mask, x, 0)


@tf.lowering("Cross", shape=same_shape)
def _cross(b: Builder, x: Value, y: Value) -> Value:
    def turned(vectors: Value) -> Value:
        return b.gather(vectors, [1, 2, 0], axis=vectors.rank - 1)

    return turned(b.sub(b.mul(x, turned(y)), b.mul(turned(x), y)))
