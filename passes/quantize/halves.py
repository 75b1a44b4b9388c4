"""Storing constants as float16. Each is read once to measure it, and again as it is written."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from ...converter.ir import Builder, Constant, Module, Op, Value, tfl
from ...converter.ir.types import FLOAT16, FLOAT32, INT16

_LARGEST = 65504.0
_SMALLEST_PEAK = 2.0**-10  # below this, most of a tensor would be subnormal and lose its precision
_LARGEST_EXACT_INTEGER = 2048
_LARGEST_ERROR = 2.0**-6  # of a term, or as a share of a factor


def as_float16(constant: Constant) -> Constant | None:
    """The constant rounded to float16, if its magnitude suits that."""
    array = constant.load()
    peak = np.maximum(array.max(), -array.min())
    if not (peak == 0 or _SMALLEST_PEAK <= peak <= _LARGEST):
        return None
    return Constant.derived(FLOAT16, constant.shape, lambda array: array.astype(np.float16), constant)


def float_constants(module: Module, min_elements: int) -> Iterator[tuple[Op, int, Constant]]:
    fewest = max(min_elements, 1)
    for op in module.walk():
        if op.definition.kernel is not None:
            for index, operand in enumerate(op.operands):
                constant = operand.constant
                if constant and constant.dtype is FLOAT32 and constant.size >= fewest and not constant.is_exact:
                    yield op, index, constant


def store_as_float16(module: Module, min_elements: int, is_chosen: Callable[[Op], bool]) -> None:
    @cache
    def halved(constant: Constant) -> Constant | None:
        return None if _holds_large_integers(constant) else as_float16(constant)

    for op, index, constant in float_constants(module, min_elements):
        stored = halved(constant) if _takes_computed_operands(op) and is_chosen(op) else None
        if stored and _can_bear(op, stored, constant):
            if op.definition is tfl.gather and not constant.is_small:
                _widen_after_gather(op, stored)
            else:
                op.set_operand(index, Builder.in_front_of(op).dequantize(Value.of(stored, op.operands[index].name)))


def _can_bear(op: Op, stored: Constant, constant: Constant) -> bool:
    """A layer averages errors out. But each counts in a mean that is taken off, or a tiny factor of a large input."""
    if op.definition in (tfl.add, tfl.sub, tfl.squared_difference):
        return np.allclose(stored.load(), constant.load(), rtol=0, atol=_LARGEST_ERROR)
    if op.definition in (tfl.mul, tfl.div):
        return np.allclose(stored.load(), constant.load(), rtol=_LARGEST_ERROR, atol=0)
    return True


def _widen_after_gather(op: Op, table: Constant) -> None:
    """So that no float32 table fills the device's memory. Only recent GATHER kernels take float16, so it picks bits."""
    b = Builder.in_front_of(op)
    bits = Value.of(Constant.derived(INT16, table.shape, lambda array: array.view(np.int16), table), op.data.name)
    op.result.replace_uses(b.dequantize(b.bitcast(b.gather(bits, op.operands[1], **op.attrs), dtype=FLOAT16)))
    op.erase()


def _takes_computed_operands(op: Op) -> bool:
    """A kernel that we have no record of may need its constants as constants."""
    return tfl.records.get(op.definition.short_name) is op.definition


def _holds_large_integers(constant: Constant) -> bool:
    """Positions and ids are no weights: a neighbour would not do."""
    array = constant.load()
    return max(array.max(), -array.min()) > _LARGEST_EXACT_INTEGER and np.array_equal(array, np.rint(array))
