"""The factors for a stream's channels that leave the least noise."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ....converter.ir import Array, Value
from ..statistics import Statistics
from .gates import exactly_undone, needs_exact_factors
from .layers import Layer
from .sensitivity import WHITE, Sensitivities, of_rounding
from .streams import Stream, activation_of

_POWERS = (0.3, 0.5, 0.7, 0.85, 1.0)  # of the factors that suit the activations best, to spare the weights
_MOVES = (2.0, 1.4, 1.15)  # by which the end of a range is tried out
_LARGEST_FACTOR = 1000.0
_LARGEST_EXACT_FACTOR = 250.0  # whose reciprocal an int8 constant holds, beside 1
_UNSEEN = 0.5
_MOST_OUTPUTS = 128  # of a layer, from which its noise is estimated
_ROWS = 200


class Choice(NamedTuple):
    factors: Array
    noise_before: float
    noise_after: float


def with_unseen_extremes(seen: Statistics) -> Statistics:
    """Once every channel fills the range, new data overflows in some. So add a run that carries each one's tail on."""
    tenth = max(len(seen.lows) // 10, 1)
    if len(seen.lows) <= tenth:
        return seen

    def extended(extremes: Array) -> Array:
        ordered = np.sort(extremes, 0)
        beyond = ordered[-1] + _UNSEEN * (ordered[-1] - ordered[-1 - tenth])
        return np.vstack([extremes, np.minimum(beyond, ordered[-1].max())])

    return replace(seen, lows=-extended(-seen.lows), highs=extended(seen.highs))


def best_factors(stream: Stream, statistics: Mapping[Value, Statistics], sensitivities: Sensitivities) -> Choice:
    rounded = [value for value in stream.values if _is_rounded(value) and value in sensitivities]
    if not rounded:
        return Choice(np.ones(len(statistics[stream.values[0]].low), np.float32), 0, 0)
    # [tensors, the two ends, channels]
    reaches = np.array([[-statistics[value].low, statistics[value].high] for value in rounded], np.float64).clip(0)
    weights = np.array([of_rounding(sensitivities[value]) for value in rounded])
    is_exact = any(map(needs_exact_factors, stream.gates))
    largest = np.full(reaches.shape[2], _LARGEST_EXACT_FACTOR if is_exact else _LARGEST_FACTOR)
    ideal = _fitting_factors(reaches, weights, largest)
    for layer in stream.writers:
        if activation_of(layer.op) == "RELU6":
            largest = np.minimum(largest, 6 / np.maximum(statistics[layer.op.result].high, 1e-6))
    options = [np.minimum(ideal**power, largest).clip(1).astype(np.float32) for power in _POWERS]
    candidates = np.stack([np.ones_like(options[0]), *(map(exactly_undone, options) if is_exact else options)])
    noises = _noises_of_grids(reaches, weights, candidates)
    for layer in stream.readers:
        if layer.depth > 1 and layer.op in sensitivities:
            noises += _noises_of_weights(layer, candidates, statistics[layer.input], sensitivities[layer.op][WHITE])
    best = np.nan_to_num(noises, nan=np.inf).argmin()
    return Choice(candidates[best], noises[0], noises[best])


def _is_rounded(value: Value) -> bool:
    kernel = value.op and value.op.definition.kernel
    return bool(kernel and kernel.integer and not kernel.integer.keeps_scale)


def _fitting_factors(reaches: Array, weights: Array, largest: Array) -> Array:
    """Given the ends of the tensors' ranges, each channel takes the largest factor that fits. So search for the ends."""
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
