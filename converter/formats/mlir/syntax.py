"""How MLIR spells strings, numbers and types. All of it is printable ASCII."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir import DType, Quantization, Shape, TensorType
from ...ir.types import INT4
from ...ir.written import Location, OpaqueType, WrittenQuantization
from ..raw import encoded

_UNPRINTABLE = re.compile(rb'[^ -~]|["\\]')
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$.]*")

_BUILTIN_TYPES = {
    "bool": "i1",
    "bfloat16": "bf16",
    "int4": "i4",
    **{f"float{bits}": f"f{bits}" for bits in (16, 32, 64)},
    **{f"complex{2 * bits}": f"complex<f{bits}>" for bits in (32, 64)},
    **{f"{sign}int{bits}": f"{sign}i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


def escaped(text: str | bytes) -> str:
    return _UNPRINTABLE.sub(lambda match: b"\\%02X" % match[0][0], encoded(text)).decode("ascii")


def quoted(text: str | bytes) -> str:
    return f'"{escaped(text)}"'


def identifier(name: str) -> str:
    return name if _IDENTIFIER.fullmatch(name) else quoted(name)


def symbol(name: str) -> str:
    return f"@{identifier(name)}"


def location(name: str) -> str:
    """What stands inside `loc(...)`; empty if nothing is known."""
    return name.text if isinstance(name, Location) else name and quoted(name)


def float_literal(number: np.floating[Any]) -> str:
    """A short literal that reads back as the same bits. MLIR reads a double, and then rounds that."""
    exact = float(number)
    if not math.isfinite(exact):
        return f"0x{number.tobytes()[::-1].hex().upper()}"
    short = float(str(number))
    text = repr(short if type(number)(short) == number else exact)
    return text if "." in text else text.replace("e", ".0e")


def element_type(dtype: DType) -> str:
    if isinstance(dtype, OpaqueType):
        return dtype.name
    return _BUILTIN_TYPES.get(dtype.name) or f"!tf_type.{dtype.name}"


def dimensions(shape: Shape | None) -> list[str]:
    return ["*"] if shape is None else [str(dim) for dim in shape]


def tensor_of(element: str, shape: Shape | None) -> str:
    return f"tensor<{'x'.join([*dimensions(shape), element])}>"


def tensor_type(type: TensorType) -> str:
    dtype, shape, quantization = type
    if isinstance(dtype, OpaqueType) and dtype.is_whole:
        return dtype.name
    return tensor_of(_quantized_type(dtype, quantization, shape) if quantization else element_type(dtype), shape)


def function_type(inputs: Sequence[str], results: Sequence[str]) -> str:
    is_bare = len(results) == 1 and not results[0].startswith("(")
    return f"({', '.join(inputs)}) -> {results[0] if is_bare else '(' + ', '.join(results) + ')'}"


def storage_range(dtype: DType) -> tuple[int, int]:
    limits = np.iinfo(dtype.numpy)
    return (-8, 7) if dtype is INT4 else (limits.min, limits.max)


def _quantized_type(dtype: DType, quantization: Quantization, shape: Shape | None) -> str:
    least, most = storage_range(dtype)
    storage = element_type(dtype).replace("ui", "u") + (f"<{least + 1}:{most}>" if quantization.narrow_range else "")
    is_written = isinstance(quantization, WrittenQuantization)
    scales = quantization.exact_scales if is_written else quantization.scales.astype(np.float64)
    pairs = [
        float_literal(scale) + (f":{zero_point}" if zero_point else "")
        for scale, zero_point in zip(scales, quantization.zero_points.tolist(), strict=True)
    ]
    if quantization.block_size and shape and isinstance(shape[0], int):
        length = len(pairs) // shape[0]
        rows = ",".join(f"{{{','.join(pairs[start : start + length])}}}" for start in range(0, len(pairs), length))
        return f"!quant.uniform<{storage}:f32:{{0:1, 1:{quantization.block_size}}}, {{{rows}}}>"
    if quantization.axis is None:
        return f"!quant.uniform<{storage}:f32, {pairs[0]}>"
    return f"!quant.uniform<{storage}:f32:{quantization.axis}, {{{','.join(pairs)}}}>"
