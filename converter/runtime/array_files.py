"""Arrays in .npy and .npz files, read a row at a time. `numpy.load` would inflate a whole member of an .npz."""

from __future__ import annotations

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ..errors import DataError
from ..formats.wrong_files import refuse_lfs_pointer
from ..ir import Array

ARRAY_SUFFIXES = (".npy", ".npz")
_DAMAGE = (ValueError, EOFError, RuntimeError, SyntaxError, TypeError, TokenError, zipfile.BadZipFile, zlib.error)


class StoredArray:
    """An array's header. Iterating reads its rows, and `numpy.asarray` all of it."""

    def __init__(self, path: Path, member: str | None = None) -> None:
        self._path = path
        self._member = member
        with self._opened() as file:
            self.shape, self._is_by_columns, self._dtype = _read_header(file)
            size = path.stat().st_size if member is None else _member_size(path, member)
            needed = file.tell() + math.prod(self.shape) * self._dtype.itemsize
            if min(self.shape, default=0) < 0 or (needed > size and not self._dtype.hasobject):
                raise EOFError(f"it ends early, with {size:,} bytes for the shape {list(self.shape)}")

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with _reading(self._path):
            if self._member is None:
                with self._path.open("rb") as file:
                    yield file
            else:
                with zipfile.ZipFile(self._path) as archive, archive.open(self._member) as file:
                    yield file

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        with self._opened() as file:
            self._refuse_objects()
            return npy.read_array(file)

    def __iter__(self) -> Iterator[Array]:
        if self._is_by_columns:
            yield from np.asarray(self)
            return
        self._refuse_objects()
        row_shape = self.shape[1:]
        size = math.prod(row_shape) * self._dtype.itemsize
        with self._opened() as file:
            _read_header(file)
            for _ in range(self.shape[0]):
                data = bytearray(file.read(size))
                if len(data) < size:
                    raise EOFError("it ends early")
                yield np.frombuffer(data, self._dtype).reshape(row_shape)

    def _refuse_objects(self) -> None:
        if self._dtype.hasobject:
            raise DataError(
                f"{str(self._path)!r} holds Python objects, and loading them could run code; "
                "save plain arrays, in a folder with a file for each sample if their shapes differ"
            )


def stored_arrays(path: Path) -> dict[str, StoredArray]:
    """The arrays by name. That of an .npy is named as `numpy.savez` names its first."""
    if path.suffix.lower() == ".npy":
        return {"arr_0": StoredArray(path)}
    with _reading(path), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.namelist() if member.endswith(".npy")]
    return {member.removesuffix(".npy"): StoredArray(path, member) for member in members}


def _member_size(path: Path, member: str) -> int:
    with zipfile.ZipFile(path) as archive:
        return archive.getinfo(member).file_size


def _read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    major, _ = npy.read_magic(file)
    return npy.read_array_header_1_0(file) if major == 1 else npy.read_array_header_2_0(file)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"cannot read {str(path)!r}: {error.strerror or error}") from None
    except _DAMAGE as error:
        refuse_lfs_pointer(path, DataError)
        raise DataError(f"{str(path)!r} is not a sound {path.suffix} file: {error}; save it again with numpy") from None
