"""QUANTIZE and DEQUANTIZE in pairs, which say how a float tensor is to be stored."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ....converter.ir import Array, Attributes, Builder, DType, Op, TensorType, Value, tfl
from ....converter.ir.types import FLOAT32, INT8, INT16, UINT8
from ....converter.ir.written import UNIT, WrittenQuantization
from ...quantize.integer.grids import Grid

VOLATILE = "volatile"
"""Marks a QUANTIZE that a pass chose. Unlike one of the model's own, it may go if no integer kernel needs it."""

EMPTY_SPAN = 1e-6
"""Upstream's width for a range that has none."""


class Storage(NamedTuple):
    """A quantized element type, with its scales as doubles."""

    dtype: DType
    scales: Any
    zero_points: Any = 0
    axis: int | None = None
    narrow_range: bool = False

    @classmethod
    def of(cls, value: Value) -> Storage | None:
        found = value.type.quantization
        if found is None or found.block_size:
            return None
        scales = found.exact_scales if isinstance(found, WrittenQuantization) else found.scales.astype(np.float64)
        return cls(value.dtype, scales, found.zero_points, found.axis, found.narrow_range)

    @property
    def grid(self) -> Grid | None:
        """Unsigned bytes hold the same numbers as signed ones whose zero point is 128 less."""
        if self.axis is not None or self.dtype not in (INT8, UINT8, INT16):
            return None
        zero_point = int(np.ravel(self.zero_points)[0]) - (128 if self.dtype is UINT8 else 0)
        return Grid(8 * self.dtype.itemsize, float(np.ravel(self.scales)[0]), zero_point)

    def type_like(self, value: Value) -> TensorType:
        quantization = WrittenQuantization(np.ravel(self.scales), self.zero_points, self.axis, self.narrow_range)
        return TensorType(self.dtype, value.type.shape, quantization)


def grid_of(value: Value) -> Grid | None:
    storage = Storage.of(value)
    return storage and storage.grid


def stored_form(value: Value) -> Value | None:
    """The quantized tensor of which `value` is the dequantization."""
    op = value.op
    return op.data if op and op.definition is tfl.dequantize and op.data.type.quantization else None


def sole_quantize(value: Value) -> Op | None:
    users = value.users
    return users[0] if len(users) == 1 and users[0].definition is tfl.quantize else None


def add_pair(b: Builder, value: Value, storage: Storage, is_volatile: bool = True) -> Value:
    attrs: Attributes = {VOLATILE: UNIT} if is_volatile else {}
    stored = b.insert(Op(tfl.quantize, [value], [storage.type_like(value)], attrs, b.location)).result
    real = TensorType(FLOAT32, value.type.shape)
    return b.insert(Op(tfl.dequantize, [stored], [real], {}, b.location)).result


def round_for_all(value: Value, storage: Storage, is_volatile: bool = True) -> None:
    """Put a pair between a computed or fed value and its users."""
    block, source, uses = value.home, value.op, list(value.uses)
    assert block is not None
    b = Builder(block, source.next, source.location) if source else Builder(block, block.first)
    rounded = add_pair(b, value, storage, is_volatile)
    for user, index in uses:
        user.set_operand(index, rounded)


def round_away(numbers: Array) -> Array:
    return np.sign(numbers) * np.floor(np.abs(numbers) + 0.5)


def drop_unused_conversions(ops: Iterable[Op]) -> None:
    for op in reversed(list(ops)):
        if op.block is not None and op.definition in (tfl.quantize, tfl.dequantize) and not op.result.uses:
            op.erase()
