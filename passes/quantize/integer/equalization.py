"""Equalizing channels.

A tensor has one scale, so a channel with a small range gets few of its levels. Where a layer writes the tensor and
layers read it, each channel can be multiplied by a factor in the one's weights and divided in the others'. The float
model computes the same. The readers' weights grow less even by it, so the factors are those of least expected noise.
"""

from __future__ import annotations

import numpy as np

from ....converter.ir import Array, Builder, Constant, Module, Op, Value, tfl
from ....converter.ir.types import FLOAT32
from ..statistics import Statistics, channels_of
from .factors import Rounded, best_factors, with_unseen_extremes
from .gates import PLAIN_FACTOR, open_gate
from .grids import Grid
from .job import FLOAT, Job
from .layers import find_layers
from .sensitivity import Sensitivities, find_sensitivities
from .sites import Use
from .streams import Link, Stream, activation_of, can_scale, free_streams

_ONE = np.ones((), np.float32)
_LEAST_GAIN = 0.05  # of a stream's noise, for which its weights are changed
_PRICE_OF_GATES = 0.1  # of the noise, that one more MUL at every gate must save


def equalize_channels(module: Module, job: Job) -> None:
    statistics, layers = job.statistics, find_layers(module)
    streams = free_streams(module, job, layers)
    sensitivities = find_sensitivities(module, statistics, layers) if streams else {}
    gated = {stream: best_factors(stream, statistics, sensitivities) for stream in streams if stream.gates}
    elements = {
        stream: sum(statistics[op.data].rows_per_run * channels_of(op.data) for op in stream.gates) for stream in gated
    }
    price = _PRICE_OF_GATES * sum(choice.noise_after for choice in gated.values()) / (sum(elements.values()) or 1)
    scaling = _Scaling(statistics)
    for stream in streams:
        gates = [
            scaling.gate_of(link, sensitivities)
            for link in stream.links
            if link.gate and link.gate.value in sensitivities
        ]
        factors, before, after = gated.get(stream) or best_factors(stream, statistics, sensitivities, gates)
        if before - after > _LEAST_GAIN * before + price * elements.get(stream, 0):
            scaling.apply(stream, factors)
        elif any(source in scaling.of for link in stream.links for source in link.sources):
            scaling.apply(stream, np.ones_like(factors))
    for op in module.walk():
        if op.definition is tfl.hard_swish and job.width(op) != FLOAT:
            writer = layers.get(op.data.op) if op.data.op else None
            if writer and can_scale(writer, job) and not activation_of(writer.op) and len(op.data.uses) == 1:
                scaling.note(op.data, np.full(writer.outputs, PLAIN_FACTOR))
                open_gate(op, None, statistics)
            else:
                open_gate(op, _ONE, statistics)
    for layer in layers.values():
        outputs, inputs = scaling.of.get(layer.op.result), scaling.of.get(layer.input)
        if outputs is not None or inputs is not None:
            layer.rescale(outputs, None if inputs is None else 1 / inputs)


class _Scaling:
    """Gives tensors their factors, in all but the weights of layers."""

    def __init__(self, statistics: dict[Value, Statistics]) -> None:
        self.of: dict[Value, Array] = {}
        self._statistics = statistics

    def note(self, value: Value, factors: Array) -> None:
        self.of[value] = factors
        if value in self._statistics:
            self._statistics[value] = self._statistics[value].scaled(factors)

    def gate_of(self, link: Link, sensitivities: Sensitivities) -> Rounded:
        """The link's gate, as it would be if it only took the factors of the gated tensor off again."""
        assert link.gate is not None
        gate, given = link.gate.value, self.of.get(link.sources[0], _ONE)
        return Rounded(self._statistics[gate].scaled(1 / given), sensitivities[gate] * given**2)

    def apply(self, stream: Stream, factors: Array) -> None:
        for link in stream.links:
            factors = self._relink(link, factors)
        for value in stream.values:
            self.note(value, factors)
            self._statistics[value] = with_unseen_extremes(self._statistics[value])
        for use in stream.constants:
            _multiply(use, factors)
        for gate in stream.gates:
            open_gate(gate, factors, self._statistics)

    def _relink(self, link: Link, factors: Array) -> Array:
        """Return the factors that the product has: a little less than those, so that its constant lies on a grid."""
        scaler = link.scaler or self._add_scaler(link)
        use = next(Use(scaler, index) for index, operand in enumerate(scaler.operands) if operand.constant)
        given = [self.of.get(source, _ONE) for source in link.sources]
        wanted = np.asarray(use.value.array()).reshape(-1) * factors / np.prod(np.broadcast_arrays(*given), 0)
        step = Grid.covering(wanted.min(), wanted.max(), 8).scale
        exact = np.sign(wanted) * np.maximum(np.floor(np.abs(wanted) / step + 1e-3), 1) * step
        factors = (factors * np.divide(exact, wanted, out=np.ones_like(wanted), where=wanted != 0)).astype(np.float32)
        _multiply(use, factors / np.prod(np.broadcast_arrays(*given), 0))
        if link.gate:
            seen = self._statistics[scaler.result].scaled(factors / given[0])
            self._statistics[scaler.result] = with_unseen_extremes(seen)
        return factors

    def _add_scaler(self, link: Link) -> Op:
        assert link.gate is not None
        gate, b = link.gate.value, Builder.in_front_of(link.product)
        scaler = b.insert(Op(tfl.mul, [gate, b.constant(1.0)], [gate.type], dict(tfl.mul.attrs), b.location))
        link.product.set_operand(link.gate.operand, scaler.result)
        self._statistics[scaler.result] = self._statistics[gate]
        return scaler


def _multiply(use: Use, factors: Array) -> None:
    product = Constant.of(np.asarray(use.value.array()) * factors, FLOAT32)
    use.op.set_operand(use.operand, Value.of(product, use.value.name))
