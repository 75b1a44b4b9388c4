"""Declared options as click's flags, and help in groups."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import click
from click.core import ParameterSource
from click.shell_completion import CompletionItem

from ..converter.errors import UsageError
from ..options import GROUPS, MESSAGES, CommandOptions
from ..options.declaring import FilePath, Option, OptionSet, declared

_Command = TypeVar("_Command", bound=click.Command)
_RESET = "_no_"  # before the name of a negation; no option begins so
_METAVARS = {FilePath: "FILE", int: "N", float: "X"}


class _Flag(click.Option):
    """Hands on its text as it is: the option checks it, as it does a value from anywhere else."""

    def __init__(self, option: Option) -> None:
        self.option = option
        is_switch = option.kind is bool
        spelling = f"{option.spelling}/--no-{option.spelling[2:]}" if is_switch else option.spelling
        super().__init__([option.name, spelling, *filter(None, [option.flag.short])], multiple=option.is_repeatable)

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        option, flag = self.option, self.option.flag
        spelling = self.secondary_opts[0] if option.default is True else option.spelling
        usage = f"{flag.short}, {spelling}" if flag.short else spelling
        if option.kind is not bool:
            usage += f" {flag.metavar or '|'.join(map(str, option.choices)) or _METAVARS.get(option.kind, 'TEXT')}"
        has_default = option.default not in (None, ()) and option.kind is not bool
        return usage + "..." * option.is_repeatable, flag.help + f"  [default: {option.default}]" * has_default

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        if self.option.kind is FilePath:
            return [CompletionItem(incomplete, type="file")]
        return [CompletionItem(text) for text in map(str, self.option.choices) if text.startswith(incomplete)]


class GroupedCommand(click.Command):
    """Lists its flags under headings, and with `--json` reports a bad command line as it does any error."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        as_json = "--json" in args
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if as_json:
                from ..report.machine import show_error

                show_error(UsageError.kind, error.format_message(), UsageError.exit_code)
            raise

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {heading: [] for heading in ("Options", *GROUPS)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                other = MESSAGES if "--help" in parameter.opts and groups[MESSAGES] else "Options"
                heading = parameter.option.flag.group if isinstance(parameter, _Flag) else other
                groups.setdefault(heading, []).append(record)
        for heading, records in groups.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=28)


def with_flags(holder: type[OptionSet]) -> Callable[[_Command], _Command]:
    """Give a command a flag for each field. It goes above `click.command`, and the function takes `**flags`."""

    def add(command: _Command) -> _Command:
        command.params += _parameters(declared(holder))
        return command

    return add


def _parameters(options: dict[str, Option]) -> Iterator[click.Option]:
    for option in sorted(options.values(), key=lambda option: option.flag.short != "-o"):
        yield _Flag(option)
        if "config" in options and option.kind is not bool and option.name != "config":
            yield click.Option([_RESET + option.name, f"--no-{option.spelling[2:]}"], is_flag=True, hidden=True)


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """Those that are on the command line. `--no-NAME` gives None, which stands for the default."""
    source = click.get_current_context().get_parameter_source
    typed = {name: value for name, value in flags.items() if source(name) is ParameterSource.COMMANDLINE}
    # Click hands them on in the order typed, so the later of a flag and its negation wins.
    return {name.removeprefix(_RESET): None if name.startswith(_RESET) else value for name, value in typed.items()}


def spell_flags(values: dict[str, Any]) -> Iterator[str]:
    """The arguments of `tflc convert` that give these values."""
    options = declared(CommandOptions)
    for name, value in values.items():
        if name not in options:
            yield str(value)
        elif value is True:
            yield options[name].spelling
        else:
            for each in value if options[name].is_repeatable else [value]:
                yield from (options[name].flag.short or options[name].spelling, str(each))
