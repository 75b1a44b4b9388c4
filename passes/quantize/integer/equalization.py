"""Equalizing channels.

A tensor has one scale, so a channel with a small range gets few of its levels. Where a layer writes the tensor and
layers read it, each channel can be multiplied by a factor in the one's weights and divided in the others'. The float
model computes the same. The readers' weights grow less even by it, so the factors are those of least expected noise.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from ....converter.ir import Array, Constant, Module, Op, Value, tfl
from ....converter.ir.types import FLOAT32
from ..statistics import Statistics, channels_of
from .channels import keeps_channels
from .gates import PLAIN_FACTOR, exactly_undone, is_gate, open_gate
from .job import FLOAT, Job
from .layers import Layer, find_layers
from .sensitivity import WHITE, Sensitivities, find_sensitivities
from .sites import Use, is_real, real_uses, real_values

_POWERS = (0.25, 0.5, 0.75, 1.0)  # of the factors that make all ranges equal
_LOW_WEIGHTS = (1.0, 3.0)  # of a range's negative end
_LARGEST_FACTOR = 64.0
_HEADROOM = 1.0
_LEAST_GAIN = 0.05
_PRICE_OF_GATES = 0.1  # of the noise, that one more MUL at every gate must save
_MOST_OUTPUTS = 256  # of a layer, from which its noise is estimated
_ROWS = 200


@dataclass(eq=False)
class _Stream:
    """Tensors that all get the same factors."""

    values: list[Value]
    writers: list[Layer] = field(default_factory=list)
    readers: list[Layer] = field(default_factory=list)
    constants: list[Use] = field(default_factory=list)
    gates: list[Op] = field(default_factory=list)
    is_pinned: bool = False


def equalize_channels(module: Module, job: Job) -> None:
    statistics, layers = job.statistics, find_layers(module)
    has_data = any(len(seen.rows) for seen in statistics.values())
    streams = _Streams(module, job, layers).free() if has_data else []
    sensitivities = find_sensitivities(module, statistics, layers) if streams else {}
    choices = [(stream, *_best_factors(stream, statistics, sensitivities)) for stream in streams]

    def gated_elements(stream: _Stream) -> float:
        return sum(statistics[gate.data].rows_per_run * channels_of(gate.data) for gate in stream.gates)

    price = _PRICE_OF_GATES * sum(after for *_, after in choices) / (sum(map(gated_elements, streams)) or 1)
    inputs: dict[Layer, Array] = {}
    outputs: dict[Layer, Array] = {}
    for stream, factors, before, after in choices:
        if before - after > _LEAST_GAIN * before + price * gated_elements(stream):
            _apply(stream, factors, statistics)
            inputs.update(dict.fromkeys(stream.readers, 1 / factors))
            outputs.update(dict.fromkeys(stream.writers, factors))
    for op in module.walk():
        if op.definition is tfl.hard_swish and job.width(op) != FLOAT:
            writer = layers.get(op.data.op) if op.data.op else None
            if writer and _can_scale(writer, job) and not _activation(writer.op) and len(op.data.uses) == 1:
                outputs[writer] = np.full(writer.outputs, PLAIN_FACTOR)
                if op.data in statistics:
                    statistics[op.data] = statistics[op.data].scaled(outputs[writer])
                open_gate(op, None, statistics)
            else:
                open_gate(op, np.ones((), np.float32), statistics)
    for layer in layers.values():
        if layer in inputs or layer in outputs:
            layer.rescale(outputs.get(layer), inputs.get(layer))


def _apply(stream: _Stream, factors: Array, statistics: dict[Value, Statistics]) -> None:
    for value in stream.values:
        statistics[value] = statistics[value].scaled(factors)
    for use in stream.constants:
        use.op.set_operand(
            use.operand, Value.of(Constant.of(np.asarray(use.value.array()) * factors, FLOAT32), use.value.name)
        )
    for gate in stream.gates:
        open_gate(gate, factors, statistics)


def _activation(op: Op) -> str:
    return op.attrs.get("fused_activation_function", "NONE").removeprefix("NONE")


def _can_scale(layer: Layer, job: Job) -> bool:
    return not layer.is_shared and job.width(layer.op) != FLOAT


class _Streams:
    def __init__(self, module: Module, job: Job, layers: Mapping[Op, Layer]) -> None:
        self._statistics = job.statistics
        self._of = {value: _Stream([value]) for value in real_values(module)}
        for value, stream in self._of.items():
            seen = job.statistics.get(value)
            stream.is_pinned = value.op is None or seen is None or not seen.is_finite or not len(seen.rows)
        for op in module.walk():
            carried = [] if op.regions or job.width(op) != 8 else self._connect(op, layers.get(op), job)
            for value in (*op.operands, *op.results) if not op.definition.measure else ():
                if value in self._of and value not in carried:
                    self._of[value].is_pinned = True

    def free(self) -> list[_Stream]:
        streams = dict.fromkeys(self._of.values())
        return [stream for stream in streams if not stream.is_pinned and channels_of(stream.values[0]) > 1]

    def _connect(self, op: Op, layer: Layer | None, job: Job) -> list[Value]:
        """Note what the op does with factors, and return the operands and results that may have any."""
        if not op.results or any(result not in self._of for result in op.results):
            return []
        # RELU6 would clip a scaled channel, but only where its grid does anyway.
        takes_factors = _activation(op) in ("", "RELU") or (_activation(op) == "RELU6" and layer is not None)
        if layer:
            free = []
            if _can_scale(layer, job) and takes_factors:
                self._of[op.result].writers.append(layer)
                free.append(op.result)
            if _can_scale(layer, job) and layer.sees_channels and layer.input in self._of:
                self._of[layer.input].readers.append(layer)
                free.append(layer.input)
            return free
        if not takes_factors:
            return []
        if is_gate(op) and op.data in self._of:
            self._of[op.data].gates.append(op)
            return self._join([op.data, op.result]) if op.definition is tfl.hard_swish else [op.data]
        passed = self._passed(op)
        if not passed or any(not self._can_pass(use, op.result) for use in passed):
            return []
        self._of[op.result].constants += [use for use in passed if use.value.constant]
        return self._join([*(use.value for use in passed if not use.value.constant), *op.results])

    def _passed(self, op: Op) -> list[Use]:
        """The operands that must have the factors of the result."""
        uses = real_uses(op)
        if op.definition in (tfl.add, tfl.sub, tfl.maximum, tfl.minimum):
            return uses
        if op.definition in (tfl.relu, tfl.leaky_relu, tfl.prelu):
            return uses[:1]
        if op.definition is tfl.mul and op.operands[0] is not op.operands[1]:
            return [max(uses, key=self._claim)]
        is_apart = all(keeps_channels(op, use.value, result) for use in uses for result in op.results)
        return uses if is_apart and not op.definition.elementwise else []

    def _claim(self, use: Use) -> tuple[bool, float, bool]:
        """Of a product's operands, a constant for each channel takes the factors, or else the one that is no gate."""
        value = use.value
        if value.constant is not None:
            return channels_of(value) > 1, 0, False
        size = self._statistics[value].rows_per_run * channels_of(value) if value in self._statistics else 0
        return False, size, value.op is None or value.op.definition not in (tfl.logistic, tfl.tanh)

    def _can_pass(self, use: Use, result: Value) -> bool:
        value = use.value
        if value.constant is None:
            return value in self._of and channels_of(value) == channels_of(result)
        is_fit = value.constant.size == 1 or channels_of(value) == channels_of(result)
        return is_real(value) and is_fit and use.op.definition in (tfl.add, tfl.sub, tfl.mul)

    def _join(self, values: list[Value]) -> list[Value]:
        largest, *others = sorted(dict.fromkeys(self._of[x] for x in values), key=lambda stream: -len(stream.values))
        for other in others:
            for name in ("values", "writers", "readers", "constants", "gates"):
                getattr(largest, name).extend(getattr(other, name))
            largest.is_pinned |= other.is_pinned
            self._of.update(dict.fromkeys(other.values, largest))
        return values


