"""Seeded inputs with values that ordinary ones never have: overlapping boxes, tiny numbers and infinities.

Right conversions differ from their sources on the last two in ways that nobody minds. So those are asked only of
outputs for which the source shows that there is one right answer.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from ...ir import Array
from .interfaces import Arrays, RunError
from .seeded import Call, is_setting

_TINY = 1e-7  # about the last bit of 1
_FACTOR = 0.7
_PROPORTIONAL_WITHIN = 1e-4
_GLIMPSE = 256


def special_calls(
    ordinary: Sequence[Call], run: Callable[[Arrays], Arrays], seed: int, tries_extremes: bool
) -> Iterator[Call]:
    """Variations on the ordinary calls of one signature."""
    with suppress(RunError):
        yield from _with_overlapping_boxes(ordinary, run, np.random.default_rng(seed))
    for vary in (_with_tiny_numbers, _with_infinities) if tries_extremes else ():
        with suppress(RunError):
            if _free(ordinary[0].inputs) and (call := vary(ordinary[0], run)) and call.judged:
                yield call


def _free(inputs: Arrays) -> Arrays:
    """Those that are no indices, masks or settings."""
    return {
        name: x
        for name, x in inputs.items()
        if x.dtype.kind == "f" and not is_setting(name, x.shape) and not np.array_equal(x, np.round(x))
    }


def _with_overlapping_boxes(
    ordinary: Sequence[Call], run: Callable[[Arrays], Arrays], generator: np.random.Generator
) -> Iterator[Call]:
    for call in ordinary:
        boxes = {
            name: np.asarray(generator.uniform(0.1, 0.25, x.shape) + np.array([0, 0, 0.7, 0.7]), x.dtype)
            for name, x in _free(call.inputs).items()
            if x.ndim >= 2 and x.shape[-1] == 4 and x.size > 4
        }
        if boxes:
            inputs = call.inputs | boxes
            yield Call(call.key, inputs, run(inputs), "seeded boxes that overlap")
            return


def _with_tiny_numbers(call: Call, run: Callable[[Arrays], Arrays]) -> Call:
    """An output that shrinks in proportion to its inputs has lost no digits in the source."""

    def scaled(factor: float) -> Arrays:
        return call.inputs | {name: np.asarray(x * factor, x.dtype) for name, x in _free(call.inputs).items()}

    def is_proportional(output: Array, smaller: Array) -> bool:
        if output.dtype.kind != "f" or output.shape != smaller.shape or not np.isfinite([output, smaller]).all():
            return False
        return np.abs(output * _FACTOR - smaller).max(initial=0) < _PROPORTIONAL_WITHIN * np.abs(output).max(initial=0)

    inputs = scaled(_TINY)
    expected, smaller = run(inputs), run(scaled(_TINY * _FACTOR))
    judged = [name for name, output in expected.items() if is_proportional(output, smaller[name])]
    return Call(call.key, inputs, expected, "tiny seeded inputs", judged, is_tiny=True)


def _with_infinities(call: Call, run: Callable[[Arrays], Arrays]) -> Call | None:
    """Where elements are only moved, one that is infinite must not spoil the others. Kernels may clamp it."""
    free = _free(call.inputs)

    def are_moved(elements: Array) -> Array:
        return np.asarray(np.any([np.isin(elements, x) for x in free.values()], 0))

    judged = [name for name, y in call.expected.items() if y.dtype.kind == "f" and are_moved(y.flat[:_GLIMPSE]).all()]
    if not judged:
        return None
    largest = max(free, key=lambda name: free[name].size)
    buffer = np.full_like(free[largest], -np.inf)
    buffer.flat[::4] = free[largest].flat[::4]
    inputs = call.inputs | {largest: buffer}
    expected = run(inputs)
    finite = {name: np.where(are_moved(expected[name]), expected[name], np.nan) for name in judged}
    return Call(call.key, inputs, expected | finite, "seeded inputs with infinities", judged)
