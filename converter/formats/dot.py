"""A module as a Graphviz graph: a box for each op, a cluster for each function and region, and types on the edges."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import count
from typing import BinaryIO

from ..ir import YIELD, Block, Module, Op, Signature, Value

# Graphviz reads backslashes and HTML entities within a quoted label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_MAX_LINE_LENGTH = 200
_MAX_CONSTANTS_SHOWN = 8


def write_dot(module: Module, file: BinaryIO, progress: Callable[[int, int], None] | None = None) -> None:
    drawing = _Drawing()
    lines = ["digraph model {", '  node [shape=box, fontname="sans-serif"];', '  edge [fontname="sans-serif"];']
    for function in module.functions.values():
        title = function.signature.key if function.signature else function.name
        lines += drawing.cluster(function.body, title, function.signature, "  ")
    lines += [*drawing.edges, "}\n"]
    file.write("\n".join(lines).encode())


class _Drawing:
    def __init__(self) -> None:
        self.edges: list[str] = []  # they go last, since an edge within a cluster pulls its ends into it
        self._numbers = count()
        self._sources: dict[Value, str] = {}

    def cluster(self, block: Block, title: str, signature: Signature | None, indent: str) -> Iterator[str]:
        yield f"{indent}subgraph cluster_{next(self._numbers)} {{"
        yield f"{indent}  label={_label(title)};"
        for index, argument in enumerate(block.arguments):
            node = self._sources[argument] = self._new_node()
            name = signature.inputs[index] if signature else f"argument {index}"
            yield f"{indent}  {node} [shape=ellipse, label={_label(name)}];"
        for op in block.ops():
            if op.definition is not YIELD:
                yield from self._op(op, f"{indent}  ")
        for index, result in enumerate(block.results):
            node, name = self._new_node(), signature.outputs[index] if signature else f"result {index}"
            yield f"{indent}  {node} [shape=ellipse, label={_label(name, *self._connect([result], node))}];"
        yield f"{indent}}}"

    def _op(self, op: Op, indent: str) -> Iterator[str]:
        node = self._new_node()
        activation = op.attrs.get("fused_activation_function", "NONE")
        title = op.name if activation == "NONE" else f"{op.name} + {activation}"
        yield f"{indent}{node} [label={_label(title, op.location, *self._connect(op.operands, node))}];"
        self._sources |= dict.fromkeys(op.results, node)
        for index, region in enumerate(op.regions):
            yield from self.cluster(region, f"{op.location or op.name}, region {index}", None, indent)

    def _connect(self, operands: list[Value], node: str) -> list[str]:
        """Draw the edges, and describe the constants, which have no node."""
        for operand in operands:
            if operand.constant is None:
                self.edges.append(f"  {self._sources[operand]} -> {node} [label={_label(f' {operand.type}')}];")
        constants = [f"constant {each.type}" for each in operands if each.constant is not None and not each.is_absent]
        hidden = len(constants) - _MAX_CONSTANTS_SHOWN
        return constants[:_MAX_CONSTANTS_SHOWN] + [f"and {hidden} more"] * (hidden > 0)

    def _new_node(self) -> str:
        return f"n{next(self._numbers)}"


def _label(*lines: str) -> str:
    shown = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line[:_MAX_LINE_LENGTH]) for line in lines)
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in shown if line) + '"'
