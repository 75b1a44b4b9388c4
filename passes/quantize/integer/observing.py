"""Calibrating every float tensor."""

from __future__ import annotations

from ....converter.ir import Module
from ..calibration import calibrate
from .forms import fit_to_ranges
from .job import Job
from .sites import real_values


def observe(module: Module, job: Job) -> None:
    context = job.context
    if context.samples is not None:
        job.statistics = calibrate(module, context.samples, real_values(module), context.observer.advanced)
        if job.integer_only:
            fit_to_ranges(module, job)
