"""`tflc convert`. Its flags are declared in `options`."""

from __future__ import annotations

import gc
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..converter.errors import UsageError
from ..options import CommandOptions, ConvertOptions
from ..options.keywords import over_config
from ..report import terminal
from .common import reporting_errors, watching
from .flags import GroupedCommand, given, with_flags

if TYPE_CHECKING:
    from ..api import Result


@with_flags(CommandOptions)
@click.command(cls=GroupedCommand, epilog="A flag with ... may be repeated. --no-NAME undoes a config file's NAME.")
@click.argument("model", required=False, metavar="MODEL", type=click.Path(path_type=Path))
def convert(**flags: Any) -> None:
    """Convert a model to TFLite or MLIR.

    MODEL is a SavedModel folder, a GraphDef, or a Keras, .tflite or .mlir file.
    """
    run_conversion(given(flags))


def run_conversion(flags: Mapping[str, Any]) -> None:
    """`flags` has the model, and the options that were given, by their Python names."""
    start = time.perf_counter()
    gc.disable()  # nothing that is imported or built from here on is garbage before the process ends
    with reporting_errors(bool(flags.get("json"))):
        values = over_config(flags)
    with reporting_errors(bool(values.get("json"))):
        command, options = CommandOptions.among(values), ConvertOptions.among(values)
        if values.get("model") is None or command.output is None:
            raise UsageError("give a model and an output: tflc convert MODEL -o OUT.tflite")
        from .. import api

        # Of -q and -v, the one on the command line wins over the config file's.
        is_quiet = command.quiet and not flags.get("verbose")
        is_verbose = command.verbose and not is_quiet
        with watching(is_quiet or command.json, is_verbose) as observer:
            result = api.convert(values["model"], Path(command.output), api.select(options), options, observer)
    elapsed = time.perf_counter() - start
    if command.timing:
        terminal.show_timings(result.timings)
    if command.json:
        from ..report.machine import show_result

        show_result(_summary(result._replace(notes=observer.notes), elapsed))
    elif not is_quiet:
        _show(result, elapsed, is_verbose)
    gc.freeze()  # or the interpreter would walk the whole graph on its way out


def _summary(result: Result, elapsed: float) -> dict[str, object]:
    timings = [{"stage": name, "seconds": round(seconds, 6)} for name, seconds in result.timings]
    found = {name: value for name, value in result._asdict().items() if name != "printed"}
    return found | {"timings": timings, "seconds": round(elapsed, 3)}


def _show(result: Result, elapsed: float, is_verbose: bool) -> None:
    for file in result.files_read if is_verbose else ():
        terminal.say(terminal.printable(str(file)), "read")
    for interface in result.interfaces:
        terminal.show_interface(*interface)
    terminal.show_ops(result.op_counts.most_common(), is_verbose)
    if result.placement:
        from ..report.placement import show_placement

        show_placement(result.placement)
    if result.fidelity:
        from ..report.fidelity import show_fidelity

        show_fidelity(result.fidelity, is_verbose)
    if result.verification:
        from ..report.findings import show_verification

        show_verification(result.verification)
    output = terminal.printable(str(result.output))
    terminal.say(f"{output}: {terminal.spell_size(result.size)} in {elapsed:.2f} s", "wrote", "green")
