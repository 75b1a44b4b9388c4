"""`tflc.convert` beside `TFLiteConverter`, in one warm process: `python -m benchmarks.api`."""

import contextlib
import io
import sys
import time
from collections.abc import Callable
from pathlib import Path

import click
import tensorflow as tf
import tflc
from tflc.converter.process import claimed, without_native_logs

from .models import FAMILIES
from .process import build_if_missing
from .results import Pair, pair_columns
from .tables import markdown

MIN_SPEED_UP = 3
DEFAULT_MODELS = ("mobilenet_v2", "efficientnet_b0", "resnet50", "distilbert")


def seconds_of(job: Callable[[Path], object], folder: Path) -> float:
    with claimed(), without_native_logs(), contextlib.redirect_stdout(io.StringIO()):
        start = time.perf_counter()
        job(folder)
        return time.perf_counter() - start


def ours(folder: Path) -> None:
    tflc.convert(folder / "saved_model", folder / "tflc.tflite")


def theirs(folder: Path) -> None:
    content = tf.lite.TFLiteConverter.from_saved_model(str(folder / "saved_model")).convert()
    (folder / "incumbent.tflite").write_bytes(content)


def timed(name: str, models: Path) -> Pair:
    build_if_missing(name, models / name)
    return Pair(*(seconds_of(job, models / name) for job in (ours, theirs)))


@click.command(context_settings={"show_default": True}, epilog=f"Names: {', '.join(FAMILIES)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(FAMILIES)), metavar="[NAME]...")
@click.option("--models", type=click.Path(file_okay=False, path_type=Path), default="build/models", help="For models.")
def main(names: tuple[str, ...], models: Path) -> None:
    """Time both Python interfaces from a SavedModel to a file. Exits with 1 if the target is missed."""
    timed("perceptron", models)  # warms both
    pairs = {name: timed(name, models) for name in names or DEFAULT_MODELS}
    columns = [["model", *pairs, "geometric mean"], *pair_columns("seconds", "faster", 2, list(pairs.values()))]
    click.echo("Each pair is tflc.convert / TFLiteConverter.\n\n" + markdown(*zip(*columns, strict=True)))
    if slow := [name for name, pair in pairs.items() if pair.gain < MIN_SPEED_UP]:
        sys.exit(f"under {MIN_SPEED_UP}x as fast on {', '.join(slow)}")


if __name__ == "__main__":
    main()
