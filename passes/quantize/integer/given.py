"""Ranges that come from elsewhere than data: the model's training, its activations, and the user."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from ....converter.errors import UsageError
from ....converter.ir import Module, Value
from ....converter.ops.common import ACTIVATION_BOUNDS
from ..statistics import Statistics, channels_of
from .grids import Grid
from .job import Job
from .layers import find_layers
from .ranges import Range
from .sites import Site, clamp_of, find_sites, is_real


def _pair(text: str, option: str, form: str) -> tuple[float, float]:
    try:
        first, second = map(float, text.split(":"))
    except ValueError:
        first = second = math.nan
    if not (math.isfinite(first) and math.isfinite(second)):
        raise UsageError(f"the option {option} takes {form}, not {text!r}")
    return first, second


def input_grids(module: Module, text: str, io_type: str) -> dict[Value, Grid]:
    """`text` has a mean and a deviation for each input of a signature, in terms of the stored type."""
    pairs = [_pair(part, "input-stats", "MEAN:STD") for part in text.split(";") if part]
    grids = {}
    for function in module.entry_points if pairs else ():
        arguments = function.body.arguments
        if len(pairs) != len(arguments):
            raise UsageError(f"there are {len(pairs)} means and deviations for {len(arguments)} inputs; give one each")
        for argument, (mean, deviation) in zip(arguments, pairs, strict=True):
            zero_point = math.floor(mean + 0.5) - (128 if io_type == "uint8" else 0)
            if deviation <= 0 or not (zero_point == 0 if io_type == "int16" else -128 <= zero_point <= 127):
                raise UsageError(
                    f"no {io_type} input has the mean {mean:g} and the deviation {deviation:g}; "
                    "give a mean that the type holds, and a positive deviation"
                )
            if is_real(argument):
                grids[argument] = Grid(16 if io_type == "int16" else 8, float(np.float32(1 / deviation)), zero_point)
    return grids


def assume_ranges(module: Module, job: Job, default: str, inputs: Mapping[Value, Grid]) -> None:
    """Give a range to each tensor that calibration has not seen, where one follows from those before it."""
    fallback = Range(*_pair(default, "default-range", "LOW:HIGH")) if default else None
    if fallback and fallback.low >= fallback.high:
        raise UsageError(f"the default range {default!r} is empty; give its lower end first")
    sites = find_sites(module, find_layers(module), job.context.target)
    if job.context.samples is None and not fallback and not any(site.trained for site in sites):
        raise UsageError(
            f"--quantize {job.mode} needs the range of each tensor, and the model carries none; "
            "give samples of its inputs with --calibration, assume a --default-range, or use --quantize dynamic"
        )
    for site in sites:
        for result in site.results:
            if result not in job.statistics:
                grid = inputs.get(result) or site.trained
                if found := (Range(grid.low, grid.high) if grid else _following(site, job.statistics) or fallback):
                    job.statistics[result] = Statistics.of_range(*found, channels_of(result))


def _following(site: Site, statistics: Mapping[Value, Statistics]) -> Range | None:
    if site.port is not None or site.integer is None:
        return None
    if site.integer.fixed:
        grid = Grid(8, *site.integer.fixed[8])
        return Range(grid.low, grid.high)
    clamp = clamp_of(site.op)
    low, high = (
        clamp[1:] if clamp else ACTIVATION_BOUNDS.get(site.op.attrs.get("fused_activation_function", ""), (None, None))
    )
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    given = [
        Range.of_constant(x) if x.constant else Range.of(statistics.get(x)) for x in (use.value for use in site.uses)
    ]
    if (site.keeps_scale or site.op.definition.short_name == "mean") and given and all(given):
        ends = np.clip([end for each in given if each for end in each], low, high)
        return Range(float(ends.min()), float(ends.max()))
    return Range(low, high) if Range(low, high).is_finite else None
