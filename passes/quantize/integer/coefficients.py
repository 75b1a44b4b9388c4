"""A layer's integer weights and bias."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ....converter.ir import Array, Constant, Quantization, Value
from ....converter.ir.types import INT8, INT32, INT64
from ....converter.ops.kernels import bias_type
from .. import rounding
from ..statistics import Statistics
from .grids import Grid
from .layers import Layer

_LIMIT = 127
_LARGEST_BIAS = {8: 2.0**30, 16: 2.0**40}  # leaves room in the accumulator
_LEAST_GAIN = 2.0**-28  # of the rescaling of the sums, for XNNPACK
_NEIGHBOURS = 0.8  # the correlation of adjacent pixels that rounding counts on
_DEEPEST_COVARIANCE = 2048
_MOST_TAPS = 256
_ON_GRID = 1e-3


class Rounding(NamedTuple):
    per_tensor: bool = False
    is_trained: bool = False  # the weights may lie on a grid already
    compensates: bool = False  # by the input's covariance, which is slow


class Coefficients(NamedTuple):
    levels: Array  # [outputs, taps, depth]
    scales: Array  # [outputs]
    bias: Array  # as real numbers


def least_scales(layer: Layer, given: Grid, wanted: Grid) -> Array:
    """For each output, the finest step of its weights that the kernels can take."""
    return np.maximum(np.abs(layer.bias) / _LARGEST_BIAS[given.bits], _LEAST_GAIN * wanted.scale) / given.scale


def round_layer(layer: Layer, seen: Statistics | None, given: Grid, wanted: Grid, how: Rounding) -> Coefficients:
    """`given` and `wanted` are the grids of the input, which `seen` describes, and of the result."""
    weights, bias, peaks = layer.matrix(), layer.bias, layer.peaks
    trained = _trained_steps(weights.reshape(layer.outputs, -1), peaks) if how.is_trained else None
    least = least_scales(layer, given, wanted)
    scales = np.maximum(peaks / _LIMIT if trained is None else trained, least).astype(np.float32)
    if how.per_tensor:
        scales[:] = scales.max()
    rows = None if seen is None or len(seen.rows) == 0 or not layer.sees_channels else seen.trimmed(seen.rows)
    is_free = trained is None and not layer.is_shared and rows is not None
    levels = _rounded(layer, weights, scales, rows if how.compensates else None, spreads=is_free)
    if seen is not None and rows is not None and trained is None:
        bias = bias + _mean_errors(layer, weights, levels, scales, rows, given)
    return Coefficients(levels, scales, bias)


def _rounded(layer: Layer, weights: Array, scales: Array, rows: Array | None, spreads: bool) -> Array:
    """Each error is made up for by the weights whose inputs go with its own: other channels, or else other taps."""
    grid, (outputs, taps, depth) = rounding.Grid(8), weights.shape
    if spreads and rows is not None and 1 < depth == layer.channels <= _DEEPEST_COVARIANCE:
        matrix = rounding.Matrix(weights.reshape(-1, depth), depth)
        levels = rounding.round_with_compensation(matrix, grid, np.repeat(scales, taps)[:, None], _covariance(rows))
        return levels.reshape(weights.shape)
    window = layer.weights.shape[1:-1]
    if spreads and len(window) == 2 and 1 < taps <= _MOST_TAPS and layer.is_depthwise:
        matrix = rounding.Matrix(weights.swapaxes(1, 2).reshape(-1, taps), taps)
        rows_near, columns_near = (_NEIGHBOURS ** np.abs(np.subtract.outer(*[np.arange(size)] * 2)) for size in window)
        steps = np.repeat(scales, depth)[:, None]
        levels = rounding.round_with_compensation(matrix, grid, steps, np.kron(rows_near, columns_near))
        return levels.reshape(outputs, depth, taps).swapaxes(1, 2)
    matrix = rounding.Matrix(weights.reshape(outputs, -1), taps * depth)
    return rounding.round_to_nearest(matrix, grid, scales[:, None]).reshape(weights.shape)


def _covariance(rows: Array) -> Array:
    """The fewer the rows, the less their correlations count."""
    count, depth = rows.shape
    centred = (rows - rows.mean(0)) / (np.abs(rows).max() or 1)
    covariance = (centred.T @ centred).astype(np.float64)
    variances = covariance.diagonal()
    covariance[np.diag_indices(depth)] += variances * (0.01 + 0.25 * depth / count) + 0.01 * variances.mean() + 1e-12
    return covariance


def _mean_errors(layer: Layer, weights: Array, levels: Array, scales: Array, rows: Array, given: Grid) -> Array:
    """What the rounding of the weights and of the input takes from each output in the mean."""
    exact, rounded = (layer.by_input(x.mean(0, np.float64).astype(np.float32)) for x in (rows, given.rounded(rows)))
    wanted = np.einsum("otd,od->o", weights, np.broadcast_to(exact, weights.shape[::2]))
    got = np.einsum("otd,od->o", levels, np.broadcast_to(rounded, weights.shape[::2])) * scales
    attrs = layer.op.attrs
    # Only some of a transposed convolution's taps meet the input at each place.
    return (wanted - got) / (attrs["stride_h"] * attrs["stride_w"] if layer.layout.input else 1)


def _trained_steps(rows: Array, peaks: Array) -> Array | None:
    """For each row, a step of which its weights are multiples, if most have one, as after training with FakeQuant."""
    steps = np.where(peaks > 0, peaks, 1)[:, None] / np.arange(_LIMIT, 0, -1, dtype=np.float32)
    fits = np.ones(steps.shape, bool)
    for column in rows.T[:: rows.shape[1] // 64 + 1]:
        multiples = column[:, None] / steps
        fits &= np.abs(multiples - np.rint(multiples)) < _ON_GRID
    return steps[np.arange(len(rows)), fits.argmax(1)] if fits.any(1).mean() > 0.5 else None


def stored(layer: Layer, found: Coefficients, given: Grid, per_tensor: bool) -> tuple[Value, Value]:
    """The operands for the weights and the bias."""
    scales = found.scales[:1] if per_tensor else found.scales
    axis = None if len(scales) == 1 else layer.layout.channel_axis
    name = layer.op.operands[layer.layout.weights].name
    weights = Constant.of(layer.as_weights(found.levels), INT8)
    bias_scales = scales * np.float32(given.scale)
    bias = np.rint(found.bias.astype(np.float64) / bias_scales)
    dtype = INT32 if given.bits == 8 or _sums_fit_int32(layer, found.levels, bias) else INT64
    limits = np.iinfo(dtype.numpy)
    return (
        Value.of(weights, name, Quantization(scales, 0, axis, narrow_range=True)),
        Value.of(
            Constant.of(bias.clip(limits.min, limits.max), dtype),
            f"{name}/bias",
            Quantization(bias_scales, 0, None if axis is None else 0),
        ),
    )


def _sums_fit_int32(layer: Layer, levels: Array, bias: Array) -> bool:
    """For 16-bit data. Summing in 32 bits is many times faster, where the kernel can."""
    kernel = layer.op.definition.kernel
    if kernel is None or kernel.fields is not bias_type:
        return False
    return bool((np.abs(levels).sum((1, 2), np.int64) * 32768 + np.abs(bias)).max() < 2**31)
