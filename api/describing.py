"""Gathering the facts of a model while it is converted."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..converter.costs import Graph, count_ops, graphs_of
from ..converter.description import Contents, Inspection, Origin, SignatureFacts, StageFacts
from ..converter.formats.tensorflow.files import find_model_file, keras_suffix
from ..converter.ir import Function, Module, Value
from ..converter.ir.liveness import peak_bytes
from ..passes.registry import PASSES
from .files import is_tflite

_HAND_ON = ("tf.Identity", "tfl.quantize", "tfl.dequantize")


class Chronicle:
    """Made when a model has been read, and told of each pass."""

    def __init__(self, model: Path, module: Module, files: Sequence[Path], notes: Sequence[str]) -> None:
        self.model = model
        self._notes = notes
        self._counts = [count_ops(module)]
        weight_bytes = _weight_bytes(graphs_of(module)) + sum(saved.nbytes for saved in module.variables.values())
        self.source = Contents(format_of(model), size_of(files), weight_bytes, self._counts[0])

    def after_pass(self, module: Module) -> None:
        self._counts.append(count_ops(module))

    def describe(
        self, module: Module, timings: Sequence[tuple[str, float]], converted: tuple[str, int] | None
    ) -> Inspection:
        """`timings` begin with reading and the passes. `converted` is the format and the size of the output."""
        graphs = graphs_of(module)
        counts = count_ops(module)
        is_lowered = all(op.definition.kernel for op in module.walk() if op.name in counts)
        runtime_version = None
        if is_lowered and module.entry_points:
            from ..converter.formats.tflite.writer import min_runtime_version

            runtime_version = min_runtime_version(module) or None
        return Inspection(
            self.model,
            self.source,
            converted and Contents(*converted, _weight_bytes(graphs), counts),
            [_signature(function, graphs if is_lowered else None) for function in module.entry_points],
            runtime_version,
            graphs=graphs,
            stages=self._stages(timings),
            notes=self._notes,
        )

    def _stages(self, timings: Sequence[tuple[str, float]]) -> list[StageFacts]:
        stages, before = [], self._counts[0]
        for index, (name, seconds) in enumerate(timings):
            after = self._counts[min(index, len(self._counts) - 1)]
            changes = Counter(after)
            changes.subtract(before)
            by_size = sorted(changes.items(), key=lambda change: -abs(change[1]))
            summary = PASSES[name].summary if name in PASSES else ""
            stages.append(StageFacts(name, seconds, after.total(), {op: n for op, n in by_size if n}, summary))
            before = after
        return stages


def format_of(model: Path) -> str:
    if is_tflite(model):
        return "TFLite"
    if model.suffix.lower() == ".mlir" and model.is_file():
        return "MLIR"
    file = find_model_file(model)
    if file.name.startswith("saved_model."):
        return "SavedModel"
    return "Keras" if keras_suffix(file) else "MetaGraph" if file.suffix == ".meta" else "GraphDef"


def size_of(files: Sequence[Path]) -> int:
    return sum(file.stat().st_size for file in set(files) if file.is_file())


def _weight_bytes(graphs: Sequence[Graph]) -> int:
    return sum(layer.weight_bytes for graph in graphs for layer in graph.layers)


def _signature(function: Function, graphs: Sequence[Graph] | None) -> SignatureFacts:
    signature, body = function.signature, function.body
    assert signature is not None
    outputs = dict(zip(signature.outputs, body.results, strict=True))
    inputs = dict(zip(signature.inputs, body.arguments, strict=True))
    facts = SignatureFacts(
        signature.key,
        {name: value.type for name, value in inputs.items()},
        {name: value.type for name, value in outputs.items()},
        {name: _origin(value, inputs) for name, value in outputs.items()},
    )
    if graphs is None:
        return facts
    layers = [layer for graph in graphs if graph.function == function.name for layer in graph.layers]
    return facts._replace(multiply_adds=sum(layer.multiply_adds for layer in layers), peak_bytes=peak_bytes(body))


def _origin(value: Value, inputs: dict[str, Value]) -> Origin:
    while value.op is not None and value.op.name in _HAND_ON:
        value = value.op.operands[0]
    if value.op is not None:
        return Origin(value.op.name.removeprefix("tfl."), value.op.location)
    return next((Origin("input", key) for key, x in inputs.items() if x is value), Origin("constant", value.name))
