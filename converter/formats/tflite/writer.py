"""Writing a module of tfl ops as a TFLite file."""

from __future__ import annotations

from typing import BinaryIO

from ...errors import InternalError
from ...ir import VARIABLE, Function, Module, Op
from ...ir.stored import Stored, StoredInterface, StoredSignature
from ...ops.carried import ENCODED, INTERMEDIATES
from ..kernels import options_of
from ..names import UniqueNames
from ..raw import Progress
from ..subgraphs import Subgraph, outline, subgraph_of
from .buffers import Buffers
from .operators import Operators
from .output_nodes import record_output_nodes
from .tables import Tables
from .tensors import Tensors

IDENTIFIER = b"TFL3"
SCHEMA_VERSION = 3
FLATBUFFER_LIMIT = 2**31 - 2
"""The size of the largest flatbuffer that a runtime verifies."""

_RUNTIME_VERSION = "min_runtime_version"
_RUNTIME_VERSION_BYTES = 16
_LAST_TABLES_BOUND = 1024  # the Model table, or what surrounds one piece of metadata


def write_tflite(
    module: Module, file: BinaryIO, progress: Progress | None = None, *, limit: int = FLATBUFFER_LIMIT
) -> None:
    """Write to an empty file that can be read and sought. Weights lie outside the flatbuffer if it may pass `limit`."""
    stored = module.stored or Stored()
    model = _Model(module, stored)
    tables, buffers = model.tables, model.buffers
    fields = {
        "version": SCHEMA_VERSION,
        "description": stored.description if module.stored else "Converted by tflc.",
        "subgraphs": model.subgraphs,
        "signature_defs": model.signatures,
        "operator_codes": model.operators.add_codes(),
        **stored.tables,
    }
    release = model.operators.min_runtime_version().ljust(_RUNTIME_VERSION_BYTES, "\0").encode()
    metadata = [(_RUNTIME_VERSION, release), *(entry for entry in stored.metadata if entry[0] != _RUNTIME_VERSION)]
    if module.stored is None:
        metadata += record_output_nodes(module)
    vector_bytes = 4 * (len(model.subgraphs) + len(model.signatures) + len(fields["operator_codes"]))
    metadata_bytes = sum(len(name or "") + len(data) + _LAST_TABLES_BOUND for name, data in metadata)
    is_large = tables.size + vector_bytes + metadata_bytes + buffers.size_bound > limit
    if is_large:
        metadata.append(("buffer_location", b"outside flatbuffers"))
    # Buffer 0 is empty, for the tensors that have no data.
    leading = [tables.add("Buffer", {}), *(tables.add("Buffer", {"data": data}) for _, data in metadata)]
    names = dict(enumerate((name for name, _ in metadata), 1))
    fields["metadata"] = [{"name": name, "buffer": index} for index, name in names.items() if name is not None]
    fields["metadata_buffer"] = [index for index, name in names.items() if name is None] or None
    fields["buffers"] = leading + buffers.reserve(tables, outside=is_large)
    root = tables.add("Model", fields)

    head = tables.finish(root, IDENTIFIER)
    used = buffers.stream(file, head, len(leading), progress)
    head.shorten("Model", root, "buffers", len(leading) + used)
    file.seek(0)
    file.write(head.data)
    file.seek(0, 2)
    if stored.associated_files:
        from .metadata import append_associated_files

        append_associated_files(file, stored.associated_files)


def min_runtime_version(module: Module) -> str:
    """The first release of TensorFlow Lite that has every op of the module's file; "" if none is recorded."""
    return _Model(module, module.stored or Stored()).operators.min_runtime_version()


