"""The source's side of a comparison: which calls to make, and what it answers."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ...errors import DataError, ModelError
from ...ir import UNKNOWN, tensor_type
from ...ir.types import dtype_of
from ..samples import Samples
from ..worker import Worker, WorkerEnded
from .interfaces import Arrays, Binding, Interface, RunError, Sizes, Slot
from .seeded import Call, NoSuitableInputs, Seeder, nudged
from .special import special_calls
from .traits import InputTraits

SEEDED_SECONDS = 120
"""For one run of the source: a made-up count or rate can keep a loop going for ever."""

_DATA_RUNS = 32
_NUDGES = 6
_SAMPLE_RATE = 16000


class Settings(NamedTuple):
    data: Samples | None = None
    runs: int | None = None  # for each signature
    tolerance: float | None = None
    seed: int = 0
    signatures: Sequence[str] = ()
    sizes: Mapping[str, Sizes] = {}  # for seeded inputs
    channels_last_io: bool = False
    resets_cells: bool = False  # between calls, as the user of --rnn fused has been told to
    data_flag: str = "--data"  # for messages


class Reference:
    """`worker` holds a TensorFlowSource or a LiteRtSource. Names and layouts are the converted model's."""

    def __init__(
        self,
        worker: Worker,
        interfaces: Mapping[str, Interface],
        traits: Mapping[str, Mapping[str, InputTraits]],
        settings: Settings,
    ) -> None:
        self._worker = worker
        self._interfaces = interfaces
        self._traits = traits
        self._settings = settings
        self._advice = f"give inputs that suit it with {settings.data_flag}"
        self._nudged: dict[int, list[Arrays]] = {}
        self.bindings: dict[str, Binding] = {key: worker.call("bind", key, each) for key, each in interfaces.items()}
        self._has_state = any(binding.has_state for binding in self.bindings.values())
        self.calls: list[Call] = []
        self.slowest = 0.0  # of its runs, in seconds

    def plan(self, seeded_runs: int, is_float32: bool, has_loops: bool) -> None:
        """Fill `calls`. Repeats show state that should not be there, or should: in a signature, and between them."""
        tries_extremes = not (has_loops or self._has_state)  # a loop might never end, and state would keep them
        repeats = []
        for key in self._interfaces:
            is_seeded = self._settings.data is None
            first, *others = self._seeded_calls(key, seeded_runs, is_float32) if is_seeded else self._data_calls(key)
            if is_seeded and is_float32:
                others += special_calls([first, *others], partial(self._run, key), self._settings.seed, tries_extremes)
            self.calls += [first, first._replace(label=f"a second call with {first.label}"), *others]
            repeats.append(first._replace(label=f"{first.label}, after calls of the other signatures"))
        self.calls += repeats[:-1]
        if self._has_state:  # the search for inputs has changed it
            planned, self.calls = self.calls, []
            self._worker.call("reset")
            for call in planned:
                try:
                    self.calls.append(call._replace(expected=self._run(call.key, call.inputs)))
                except RunError as error:  # the state may have taken on another call's size
                    if all(each.key != call.key for each in self.calls):
                        raise ModelError(f"the source fails on {call.label}: {error}; {self._advice}") from None

    def answers_nearby(self, number: int, amount: float) -> list[Arrays]:
        """The outputs of a call, for inputs that are off by about this share of themselves."""
        if number not in self._nudged:
            generator = np.random.default_rng(self._settings.seed)
            for _ in range(_NUDGES):
                if self._has_state:
                    self._worker.call("reset")
                for each in range(len(self.calls)) if self._has_state else [number]:
                    key, inputs, outputs, *_ = self.calls[each]
                    inputs = {name: nudged(x, self._traits[key][name], amount, generator) for name, x in inputs.items()}
                    with suppress(RunError):
                        outputs = self._run(key, inputs)
                    self._nudged.setdefault(each, []).append(outputs)
        return self._nudged[number]

    def tensors(self, number: int) -> Arrays:
        """The inner tensors of a call, by their nodes."""
        self._worker.call("keep_tensors")
        for call in self.calls[:number] if self._has_state else ():
            self._run(call.key, call.inputs)
        call = self.calls[number]
        return self._worker.call("tensors", call.key, self._in_own_layout(call.key, call.inputs))

    def _seeded_calls(self, key: str, runs: int, tries_wide: bool) -> Iterator[Call]:
        inputs = {}
        for name, slot in self._interfaces[key].inputs.items():
            own, traits = self.bindings[key].inputs[name], self._traits[key][name]
            known = [slot.shape, self._settings.sizes.get(name), None if self._is_turned(key, name) else own.shape]
            columns = zip(*(shape for shape in known if shape is not None and slot.fits(shape)), strict=True)
            shape = tuple(next((size for size in sizes if size is not None), None) for sizes in columns)
            if self.bindings[key].takes_sample_rate and slot.dtype.kind == "i" and not shape:
                traits = traits._replace(usual=_SAMPLE_RATE)
            inputs[name] = Slot(own.dtype if own.dtype.kind in "iu" else slot.dtype, shape), traits
        seeder = Seeder(key, inputs, partial(self._run, key), self._settings.seed)
        try:
            yield from seeder.calls(self._settings.runs or runs, tries_wide)
        except NoSuitableInputs as complaint:
            raise ModelError(f"the source takes none of the seeded inputs ({complaint}); {self._advice}") from None

    def _data_calls(self, key: str) -> Iterator[Call]:
        assert self._settings.data is not None
        types = {
            name: tensor_type(dtype_of(np.empty(0, dtype)), [UNKNOWN if size is None else size for size in shape or ()])
            for name, (dtype, shape, _) in self._interfaces[key].inputs.items()
        }
        samples = islice(self._settings.data.feed(key, types), self._settings.runs or _DATA_RUNS)
        for number, inputs in enumerate(samples):
            try:
                yield Call(key, inputs, self._run(key, inputs), f"sample {number}")
            except RunError as error:
                raise DataError(f"the source fails on sample {number}: {error}; check the data") from None

    def _is_turned(self, key: str, name: str) -> bool:
        """Whether the input has its channels last in the converted model, and first in the source."""
        shape, own = self._interfaces[key].inputs[name].shape or (), self.bindings[key].inputs[name]
        if not self._settings.channels_last_io or len(shape) < 3:
            return False
        if own.fits((shape[0], shape[-1], *shape[1:-1])):
            return True
        return not own.fits(shape) and own.shape is not None and own.shape[1:2] == shape[-1:]

    def _in_own_layout(self, key: str, inputs: Arrays) -> Arrays:
        return {name: np.moveaxis(x, -1, 1) if self._is_turned(key, name) else x for name, x in inputs.items()}

    def _run(self, key: str, inputs: Arrays) -> Arrays:
        is_seeded, start = self._settings.data is None, time.perf_counter()
        seconds = SEEDED_SECONDS if is_seeded else None
        try:
            outputs = self._worker.call("run", key, self._in_own_layout(key, inputs), seconds=seconds)
        except WorkerEnded as end:
            raise ModelError(
                f"the source {end} on {f'seeded inputs; {self._advice}' if is_seeded else 'the data'}"
            ) from None
        self.slowest = max(self.slowest, time.perf_counter() - start)
        return outputs
