"""How far one array is from another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...ir import Array
from .results import Measure

_LEAST_SCALE = 1e-6  # outputs below this are zero, as far as float32 beside numbers near 1 can tell
_RUNS_TO_BE_STUCK = 5
_LEAST_SPREAD = 0.01


class Difference(NamedTuple):
    """Of one output in one run."""

    count: int = 0  # pyright: ignore[reportIncompatibleMethodOverride]
    unequal: int = 0
    largest: float = 0
    squares: float = 0
    largest_expected: float = 0
    squares_expected: float = 0
    example: str = ""  # the worst element, or how the two are of different kinds
    is_fatal: bool = False  # no tolerance covers it


def is_inexact(array: Array) -> bool:
    return array.dtype.kind in "fc"


def difference(got: Array, expected: Array, step: float = 0) -> Difference:
    """Half a `step` is let pass, since the output cannot be stored any closer."""
    if _family(got) != _family(expected):
        return Difference(example=f"it is {got.dtype.name}, expected {expected.dtype.name}", is_fatal=True)
    if got.shape != expected.shape:
        return Difference(example=f"its shape is {list(got.shape)}, expected {list(expected.shape)}", is_fatal=True)
    if not got.size:
        return Difference()
    if _family(got) == "text":
        got, expected = got.astype(object), expected.astype(object)
        unequal = np.asarray(got != expected)
        return Difference(got.size, int(unequal.sum()), example=_example(got, expected, unequal))
    if not is_inexact(got):
        unequal = np.asarray(got != expected)
        distances = np.abs(got.astype(np.float64) - expected)
        return Difference(
            got.size, int(unequal.sum()), float(distances.max()), example=_example(got, expected, unequal)
        )
    # Where the source has NaN, there is no right answer.
    is_finite = np.isfinite(expected)
    astray = np.asarray(np.where(is_finite, ~np.isfinite(got), ~np.isnan(expected) & (got != expected)))
    if astray.any():
        return Difference(largest=math.inf, example=_example(got, expected, astray), is_fatal=True)
    wide = np.complex128 if got.dtype.kind == "c" else np.float64
    reference = np.where(is_finite, expected, 0).astype(wide)
    distances = np.asarray(np.abs(np.where(is_finite, got, 0) - reference))
    excess, sizes = np.maximum(distances - step / 2, 0), np.abs(reference)
    return Difference(
        got.size,
        int(np.count_nonzero(distances)),
        float(distances.max()),
        float(np.square(excess).sum()),
        float(sizes.max()),
        float(np.square(sizes).sum()),
        _example(got, expected, distances),
    )


def errors(differences: Sequence[Difference], measure: Measure, least: float = _LEAST_SCALE) -> list[float]:
    """The error of each run. A run whose output happens to be small is judged by the size that it usually has."""
    sizes = [_sizes(each, measure) for each in differences]
    usual = float(np.median([scale for _, scale in sizes])) if sizes else 0
    return [
        math.inf if each.is_fatal else off / max(scale, usual, least)
        for each, (off, scale) in zip(differences, sizes, strict=True)
    ]


def is_stuck(pairs: Sequence[tuple[Array, Array]], step: float) -> bool:
    """Whether what was got is the same in every run, though what was expected moves by far more than rounding.

    Its error can be small all the same, if the values lie around a large offset.
    """
    alike = [(got, expected) for got, expected in pairs if got.shape == expected.shape == pairs[0][1].shape]
    if len(alike) < _RUNS_TO_BE_STUCK or not all(np.array_equal(got, alike[0][0]) for got, _ in alike):
        return False
    runs = np.array([expected for _, expected in alike])
    if not runs.size or not np.isfinite(runs).all():
        return False
    spread, size = np.median(np.abs(runs - np.median(runs, 0)), 0).max(), np.abs(runs).max()
    return bool(spread > max(2 * step, _LEAST_SPREAD * size, _LEAST_SCALE))


def _sizes(each: Difference, measure: Measure) -> tuple[float, float]:
    """That of the difference, and what it is relative to."""
    count = max(each.count, 1)
    if measure == "share":
        return each.unequal / count, 1
    if measure == "max":
        return each.largest, each.largest_expected
    return math.sqrt(each.squares / count), math.sqrt(each.squares_expected / count)


def _family(array: Array) -> str:
    """Widths may differ: LiteRT has no float64 kernels, for one."""
    kind = array.dtype.kind
    return "text" if kind in "OS" else "i" if kind == "u" else kind


def _example(got: Array, expected: Array, badness: Array) -> str:
    place = np.unravel_index(badness.argmax(), badness.shape)
    values = [f"{array[place]:.6g}" if is_inexact(array) else f"{array.item(place)!r:.60}" for array in (got, expected)]
    return f"got {values[0]}, expected {values[1]}{f' at {list(map(int, place))}' if place else ''}"
