"""Users' own passes: those in a Python file, and those that installed packages offer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from ..converter.errors import InternalError, TflcError, UsageError
from ..converter.ir import Module
from ..converter.ir.verifier import verify
from .context import Context
from .registry import PASSES, Pass, Step

ENTRY_POINT_GROUP = "tflc.passes"

_origins: dict[str, str] = {}  # of the passes that are not ours
_files: set[str] = set()  # the origins that `load_file` was given


def load_file(path: Path) -> list[str]:
    """Run a Python file, and return the names of the passes that it registers."""
    from runpy import run_path

    if not path.is_file():
        raise UsageError(f"--load-pass names {str(path)!r}, which is not a file; give a Python file")
    _files.add(str(path))
    names = _load(str(path), partial(run_path, str(path), run_name="tflc_user_pass"))
    if not names:
        raise UsageError(f"{str(path)!r} registers no pass; put @register(NAME) from tflc.rewriting above a function")
    return names


@contextmanager
def forgetting_files() -> Iterator[None]:
    """Passes that files bring within the block end with it, so that one job leaves nothing to the next."""
    passes, origins = dict(PASSES), dict(_origins)
    try:
        yield
    finally:
        for name in [name for name, origin in _origins.items() if origin in _files]:
            del _origins[name]
            PASSES.pop(name, None)
            if name in passes:
                PASSES[name], _origins[name] = passes[name], origins[name]


@cache
def load_installed() -> None:
    """Finding them takes a while, so it waits until a pass is asked for that we do not have."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINT_GROUP):
        _load(entry.value, entry.load)


def _load(origin: str, run: Callable[[], object]) -> list[str]:
    before = dict(PASSES)
    try:
        try:
            run()
        except Exception as fault:
            raise UsageError(f"cannot load the passes of {origin!r}: {_described(fault, origin)}") from fault
        added = {name: each for name, each in PASSES.items() if before.get(name) is not each}
        for name in added:
            if name in before and name not in _origins:
                raise UsageError(f"{origin!r} registers {name!r}, which is one of tflc's own passes; rename it")
            if name != name.lower() or not name.replace("-", "_").isidentifier():
                raise UsageError(f"{origin!r} registers {name!r}; name a pass in lower case, with hyphens")
    finally:
        PASSES.clear()
        PASSES.update(before)
    PASSES.update({name: _guarded(each) for name, each in added.items()})
    _origins.update(dict.fromkeys(added, origin))
    return list(added)


def _guarded(own: Pass) -> Pass:
    """A fault in a user's pass is no fault of ours, and must not reach the next pass or the output."""

    def run(module: Module, context: Context, **settings: object) -> None:
        try:
            Step(own, {name.replace("_", "-"): value for name, value in settings.items()}).run(module, context)
            verify(module)
        except Exception as fault:
            if isinstance(fault, TflcError) and not isinstance(fault, InternalError):
                raise
            raise TflcError(f"the pass {own.name} failed: {_described(fault, own.run.__code__.co_filename)}") from fault

    return own._replace(run=run)


def _described(fault: Exception, file: str) -> str:
    from traceback import extract_tb

    lines = [frame.lineno for frame in extract_tb(fault.__traceback__) if frame.filename == file]
    cause = fault if isinstance(fault, InternalError) else f"{type(fault).__name__}: {fault}"
    return f"{cause} (line {lines[-1]} of {Path(file).name})" if lines else str(cause)
