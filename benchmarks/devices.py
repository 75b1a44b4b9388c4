"""How much of each model the GPU delegate takes: `python -m benchmarks.devices`, after `benchmarks.convert`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import tflc

from .models import FAMILIES
from .tables import markdown

_WAYS = {"tflc": {}, "`--devices gpu`": {"devices": "gpu"}, "and `--batch-size 1`": {"devices": "gpu", "batch_size": 1}}


def _share(file: Path) -> str:
    placement = tflc.inspect(file, devices="gpu").placement
    assert placement is not None
    return f"{sum(each.device == 'gpu' for each in placement.partitions)} / {len(placement.fallbacks)}"


def _row(folder: Path) -> list[str]:
    row = [folder.name, _share(folder / "incumbent.tflite")]
    with TemporaryDirectory() as scratch:
        for options in _WAYS.values():
            row.append(_share(tflc.convert(folder / "saved_model", Path(scratch, "model.tflite"), **options).output))
    return row


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(FAMILIES)), metavar="[NAME]...")
@click.option("--models", type=click.Path(file_okay=False, path_type=Path), default="build/models")
def main(names: tuple[str, ...], models: Path) -> None:
    """Print the GPU partitions and the ops left on the CPU, by tflc's table of the delegate's limits."""
    click.echo(markdown(["Model", "`tflite_convert`", *_WAYS], *[_row(models / name) for name in names or FAMILIES]))


if __name__ == "__main__":
    main()
