"""The data of constants, streamed one tensor at a time behind the tables that describe them.

A flatbuffer's offsets point forwards, so the tables come first, with room for a buffer for each constant. Which
constants are equal is known only once they are computed, so buffer indices and addresses are filled in afterwards.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import BinaryIO

import numpy as np

from ...ir import Array, Constant
from ...ir.types import INT4, STRING
from ..raw import Progress, checked_load, row_major_slabs
from .tables import ALIGNMENT, OFFSET, Finished, Tables

PLACEHOLDER = 1
"""For a number that is filled in later. It is not the default, so the field takes up room."""

_OVERHEAD = 96  # no more than this surrounds a buffer's data: its table, its length and padding
_GLIMPSE_ELEMENTS = 64
_READ_BYTES = 1 << 20


class Buffers:
    def __init__(self) -> None:
        self._tensors: dict[Sequence[object], tuple[Constant, list[int]]] = {}  # by the constant's identity
        self._reserved: list[int] = []
        self._are_outside = False
        self._total_bytes = 0

    def attach(self, identity: Sequence[object], constant: Constant, tensor: int) -> None:
        """Note that the Tensor table at the position `tensor` holds `constant`."""
        if identity not in self._tensors:
            self._tensors[identity] = constant, []
            self._total_bytes += _stored_size(constant)
        self._tensors[identity][1].append(tensor)

    @property
    def size_bound(self) -> int:
        """No more than this is added to the file."""
        return self._total_bytes + _OVERHEAD * (len(self._tensors) + 1)

    def reserve(self, tables: Tables, outside: bool) -> list[int]:
        """Build the Buffer tables. With `outside`, they give a place in the file instead of holding a vector."""
        blank = {"offset": PLACEHOLDER, "size": PLACEHOLDER} if outside else {"data": ()}
        self._are_outside = outside
        self._reserved = [tables.add("Buffer", blank) for _ in self._tensors]
        return self._reserved

    def stream(self, file: BinaryIO, head: Finished, first_index: int, progress: Progress | None) -> int:
        """Write the data behind the room for `head`, complete `head`, and return the number of buffers used."""
        store = _Store(file, len(head.data))
        done = 0
        for constant, tensors in self._tensors.values():
            index, size = store.add(_stored_array(constant))
            for tensor in tensors:
                head.set("Tensor", tensor, "buffer", first_index + index)
            done += size
            if progress:
                progress(done, self._total_bytes)
        file.write(bytes(ALIGNMENT))  # XNNPACK's kernels may read this far past the end of a tensor
        for buffer, (address, size) in zip(self._reserved, store.extents, strict=False):
            if self._are_outside:
                head.set("Buffer", buffer, "offset", address)
                head.set("Buffer", buffer, "size", size)
            else:
                head.redirect("Buffer", buffer, "data", address - OFFSET.size)
        return len(store.extents)


class _Store:
    """Aligned byte vectors in a file, each distinct one once.

    Hashing every weight would cost more than writing it, so only those that look alike at a glimpse are hashed.
    """

    def __init__(self, file: BinaryIO, start: int) -> None:
        self.extents: list[tuple[int, int]] = []  # address and size
        self._file = file
        self._end = file.seek(start)
        self._unhashed: dict[tuple[int, bytes], int | None] = {}  # by glimpse: the first such vector, until hashed
        self._by_digest: dict[bytes, int] = {}

    def add(self, array: Array) -> tuple[int, int]:
        """The index of the vector that holds the array's bytes, and their number."""
        size = array.nbytes
        index = new_index = len(self.extents)
        glimpse = size, array.flat[:: array.size // _GLIMPSE_ELEMENTS + 1].tobytes()
        earlier = self._unhashed.setdefault(glimpse, new_index)
        if earlier != new_index:
            if earlier is not None:
                self._by_digest[_digest(self._read_back(earlier))] = earlier
                self._unhashed[glimpse] = None
            index = self._by_digest.setdefault(_digest(row_major_slabs(array)), new_index)
        if index == new_index:
            padding = -(self._end + OFFSET.size) % ALIGNMENT
            # A length too large for its field occurs only outside the flatbuffer, where nothing reads it.
            self._end += self._file.write(bytes(padding) + OFFSET.pack(size & 0xFFFFFFFF))
            self.extents.append((self._end, size))
            self._file.writelines(row_major_slabs(array))
            self._end += size
        return index, size

    def _read_back(self, index: int) -> Iterator[bytes]:
        address, size = self.extents[index]
        self._file.seek(address)
        for start in range(0, size, _READ_BYTES):
            yield self._file.read(min(_READ_BYTES, size - start))
        self._file.seek(self._end)


def _digest(pieces: Iterable[bytes | memoryview]) -> bytes:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


def _stored_size(constant: Constant) -> int:
    if constant.dtype is INT4:
        return (constant.size + 1) // 2
    return len(_stored_array(constant)) if constant.dtype is STRING else constant.nbytes


def _stored_array(constant: Constant) -> Array:
    array = checked_load(constant)
    if constant.dtype is INT4:
        nibbles = array.reshape(-1).view(np.uint8)
        packed = nibbles[::2] & 0x0F
        packed[: constant.size // 2] |= nibbles[1::2] << 4
        return packed
    if constant.dtype is not STRING:
        return array
    strings = array.ravel().tolist()
    starts = accumulate(map(len, strings), initial=OFFSET.size * (len(strings) + 2))
    return np.frombuffer(np.array([len(strings), *starts], "<i4").tobytes() + b"".join(strings), np.uint8)
