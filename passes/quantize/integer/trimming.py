"""Trimming ranges to what their readers can tell apart: hard-swish is 0 below -3, and a softmax ignores a mask."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce
from typing import TypeAlias

import numpy as np

from ....converter.ir import Array, Module, Op, Value, tfl
from ....converter.ir.folding import evaluate
from ..statistics import Statistics, channels_of
from .masks import extent, least_logit
from .sites import clamp_of, is_real, real_values, trained_grid

Bounds: TypeAlias = tuple[Array | float, Array | float]

_FAR = 1e30
_OPEN: Bounds = (-np.inf, np.inf)
_LONGEST_CURVE = 8
_POINTS = 256  # on each side of zero, at which a curve is evaluated
_FEWEST_FLAT = 12
_TOLERANCE = 1 / 1024  # of the span of a curve's results
_UNKNOWN_REACH = 16.0
_SOFTMAX_REACH = 10.0  # a logit this far below the largest has no weight


def trim_ranges(module: Module, statistics: dict[Value, Statistics]) -> None:
    """Set each tensor's floor and ceiling. One that was never seen, and has both, takes them as its range."""
    trimmer = _Trimmer(statistics)
    results = [result for op in reversed(module.walk()) for result in op.results if is_real(result)]
    for value in dict.fromkeys([*results, *real_values(module)]):
        floor, ceiling = trimmer.bounds[value] = trimmer.bounds_of(value)
        if value not in statistics and np.isfinite(floor).all() and np.isfinite(ceiling).all():
            statistics[value] = Statistics.of_range(np.min(floor), np.max(ceiling), channels_of(value))
        if value in statistics:
            statistics[value] = replace(statistics[value], floor=floor, ceiling=ceiling)


class _Trimmer:
    def __init__(self, statistics: dict[Value, Statistics]) -> None:
        self.bounds: dict[Value, Bounds] = {}
        self._statistics = statistics

    def bounds_of(self, value: Value) -> Bounds:
        readers = [(op, index) for op, index in value.uses if not op.definition.measure]
        each = [self._wanted_by(op, index) for op, index in readers] or [_OPEN]
        floor, ceiling = reduce(np.minimum, (low for low, _ in each)), reduce(np.maximum, (high for _, high in each))
        is_clamped = len(readers) == 1 and clamp_of(readers[0][0])
        if not is_clamped and (curve := _curve_of(value)):
            flat_below, flat_above = self._flat_ends(value, curve)
            floor, ceiling = np.maximum(floor, flat_below), np.minimum(ceiling, flat_above)
        near = [
            np.where(np.abs(bound) < _FAR / 2, bound, far) for bound, far in zip((floor, ceiling), _OPEN, strict=True)
        ]
        return near[0].astype(np.float32), near[1].astype(np.float32)

    def _hull(self, op: Op) -> tuple[float, float]:
        bounds = [self.bounds.get(result, _OPEN) for result in op.results]
        return min(float(np.min(low)) for low, _ in bounds), max(float(np.max(high)) for _, high in bounds)

    def _wanted_by(self, op: Op, index: int) -> Bounds:
        if grid := trained_grid(op):
            return grid.low, grid.high
        if not op.results or op.regions or not is_real(op.result):
            return _OPEN
        floor, ceiling = self._hull(op)
        if clamp := clamp_of(op):
            return max(floor, clamp[1]), min(ceiling, clamp[2])
        if op.definition.moves_data or op.definition in (tfl.concatenation, tfl.pack, tfl.pad, tfl.select_v2):
            return floor, ceiling
        if op.definition is tfl.softmax and op.attrs["beta"] > 0:
            return least_logit(op.data, self._statistics) - _SOFTMAX_REACH / op.attrs["beta"], np.inf
        if op.definition in (tfl.add, tfl.sub) and (floor, ceiling) != _OPEN:
            # An infinite end would make a bound NaN.
            other = np.clip(extent(op.operands[1 - index], self._statistics), -_FAR, _FAR).tolist()
            if op.definition is tfl.add:
                return floor - other[1], ceiling - other[0]
            return (other[0] - ceiling, other[1] - floor) if index else (floor + other[0], ceiling + other[1])
        return _OPEN

    def _flat_ends(self, x: Value, curve: list[Op]) -> Bounds:
        """How far from each end the curve stays as it is at that end."""
        seen, exit = self._statistics.get(x), curve[-1].result
        if seen and not seen.is_finite:
            return _OPEN
        reach = 2 * max(_UNKNOWN_REACH, np.abs([seen.low, seen.high]).max() if seen else 0)
        points = np.sinh(np.linspace(-1, 1, 2 * _POINTS + 1) * np.arcsinh(reach)).astype(np.float32)
        arrays = {x: points[:, None]}
        for op in curve:
            operands = [
                y.constant.load().reshape(-1, channels_of(y))[0] if y.constant else arrays[y] for y in op.operands
            ]
            arrays[op.result] = evaluate(op, operands)[0]
        floor, ceiling = self.bounds.get(exit, _OPEN)
        results = np.clip(arrays[exit], floor, ceiling)
        if known := self._statistics.get(exit):
            span = known.high - known.low
            span = np.maximum(span, np.median(span))
        else:
            span = np.minimum(np.ptp(results, axis=0), 1)
        with np.errstate(invalid="ignore"):
            moves = [~(np.abs(side - side[0]) <= span * _TOLERANCE) for side in (results, results[::-1])]
        # A curve that never moves is too small to judge.
        below, above = (np.where(side.any(0), side.argmax(0), 0) - 1 for side in moves)
        return (
            np.where(below >= _FEWEST_FLAT, np.minimum(points[below], 0), -np.inf),
            np.where(above >= _FEWEST_FLAT, np.maximum(points[::-1][above], 0), np.inf),
        )


def _curve_of(x: Value) -> list[Op]:
    """The longest run of elementwise ops through which alone `x` is read, and that read nothing else but constants."""
    inside, pending, ops, closed = {x}, set(x.users), [], 0
    while pending and len(ops) < _LONGEST_CURVE:
        ready = [op for op in pending if all(y in inside or _is_by_channel(y, x) for y in op.operands)]
        op = min(ready, key=lambda op: (op.location, op.name), default=None)
        if op is None or not (op.definition.elementwise and op.definition.fold and is_real(op.result)):
            break
        if op.result.shape != x.shape:
            break
        ops.append(op)
        pending.remove(op)
        closed = closed if pending else len(ops)
        inside.add(op.result)
        pending.update(op.result.users)
    return ops[:closed]


def _is_by_channel(operand: Value, x: Value) -> bool:
    """Whether it is a constant that differs only from channel to channel."""
    if operand.constant is None or not operand.constant.size or channels_of(operand) not in (1, channels_of(x)):
        return False
    rows = operand.constant.load().reshape(-1, channels_of(operand))
    return bool((rows == rows[0]).all())
