"""`tflc passes` and `tflc ops`."""

from __future__ import annotations

from collections.abc import Sequence

import click

from .common import reporting_errors


@click.command()
def passes() -> None:
    """List the passes, their options, and the default pipeline."""
    from ..passes.pipelines import plan
    from ..passes.plugins import load_installed
    from ..passes.registry import PASSES, spell_setting

    with reporting_errors():
        load_installed()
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


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--markdown", is_flag=True, help="Print the manual's page on ops.")
def ops(names: Sequence[str], markdown: bool) -> None:
    """List the TensorFlow ops that convert and the builtins that they become, with their limits.

    A NAME is that of an op or a builtin, and may hold wildcards.
    """
    from ..passes.kernel_limits.ranks import can_fit_rank
    from ..report.ops import as_markdown, as_text, tables

    with reporting_errors():
        found = tables(names, can_fit_rank)
    click.echo(as_markdown(found) if markdown else as_text(found), nl=False)
