"""The factors for a stream's channels that leave the least noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....converter.ir import Array, Value
from ..statistics import Statistics, channels_of
from .gates import exactly_undone, needs_exact_factors
from .layers import Layer
from .sensitivity import WHITE, Sensitivities, of_clipping, of_rounding
from .streams import Stream, activation_of

# The factors that suit the activations best are raised to a power, to spare the weights, and divided, to leave room.
_RESTRAINTS = [(power, room) for power in (0.3, 0.5, 0.75, 1.0) for room in (1, 1.3, 2, 4)]
_MOVES = (2.0, 1.4, 1.15)  # by which the end of a range is tried out
_LARGEST_FACTOR = 1000.0
_LARGEST_EXACT_FACTOR = 250.0  # whose reciprocal an int8 constant holds, beside 1
_UNSEEN_WEIGHT = 15.0  # a value that overflows has neighbours that do too
_MOST_OUTPUTS = 64  # of a layer, from which its noise is estimated
_ROWS = 200


class Rounded(NamedTuple):
    seen: Statistics
    sensitivity: Array


class Choice(NamedTuple):
    factors: Array
    noise_before: float
    noise_after: float


def with_unseen_extremes(seen: Statistics) -> Statistics:
    """Add a run that carries each channel's tail on, within the tensor's range, lest clipping use up its room."""

    def extended(extremes: Array) -> Array:
        second, top = _two_largest(extremes)
        return np.vstack([extremes, np.minimum(2 * top - second, top.max())])

    return replace(seen, lows=-extended(-seen.trimmed(seen.lows)), highs=extended(seen.trimmed(seen.highs)))


def _two_largest(extremes: Array) -> Array:
    return np.sort(extremes, 0)[[max(len(extremes) - 2, 0), -1]]


def best_factors(
    stream: Stream, statistics: Mapping[Value, Statistics], sensitivities: Sensitivities, others: Sequence[Rounded] = ()
) -> Choice:
    """`others` are tensors outside the stream that get its factors too."""
    own = [value for value in stream.values if _is_rounded(value) and value in sensitivities]
    rounded = [*(Rounded(statistics[value], sensitivities[value]) for value in own), *others]
    ones = np.ones(channels_of(stream.values[0]), np.float32)
    if not rounded:
        return Choice(ones, 0, 0)
    # [tensors, the two ends, the two largest runs, channels]
    tails = np.array([[_two_largest(-x.trimmed(x.lows)), _two_largest(x.trimmed(x.highs))] for x, _ in rounded])
    seconds, reaches = np.moveaxis(tails.astype(np.float64).clip(0), 2, 0)
    weights = np.array([of_rounding(each.sensitivity) for each in rounded])
    is_exact = any(map(needs_exact_factors, stream.gates))
    largest = ones * (_LARGEST_EXACT_FACTOR if is_exact else _LARGEST_FACTOR)
    ideal = _fitting_factors(reaches, weights, largest)
    for layer in stream.writers:
        if activation_of(layer.op) == "RELU6":
            largest = np.minimum(largest, 6 / np.maximum(statistics[layer.op.result].high, 1e-6))
    options = [(np.minimum(ideal**power, largest) / room).clip(1).astype(np.float32) for power, room in _RESTRAINTS]
    candidates = np.stack([ones, *(map(exactly_undone, options) if is_exact else options)])
    noises = _noises_of_grids(reaches, weights, candidates)
    for (seen, sensitivity), second, reach in zip(rounded, seconds, reaches, strict=True):
        losses = _overflows(second, reach, candidates) / len(seen.highs) / seen.rows_per_run
        noises += _UNSEEN_WEIGHT * losses @ of_clipping(sensitivity)
    for layer in stream.readers:
        if layer.depth > 1 and layer.op in sensitivities:
            noises += _noises_of_weights(layer, candidates, statistics[layer.input], sensitivities[layer.op][WHITE])
    best = np.nan_to_num(noises, nan=np.inf).argmin()
    return Choice(candidates[best], noises[0], noises[best])


def _overflows(seconds: Array, reaches: Array, candidates: Array) -> Array:
    """Once every channel fills the range, new data overflows in some. This is by how much, squared.

    It is cross-validation: had the run with a channel's largest value been left out, the channel would have as much
    room as it has now over its second largest.
    """
    loads = candidates[:, None, :] * reaches
    room = loads.max(2, keepdims=True) / np.maximum(loads, 1e-30)
    held = np.maximum(room * seconds, (loads.max(2, keepdims=True) / candidates.max(1)[:, None, None]))
    return np.square(np.maximum(reaches - held, 0)).sum(1)


def _is_rounded(value: Value) -> bool:
    kernel = value.op and value.op.definition.kernel
    return bool(kernel and kernel.integer and not kernel.integer.keeps_scale)


def _fitting_factors(reaches: Array, weights: Array, largest: Array) -> Array:
    """Given the ends of the ranges, each channel takes the largest factor that fits. So search for the ends."""
    ends = np.maximum(reaches.max(2), 1e-30)
    used = np.flatnonzero(reaches.max(2) > 0)
    if not len(used):
        return np.ones_like(largest)
    # It begins with each range even about zero, or else nothing would be gained where one end is the same for all.
    ends = np.broadcast_to(ends.max(1, keepdims=True), ends.shape).ravel()[used]
    shares = reaches.reshape(-1, reaches.shape[2])[used] / ends[:, None]

    def fitting(widths: Array) -> Array:
        loads = (shares / widths[..., None]).max(-2)
        top = loads.max(-1, keepdims=True)
        return top / np.maximum(loads, top / largest)

    widths = np.ones(len(used))
    for move in _MOVES:
        steps = np.vstack([np.ones(len(used)), *(1 + np.eye(len(used)) * (by - 1) for by in (move, 1 / move))])
        for _ in range(min(4 * len(used), 24)):
            noises = _noises_of_grids(reaches, weights, fitting(widths * steps))
            if not noises.min() < 0.995 * noises[0]:
                break
            widths = widths * steps[noises.argmin()]
    return fitting(widths)


def _noises_of_grids(reaches: Array, weights: Array, candidates: Array) -> Array:
    steps = (candidates[:, None, None, :] * reaches).max(3).sum(2) / 255
    return (steps**2 / 12 * (candidates**-2.0 @ weights.T)).sum(1)


def _noises_of_weights(layer: Layer, candidates: Array, seen: Statistics, sensitivity: Array) -> Array:
    some = slice(None, None, -(-layer.outputs // _MOST_OUTPUTS))
    peaks, variances = np.abs(layer.matrix()[some]).max(1), seen.trimmed(seen.some_rows(_ROWS)).var(0)
    noises = []
    for factors in candidates:
        divisors, loads = (layer.by_input(each) for each in (factors, variances * factors**2))
        if len(divisors) > 1:
            divisors, loads = divisors[some], loads[some]
        steps = (peaks / divisors).max(1).astype(np.float64) / 127
        noises.append((sensitivity[some] * steps**2 * loads.sum(1)).mean() * layer.outputs * layer.taps / 12)
    return np.array(noises)
