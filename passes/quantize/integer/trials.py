"""Trying out a choice of widths: the model that it gives, the noise that is expected of it, and what it measures."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....converter.fidelity import OutputFidelity
from ....converter.ir import Array, Module, Op, Value
from ...context import Context
from ..calibration import calibrate
from ..recipe import FLOAT as UNQUANTIZED
from ..recipe import Setting, setting_of
from ..statistics import Statistics
from ..twin import Twin
from ..weights import quantize_weights
from .applying import Applied
from .coefficients import Rounding, round_layer, stored
from .grids import Grid
from .job import FLOAT, Job
from .judging import find_judged
from .layers import find_layers
from .planning import Group, Plan
from .ranges import RangeFinder
from .sensitivity import WHITE, find_sensitivities, harm
from .sites import Site, find_sites

BEST_SNR = 140.0  # stands for no noise at all
_RUNS, _LAYER_RUNS = 32, 4  # on which outputs and layers are measured, or more if there are many samples
_NOISE_ROWS = 200
_WORTH_COMPENSATING = 0.001  # of the noise of all weights and activations


class Noise(NamedTuple):
    """A share of the outputs' power that one rounding is expected to cost."""

    amount: float
    site: Site  # that rounds
    group: Group | None  # to whose grid; None for weights


class Bench:
    """All that the trials on one module share."""

    def __init__(self, module: Module, job: Job) -> None:
        self.module, self.job = module, job
        self.layers = find_layers(module)
        self.sites = find_sites(module, self.layers, job.context.target)
        self.judged = [each for each in find_judged(module) if each.use.value in job.statistics]
        self.is_trained = any(site.trained for site in self.sites)
        self.has_data = job.context.samples is not None and any(len(seen.rows) for seen in job.statistics.values())
        self.sensitivities = find_sensitivities(module, job.statistics, self.layers) if self.has_data else {}
        self.finder = RangeFinder(job.statistics, self.sensitivities)
        self.compensated: set[Op] | None = None
        self._operands: dict[object, tuple[Value, Value]] = {}
        self._harms: dict[object, float] = {}

    @cached_property
    def runs(self) -> int:
        samples = self.job.context.samples
        return max(len(samples.feed_for(each)) for each in self.module.entry_points) if samples else 0

    def operands_of(self, site: Site, given: Grid, wanted: Grid) -> tuple[Value, Value]:
        layer, key = site.layer, (site, given, wanted)
        assert layer is not None
        if key not in self._operands:
            per_tensor = setting_of(site.op, self.job.mode, self.job.context).granularity == "tensor"
            how = Rounding(per_tensor, self.is_trained, site.op in (self.compensated or ()))
            found = round_layer(layer, self.job.statistics.get(layer.input), given, wanted, how)
            self._operands[key] = stored(layer, found, given, per_tensor)
        return self._operands[key]

    def harm_of_grid(self, value: Value, grid: Grid) -> float:
        seen = self.job.statistics.get(value)
        if (value, grid) not in self._harms:
            amount = 0.0
            if value in self.sensitivities and value.constant is not None:
                rows = value.constant.load().reshape(-1, self.sensitivities[value].shape[1])[:_NOISE_ROWS]
                rows = np.clip(rows, grid.low, grid.high)
                amount = harm(self.sensitivities[value], np.tile(grid.rounded(rows) - rows, (2, 1)))
            elif value in self.sensitivities and seen and len(seen.rows):
                rows = seen.some_rows(_NOISE_ROWS)
                amount = harm(self.sensitivities[value], seen.trimmed(grid.rounded(rows)) - seen.trimmed(rows))
            self._harms[value, grid] = amount
        return self._harms[value, grid]

    def harm_of_weights(self, site: Site) -> float:
        layer = site.layer
        seen = layer and self.job.statistics.get(layer.input)
        if layer is None or seen is None or site.op not in self.sensitivities or layer.taps * layer.depth == 1:
            return 0.0
        if site not in self._harms:
            steps = layer.peaks.astype(np.float64) / 127
            variances = layer.by_input(seen.trimmed(seen.some_rows(_NOISE_ROWS)).var(0)).sum(1) * layer.taps
            self._harms[site] = float(self.sensitivities[site.op][WHITE] @ (steps**2 / 12 * variances))
        return self._harms[site]


