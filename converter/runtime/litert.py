"""Running a module or a .tflite file in LiteRT, which is kept from printing."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from ..errors import ModelError
from ..formats.tflite import write_tflite
from ..ir import Array, Module
from ..process import without_native_logs


class LiteRtError(ModelError):
    """LiteRT would not load or run a model. `cause` is what it said."""

    def __init__(self, action: str, cause: str) -> None:
        self.cause = " ".join(cause.split())
        super().__init__(f"LiteRT cannot {action}: {self.cause}")


class Port(NamedTuple):
    """An input or an output of a signature."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]  # None for an unknown size
    scale: float  # 0 unless it is quantized
    zero_point: int

    def stored(self, real: Array) -> Array:
        """What to feed for these numbers: floats are quantized if the port is."""
        if not self.scale or real.dtype.kind != "f":
            return real
        limits = np.iinfo(self.dtype)
        return np.clip(np.rint(real / self.scale) + self.zero_point, limits.min, limits.max).astype(self.dtype)

    def real(self, stored: Array) -> Array:
        return (stored.astype(np.float32) - self.zero_point) * np.float32(self.scale) if self.scale else stored


def serialize(module: Module) -> bytes:
    file = io.BytesIO()
    write_tflite(module, file)
    return file.getvalue()


@contextmanager
def _quietly(action: str) -> Iterator[None]:
    """LiteRT logs straight to the file descriptor. What matters is in its exceptions too."""
    try:
        with without_native_logs():
            yield
    except (RuntimeError, ValueError) as error:
        raise LiteRtError(action, str(error)) from error


class Session:
    """One loaded model. Its variables keep their values from one run to the next.

    A signature is named by its key, or by None for the first. A file without signatures has one, with the key "",
    whose inputs and outputs go by their tensors' names.
    """

    def __init__(
        self, model: Module | Path | bytes, *, xnnpack: bool = True, threads: int = 1, keeps_tensors: bool = False
    ) -> None:
        source = serialize(model) if isinstance(model, Module) else model
        with _quietly("load the model"):
            self._interpreter = Interpreter(
                model_path=str(source) if isinstance(source, Path) else None,
                model_content=None if isinstance(source, Path) else source,
                num_threads=threads,
                experimental_preserve_all_tensors=keeps_tensors,
                experimental_op_resolver_type=(
                    OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
                ),
            )
            self._runners: dict[str, Any] = {
                key: self._interpreter.get_signature_runner(key) for key in self._interpreter.get_signature_list()
            } or {"": _MainGraph(self._interpreter)}

    @property
    def signatures(self) -> list[str]:
        return list(self._runners)

    def inputs(self, key: str | None = None) -> dict[str, Port]:
        return _ports(self._runner(key).get_input_details())

    def outputs(self, key: str | None = None) -> dict[str, Port]:
        return _ports(self._runner(key).get_output_details())

    def run(self, inputs: Mapping[str, Array], key: str | None = None) -> dict[str, Array]:
        """The outputs as the model stores them, for inputs of the dtypes that it takes."""
        runner = self._runner(key)
        with _quietly("run the model"):
            return runner(**{name: np.asarray(array, order="C") for name, array in inputs.items()})

    def run_real(self, inputs: Mapping[str, Array], key: str | None = None) -> dict[str, Array]:
        """Like `run`, with floats in the place of quantized inputs and outputs."""
        ports = self.inputs(key)
        outputs = self.run({name: ports[name].stored(np.asarray(array)) for name, array in inputs.items()}, key)
        return {name: port.real(outputs[name]) for name, port in self.outputs(key).items()}

    def reset_cells(self) -> None:
        """Zero the state of the first signature's fused recurrent kernels. The model's variables keep theirs."""
        with _quietly("reset the model"):
            self._interpreter.reset_all_variables()

    def tensor(self, subgraph: int, index: int) -> Array | None:
        """A tensor as the last run left it, if it has data. Only with `keeps_tensors` is that so for inner ones."""
        try:
            return self._interpreter.get_tensor(index, subgraph)
        except ValueError:
            return None

    def output_tensors(self, key: str | None = None) -> dict[str, int]:
        return {name: each["index"] for name, each in self._runner(key).get_output_details().items()}

    def _runner(self, key: str | None) -> Any:
        return next(iter(self._runners.values())) if key is None else self._runners[key]


def _ports(details: Mapping[str, Mapping[str, Any]]) -> dict[str, Port]:
    return {
        name: Port(
            np.dtype(each["dtype"]),
            tuple(None if size < 0 else size for size in each["shape_signature"].tolist()),
            *each["quantization"],
        )
        for name, each in details.items()
    }


class _MainGraph:
    """The first subgraph, behind the interface of LiteRT's signature runners."""

    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter

    def get_input_details(self) -> dict[str, Any]:
        return {each["name"]: each for each in self._interpreter.get_input_details()}

    def get_output_details(self) -> dict[str, Any]:
        return {each["name"]: each for each in self._interpreter.get_output_details()}

    def __call__(self, /, **inputs: Array) -> dict[str, Array]:
        interpreter, details = self._interpreter, self.get_input_details()
        for name, each in details.items():
            interpreter.resize_tensor_input(each["index"], inputs[name].shape)
        interpreter.allocate_tensors()
        for name, each in details.items():
            interpreter.set_tensor(each["index"], inputs[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(each["index"]) for name, each in self.get_output_details().items()}