def _best_factors(
    stream: _Stream, statistics: Mapping[Value, Statistics], sensitivities: Sensitivities
) -> tuple[Array, float, float]:
    """With the noise that is expected without them and with them."""
    lows = np.stack([np.minimum(statistics[value].low, 0) for value in stream.values]).astype(np.float64)
    highs = np.stack([np.maximum(statistics[value].high, 0) for value in stream.values]).astype(np.float64)
    candidates = np.stack([np.ones(lows.shape[1], np.float32), *_candidates(stream, lows, highs)])
    noises = np.zeros(len(candidates))
    for value, low, high in zip(stream.values, lows, highs, strict=True):
        kernel = value.op and value.op.definition.kernel
        if value in sensitivities and kernel and kernel.integer and not kernel.integer.keeps_scale:
            steps = ((candidates * high).max(1) - (candidates * low).min(1)) / 255
            noises += steps**2 / 12 * (candidates**-2.0 @ sensitivities[value][WHITE])
    for layer in stream.readers:
        if layer.depth > 1 and layer.op in sensitivities:
            noises += _noises_of_weights(layer, candidates, statistics[layer.input], sensitivities[layer.op][WHITE])
    best = np.nan_to_num(noises, nan=np.inf).argmin()
    return candidates[best], noises[0], noises[best]


def _candidates(stream: _Stream, lows: Array, highs: Array) -> Iterator[Array]:
    limits = np.full(lows.shape[1], _LARGEST_FACTOR)
    for layer in stream.writers:
        if _activation(layer.op) == "RELU6":
            limits = np.minimum(limits, 6 / np.maximum(highs[stream.values.index(layer.op.result)], 1e-6))
    for weight in _LOW_WEIGHTS if lows.any() else _LOW_WEIGHTS[:1]:
        reaches = np.maximum(highs, -weight * lows)
        shares = (reaches / np.maximum(reaches.max(1, keepdims=True), 1e-30)).max(0)
        for power in _POWERS:
            factors = np.clip(np.minimum(np.maximum(shares, 1e-6) ** -power, limits) / _HEADROOM, 1, None)
            yield exactly_undone(factors) if stream.gates else factors.astype(np.float32)


def _noises_of_weights(layer: Layer, candidates: Array, seen: Statistics, sensitivity: Array) -> Array:
    some = slice(None, None, -(-layer.outputs // _MOST_OUTPUTS))
    peaks, variances = np.abs(layer.matrix()[some]).max(1), seen.trimmed(seen.some_rows(_ROWS)).var(0)
    noises = []
    for factors in candidates:
        divisors, loads = (layer.by_input(each) for each in (factors, variances * factors**2))
        if len(divisors) > 1:
            divisors, loads = divisors[some], loads[some]
        steps = (peaks / divisors).max(1).astype(np.float64) / 127
        noises.append((sensitivity[some] * steps**2 * loads.sum(1)).mean() * layer.outputs * layer.taps / 12)
    return np.array(noises)
