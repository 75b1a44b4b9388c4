"""The entry points that a model declares: which of them to convert, and the order of their inputs and outputs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ....schemas.tensorflow import Proto
from ...errors import ModelError
from ...ir import ShapeAttr
from .attributes import read_shape
from .files import StoredModel
from .library import Library
from .nodes import ARGUMENT, Graph, Node, Tensor, origin, parse_tensor

DEFAULT_KEY = "serving_default"


class Declared(NamedTuple):
    key: str
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]
    shapes: dict[Tensor, ShapeAttr]

    def renamed(self, inputs: list[str], outputs: list[str]) -> Declared:
        return self._replace(
            inputs=dict(zip(inputs, self.inputs.values(), strict=True)),
            outputs=dict(zip(outputs, self.outputs.values(), strict=True)),
        )


class _Call(NamedTuple):
    """Outputs that all come from one call: its function, its operands, and the result behind each output."""

    function: str
    operands: tuple[Tensor, ...]
    results: tuple[int, ...]


def choose_meta_graph(model: StoredModel, tags: Sequence[str] | None) -> Proto:
    if tags is None and len(model.meta_graphs) == 1:
        return model.meta_graphs[0]
    wanted = set(["serve"] if tags is None else tags)
    for meta_graph in model.meta_graphs:
        if set(meta_graph.meta_info_def.tags) == wanted:
            return meta_graph
    present = [",".join(meta_graph.meta_info_def.tags) for meta_graph in model.meta_graphs]
    advice = f"use --tags with one of {', '.join(map(repr, present))}" if any(present) else "leave out --tags"
    raise ModelError(f"{str(model.file)!r} has no graph with the tags {','.join(sorted(wanted))!r}; {advice}")


def choose_signatures(
    meta_graph: Proto, graph: Graph, library: Library, wanted: Sequence[str], notes: list[str]
) -> list[Declared]:
    """The signatures asked for, or else each distinct one, with the default first."""
    keys = [key for key in _natural(meta_graph.signature_def) if not key.startswith("__saved_model_")]
    for key in wanted:
        if key not in keys:
            advice = f"choose among {', '.join(map(repr, keys))}" if keys else "leave out --signature"
            raise ModelError(f"the model has no signature {key!r}; {advice}")
    chosen: dict[object, Declared] = {}
    for key in sorted(dict.fromkeys(wanted or keys), key=lambda key: key != DEFAULT_KEY):
        proto = meta_graph.signature_def[key]
        if composite := sorted(name for name, info in (*proto.inputs.items(), *proto.outputs.items()) if not info.name):
            cause = f"{composite[0]!r} is a sparse or ragged tensor, which TFLite cannot pass"
            if wanted or not chosen:
                raise ModelError(f"in signature {key!r}, {cause}; export one that takes and returns dense tensors")
            notes.append(f"signature {key!r} is left out: {cause}")
            continue
        signature, meaning = _read_signature(key, proto, graph, library)
        first = chosen.setdefault(key if wanted else meaning, signature)
        if first is not signature and key != "serve":  # Keras 3 always writes this twin
            notes.append(f"signature {key!r} is left out: it is the same as {first.key!r}")
    return list(chosen.values())


def _read_signature(key: str, proto: Proto, graph: Graph, library: Library) -> tuple[Declared, object]:
    """A signature, and a value that is equal for two signatures only if they take and compute the same."""
    inputs = {name: parse_tensor(proto.inputs[name].name) for name in _natural(proto.inputs)}
    outputs = {name: parse_tensor(proto.outputs[name].name) for name in _natural(proto.outputs)}
    shapes = {
        inputs[name]: read_shape(info.tensor_shape)
        for name, info in proto.inputs.items()
        if info.HasField("tensor_shape")
    }
    call = _single_call(graph, library, list(outputs.values()))
    if call is None or not set(inputs.values()) <= set(call.operands):
        return Declared(key, inputs, outputs, shapes), (tuple(inputs.items()), tuple(outputs.items()))
    call = _unwrap(call, library) or call
    roles = {tensor: (name, repr(shapes.get(tensor))) for name, tensor in inputs.items()}
    meaning = call.function, tuple(roles.get(tensor, tensor) for tensor in call.operands), call.results, tuple(outputs)
    # The wrapper takes and returns its tensors sorted by key, but calls the user's function in that function's order.
    places = {tensor: place for place, tensor in enumerate(call.operands)}
    inputs = _in_order(inputs, [places.get(tensor, len(places)) for tensor in inputs.values()])
    return Declared(key, inputs, _in_order(outputs, call.results), shapes), (meaning, tuple(roles.values()))


def _single_call(graph: Graph, library: Library, outputs: Sequence[Tensor]) -> _Call | None:
    sources = [origin(graph, tensor) for tensor in outputs]
    if len({name for name, _ in sources}) != 1:
        return None
    node = graph[sources[0][0]]
    function = library.callee(node)
    if function is None or node.controls or any(_has_effects(graph[name], node, graph) for name, _ in outputs):
        return None
    return _Call(function, tuple(node.inputs), tuple(index for _, index in sources))


def _has_effects(output: Node, call: Node, graph: Graph) -> bool:
    """Whether `output` waits for anything but `call`."""
    waits = [graph[name] for name in output.controls if name != call.name]
    return any(node.op != "NoOp" or set(node.controls) - {call.name} for node in waits)


def _unwrap(call: _Call, library: Library) -> _Call | None:
    """The call inside a function that does nothing else."""
    graph, region, _ = library.body(call.function, "signature")
    working = [node for node in graph.values() if node.op not in (ARGUMENT, "Identity", "NoOp")]
    if len(working) != 1 or len(region.arguments) != len(call.operands) or max(call.results) >= len(region.results):
        return None
    inner = _single_call(graph, library, [region.results[index] for index in call.results])
    passed = dict(zip(region.arguments, call.operands, strict=True))
    if inner is None or any(name not in passed for name, _ in inner.operands):
        return None
    return inner._replace(operands=tuple(passed[name] for name, _ in inner.operands))


def _in_order(tensors: dict[str, Tensor], places: Sequence[int]) -> dict[str, Tensor]:
    keys = [key for _, key in sorted(zip(places, tensors, strict=True))]
    # Keys in plain sorted order came from a dictionary, which tells nothing.
    return tensors if keys == sorted(keys) else {key: tensors[key] for key in keys}


def _natural(keys: Iterable[str]) -> list[str]:
    """Sorted so that output_2 comes before output_10."""
    return sorted(keys, key=lambda key: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), key), key))
