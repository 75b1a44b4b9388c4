"""An inspection, as plain text."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from ..converter.costs import Graph
from ..converter.description import Contents, Inspection, SignatureFacts
from ..converter.devices.placement import Placement
from .placement import by_reason, spell_estimate, spell_kinds, spell_time
from .terminal import printable, spell_size

_WIDTH = 100


def spell_count(count: float) -> str:
    for prefix in ("", " k", " M", " G"):
        if count < 999.5:
            return f"{count:.3g}{prefix}"
        count /= 1000
    return f"{count:,.1f} T"


def is_resizable(signature: SignatureFacts) -> bool:
    return any(type.static_shape is None for type in signature.inputs.values())


def as_text(found: Inspection, every_op: bool = False) -> str:
    sections = [_contents(str(found.model), found.source), *map(_signature, found.signatures)]
    if found.converted:
        sections.append(_contents("converts to", found.converted))
    if found.runtime_version:
        sections[-1 if found.converted else 0].append(f"  runtime  TensorFlow Lite {found.runtime_version} or later")
    sections += _placement(found.placement) if found.placement else ()
    sections += map(_layers, found.graphs if every_op else ())
    sections.append([f"note: {note}" for note in found.notes])
    if found.problem:
        sections.append(f"does not convert as it is: {found.problem}".split("\n"))
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)


def _contents(title: str, contents: Contents) -> list[str]:
    # A no-break space holds each count to its op while the lines are wrapped.
    counts = ", ".join(f"{n}\xa0{name.partition('.')[2]}" for name, n in contents.op_counts.most_common())
    ops = textwrap.wrap(f"{contents.op_counts.total()}: {counts}" if counts else "0", _WIDTH - 11)
    return [
        f"{title}: {contents.format}, {spell_size(contents.size)}",
        *([] if contents.weight_bytes is None else [f"  weights  {spell_size(contents.weight_bytes)}"]),
        *(f"  {'' if index else 'ops':<7}  {line}".replace("\xa0", " ") for index, line in enumerate(ops)),
    ]


def _signature(signature: SignatureFacts) -> list[str]:
    rows = [("input", name, str(type), "") for name, type in signature.inputs.items()]
    for name, type in signature.outputs.items():
        op, node = signature.origins.get(name, ("", name))
        rows.append(("output", name, str(type), f"from {node} ({op})" if node != name else op and f"from {op}"))
    lines = [f"signature {signature.key}", *_table([(f"{role:<7}", *rest) for role, *rest in rows])]
    if signature.multiply_adds is not None and signature.peak_bytes is not None:
        sizes = ", with each ? at 1" if is_resizable(signature) else ""
        lines.append(f"  compute  {spell_count(signature.multiply_adds)} multiply-adds{sizes}")
        lines.append(f"  memory   {spell_size(signature.peak_bytes)} of activations at the peak{sizes}")
    return lines


def _placement(placement: Placement) -> list[list[str]]:
    rows = [("#", "graph", "device", "compute", "ops", "first node")]
    rows += [
        (str(number), each.graph, each.device, spell_time(each.microseconds), spell_kinds(each.ops), each.ops[0].node)
        for number, each in enumerate(placement.partitions)
    ]
    heading = [f"partitions on {', '.join(placement.devices)}", f"  estimate  {spell_estimate(placement)}"]
    fallbacks = [
        [f"falls back to the cpu: {reason}", *_table([(op.op, op.node) for op in ops])]
        for reason, ops in by_reason(placement).items()
    ]
    return [[*heading, *_table(rows)], *fallbacks]


def _layers(graph: Graph) -> list[str]:
    rows = [("#", "op", "reads", "result", "weights", "multiply-adds", "node")]
    rows += [
        (
            str(position),
            f"{layer.op} + {layer.activation}" if layer.activation else layer.op,
            textwrap.shorten(" ".join(map(str, layer.reads)), 16, placeholder="..."),
            str(layer.results[0]._replace(quantization=None)) if layer.results else "",
            spell_size(layer.weight_bytes) if layer.weight_bytes else "",
            spell_count(layer.multiply_adds) if layer.multiply_adds else "",
            layer.name,
        )
        for position, layer in enumerate(graph.layers)
    ]
    return [f"graph {graph.title}", *_table(rows)]


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield f"  {'  '.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))}".rstrip()
