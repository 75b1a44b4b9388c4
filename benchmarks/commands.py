"""Every command, format and data-free mode, as whole processes: `python -m benchmarks.commands`."""

import sys
from pathlib import Path

import click

from .models import FAMILIES
from .process import SCRIPTS, Command, build_if_missing, median_costs
from .tables import markdown

MAX_HELP_SECONDS = 0.1
DEFAULT_MODELS = ("perceptron", "mobilenet_v2", "resnet50", "distilbert")

# A later job may read what an earlier one wrote. MODEL is the SavedModel, and the other files are in a scratch folder.
JOBS = (
    "convert MODEL -o m.tflite",
    "tflite-convert --saved_model_dir MODEL --output_file out.tflite",
    *(
        f"convert MODEL -o out.tflite --quantize {mode}"
        for mode in ("float16", "dynamic", "weight-int8", "weight-int4")
    ),
    "convert MODEL -o out.tflite --report out.html",
    "convert MODEL -o out.cc",
    "convert MODEL -o m.pb",
    "convert MODEL -o m.mlir",
    "convert m.pb -o out.tflite",
    "convert m.mlir -o out.tflite",
    "convert m.tflite -o out.tflite",
    "opt m.mlir --canonicalize --cse -o out.mlir",
    "inspect MODEL",
    "inspect m.tflite",
    "verify m.tflite out.tflite",
    "verify MODEL m.tflite",
)


def command(job: str, folder: Path) -> Command:
    paths = {word: folder / "scratch" / word for word in job.split() if "." in word} | {"MODEL": folder / "saved_model"}
    return [SCRIPTS / "tflc", *(paths.get(word, word) for word in job.split())]


def costs_on(name: str, folder: Path, runs: int) -> list[str]:
    build_if_missing(name, folder)
    scratch = folder / "scratch"
    scratch.mkdir(exist_ok=True)
    incumbent = [SCRIPTS / "tflite_convert", "--saved_model_dir", folder / "saved_model"]
    commands = [[*incumbent, "--output_file", scratch / "incumbent.tflite"], *(command(job, folder) for job in JOBS)]
    costs = median_costs(commands, runs)
    for file in scratch.iterdir():
        file.unlink()
    return [f"{cost.seconds:.2f} s, {cost.peak_bytes / 1e6:.0f} MB" for cost in costs]


@click.command(context_settings={"show_default": True}, epilog=f"Names: {', '.join(FAMILIES)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(FAMILIES)), metavar="[NAME]...")
@click.option("--models", type=click.Path(file_okay=False, path_type=Path), default="build/models", help="For models.")
@click.option("--runs", type=click.IntRange(min=1), default=1, help="Timed runs of each command, after one untimed.")
def main(names: tuple[str, ...], models: Path, runs: int) -> None:
    """Time each way to call tflc, with `tflite_convert` for scale. Exits with 1 if help is slow."""
    names = names or DEFAULT_MODELS
    columns = [["`tflite_convert`", *(f"`{job}`" for job in JOBS)]]
    columns += [costs_on(name, models / name, runs) for name in names]
    click.echo(markdown(["command", *names], *zip(*columns, strict=True)))
    [(seconds, _)] = median_costs([[SCRIPTS / "tflc", "--help"]], runs=11)
    click.echo(f"\n`tflc --help`: {seconds:.3f} s")
    if seconds > MAX_HELP_SECONDS:
        sys.exit(f"the target for help is {MAX_HELP_SECONDS} s")


if __name__ == "__main__":
    main()
