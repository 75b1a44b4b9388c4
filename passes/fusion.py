"""Folding what surrounds a convolution or a matrix product into it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..converter.ir import (
    Module,
    Op,
    Replacement,
    Rewriter,
    Value,
    const,
    rewrite,
    rule,
    rule_on,
    scalar,
    tfl,
    var,
)  # fmt: skip
from ..converter.ir.types import FLOAT32
from ..converter.ops.windows import same_padding, window_count
from .registry import register
from .simplify import RESHAPES, rebuild


@register("fold-affine")
def fold_affine(module: Module) -> None:
    """Fold batch norms, biases and other per-channel constants into the convolution or matmul before them."""
    rewrite(module, [fold_shift, fold_negative_shift, fold_subtrahend, fold_scale, fold_divisor])


@register("fold-padding")
def fold_padding(module: Module) -> None:
    """Replace a PAD before a convolution by "SAME" padding, where the two are equal."""
    rewrite(module, [pad_to_same])


@register("fuse-activations")
def fuse_activations(module: Module) -> None:
    """Recognise clamps as ReLUs, and apply each ReLU inside the op before it."""
    rewrite(module, [clamp_to_relu, clamp_to_relu6, clamp_to_relu_n1_to_1])
    rewrite(module, [fuse_activation])  # only now, or half of a ReLU6 would be fused


def _sole_source(value: Value) -> tuple[Op | None, Op | None]:
    """The op without an activation that computes `value` for one user, and the reshape in between, if any."""
    reshape = None
    if value.op is not None and value.op.definition in RESHAPES and len(value.uses) == 1:
        reshape, value = value.op, value.op.data
    source = value.op
    if source is None or len(value.uses) != 1 or source.attrs.get("fused_activation_function") != "NONE":
        return None, None
    return (source, reshape) if value.dtype is FLOAT32 else (None, None)


def _reshaped(b: Rewriter, value: Value, reshape: Op | None) -> Value:
    return value if reshape is None else rebuild(b, reshape, value, *reshape.operands[1:])


def _per_channel(b: Rewriter, constant: Value, x: Value, linear: Op) -> Value | None:
    """A finite constant that meets `x` as one number for each channel of `linear`, as a vector."""
    channels, shape = linear.result.shape[-1], constant.shape
    if not isinstance(channels, int) or len(shape) > x.rank or any(dim != 1 for dim in shape[:-1]):
        return None
    if shape[-1:] not in ((), (1,)) and not shape[-1] == x.shape[-1] == channels:
        return None
    assert constant.constant is not None
    numbers = constant.constant.load().reshape(-1)
    return b.constant(np.broadcast_to(numbers, channels)) if np.isfinite(numbers).all() else None


def _fold(b: Rewriter, x: Value, scale: Value | None = None, shift: Value | None = None) -> Value | None:
    """`x * scale + shift`, by changing the weights and the bias of the op that computes `x`."""
    linear, reshape = _sole_source(x)
    layout = linear and linear.definition.weights
    if linear is None or layout is None:
        return None
    operands = list(linear.operands)
    weights, bias = operands[layout.weights], next(iter(operands[layout.bias :]), None)
    if bias is not None and bias.constant is None:
        return None
    if scale is not None:
        factors = _per_channel(b, scale, x, linear)
        if factors is None or weights.constant is None or weights.type.quantization:
            return None
        if len(weights.uses) > 1 and not weights.constant.is_small:
            return None  # the file would hold them twice
        along_channels = [-1 if axis == layout.channel_axis else 1 for axis in range(weights.rank)]
        operands[layout.weights] = _named(b.mul(weights, b.reshape(factors, along_channels)), weights)
        bias = bias and b.mul(bias, factors)
    if shift is not None:
        offsets = _per_channel(b, shift, x, linear)
        if offsets is None:
            return None
        bias = offsets if bias is None else b.add(bias, offsets)
    operands[layout.bias :] = [] if bias is None else [bias]
    b.location = linear.location
    return _reshaped(b, rebuild(b, linear, *operands), reshape)


def _named(value: Value, like: Value) -> Value:
    value.name = like.name
    return value


@rule(tfl.add(var("x"), const("shift")))
def fold_shift(b: Rewriter, x: Value, shift: Value) -> Replacement:
    return _fold(b, x, shift=shift)


@rule(tfl.sub(var("x"), const("shift")))
def fold_negative_shift(b: Rewriter, x: Value, shift: Value) -> Replacement:
    return _fold(b, x, shift=b.neg(shift))


@rule(tfl.sub(const("shift"), var("x")))
def fold_subtrahend(b: Rewriter, x: Value, shift: Value) -> Replacement:
    return _fold(b, x, b.constant(-1.0), shift)


@rule(tfl.mul(var("x"), const("scale")))
def fold_scale(b: Rewriter, x: Value, scale: Value) -> Replacement:
    return _fold(b, x, scale)


@rule(tfl.div(var("x"), const("divisor")))
def fold_divisor(b: Rewriter, x: Value, divisor: Value) -> Replacement:
    return _fold(b, x, b.div(1, divisor))


@rule_on([tfl.conv_2d, tfl.depthwise_conv_2d])
def pad_to_same(b: Rewriter, conv: Op) -> Replacement:
    pad = conv.data.op
    if pad is None or pad.definition is not tfl.pad or conv.attrs["padding"] != "VALID":
        return None
    amounts = pad.operands[1].ints()
    if amounts is None or any(amounts[:2]) or any(amounts[6:]):
        return None
    if all(_equals_same(conv, pad.data, axis, amounts[2 * axis : 2 * axis + 2]) for axis in (1, 2)):
        return rebuild(b, conv, pad.data, *conv.operands[1:], padding="SAME")
    return None


def _equals_same(conv: Op, unpadded: Value, axis: int, amounts: Sequence[int]) -> bool:
    """Windows that start at the same place and are as many are the same, whatever padding is left over."""
    name = "hw"[axis - 1]
    size, window = unpadded.shape[axis], conv.operands[1].shape[axis]
    stride, dilation = conv.attrs[f"stride_{name}"], conv.attrs[f"dilation_{name}_factor"]
    same = same_padding(size, window, stride, dilation) if isinstance(window, int) else None
    count = window_count(size + sum(amounts), window, stride, dilation, "VALID")
    return same is not None and same[0] == amounts[0] and count == window_count(size, window, stride, dilation, "SAME")


@rule(tfl.maximum(var("x"), scalar(0)))
def clamp_to_relu(b: Rewriter, x: Value) -> Replacement:
    return b.relu(x) if x.dtype is FLOAT32 else None


@rule(tfl.minimum(tfl.relu(var("x")), scalar(6)), tfl.relu(tfl.minimum(var("x"), scalar(6))))
def clamp_to_relu6(b: Rewriter, x: Value) -> Replacement:
    return b.relu6(x)


@rule(
    tfl.minimum(tfl.maximum(var("x"), scalar(-1)), scalar(1)),
    tfl.maximum(tfl.minimum(var("x"), scalar(1)), scalar(-1)),
)
def clamp_to_relu_n1_to_1(b: Rewriter, x: Value) -> Replacement:
    return b.relu_n1_to_1(x) if x.dtype is FLOAT32 else None


@rule_on([tfl.relu, tfl.relu6, tfl.relu_n1_to_1])
def fuse_activation(b: Rewriter, op: Op) -> Replacement:
    source, reshape = _sole_source(op.data)
    if source is None:
        return None
    b.location = source.location
    fused = rebuild(b, source, *source.operands, fused_activation_function=op.definition.short_name.upper())
    return _reshaped(b, fused, reshape)
