"""Folding per-channel constants into weights, on tf ops. The pass `fold-affine` does more, but only for TFLite."""

from __future__ import annotations

from collections import Counter

import numpy as np

from ...converter.ir import Array, Constant, Module, Op, Replacement, Rewriter, Value, rewrite, rule_on, tf
from ...converter.ir.types import FLOAT32
from ...converter.ops.common import build_tf
from ..registry import register

_NORMS = [tf.FusedBatchNorm, tf.FusedBatchNormV2, tf.FusedBatchNormV3]
_WITH_WEIGHTS = (tf.Conv2D, tf.DepthwiseConv2dNative, tf.MatMul)


@register("fold-batch-norms")
def fold_batch_norms(module: Module) -> None:
    """Fold batch norms, and per-channel scales and shifts, into the tf convolution or matmul before them."""
    readers = Counter(value.constant.origin for op in module.walk() for value in op.operands if value.constant)

    @rule_on([*_NORMS, tf.Mul, tf.Add, tf.AddV2, tf.Sub])
    def fold_into_weights(b: Rewriter, op: Op) -> Replacement:
        found = _as_affine(op)
        if found is None:
            return None
        x, scale, shift = found
        bias_add = x.op if x.op and x.op.definition is tf.BiasAdd and _is_private(x, op) else None
        product = bias_add.operands[0] if bias_add else x
        linear = product.op
        if linear is None or linear.definition not in _WITH_WEIGHTS or not _is_private(product, op):
            return None
        weights, channels = linear.operands[1], x.shape[-1]
        bias = bias_add.operands[1].array() if bias_add else np.zeros((), np.float32)
        if weights.constant is None or bias is None or not isinstance(channels, int):
            return None
        with np.errstate(all="ignore"):
            scale, bias = np.broadcast_to(scale, channels), np.broadcast_to(bias * scale + shift, channels)
        if not (np.isfinite(scale).all() and np.isfinite(bias).all()):
            return None
        if (scale != 1).any():
            if not weights.constant.is_small and readers[weights.constant.origin] > 1:
                return None  # they would be stored twice
            linear.set_operand(1, Value.of(_scaled(linear, weights.constant, scale), weights.name))
        if not bias_add and not bias.any():
            return product
        b.location, offsets = op.location, Value.of(Constant.of(bias, FLOAT32), f"{linear.location}/bias")
        device = {"device": op.attrs["device"]} if "device" in op.attrs else {}
        return build_tf(b, "BiasAdd", [product, offsets], FLOAT32, data_format="NHWC", **device)

    rewrite(module, [fold_into_weights])


def _has_channels_last(op: Op) -> bool:
    return op.attrs.get("data_format", "NHWC") == "NHWC"


def _is_private(value: Value, user: Op) -> bool:
    return len(value.uses) == 1 and value.op is not None and value.home is user.block and _has_channels_last(value.op)


def _as_affine(op: Op) -> tuple[Value, Array, Array] | None:
    """`x`, `scale` and `shift`, if the op computes `x * scale + shift` with vectors along the last axis."""
    is_reversed = op.definition not in (*_NORMS, tf.Sub) and op.operands[0].constant is not None
    x, *others = op.operands[::-1] if is_reversed else op.operands
    if op.stale or x.dtype is not FLOAT32 or x.shape != op.result.shape or not _has_channels_last(op):
        return None
    constants = [each.constant for each in others if each.constant and each.constant.size == (each.shape or (1,))[-1]]
    if len(constants) != len(others) or op.attrs.get("is_training") or any(each.uses for each in op.results[1:]):
        return None
    vectors, one = [constant.load().reshape(-1) for constant in constants], np.ones(1, np.float32)
    if op.definition in _NORMS:
        gamma, beta, mean, variance = vectors
        with np.errstate(all="ignore"):
            scale = gamma / np.sqrt(variance + np.float32(op.attrs["epsilon"]))
            return x, scale, beta - mean * scale
    if op.definition is tf.Mul:
        return x, vectors[0], 0 * one
    return x, one, -vectors[0] if op.definition is tf.Sub else vectors[0]


def _scaled(linear: Op, weights: Constant, scale: Array) -> Constant:
    if linear.definition is tf.DepthwiseConv2dNative:
        scale = scale.reshape(weights.shape[2:])
    elif linear.attrs.get("transpose_b"):
        scale = scale.reshape(-1, 1)
    return Constant.derived(FLOAT32, weights.shape, lambda array: array * scale, weights)
