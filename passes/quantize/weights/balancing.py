"""Moving out of a matrix, and out of its input, what would waste their levels.

The rounding errors of the weights, and of an input that the kernel quantizes, both grow as |input|^2 * |weights|^2.
Some exact rearrangements make that product smaller. Each costs an op, and is made only where it pays.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ....converter.ir import Array, tfl
from ..rounding import Matrix
from .inputs import Inputs, guessed
from .uses import Layer

_WORTH_AN_OP = 1.15  # the factor by which it must cut the expected squared error
_WORTH_A_PRODUCT = 2  # likewise for the power of the outputs, less what they have in common
_WORTH_THE_RISK = 8
_FEWEST_ROWS = 256  # for which one more row in float costs next to nothing
_UNEVEN_TABLE = 8  # the ratio of a table's largest column to its smallest, above which they are evened out


class Columns(NamedTuple):
    """Of a matrix of weights."""

    sizes: Array  # the root mean square
    means: Array
    deviations: Array


class Balance(NamedTuple):
    """weights = stored * factors + common_row. A product takes `shift` off its input, and adds it to its bias."""

    factors: Array | None = None
    common_row: Array | None = None
    shift: Array | None = None


def measure(weights: Array) -> tuple[Columns, Array]:
    """The columns, and each row's largest magnitude."""
    count, depth = weights.shape
    (sums, squares), peaks = np.zeros((2, depth)), np.empty(count, np.float32)
    with np.errstate(all="ignore"):
        for rows, slab in Matrix(weights, depth).slabs():
            sums += slab.sum(0)
            squares += np.einsum("rk,rk->k", slab, slab)
            peaks[rows] = np.abs(slab, out=slab).max(1)
        means, squares = sums / count, squares / count
        variances = np.maximum(squares - means**2, 1e-4 * squares)
        return Columns(_off_zero(np.sqrt(squares)), means.astype(np.float32), _off_zero(np.sqrt(variances))), peaks


def _off_zero(sizes: Array) -> Array:
    """A column of zeros counts as a typical one."""
    is_live = sizes > 1e-8 * sizes.max() + 1e-20
    return np.where(is_live, sizes, np.median(sizes[is_live]) if is_live.any() else 1)


def balance(layer: Layer, bits: int, columns: Columns, inputs: Inputs | None) -> Balance:
    """At 8 bits, a fit to the data must gain much: it suits the usual rows, and rare ones may matter more."""
    fitted = _balance_for(layer, bits, columns, inputs)
    if bits == 4 or inputs is None or inputs.rows is None:
        return fitted
    plain = _balance_for(layer, bits, columns, guessed(layer, columns.sizes))
    is_far_better = _error_of(plain, columns, inputs) > _WORTH_THE_RISK * _error_of(fitted, columns, inputs)
    return fitted if is_far_better else plain


def _error_of(balance: Balance, columns: Columns, inputs: Inputs) -> float:
    factors = 1 if balance.factors is None else balance.factors.astype(np.float64)
    spread = inputs.spread if inputs.mean is None or balance.shift is not None else np.hypot(inputs.spread, inputs.mean)
    return _error(spread * factors, (columns.sizes if balance.common_row is None else columns.deviations) / factors)


def _balance_for(layer: Layer, bits: int, columns: Columns, inputs: Inputs | None) -> Balance:
    sizes = columns.sizes
    if not layer.is_matrix or (bits == 8 and len(layer.constant.shape) > 2):
        return Balance()  # on an image, one more op costs more than 8 bits lose
    if inputs is None:
        is_uneven = sizes.max() > _UNEVEN_TABLE * sizes.min()
        return Balance((sizes / sizes.max()).astype(np.float32) if is_uneven else None)
    spread, common_row = inputs.for_layer(layer).spread.astype(np.float64), None
    whole, varying = (np.square(spread * each).sum() for each in (sizes, columns.deviations))
    if whole > _WORTH_A_PRODUCT * varying and _can_add_a_row(layer):
        sizes, common_row = columns.deviations, columns.means  # as the words of a vocabulary have
    factors = _factors(sizes, spread, is_guess=inputs.rows is None)
    if inputs.mean is None or layer.setting.mode == "weight-int8":
        return Balance(factors, common_row)
    signal, offset = (np.square(each if factors is None else each * factors).sum() for each in (spread, inputs.mean))
    return Balance(factors, common_row, inputs.mean if signal + offset > _WORTH_AN_OP * signal else None)


def _can_add_a_row(layer: Layer) -> bool:
    return layer.constant.shape[0] >= _FEWEST_ROWS and all(
        op.definition is tfl.fully_connected and op.attrs["fused_activation_function"] == "NONE"
        for op in layer.products
    )


def _factors(sizes: Array, spread: Array, is_guess: bool) -> Array | None:
    """The error is least where the weights and the input are alike in each column."""
    best = np.sqrt(sizes / spread)
    likely = [spread, 1 / sizes] if is_guess else [spread]  # small weights may hide large inputs
    pays = any(_error(each, sizes) > _WORTH_AN_OP * _error(each * best, sizes / best) for each in likely)
    return (best / np.median(best)).astype(np.float32) if pays else None


def _error(spread: Array, sizes: Array) -> float:
    return float((spread @ spread) * (sizes @ sizes))
