"""Running a module on samples in LiteRT, to see what its tensors hold.

statistics = calibrate(module, context.samples, [op.data for op in layers], context.observer.advanced)
statistics[op.data].rows  # [rows, channels]
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import islice

import numpy as np

from ...converter.errors import DataError, ModelError
from ...converter.ir import Array, Module, Value
from ...converter.runtime.litert import LiteRtError, Session
from ...converter.runtime.samples import Samples
from ..kernel_limits import check_kernels
from .probes import SALT, Probe, add_probes
from .statistics import Statistics, channels_of

_GROUPS = 128  # of runs, each with its own extremes
_ELEMENTS = 1 << 17  # that the rows of one tensor have, within the next three limits
_FEWEST_ROWS, _MOST_ROWS = 400, 2000
_MOST_ELEMENTS = 1 << 23
_WIDE_ROW = 2048


def calibrate(
    module: Module,
    samples: Samples,
    watched: Iterable[Value],
    progress: Callable[[int, int], None] = lambda done, total: None,
    *,
    most_runs: int | None = None,
    rows: int | None = None,
) -> dict[Value, Statistics]:
    """Statistics of the real numbers in the `watched` tensors, but for those that no sample reached.

    Every signature runs on its samples in their order, and state carries over from each to the next. `most_runs`
    stops a signature early, with the leading rows of a full run. `rows` is how many to keep of each tensor.
    """
    check_kernels(module)
    feeds = {function.name: samples.feed_for(function) for function in module.entry_points}

    def wanted_rows(value: Value) -> int:
        channels = channels_of(value)
        return rows or max(min(max(_ELEMENTS // channels, _FEWEST_ROWS), _MOST_ROWS, _MOST_ELEMENTS // channels), 8)

    probed, probes = add_probes(module, watched, lambda value, name: -(-wanted_rows(value) // len(feeds[name])))
    try:
        session = Session(probed)
    except LiteRtError as failure:
        raise ModelError(f"{failure}; calibration must run it, so quantize only its weights") from failure
    counts = {name: min(len(feed), most_runs or len(feed)) for name, feed in feeds.items()}
    found, done = {}, 0
    for function in module.entry_points:
        assert function.signature is not None
        feed, key = feeds[function.name], function.signature.key
        tallies = [_Tally(probe, wanted_rows(probe.value), len(feed)) for probe in probes[function.name]]
        for run, inputs in enumerate(islice(feed, counts[function.name])):
            try:
                outputs = session.run({**inputs, SALT: np.array([run], np.int32)}, key)
            except LiteRtError as failure:
                raise DataError(
                    f"sample {run} does not run in the signature {key!r} ({failure.cause}); "
                    "give data that the model takes, and builtin ops only"
                ) from failure
            for tally in tallies:
                tally.add(run, outputs)
            done += 1
            progress(done, sum(counts.values()))
        found.update((tally.probe.value, tally.result()) for tally in tallies if tally.count)
    return found


class _Tally:
    def __init__(self, probe: Probe, wanted_rows: int, runs: int) -> None:
        self.probe = probe
        self.count = 0  # of all rows seen
        self._channels = channels_of(probe.value)
        self._wanted_rows, self._runs, self._runs_done = wanted_rows, runs, 0
        self._extremes: list[tuple[Array, Array]] = []
        self._rows: list[Array] = []

    def add(self, run: int, outputs: Mapping[str, Array]) -> None:
        self._runs_done += 1
        rows, count, bounds = self.probe.read(outputs, self._channels)
        if count == 0:
            return
        self.count += count
        low, high = _extremes(bounds)
        if len(self._extremes) < _GROUPS:
            self._extremes.append((low, high))
        else:
            lowest, highest = self._extremes[run % _GROUPS]
            self._extremes[run % _GROUPS] = np.minimum(low, lowest), np.maximum(high, highest)
        share = -(-(run + 1) * self._wanted_rows // self._runs) + (-run * self._wanted_rows // self._runs)
        if share or not self._rows:
            self._rows.append(rows[_places(run, len(rows), share or 1)])

    def result(self) -> Statistics:
        lows, highs = zip(*self._extremes, strict=True)
        return Statistics(np.stack(lows), np.stack(highs), np.concatenate(self._rows), self.count / self._runs_done)


@lru_cache(maxsize=256)
def _places(run: int, count: int, wanted: int) -> Array:
    return np.arange(count) if count <= wanted else np.random.default_rng([run, count]).integers(count, size=wanted)


def _extremes(rows: Array) -> tuple[Array, Array]:
    """By channel. numpy is slow on short rows, so they are first laid side by side."""
    count, channels = rows.shape
    if count == 1:
        return rows[0], rows[0]
    abreast = _divisor(count, _WIDE_ROW // channels)
    wide = rows.reshape(-1, abreast * channels)
    return wide.min(0).reshape(-1, channels).min(0), wide.max(0).reshape(-1, channels).max(0)


@lru_cache(maxsize=256)
def _divisor(number: int, most: int) -> int:
    return next((each for each in range(min(most, number), 1, -1) if number % each == 0), 1)
