"""Read a TensorBundle: `<prefix>.index`, which says where each tensor lies, and the shards `<prefix>.data-*`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError

from ....schemas.tensorflow import Proto, message_class
from ...errors import ModelError, Unsupported
from ...ir.constants import Constant
from ...ir.limits import MAX_RANK
from ...ir.types import Array, DType
from ..wrong_files import refuse_lfs_pointer
from .attributes import read_data_dtype
from .table import masked, read_table, read_varint

_BUNDLE_VERSION = 1
_CHECKSUM_SIZE = 4
_MAX_GRID_CELLS = 2**26  # TensorFlow's slices make about one cell each, but a few odd ones could make billions


class _Piece(NamedTuple):
    """One run of bytes in a shard, and the box of the tensor that it fills."""

    shard: Path
    offset: int
    size: int
    checksum: int
    box: tuple[slice, ...]


class Checkpoint:
    """Only the index is read on opening. An entry is parsed when it is asked for, its data when it is loaded."""

    def __init__(self, prefix: Path) -> None:
        self._prefix = prefix
        self._index = Path(f"{prefix}.index")
        with _open(self._index) as file:
            data = file.read()
        refuse_lfs_pointer(self._index)
        try:
            self._entries = read_table(data)
        except ValueError as error:
            raise _damaged(self._index, str(error)) from None
        header = self._parse("BundleHeaderProto", b"", "the header")
        if header.endianness != header.LITTLE:
            raise ModelError(
                f"{str(self._index)!r} was written on a big-endian machine; export the model on a little-endian one"
            )
        if header.version.min_consumer > _BUNDLE_VERSION or _BUNDLE_VERSION in header.version.bad_consumers:
            raise ModelError(
                f"{str(self._index)!r} has checkpoint version {header.version.producer}, "
                f"and tflc reads {_BUNDLE_VERSION}; upgrade tflc, or export the model with an older TensorFlow"
            )
        self._shard_count: int = header.num_shards
        self._shards: dict[int, tuple[Path, int]] = {}  # each with its size

    def keys(self) -> list[str]:
        """The names of the tensors, in order. The header's key is empty, and those of slices start with a zero."""
        return [key.decode(errors="surrogateescape") for key in self._entries if _names_tensor(key)]

    def __contains__(self, key: str) -> bool:
        return _names_tensor(_encoded(key)) and _encoded(key) in self._entries

    def tensor(self, key: str) -> Constant:
        """A deferred constant. All but the data itself is checked here, before anything is allocated."""
        if key not in self:
            raise ModelError(
                f"{str(self._index)!r} has no tensor {key!r}; "
                "use the checkpoint that was saved with this graph, or export the model again"
            )
        entry = self._parse("BundleEntryProto", _encoded(key), repr(key))
        element = self._element_type(key, entry)
        dtype = element.numpy
        shape = _shape(entry)
        if entry.shape.unknown_rank or not _is_array_shape(shape, dtype):
            raise _damaged(self._index, f"{key!r} has the impossible shape {list(shape)}")
        if entry.slices:
            pieces = [self._slice(key, entry, extents.extent, dtype) for extents in entry.slices]
            if not _tiles(shape, [piece.box for piece in pieces]):
                raise _damaged(self._index, f"the slices of {key!r} overlap or leave a gap")
        else:
            pieces = [self._piece(key, entry, tuple(slice(0, size) for size in shape), dtype)]
        return Constant(element, shape, lambda: _load(key, shape, dtype, pieces))

    def _parse(self, message: str, key: bytes, what: str) -> Proto:
        if key not in self._entries:
            raise _damaged(self._index, f"{what} is missing")
        try:
            return message_class(f"tensorflow.{message}").FromString(self._entries[key])
        except DecodeError:
            raise _damaged(self._index, f"{what} cannot be decoded") from None

    def _element_type(self, key: str, entry: Proto) -> DType:
        try:
            return read_data_dtype(entry.dtype)
        except Unsupported as cause:
            raise ModelError(
                f"{str(self._index)!r}: {key!r} cannot be read: {cause}; "
                "export the model with numbers, booleans or strings in this variable"
            ) from None

    def _slice(self, key: str, whole: Proto, extents: Proto, dtype: np.dtype) -> _Piece:
        shape = _shape(whole)
        if len(extents) != len(shape):
            raise _damaged(self._index, f"a slice of {key!r} has the wrong rank")
        spans = [(extent.start, extent.length if extent.HasField("length") else -1) for extent in extents]
        box = tuple(
            slice(start, start + (size if length == -1 else length))
            for (start, length), size in zip(spans, shape, strict=True)
        )
        if not all(0 <= span.start <= span.stop <= size for span, size in zip(box, shape, strict=True)):
            raise _damaged(self._index, f"a slice of {key!r} lies outside its shape {list(shape)}")
        entry = self._parse("BundleEntryProto", _slice_key(key, spans), f"a slice of {key!r}")
        if entry.dtype != whole.dtype or _shape(entry) != _box_shape(box):
            raise _damaged(self._index, f"a slice of {key!r} has the wrong type or shape")
        return self._piece(key, entry, box, dtype)

    def _piece(self, key: str, entry: Proto, box: tuple[slice, ...], dtype: np.dtype) -> _Piece:
        shape = _box_shape(box)
        count = math.prod(shape)
        # Each string has at least one byte of length.
        fits = entry.size >= count + _CHECKSUM_SIZE if dtype.hasobject else entry.size == count * dtype.itemsize
        if not fits:
            raise _damaged(self._index, f"{key!r} declares {entry.size} bytes, which does not fit shape {list(shape)}")
        if not 0 <= entry.shard_id < self._shard_count or entry.offset < 0:
            raise _damaged(self._index, f"{key!r} lies in no shard (shard {entry.shard_id}, byte {entry.offset})")
        shard, size = self._shard(entry.shard_id)
        if entry.offset + entry.size > size:
            raise _damaged(shard, f"it is cut short: {key!r} ends at byte {entry.offset + entry.size} of {size}")
        return _Piece(shard, entry.offset, entry.size, entry.crc32c, box)

    def _shard(self, number: int) -> tuple[Path, int]:
        if number not in self._shards:
            path = Path(f"{self._prefix}.data-{number:05}-of-{self._shard_count:05}")
            with _open(path) as file:
                refuse_lfs_pointer(path)
                self._shards[number] = path, file.seek(0, 2)
        return self._shards[number]


