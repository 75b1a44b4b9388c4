"""The quantization benchmark: `python -m benchmarks.quantize --images FOLDER`, from the root of the checkout."""

import hashlib
import json
import re
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import numpy as np
from tflc.converter.runtime.litert import LiteRtError

from .process import SCRIPTS, Command, ProcessError, build_if_missing, measure
from .quantizers import peers, tasks
from .quantizers.figures import (
    EDGE,
    ENTRIES,
    FLOAT,
    FLOAT_TABLES,
    GPTQ,
    OURS,
    TENSORFLOW,
    Entry,
    Figures,
    markdown_table,
    missed_targets,
)

MODELS = (*tasks.IMAGE_MODELS, *tasks.TEXT_MODELS)
FAMILIES = tuple(dict.fromkeys(entry.family for entry in ENTRIES if entry != FLOAT))


class Bench:
    """One model. Its folder keeps the peers' files and every file's score, under a digest of the data."""

    def __init__(self, folder: Path, task: tasks.Task, edge_python: Path | None) -> None:
        digest = hashlib.sha256()
        for array in (*task.calibration.values(), *task.test.values()):
            digest.update(array)
        self._saved_model = folder / "saved_model"
        self._folder = folder / f"quantized-{digest.hexdigest()[:8]}"
        self._folder.mkdir(exist_ok=True)
        self._task = task
        self._edge_python = edge_python or sys.executable
        self._calibration = self._folder / "calibration.npz"
        if not self._calibration.exists():
            np.savez(self._folder / "partial.npz", allow_pickle=False, **task.calibration)
            (self._folder / "partial.npz").replace(self._calibration)

    def run(self, entries: Sequence[Entry], remake_peers: bool) -> dict[Entry, Figures | str]:
        results: dict[Entry, Figures | str] = {}
        for entry in entries:
            click.echo(f"{self._saved_model.parent.name}: {entry}", err=True)
            seconds = self._make(entry, remake_peers)
            score = seconds if isinstance(seconds, str) else self._score(self._file(entry))
            if isinstance(score, str):
                click.echo(f"  failed: {score}", err=True)
                results[entry] = score
            else:
                results[entry] = Figures(self._file(entry).stat().st_size / 1e6, *score, 0, seconds)
        made = {entry: figures for entry, figures in results.items() if isinstance(figures, Figures)}
        latencies = tasks.median_latencies(list(map(self._file, made)), self._task)
        for (entry, figures), seconds in zip(made.items(), latencies, strict=True):
            results[entry] = figures._replace(latency_ms=1e3 * seconds)
        return results

    def _file(self, entry: Entry) -> Path:
        return self._folder / (re.sub(r"\W+", "-", str(entry)) + ".tflite")

    def _command(self, entry: Entry) -> Command:
        if entry.tool == OURS:
            flags = [] if entry == FLOAT else ["--quantize", *entry.mode.split()]
            if entry == FLOAT_TABLES:
                flags.append(f"{Path(peers.__file__).parent}/recipes/{self._saved_model.parent.name}.toml")
            data = ["--calibration", self._calibration] if entry.has_data else []
            return [SCRIPTS / "tflc", "convert", self._saved_model, "-o", self._file(entry), *flags, *data]
        python, model = sys.executable, self._saved_model
        if entry.tool == EDGE:  # it starts from TensorFlow's float file, whose making is not counted
            self._make(Entry(TENSORFLOW, "float"), remake_peers=False)
            python, model = self._edge_python, self._file(Entry(TENSORFLOW, "float"))
        return [python, peers.__file__, entry.tool, entry.mode, model, self._calibration, self._file(entry)]

    def _make(self, entry: Entry, remake_peers: bool) -> Any:
        """The seconds that it took, or why it failed."""
        record = self._file(entry).with_suffix(".json")
        return _remembered(record, lambda: measure(self._command(entry)).seconds, entry.tool == OURS or remake_peers)

    def _score(self, file: Path) -> Any:
        with file.open("rb") as stream:
            record = self._folder / f"score-{hashlib.file_digest(stream, 'sha256').hexdigest()[:16]}.json"
        return _remembered(record, lambda: tasks.score(tasks.logits_of(file, self._task), self._reference, self._task))

    @cached_property
    def _reference(self) -> np.ndarray:
        return tasks.logits_of(self._file(FLOAT), self._task)


def _remembered(record: Path, compute: Callable[[], Any], anew: bool = False) -> Any:
    """What `compute` gives or, if it fails, the last line of why."""
    if anew or not record.exists():
        try:
            outcome = compute()
        except (ProcessError, LiteRtError) as error:
            outcome = str(error).strip().splitlines()[-1]
        record.write_text(json.dumps(outcome))
    return json.loads(record.read_text())


@click.command(context_settings={"show_default": True}, epilog=f"Names: {', '.join(MODELS)}.")
@click.argument("names", nargs=-1, type=click.Choice(MODELS), metavar="[NAME]...")
@click.option(
    "--images",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="ImageNet images, 224 pixels square, each named by its class: 000.jpg to 999.jpg.",
)
@click.option(
    "--models",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/models",
    help="Where the models, files and scores are kept. A missing model is built.",
)
@click.option(
    "--edge-python",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The Python of an environment that has ai-edge-quantizer. Without it, that peer is left out.",
)
@click.option("--mode", "modes", multiple=True, type=click.Choice(FAMILIES), help="Only this mode; repeatable.")
@click.option("--gptq", is_flag=True, help="Add ai-edge-quantizer's GPTQ, which takes minutes on a text model.")
@click.option("--remake-peers", is_flag=True, help="Make and time the peers' files again.")
def main(
    names: tuple[str, ...],
    images: Path | None,
    models: Path,
    edge_python: Path | None,
    modes: tuple[str, ...],
    gptq: bool,
    remake_peers: bool,
) -> None:
    """Quantize trained models in every mode, beside TensorFlow's quantizer and ai-edge-quantizer.

    Prints a Markdown table for each model, and exits with 1 if a target is missed.
    """
    names = names or MODELS
    if images is None and set(names) & set(tasks.IMAGE_MODELS):
        raise click.UsageError("the image models need --images")
    entries = [entry for entry in ENTRIES if entry == FLOAT or entry.family in (modes or FAMILIES)]
    entries = [entry for entry in entries if (entry.tool != EDGE or edge_python) and (entry != GPTQ or gptq)]
    faults = []
    for name in names:
        build_if_missing(name, models / name)
        task = tasks.image_task(images) if images and name in tasks.IMAGE_MODELS else tasks.text_task(name)
        fitting = [entry for entry in entries if entry != FLOAT_TABLES or name in tasks.TEXT_MODELS]
        results = Bench(models / name, task, edge_python).run(fitting, remake_peers)
        click.echo(markdown_table(name, results) + "\n")
        faults += [f"{name}: {miss}" for miss in missed_targets(name, results, task.labels is not None)]
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
