"""How much running time may go to 16-bit kernels, which XNNPACK leaves to the slower builtin ones."""

from __future__ import annotations

import math
from collections.abc import Iterable

from .sites import Site
from .trials import Bench

_SPARE_SHARE = 0.05
_SPARE_TIME = 2e6  # some 50 microseconds
_TIME_OF_AN_ELEMENT = 8
_SLOWDOWN = 20


class Budget:
    """Of running time, in units of one 8-bit multiplication in a layer."""

    def __init__(self, bench: Bench, is_tight: bool) -> None:
        self._statistics = bench.job.statistics
        self._left = _SPARE_TIME + _SPARE_SHARE * sum(map(self._time, bench.sites)) if is_tight else math.inf

    def _time(self, site: Site) -> float:
        results = (self._statistics[result] for result in site.results if result in self._statistics)
        elements = sum(seen.rows_per_run * seen.lows.shape[1] for seen in results)
        return elements * (_TIME_OF_AN_ELEMENT + (site.layer.taps * site.layer.depth if site.layer else 0))

    def allows(self, sites: Iterable[Site]) -> bool:
        time = _SLOWDOWN * sum(map(self._time, sites))
        if time > self._left:
            return False
        self._left -= time
        return True
