"""The source nodes of a file's outputs. Other tensors bear their nodes' names, but an output bears its key."""

from __future__ import annotations

import json
from contextlib import suppress

from ...ir import Module, Op

_NAME = "output_nodes"


def record_output_nodes(module: Module) -> list[tuple[str, bytes]]:
    """The metadata entry, if there is anything to say: JSON of the form {signature: {output: node}}."""
    nodes: dict[str, dict[str, str]] = {}
    for key, name, op in _producers(module):
        if op.location not in ("", name):
            nodes.setdefault(key, {})[name] = op.location
    return [(_NAME, json.dumps(nodes, separators=(",", ":")).encode())] if nodes else []


def restore_output_nodes(module: Module) -> None:
    """Of a module that has just been read. An entry of another form is someone else's."""
    data = dict(module.stored.metadata).get(_NAME) if module.stored else None
    with suppress(ValueError, AttributeError, RecursionError):
        nodes = json.loads(data or "{}")
        for key, name, op in _producers(module):
            if isinstance(node := nodes.get(key, {}).get(name), str):
                op.location = node.encode(errors="replace").decode()


def _producers(module: Module) -> list[tuple[str, str, Op]]:
    return [
        (signature.key, name, value.op)
        for function in module.entry_points
        if (signature := function.signature)
        for name, value in zip(signature.outputs, function.body.results, strict=True)
        if value.op is not None
    ]
