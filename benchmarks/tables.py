"""Figures as Markdown."""

from collections.abc import Sequence


def markdown(heading: Sequence[str], *rows: Sequence[str]) -> str:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    lines = [heading, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
