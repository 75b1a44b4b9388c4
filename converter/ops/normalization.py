"""Normalization."""

from __future__ import annotations

from ..ir import Builder, Value, tf
from .arithmetic import along_channels
from .windows import is_channels_first


@tf.lowering("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def _fused_batch_norm(
    b: Builder, x: Value, scale: Value, offset: Value, mean: Value, variance: Value,
    *, epsilon: float, data_format: str, is_training: bool,
) -> Value:  # fmt: skip
    """Gives the normalized tensor only: the other results serve training."""

    def spread(per_channel: Value) -> Value:
        return along_channels(b, per_channel, x.rank, data_format)

    dtype, x = x.dtype, b.cast(x, dtype=scale.dtype)
    if is_training:  # Keras 2 spells layer normalization this way
        channel_axis = 1 if is_channels_first(data_format) else x.rank - 1
        axes = [axis for axis in range(x.rank) if axis != channel_axis]
        centred = b.sub(x, b.mean(x, axes, keep_dims=True))
        variance = b.mean(b.mul(centred, centred), axes, keep_dims=True)
        y = b.add(b.mul(b.mul(centred, b.rsqrt(b.add(variance, epsilon))), spread(scale)), spread(offset))
    else:
        factor = b.mul(scale, b.rsqrt(b.add(variance, epsilon)))
        y = b.add(b.mul(x, spread(factor)), spread(b.sub(offset, b.mul(mean, factor))))
    return b.cast(y, dtype=dtype)
