"""Rounding a matrix of weights to integer levels. Its rows are output channels, and its columns meet the input."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...converter.ir import Array

_SLAB = 1 << 16  # elements that are worked on at a time: they stay in cache, and no temporary is a whole tensor
_COMPENSATED_SLAB = 1 << 22
_PANEL, _STRIP = 128, 16  # columns whose errors are passed on by one product

_SMALLEST_SCALE = np.float32(1e-30)  # kernels refuse one that is zero or subnormal
SMALLEST_BLOCK_SCALE, LARGEST_BLOCK_SCALE = 2.0**-24, 65280.0

# Scales to try, as multiples of the one that just covers the weights. Harder clipping would lower a block's own
# error a little, but it shrinks every output the same way, and that adds up over layers.
_INT4_RATIOS = np.linspace(0.95, 1.15, 6, dtype=np.float32)
_INT4_ROW_RATIOS = np.linspace(0.4, 1, 13, dtype=np.float32)
_INT8_RATIOS = np.linspace(0.99, 1.08, 19, dtype=np.float32)
_LONGEST_INT8_SEARCH = 128  # in a longer row, lucky and unlucky roundings cancel, and clipping gains nothing


class Grid(NamedTuple):
    """Symmetric levels, with a scale for the tensor, for each row, or for each block of a row."""

    bits: int
    per_tensor: bool = False
    block_size: int = 0

    @property
    def levels(self) -> tuple[int, int]:
        """LiteRT's int8 kernels overflow on -128."""
        return (-8, 7) if self.bits == 4 else (-127, 127)


class Matrix(NamedTuple):
    """`(weights - common_row) / divisors`, with zeros up to `width` columns. Only a slab of it exists at a time."""

    weights: Array
    width: int
    divisors: Array | None = None
    common_row: Array | None = None

    def slabs(self, elements: int = _SLAB) -> Iterator[tuple[slice, Array]]:
        count, depth = self.weights.shape
        step = max(elements // self.width, 16)
        for start in range(0, count, step):
            rows = slice(start, start + step)
            slab = np.zeros((len(self.weights[rows]), self.width), np.float32)
            slab[:, :depth] = self.weights[rows]
            if self.common_row is not None:
                slab[:, :depth] -= self.common_row
            if self.divisors is not None:
                slab[:, :depth] /= self.divisors
            yield rows, slab


def least_error_scales(matrix: Matrix, grid: Grid, importance: Array | None = None) -> Array:
    """[rows, blocks]. `importance` weighs each column's squared error: it is the mean square of its input."""
    length = grid.block_size or matrix.width
    if grid.bits == 4:
        ratios = _INT4_RATIOS if grid.block_size else _INT4_ROW_RATIOS
    else:
        ratios = _INT8_RATIOS if length <= _LONGEST_INT8_SEARCH else np.ones(1, np.float32)
    weighing = np.ones(matrix.width, np.float32) if importance is None else importance / importance.max()
    weighing = weighing.reshape(-1, length)
    scales = np.empty((len(matrix.weights), len(weighing)), np.float32)
    for rows, slab in matrix.slabs():
        blocks = slab.reshape(len(slab), -1, length)
        if grid.per_tensor or len(ratios) == 1:
            scales[rows] = _storable(_covering(blocks, grid), grid)
        else:
            candidates = _storable(ratios[:, None, None] * _covering(blocks, grid), grid)
            errors = np.stack([_errors(blocks, each, grid, weighing) for each in candidates])
            scales[rows] = np.take_along_axis(candidates, errors.argmin(0)[None], 0)[0]
    return np.full_like(scales, scales.max()) if grid.per_tensor else scales


def _covering(blocks: Array, grid: Grid) -> Array:
    low, high = grid.levels
    return (np.abs(blocks) / high if low == -high else np.maximum(blocks / high, blocks / low)).max(-1)


def _storable(scales: Array, grid: Grid) -> Array:
    """The file holds a block's scale as float16, and XNNPACK cuts that to bfloat16, so it must be exact in both."""
    if not grid.block_size:
        return np.maximum(scales, _SMALLEST_SCALE)
    bits = scales.clip(SMALLEST_BLOCK_SCALE, LARGEST_BLOCK_SCALE).view(np.uint32)
    return ((bits + 0x8000) & 0xFFFF0000).view(np.float32).astype(np.float16).astype(np.float32)


def _errors(blocks: Array, scales: Array, grid: Grid, weighing: Array) -> Array:
    exact = blocks / scales[..., None]
    error = np.rint(exact)
    error.clip(*grid.levels, out=error)
    error -= exact
    error *= error
    return np.einsum("rbk,bk->rb", error, weighing) * np.square(scales, dtype=np.float64)


def round_to_nearest(matrix: Matrix, grid: Grid, scales: Array) -> Array:
    levels = np.empty((len(matrix.weights), matrix.width), np.int8)
    for rows, slab in matrix.slabs():
        blocks = slab.reshape(*scales[rows].shape, -1)
        blocks /= scales[rows, :, None]
        levels[rows] = np.rint(slab, out=slab).clip(*grid.levels, out=slab)
    return levels


def round_with_compensation(matrix: Matrix, grid: Grid, scales: Array, covariance: Array) -> Array:
    """Round column by column, moving each error onto later columns whose inputs go with this one's.

    This is Babai's nearest plane in the metric of the inputs' `covariance`, which must be positive definite; GPTQ
    gives the same levels. The columns with the strongest inputs go first, while most are left to make up for them.
    """
    order = np.argsort(-covariance.diagonal(), kind="stable")
    backwards = order[::-1]
    factor = np.linalg.cholesky(covariance[np.ix_(backwards, backwards)])
    shares = np.ascontiguousarray((factor / factor.diagonal())[::-1, ::-1].T, np.float32)  # [later, earlier]
    block_of = order // (grid.block_size or matrix.width)
    levels = np.empty((len(matrix.weights), matrix.width), np.int8)
    for rows, slab in matrix.slabs(_COMPENSATED_SLAB):
        columns = _round_columns(slab.T[order], scales[rows].T[block_of], shares, grid)
        levels[rows] = columns[np.argsort(order)].T
    return levels


def _round_columns(columns: Array, steps: Array, shares: Array, grid: Grid) -> Array:
    """Each of `columns` is overwritten by its error once it is rounded."""
    low, high = grid.levels
    levels = np.empty(columns.shape, np.int8)
    for panel in range(0, len(columns), _PANEL):
        own = slice(panel, panel + _PANEL)
        aims = columns[own] + shares[own, :panel] @ columns[:panel]
        for strip in range(panel, panel + len(aims), _STRIP):
            own, within = slice(strip, strip + _STRIP), slice(strip - panel, strip - panel + _STRIP)
            aims[within] += shares[own, panel:strip] @ columns[panel:strip]
            for index, aim in enumerate(aims[within], strip):
                aim += shares[index, strip:index] @ columns[strip:index]
                levels[index] = rounded = np.minimum(np.maximum(np.rint(aim / steps[index]), low), high)
                columns[index] -= rounded * steps[index]
    return levels


def mean_errors(matrix: Matrix, scales: Array, levels: Array, mean_input: Array) -> Array:
    """What rounding takes from each output in the mean, which the bias can give back."""
    errors = np.empty(len(levels), np.float32)
    for rows, slab in matrix.slabs():
        rounded = levels[rows].reshape(*scales[rows].shape, -1) * scales[rows, :, None]
        errors[rows] = (slab - rounded.reshape(slab.shape)) @ mean_input
    return errors
