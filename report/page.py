"""An inspection as one web page, which needs no network."""

from __future__ import annotations

import base64
import hashlib
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
from markupsafe import Markup

from ..converter.costs import Graph, Layer
from ..converter.description import Inspection
from ..converter.fidelity import Fidelity
from . import layout
from .findings import MEASURES, spell_error, spell_runs
from .inspection import is_resizable, spell_count
from .placement import spell_estimate, spell_kinds, spell_time
from .terminal import printable, spell_size

if TYPE_CHECKING:
    from ..converter.runtime.verification.results import Verification

_TEMPLATES = Path(__file__).with_name("templates")
_MAX_LAYERS_DRAWN = 10_000  # in all graphs; a browser slows down beyond that
_KINDS_SHOWN, _LAYERS_SHOWN = 6, 6
_OTHERS = "others"
_LEAST_ERROR = 1e-3


class Placed(NamedTuple):
    """A layer, and the anchor of its node in the picture."""

    layer: Layer
    anchor: str


class Ranking(NamedTuple):
    """Where the most of something goes."""

    title: str
    spell: Callable[[float], str]
    total: int
    kinds: list[tuple[str, int]]
    layers: list[tuple[Placed, int]]


class Bar(NamedTuple):
    height: float  # from 0 to 1
    anchor: str
    text: str
    is_marked: bool = False


class Plot(NamedTuple):
    bars: list[Bar]
    ticks: list[tuple[float, str]]


