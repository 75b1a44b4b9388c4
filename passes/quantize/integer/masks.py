"""Additive masks: the -1e9 that hides a position from a softmax would take up the whole of a grid."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ....converter.ir import Constant, Module, Value, tfl
from ....converter.ir.types import FLOAT32
from ..statistics import Statistics

_LEAST_DEPTH = 20.0


def extent(value: Value, statistics: Mapping[Value, Statistics]) -> tuple[float, float]:
    """The least and the greatest element, before any trimming."""
    if value.constant is not None and value.constant.size:
        array = value.constant.load()
        return float(array.min()), float(array.max())
    seen = statistics.get(value)
    return (float(seen.lows.min()), float(seen.highs.max())) if seen else (-np.inf, np.inf)


def least_logit(value: Value, statistics: Mapping[Value, Statistics]) -> float:
    """The least element of `value` that no mask hides."""
    return _unmasked(value, statistics)[0]


def _unmasked(value: Value, statistics: Mapping[Value, Statistics], depth: int = 8) -> tuple[float, float]:
    op, whole = value.op, extent(value, statistics)
    if op is None or depth == 0:
        return whole
    if op.definition.moves_data:
        low, high = _unmasked(op.data, statistics, depth - 1)
        return max(low, whole[0]), min(high, whole[1])
    if op.definition not in (tfl.add, tfl.sub, tfl.select_v2):
        return whole
    pair = op.operands[-2:]
    for logits, mask in [pair] if op.definition is tfl.sub else [pair, pair[::-1]]:
        bottom, top = extent(mask, statistics)
        bottom, top = (-top, -bottom) if op.definition is tfl.sub else (bottom, top)
        # Where it hides nothing, a mask that is added is about 0, and one that is selected is not there.
        if bottom < -_LEAST_DEPTH and (op.definition is tfl.select_v2 or abs(top) < _LEAST_DEPTH):
            low, high = _unmasked(logits, statistics, depth - 1)
            if op.definition is tfl.select_v2:
                if top < low - _LEAST_DEPTH:
                    return low, high
            elif bottom < low - high - _LEAST_DEPTH:
                return low + top, high + top
    return whole


def assume_masking(module: Module, statistics: dict[Value, Statistics]) -> None:
    """Widen the ranges of masks that hid nothing in any sample, as a padding mask does if no sample is padded."""
    masks: dict[Value, float] = {}  # with the number that hides a position
    for op in module.walk():
        if op.definition is tfl.mul:
            for factor, x in (op.operands, op.operands[::-1]):
                number = factor.constant.load().item() if factor.constant and factor.constant.size == 1 else 0
                if abs(number) > _LEAST_DEPTH and extent(x, statistics) == (0, 0):
                    statistics[x] = _reaching(statistics[x], 1)
                    masks[op.result] = number
        elif op.definition.moves_data or op.definition in (tfl.add, tfl.sub):
            for index, x in enumerate(op.operands):
                if x in masks:
                    masks[op.result] = -masks[x] if op.definition is tfl.sub and index else masks[x]
        if op.results and op.result in masks and op.result in statistics:
            statistics[op.result] = _reaching(statistics[op.result], masks[op.result])


def _reaching(seen: Statistics, number: float) -> Statistics:
    return replace(seen, lows=np.minimum(seen.lows, number), highs=np.maximum(seen.highs, number))


def clamp_masks(module: Module, statistics: dict[Value, Statistics]) -> None:
    """Bring the constants of masks within the trimmed ranges, where no kernel has to saturate a million times over."""
    for op in module.walk():
        result = statistics.get(op.result) if op.results else None
        if result is None or op.definition not in (tfl.add, tfl.sub, tfl.mul):
            continue
        floor, ceiling = float(np.min(result.floor)), float(np.max(result.ceiling))
        for index, (mask, x) in enumerate([op.operands, op.operands[::-1]]):
            if mask.constant is None or x not in statistics:
                continue
            low, high = extent(x, statistics)
            if op.definition is tfl.mul:
                if not _is_indicator(statistics[x]):
                    continue
                bounds = (floor, ceiling) if low == 0 else (-ceiling, -floor)
            elif op.definition is tfl.add:
                bounds = floor - high, ceiling - low
            else:
                bounds = (low - ceiling, high - floor) if index else (floor + low, ceiling + high)
            # Twice as deep as the samples need, in case the op stays in float and sees more.
            bounds = min(2 * bounds[0], -_LEAST_DEPTH), max(2 * bounds[1], _LEAST_DEPTH)
            bottom, top = extent(mask, statistics)
            if bottom < bounds[0] or top > bounds[1]:
                clamped = Constant.of(np.clip(mask.constant.load(), *bounds), FLOAT32)
                op.set_operand(index, Value.of(clamped, mask.name))


def _is_indicator(seen: Statistics) -> bool:
    """Whether it holds only 0 and 1, or only 0 and -1."""
    values = np.concatenate([seen.lows.ravel(), seen.highs.ravel(), seen.rows.ravel()])
    return bool(np.isin(values, (0, 1)).all() or np.isin(values, (0, -1)).all())
