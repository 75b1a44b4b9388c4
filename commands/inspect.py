"""`tflc inspect`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..options.looking import InspectFlags
from .common import reporting_errors, watching
from .flags import GroupedCommand, given, with_flags


@with_flags(InspectFlags)
@click.command(cls=GroupedCommand)
@click.argument("model", type=click.Path(path_type=Path))
def inspect(model: Path, **flags: Any) -> None:
    """Describe MODEL, and what converting it would give.

    MODEL is a .tflite file, or anything that `convert` reads.
    """
    with reporting_errors(bool(flags["json"])):
        options = InspectFlags.among(given(flags))
        from ..api import inspection, select

        with watching(quiet=options.json) as observer:
            report = None if options.report is None else Path(options.report)
            found = inspection.inspect(model, select(options), report, observer, options.devices)
    if options.json:
        from ..report.machine import show_result

        show_result(found._asdict())
    else:
        from ..report.inspection import as_text

        click.echo(as_text(found, every_op=options.verbose))
