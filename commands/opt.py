"""`tflc opt`. Its flags are declared in `options.opt`, but for the passes, each of which is a flag too."""

from __future__ import annotations

import sys
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from ..converter.errors import OutputError, UsageError
from ..options.opt import OptOptions
from ..report import terminal
from .common import reporting_errors, watching
from .flags import GroupedCommand, given, with_flags

_SWITCHES = {"true": "--", "1": "--", "false": "--no-", "0": "--no-"}


class _OptCommand(GroupedCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Read flags as LLVM's tools do, and turn each that names a pass into a pipeline, so that the order holds."""
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        known = {name: option for option in options for name in (*option.opts, *option.secondary_opts)}
        words, plain = iter(args), []
        for word in words:
            typed, equals, value = word.partition("=")
            name = typed.lstrip("-").lower()
            flag = f"-{name}" if len(name) == 1 else f"--{name}"
            if word == "--":
                plain += word, *words
            elif word == "-" or not word.startswith("-"):
                plain.append(word)
            elif flag not in known and name.startswith("mlir-"):
                raise click.NoSuchOption(flag, possibilities=get_close_matches(flag, known), ctx=ctx)
            elif flag not in known:
                plain += "--pass-pipeline", f"{name}{{{value}}}"
            elif not known[flag].is_flag:
                plain += flag, *([value] if equals else [each for each in [next(words, None)] if each is not None])
            elif equals and value.lower() in _SWITCHES and known[flag].secondary_opts:
                plain.append(_SWITCHES[value.lower()] + name)
            else:
                plain.append(flag + equals + value)
        return super().parse_args(ctx, plain)


@with_flags(OptOptions)
@click.command(
    cls=_OptCommand,
    options_metavar="[--PASS[='OPTION=VALUE ...']]... [OPTIONS]",
    epilog="`tflc passes` lists the passes. A long flag may have one hyphen, as in tf-opt.",
)
@click.argument("source", default="-", metavar="[IN|-]")
def opt(source: str, **flags: Any) -> None:
    """Run passes on MLIR text, or on any model that `convert` reads.

    Passes run in the order given. Text is read from standard input and written to standard output by default.
    """
    with reporting_errors(), watching() as observer:
        options = OptOptions(**given(flags))
        if source == "-" and sys.stdin.isatty():
            raise UsageError("give a file, or pipe MLIR text in: tflc opt model.mlir --canonicalize")
        from ..api.opt import optimize

        output = sys.stdout.buffer if options.output in (None, "-") else Path(options.output)
        try:
            timings = optimize(sys.stdin.buffer.read() if source == "-" else Path(source), output, options, observer)
        except OutputError as error:  # click ends quietly if the reader has gone, as after `| head`
            raise error.__cause__ if isinstance(error.__cause__, BrokenPipeError) else error from None
    if options.mlir_timing:
        terminal.show_timings(timings)
