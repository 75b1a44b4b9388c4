"""Tensor data and text as the bytes that files hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from ..errors import InternalError
from ..ir import Array, Constant

Progress: TypeAlias = Callable[[int, int], None]
"""Takes the bytes of weights written so far, and their total."""

_SLAB_BYTES = 1 << 19
_MIN_SLAB_ROWS = 16  # of a transposed matrix: enough to use the whole of each cache line that is read
_MAX_SLAB_BYTES = 1 << 25


def encoded(text: str | bytes) -> bytes:
    """TensorFlow's strings are any bytes; those that are not UTF-8 travel through a `str` as surrogates."""
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")


def checked_load(constant: Constant) -> Array:
    """The data. A deferred constant declared its type long before, and the rest of the file relies on that."""
    array = np.asarray(constant.load())
    if array.shape != constant.shape or array.dtype != constant.dtype.numpy:
        raise InternalError(f"a constant of {constant.dtype}{constant.shape} holds {array.dtype}{array.shape}")
    return array


def row_major_slabs(array: Array) -> Iterator[memoryview]:
    """The bytes of a numeric array, a slab at a time, so that a transposed view is never copied whole."""
    array = array.reshape(-1) if array.flags.c_contiguous else array
    step = max(_MIN_SLAB_ROWS, _SLAB_BYTES * len(array) // max(array.nbytes, 1))
    for start in range(0, len(array), step):
        slab = array[start : start + step]
        if slab.nbytes > _MAX_SLAB_BYTES:
            for row in slab:
                yield from row_major_slabs(row)
            continue
        if not slab.flags.c_contiguous:
            # Gathering it in the source's order first lets the transposition run in cache, several times faster.
            slab = np.ascontiguousarray(slab.copy("K"))
        yield slab.reshape(-1).view(np.uint8).data
