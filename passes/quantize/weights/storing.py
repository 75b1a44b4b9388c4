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
from .balancing import Balance, balance, measure
from .inputs import Inputs, guessed
from .uses import Layer, as_rows

_CAUTION, _TIED_CAUTION = 0.01, 0.3  # lookups see each weight's own error, which compensation raises
_LARGEST_WEIGHT = 1e15


class Stored(NamedTuple):
    grid: Grid
    levels: Constant
    scales: Array  # [rows, blocks]
    balance: Balance
    correction: Array | None = None  # to add to the bias


def store(layer: Layer, grid: Grid, inputs: Inputs | None) -> Stored | None:
    """None for weights that are not finite. Without data, the levels are computed only as the file is written."""
    weights = as_rows(layer.constant.load(), layer.axis)
    columns, peaks = measure(weights)
    if not peaks.max() < _LARGEST_WEIGHT:
        return None
    if grid.block_size and not _suit_block_scales(peaks):
        grid = Grid(8)
    if inputs is None and layer.is_matrix and layer.products:
        inputs = guessed(layer, columns.sizes)
    factors, common_row, shift = balanced = balance(layer, grid.bits, columns, inputs)
    inputs = inputs and inputs.for_layer(layer)
    width = padded_depth(layer, grid)
    matrix, padding = Matrix(weights, width, factors, common_row), (0, width - layer.depth)
    gains = np.ones(layer.depth, np.float32) if factors is None else factors
    scales = least_error_scales(matrix, grid, inputs and np.pad(np.square(inputs.spread * gains), padding))

    dtype, axis = (INT4 if grid.bits == 4 else INT8), layer.axis
    shape = (len(weights), width) if grid.bits == 4 else layer.constant.shape

    def laid_out(levels: Array) -> Array:
        return np.moveaxis(levels.reshape(shape[axis], *shape[:axis], *shape[axis + 1 :]), 0, axis)

    def rounded(array: Array) -> Array:
        return laid_out(round_to_nearest(Matrix(as_rows(array, axis), width, factors, common_row), grid, scales))

    if inputs is None or inputs.rows is None:
        return Stored(grid, Constant.derived(dtype, shape, rounded, layer.constant), scales, balanced)
    covariance = inputs.covariance(gains, width, _TIED_CAUTION if layer.has_lookups else _CAUTION)
    if covariance is None:
        levels = round_to_nearest(matrix, grid, scales)
    else:
        levels = round_with_compensation(matrix, grid, scales, covariance)
    correction = None
    if shift is not None:
        correction = weights @ shift
    elif inputs.mean is not None:
        correction = mean_errors(matrix, scales, levels, np.pad(inputs.mean * gains, padding))
    return Stored(grid, Constant(dtype, shape, laid_out(levels)), scales, balanced, correction)


def padded_depth(layer: Layer, grid: Grid) -> int:
    """A row is whole blocks or, for XNNPACK, whole bytes."""
    step = grid.block_size or (2 if grid.bits == 4 else 1)
    return -(-layer.depth // step) * step


def _suit_block_scales(peaks: Array) -> bool:
    return bool(np.median(peaks) > 256 * SMALLEST_BLOCK_SCALE and peaks.max() < LARGEST_BLOCK_SCALE)
