"""A copy of a module whose signatures return what the watched tensors held.

A tensor of a signature's body becomes an output. One in a loop or a branch takes any number of values in a run, so
the model itself keeps their extremes and a random choice of their rows in variables, and returns those.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np

from ...converter.errors import ModelError
from ...converter.ir import Array, Block, Builder, Module, ShapeAttr, Signature, TensorType, Value, tfl
from ...converter.ir.types import FLOAT32, INT32
from .statistics import channels_of
from .twin import Twin

SALT = "tflc probe salt"
"""One more input, an int32[1], which varies the choice of rows."""

_PRIME = 10007


class Probe(NamedTuple):
    value: Value
    outputs: tuple[str, ...]

    def read(self, outputs: Mapping[str, Array], channels: int) -> tuple[Array, int, Array]:
        """Rows of the tensor, the number that it had, and rows whose extremes are its own."""
        if len(self.outputs) == 1:
            if outputs[self.outputs[0]].size % channels:  # the shapes of carried ops are taken on trust
                node = self.value.op.location if self.value.op else "an input"
                raise ModelError(f"{node!r} does not give the {self.value.type} that the model states; export it again")
            rows = outputs[self.outputs[0]].reshape(-1, channels)
            return rows, len(rows), rows
        (visits, count), low, high, rows = (outputs[name] for name in self.outputs)
        return rows[:-1][:visits].view(np.float32), int(count), np.stack([low, high]).view(np.float32)


def add_probes(
    module: Module, watched: Iterable[Value], rows_per_run: Callable[[Value, str], int]
) -> tuple[Module, dict[str, list[Probe]]]:
    """The copy, and the probes of each entry point by its name."""
    twin = Twin(module)
    by_body: dict[Block, list[Value]] = {}
    for value in dict.fromkeys(watched):
        if (block := value.home) is not None:
            while block.parent and block.parent.block:
                block = block.parent.block
            by_body.setdefault(block, []).append(value)
    probes: dict[str, list[Probe]] = {}
    for function in module.entry_points:
        copy = twin.module.functions[function.name]
        assert copy.signature is not None
        body, outputs, probes[function.name] = copy.body, {}, []
        salt = body.add_argument(TensorType(INT32, (1,)))
        for number, value in enumerate(by_body.get(function.body, ())):
            seen, name = twin.values[value], f"tflc probe {function.name} {number}"
            assert seen.home is not None
            if seen.type.quantization:
                seen = Builder.in_front_of(seen.home.terminator).dequantize(seen)
            parts = [seen] if seen.home is body else _record(seen, body, salt, name, rows_per_run(value, function.name))
            names = tuple(f"{name}:{index}" for index in range(len(parts)))
            outputs.update(zip(names, parts, strict=True))
            probes[function.name].append(Probe(value, names))
        # The model's own outputs stay, lest it have none.
        body.terminator.set_operands([*body.results, *outputs.values()])
        key, inputs, results = copy.signature
        copy.signature = Signature(key, (*inputs, SALT), (*results, *outputs))
    return twin.module, probes


class _Variable:
    """Starts anew in each run. It holds floats as their bits, since XNNPACK takes over float variables."""

    def __init__(self, body: Block, name: str, initial: Array) -> None:
        self._attrs = {"container": "", "shared_name": name, "shape": ShapeAttr(initial.shape)}
        start = Builder(body, body.first)
        self.write(start, start.constant(initial.view(np.int32)))

    def read(self, b: Builder) -> Value:
        return b.read_variable(b.var_handle(**self._attrs), dtype=INT32)

    def write(self, b: Builder, value: Value) -> None:
        b.create(tfl.assign_variable, b.var_handle(**self._attrs), value)


def _record(value: Value, body: Block, salt: Value, name: str, kept: int) -> list[Value]:
    """Reservoir sampling, with one row from each visit. The last row takes those that are not kept."""
    assert value.home is not None
    channels, largest = channels_of(value), np.finfo(np.float32).max
    initial = [np.zeros(2, np.int32), np.full(channels, largest), np.full(channels, -largest)]
    initial.append(np.zeros((kept + 1, channels), np.float32))
    variables = [_Variable(body, f"{name}:{index}", array) for index, array in enumerate(initial)]
    counts, low, high, reservoir = variables

    b = Builder.in_front_of(value.home.terminator)
    rows = b.reshape(value, [-1, channels])
    for variable, reduce in ((low, b.reduce_min), (high, b.reduce_max)):
        # The variable's own row comes along, so that an empty tensor changes nothing.
        so_far = b.reshape(b.bitcast(variable.read(b), dtype=FLOAT32), [1, channels])
        extremes = reduce(b.concatenation(rows, so_far, axis=0), [0], keep_dims=False)
        variable.write(b, b.bitcast(extremes, dtype=INT32))

    before, count = counts.read(b), b.slice(b.shape(rows, dtype=INT32), [0], [1])
    visits = b.slice(before, [0], [1])
    mixed = b.floor_mod(b.add(b.mul(b.floor_mod(salt, _PRIME), 2749), b.mul(b.floor_mod(visits, _PRIME), 7919)), _PRIME)
    random = b.floor_mod(b.mul(mixed, b.add(mixed, 4001)), _PRIME)
    padded = b.concatenation(rows, np.zeros((1, channels), np.float32), axis=0)
    row = b.gather(padded, b.floor_mod(random, b.maximum(count, 1)), axis=0)
    slot = b.select_v2(b.less(visits, kept), visits, b.minimum(b.floor_mod(random, b.add(visits, 1)), kept))
    place = b.concatenation(slot, [0], axis=0)
    reservoir.write(b, b.dynamic_update_slice(reservoir.read(b), b.bitcast(row, dtype=INT32), place))
    counts.write(b, b.add(before, b.concatenation(b.minimum(count, 1), count, axis=0)))

    end = Builder.in_front_of(body.terminator)
    return [variable.read(end) for variable in variables]
