"""An output that holds quantities of very different sizes, as boxes in pixels beside scores, is judged part by part."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...ir import Array

_GAP = 32  # between the largest values of two parts: the smaller would have 8 of the 256 levels
_FAINT = 1 / 16  # a part that stays below this is an unlikely class or an idle channel, and may be lost in rounding
_LEAST_VALUES = 8  # at one index: fewer can all be small by chance
_STEP_OF_PROBABILITIES = 1 / 256  # which the 8-bit kernels fix
_LEAST_LEVELS = 16


class Part(NamedTuple):
    peak: float  # its largest value in any run
    axis: int = 0
    members: Array | None = None  # a mask along the axis; None for the whole

    def of(self, expected: Array) -> Array:
        """With NaN, for which there is no right answer, everywhere else."""
        if self.members is None:
            return expected
        return np.where(self.members.reshape(-1, *[1] * (expected.ndim - self.axis - 1)), expected, np.nan)

    def step(self, stored: float, is_quantized: bool) -> float:
        """The rounding that is let pass. A scale so coarse that it wipes the values out is a fault, and no excuse."""
        if is_quantized and self.members is not None:  # it may have been rounded before it was joined in float
            stored = max(stored, _STEP_OF_PROBABILITIES)
        return min(stored, max(_STEP_OF_PROBABILITIES, self.peak / _LEAST_LEVELS))

    def __str__(self) -> str:
        if self.members is None:
            return ""
        return f", where the source stays within {self.peak:.2g} and the rest of axis {self.axis} is far larger"


def parts_of(runs: Sequence[Array], least_values: int = _LEAST_VALUES) -> Iterator[Part]:
    """The whole, then each set of indices along an axis whose values are far below those of the others."""
    if any(run.dtype.kind not in "fc" for run in runs):
        yield Part(0)
        return
    sizes = [np.where(np.isfinite(run), np.abs(run), 0) for run in runs]
    yield Part(float(max(each.max(initial=0) for each in sizes)))
    rank, count = runs[0].ndim, sum(run.size for run in runs)
    for axis in range(rank) if all(run.ndim == rank for run in runs) else ():
        length = runs[0].shape[axis]
        if length < 2 or count < least_values * length or any(run.shape[axis] != length for run in runs):
            continue
        others = tuple(each for each in range(rank) if each != axis)
        peaks = np.max([each.max(others, initial=0) for each in sizes], 0).astype(np.float64)
        ordered, lower = np.sort(peaks), 0
        for upper in ordered[:-1][ordered[1:] > _GAP * ordered[:-1]]:
            members, lower = (lower < peaks) & (peaks <= upper), upper
            if upper >= _FAINT and _is_dense([each.compress(members, axis) for each in sizes]):
                yield Part(float(upper), axis, members)


def _is_dense(arrays: Sequence[Array]) -> bool:
    """Unlike a channel that rarely gets past its ReLU."""
    return 2 * sum(map(np.count_nonzero, arrays)) > sum(array.size for array in arrays)
