"""Writing a module of tfl ops as a TFLite file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import BinaryIO

from ...errors import InternalError
from ...ir import VARIABLE, Module, Signature
from ..names import UniqueNames
from ..raw import Progress
from ..subgraphs import Subgraph, outline, subgraph_of
from .buffers import Buffers
from .operators import Operators
from .tables import Tables
from .tensors import Tensors

FLATBUFFER_LIMIT = 2**31 - 2
"""The size of the largest flatbuffer that a runtime verifies."""

_SCHEMA_VERSION = 3
_RUNTIME_VERSION_BYTES = 16
_LAST_TABLES_BOUND = 1024  # the Model table and its metadata


def write_tflite(
    module: Module, file: BinaryIO, progress: Progress | None = None, *, limit: int = FLATBUFFER_LIMIT
) -> None:
    """Write to an empty file that can be read and sought. Weights lie outside the flatbuffer if it may pass `limit`."""
    model = _Model(module)
    tables, buffers = model.tables, model.buffers
    fields = {
        "version": _SCHEMA_VERSION,
        "description": "Converted by tflc.",
        "subgraphs": model.subgraphs,
        "signature_defs": model.signatures,
        "operator_codes": model.operators.add_codes(),
    }
    metadata = {"min_runtime_version": model.operators.min_runtime_version().ljust(_RUNTIME_VERSION_BYTES, "\0")}
    vector_bytes = 4 * (len(model.subgraphs) + len(model.signatures) + len(fields["operator_codes"]))
    is_large = tables.size + vector_bytes + _LAST_TABLES_BOUND + buffers.size_bound > limit
    if is_large:
        metadata["buffer_location"] = "outside flatbuffers"
    # Buffer 0 is empty, for the tensors that have no data.
    leading = [tables.add("Buffer", {}), *(tables.add("Buffer", {"data": text.encode()}) for text in metadata.values())]
    fields["metadata"] = [tables.add("Metadata", {"name": name, "buffer": n}) for n, name in enumerate(metadata, 1)]
    fields["buffers"] = leading + buffers.reserve(tables, outside=is_large)
    root = tables.add("Model", fields)

    head = tables.finish(root, b"TFL3")
    used = buffers.stream(file, head, len(leading), progress)
    head.shorten("Model", root, "buffers", len(leading) + used)
    file.seek(0)
    file.write(head.data)
    file.seek(0, 2)


class _Model:
    """The tables of all subgraphs: first the signatures', then the initializers', then those of regions."""

    def __init__(self, module: Module) -> None:
        self.tables = Tables()
        self.buffers = Buffers()
        self.operators = Operators(self.tables)
        self.subgraphs: list[int] = []
        self.signatures: list[int] = []
        self._names = UniqueNames()
        self._queue: list[tuple[str, Subgraph, Signature | None]] = []

        entry_points = module.entry_points
        if not entry_points:
            raise InternalError("the module has no signature")
        for function in entry_points:
            assert function.signature is not None
            name = function.signature.key if len(entry_points) > 1 else "main"
            self._enqueue(name, subgraph_of(function.body), function.signature)
        self._initializers = [
            self._enqueue(function.name, subgraph_of(function.body))
            for function in module.functions.values()
            if function.is_initializer
        ]
        for queued in self._queue:  # grows as regions are met
            self._add_subgraph(*queued)

    def _enqueue(self, name: str, subgraph: Subgraph, signature: Signature | None = None) -> int:
        self._queue.append((self._names.claim(name), subgraph, signature))
        return len(self._queue) - 1

    def _add_subgraph(self, name: str, subgraph: Subgraph, signature: Signature | None) -> None:
        keys = signature.inputs + signature.outputs if signature else ()
        tensors = Tensors(self.tables, self.buffers, keys)
        operators = []
        if signature:
            for value, key in zip(subgraph.inputs + subgraph.outputs, keys, strict=True):
                tensors.define(value, key, is_public=True)
            # The runtime notes for the whole model that an initializer has run, so each signature may ask for it.
            operators += map(self.operators.add_call_once, self._initializers)
        inputs = [tensors.define(value, f"arg{index}") for index, value in enumerate(subgraph.inputs)]
        for op in subgraph.ops:
            operands, results, children = op.operands, op.results, []
            location = op.location or op.definition.short_name
            if op.regions:
                operands, results, regions = outline(op)
                children = [self._enqueue(f"{location}_{role}", region) for role, region in regions.items()]
            used = [tensors.use(value) for value in operands]
            defined = [tensors.define(value, f"{location}:{n}" if n else location) for n, value in enumerate(results)]
            if op.definition is not VARIABLE:
                operators.append(self.operators.add(op, used, defined, children))
        outputs = [tensors.define(value, value.name or "constant") for value in subgraph.outputs]

        if signature:
            fields = {
                "signature_key": signature.key,
                "inputs": self._add_tensor_maps(signature.inputs, inputs),
                "outputs": self._add_tensor_maps(signature.outputs, outputs),
                "subgraph_index": len(self.subgraphs),
            }
            self.signatures.append(self.tables.add("SignatureDef", fields))
        fields = {"name": name, "tensors": tensors.positions, "inputs": inputs, "outputs": outputs}
        self.subgraphs.append(self.tables.add("SubGraph", {**fields, "operators": operators}))

    def _add_tensor_maps(self, names: Sequence[str], indices: Sequence[int]) -> list[int]:
        pairs = zip(names, indices, strict=True)
        return [self.tables.add("TensorMap", {"name": name, "tensor_index": index}) for name, index in pairs]
