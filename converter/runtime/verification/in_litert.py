"""A .tflite file as either side of a comparison."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....schemas import tflite as schema
from ...ir import Array
from ..litert import LiteRtError, Port, Session
from .interfaces import Arrays, Binding, Interface, RunError, Slot, lacking_inputs, pair_names, pair_signature


class Step(NamedTuple):
    """An op that has run."""

    op: str
    operands: list[int]
    results: dict[int, tuple[str, Array | None]]  # by tensor: its name and its elements


class LiteRtModel:
    """Takes and gives floats where the file has quantized numbers."""

    def __init__(
        self, file: Path, xnnpack: bool = False, keeps_tensors: bool = False, resets_cells: bool = False
    ) -> None:
        self._resets_cells = resets_cells
        self._file, self._xnnpack, self._keeps_tensors = file, xnnpack, keeps_tensors
        self.reset()

    def reset(self) -> None:
        try:
            self._session = Session(self._file, xnnpack=self._xnnpack, keeps_tensors=self._keeps_tensors)
        except LiteRtError as error:
            raise RunError(error.cause) from None

    def interfaces(self) -> dict[str, Interface]:
        session = self._session
        return {key: Interface(_slots(session.inputs(key)), _slots(session.outputs(key))) for key in session.signatures}

    def run(self, key: str, inputs: Arrays) -> Arrays:
        slots = _slots(self._session.inputs(key))
        typed = {
            name: array if array.dtype == object else array.astype(slots[name].dtype) for name, array in inputs.items()
        }
        try:
            outputs = self._session.run_real(typed, key)
            if self._resets_cells and key == self._session.signatures[0]:
                self._session.reset_cells()
            return outputs
        except LiteRtError as error:
            raise RunError(error.cause) from None

    def steps(self, key: str, inputs: Arrays) -> tuple[list[Step], dict[str, int]]:
        """Run, and give the signature's ops with their results, and the tensor of each output."""
        from ai_edge_litert.schema_py_generated import Model

        self.run(key, inputs)
        model = Model.GetRootAs(np.memmap(self._file, mode="r").data)
        signatures = map(model.SignatureDefs, range(model.SignatureDefsLength()))
        index = next((each.SubgraphIndex() for each in signatures if each and each.SignatureKey() == key.encode()), 0)
        subgraph = model.Subgraphs(index)
        assert subgraph is not None

        def result(number: int) -> tuple[str, Array | None]:
            tensor, array = subgraph.Tensors(number), self._session.tensor(index, number)
            assert tensor is not None
            scales = tensor.Quantization()
            if array is not None and scales and scales.ScaleLength() == scales.ZeroPointLength() == 1:
                array = Port(array.dtype, array.shape, scales.Scale(0), scales.ZeroPoint(0)).real(array)
            return (tensor.Name() or b"").decode(errors="replace"), array

        steps = []
        for op in filter(None, map(subgraph.Operators, range(subgraph.OperatorsLength()))):
            code = model.OperatorCodes(op.OpcodeIndex())
            assert code is not None
            builtin = schema.enum_names("BuiltinOperator").get(max(code.BuiltinCode(), code.DeprecatedBuiltinCode()))
            results = {tensor: result(tensor) for tensor in map(op.Outputs, range(op.OutputsLength()))}
            steps.append(Step(str(builtin).lower(), list(map(op.Inputs, range(op.InputsLength()))), results))
        return steps, self._session.output_tensors(key)


def _slots(ports: Mapping[str, Port]) -> dict[str, Slot]:
    def dtype(port: Port) -> type | np.dtype:
        return np.float32 if port.scale else object if port.dtype.kind == "S" else port.dtype

    return {name: Slot(np.dtype(dtype(port)), port.shape) for name, port in ports.items()}


class LiteRtSource:
    """A .tflite file in the place of the source, under the other file's names."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._model = LiteRtModel(file)
        self._names: dict[str, tuple[str, dict[str, str], dict[str, str]]] = {}

    def bind(self, key: str, wanted: Interface) -> Binding:
        interfaces, notes = self._model.interfaces(), []
        own_key = pair_signature(key, interfaces)
        offered = interfaces[own_key]
        inputs = pair_names("input", wanted.inputs, offered.inputs, notes)
        if lacking := [name for name in offered.inputs if name not in inputs.values()]:
            raise lacking_inputs(lacking)
        self._names[key] = own_key, inputs, pair_names("output", wanted.outputs, offered.outputs, notes)
        # A fused kernel may keep state that no op shows.
        return Binding({name: offered.inputs[own] for name, own in inputs.items()}, notes, has_state=True)

    def reset(self) -> None:
        self._model.reset()

    def keep_tensors(self) -> None:
        self._model = LiteRtModel(self._file, keeps_tensors=True)

    def run(self, key: str, inputs: Arrays) -> Arrays:
        own_key, input_names, output_names = self._names[key]
        outputs = self._model.run(own_key, {input_names[name]: array for name, array in inputs.items()})
        return {name: outputs[own] for name, own in output_names.items()}

    def tensors(self, key: str, inputs: Arrays) -> Arrays:
        own_key, input_names, _ = self._names[key]
        steps, _ = self._model.steps(own_key, {input_names[name]: array for name, array in inputs.items()})
        return {name: array for step in steps for name, array in step.results.values() if array is not None}
