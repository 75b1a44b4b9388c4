"""Normalization."""

from __future__ import annotations

import math

from ..ir import Builder, Kernel, Value, tf, tfl
from .arithmetic import along_channels
from .common import same_shape, shape_of_rank
from .kernels import FLOAT
from .terms import Term
from .windows import is_channels_first

LOCAL_RESPONSE_NORMALIZATION = tfl.define(
    "local_response_normalization",
    "x",
    shape=lambda x: shape_of_rank(x, 4),
    kernel=Kernel("LOCAL_RESPONSE_NORMALIZATION", FLOAT, "LocalResponseNormalizationOptions"),
)


@tf.lowering("LRN")
def _lrn(b: Builder, x: Value, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Value:
    return b.local_response_normalization(x, radius=depth_radius, bias=bias, alpha=alpha, beta=beta)


@tf.lowering("BatchNormWithGlobalNormalization", shape=same_shape)
def _global_batch_norm(
    b: Builder, x: Value, mean: Value, variance: Value, offset: Value, scale: Value,
    *, variance_epsilon: float, scale_after_normalization: bool,
) -> Value:  # fmt: skip
    factor = b.rsqrt(b.add(variance, variance_epsilon))
    factor = b.mul(factor, scale) if scale_after_normalization else factor
    return b.add(b.mul(x, factor), b.sub(offset, b.mul(mean, factor)))


@tf.lowering("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(
    b: Builder, x: Value, scale: Value, offset: Value, mean: Value, variance: Value,
    *, epsilon: float, data_format: str, is_training: bool = False, exponential_avg_factor: float = 1.0,
) -> list[Value]:  # fmt: skip
    """Gives the normalized tensor, the mean and the variance. The other results serve only gradients."""

    def spread(per_channel: Value) -> Value:
        return along_channels(b, per_channel, x.rank, data_format)

    def running(old: Value, new: Term) -> Value:
        weight = exponential_avg_factor
        return (new if weight == 1 else new * weight + Term(b, old) * (1 - weight)).value

    dtype, x = x.dtype, b.cast(x, dtype=scale.dtype)
    if not is_training:
        factor = b.mul(scale, b.rsqrt(b.add(variance, epsilon)))
        y = b.add(b.mul(x, spread(factor)), spread(b.sub(offset, b.mul(mean, factor))))
        return [b.cast(y, dtype=dtype), mean, variance]

    # Keras 2 spells layer normalization this way.
    channel_axis = 1 if is_channels_first(data_format) else x.rank - 1
    axes = [axis for axis in range(x.rank) if axis != channel_axis]
    centre = b.mean(x, axes, keep_dims=True)
    centred = b.sub(x, centre)
    batch_variance = b.mean(b.mul(centred, centred), axes, keep_dims=True)
    y = b.add(b.mul(b.mul(centred, b.rsqrt(b.add(batch_variance, epsilon))), spread(scale)), spread(offset))
    sizes = Term(b, x).sizes
    count = math.prod([sizes[axis] for axis in axes], start=Term(b, 1)).to(x.dtype)
    unbiased = Term(b, batch_variance).reshape(-1) * (count / (count - 1).at_least(1))
    return [b.cast(y, dtype=dtype), running(mean, Term(b, centre).reshape(-1)), running(variance, unbiased)]
