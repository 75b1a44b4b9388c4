"""Folding per-channel scales and shifts into the weights and biases of convolutions and matrix products."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from ...converter.ir import Array, Module, Op, Replacement, Rewriter, Rule, Value, const, rule, rule_on, tfl, var
from ...converter.ir.dims import product
from ...converter.ops.conv import is_grouped
from .matching import RESHAPES, is_normalized, is_plain, is_real

_AFFINE_OPS = [tfl.add, tfl.sub, tfl.mul, tfl.div, tfl.neg]
_COPY_ALLOWANCE = 1 << 18  # bytes: shared weights above this are not scaled, which would store them twice
_MAX_DISTANCE = 8
_MAX_MEAN = 256  # whatever the weights; that of pixels is below it
_MAX_CANCELLED = 32  # trained layers give results of about 1
_EVEN_RATIO = 4  # of the largest scale to the smallest
_MINUS_ONE = -np.ones(1, np.float32)


class _Affine(NamedTuple):
    """`x * scale + shift`, with vectors that run along the last axis or have one element."""

    x: Value
    scale: Array | None
    shift: Array | None


def _as_affine(op: Op) -> _Affine | None:
    if not is_plain(op) or not is_real(op.result):
        return None
    if op.definition is tfl.neg:
        return _Affine(op.data, _MINUS_ONE, None)
    is_reversed = op.operands[0].constant is not None
    x, other = op.operands[::-1] if is_reversed else op.operands
    constant = other.constant
    if constant is None or constant.size != (constant.shape or (1,))[-1] or x.shape != op.result.shape:
        return None
    numbers = constant.load().reshape(-1)
    if op.definition is tfl.div:
        if is_reversed:
            return None
        with np.errstate(all="ignore"):
            numbers = 1 / numbers
    if not np.isfinite(numbers).all():
        return None
    if op.definition is tfl.sub:
        return _Affine(x, _MINUS_ONE, numbers) if is_reversed else _Affine(x, None, -numbers)
    return _Affine(x, None, numbers) if op.definition is tfl.add else _Affine(x, numbers, None)


class _Linear:
    """An op with weights, whose operands are changed in place."""

    def __init__(self, op: Op) -> None:
        assert op.definition.weights is not None
        self.op = op
        self.layout = op.definition.weights
        self.weights = op.operands[self.layout.weights]
        self.bias = next(iter(op.operands[self.layout.bias :]), None)
        self.channels = self.weights.shape[self.layout.channel_axis]

    @classmethod
    def of(cls, op: Op | None) -> _Linear | None:
        if op is None or op.definition.weights is None or not is_real(op.result):
            return None
        linear = cls(op)
        return linear if isinstance(linear.channels, int) and (linear.bias is None or linear.bias.constant) else None

    def update(self, b: Rewriter, weights: Value, bias: Value | None) -> None:
        weights.name = self.weights.name
        operands = self.op.operands[: self.layout.bias] + ([] if bias is None else [bias])
        operands[self.layout.weights] = weights
        self.op.set_operands(operands)
        b.revisit(self.op)

    def plus_bias(self, b: Rewriter, offsets: Value) -> Value:
        return offsets if self.bias is None else b.add(self.bias, offsets)


class Folder:
    """The rules of one run. They know which weights are shared, which no single op can tell."""

    def __init__(self, module: Module) -> None:
        constants = [operand.constant for op in module.walk() for operand in op.operands if operand.constant]
        self._readers = Counter(constant.origin for constant in constants if constant.nbytes > _COPY_ALLOWANCE)

    def into_producers(self) -> list[Rule]:
        return [rule_on(_AFFINE_OPS)(self.fold_into_producer)]

    def into_consumers(self, inputs: str) -> list[Rule]:
        @rule_on(_AFFINE_OPS)
        def fold_into_consumers(b: Rewriter, op: Op) -> Replacement:
            return self._fold_into_consumers(b, op, inputs)

        return [fold_into_consumers]

    def _can_scale(self, linear: _Linear, is_batch_norm: bool = False) -> bool:
        """A batch norm is worth a copy: branches that share weights mostly share it too, and equal copies merge."""
        weights = linear.weights
        if weights.constant is None or weights.type.quantization:
            return False
        return is_batch_norm or self._readers[weights.constant.origin] <= 1

    def fold_into_producer(self, b: Rewriter, op: Op) -> Replacement:
        affine = _as_affine(op)
        found = affine and _find_producer(affine)
        if not affine or not found:
            return None
        linear, channels = found
        weights, bias = linear.weights, linear.bias
        if affine.scale is not None:
            if not self._can_scale(linear, is_batch_norm=affine.scale.size > 1 and weights.rank > 2):
                return None
            factors = _spread(affine.scale, 1, channels, linear)
            along_channels = [-1 if axis == linear.layout.channel_axis else 1 for axis in range(weights.rank)]
            weights, bias = b.mul(weights, factors.reshape(along_channels)), bias and b.mul(bias, factors)
        if affine.shift is not None:
            offsets = b.constant(_spread(affine.shift, 0, channels, linear))
            bias = offsets if bias is None else b.add(bias, offsets)
        linear.update(b, weights, bias)
        return affine.x

    def _fold_into_consumers(self, b: Rewriter, op: Op, inputs: str) -> Replacement:
        affine = _as_affine(op) if all(user.definition.weights for user, _ in op.result.uses) else None
        if affine is None or not op.result.rank or (inputs != "any" and _conditions(affine, inputs)):
            return None
        consumers = [_as_consumer(user, index, affine) for user, index in op.result.uses]
        linears = [linear for linear in consumers if linear and (affine.scale is None or self._can_scale(linear))]
        if len(linears) != len(consumers) or any(_would_cancel(linear, affine) for linear in linears):
            return None
        for linear in linears:
            _absorb_input(b, linear, affine)
        if affine.x.op is not None:
            b.revisit(affine.x.op)  # it may be affine too
        return affine.x


def _follows_normalization(affine: _Affine) -> bool:
    x = affine.x
    while x.op and x.op.definition in _AFFINE_OPS and (earlier := _as_affine(x.op)):
        x = earlier.x
    return is_normalized(x)


def _would_cancel(linear: _Linear, affine: _Affine) -> bool:
    """Whether the shift takes off a mean so large that, in the bias, it would cancel the digits that matter."""
    if affine.shift is None or _follows_normalization(affine):
        return False
    if np.abs(affine.shift).max(initial=0) > _MAX_MEAN:
        return True
    assert linear.weights.constant is not None
    weights = linear.weights.constant.load()
    terms = (weights * affine.shift).reshape(len(weights), -1)
    return bool((np.einsum("ij,ij->i", terms, terms) > _MAX_CANCELLED**2).any())


def _conditions(affine: _Affine, inputs: str) -> bool:
    """Whether it may be what brings raw features to a like size, or takes off their mean.

    Folded into the weights, it would have their rounding errors multiplied by those sizes and means. A normalization's
    gain and offset do no such harm, but left in place they tell the weight modes how large each input is.
    """
    if inputs == "even" and _follows_normalization(affine):
        return False
    if affine.scale is not None and np.abs(affine.scale).max() > _EVEN_RATIO * np.abs(affine.scale).min():
        return True
    return inputs == "centred" and affine.shift is not None


def _find_producer(affine: _Affine) -> tuple[_Linear, slice] | None:
    """The op whose weights can take `affine`, and which of its channels that concerns.

    Everything on the way has one user and commutes with `affine`.
    """
    is_uniform = all(part is None or part.size == 1 for part in (affine.scale, affine.shift))
    value, channels = affine.x, slice(None)
    for _ in range(_MAX_DISTANCE):
        op = value.op
        if op is None or len(value.uses) != 1 or not is_plain(op):
            return None
        if linear := _Linear.of(op):
            return linear, channels
        is_whole = channels == slice(None)
        keeps_channels = op.definition in RESHAPES and op.data.shape[-1:] == value.shape[-1:]
        if keeps_channels or (is_uniform and is_whole and op.definition in (*RESHAPES, tfl.transpose)):
            value = op.data
        elif op.definition is tfl.split and is_whole and op.operands[0].ints() == (value.rank - 1,):
            width = value.shape[-1]
            if not isinstance(width, int):
                return None
            start = op.results.index(value) * width
            value, channels = op.data, slice(start, start + width)
        elif op.definition is tfl.batch_matmul and is_uniform and affine.shift is None:
            value = op.operands[0]  # in attention, the query
        else:
            return None
    return None


def _spread(numbers: Array, neutral: float, channels: slice, linear: _Linear) -> Array:
    """One number for each of the op's channels."""
    assert isinstance(linear.channels, int)
    spread = np.full(linear.channels, neutral, np.float32)
    spread[channels] = numbers
    return spread


