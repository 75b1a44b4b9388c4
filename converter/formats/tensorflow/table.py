"""The LevelDB table that a checkpoint's index is stored in. Malformed bytes raise ValueError."""

from collections.abc import Iterator

import google_crc32c

_MAGIC = bytes.fromhex("57fb808b247547db")
_FOOTER_SIZE = 48
_TRAILER_SIZE = 5  # After each block: a compression byte and a checksum.
_UNCOMPRESSED, _SNAPPY = 0, 1


def masked(crc: int) -> int:
    """A CRC32C as files store it."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read_varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """The number at `position`, and the position after it."""
    value = shift = 0
    for byte in data[position : position + 10]:
        position += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, position
        shift += 7
    raise ValueError("a number in it has no end")


def read_table(data: bytes) -> dict[bytes, bytes]:
    """Every key and value, in the file's order."""
    if len(data) < _FOOTER_SIZE or not data.endswith(_MAGIC):
        raise ValueError("it does not end as a checkpoint index does")
    footer = data[-_FOOTER_SIZE:]
    _, position = read_varint(footer, 0)  # The metaindex's offset and size; checkpoints leave it empty.
    _, position = read_varint(footer, position)
    table: dict[bytes, bytes] = {}
    for _, handle in _entries(_block(data, footer[position:])):
        table.update(_entries(_block(data, handle)))
    return table


def _block(data: bytes, handle: bytes) -> bytes:
    start, position = read_varint(handle, 0)
    end = start + read_varint(handle, position)[0]
    if end + _TRAILER_SIZE > len(data):
        raise ValueError("a block lies past its end")
    stored = int.from_bytes(data[end + 1 : end + _TRAILER_SIZE], "little")
    if masked(google_crc32c.value(data[start : end + 1])) != stored:
        raise ValueError(f"the block at byte {start} fails its checksum")
    if data[end] == _SNAPPY:
        return _unsnappy(data[start:end])
    if data[end] != _UNCOMPRESSED:
        raise ValueError(f"the block at byte {start} has the unknown compression {data[end]}")
    return data[start:end]


def _unsnappy(packed: bytes) -> bytes:
    """Only early TensorFlow releases compress, and only the index, so this need not be fast."""
    size, position = read_varint(packed, 0)
    plain = bytearray()
    while position < len(packed):
        count, kind = divmod(packed[position], 4)
        width = (max(count - 59, 0), 1, 2, 4)[kind]
        operand = int.from_bytes(packed[position + 1 : position + 1 + width], "little")
        position += 1 + width
        if kind == 0:
            length = (operand if width else count) + 1
            plain += packed[position : position + length]
            position += length
        else:
            length, distance = (count % 8 + 4, count // 8 * 256 + operand) if kind == 1 else (count + 1, operand)
            if not 0 < distance <= len(plain):
                raise ValueError("a compressed block refers to bytes before its start")
            for _ in range(length):  # A copy may overlap what it produces.
                plain.append(plain[-distance])
    if len(plain) != size or position != len(packed):
        raise ValueError("a compressed block has the wrong length")
    return bytes(plain)


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)  # Restart offsets and their count come last.
    if end < 0:
        raise ValueError("a block is too short")
    key, position = b"", 0
    while position < end:
        shared, unshared, size = block[position : position + 3]
        if shared | unshared | size < 0x80:  # One byte each, as in nearly every entry.
            position += 3
        else:
            shared, position = read_varint(block, position)
            unshared, position = read_varint(block, position)
            size, position = read_varint(block, position)
        value_start = position + unshared
        if shared > len(key) or value_start + size > end:
            raise ValueError("an entry does not fit its block")
        key = key[:shared] + block[position:value_start]
        position = value_start + size
        yield key, block[value_start:position]