def render(
    found: Inspection,
    output: Path | None = None,
    verification: Verification | None = None,
    fidelity: Fidelity | None = None,
    failure: str | None = None,
) -> bytes:
    """`failure` is the message of the check that kept `output` from being written."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        size=spell_size, count=spell_count, error=spell_error, text=_text, short=_short, duration=_duration, op=_op
    )
    environment.filters.update(estimate=spell_estimate, kinds=spell_kinds, time=spell_time)
    script, style = ((_TEMPLATES / name).read_text(encoding="utf-8") for name in ("page.js", "page.css"))
    placed = [
        [Placed(layer, f"op-{number}-{position}") for position, layer in enumerate(graph.layers)]
        for number, graph in enumerate(found.graphs)
    ]
    every = [each for graph in placed for each in graph]
    # Of the ops that came from one node, the one that does its main work stands for it.
    by_work = sorted(every, key=lambda each: -each.layer.multiply_adds)
    anchors = {layer.name: anchor for layer, anchor in reversed(by_work) if layer.kind != "input"}
    faults = {fault.node for fault in found.unconvertible}
    rankings = [
        _ranking("Weights", every, lambda layer: layer.weight_bytes, spell_size),
        _ranking("Multiply-adds", every, lambda layer: layer.multiply_adds, spell_count),
    ]
    drawn = _drawn(found.graphs)
    page = environment.get_template("page.html").render(
        found=found,
        name=_model_name(found.model),
        output=output and output.name,
        failure=failure,
        version=version("tflc"),
        is_resizable=any(map(is_resizable, found.signatures)),
        verification=verification,
        runs=verification and spell_runs(verification),
        measures=MEASURES,
        rankings=[ranking for ranking in rankings if ranking.total],
        series=_series(rankings),
        memory=[
            (signature, _memory_plot(placed[number]))
            for signature in found.signatures
            for number, graph in enumerate(found.graphs)
            if signature.peak_bytes and graph.title == signature.key
        ],
        fidelity=fidelity,
        errors=fidelity and _error_plots(fidelity, anchors),
        anchors=anchors,
        pictures=[(number, graph, layout.draw([layer.reads for layer in graph.layers])) for number, graph in drawn],
        details={number: [_details(layer) for layer in graph.layers] for number, graph in drawn},
        faults=faults,
        node_size=(layout.NODE_WIDTH, layout.NODE_HEIGHT),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup(style),
    )
    return page.encode("utf-8", "backslashreplace")


def _model_name(model: Path) -> str:
    """No more of the path than tells models apart: a report gets passed on."""
    parts = model.absolute().parts
    is_bland = model.name.partition(".")[0] in ("saved_model", "model", "export") or model.name.isdigit()
    return "/".join(parts[-2:]) if is_bland and len(model.parts) > 1 else parts[-1]


def _drawn(graphs: Sequence[Graph]) -> list[tuple[int, Graph]]:
    drawn, room = [], _MAX_LAYERS_DRAWN
    for number, graph in enumerate(graphs):
        if 0 < len(graph.layers) <= room:
            drawn.append((number, graph))
            room -= len(graph.layers)
    return drawn


def _ranking(
    title: str, every: Sequence[Placed], amount: Callable[[Layer], int], spell: Callable[[float], str]
) -> Ranking:
    kinds: Counter[str] = Counter()
    for each in every:
        kinds[each.layer.op] += amount(each.layer)
    shown = (+kinds).most_common(_KINDS_SHOWN)
    if rest := kinds.total() - sum(total for _, total in shown):
        shown.append((_OTHERS, rest))
    layers = sorted(((each, amount(each.layer)) for each in every), key=lambda pair: -pair[1])[:_LAYERS_SHOWN]
    return Ranking(title, spell, kinds.total(), shown, [pair for pair in layers if pair[1]])


def _series(rankings: Sequence[Ranking]) -> dict[str, int]:
    """A colour for each kind of op, which is the same in every ranking. The last colour is for all that are minor."""
    shares: Counter[str] = Counter()
    for ranking in rankings:
        shares.update({op: 1000 * amount // ranking.total for op, amount in ranking.kinds if op != _OTHERS})
    return {op: number for number, (op, _) in enumerate(shares.most_common(_KINDS_SHOWN), 1)}


def _memory_plot(graph: Sequence[Placed]) -> Plot:
    ops = [each for each in graph if each.layer.kind not in ("input", "output")]
    peak = max((layer.live_bytes for layer, _ in ops), default=0) or 1
    bars = [
        Bar(
            layer.live_bytes / peak,
            anchor,
            f"{spell_size(layer.live_bytes)} at {layer.op}: {layer.name}",
            layer.live_bytes == peak,
        )
        for layer, anchor in ops
    ]
    return Plot(bars, [(share, spell_size(peak * share)) for share in (0.5, 1)])


def _error_plots(fidelity: Fidelity, anchors: Mapping[str, str]) -> tuple[Plot, Plot] | None:
    """The error that has gathered by each layer, on a logarithmic scale; and what each layer adds to the outputs'."""
    measured = [(layer, _as_share(layer.snr)) for layer in fidelity.layers if layer.snr is not None]
    if not measured:
        return None
    worst = max(error for _, error in measured)
    most = max(layer.share for layer, _ in measured) or 1
    decades = max(2, math.ceil(math.log10(max(worst, _LEAST_ERROR) / _LEAST_ERROR)))
    gathered, added = [], []
    for layer, error in measured:
        anchor, where = anchors.get(layer.node, "graph"), f"{layer.op.lower()} in {layer.precision}: {layer.node}"
        height = max(0.01, math.log10(max(error, _LEAST_ERROR) / _LEAST_ERROR) / decades)
        gathered.append(Bar(height, anchor, f"{error:.2%} ({layer.snr:.1f} dB) at {where}", layer.reason is not None))
        added.append(Bar(layer.share / most, anchor, f"{layer.share:.1%} from {where}", layer.reason is not None))
    return (
        Plot(gathered, [(n / decades, f"{100 * _LEAST_ERROR * 10**n:g}%") for n in range(1, decades + 1)]),
        Plot(added, [(share, f"{most * share:.1%}") for share in (0.5, 1)]),
    )


def _as_share(decibels: float) -> float:
    """Noise over signal, up to 100 times."""
    return 10 ** (-decibels / 20) if decibels > -40 else 100


def _details(layer: Layer) -> dict[str, Any]:
    """What the page's script shows for a node, and the amounts that it can shade nodes by."""
    facts = {
        "Result": "\n".join(map(str, layer.results)),
        "Activation": layer.activation,
        "Constants": "\n".join(map(str, layer.weights)),
        "Weights": layer.weight_bytes and spell_size(layer.weight_bytes),
        "Multiply-adds": layer.multiply_adds and spell_count(layer.multiply_adds),
        "Live memory": layer.live_bytes and spell_size(layer.live_bytes),
    }
    return {
        "op": layer.op,
        "name": printable(layer.name),
        "reads": layer.reads,
        "facts": [(label, text) for label, text in facts.items() if text],
        "weights": layer.weight_bytes,
        "compute": layer.multiply_adds,
        "memory": layer.live_bytes,
    }


def _text(value: object) -> str:
    return "\n".join(map(printable, str(value).split("\n")))


def _short(value: object, length: int) -> str:
    """The end of a name says the most."""
    text = printable(str(value))
    return text if len(text) <= length else f"\u2026{text[1 - length :]}"


def _op(name: str) -> str:
    return printable(name.removeprefix("tfl.").removeprefix("tf."))


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"