def _as_consumer(op: Op, index: int, affine: _Affine) -> _Linear | None:
    """`op`, if it is linear in this operand, along whose last axis its weights run."""
    linear = _Linear.of(op) if op.definition in (tfl.fully_connected, tfl.conv_2d) and index == 0 else None
    if linear is None or linear.weights.constant is None or linear.weights.type.quantization:
        return None
    if affine.x.shape[-1] != linear.weights.shape[-1] or (op.definition is tfl.conv_2d and is_grouped(op)):
        return None
    pads_with_zeros = op.attrs.get("padding") == "SAME" and linear.weights.shape[1:3] != (1, 1)
    return None if affine.shift is not None and pads_with_zeros else linear


def _absorb_input(b: Rewriter, linear: _Linear, affine: _Affine) -> None:
    weights, bias = linear.weights, linear.bias
    if affine.shift is not None:
        shifts = np.broadcast_to(affine.shift, weights.type.static_shape[1:] if weights.type.static_shape else ())
        rows = b.reshape(weights, [linear.channels, -1])
        bias = linear.plus_bias(b, b.reshape(b.batch_matmul(rows, shifts.reshape(-1, 1)), [-1]))
    linear.update(b, weights if affine.scale is None else b.mul(weights, affine.scale), bias)


@rule(tfl.add(tfl.mul(var("x"), const("scale")).used_once(), const("shift")))
def to_depthwise(b: Rewriter, x: Value, scale: Value, shift: Value) -> Replacement:
    """A batch norm with no weights to fold into is one pass over the image as a 1x1 depthwise convolution."""
    channels = x.shape[-1] if x.rank == 4 and is_real(x) else None
    if not all(product(part.shape) == channels != 1 and part.shape[-1] == channels for part in (scale, shift)):
        return None
    window = dict.fromkeys(["stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor", "depth_multiplier"], 1)
    return b.depthwise_conv_2d(x, b.reshape(scale, [1, 1, 1, -1]), b.reshape(shift, [-1]), padding="VALID", **window)
