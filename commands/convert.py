"""`tflc convert`. Its flags are declared in `options`."""

from __future__ import annotations

import gc
import time
from pathlib import Path
from typing import Any

import click

from ..converter.errors import UsageError
from ..options import CommandOptions, ConvertOptions
from ..options.keywords import over_config
from ..report import terminal
from .common import reporting_errors, watching
from .flags import GroupedCommand, given, with_flags


@with_flags(CommandOptions)
@click.command(cls=GroupedCommand, epilog="A flag with ... may be repeated. --no-NAME undoes a config file's NAME.")
@click.argument("model", required=False, metavar="MODEL", type=click.Path(path_type=Path))
def convert(**flags: Any) -> None:
    """Convert MODEL: a SavedModel folder, a GraphDef or a Keras file."""
    start = time.perf_counter()
    gc.disable()  # nothing that is imported or built from here on is garbage before the process ends
    from .. import api

    with reporting_errors(), watching() as observer:
        values = over_config(given(flags))
        command, options = CommandOptions.among(values), ConvertOptions.among(values)
        if values.get("model") is None or command.output is None:
            raise UsageError("give a model and an output: tflc convert MODEL -o OUT.tflite")
        result = api.convert(values["model"], Path(command.output), api.select(options), options, observer)
    if command.timing:
        terminal.show_timings(result.timings)
    for interface in result.interfaces:
        terminal.show_interface(*interface)
    terminal.show_ops(result.op_counts.most_common())
    elapsed = time.perf_counter() - start
    output = terminal.printable(str(result.output))
    terminal.say(f"{output}: {terminal.spell_size(result.size)} in {elapsed:.2f} s", "wrote", "green")
    gc.freeze()  # or the interpreter would walk the whole graph on its way out
