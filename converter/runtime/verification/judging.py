"""Judging each output of the converted model against the source's."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import ModelError, TflcError
from ...ir import Array
from ..worker import Worker, WorkerEnded
from .differences import Difference, difference, errors, is_inexact, is_stuck
from .divergence import first_divergence
from .in_litert import LiteRtModel
from .interfaces import Arrays, RunError
from .parts import Part, parts_of
from .reference import SEEDED_SECONDS, Reference, Settings
from .results import Divergence, Measure, OutputCheck
from .seeded import Call
from .traits import OutputTraits, Traits

_SLOWDOWN_ALLOWED = 200  # of LiteRT against the source, before it counts as hung
_NOISE_MARGIN = 4
_LEAST_SCALE_IF_TINY = 0.01  # a kernel may pass through numbers near 1, and lose their last bits


class Standard(NamedTuple):
    measure: Measure
    tolerance: float
    share: float  # of integers, booleans and strings that may differ
    rounding: float  # a relative change of the inputs that is about as large as the arithmetic's own errors
    seeded_runs: int
    # One run at a low precision says little: a label flips, or a small output is lost in rounding.
    overall: Callable[[Sequence[float]], float]


class Finding(NamedTuple):
    check: OutputCheck
    call: int = 0  # the first that shows a mismatch
    is_partial: bool = False  # only a part of small values shows it


class Judge:
    def __init__(
        self,
        reference: Reference,
        runner: Worker,
        file: Path,
        standard: Standard,
        settings: Settings,
        is_quantized: bool,
    ) -> None:
        self._reference = reference
        self._runner = runner
        self._file = file
        self._standard = standard
        self._settings = settings
        self._is_quantized = is_quantized

    def run(
        self, calls: Sequence[Call], xnnpack: bool, keeps_tensors: bool = False, resets_cells: bool = False
    ) -> Iterator[Arrays]:
        """The converted model's outputs, from its state as saved."""
        resets_cells |= self._settings.resets_cells
        self._runner.create(LiteRtModel, self._file, xnnpack, keeps_tensors, resets_cells)
        for call in calls:
            yield self._call("run", call)

    def check_all(self, traits: Mapping[str, Traits], outputs: Sequence[Arrays]) -> list[Finding]:
        return [self._check(key, name, each, outputs) for key in traits for name, each in traits[key].outputs.items()]

    def passes_if_reset(self, traits: Mapping[str, Traits]) -> bool:
        try:
            outputs = list(self.run(self._reference.calls, xnnpack=False, resets_cells=True))
        except (RunError, WorkerEnded):
            return False
        return all(finding.check.verdict != "mismatch" for finding in self.check_all(traits, outputs))

    def _check(self, key: str, name: str, traits: OutputTraits, outputs: Sequence[Arrays]) -> Finding:
        pairs = {
            number: (outputs[number][name], call.expected[name])
            for number, call in enumerate(self._reference.calls)
            if call.key == key and (call.judged is None or name in call.judged)
        }
        is_float = all(is_inexact(expected) for _, expected in pairs.values())
        if is_float and all(expected.size and np.isnan(expected).all() for _, expected in pairs.values()):
            raise ModelError(
                f"the source gives nothing but NaN for the output {name!r}, so there is nothing to compare; "
                f"check it, or give inputs that suit it with {self._settings.data_flag}"
            )
        measure: Measure = self._standard.measure if is_float else "share"
        tolerance = self._settings.tolerance
        if tolerance is None:
            tolerance = self._standard.tolerance if is_float else self._standard.share
        blank = OutputCheck(key, name, "ok", measure, 0, tolerance, 0)
        if traits.is_random and self._reference.bindings[key].is_random:
            blank = blank._replace(verdict="random", detail="only its type is compared")
            pairs = {n: (_type_alone(got, traits), _type_alone(wanted, traits)) for n, (got, wanted) in pairs.items()}
        parts = parts_of([expected for _, expected in pairs.values()])
        findings = [self._check_part(blank, pairs, part, traits.step) for part in parts]
        wrong = next((finding for finding in findings if finding.check.verdict == "mismatch"), None)
        return wrong or max(findings, key=lambda finding: finding.check.error)

    def _check_part(
        self, blank: OutputCheck, pairs: Mapping[int, tuple[Array, Array]], part: Part, step: float
    ) -> Finding:
        """`pairs` has what was got and what was expected, by the number of the call."""
        calls, standard = self._reference.calls, self._standard
        measure, tolerance, step = blank.measure, blank.tolerance, part.step(step, self._is_quantized)
        differences = {n: self._difference(got, part.of(expected), step) for n, (got, expected) in pairs.items()}
        ordinary = {number: each for number, each in differences.items() if not calls[number].is_tiny}
        found = dict(zip(ordinary, errors(list(ordinary.values()), measure), strict=True))
        for number in differences.keys() - ordinary.keys():
            [found[number]] = errors([differences[number]], measure, _LEAST_SCALE_IF_TINY)

        def overall() -> float:
            return standard.overall(list(found.values()))

        check = blank._replace(error=overall(), largest_difference=max(each.largest for each in differences.values()))
        if overall() <= tolerance:
            if measure == "rms" and self._settings.tolerance is None and is_stuck(list(pairs.values()), step):
                detail = "it is the same for every input, and the source's is not"
                return Finding(check._replace(verdict="mismatch", detail=detail))
            return Finding(check)
        if self._settings.tolerance is None and check.verdict != "random":
            for number in sorted(found, key=found.__getitem__, reverse=True):
                if found[number] <= _NOISE_MARGIN * self._noise(number, check.name, part, measure):
                    found[number] = 0
                if overall() <= tolerance:
                    detail = "the source's own answer moves as much when its inputs are rounded"
                    return Finding(check._replace(verdict="unstable", detail=detail))
                if found[number] > tolerance * (1 if standard.overall is max else len(found)):
                    break  # it fails whatever the others do
        first = next(number for number, error in found.items() if error > tolerance)
        detail = f"{differences[first].example}{part}, on {calls[first].label}"
        return Finding(check._replace(verdict="mismatch", detail=detail), first, part.members is not None)

    def locate(self, finding: Finding) -> Divergence | None:
        """Only a help: the verdict stands if either side cannot show its inner tensors."""
        calls, check = self._reference.calls, finding.check
        try:
            list(self.run(calls[: finding.call], xnnpack=False, keeps_tensors=True))
            steps, outputs = self._call("steps", calls[finding.call])
            tensors = self._reference.tensors(finding.call)
        except (TflcError, WorkerEnded):
            return None
        tolerance = self._standard.tolerance if check.measure == "share" else check.tolerance
        measure = self._standard.measure
        return first_divergence(steps, outputs[check.name], tensors, measure, tolerance, finding.is_partial)

    def _call(self, method: str, call: Call) -> Any:
        seconds = SEEDED_SECONDS + _SLOWDOWN_ALLOWED * self._reference.slowest
        return self._runner.call(method, call.key, call.inputs, seconds=seconds)

    def _difference(self, got: Array, expected: Array, step: float) -> Difference:
        found = [difference(got, expected, step)]
        if self._settings.channels_last_io and expected.ndim > 2:
            found.append(difference(got, np.moveaxis(expected, 1, -1), step))
        return min(found, key=lambda each: (each.is_fatal, each.squares, each.unequal))

    def _noise(self, number: int, name: str, part: Part, measure: Measure) -> float:
        """How far an output of the source moves with the last bits of its inputs: at a tie, say, or a cancellation."""
        expected = part.of(self._reference.calls[number].expected[name])
        nearby = self._reference.answers_nearby(number, self._standard.rounding)
        return max(errors([difference(outputs[name], expected) for outputs in nearby], measure))


def _type_alone(array: Array, traits: OutputTraits) -> Array:
    """Even the sizes of a random output may be random."""
    return np.zeros(array.shape if traits.has_fixed_shape else (1,) * array.ndim, array.dtype)
