"""`tflc convert`."""

from __future__ import annotations

import gc
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..converter.errors import UsageError
from ..report import terminal
from .common import reporting_errors, watching

if TYPE_CHECKING:
    from ..converter.formats.tensorflow import InputTensor

_MAX_SIZE = 2**31 - 1


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "-o", "--output", required=True, type=click.Path(path_type=Path), metavar="OUT", help="A .tflite or .mlir file."
)
@click.option(
    "--signature",
    "signatures",
    multiple=True,
    metavar="KEY",
    help="Convert this signature; repeatable.  [default: every distinct one]",
)
@click.option("--tags", metavar="A,B", help="The tag set to read.  [default: the only one, else serve]")
@click.option(
    "--input-tensor",
    "inputs",
    multiple=True,
    metavar="NAME[=1,224,224,3]",
    help="Start at a signature key or tensor, and set its shape (? is unknown, NAME= a scalar); repeatable.",
)
@click.option(
    "--output-tensor",
    "outputs",
    multiple=True,
    metavar="NAME",
    help="End the graph at a signature key or tensor; repeatable.",
)
@click.option(
    "--checkpoint",
    type=click.Path(path_type=Path),
    metavar="PREFIX",
    help="The variables of an unfrozen GraphDef or a .meta file.",
)
@click.option("--allow-python-code", is_flag=True, help="Load a Keras file even if that runs code stored in it.")
@click.option(
    "--quantize",
    type=click.Choice(["float16", "dynamic"], case_sensitive=False),
    help="Store weights as float16, or as int8.",
)
@click.option("--float64-as-float32", is_flag=True, help="Compute float64 in float32, since LiteRT cannot do better.")
@click.option("--channels-last-io", is_flag=True, help="Take and give channels-first tensors with channels last.")
@click.option("--allow-flex", is_flag=True, help="Write TensorFlow ops that builtins cannot express as Flex ops.")
@click.option("--allow-custom-ops", is_flag=True, help="Write ops that TensorFlow does not define as custom ops.")
@click.option("--passes", metavar="'A,B{OPTION=1}'", help="Run these passes instead of the default pipeline.")
@click.option("--skip-pass", "skip_passes", multiple=True, metavar="NAME", help="Leave a pass out; repeatable.")
@click.option(
    "--print-after",
    multiple=True,
    metavar="NAME",
    help="Print the model as MLIR after a pass, or after `all`; repeatable.",
)
@click.option("--timing", is_flag=True, help="Show how long each pass took.")
def convert(
    model: Path,
    output: Path,
    signatures: Sequence[str],
    tags: str | None,
    inputs: Sequence[str],
    outputs: Sequence[str],
    checkpoint: Path | None,
    allow_python_code: bool,
    timing: bool,
    **options: object,
) -> None:
    """Convert MODEL: a SavedModel folder, a GraphDef or a Keras file."""
    start = time.perf_counter()
    gc.disable()  # nothing that is imported or built from here on is garbage before the process ends
    from .. import api
    from ..converter.formats.tensorflow import Selection

    with reporting_errors(), watching() as observer:
        selection = Selection(
            signatures=signatures,
            tags=None if tags is None else [tag.strip() for tag in tags.split(",") if tag.strip()],
            inputs=[_parse_input(text) for text in inputs],
            outputs=[name.strip() for name in outputs],
            checkpoint=checkpoint,
            allow_python_code=allow_python_code,
        )
        result = api.convert(model, output, selection, api.Options(**options), observer)  # pyright: ignore[reportArgumentType]
    if timing:
        terminal.show_timings(result.timings)
    for interface in result.interfaces:
        terminal.show_interface(*interface)
    terminal.show_ops(result.op_counts.most_common())
    elapsed = time.perf_counter() - start
    terminal.say(
        f"{terminal.printable(str(output))}: {terminal.spell_size(result.size)} in {elapsed:.2f} s", "wrote", "green"
    )
    gc.freeze()  # or the interpreter would walk the whole graph on its way out


def _parse_input(text: str) -> InputTensor:
    from ..converter.formats.tensorflow import InputTensor
    from ..converter.ir import UNKNOWN, ShapeAttr

    name, has_shape, shape = (part.strip() for part in text.partition("="))
    shape = shape.strip("[]()").strip().removesuffix(",")
    sizes = [size.strip().lower() for size in shape.split(",")] if shape else []
    if not name or not all(re.fullmatch(r"\?|-1|none|[0-9]{1,10}", size) for size in sizes):
        raise UsageError(f"cannot read --input-tensor {text!r}; write NAME=1,224,224,3, with ? for an unknown size")
    dims = tuple(int(size) if size.isdigit() else UNKNOWN for size in sizes)
    if any(isinstance(dim, int) and dim > _MAX_SIZE for dim in dims):
        raise UsageError(f"--input-tensor {text!r} has a size above {_MAX_SIZE}, which TFLite cannot store")
    return InputTensor(name, ShapeAttr(dims) if has_shape else None)
