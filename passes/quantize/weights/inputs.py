"""What a layer's input is like: measured on calibration data, or else guessed from the ops in front of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ....converter.ir import Array, Builder, Module, Op, OpDef, Value, tfl
from ...context import Context
from ...optimize.matching import RESHAPES, is_normalized
from .uses import Layer, known_floats

_ROWS = 4096  # of each layer's input
_BYTES_AT_ONCE = 3 << 28  # of rows; a model that needs more runs on the samples again
_FEWEST_ROWS = 8
_DEEPEST_COVARIANCE = 8192


class Inputs(NamedTuple):
    """By column. The mean is set only where it is measured, and where a bias can stand in for it."""

    spread: Array  # the root mean square, about the mean if there is one
    mean: Array | None = None
    rows: Array | None = None  # measured, less the mean

    def for_layer(self, layer: Layer) -> Inputs:
        """The lookups in a tied table need every column, however little the product does."""
        return self._replace(spread=np.hypot(self.spread, np.median(self.spread))) if layer.has_lookups else self

    def covariance(self, factors: Array, width: int, caution: float) -> Array | None:
        """Of the input times `factors`, padded to `width`. The fewer the rows, the less its correlations count."""
        if self.rows is None or width > _DEEPEST_COVARIANCE:
            return None
        count, depth = self.rows.shape
        standard = self.rows / self.spread
        spread = np.pad((self.spread * factors).astype(np.float64), (0, width - depth), "minimum")
        covariance = np.pad(standard.T @ standard, (0, width - depth)) / np.float64(count)
        covariance[np.diag_indices(width)] += caution + 0.25 * depth / count
        covariance *= spread
        covariance *= spread[:, None]
        return covariance


def as_matrix_input(op: Op) -> Value:
    """A product's input with its columns last. FULLY_CONNECTED may have been left to flatten it."""
    depth = op.operands[1].shape[-1]
    if op.data.shape[-1:] == (depth,) or op.attrs["keep_num_dims"]:
        return op.data
    return Builder.in_front_of(op).reshape(op.data, [-1, depth])


def measured(module: Module, layers: Sequence[Layer], context: Context) -> Iterator[tuple[Layer, Inputs | None]]:
    """Each layer in turn. The caller may quantize it at once, and later ones then see the inputs that they will get."""
    if context.samples is None:
        yield from ((layer, None) for layer in layers)
        return
    from ..calibration import calibrate

    for batch in _batches(layers):
        watched = [[as_matrix_input(op) for op in layer.products if layer.is_matrix] for layer in batch]
        values = [value for each in watched for value in each]
        rows = max(_ROWS // max(1, *map(len, watched)), _FEWEST_ROWS * 64)
        seen = calibrate(module, context.samples, values, context.observer.advanced, rows=rows) if values else {}
        for layer, own in zip(batch, watched, strict=True):
            parts = [seen[value].rows for value in own if value in seen and seen[value].rows.shape[1] == layer.depth]
            yield layer, _of_rows(np.concatenate(parts), _can_change_biases(layer)) if parts else None


def _batches(layers: Sequence[Layer]) -> Iterator[list[Layer]]:
    batch, size = [], 0
    for layer in layers:
        needed = 4 * _ROWS * layer.depth if layer.is_matrix and layer.products else 0
        if batch and needed and size + needed > _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append(layer)
        size += needed
    if batch:
        yield batch


def _can_change_biases(layer: Layer) -> bool:
    return all(known_floats(bias) for op in layer.products for bias in op.operands[2:])


def _of_rows(rows: Array, is_centred: bool) -> Inputs | None:
    if len(rows) < _FEWEST_ROWS or not np.abs(rows).max() < 1e15:
        return None
    mean = rows.mean(0) if is_centred else None
    centred = rows if mean is None else rows - mean
    squares = np.einsum("rk,rk->k", centred, centred) / len(rows)
    # A column that the samples left silent, or nearly constant, need not stay so.
    doubt = np.sqrt(squares).mean() ** 2 * (0.02 + 4 / len(rows))
    if mean is not None:
        doubt = doubt + mean**2 * (1e-3 + 1 / len(rows))
    spread = np.sqrt(squares + doubt)
    return Inputs(spread, mean, centred) if spread.min() > 1e-15 else None


def guessed(layer: Layer, column_sizes: Array) -> Inputs:
    """Training leaves small weights on large inputs, and a normalization's gain and offset show in its output."""
    x = layer.products[0].data
    while x.op and x.op.definition in RESHAPES and x.op.data.shape[-1:] == x.shape[-1:]:
        x = x.op.data
    shifted, offset = _peeled(x, tfl.add, layer.depth)
    normal, gain = _peeled(shifted, tfl.mul, layer.depth)
    if not is_normalized(normal):
        return Inputs(np.ones_like(column_sizes))
    if gain is None:  # it was folded into these weights
        return Inputs(column_sizes**-0.5)
    spread = np.abs(gain) if offset is None else np.hypot(gain, offset)
    return Inputs(spread + np.float32(0.05 * spread.mean() + 1e-15))


def _peeled(x: Value, definition: OpDef, depth: int) -> tuple[Value, Array | None]:
    """The other operand and the constant, if `x` is such an op with a constant for each column."""
    if x.op and x.op.definition is definition:
        source, operand = x.op.operands
        constant = known_floats(operand)
        if constant and constant.size == depth and constant.shape[-1:] == (depth,):
            return source, constant.load().reshape(depth)
    return x, None
