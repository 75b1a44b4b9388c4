"""`tflc tflite-convert`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

import click

from ..converter.output import create_folder
from ..report import terminal
from .common import reporting_errors
from .convert import run_conversion
from .flags import spell_flags


@click.command("tflite-convert", add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def tflite_convert(arguments: Sequence[str]) -> None:
    """Convert with the flags of TensorFlow's tflite_convert."""
    from ..options.tflite_convert import translate

    with reporting_errors():
        translation = translate(arguments)
        if report := translation.flags.get("report"):
            create_folder(report.parent)  # as tflite_convert does
    for notice in translation.notices:
        terminal.say(notice, "note:", "yellow")
    terminal.say(terminal.printable(shlex.join(["tflc", "convert", *spell_flags(translation.flags)])), "same as")
    run_conversion(translation.flags)
