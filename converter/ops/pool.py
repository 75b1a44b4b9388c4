"""Pooling."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..ir import Builder, Kernel, Op, OpDef, Shape, Value, tf, tfl
from .common import NO_ACTIVATION, known_ints, shape_of_rank
from .kernels import FLOAT, USUAL_VERSIONS
from .windows import explicit_padding, spatial, window_count, with_channels_last


def _pooled_shape(
    x: Value, *, filter_height: int, filter_width: int, stride_h: int, stride_w: int, padding: str
) -> Shape:
    batch, height, width, channels = shape_of_rank(x, 4)
    rows = window_count(height, filter_height, stride_h, 1, padding)
    return batch, rows, window_count(width, filter_width, stride_w, 1, padding), channels


def _define_pool(name: str) -> OpDef:
    kernel = Kernel(name.upper(), FLOAT, "Pool2DOptions", version=USUAL_VERSIONS)
    return tfl.define(name, "x", attrs=NO_ACTIVATION, shape=_pooled_shape, kernel=kernel)


MAX_POOL_2D = _define_pool("max_pool_2d")
AVERAGE_POOL_2D = _define_pool("average_pool_2d")


def _pool(b: Builder, record: OpDef, x: Value, window: Sequence[int], strides: Sequence[int], op: Op) -> Value:
    data_format, padding = op.attrs["data_format"], op.attrs["padding"]
    height, width = spatial(window, data_format, "window")
    stride_h, stride_w = spatial(strides, data_format, "stride")

    def build(x: Value) -> Value:
        if padding == "EXPLICIT":  # only MaxPool has it
            x = b.padv2(x, explicit_padding(op.attrs["explicit_paddings"], data_format), np.finfo(np.float32).min)
        attrs = {"filter_height": height, "filter_width": width, "stride_h": stride_h, "stride_w": stride_w}
        return b.create(record, x, padding="SAME" if padding == "SAME" else "VALID", **attrs)[0]

    return with_channels_last(b, x, data_format, build)


@tf.lowering("AvgPool")
def _avg_pool(b: Builder, x: Value, *, ksize: Sequence[int], strides: Sequence[int], op: Op) -> Value:
    return _pool(b, AVERAGE_POOL_2D, x, ksize, strides, op)


@tf.lowering("MaxPool")
def _max_pool(b: Builder, x: Value, *, ksize: Sequence[int], strides: Sequence[int], op: Op) -> Value:
    return _pool(b, MAX_POOL_2D, x, ksize, strides, op)


@tf.lowering("MaxPoolV2")
def _max_pool_v2(b: Builder, x: Value, window: Value, strides: Value, *, op: Op) -> Value:
    return _pool(b, MAX_POOL_2D, x, known_ints(window, "window"), known_ints(strides, "strides"), op)