def _load(key: str, shape: tuple[int, ...], dtype: np.dtype, pieces: list[_Piece]) -> Array:
    array = np.empty(shape, dtype)
    for piece in pieces:
        part = array[(*piece.box, ...)]
        try:
            if dtype.hasobject:
                part[...] = _read_strings(piece, part.size).reshape(part.shape)
            elif part.flags.c_contiguous:
                _read_numbers(piece, part)
            else:
                part[...] = _read_numbers(piece, np.empty(part.shape, dtype))
        except ValueError as error:
            raise _damaged(piece.shard, f"{key!r} cannot be read: {error}") from None
    return array


def _read_into(piece: _Piece, buffer: memoryview) -> None:
    with _open(piece.shard) as file:
        file.seek(piece.offset)
        if file.readinto(buffer) != piece.size:
            raise ValueError("the file is cut short")


def _check(crc: int, stored: int) -> None:
    if masked(crc) != stored:
        raise ValueError("its bytes do not match their checksum")


def _read_numbers(piece: _Piece, array: Array) -> Array:
    buffer = array.reshape(-1).view(np.uint8).data
    _read_into(piece, buffer)
    _check(google_crc32c.value(buffer), piece.checksum)
    return array


def _read_strings(piece: _Piece, count: int) -> Array:
    """The layout is: every length as a varint, a checksum of the lengths, then the bytes."""
    data = memoryview(bytearray(piece.size))
    _read_into(piece, data)
    lengths, position = [], 0
    for _ in range(count):
        length, position = read_varint(data, position)
        lengths.append(length)
    if position + _CHECKSUM_SIZE + sum(lengths) != piece.size:
        raise ValueError("the lengths of its strings do not add up")
    # The entry's checksum takes the lengths as fixed-width numbers, and covers their own checksum too.
    fixed_width = b"".join(length.to_bytes(8 if length >> 32 else 4, "little") for length in lengths)
    _check(google_crc32c.extend(google_crc32c.value(fixed_width), data[position:]), piece.checksum)
    position += _CHECKSUM_SIZE
    strings = np.empty(count, object)
    for i, length in enumerate(lengths):
        strings[i] = data[position : position + length].tobytes()
        position += length
    return strings


