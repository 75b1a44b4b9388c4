"""Finding the widths: all as asked if that measures well, and otherwise wider where the noise is expected from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from ....converter.errors import CheckError, ModelError
from ....converter.fidelity import Fidelity, LayerFidelity
from ....converter.ir import Module, Value
from .budget import Budget
from .grids import Grid
from .job import FLOAT, Job
from .planning import Plan
from .sites import Site
from .trials import Bench, Noise, Trial
from .widths import Widths

_GOOD_SNR = 26.0  # in dB: with this much, nothing is widened
_RECOVERED_SNR = 22.0  # up to which any op is widened, in a model that had collapsed
_MARGIN = 3.0  # over the floor that the user set
_RUINOUS = 0.2  # of the noise: above the floor, only an op that causes this much is widened
_WORTH_WIDENING = 1.0  # in dB
_MOST_ROUNDS = 10
_BOLDNESS = 4.0  # by which the estimates may be taken as too low, in each round
_PRECISIONS = {8: "int8", 16: "int16", FLOAT: "float32"}


def find_plan(module: Module, job: Job, input_grids: Mapping[Value, Grid]) -> tuple[Trial, Fidelity]:
    bench = Bench(module, job)
    widths = Widths(module, bench.sites, job)
    fixed = {site: input_grids[x] for site in bench.sites for x in site.results if x in input_grids}

    def attempt() -> Trial:
        return Trial(bench, _feasible_plan(bench, widths, fixed))

    trial = _improved(attempt, widths, bench)
    return trial, _fidelity(trial, widths)


def _improved(attempt: Callable[[], Trial], widths: Widths, bench: Bench) -> Trial:
    trial, floor = attempt(), bench.job.min_snr
    goal = max(_GOOD_SNR, floor + _MARGIN)
    needed = max(_RECOVERED_SNR, floor) if trial.snr < floor else floor
    # 16-bit kernels are slow, so a result that passes gets only as many as are hardly noticed.
    budget = Budget(bench, is_tight=bench.job.integer_only and trial.snr >= floor)
    for step in range(1, _MOST_ROUNDS + 1):
        if trial.snr >= goal:
            break
        saved, is_collapsed = widths.copy(), trial.snr < floor
        # The estimates are scaled to the measurement; by degrees, since they may have missed its cause.
        expected = sum(noise.amount for noise in trial.noises) or 1
        factor = min(max(10 ** (-trial.snr / 10) / expected, 1), _BOLDNESS**step)
        aim = needed + _MARGIN if trial.snr < needed else goal
        if not _widen_noisiest(trial, widths, budget, 10 ** (-aim / 10) / factor, trial.snr < needed):
            if is_collapsed:
                continue
            break
        wider = attempt()
        if not is_collapsed and wider.snr < trial.snr + _WORTH_WIDENING:
            widths.restore(saved)
            break
        trial = wider
    if trial.snr < floor and widths.widen_all(bench.sites):
        trial = max(trial, attempt(), key=lambda each: each.snr)
    return trial


def _feasible_plan(bench: Bench, widths: Widths, fixed: Mapping[Site, Grid]) -> Plan:
    """A site stays in float if a tensor of it has no range."""
    job = bench.job
    while True:
        widths.settle()
        plan = Plan(bench.sites, widths.of, job.statistics, fixed)
        lacking = [each for each in plan.groups if not each.is_fixed and not (each.range and each.range.is_finite)]
        unseen = "no sample reaches it" if bench.has_data else "it has no range"
        for group in lacking:
            # The tensors that only share a scale with an infinite one can do without it.
            for site in [site for site in group.sites if _meets_infinity(site, job)] or group.sites:
                widths.keep_float(site, "it is not finite" if group.range else unseen)
        if not lacking:
            break
    if port := next((site for site in widths.reasons if site.port is not None), None):
        raise ModelError(
            f"the {port.kind} {port.name!r} cannot be {job.port_type(port)}, since {widths.reasons[port]}; "
            "give calibration data that covers it, or leave out --io-type"
        )
    floats = [site for site in bench.sites if widths.of[site] == FLOAT and site.port is None]
    if job.integer_only and floats:
        raise _impossible(floats, widths)
    return plan


def _meets_infinity(site: Site, job: Job) -> bool:
    values = (*site.results, *(use.value for use in site.uses))
    return any(x in job.statistics and not job.statistics[x].is_finite for x in values)


def _widen_noisiest(trial: Trial, widths: Widths, budget: Budget, allowed: float, is_urgent: bool) -> bool:
    """Until the estimated noise is down to `allowed`. Unless it is urgent, only an op that is ruinous alone goes."""
    left, widened = sum(noise.amount for noise in trial.noises), False
    for noise in trial.noises:
        if left <= allowed or (not is_urgent and noise.amount < _RUINOUS * min(left, 4 * allowed)):
            break
        sites = [site for site in dict.fromkeys(noise.group.sites if noise.group else ()) if widths.wider(site)]
        if budget.allows(sites):
            widened |= widths.widen_all(sites)
        left -= noise.amount
    return widened


def _shares(noises: Sequence[Noise]) -> Counter[Site]:
    total, shares = sum(noise.amount for noise in noises) or 1, Counter()
    for noise in noises:
        shares[noise.site] += noise.amount / total  # pyright: ignore[reportArgumentType]
    return shares


def _fidelity(trial: Trial, widths: Widths) -> Fidelity:
    snrs, shares, plan = trial.layer_snrs(), _shares(trial.noises), trial.plan
    layers = [
        LayerFidelity(
            site.name,
            site.kind,
            _PRECISIONS[plan.widths[site]],
            snrs.get(site.results[0]) if site.results else None,
            shares[site],
            widths.reasons.get(site) if plan.widths[site] == widths.of[site] else None,
        )
        for site in plan.sites
        if site.port is None or plan.widths[site] != FLOAT
    ]
    return Fidelity(trial.runs() if trial.outputs else 0, trial.outputs, layers)


def _impossible(floats: Sequence[Site], widths: Widths) -> ModelError:
    kinds: dict[tuple[str, str], list[str]] = {}
    for site in floats:
        kinds.setdefault((site.kind, widths.reasons.get(site, "the recipe says so")), []).append(site.name)
    lines = [
        f"  {kind}{f' ({len(names)} nodes), first' if len(names) > 1 else ''} at {names[0]!r}: {reason}"
        for (kind, reason), names in kinds.items()
    ]
    count = f"{len(floats)} {'op' if len(floats) == 1 else 'ops'}"
    return ModelError("\n".join([f"{count} must stay in float; leave out --integer-only, or cut the graph:", *lines]))


def collapse_error(fidelity: Fidelity, job: Job) -> CheckError:
    remedy = (
        "leave out --integer-only"
        if job.integer_only
        else "leave out --io-type"
        if job.output_type != "float32"
        else "keep some layers in float with a --recipe"
    )
    return fidelity.collapse(job.min_snr, remedy)
