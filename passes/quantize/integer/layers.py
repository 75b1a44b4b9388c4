"""Ops with constant weights, all seen alike: as a matrix [outputs, taps, inputs of one group]."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import numpy as np

from ....converter.ir import Array, Constant, Module, Op, Value, tfl
from ....converter.ir.types import FLOAT32
from ..statistics import channels_of

_NARROWEST_TABLE = 8


class Layer:
    def __init__(self, op: Op, is_shared: bool) -> None:
        assert op.definition.weights is not None
        self.op = op
        self.layout = op.definition.weights
        self.is_shared = is_shared  # other ops read these weights, and a changed copy would take up room
        self.outputs = self.weights.shape[self.layout.channel_axis]
        self.is_depthwise = self.layout.channel_axis == len(self.weights.shape) - 1
        self.depth = 1 if self.is_depthwise else self.weights.shape[-1]
        self.channels = channels_of(self.input)
        is_dense = len(self.weights.shape) == 2
        if is_dense and self.depth % self.channels == 0:
            self.depth = self.channels  # it may flatten its input
        self.taps = self.weights.size // self.outputs // self.depth
        fits = self.channels == self.depth if is_dense else self.channels % self.depth == 0
        self.sees_channels = fits and self.input.shape[-1:] == (self.channels,)

    @property
    def input(self) -> Value:
        return self.op.operands[self.layout.input]

    @property
    def weights(self) -> Constant:
        constant = self.op.operands[self.layout.weights].constant
        assert constant is not None
        return constant

    @property
    def bias(self) -> Array:
        given = _bias_of(self.op)
        return np.zeros(self.outputs, np.float32) if given is None else np.asarray(given.array()).reshape(-1)

    def as_matrix(self, weights: Array) -> Array:
        return np.moveaxis(weights, self.layout.channel_axis, 0).reshape(self.outputs, -1, self.depth)

    def as_weights(self, matrix: Array) -> Array:
        axis, shape = self.layout.channel_axis, self.weights.shape
        return np.moveaxis(matrix.reshape(self.outputs, *shape[:axis], *shape[axis + 1 :]), 0, axis)

    def matrix(self) -> Array:
        return self.as_matrix(self.weights.load())

    @cached_property
    def peaks(self) -> Array:
        """The largest magnitude among each output's weights."""
        matrix = self.matrix()
        return np.maximum(matrix.max((1, 2)), -matrix.min((1, 2)))

    def by_input(self, numbers: Array) -> Array:
        """A number for each input channel, laid out as [outputs or 1, depth]."""
        if not self.sees_channels:
            return np.full((1, self.depth), numbers.mean(), numbers.dtype)
        groups = numbers.reshape(-1, self.depth)
        return groups if len(groups) == 1 else np.repeat(groups, self.outputs // len(groups), 0)

    def back(self, by_output: Array, pairs: Array) -> Array:
        """For each input channel, the sum over the outputs of `by_output` times `pairs`, [outputs, depth]."""
        if not self.sees_channels:
            return np.full(self.channels, (by_output @ pairs).sum() / self.channels)
        groups = self.channels // self.depth
        return (by_output.reshape(groups, 1, -1) @ pairs.reshape(groups, -1, self.depth)).reshape(-1)

    def set_operands(self, weights: Value, bias: Value) -> None:
        operands = [*self.op.operands[: self.layout.bias], bias]
        operands[self.layout.weights] = weights
        self.op.set_operands(operands)

    def rescale(self, by_output: Array | None, by_input: Array | None) -> None:
        """Multiply the weights, and with the outputs the bias."""
        outputs = np.ones(self.outputs, np.float32) if by_output is None else by_output
        inputs = None if by_input is None else self.by_input(by_input)[:, None, :]

        def scaled(weights: Array) -> Array:
            matrix = self.as_matrix(weights) * outputs[:, None, None]
            return self.as_weights(matrix if inputs is None else np.multiply(matrix, inputs, out=matrix))

        name, old_bias = self.op.operands[self.layout.weights].name, _bias_of(self.op)
        weights = Value.of(Constant.derived(FLOAT32, self.weights.shape, scaled, self.weights), name)
        if old_bias is None:
            self.op.set_operand(self.layout.weights, weights)
        else:
            self.set_operands(weights, Value.of(Constant.of(self.bias * outputs, FLOAT32), old_bias.name))


def _bias_of(op: Op) -> Value | None:
    assert op.definition.weights is not None
    return next((x for x in op.operands[op.definition.weights.bias :] if not x.is_absent), None)


def table_of(op: Op) -> Constant | None:
    """The embedding table whose rows the op picks."""
    table = op.data.constant if op.definition is tfl.gather and op.attrs["axis"] == 0 else None
    is_table = table and table.dtype is FLOAT32 and len(table.shape) == 2 and not (table.is_small or table.is_exact)
    return table if table and is_table and table.shape[1] >= _NARROWEST_TABLE else None


def find_layers(module: Module) -> dict[Op, Layer]:
    """Those whose weights and bias are float constants, and that have an integer kernel."""
    ops = module.walk()
    readers = Counter(x.constant.origin for op in ops for x in op.operands if x.constant and not x.constant.is_small)
    layers = {}
    for op in ops:
        layout, kernel = op.definition.weights, op.definition.kernel
        if layout and kernel and kernel.integer and op.result.dtype is FLOAT32:
            weights, bias = op.operands[layout.weights].constant, _bias_of(op)
            is_plain = weights is not None and weights.dtype is FLOAT32 and weights.size and not weights.is_exact
            if weights and is_plain and (bias is None or bias.constant):
                layers[op] = Layer(op, readers[weights.origin] > 1)
    return layers
