"""The elements of a constant, as an attribute."""

from __future__ import annotations

from binascii import hexlify
from collections.abc import Iterator
from itertools import chain

from ...ir import Array, Constant, DType
from ...ir.types import BOOL, INT4, STRING
from ..raw import checked_load, row_major_slabs
from . import syntax

_MAX_LISTED = 64  # numbers; more are written as hex


def elements(constant: Constant, elide_above: int | None = None) -> Iterator[bytes]:
    """The attribute with its type, in pieces of bounded size if it is hex."""
    dtype = constant.dtype
    if elide_above is not None and constant.size > elide_above and not _is_plainly_splat(constant):
        yield b"dense_resource<__elided__>"
    elif dtype.name.startswith("q"):
        yield b'#tf_type<tensor_proto : "0x%s">' % hexlify(_text_proto(constant))
    else:
        yield from _dense(checked_load(constant), dtype)
    yield f" : {syntax.tensor_of(syntax.element_type(dtype), constant.shape)}".encode()


def _is_plainly_splat(constant: Constant) -> bool:
    """Upstream elides no constant that is one number. A large one is not loaded to find out."""
    return constant.is_small and _is_splat(constant.load())


def _dense(array: Array, dtype: DType) -> Iterator[bytes]:
    if _is_splat(array):
        yield f"dense<{_literals(array.flat[:1])[0]}>".encode()
    # MLIR's releases disagree on whether hex holds a boolean in a bit or in a byte.
    elif array.size <= _MAX_LISTED or dtype is BOOL or dtype is STRING:
        yield f"dense<{_nested_list(array)}>".encode()
    else:
        yield b'dense<"0x'
        yield from map(hexlify, row_major_slabs(array & 15 if dtype is INT4 else array))
        yield b'">'


def _is_splat(array: Array) -> bool:
    """Whether all elements have the same bits. The first few settle it for nearly all weights."""
    if array.size == 0 or not any(array.strides):
        return array.size > 0
    if array.dtype == object:
        return len(set(array.flat)) == 1
    first = array.flat[:1].tobytes()
    slabs = chain([array.flat[:_MAX_LISTED]], row_major_slabs(array))
    return all((data := slab.tobytes()) == first * (len(data) // len(first)) for slab in slabs)


def _nested_list(array: Array) -> str:
    if not array.size:
        return ""
    items = _literals(array.ravel())
    for length in reversed(array.shape):
        items = [f"[{', '.join(items[start : start + length])}]" for start in range(0, len(items), length)]
    return items[0]


def _literals(flat: Array) -> list[str]:
    match flat.dtype.kind:
        case "O":
            return [syntax.quoted(text) for text in flat]
        case "b":
            return ["true" if flag else "false" for flag in flat.tolist()]
        case "i" | "u":
            return [str(number) for number in flat.tolist()]
        case "c":
            return [f"({syntax.float_literal(number.real)},{syntax.float_literal(number.imag)})" for number in flat]
        case _:
            return [syntax.float_literal(number) for number in flat]


def _text_proto(constant: Constant) -> bytes:
    """A dense attribute cannot hold TensorFlow's quantized types, so upstream keeps their TensorProto."""
    dims = " ".join(f"dim {{ size: {size} }}" for size in constant.shape)
    content = "".join(f"\\{byte:03o}" for byte in checked_load(constant).tobytes())
    dtype = f"DT_{constant.dtype.name.upper()}"
    return f'tftensor$dtype: {dtype} tensor_shape {{ {dims} }} tensor_content: "{content}"'.encode()
