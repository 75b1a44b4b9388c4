"""Finding a model's weights, and all that read each of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from ....converter.ir import Array, Constant, Module, Op, Value, tfl
from ....converter.ir.types import FLOAT32
from ....converter.ops.quantization import real_constant
from ..recipe import Setting

INTEGER_MODES = ("dynamic", "weight-int8", "weight-int4")
_NARROWEST_TABLE = 8  # fewer columns are coordinates or ids rather than an embedding
_GLIMPSE = 256
_HIGHEST_RANK = 5  # that every op which we put beside a layer takes


class Use(NamedTuple):
    op: Op
    index: int  # pyright: ignore[reportIncompatibleMethodOverride]
    setting: Setting

    @property
    def is_lookup(self) -> bool:
        return self.op.definition is tfl.gather

    @property
    def is_product(self) -> bool:
        """Whether the op multiplies each row of its input by a matrix."""
        op = self.op
        if op.definition is tfl.conv_2d:
            window = (*op.operands[1].shape[1:3], op.attrs["stride_h"], op.attrs["stride_w"])
            return window == (1, 1, 1, 1) and op.data.shape[3] == op.operands[1].shape[3]
        return op.definition is tfl.fully_connected and op.data.rank <= _HIGHEST_RANK


class Layer(NamedTuple):
    """Weights that are stored once: a table and the output layer that is tied to it, say, or a cell's steps."""

    constant: Constant
    axis: int  # that has a scale for each index
    uses: list[Use]

    @property
    def setting(self) -> Setting:
        return self.uses[0].setting

    @property
    def operand(self) -> Value:
        return self.uses[0].op.operands[self.uses[0].index]

    @property
    def depth(self) -> int:
        return self.constant.size // self.constant.shape[self.axis]

    @property
    def products(self) -> list[Op]:
        return [use.op for use in self.uses if use.is_product]

    @property
    def has_lookups(self) -> bool:
        return any(use.is_lookup for use in self.uses)

    @property
    def is_matrix(self) -> bool:
        """Whether every use can take rescaled or added columns, and 4 bits."""
        return all(use.is_product or (use.is_lookup and len(self.constant.shape) == 2) for use in self.uses)


def as_rows(array: Array, axis: int) -> Array:
    return np.moveaxis(array, axis, 0).reshape(array.shape[axis], -1)


def known_floats(value: Value) -> Constant | None:
    """The float32 constant that a value is, or that it is dequantized to."""
    if value.op is None or value.op.definition is not tfl.dequantize:
        return value.constant if value.dtype is FLOAT32 else None
    stored = value.op.data
    return real_constant(stored).constant if stored.constant else None


def find_layers(module: Module, setting_of: Callable[[Op], Setting], min_elements: int) -> list[Layer]:
    layers: dict[object, Layer] = {}
    real, first_equal = cache(known_floats), _first_equal()
    for op in module.walk():
        for index, axis in _weight_operands(op):
            constant = real(op.operands[index])
            if constant is None or constant.size < max(min_elements, 1) or constant.is_exact:
                continue
            if (setting := setting_of(op)).mode in INTEGER_MODES:
                constant = first_equal(constant)
                key = constant, axis, setting.mode, setting.granularity, setting.block_size
                layers.setdefault(key, Layer(constant, axis, [])).uses.append(Use(op, index, setting))
    return list(layers.values())


def _weight_operands(op: Op) -> Iterator[tuple[int, int]]:
    """Each place where the op may have weights, and their axis that runs along the result."""
    if not op.results or op.result.dtype is not FLOAT32:
        return
    if layout := op.definition.weights:
        yield layout.weights, layout.channel_axis
    elif op.definition is tfl.batch_matmul:
        x, y = op.operands
        yield 0, x.rank - (1 if op.attrs["adj_x"] else 2)
        yield 1, y.rank - (2 if op.attrs["adj_y"] else 1)
    elif op.definition is tfl.unidirectional_sequence_lstm:
        yield from ((index, 0) for index, operand in enumerate(op.operands) if index and operand.rank == 2)
    elif op.definition is tfl.gather and op.attrs["axis"] == 0:
        row = (op.data.type.static_shape or ())[1:]
        if np.prod(row) >= _NARROWEST_TABLE and op.result.rank <= _HIGHEST_RANK:
            yield 0, 0


def _first_equal() -> Callable[[Constant], Constant]:
    """Each use of a variable may have folded a copy of its own. Those that came out equal are one."""
    related: dict[object, list[Constant]] = {}

    @cache
    def glimpse(constant: Constant) -> bytes:
        return constant.load().flat[:: constant.size // _GLIMPSE + 1].tobytes()

    @cache
    def first_equal(constant: Constant) -> Constant:
        earlier = related.setdefault((constant.origin, constant.shape), [])
        for other in earlier:
            if glimpse(other) == glimpse(constant) and np.array_equal(other.load(), constant.load()):
                return other
        earlier.append(constant)
        return constant

    return first_equal
