"""Streams: sets of tensors whose channels can all be multiplied by one vector of factors at no cost."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ....converter.ir import Module, Op, Value, tfl
from ..statistics import channels_of
from .channels import keeps_channels
from .gates import is_gate
from .job import FLOAT, Job
from .layers import Layer
from .sites import Use, is_real, real_uses, real_values

_SMALL_GATE = 1 / 8  # of the size of what it gates


class Link(NamedTuple):
    """A product that turns the factors of its sources into those of its result, by a constant for each channel.

    The constant is an operand of `scaler`. In a squeeze-and-excite block that op scales the gate, and is None until
    it is needed.
    """

    product: Op
    scaler: Op | None
    sources: tuple[Value, ...]
    gate: Use | None = None


@dataclass(eq=False)
class Stream:
    values: list[Value]
    writers: list[Layer] = field(default_factory=list)
    readers: list[Layer] = field(default_factory=list)
    constants: list[Use] = field(default_factory=list)  # that are added to it
    gates: list[Op] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)  # that write it
    is_pinned: bool = False


def activation_of(op: Op) -> str:
    return op.attrs.get("fused_activation_function", "NONE").removeprefix("NONE")


def can_scale(layer: Layer, job: Job) -> bool:
    return not layer.is_shared and job.width(layer.op) != FLOAT


def free_streams(module: Module, job: Job, layers: Mapping[Op, Layer]) -> list[Stream]:
    """Each comes after the streams that are linked into it."""
    finder = _Finder(module, job)
    ops = module.walk()
    for op in ops:
        carried = [] if op.regions or job.width(op) != 8 else finder.connect(op, layers.get(op))
        for value in (*op.operands, *op.results) if not op.definition.measure else ():
            if value in finder.of and value not in carried:
                finder.of[value].is_pinned = True
    position = {op: index for index, op in enumerate(ops)}
    streams = sorted(
        dict.fromkeys(finder.of.values()), key=lambda each: max([-1, *(position[link.product] for link in each.links)])
    )
    order = {stream: index for index, stream in enumerate(streams)}
    for stream in reversed(streams):
        # The factors give way, so that a link's constant is exact in 8 bits. They can do that for only one.
        sources = [finder.of[source] for link in stream.links for source in link.sources]
        is_circular = any(order[source] >= order[stream] for source in sources)
        is_clipped = any(activation_of(layer.op) == "RELU6" for layer in stream.writers)
        stream.is_pinned |= len(stream.links) + bool(stream.gates or is_clipped) > 1 or is_circular
    pending = [stream for stream in streams if stream.is_pinned]
    while pending:
        for source in (finder.of[source] for link in pending.pop().links for source in link.sources):
            if not source.is_pinned:
                source.is_pinned = True
                pending.append(source)
    return [stream for stream in streams if not stream.is_pinned]


class _Finder:
    def __init__(self, module: Module, job: Job) -> None:
        self._job = job
        self.of = {value: Stream([value]) for value in real_values(module)}
        for value, stream in self.of.items():
            seen = job.statistics.get(value)
            is_seen = seen is not None and seen.is_finite and len(seen.rows) > 0
            stream.is_pinned = value.op is None or not is_seen or channels_of(value) == 1

    def connect(self, op: Op, layer: Layer | None) -> list[Value]:
        """Note what the op does with factors, and return the operands and results that may have any."""
        uses = real_uses(op)
        computed = [use.value for use in uses if use.value.constant is None]
        if not op.results or not computed or any(value not in self.of for value in (*computed, *op.results)):
            return []
        if layer:
            return self._connect_layer(layer)
        if activation_of(op) not in ("", "RELU"):
            return []
        if is_gate(op):
            self.of[op.data].gates.append(op)
            return self._join([op.data, op.result]) if op.definition is tfl.hard_swish else [op.data]
        if op.definition is tfl.mul:
            return self._connect_product(op)
        if op.definition in (tfl.relu, tfl.leaky_relu, tfl.prelu):
            return self._join([op.data, op.result]) if op.data in self.of else []
        if op.definition in (tfl.add, tfl.sub):
            can_pass = all(_fits(use.value, op.result) for use in uses)
        elif op.definition.elementwise:
            can_pass = op.definition in (tfl.maximum, tfl.minimum) and len(computed) == 2
            can_pass &= all(_fits(x, op.result) for x in computed)
        else:
            can_pass = len(computed) == len(uses) and all(
                keeps_channels(op, x, y) for x in computed for y in op.results
            )
        if not can_pass:
            return []
        self.of[op.result].constants += [use for use in uses if use.value.constant]
        return self._join([*computed, *op.results])

    def _connect_layer(self, layer: Layer) -> list[Value]:
        free: list[Value] = []
        # RELU6 would clip a scaled channel, but only where its grid does anyway.
        if can_scale(layer, self._job) and activation_of(layer.op) in ("", "RELU", "RELU6"):
            self.of[layer.op.result].writers.append(layer)
            free.append(layer.op.result)
        if can_scale(layer, self._job) and layer.sees_channels:
            self.of[layer.input].readers.append(layer)
            free.append(layer.input)
        return free

    def _connect_product(self, op: Op) -> list[Value]:
        main, other = sorted(real_uses(op), key=self._claim, reverse=True)
        x, factor, result = main.value, other.value, op.result
        if x is factor or not _fits(x, result):
            return []
        if factor.constant is not None:
            if factor.constant.size not in (1, channels_of(result)) or not _fits(factor, result):
                return self._join([x, result])
            self.of[result].links.append(Link(op, op, (x,)))
            return [x, result]
        if not _fits(factor, result) or self._size(factor) > _SMALL_GATE * self._size(x):
            return self._join([x, result])
        own = self.of[factor]
        if own.values == [factor] and len(factor.uses) == 1 and own.links and own.links[0].gate is None:
            scaler = own.links.pop()  # one constant does for both products
            self.of[result].links.append(Link(op, scaler.product, (x, *scaler.sources), other))
        else:
            self.of[result].links.append(Link(op, None, (x,), other))
        return [x, result]

    def _claim(self, use: Use) -> tuple[float, bool]:
        """Of a product's operands, the larger one passes its factors on, or else the one that is no gate."""
        value = use.value
        is_gate_result = value.op is not None and value.op.definition in (tfl.logistic, tfl.tanh)
        return -1 if value.constant else self._size(value), not is_gate_result

    def _size(self, value: Value) -> float:
        seen = self._job.statistics.get(value)
        return seen.rows_per_run * channels_of(value) if seen else 0

    def _join(self, values: list[Value]) -> list[Value]:
        largest, *others = sorted(dict.fromkeys(self.of[x] for x in values), key=lambda stream: -len(stream.values))
        for other in others:
            for name in ("values", "writers", "readers", "constants", "gates", "links"):
                getattr(largest, name).extend(getattr(other, name))
            largest.is_pinned |= other.is_pinned
            self.of.update(dict.fromkeys(other.values, largest))
        return values


def _fits(operand: Value, result: Value) -> bool:
    """Whether it can hold the result's factors."""
    is_scalar = operand.constant is not None and operand.constant.size == 1
    return is_real(operand) and (is_scalar or channels_of(operand) == channels_of(result))
