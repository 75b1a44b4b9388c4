"""Choosing the range of a grid: clipping a few outliers can buy finer steps for all the rest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ....converter.ir import Array, Value
from ..statistics import Statistics
from .grids import Grid
from .sensitivity import Sensitivities, of_clipping, of_rounding

_SHARES = np.linspace(1, 0.4, 7, dtype=np.float32)  # of each end, that are tried
_HEADROOM = 1.5  # at 16 bits, for data that calibration has not seen


class Range(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, seen: Statistics | None) -> Range | None:
        return None if seen is None else cls(float(seen.low.min()), float(seen.high.max()))

    @classmethod
    def of_constant(cls, value: Value) -> Range:
        array = np.asarray(value.array())
        return cls(float(array.min(initial=0)), float(array.max(initial=0)))

    @staticmethod
    def hull(one: Range | None, other: Range | None) -> Range | None:
        return Range(min(one.low, other.low), max(one.high, other.high)) if one and other else one or other

    @property
    def span(self) -> float:
        return max(self.high, 0) - min(self.low, 0)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self).all())

    def within(self, seen: Statistics) -> Range:
        return Range(max(self.low, float(np.min(seen.floor))), min(self.high, float(np.max(seen.ceiling))))


class RangeFinder:
    def __init__(self, statistics: Mapping[Value, Statistics], sensitivities: Sensitivities) -> None:
        self._statistics = statistics
        self._sensitivities = sensitivities
        self._found: dict[object, Grid] = {}  # most groups are the same in each trial

    def grid(self, values: Sequence[Value], whole: Range, bits: int, may_clip: bool) -> Grid:
        key = frozenset(values), whole, bits, may_clip
        if key not in self._found:
            if bits == 16:
                chosen = self._with_headroom(values, whole)
            elif may_clip and all(value in self._sensitivities and value.constant is None for value in values):
                chosen = self._of_least_error(values, whole)
            else:
                chosen = whole
            self._found[key] = Grid.covering(*chosen, bits)
        return self._found[key]

    def _with_headroom(self, values: Sequence[Value], whole: Range) -> Range:
        widened: Range | None = whole
        for seen in filter(None, map(self._statistics.get, values)):
            if len(seen.rows):
                own = Range(float(seen.low.min()) * _HEADROOM, float(seen.high.max()) * _HEADROOM)
                widened = Range.hull(widened, own.within(seen))
        return widened or whole

    def _of_least_error(self, values: Sequence[Value], whole: Range) -> Range:
        lows, highs = min(whole.low, 0) * _SHARES, max(whole.high, 0) * _SHARES
        errors = np.zeros((len(lows), len(highs)))
        for value in values:
            seen, sensitivity = self._statistics.get(value), self._sensitivities[value]
            if seen is None or len(seen.rows) == 0:
                return whole
            steps = (highs - lows[:, None]).astype(np.float64) / 255
            errors += of_rounding(sensitivity).sum() * steps**2 / 12
            weights = of_clipping(sensitivity)
            rows = seen.trimmed(seen.rows)
            for sign, ends, extremes in ((-1, lows[:, None], seen.lows), (1, highs[None, :], seen.highs)):
                if ends.any():
                    # The rows have the bulk of a tail, and the extremes of each run have what is rare.
                    drawn, rare = (_excess(sign * x, sign * ends, weights) for x in (rows, seen.trimmed(extremes)))
                    errors += np.maximum(drawn, rare / seen.rows_per_run)
        # An end that trimming set is where a reader saturates, which must stay within reach.
        floors = [float(np.min(self._statistics[value].floor)) for value in values]
        ceilings = [float(np.max(self._statistics[value].ceiling)) for value in values]
        errors[1:] += np.inf if whole.low in floors else 0
        errors[:, 1:] += np.inf if whole.high in ceilings else 0
        low, high = np.unravel_index(errors.argmin(), errors.shape)
        return Range(lows[low], highs[high]) if low or high else whole


def _excess(rows: Array, ends: Array, weights: Array) -> Array:
    """For each end, the weighted square of what lies above it, in the mean over the rows."""
    places, channels = np.nonzero(rows > ends.min())
    above = np.maximum(rows[places, channels] - ends[..., None], 0).astype(np.float64)
    return np.square(above) @ weights[channels] / len(rows)
