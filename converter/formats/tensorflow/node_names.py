"""Names that TensorFlow accepts for nodes."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...ir import Module, Signature
from ..names import UniqueNames
from .nodes import parse_tensor

_MAX_OUTPUT_INDEX = 1023


def node_name(wanted: str) -> str:
    """A `>` joins two names, so what follows it must begin as a name does."""
    return re.sub(r"[^A-Za-z0-9_./>-]|>(?![A-Za-z0-9.])", "_", wanted).lstrip("_/>-") or "node"


def name_interface(module: Module) -> None:
    """Respell the signatures as the tensors that a caller feeds and fetches. Doing so again changes nothing."""
    taken = UniqueNames()
    for function in module.entry_points:
        assert function.signature is not None
        key, inputs, outputs = function.signature
        prefix = f"{node_name(key)}/" if len(module.entry_points) > 1 else ""
        inputs = tuple(taken.claim(_within(prefix, name.removesuffix(":0"))) for name in inputs)
        function.signature = Signature(key, inputs, tuple(_fetched(outputs, prefix, taken)))


def _within(prefix: str, name: str) -> str:
    return node_name(prefix + name.removeprefix(prefix))


def _fetched(outputs: Iterable[str], prefix: str, taken: UniqueNames) -> Iterable[str]:
    """`split:0` and `split:1` stay outputs of one node."""
    nodes: dict[str, str] = {}
    seen: set[tuple[str, int]] = set()
    for output in outputs:
        node, index = parse_tensor(output)
        if index > _MAX_OUTPUT_INDEX or (node, index) in seen:
            node, index = output.replace(":", "_"), 0
        if node not in nodes:
            nodes[node] = taken.claim(_within(prefix, node))
        seen.add((node, index))
        yield f"{nodes[node]}:{index}" if index else nodes[node]
