"""Reading the elements of a constant. Each form is checked and converted in bulk, never token by token."""

from __future__ import annotations

import binascii
import codecs
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ...errors import Unsupported
from ...ir import Array, Constant, DType
from ...ir.constants import EAGER_ELEMENTS
from ...ir.types import BOOL, INT4, STRING
from . import scanner

MAX_BYTES = 2**31
"""Of a constant that repeats one element, which takes a few bytes to write."""

_STRING_OR_COMMENT = re.compile(rb"(" + scanner.STRING + rb")|//[^\n]*")
_ELEMENT = re.compile(rb"[^\[\](),\s]+")
_SPACE = b" \t\r\n"
_NUMBER_BYTES = b"0123456789abcdefxABCDEF.+-"
_FLAGS = {b"true": True, b"false": False, b"1": True, b"0": False, b"-1": True}
_CONTENT = re.compile(rb"tensor_content: (" + scanner.STRING + rb")")


def from_hex(digits: memoryview, dtype: DType, shape: tuple[int, ...]) -> Constant:
    try:
        data = binascii.unhexlify(digits)
    except binascii.Error:
        raise Unsupported("expected an even number of hex digits") from None
    return _from_bytes(data, dtype, shape)


def from_tensor_proto(digits: str, dtype: DType, shape: tuple[int, ...]) -> Constant:
    """TensorFlow's quantized types come as the hex of a TensorProto's text."""
    try:
        proto = bytes.fromhex(digits)
        if content := _CONTENT.search(proto):
            return _from_bytes(codecs.escape_decode(content[1][1:-1])[0], dtype, shape)  # pyright: ignore[reportArgumentType]
    except ValueError:
        raise Unsupported("expected the hex of a TensorProto") from None
    return _shaped(_numbers(re.findall(rb"int_val: (\S+)", proto) or [b"0"], dtype), dtype, shape)


def from_literals(text: bytes, dtype: DType, shape: tuple[int, ...], unescape: Callable[[bytes], bytes]) -> Constant:
    """`text` is one element, which fills the tensor, or nested lists of all."""
    strings: list[bytes] = []

    def set_aside(found: re.Match[bytes]) -> bytes:
        strings.extend([unescape(found[1])] if found[1] else [])
        return b'"' if found[1] else b""

    text = _STRING_OR_COMMENT.sub(set_aside, text)
    literals = _ELEMENT.findall(text)
    is_complex = dtype.numpy.kind == "c"
    outline = _ELEMENT.sub(b"_", text).translate(None, _SPACE)
    element = b"(_,_)" if is_complex else b"_"
    is_whole = len(literals) == math.prod(shape) * (1 + is_complex)
    if outline != element and not (is_whole and (not literals or outline == _outline(element, shape))):
        raise Unsupported(f"these elements do not have the shape {list(shape)} of their type")
    if dtype is not STRING:
        return _shaped(_numbers(literals, dtype), dtype, shape)
    if any(literal != b'"' for literal in literals):
        raise Unsupported("expected strings")
    return _shaped(np.array(strings, object), dtype, shape)


def _outline(element: bytes, shape: tuple[int, ...]) -> bytes:
    for size in reversed(shape):
        element = b"[%s]" % b",".join([element] * size)
    return element


def _numbers(literals: list[bytes], dtype: DType) -> Array:
    storage = dtype.numpy
    try:
        if dtype is BOOL:
            return np.array([_FLAGS[literal] for literal in literals], bool)
        if b"".join(literals).translate(None, _NUMBER_BYTES):  # Python would also take inf, nan and 1_0
            raise ValueError
        if storage.kind == "c":
            return floats(literals, np.finfo(storage).dtype).view(storage)
        if storage.kind not in "iu":
            return floats(literals, storage)
        numbers = list(map(scanner.parse_integer, literals))
        modulus = 16 if dtype is INT4 else 1 << 8 * storage.itemsize
        if storage.kind == "i":  # MLIR's integers have no sign, so 255 is an i8
            numbers = [number - modulus if modulus // 2 <= number < modulus else number for number in numbers]
        if dtype is INT4 and not all(-8 <= number < 8 for number in numbers):
            raise OverflowError
        return np.array(numbers, storage)
    except (KeyError, OverflowError, ValueError):
        raise Unsupported(f"expected elements of type {dtype}, within its range") from None


def floats(literals: list[bytes], storage: np.dtype[Any]) -> Array:
    """As MLIR reads them: a decimal is rounded to a double first, and hex gives the bits."""
    patterns = {index: int(literal, 16) for index, literal in enumerate(literals) if b"x" in literal}
    with np.errstate(over="ignore"):
        array = np.array([0.0 if b"x" in literal else float(literal) for literal in literals]).astype(storage)
    array.view(f"u{storage.itemsize}")[list(patterns)] = np.array(list(patterns.values()), f"u{storage.itemsize}")
    return array


def _from_bytes(data: bytes, dtype: DType, shape: tuple[int, ...]) -> Constant:
    count, raw = math.prod(shape), np.frombuffer(data, np.uint8)
    if dtype is BOOL:  # MLIR's releases hold one in a bit, or in a byte
        is_packed = len(data) == (count + 7) // 8
        return _shaped((np.unpackbits(raw, count=count, bitorder="little") if is_packed else raw) != 0, dtype, shape)
    if dtype is INT4:  # a byte each, whose upper half says nothing
        raw = (raw << 4).view(np.int8) >> 4
    if len(data) % dtype.itemsize:
        raise Unsupported(f"{len(data)} bytes do not hold elements of type {dtype}")
    return _shaped(raw.view(dtype.numpy), dtype, shape)


def _shaped(flat: Array, dtype: DType, shape: tuple[int, ...]) -> Constant:
    count = math.prod(shape)
    if flat.size not in (1, count):
        raise Unsupported(f"there are {flat.size} elements, where the type has {count}")
    if flat.size <= 1 and math.prod(filter(None, shape)) * dtype.itemsize > MAX_BYTES:
        raise Unsupported(f"a constant of shape {list(shape)} is past the limit of {MAX_BYTES >> 30} GiB")
    if flat.size == count:
        return Constant(dtype, shape, flat.reshape(shape))
    repeated = np.broadcast_to(flat.reshape(()), shape)
    return Constant(dtype, shape, repeated.copy() if count <= EAGER_ELEMENTS else repeated)
