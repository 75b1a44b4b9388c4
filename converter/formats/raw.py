"""Tensor data and text as the bytes that files hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ..errors import InternalError
from ..ir import Array, Constant

Progress: TypeAlias = Callable[[int, int], None]
"""Takes the bytes of weights written so far, and their total."""


def encoded(text: str | bytes) -> bytes:
    """TensorFlow's strings are any bytes; those that are not UTF-8 travel through a `str` as surrogates."""
    return text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape")


def checked_load(constant: Constant) -> Array:
    """The data. A deferred constant declared its type long before, and the rest of the file relies on that."""
    array = np.asarray(constant.load())
    if array.shape != constant.shape or array.dtype != constant.dtype.numpy:
        raise InternalError(f"a constant of {constant.dtype}{constant.shape} holds {array.dtype}{array.shape}")
    return array


def row_major_bytes(array: Array) -> Array:
    """A numeric array as a flat array of uint8: a view, if its layout allows."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)
