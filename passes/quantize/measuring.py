"""The weight modes with calibration data: the result is measured, and weights that ruin it stay in float."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import NamedTuple

from ...converter.fidelity import Fidelity, LayerFidelity, OutputFidelity
from ...converter.ir import Constant, Module, Op, Value, tfl
from ..context import Context
from .calibration import calibrate
from .integer.judging import find_judged
from .integer.trials import BEST_SNR, snr_of
from .recipe import FLOAT, WEIGHT_MODES, Setting
from .statistics import Statistics
from .twin import Twin
from .weights import quantize_weights

_RUNS = 32
_MARGINS = (3.0, 9.0, 15.0)  # in dB over the floor: weights that alone leave less are to blame


class _Trial(NamedTuple):
    module: Module
    outputs: list[OutputFidelity]

    @property
    def snr(self) -> float:
        return min((output.snr for output in self.outputs), default=BEST_SNR)


def quantize_and_measure(
    module: Module, setting_of: Callable[[Op], Setting], min_elements: int, floor: float, context: Context
) -> None:
    bench = _Bench(module, setting_of, min_elements, context)
    trial, blamed = bench.attempt((), context), {}
    for margin in _MARGINS:
        if trial.snr >= floor:
            break
        found = dict(bench.blame(range(len(bench.readers)), floor + margin))
        if found != blamed:
            blamed = found
            trial = bench.attempt([op for index in blamed for op in bench.readers[index] if bench.is_free(op)])
    noises = {bench.readers[index][0]: 10 ** (-snr / 10) for index, snr in blamed.items()}
    layers = [bench.described(op, noise / sum(noises.values())) for op, noise in noises.items()]
    context.fidelity = Fidelity(bench.runs if trial.outputs else 0, trial.outputs, layers)
    if trial.snr < floor:
        raise context.fidelity.collapse(floor, "choose a mode with more bits")
    module.functions = trial.module.functions


class _Bench:
    """The module stays in float, and each trial quantizes a copy."""

    def __init__(
        self, module: Module, setting_of: Callable[[Op], Setting], min_elements: int, context: Context
    ) -> None:
        assert context.samples is not None
        self._module, self._setting_of, self._min_elements = module, setting_of, min_elements
        self._samples, self._progress = context.samples, context.observer.advanced
        self._quiet = Context()
        self._quiet.target, self._quiet.samples = context.target, context.samples
        self._judged = find_judged(module)
        self._exact = self._observe(module, [each.use.value for each in self._judged])
        self._snr_with_only = cache(self._measure_only)
        self.runs = min(_RUNS, max(len(self._samples.feed_for(each)) for each in module.entry_points))
        self.readers = _readers_by_weights(module, setting_of, min_elements)

    def is_free(self, op: Op) -> bool:
        return not self._setting_of(op).is_asked

    def attempt(self, in_float: Collection[Op], context: Context | None = None) -> _Trial:
        twin = Twin(self._module)
        spared = {twin.ops[op] for op in in_float}

        def setting_of(op: Op) -> Setting:
            return Setting(FLOAT) if op in spared else self._setting_of(op)

        quantize_weights(twin.module, setting_of, self._min_elements, context or self._quiet)
        copies = {
            each: reader.operands[each.use.operand]
            for each in self._judged
            if each.use.value in self._exact and (reader := twin.ops[each.use.op]).block
        }
        seen = self._observe(twin.module, list(copies.values()))
        outputs = [
            OutputFidelity(each.signature, each.name, snr_of(self._exact[each.use.value], seen[copy].rows))
            for each, copy in copies.items()
            if copy in seen
        ]
        return _Trial(twin.module, outputs)

    def blame(self, suspects: range, wanted: float) -> Iterator[tuple[int, float]]:
        """By bisection, the weights that alone leave less than `wanted`, and what they leave."""
        if not suspects or (snr := self._snr_with_only(suspects)) >= wanted:
            return
        if len(suspects) == 1:
            yield suspects[0], snr
            return
        middle = len(suspects) // 2
        yield from self.blame(suspects[:middle], wanted)
        yield from self.blame(suspects[middle:], wanted)

    def described(self, op: Op, share: float) -> LayerFidelity:
        kind = op.definition.short_name.upper()
        if self.is_free(op):
            return LayerFidelity(op.location, kind, "float32", None, 0, "it is too noisy")
        return LayerFidelity(op.location, kind, self._setting_of(op).mode, None, share, None)

    def _measure_only(self, chosen: range) -> float:
        quantized = {op for index in chosen for op in self.readers[index]}
        return self.attempt({op for ops in self.readers for op in ops} - quantized).snr

    def _observe(self, module: Module, values: list[Value]) -> dict[Value, Statistics]:
        return calibrate(module, self._samples, values, self._progress, most_runs=_RUNS) if values else {}


def _readers_by_weights(module: Module, setting_of: Callable[[Op], Setting], min_elements: int) -> list[list[Op]]:
    readers: dict[Constant, list[Op]] = {}
    for op in module.walk():
        for x in op.operands if op.definition is not tfl.dequantize else ():
            constant = x.op.data.constant if x.op and x.op.definition is tfl.dequantize else x.constant
            if constant and x.dtype.is_float and constant.size >= min_elements and setting_of(op).mode in WEIGHT_MODES:
                readers.setdefault(constant, []).append(op)
    return list(readers.values())
