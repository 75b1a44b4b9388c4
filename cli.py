"""The `tflc` command: flags in, exit codes out. What it needs is imported on use, so that help is instant."""

from __future__ import annotations

import gc
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .converter.errors import InternalError, TflcError, UsageError
from .report import terminal

if TYPE_CHECKING:
    from .api import Observer
    from .converter.formats.tensorflow import InputTensor

_MAX_SIZE = 2**31 - 1


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="tflc", message="%(prog)s %(version)s")
def main() -> None:
    """Convert TensorFlow models to TFLite and MLIR."""


@main.command()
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
    from . import api
    from .converter.formats.tensorflow import Selection

    with _reporting_errors(), _watching() as observer:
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


@main.command()
def passes() -> None:
    """List the passes, their options, and the default pipeline."""
    from .passes.pipelines import plan
    from .passes.registry import PASSES, spell_setting

    pipeline = plan()
    order = {step.pass_.name: None for step in pipeline} | dict.fromkeys(sorted(PASSES))
    formatter = click.HelpFormatter(max_width=120)
    with formatter.section("Passes"):
        rows = []
        for pass_ in map(PASSES.__getitem__, order):
            rows.append((pass_.name, pass_.summary))
            for name, option in pass_.options.items():
                choices = f" ({', '.join(option.choices)})" if option.choices else ""
                rows.append((f"  {name}={spell_setting(option.default)}", option.help + choices))
        formatter.write_dl(rows)
    with formatter.section("Default pipeline"):
        formatter.write(f"  {','.join(map(str, pipeline))}\n")
    click.echo(formatter.getvalue(), nl=False)


@main.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--markdown", is_flag=True, help="Print the manual's page on ops.")
def ops(names: Sequence[str], markdown: bool) -> None:
    """List the TensorFlow ops that convert and the builtins that they become, with their limits.

    A NAME is that of an op or a builtin, and may hold wildcards.
    """
    from .passes.kernel_limits.ranks import can_fit_rank
    from .report.ops import as_markdown, as_text, tables

    with _reporting_errors():
        found = tables(names, can_fit_rank)
    click.echo(as_markdown(found) if markdown else as_text(found), nl=False)


def _parse_input(text: str) -> InputTensor:
    from .converter.formats.tensorflow import InputTensor
    from .converter.ir import UNKNOWN, ShapeAttr

    name, has_shape, shape = (part.strip() for part in text.partition("="))
    shape = shape.strip("[]()").strip().removesuffix(",")
    sizes = [size.strip().lower() for size in shape.split(",")] if shape else []
    if not name or not all(re.fullmatch(r"\?|-1|none|[0-9]{1,10}", size) for size in sizes):
        raise UsageError(f"cannot read --input-tensor {text!r}; write NAME=1,224,224,3, with ? for an unknown size")
    dims = tuple(int(size) if size.isdigit() else UNKNOWN for size in sizes)
    if any(isinstance(dim, int) and dim > _MAX_SIZE for dim in dims):
        raise UsageError(f"--input-tensor {text!r} has a size above {_MAX_SIZE}, which TFLite cannot store")
    return InputTensor(name, ShapeAttr(dims) if has_shape else None)


@contextmanager
def _reporting_errors() -> Iterator[None]:
    try:
        yield
    except TflcError as error:
        if os.environ.get("TFLC_TRACEBACK"):
            raise
        hint = "; set TFLC_TRACEBACK=1 to see where" if isinstance(error, InternalError) else ""
        terminal.say(f"{error}{hint}", "error:", "red")
        sys.exit(2 if isinstance(error, UsageError) else 1)


@contextmanager
def _watching() -> Iterator[Observer]:
    from .api import Observer

    bar = terminal.ProgressBar()

    class TerminalObserver(Observer):
        def stage_began(self, name: str) -> None:
            bar.begin(name)

        def bytes_written(self, done: int, total: int) -> None:
            bar.advance(done, total)

        def note(self, text: str) -> None:
            bar.clear()
            terminal.say(text, "note:", "yellow")

        def module_after(self, name: str, text: str) -> None:
            bar.clear()
            click.echo(f"// ----- after {name} -----\n{text}", err=True)

    try:
        yield TerminalObserver()
    finally:
        bar.clear()