@contextmanager
def _open(path: Path) -> Iterator[BufferedReader]:
    try:
        if path.exists() and not path.is_file():  # opening a pipe would wait for ever
            raise _damaged(path, "it is not a regular file")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise ModelError(
            f"cannot read {str(path)!r}: {error.strerror}; "
            "the checkpoint's .index file and all its .data files must be present and readable"
        ) from None


def _damaged(path: Path, cause: str) -> ModelError:
    return ModelError(f"{str(path)!r} is damaged: {cause}; copy or download the model again, or export it again")


def _encoded(key: str) -> bytes:
    return key.encode(errors="surrogateescape")


def _names_tensor(key: bytes) -> bool:
    return key[:1] not in (b"", b"\0")


def _shape(entry: Proto) -> tuple[int, ...]:
    return tuple(dim.size for dim in entry.shape.dim)


def _is_array_shape(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    """Whether numpy takes the shape. It limits the other axes even of an empty array."""
    size = math.prod(filter(None, shape)) * dtype.itemsize
    return len(shape) <= MAX_RANK and min(shape, default=0) >= 0 and size < 2**63


def _box_shape(box: tuple[slice, ...]) -> tuple[int, ...]:
    return tuple(span.stop - span.start for span in box)


def _tiles(shape: tuple[int, ...], boxes: list[tuple[slice, ...]]) -> bool:
    """Whether boxes inside `shape` hold each element once: their volumes add up, and they leave no gap."""
    if sum(math.prod(_box_shape(box)) for box in boxes) != math.prod(shape):
        return False
    # Gaps are sought on the coarse grid that the boxes' edges draw.
    grid = []
    for axis, size in enumerate(shape):
        edges = {0, size, *(box[axis].start for box in boxes), *(box[axis].stop for box in boxes)}
        grid.append({edge: cell for cell, edge in enumerate(sorted(edges))})
    counts = [len(cells) - 1 for cells in grid]
    if math.prod(counts) > _MAX_GRID_CELLS:
        return False
    covered = np.zeros(counts, bool)
    for box in boxes:
        covered[tuple(slice(cells[span.start], cells[span.stop]) for cells, span in zip(grid, box, strict=True))] = True
    return bool(covered.all())


def _slice_key(key: str, spans: list[tuple[int, int]]) -> bytes:
    """The key of a slice's entry, in TensorFlow's ordered code: 0, the name, the rank, each start and length."""
    name = b"\xff\0".join(part.replace(b"\0", b"\0\xff") for part in _encoded(key).split(b"\xff"))
    rank = bytes([1, len(spans)]) if spans else b"\0"
    return b"\0" + name + b"\0\1" + rank + b"".join(_ordered_signed(number) for span in spans for number in span)


def _ordered_signed(number: int) -> bytes:
    """As many leading ones as there are bytes, a zero, then the number. The only negative one is -1, a whole axis."""
    if number == -1:
        return b"\x7f"
    size = number.bit_length() // 7 + 1
    return (((1 << size) - 1) << 7 * size | number).to_bytes(size, "big")