class _Model:
    """The tables of all subgraphs: first the signatures', then the initializers', then any others."""

    def __init__(self, module: Module, stored: Stored) -> None:
        self.tables = Tables()
        self.buffers = Buffers()
        self.operators = Operators(self.tables, self._subgraph_of)
        self.subgraphs: list[int] = []
        self.signatures: list[int] = []
        self._module = module
        self._stored = stored
        self._names = UniqueNames()
        self._indices: dict[str, int] = {}  # by function
        self._queue: list[tuple[StoredInterface, Subgraph, bool]] = []

        if not module.entry_points:
            raise InternalError("the module has no signature")
        for function in module.entry_points:
            self._subgraph_of(function.name)
        functions = module.functions.values()
        self._initializers = [self._subgraph_of(function.name) for function in functions if function.is_initializer]
        for function in functions:
            if function.is_public and function.name in stored.interfaces:
                self._subgraph_of(function.name)
        for queued in self._queue:  # grows as regions and callees are met
            self._add_subgraph(*queued)

    def _subgraph_of(self, name: str) -> int:
        if name not in self._indices:
            function = self._module.functions[name]
            interface = self._stored.interfaces.get(name) or self._interface(function)
            self._indices[name] = self._enqueue(interface, subgraph_of(function.body), function.signature is not None)
        return self._indices[name]

    def _interface(self, function: Function) -> StoredInterface:
        if function.signature is None:
            return StoredInterface(function.name)
        key, inputs, outputs = function.signature
        pairs = ([(name, position) for position, name in enumerate(names)] for names in (inputs, outputs))
        name = key if len(self._module.entry_points) > 1 else "main"
        return StoredInterface(name, inputs, outputs, [StoredSignature(key, *pairs)])

    def _enqueue(self, interface: StoredInterface, subgraph: Subgraph, is_entry: bool = False) -> int:
        self._queue.append((interface, subgraph, is_entry))
        return len(self._queue) - 1

    def _add_subgraph(self, interface: StoredInterface, subgraph: Subgraph, is_entry: bool) -> None:
        names = [*interface.input_names, *interface.output_names]
        tensors = Tensors(self.tables, self.buffers, names, self._stored.tensors)
        for value, name in zip(subgraph.inputs + subgraph.outputs, names, strict=bool(names)):
            tensors.define(value, name, is_public=True)
        inputs = [tensors.define(value, f"arg{index}") for index, value in enumerate(subgraph.inputs)]
        # The runtime notes for the whole model that an initializer has run, so each signature may ask for it.
        operators = list(map(self.operators.add_call_once, self._initializers if is_entry else ()))
        for op in subgraph.ops:
            if op.definition in (VARIABLE, ENCODED):
                tensors.define(op.result, op.location or op.definition.short_name)
            else:
                operators.append(self._add_operator(op, tensors))
        outputs = [tensors.define(value, value.name or "constant") for value in subgraph.outputs]
        for signature in interface.signatures:
            fields = {
                "signature_key": signature.key,
                "inputs": [{"name": name, "tensor_index": inputs[at]} for name, at in signature.inputs],
                "outputs": [{"name": name, "tensor_index": outputs[at]} for name, at in signature.outputs],
                "subgraph_index": len(self.subgraphs),
            }
            self.signatures.append(self.tables.add("SignatureDef", fields))
        name = interface.subgraph_name and self._names.claim(interface.subgraph_name)
        fields = {"name": name or None, "tensors": tensors.positions, "inputs": inputs, "outputs": outputs}
        self.subgraphs.append(self.tables.add("SubGraph", {**fields, "operators": operators}))

    def _add_operator(self, op: Op, tensors: Tensors) -> int:
        operands, results, children = op.operands, op.results, []
        location = op.location or op.definition.short_name
        if op.regions:
            operands, results, regions = outline(op)
            children = [self._enqueue(StoredInterface(f"{location}_{role}"), each) for role, each in regions.items()]
        wiring = {
            "inputs": [tensors.use(value, location) for value in operands],
            "outputs": [tensors.define(value, f"{location}:{n}" if n else location) for n, value in enumerate(results)],
        }
        if intermediates := options_of(op).get(INTERMEDIATES):
            wiring["intermediates"] = tensors.add_intermediates(intermediates)
        return self.operators.add(op, wiring, children)
