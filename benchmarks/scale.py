"""How time and memory grow with a model: `python -m benchmarks.scale`, from the root of the checkout."""

import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from . import graphs, litert
from .models import LARGE
from .process import SCRIPTS, Cost, build_if_missing, measure
from .results import MAX_ERROR
from .tables import markdown

OP_COUNTS = (2_500, 25_000, 250_000)
MAX_GROWTH = 11  # of time, for ten times the ops
BASE_BYTES = 150e6
MATRIX_BYTES = 4 * 4096**2
DATA_FREE_MODES = ("float16", "dynamic", "weight-int8", "weight-int4")


def convert(model: Path, output: Path, *flags: str) -> Cost:
    output.unlink(missing_ok=True)
    return measure([SCRIPTS / "tflc", "convert", model, "-o", output, *flags])


def many_ops(models: Path) -> Iterator[str]:
    rows, model, output = [], models / "graph.pb", models / "graph.tflite"
    for kind in graphs.KINDS:
        costs = []
        for count in OP_COUNTS:
            model.write_bytes(graphs.graph_bytes(kind, count))
            costs.append(convert(model, output))
        rows.append([kind, *(f"{cost.seconds:.2f} s, {cost.peak_bytes / 1e6:.0f} MB" for cost in costs)])
        growth = max(large.seconds / small.seconds for small, large in itertools.pairwise(costs))
        if growth > MAX_GROWTH:
            yield f"{kind}: {growth:.1f}x the time for ten times the ops, and the target is {MAX_GROWTH}x"
    click.echo(markdown(["graph", *(f"{count:,} ops" for count in OP_COUNTS)], *rows) + "\n")


def many_weights(models: Path) -> Iterator[str]:
    rows = []
    for name in LARGE:
        folder = models / name
        build_if_missing(name, folder)
        source, floats, scratch = folder / "saved_model", folder / "tflc.tflite", folder / "scratch.tflite"
        flat = BASE_BYTES + 3 * MATRIX_BYTES
        jobs = [("float32", source, floats, [], flat), (".tflite to .tflite", floats, scratch, [], flat)]
        jobs += [(mode, source, scratch, ["--quantize", mode], flat) for mode in DATA_FREE_MODES]
        if (weights := MATRIX_BYTES * int(name.removeprefix("matrices_"))) < 2**31:
            frozen = folder / "frozen.pb"
            jobs += [
                ("to a frozen GraphDef", source, frozen, [], BASE_BYTES + 3 * weights),
                ("from that GraphDef", frozen, scratch, [], BASE_BYTES + 3 * weights),
            ]
        for job, model, output, flags, budget in jobs:
            seconds, peak = convert(model, output, *flags)
            sizes = (f"{size / 1e6:.0f}" for size in (output.stat().st_size, peak, budget))
            rows.append([name, job, f"{seconds:.2f}", *sizes])
            if peak > budget:
                yield f"{name}, {job}: {peak / 1e6:.0f} MB, and the target is {budget / 1e6:.0f}"
            is_float = output.suffix == ".tflite" and not flags
            if is_float and (error := litert.worst_error(output, *litert.read_answer(folder / "io.npz"))) > MAX_ERROR:
                yield f"{name}, {job}: off by {error:.1e} of the largest output"
    click.echo(markdown(["model", "conversion", "seconds", "output MB", "peak MB", "target MB"], *rows))


PARTS = {"ops": many_ops, "weights": many_weights}


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--models", type=click.Path(file_okay=False, path_type=Path), default="build/models", help="For models.")
def main(parts: tuple[str, ...], models: Path) -> None:
    """Convert graphs of up to 250,000 ops, and models of up to 2.5 GB. Exits with 1 if a target is missed."""
    models.mkdir(parents=True, exist_ok=True)
    faults = [fault for part in parts or PARTS for fault in PARTS[part](models)]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
