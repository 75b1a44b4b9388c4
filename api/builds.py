"""What a build system needs of a conversion: budgets, outputs that spare its inputs, and a list of those inputs."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..converter.errors import CheckError, OutputError, UsageError
from ..options import Options

# Make has no way to escape these in every place where a depfile has a path.
_BEYOND_MAKE = re.compile(r"[\x00-\x1f;|]|\\$|\\[*?\[%=]|\(.*\)$")
# At the start of a path, Make would take these for a home folder, a library, a special target or a directive.
_MISREAD = re.compile(r"~|-l|\.[A-Z_]+$|(-?s?include|(un)?define|(un)?export|override|private|vpath|-?load)$")


def check_budgets(options: Options, size: int, arenas: Mapping[str, int]) -> None:
    """`arenas` has the bytes of activations by signature."""
    needs = [("the model takes", size, "--max-size", options.max_size)]
    needs += [(f"activations of {key} take", need, "--max-arena", options.max_arena) for key, need in arenas.items()]
    excesses = [
        f"{what} {need:,} bytes, {need - int(budget):,} over {flag} {int(budget):,}"
        for what, need, flag, budget in needs
        if budget is not None and need > int(budget)
    ]
    if excesses:
        advice = "shrink it" if options.quantize else "try --quantize"
        raise CheckError(f"{', and '.join(excesses)}; {advice}, or raise the budget")


def files_among(paths: Iterable[Path]) -> list[Path]:
    """Those that exist, once each. A folder among them brings its subfolders, whose times show an added file."""
    found = [path for path in dict.fromkeys(paths) if os.path.exists(path)]
    folders = [path for path in found if path.is_dir()]
    parents = dict.fromkeys(parent for each in {path.parent for path in found} for parent in (each, *each.parents))
    inner = sorted(parent for parent in parents if any(folder in parent.parents for folder in folders))
    return list(dict.fromkeys([*found, *inner]))


def check_apart(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """No output may be an input or another output, under any name."""
    taken = {_identity(path): "an input" for path in inputs}
    for output in outputs:
        if role := taken.get(_identity(output)):
            raise UsageError(f"the output {str(output)!r} is also {role}; give another path")
        taken[_identity(output)] = "another output"


def _identity(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def depfile_text(target: Path, inputs: Sequence[Path]) -> bytes:
    """As `cc -MD -MP` writes it: each input has an empty rule too, so that Make goes on when one is removed."""
    inputs = [path.absolute() if _MISREAD.match(path.as_posix()) else path for path in inputs]
    lines = [" \\\n  ".join([f"{_escaped(target, is_target=True)}:", *map(_escaped, inputs)])]
    lines += [f"{_escaped(path, is_target=True)}:" for path in inputs]
    return os.fsencode("\n\n".join(lines) + "\n")


def _escaped(path: Path, is_target: bool = False) -> str:
    text = path.as_posix()
    if found := _BEYOND_MAKE.search(text):
        raise OutputError(f"Make cannot read {found[0]!r} in the path {text!r}; rename it, or leave out --depfile")
    text = re.sub(r"(\\*)([ #:*?\[%])" if is_target else r"(\\*)([ #:*?\[])", r"\1\1\\\2", text)
    # A bare = would make the line an assignment, and & before the colon would group targets.
    return text.replace("$", "$$").replace("=", "$(strip =)") + " " * (is_target and text.endswith("&"))
