"""Writing files so that all are whole, or all as they were."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from .errors import OutputError


def check_writable(path: Path) -> None:
    """Refuse, before any work is done, a path that no file can take the place of."""
    with _naming(path):
        if path.is_dir():
            raise OutputError(f"cannot write {str(path)!r}: it is a folder")
        if path.exists() and not path.is_file():
            raise OutputError(f"cannot write {str(path)!r}: it is not a regular file; give a file's path")
        if not path.parent.is_dir():
            raise OutputError(f"cannot write {str(path)!r}: there is no folder {str(path.parent)!r}; create it first")
        if not os.access(folder := Path(os.path.realpath(path)).parent, os.W_OK | os.X_OK):
            raise OutputError(f"cannot write {str(path)!r}: the folder {str(folder)!r} is not writable; choose another")


def create_folder(path: Path) -> None:
    with _naming(path):
        path.mkdir(parents=True, exist_ok=True)


class Drafts:
    """Files that take the places of their paths when the block ends well, and vanish if not.

    The first one is moved last, so that a build which is killed in between does not take its target for done.
    """

    def __init__(self) -> None:
        self._targets: dict[Path, Path] = {}  # by draft
        self._finished: list[tuple[Path, Path]] = []  # each draft that is to stay, and its path as the user gave it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            for draft, path in reversed(self._finished) if failure is None else ():
                with _naming(path):
                    draft.replace(self._targets[draft])
        finally:
            for draft in self._targets:
                with suppress(OSError):
                    draft.unlink()

    @contextmanager
    def open(self, path: Path, *, is_scratch: bool = False) -> Iterator[BinaryIO]:
        """An empty file beside `path`, which can be read by its `name` until the end. Scratch vanishes in any case."""
        check_writable(path)
        target = Path(os.path.realpath(path))  # a link stays a link
        draft = target.with_name(f".tflc-{os.urandom(6).hex()}.tmp")
        self._targets[draft] = target  # before it exists, since a signal may come at any moment
        with _naming(path):
            old = target.stat() if target.exists() else None
            # What replaces a private file is never open to others, not even while it is written.
            initial = 0o666 if old is None else 0o600
            with open(draft, "x+b", opener=lambda name, flags: os.open(name, flags, initial)) as file:
                yield file
            if not is_scratch:
                if old is not None:
                    _copy_access(old, draft)
                self._finished.append((draft, path))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends well, and vanishes if not."""
    with Drafts() as drafts, drafts.open(path) as file:
        yield file


def _copy_access(old: os.stat_result, draft: Path) -> None:
    """As far as this user and this file system allow."""
    mode, new = old.st_mode & 0o777, draft.stat()
    if new.st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except OSError:  # the old group's rights are not for another group
            mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    with suppress(OSError):
        draft.chmod(mode)
        if new.st_uid != old.st_uid:
            os.chown(draft, old.st_uid, -1)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {str(path)!r}: {error.strerror or error}") from error
