"""`tflc verify`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..options.looking import VerifyFlags
from .common import reporting_errors, watching
from .flags import GroupedCommand, given, with_flags


@with_flags(VerifyFlags)
@click.command(cls=GroupedCommand, epilog="Exits with 3 if they differ. This runs both models: trust them as programs.")
@click.argument("source", type=click.Path(path_type=Path))
@click.argument("converted", metavar="OUT.tflite", type=click.Path(path_type=Path))
def verify(source: Path, converted: Path, **flags: Any) -> None:
    """Check that OUT.tflite computes what SOURCE does.

    SOURCE is a TensorFlow or Keras model, which TensorFlow runs, or another .tflite file.
    """
    with reporting_errors(bool(flags["json"])):
        options = VerifyFlags.among(given(flags))
        from ..api import verification
        from ..report import findings, machine

        is_shown = not (options.quiet or options.json)
        try:
            with watching(quiet=not is_shown) as observer:
                result = verification.verify(source, converted, options, observer)
        except verification.MismatchError as mismatch:
            if is_shown:
                findings.show_verification(mismatch.verification)
            raise
    if options.json:
        machine.show_result({"verification": result, "notes": observer.notes})
    elif is_shown:
        findings.show_verification(result)
