"""The files that are compared, their figures, and the targets that ours must meet."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

OURS, TENSORFLOW, EDGE = "tflc", "TensorFlow", "ai-edge-quantizer"
INTEGER_ONLY = "int8 --integer-only"
SIMILAR_SIZE = 1.1
TIMING_NOISE = 1.05


class Entry(NamedTuple):
    tool: str
    mode: str
    has_data: bool = False

    @property
    def family(self) -> str:
        return self.mode.split()[0]

    def __str__(self) -> str:
        return f"{self.tool} {self.mode}{' with data' * self.has_data}"


FLOAT = Entry(OURS, "float")
FLOAT_TABLES = Entry(OURS, "weight-int4 --recipe")  # a text model's own, which leaves float what the peer does
GPTQ = Entry(EDGE, "weight-int4 GPTQ", True)
ENTRIES = [
    FLOAT,
    Entry(OURS, "float16"),
    Entry(TENSORFLOW, "float16"),
    Entry(OURS, "dynamic"),
    Entry(OURS, "dynamic", True),
    Entry(TENSORFLOW, "dynamic"),
    Entry(EDGE, "dynamic"),
    Entry(OURS, "weight-int8"),
    Entry(EDGE, "weight-int8"),
    Entry(OURS, "weight-int4"),
    Entry(OURS, "weight-int4", True),
    FLOAT_TABLES,
    Entry(EDGE, "weight-int4"),
    Entry(EDGE, "weight-int4 OCTAV"),
    GPTQ,
    Entry(OURS, "int8", True),
    Entry(OURS, INTEGER_ONLY, True),
    Entry(TENSORFLOW, "int8", True),
    Entry(EDGE, "int8", True),
    Entry(OURS, "int16x8", True),
    Entry(TENSORFLOW, "int16x8", True),
    Entry(EDGE, "int16x8", True),
]


class Figures(NamedTuple):
    megabytes: float
    top_1: float
    snr: float
    latency_ms: float
    seconds: float  # to make the file


Results = Mapping[Entry, Figures | str]
"""For a file that could not be made or run, why."""


def markdown_table(model: str, results: Results) -> str:
    rows = [[model, "data", "tool", "MB", "top-1 %", "SNR dB", "ms a run", "s to make"], ["---"] * 3 + ["---:"] * 5]
    for entry, figures in results.items():
        cells = ["fails", "", "", "", ""]
        if isinstance(figures, Figures):
            cells = [f"{figure:.{decimals}f}" for figure, decimals in zip(figures, (2, 1, 1, 2, 1), strict=True)]
        rows.append([f"`{entry.mode}`", "yes" * entry.has_data, entry.tool, *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def missed_targets(model: str, results: Results, is_labelled: bool) -> Iterator[str]:
    made = {entry: figures for entry, figures in results.items() if isinstance(figures, Figures)}
    for entry, figures in results.items():
        if entry.tool != OURS:
            continue
        if isinstance(figures, str):
            if is_labelled or entry.mode != INTEGER_ONLY:  # refusing a collapse is what it is meant to do
                yield f"{entry}: {figures}"
        else:
            misses = _image_misses(model, entry, made) if is_labelled else _text_misses(entry, made)
            yield from (f"{entry}: {miss}" for miss in misses)


def _image_misses(model: str, entry: Entry, made: Mapping[Entry, Figures]) -> Iterator[str]:
    allowed = {"dynamic": 1.5, INTEGER_ONLY: 3 if model == "mobilenet_v3_small" else 1}.get(entry.mode)
    if allowed is None:
        return
    ours, unquantized = made[entry], made[FLOAT]
    theirs = made.get(Entry(TENSORFLOW, entry.family, entry.mode == INTEGER_ONLY))
    if (loss := unquantized.top_1 - ours.top_1) > allowed + 1e-9:
        yield f"{loss:.1f} points below float, and the target is {allowed}"
    pace = theirs if entry.mode == "dynamic" else unquantized
    if pace and ours.latency_ms > TIMING_NOISE * pace.latency_ms:
        yield f"runs in {ours.latency_ms:.2f} ms, and the target is {pace.latency_ms:.2f}"
    if theirs and entry.mode == INTEGER_ONLY:
        if ours.megabytes > SIMILAR_SIZE * theirs.megabytes:
            yield f"{ours.megabytes / theirs.megabytes:.2f}x TensorFlow's size, and the target is {SIMILAR_SIZE}x"
        if 2 * ours.seconds > theirs.seconds:
            yield f"made {theirs.seconds / ours.seconds:.2f}x as fast as TensorFlow's, and the target is 2x"


def _text_misses(entry: Entry, made: Mapping[Entry, Figures]) -> Iterator[str]:
    if entry.mode not in ("dynamic", "weight-int4", "int8", FLOAT_TABLES.mode):
        return
    ours, rivals = made[entry], _rivals(entry, made)
    has_stand_in = entry == Entry(OURS, "weight-int4") and FLOAT_TABLES in made
    if not rivals and not has_stand_in:
        yield "no peer made a file to compare it with"
    for peer, theirs in rivals.items():
        if theirs.snr >= ours.snr:
            yield f"{ours.snr:.1f} dB, and {peer} has {theirs.snr:.1f}"
        elif ours.megabytes > SIMILAR_SIZE * theirs.megabytes:
            yield f"{ours.megabytes / theirs.megabytes:.2f}x the size of {peer}, and the target is {SIMILAR_SIZE}x"


def _rivals(entry: Entry, made: Mapping[Entry, Figures]) -> dict[Entry, Figures]:
    """Without data, ours must beat the data-free files of about its size. With data, all, however large."""
    largest = SIMILAR_SIZE * made[entry].megabytes
    return {
        peer: theirs
        for peer, theirs in made.items()
        if peer.tool != OURS
        and peer.family == entry.family
        and (entry.has_data or (not peer.has_data and theirs.megabytes <= largest))
    }
