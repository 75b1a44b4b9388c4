"""The benchmark command: `python -m benchmarks.convert`, from the root of the checkout."""

import sys
from pathlib import Path

import click

from . import litert
from .models import FAMILIES
from .process import SCRIPTS, ProcessError, build_if_missing, median_costs
from .results import Pair, Result, markdown_table, missed_overall


def benchmark(name: str, folder: Path, runs: int, latency: bool) -> Result:
    saved_model, answer = folder / "saved_model", folder / "io.npz"
    build_if_missing(name, folder)
    click.echo(f"{name}: converting", err=True)
    files = our_file, their_file = folder / "tflc.tflite", folder / "incumbent.tflite"
    commands = [
        [SCRIPTS / "tflc", "convert", saved_model, "-o", our_file],
        [SCRIPTS / "tflite_convert", "--saved_model_dir", saved_model, "--output_file", their_file],
    ]
    costs = median_costs(commands, runs)

    inputs, expected = litert.read_answer(answer)
    return Result(
        model=name,
        seconds=Pair(*(cost.seconds for cost in costs)),
        megabytes=Pair(*(cost.peak_bytes / 1e6 for cost in costs)),
        ops=Pair(*map(litert.count_ops, files)),
        error=litert.worst_error(our_file, inputs, expected),
        latency_ms=Pair(*(1e3 * seconds for seconds in litert.median_latencies(files, inputs))) if latency else None,
    )


@click.command(context_settings={"show_default": True}, epilog=f"Names: {', '.join(FAMILIES)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(FAMILIES)), metavar="[NAME]...")
@click.option(
    "--models",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/models",
    help="Where the models and both converted files are kept. A missing model is built.",
)
@click.option("--runs", type=click.IntRange(min=1), default=3, help="Timed runs of each converter, after one untimed.")
@click.option("--latency", is_flag=True, help="Also time both converted files in LiteRT.")
def main(names: tuple[str, ...], models: Path, runs: int, latency: bool) -> None:
    """Time `tflc convert` beside TensorFlow's `tflite_convert`, on the named models or on all.

    Prints a Markdown table, and exits with 1 if a model fails or misses a target.
    """
    results, faults = [], []
    for name in names or FAMILIES:
        try:
            result = benchmark(name, models / name, runs, latency)
        except (ProcessError, RuntimeError, ValueError) as error:  # LiteRT raises the last two.
            faults.append(f"{name}: {error}")
        else:
            results.append(result)
            faults += [f"{name}: {miss}" for miss in result.missed_targets()]
    if results:
        click.echo(markdown_table(results))
    if results and not names:
        faults += missed_overall(results)
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
