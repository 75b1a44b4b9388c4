"""The numbers that a quantized tensor can hold."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ....converter.ir import Array, DType, Quantization, TensorType
from ....converter.ir.types import INT8, INT16

_LEAST_SCALE = 1e-15  # kernels multiply two scales in float32
_EMPTY_SPAN = 1e-6


class Grid(NamedTuple):
    """real = scale * (stored - zero_point). With 16 bits, kernels want the zero point at 0."""

    bits: int
    scale: float
    zero_point: int = 0

    @classmethod
    def covering(cls, low: float, high: float, bits: int) -> Grid:
        """The finest grid that reaches both ends, and zero."""
        low, high = min(float(low), 0.0), max(float(high), 0.0)
        if low == high:
            high = _EMPTY_SPAN
        if bits == 16:
            return cls(16, _stored(max(-low, high) / 32767))
        if low == 0 or high == 0:
            return cls(8, _stored((high - low) / 255), -128 if low == 0 else 127)
        ideal = 255 * low / (low - high)  # levels below zero
        splits = {min(max(nearest(ideal), 1), 254) for nearest in (math.floor, math.ceil)}
        scale, above = min((max(-low / below, high / (255 - below)), 255 - below) for below in splits)
        return cls(8, _stored(scale), 127 - above)

    @classmethod
    def of(cls, type: TensorType) -> Grid | None:
        quantization = type.quantization
        if quantization is None or quantization.scales.size != 1 or type.dtype not in (INT8, INT16):
            return None
        return cls(8 * type.dtype.itemsize, float(quantization.scales[0]), int(quantization.zero_points[0]))

    @property
    def dtype(self) -> DType:
        return INT8 if self.bits == 8 else INT16

    @property
    def quantization(self) -> Quantization:
        return Quantization(self.scale, self.zero_point)

    @property
    def low(self) -> float:
        return (-(1 << self.bits - 1) - self.zero_point) * self.scale

    @property
    def high(self) -> float:
        return ((1 << self.bits - 1) - 1 - self.zero_point) * self.scale

    def at_least(self, scale: float) -> Grid:
        return self if self.scale >= scale else self._replace(scale=_stored(scale))

    def levels(self, reals: Array) -> Array:
        steps = np.rint(np.clip(reals, self.low, self.high) / np.float32(self.scale))
        return (steps + self.zero_point).astype(self.dtype.numpy)

    def rounded(self, reals: Array) -> Array:
        scale = np.float32(self.scale)
        return np.rint(np.clip(reals, self.low, self.high) / scale) * scale


def _stored(scale: float) -> float:
    return float(np.float32(max(scale, _LEAST_SCALE)))
