"""Conversions between real and quantized tensors."""

from __future__ import annotations

from ..ir import Kernel, tfl
from ..ir.types import FLOAT16
from .common import same_shape
from .kernels import is_per_channel, versions

# It has no fold: that would undo the compression that it is there for.
DEQUANTIZE = tfl.define(
    "dequantize",
    "x -> float32",
    shape=same_shape,
    kernel=Kernel(
        "DEQUANTIZE",
        frozenset([FLOAT16]),
        version=versions({5: lambda op: is_per_channel(op, 0)}, int8=2, int16=3, float16=3),
    ),
)
