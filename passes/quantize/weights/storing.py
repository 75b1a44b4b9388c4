"""From a layer's float weights to its integers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ....converter.ir import Array, Constant
from ....converter.ir.types import INT4, INT8
from ..rounding import (
    LARGEST_BLOCK_SCALE,
    SMALLEST_BLOCK_SCALE,
    Grid,
    Matrix,
    least_error_scales,
    mean_errors,
    round_to_nearest,
    round_with_compensation,
)
from .inputs import Inputs, guessed
from .uses import Layer, as_rows

_WORTH_AN_OP = 1.15  # the factor by which balancing must cut the expected squared error
_UNEVEN_TABLE = 8  # the ratio of a table's largest column to its smallest, above which they are evened out
_CAUTION, _TIED_CAUTION = 0.01, 0.3  # lookups see each weight's own error, which compensation raises
_LARGEST_WEIGHT = 1e15


class Stored(NamedTuple):
    """weights = levels * scales * factors. A product computes `(x - shift) * factors` first, and adds `correction`."""

    grid: Grid
    levels: Constant
    scales: Array  # [rows, blocks]
    factors: Array | None = None
    shift: Array | None = None
    correction: Array | None = None


def store(layer: Layer, grid: Grid, inputs: Inputs | None) -> Stored | None:
    """None for weights that are not finite. Without data, the levels are computed only as the file is written."""
    weights = as_rows(layer.constant.load(), layer.axis)
    sizes, peaks = _measure(weights)
    if not peaks.max() < _LARGEST_WEIGHT:
        return None
    if grid.block_size and not _suit_block_scales(peaks):
        grid = Grid(8)
    if inputs is None and layer.is_matrix and layer.products:
        inputs = guessed(layer, sizes)
    is_tied = any(use.is_lookup for use in layer.uses)
    if inputs and is_tied:  # lookups need every column, however little the product does
        inputs = inputs._replace(spread=np.hypot(inputs.spread, np.median(inputs.spread)))
    factors, shift = _balance(layer, grid, sizes, inputs)
    width = padded_depth(layer, grid)
    matrix, padding = Matrix(weights, width, factors), (0, width - layer.depth)
    gains = np.ones_like(sizes) if factors is None else factors
    scales = least_error_scales(matrix, grid, inputs and np.pad(np.square(inputs.spread * gains), padding))

    dtype, axis = (INT4 if grid.bits == 4 else INT8), layer.axis
    shape = (len(weights), width) if grid.bits == 4 else layer.constant.shape

    def laid_out(levels: Array) -> Array:
        return np.moveaxis(levels.reshape(shape[axis], *shape[:axis], *shape[axis + 1 :]), 0, axis)

    def rounded(array: Array) -> Array:
        return laid_out(round_to_nearest(Matrix(as_rows(array, axis), width, factors), grid, scales))

    if inputs is None or inputs.rows is None:
        return Stored(grid, Constant.derived(dtype, shape, rounded, layer.constant), scales, factors)
    covariance = inputs.covariance(gains, width, _TIED_CAUTION if is_tied else _CAUTION)
    if covariance is None:
        levels = round_to_nearest(matrix, grid, scales)
    else:
        levels = round_with_compensation(matrix, grid, scales, covariance)
    correction = None
    if shift is not None:
        correction = weights @ shift
    elif inputs.mean is not None:
        correction = mean_errors(matrix, scales, levels, np.pad(inputs.mean * gains, padding))
    return Stored(grid, Constant(dtype, shape, laid_out(levels)), scales, factors, shift, correction)


def padded_depth(layer: Layer, grid: Grid) -> int:
    """A row is whole blocks or, for XNNPACK, whole bytes."""
    step = grid.block_size or (2 if grid.bits == 4 else 1)
    return -(-layer.depth // step) * step


def _measure(weights: Array) -> tuple[Array, Array]:
    """Each column's root mean square, or a typical one for a column of zeros, and each row's largest magnitude."""
    squares, peaks = np.zeros(weights.shape[1]), np.empty(len(weights), np.float32)
    with np.errstate(all="ignore"):
        for rows, slab in Matrix(weights, weights.shape[1]).slabs():
            squares += np.einsum("rk,rk->k", slab, slab)
            peaks[rows] = np.abs(slab, out=slab).max(1)
        sizes = np.sqrt(squares / len(weights))
        is_live = sizes > 1e-8 * sizes.max() + 1e-20
    return np.where(is_live, sizes, np.median(sizes[is_live]) if is_live.any() else 1).astype(np.float32), peaks


def _suit_block_scales(peaks: Array) -> bool:
    return bool(np.median(peaks) > 256 * SMALLEST_BLOCK_SCALE and peaks.max() < LARGEST_BLOCK_SCALE)


def _balance(layer: Layer, grid: Grid, sizes: Array, inputs: Inputs | None) -> tuple[Array | None, Array | None]:
    """A factor for each column, to move from the weights to the input, and a shift to take off the input.

    The rounding errors of the weights, and of an input that the kernel quantizes, both grow as
    |input * factors|^2 * |weights / factors|^2. That is least where the two are alike in each column.
    """
    if not layer.is_matrix:
        return None, None
    if inputs is None:
        return (sizes / sizes.max() if sizes.max() > _UNEVEN_TABLE * sizes.min() else None), None
    if grid.bits == 8 and len(layer.constant.shape) > 2:  # on an image, one more op costs more than 8 bits lose
        return None, None
    sizes, spread = sizes.astype(np.float64), inputs.spread.astype(np.float64)
    best = np.sqrt(sizes / spread)
    likely = [spread] if inputs.rows is not None else [spread, 1 / sizes]  # small weights may hide large inputs
    pays = any(_error(each, sizes) > _WORTH_AN_OP * _error(each * best, sizes / best) for each in likely)
    factors = (best / np.median(best)).astype(np.float32) if pays else None
    if inputs.mean is None or layer.setting.mode == "weight-int8":
        return factors, None
    signal, offset = (np.square(each if factors is None else each * factors).sum() for each in (spread, inputs.mean))
    return factors, inputs.mean if signal + offset > _WORTH_AN_OP * signal else None


def _error(spread: Array, sizes: Array) -> float:
    return (spread @ spread) * (sizes @ sizes)
