"""Running both models on the same inputs, and judging each output."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...errors import DataError, ModelError, TflcError, UsageError
from ...ir import UNKNOWN, Array, Function, Module, tensor_type
from ...ir.types import dtype_of
from ..samples import Samples
from ..worker import Worker, WorkerEnded
from .differences import Difference, difference, errors, is_inexact
from .divergence import first_divergence
from .in_litert import LiteRtModel
from .interfaces import Arrays, Binding, Interface, RunError, Sizes, Slot
from .results import Divergence, Measure, OutputCheck, Verification
from .seeded import Call, NoSuitableInputs, Seeder
from .traits import InputTraits, OutputTraits, Precision, input_traits, output_traits, precision_of


class _Standard(NamedTuple):
    measure: Measure
    tolerance: float
    share: float  # of integers, booleans and strings that may differ
    rounding: float  # a relative change of the inputs that is about as large as the arithmetic's own errors
    seeded_runs: int


_STANDARDS: dict[Precision, _Standard] = {
    "float32": _Standard("max", 1e-3, 0, 4e-6, 6),
    "float16": _Standard("rms", 0.03, 0.05, 5e-4, 6),
    "quantized": _Standard("rms", 0.3, 0.25, 4e-3, 16),
}
_DATA_RUNS = 32
_SEEDED_SECONDS = 120  # for the source: a made-up count or rate can keep a loop going for ever
_SLOWDOWN_ALLOWED = 200  # for LiteRT, beyond that
_NUDGES = 6
_NOISE_MARGIN = 4
_UNLINKED = ("unresolved custom op", "Select TensorFlow op")


class Settings(NamedTuple):
    data: Samples | None = None
    runs: int | None = None  # for each signature
    tolerance: float | None = None
    seed: int = 0
    signatures: Sequence[str] = ()
    sizes: Mapping[str, Sizes] = {}  # for seeded inputs
    channels_last_io: bool = False


class _Finding(NamedTuple):
    check: OutputCheck
    worst_call: int


class Comparison:
    """`source` holds a TensorFlowSource or a LiteRtSource. `module` is the graph of `file`."""

    def __init__(
        self,
        source: Worker,
        runner: Worker,
        file: Path,
        module: Module,
        settings: Settings,
        note: Callable[[str], None],
        data_flag: str,
    ) -> None:
        self._source, self._runner, self._file, self._module = source, runner, file, module
        self._settings = settings
        self._note = note
        self._data_advice = f"give inputs that suit it with {data_flag}"
        self._precision = precision_of(module)
        self._interfaces: dict[str, Interface] = {}
        self._bindings: dict[str, Binding] = {}
        self._calls: list[Call] = []
        self._slowest = 0.0
        self._nudged: dict[int, list[Arrays]] = {}

    @property
    def _standard(self) -> _Standard:
        return _STANDARDS[self._precision]

    @property
    def _has_state(self) -> bool:
        return any(binding.has_state for binding in self._bindings.values())

    def run(self) -> Verification:
        try:
            self._runner.create(LiteRtModel, self._file)
            self._interfaces = self._chosen(self._runner.call("interfaces"))
        except (RunError, WorkerEnded) as error:
            return self._verification([], self._failure(error, "LiteRT", "loading it"))
        self._bind()
        self._plan()
        findings: dict[bool, list[_Finding]] = {}
        for xnnpack in (False, True):
            outputs = []
            try:
                outputs.extend(self._run_converted(self._calls, xnnpack))
            except (RunError, WorkerEnded) as error:
                runtime = "LiteRT with XNNPACK" if xnnpack else "LiteRT"
                return self._verification([], self._failure(error, runtime, self._calls[len(outputs)].label))
            findings[xnnpack] = [
                self._judge(key, name, traits, outputs)
                for key in self._interfaces
                for name, traits in self._output_traits(key).items()
            ]
        checks = [_worse(plain.check, other.check) for plain, other in zip(*findings.values(), strict=True)]
        wrong = next((finding for finding in findings[False] if finding.check.verdict == "mismatch"), None)
        return self._verification(checks, divergence=wrong and self._locate(wrong))

    def _verification(
        self, checks: list[OutputCheck], failure: str | None = None, divergence: Divergence | None = None
    ) -> Verification:
        return Verification(self._precision, len(self._calls), self._settings.data is None, checks, failure, divergence)

    def _failure(self, error: Exception, runtime: str, label: str) -> str:
        if any(words in str(error) for words in _UNLINKED):
            raise ModelError("the model has Flex or custom ops, which LiteRT does not link, so it cannot be verified")
        return (
            f"{runtime} {error} on {label}"
            if isinstance(error, WorkerEnded)
            else f"{runtime} fails on {label}: {error}"
        )

    def _chosen(self, interfaces: dict[str, Interface]) -> dict[str, Interface]:
        for key in self._settings.signatures:
            if key not in interfaces:
                raise UsageError(
                    f"the converted model has no signature {key!r}; it has {', '.join(interfaces) or 'none'}"
                )
        chosen = {key: interfaces[key] for key in self._settings.signatures or interfaces}
        for name, sizes in self._settings.sizes.items():
            slots = [each.inputs[name] for each in chosen.values() if name in each.inputs]
            if not slots or not all(slot.fits(sizes) for slot in slots):
                raise UsageError(
                    f"the converted model has no input {name!r} that takes such a shape; see `tflc inspect`"
                )
        return chosen

    def _bind(self) -> None:
        for key, interface in self._interfaces.items():
            binding = self._bindings[key] = self._source.call("bind", key, interface)
            for note in binding.notes:
                self._note(note)
            if binding.computes_in_half and self._precision == "float32":
                self._precision = "float16"

    def _function(self, key: str) -> Function:
        functions = self._module.entry_points
        return next((each for each in functions if each.signature and each.signature.key == key), functions[0])

    def _output_traits(self, key: str) -> dict[str, OutputTraits]:
        function = self._function(key)
        known = dict(
            zip(function.signature.outputs if function.signature else (), output_traits(function), strict=True)
        )
        return {name: known.get(name, OutputTraits()) for name in self._interfaces[key].outputs}

    def _plan(self) -> None:
        """Repeated calls show state that should not be there, or should: in a signature, and between them."""
        repeats = []
        for key in self._interfaces:
            first, *others = self._seeded_calls(key) if self._settings.data is None else self._data_calls(key)
            self._calls += [first, first._replace(label=f"a second call with {first.label}"), *others]
            repeats.append(first._replace(label=f"a call after the other signatures' with {first.label}"))
        self._calls += repeats[:-1]
        if self._has_state:  # the search for inputs has changed it
            planned, self._calls = self._calls, []
            self._source.call("reset")
            for call in planned:
                try:
                    self._calls.append(call._replace(expected=self._run_source(call.key, call.inputs)))
                except RunError:
                    continue  # the state may have taken on another call's size

    def _seeded_calls(self, key: str) -> Iterator[Call]:
        function, inputs = self._function(key), {}
        arguments = dict(
            zip(function.signature.inputs if function.signature else (), function.body.arguments, strict=True)
        )
        for name, slot in self._interfaces[key].inputs.items():
            traits = input_traits(self._module, arguments[name]) if name in arguments else InputTraits()
            theirs = self._bindings[key].inputs[name]
            shapes = [slot.shape, self._settings.sizes.get(name), None if self._is_turned(key, name) else theirs.shape]
            shape = tuple(
                next((size for size in sizes if size is not None), None)
                for sizes in zip(*(each for each in shapes if each is not None and slot.fits(each)), strict=True)
            )
            inputs[name] = Slot(theirs.dtype if theirs.dtype.kind in "iu" else slot.dtype, shape), traits
        seeder = Seeder(key, inputs, lambda arrays: self._run_source(key, arrays), self._settings.seed)
        try:
            yield from seeder.calls(self._settings.runs or self._standard.seeded_runs, self._precision == "float32")
        except NoSuitableInputs as complaint:
            raise ModelError(f"the source takes none of the seeded inputs ({complaint}); {self._data_advice}") from None

    def _data_calls(self, key: str) -> Iterator[Call]:
        assert self._settings.data is not None
        types = {
            name: tensor_type(
                dtype_of(np.empty(0, slot.dtype)), [UNKNOWN if n is None else n for n in slot.shape or ()]
            )
            for name, slot in self._interfaces[key].inputs.items()
        }
        for number, inputs in enumerate(
            islice(self._settings.data.feed(key, types), self._settings.runs or _DATA_RUNS)
        ):
            try:
                yield Call(key, inputs, self._run_source(key, inputs), f"sample {number}")
            except RunError as error:
                raise DataError(f"the source fails on sample {number}: {error}; check the data") from None

    def _is_turned(self, key: str, name: str) -> bool:
        """Whether the input has its channels last in the converted model, and first in the source."""
        ours, theirs = self._interfaces[key].inputs[name].shape or (), self._bindings[key].inputs[name]
        if not self._settings.channels_last_io or len(ours) < 3:
            return False
        if theirs.fits((ours[0], ours[-1], *ours[1:-1])):
            return True
        return not theirs.fits(ours) and theirs.shape is not None and theirs.shape[1] == ours[-1]

    def _for_source(self, key: str, inputs: Arrays) -> Arrays:
        return {name: np.moveaxis(x, -1, 1) if self._is_turned(key, name) else x for name, x in inputs.items()}

    def _run_source(self, key: str, inputs: Arrays) -> Arrays:
        is_seeded, start = self._settings.data is None, time.perf_counter()
        try:
            outputs = self._source.call(
                "run", key, self._for_source(key, inputs), seconds=_SEEDED_SECONDS if is_seeded else None
            )
        except WorkerEnded as end:
            where = f"seeded inputs; {self._data_advice}" if is_seeded else "the data"
            raise ModelError(f"the source {end} on {where}") from None
        self._slowest = max(self._slowest, time.perf_counter() - start)
        return outputs

    def _call_converted(self, method: str, call: Call) -> Any:
        return self._runner.call(
            method, call.key, call.inputs, seconds=_SEEDED_SECONDS + _SLOWDOWN_ALLOWED * self._slowest
        )

    def _run_converted(self, calls: Sequence[Call], xnnpack: bool, keeps_tensors: bool = False) -> Iterator[Arrays]:
        self._runner.create(LiteRtModel, self._file, xnnpack, keeps_tensors)
        for call in calls:
            yield self._call_converted("run", call)

    def _difference(self, got: Array, expected: Array, step: float) -> Difference:
        found = [difference(got, expected, step)]
        if self._settings.channels_last_io and expected.ndim > 2:
            found.append(difference(got, np.moveaxis(expected, 1, -1), step))
        return min(found, key=lambda each: (each.is_fatal, each.squares, each.unequal))

    def _judge(self, key: str, name: str, traits: OutputTraits, outputs: Sequence[Arrays]) -> _Finding:
        numbers = [number for number, call in enumerate(self._calls) if call.key == key]
        pairs = [(outputs[number][name], self._calls[number].expected[name]) for number in numbers]
        standard, is_float = self._standard, is_inexact(pairs[0][1])
        measure: Measure = standard.measure if is_float else "share"
        tolerance = self._settings.tolerance
        if tolerance is None:
            tolerance = standard.tolerance if is_float else standard.share
        is_random = traits.is_random and self._bindings[key].is_random
        if is_random:
            has_fixed_shape = None not in (self._interfaces[key].outputs[name].shape or ())
            pairs = [
                tuple(np.zeros(x.shape if has_fixed_shape else (1,) * x.ndim, x.dtype) for x in pair) for pair in pairs
            ]
        differences = [self._difference(got, expected, traits.step) for got, expected in pairs]
        found = errors(differences, measure)
        # One run of a quantized model says little: a label flips, or a small output is lost in rounding.
        overall = max if self._precision == "float32" else lambda errors: float(np.mean(errors))
        check = OutputCheck(
            key, name, "ok", measure, overall(found), tolerance, max(each.largest for each in differences)
        )
        worst = max(range(len(found)), key=found.__getitem__)
        if check.error <= tolerance:
            random = check._replace(verdict="random", detail="it is random, so only its type is compared")
            return _Finding(random if is_random else check, numbers[worst])
        if self._settings.tolerance is None and not is_random:
            for index in sorted(range(len(found)), key=found.__getitem__, reverse=True):
                if found[index] <= _NOISE_MARGIN * self._noise(numbers[index], name, measure):
                    found[index] = 0
                if overall(found) <= tolerance or (found[index] and self._precision == "float32"):
                    break
            if overall(found) <= tolerance:
                detail = "the source's own answer moves as much when its inputs are rounded"
                return _Finding(check._replace(verdict="unstable", detail=detail), numbers[worst])
        # The first wrong call is the simplest one to look into.
        first = next(index for index, error in enumerate(found) if error > tolerance)
        detail = f"{differences[first].example}, on {self._calls[numbers[first]].label}"
        return _Finding(check._replace(verdict="mismatch", detail=detail), numbers[first])

    def _noise(self, number: int, name: str, measure: Measure) -> float:
        """How far an output of the source moves with the last bits of its inputs: at a tie, say, or a cancellation."""
        if number not in self._nudged:
            generator = np.random.default_rng(self._settings.seed)
            replayed = range(len(self._calls)) if self._has_state else [number]
            for _ in range(_NUDGES):
                if self._has_state:
                    self._source.call("reset")
                for each in replayed:
                    call = self._calls[each]
                    inputs = {name: _nudge(x, self._standard.rounding, generator) for name, x in call.inputs.items()}
                    try:
                        outputs = self._run_source(call.key, inputs)
                    except RunError:
                        outputs = call.expected
                    self._nudged.setdefault(each, []).append(outputs)
        expected = self._calls[number].expected[name]
        return max(errors([difference(outputs[name], expected) for outputs in self._nudged[number]], measure))

    def _locate(self, finding: _Finding) -> Divergence | None:
        """Only a help: the verdict stands if either side cannot show its inner tensors."""
        call, earlier, check = self._calls[finding.worst_call], self._calls[: finding.worst_call], finding.check
        try:
            list(self._run_converted(earlier, xnnpack=False, keeps_tensors=True))
            steps, outputs = self._call_converted("steps", call)
            self._source.call("keep_tensors")
            for each in earlier if self._has_state else ():
                self._run_source(each.key, each.inputs)
            tensors = self._source.call("tensors", call.key, self._for_source(call.key, call.inputs))
        except (TflcError, WorkerEnded):
            return None
        tolerance = self._standard.tolerance if check.measure == "share" or check.tolerance == 0 else check.tolerance
        return first_divergence(steps, outputs[check.name], tensors, self._standard.measure, tolerance)


def _nudge(array: Array, amount: float, generator: np.random.Generator) -> Array:
    """Whole numbers stay: they may be indices."""
    if not is_inexact(array) or np.array_equal(array, np.round(array)):
        return array
    return np.asarray(array * (1 + amount * generator.uniform(-1, 1, array.shape)), array.dtype)


def _worse(plain: OutputCheck, with_xnnpack: OutputCheck) -> OutputCheck:
    if plain.verdict == "mismatch":
        return plain
    if with_xnnpack.verdict == "mismatch":
        return with_xnnpack._replace(detail=f"{with_xnnpack.detail}, with XNNPACK only")
    return max(plain, with_xnnpack, key=lambda check: check.error)
