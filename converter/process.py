"""Settings of the whole process, which a job changes for a while only if no one else's thread could notice."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STDERR = 2
_is_claimed = False


@contextmanager
def claimed() -> Iterator[None]:
    """For the command, whose threads are all ours."""
    global _is_claimed
    before, _is_claimed = _is_claimed, True
    try:
        yield
    finally:
        _is_claimed = before


def is_ours() -> bool:
    return _is_claimed or threading.active_count() == 1


@contextmanager
def without_native_logs() -> Iterator[None]:
    """LiteRT and TensorFlow's C++ half write straight to the error descriptor, and no setting stops all of it."""
    if not is_ours() or sys.__stderr__ is None:
        yield
        return
    sys.stderr.flush()
    saved = os.dup(_STDERR)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, _STDERR)
        os.close(saved)
