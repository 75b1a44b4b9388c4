"""How MLIR spells strings, numbers and types. All of it is printable ASCII."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir import DType, Quantization, Shape, TensorType
from ..raw import encoded

_UNPRINTABLE = re.compile(rb'[^ -~]|["\\]')
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$.]*")

_BUILTIN_TYPES = {
    "bool": "i1",
    "bfloat16": "bf16",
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


def float_literal(number: np.floating[Any]) -> str:
    """A short literal that reads back as the same bits. MLIR reads a double, and then rounds that."""
    exact = float(number)
    if not math.isfinite(exact):
        return f"0x{number.tobytes()[::-1].hex().upper()}"
    short = float(str(number))
    text = repr(short if type(number)(short) == number else exact)
    return text if "." in text else text.replace("e", ".0e")


def element_type(dtype: DType) -> str:
    return _BUILTIN_TYPES.get(dtype.name) or f"!tf_type.{dtype.name}"


def dimensions(shape: Shape | None) -> list[str]:
    return ["*"] if shape is None else [str(dim) for dim in shape]


def tensor_of(element: str, shape: Shape | None) -> str:
    return f"tensor<{'x'.join([*dimensions(shape), element])}>"


def tensor_type(type: TensorType) -> str:
    dtype, shape, quantization = type
    return tensor_of(_quantized_type(dtype, quantization, shape) if quantization else element_type(dtype), shape)


def function_type(inputs: Sequence[str], results: Sequence[str]) -> str:
    return f"({', '.join(inputs)}) -> {results[0] if len(results) == 1 else '(' + ', '.join(results) + ')'}"


def _quantized_type(dtype: DType, quantization: Quantization, shape: Shape | None) -> str:
    if quantization.block_size and shape and isinstance(shape[0], int):
        rows = quantization.scales.astype(np.float64).reshape(shape[0], -1)
        scales = ",".join(f"{{{','.join(map(float_literal, row))}}}" for row in rows)
        return f"!quant.uniform<{element_type(dtype)}:f32:{{0:1, 1:{quantization.block_size}}}, {{{scales}}}>"
    limits = np.iinfo(dtype.numpy)
    storage = f"{limits.kind}{limits.bits}" + (f"<{limits.min + 1}:{limits.max}>" if quantization.narrow_range else "")
    pairs = ",".join(
        float_literal(scale) + (f":{zero_point}" if zero_point else "")
        for scale, zero_point in zip(quantization.scales.astype(np.float64), quantization.zero_points, strict=True)
    )
    if quantization.axis is None:
        return f"!quant.uniform<{storage}:f32, {pairs}>"
    return f"!quant.uniform<{storage}:f32:{quantization.axis}, {{{pairs}}}>"
