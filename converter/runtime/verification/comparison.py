"""Running the converted model on the source's calls, and judging each output."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ...errors import ModelError, TflcError, UsageError
from ...ir import VARIABLE, Array, Module
from ..worker import Worker, WorkerEnded
from .differences import Difference, difference, errors, is_inexact, is_stuck
from .divergence import first_divergence
from .in_litert import LiteRtModel
from .interfaces import Arrays, Interface, RunError
from .parts import Part, parts_of
from .reference import SEEDED_SECONDS, Reference, Settings
from .results import Divergence, Measure, OutputCheck, Precision, Verification
from .seeded import Call
from .traits import OutputTraits, Traits, precision_of, rounding_steps, traits_of


class _Standard(NamedTuple):
    measure: Measure
    tolerance: float
    share: float  # of integers, booleans and strings that may differ
    rounding: float  # a relative change of the inputs that is about as large as the arithmetic's own errors
    seeded_runs: int
    # One run at a low precision says little: a label flips, or a small output is lost in rounding.
    overall: Callable[[Sequence[float]], float]


_STANDARDS: dict[Precision, _Standard] = {
    "float32": _Standard("max", 1e-3, 0, 4e-6, 6, max),
    "float16": _Standard("rms", 0.03, 0.05, 5e-4, 6, fmean),
    "quantized": _Standard("rms", 0.5, 0.25, 4e-3, 16, fmean),
}
_ERROR_PER_STEP, _LEAST_STEPS = 0.08, 4
_SLOWDOWN_ALLOWED = 200  # of LiteRT against the source, before it counts as hung
_NOISE_MARGIN = 4
_LEAST_SCALE_IF_TINY = 0.01  # a kernel may pass through numbers near 1, and lose their last bits
_UNLINKED = ("unresolved custom op", "Select TensorFlow op")
_KEEPS_CELLS = (
    "a fused recurrent layer keeps its state from one call to the next, and the source does not; they match if it "
    "is reset, so call reset_all_variables() between calls and verify with --reset-cells, or convert with --rnn loop"
)


class _Finding(NamedTuple):
    check: OutputCheck
    call: int = 0  # the first that shows a mismatch
    is_partial: bool = False  # only a part of small values shows it


def compare(
    source: Worker, runner: Worker, file: Path, module: Module, settings: Settings, note: Callable[[str], None]
) -> Verification:
    """`source` holds a TensorFlowSource or a LiteRtSource. `module` is the graph of `file`."""
    precision = precision_of(module)
    try:
        runner.create(LiteRtModel, file)
        interfaces = _chosen(runner.call("interfaces"), settings)
    except (RunError, WorkerEnded) as error:
        return Verification(precision, 0, settings.data is None, [], _failure(error, "LiteRT", "loading it"))
    traits = {key: traits_of(module, key, interface) for key, interface in interfaces.items()}
    reference = Reference(source, interfaces, {key: each.inputs for key, each in traits.items()}, settings)
    for binding in reference.bindings.values():
        for text in binding.notes:
            note(text)
        if binding.computes_in_half and precision == "float32":
            precision = "float16"
    standard = _STANDARDS[precision]
    if precision == "quantized":  # independent rounding errors add in power
        expected = round(_ERROR_PER_STEP * math.sqrt(max(_LEAST_STEPS, rounding_steps(module))), 2)
        standard = standard._replace(tolerance=min(standard.tolerance, expected))
    reference.plan(standard.seeded_runs, precision == "float32", has_loops=any(op.regions for op in module.walk()))

    judge = _Judge(reference, runner, file, standard, settings, precision == "quantized")
    verification = Verification(precision, len(reference.calls), settings.data is None, [])
    findings: list[list[_Finding]] = []
    for runtime, xnnpack in (("LiteRT", False), ("LiteRT with XNNPACK", True)):
        outputs: list[Arrays] = []
        try:
            outputs.extend(judge.run(reference.calls, xnnpack))
        except (RunError, WorkerEnded) as error:
            return verification._replace(failure=_failure(error, runtime, reference.calls[len(outputs)].label))
        findings.append(judge.check_all(traits, outputs))
    checks = [_worse(plain.check, other.check) for plain, other in zip(*findings, strict=True)]
    wrong = next((finding for finding in findings[0] if finding.check.verdict == "mismatch"), None)
    has_cells = any(op.definition is VARIABLE for op in module.walk())
    if wrong and has_cells and not settings.resets_cells and judge.passes_if_reset(traits):
        return verification._replace(outputs=checks, cause=_KEEPS_CELLS)
    return verification._replace(outputs=checks, divergence=wrong and judge.locate(wrong))


def _chosen(interfaces: dict[str, Interface], settings: Settings) -> dict[str, Interface]:
    for key in settings.signatures:
        if key not in interfaces:
            raise UsageError(f"the converted model has no signature {key!r}; it has {', '.join(interfaces) or 'none'}")
    chosen = {key: interfaces[key] for key in settings.signatures or interfaces}
    for name, sizes in settings.sizes.items():
        slots = [each.inputs[name] for each in chosen.values() if name in each.inputs]
        if not slots or not all(slot.fits(sizes) for slot in slots):
            raise UsageError(f"the converted model has no input {name!r} that takes such a shape; see `tflc inspect`")
    return chosen


def _failure(error: Exception, runtime: str, label: str) -> str:
    if any(words in str(error) for words in _UNLINKED):
        raise ModelError("the model has Flex or custom ops, which LiteRT does not link, so it cannot be verified")
    return f"{runtime} {error} on {label}" if isinstance(error, WorkerEnded) else f"{runtime} fails on {label}: {error}"


def _worse(plain: OutputCheck, with_xnnpack: OutputCheck) -> OutputCheck:
    if plain.verdict == "mismatch":
        return plain
    if with_xnnpack.verdict == "mismatch":
        return with_xnnpack._replace(detail=f"{with_xnnpack.detail}, with XNNPACK only")
    return max(plain, with_xnnpack, key=lambda check: check.error)


class _Judge:
    def __init__(
        self,
        reference: Reference,
        runner: Worker,
        file: Path,
        standard: _Standard,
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

    def check_all(self, traits: Mapping[str, Traits], outputs: Sequence[Arrays]) -> list[_Finding]:
        return [self._check(key, name, each, outputs) for key in traits for name, each in traits[key].outputs.items()]

    def passes_if_reset(self, traits: Mapping[str, Traits]) -> bool:
        try:
            outputs = list(self.run(self._reference.calls, xnnpack=False, resets_cells=True))
        except (RunError, WorkerEnded):
            return False
        return all(finding.check.verdict != "mismatch" for finding in self.check_all(traits, outputs))

    def _check(self, key: str, name: str, traits: OutputTraits, outputs: Sequence[Arrays]) -> _Finding:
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
    ) -> _Finding:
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
                return _Finding(check._replace(verdict="mismatch", detail=detail))
            return _Finding(check)
        if self._settings.tolerance is None and check.verdict != "random":
            for number in sorted(found, key=found.__getitem__, reverse=True):
                if found[number] <= _NOISE_MARGIN * self._noise(number, check.name, part, measure):
                    found[number] = 0
                if overall() <= tolerance:
                    detail = "the source's own answer moves as much when its inputs are rounded"
                    return _Finding(check._replace(verdict="unstable", detail=detail))
                if found[number] > tolerance * (1 if standard.overall is max else len(found)):
                    break  # it fails whatever the others do
        first = next(number for number, error in found.items() if error > tolerance)
        detail = f"{differences[first].example}{part}, on {calls[first].label}"
        return _Finding(check._replace(verdict="mismatch", detail=detail), first, part.members is not None)

    def locate(self, finding: _Finding) -> Divergence | None:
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