class Trial:
    def __init__(self, bench: Bench, plan: Plan) -> None:
        self._bench, self.plan = bench, plan
        plan.choose_grids(bench.finder, {each.use.value for each in bench.judged})
        if bench.compensated is None:
            total = sum(noise.amount for noise in self.noises)
            weights = (noise for noise in self.noises if noise.group is None)
            bench.compensated = {noise.site.op for noise in weights if noise.amount > _WORTH_COMPENSATING * total}

    @cached_property
    def noises(self) -> list[Noise]:
        """The largest first."""
        bench, plan, noises = self._bench, self.plan, []
        converted: set[tuple[Value, Group]] = set()
        for site in plan.sites:
            for result in site.results if not site.keeps_scale or site.port is not None else ():
                if (group := plan.written(result)) and group.grid:
                    noises.append(Noise(bench.harm_of_grid(result, group.grid), site, group))
            for use in site.uses:
                value, group = use.value, plan.read(use)
                if group and group.grid and group is not plan.written(value) and (value, group) not in converted:
                    converted.add((value, group))
                    noises.append(Noise(bench.harm_of_grid(value, group.grid), site, group))
            if site.layer and plan.widths[site] != FLOAT:
                noises.append(Noise(bench.harm_of_weights(site), site, None))
        for each in bench.judged:
            if each.output and (group := plan.read(each.output)) and group.grid:
                port = next(site for site in group.sites if each.output in site.uses)
                noises.append(Noise(bench.harm_of_grid(each.use.value, group.grid), port, group))
        return sorted(noises, key=lambda noise: -noise.amount)

    @cached_property
    def applied(self) -> Applied:
        bench, job = self._bench, self._bench.job
        applied = Applied(Twin(bench.module), self.plan, job.statistics, bench.operands_of)

        def fallback(op: Op) -> Setting:
            """A layer that is left to float activations keeps small weights."""
            is_left = job.width(op) != FLOAT and job.has_hybrids
            return Setting("dynamic" if is_left else UNQUANTIZED)

        quiet = Context()  # with no samples: fitting the weights to them would take longer than all the rest
        quiet.target = job.context.target
        with applied.editing():
            quantize_weights(applied.module, fallback, job.min_elements, quiet)
        return applied

    @cached_property
    def outputs(self) -> list[OutputFidelity]:
        bench = self._bench
        judged = [each for each in bench.judged if each.use in self.applied.read]
        seen = self._observe([self.applied.read[each.use] for each in judged], _RUNS)
        outputs = []
        for each in judged:
            if rounded := seen.get(self.applied.read[each.use]):
                port = each.output and self.plan.read(each.output)
                rows = port.grid.rounded(rounded.rows) if port and port.grid else rounded.rows
                outputs.append(
                    OutputFidelity(each.signature, each.name, snr_of(bench.job.statistics[each.use.value], rows))
                )
        return outputs

    @property
    def snr(self) -> float:
        return min((output.snr for output in self.outputs), default=BEST_SNR)

    def layer_snrs(self) -> dict[Value, float]:
        sites = (site for site in self.plan.sites if site.port is None and not site.keeps_scale)
        statistics = self._bench.job.statistics
        copies = {x: self.applied.written[x] for site in sites for x in site.results[:1] if x in statistics}
        seen = self._observe(list(copies.values()), _LAYER_RUNS)
        return {x: snr_of(statistics[x], seen[copy].rows) for x, copy in copies.items() if copy in seen}

    def runs(self, least: int = _RUNS) -> int:
        return min(self._bench.runs, least * max(self._bench.runs // 256, 1))

    def _observe(self, copies: Sequence[Value], runs: int) -> dict[Value, Statistics]:
        context = self._bench.job.context
        if not self._bench.has_data or context.samples is None or not copies:
            return {}
        return calibrate(
            self.applied.module, context.samples, copies, context.observer.advanced, most_runs=self.runs(runs)
        )


def snr_of(exact: Statistics, rounded: Array) -> float:
    count = min(len(exact.rows), len(rounded))
    wanted, got = (exact.trimmed(rows[:count]).astype(np.float64) for rows in (exact.rows, rounded))
    is_finite = np.isfinite(wanted)
    signal, noise = np.square(wanted[is_finite]).sum(), np.square(got[is_finite] - wanted[is_finite]).sum()
    if noise == 0 or signal == 0:  # what is always zero has no signal to lose
        return BEST_SNR
    return float(np.clip(10 * np.log10(signal / noise), -BEST_SNR, BEST_SNR)) if np.isfinite(noise) else -BEST_SNR
