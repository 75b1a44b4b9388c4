"""Two-dimensional convolutions."""

from __future__ import annotations

from collections.abc import Callable

from ..errors import ShapeError
from ..ir import Attributes, Builder, Kernel, Op, Shape, Value, Weights, tf, tfl
from ..ir.types import INT8
from .common import NO_ACTIVATION, shape_of_rank, static
from .kernels import FLOAT, is_hybrid, is_per_channel
from .sizes import reshape, size_of, size_product, sizes_of, vector
from .windows import explicit_padding, spatial, window_count, with_channels_last


def _convolved_shape(x: Value, filter: Value, attrs: Attributes, channel_axis: int) -> Shape:
    batch, *image, _ = shape_of_rank(x, 4)
    sizes = [
        window_count(size, window, attrs[f"stride_{axis}"], attrs[f"dilation_{axis}_factor"], attrs["padding"])
        for axis, size, window in zip("hw", image, shape_of_rank(filter, 4)[1:3], strict=True)
    ]
    return (batch, *sizes, filter.shape[channel_axis])


def _conv_shape(x: Value, filter: Value, bias: Value, *, op: Op) -> Shape:
    shape = _convolved_shape(x, filter, op.attrs, 0)
    channels, depth = x.shape[3], filter.shape[3]
    if isinstance(channels, int) and isinstance(depth, int) and (depth == 0 or channels % depth):
        raise ShapeError(f"its input has {channels} channels, but its filter takes {depth}")
    return shape


def is_grouped(op: Op) -> bool:
    """Whether a tfl.conv_2d's filter sees only some of the input's channels."""
    channels = op.data.shape[3]
    return isinstance(channels, int) and channels != op.operands[1].shape[3]


def _conv_version(op: Op) -> int:
    if is_grouped(op):
        return 6
    if is_hybrid(op):
        return 5 if is_per_channel(op, 1) else 2
    return 3 if op.data.dtype is INT8 else 1


def _depthwise_version(op: Op) -> int:
    if is_hybrid(op):
        return 6 if is_per_channel(op, 1) else 4
    is_dilated = op.attrs["dilation_h_factor"] != 1 or op.attrs["dilation_w_factor"] != 1
    return 3 if op.data.dtype is INT8 else 2 if is_dilated else 1


CONV_2D = tfl.define(
    "conv_2d",
    "x, filter, bias",  # the filter is [out, height, width, in]
    attrs=NO_ACTIVATION,
    shape=_conv_shape,
    weights=Weights(channel_axis=0),
    kernel=Kernel("CONV_2D", FLOAT, "Conv2DOptions", version=_conv_version),
)
DEPTHWISE_CONV_2D = tfl.define(
    "depthwise_conv_2d",
    "x, filter, bias",  # the filter is [1, height, width, out]
    attrs=NO_ACTIVATION,
    shape=lambda x, filter, bias, *, op: _convolved_shape(x, filter, op.attrs, 3),
    weights=Weights(channel_axis=3),
    kernel=Kernel("DEPTHWISE_CONV_2D", FLOAT, "DepthwiseConv2DOptions", version=_depthwise_version),
)


def zero_bias(b: Builder, filter: Value, channel_axis: int) -> Value:
    """The convolution kernels cannot do without a bias."""
    return b.fill(vector(b, [size_of(b, filter, channel_axis)]), b.constant(0, filter.dtype))


def convolve(b: Builder, x: Value, filter: Value, **window: object) -> Value:
    """A channels-last convolution by a filter in TensorFlow's layout, [height, width, in / groups, out]."""
    channels, (_, _, depth, outputs) = shape_of_rank(x, 4)[3], shape_of_rank(filter, 4)
    if depth == 1 and isinstance(channels, int) and isinstance(outputs, int) and channels > 1:
        return _convolve_depthwise(b, x, filter, channels, **window)
    filter = b.transpose(filter, [3, 0, 1, 2])
    return b.conv_2d(x, filter, zero_bias(b, filter, 0), **window)


def _convolve_depthwise(b: Builder, x: Value, filter: Value, channels: int, **window: object) -> Value:
    height, width, *rest = sizes_of(b, filter)
    filter = reshape(b, filter, [1, height, width, size_product(b, rest)])
    outputs = static(filter.shape[3], "the number of output channels")
    if outputs % channels or x.shape[3] not in (channels, *[dim for dim in x.shape[3:] if not isinstance(dim, int)]):
        raise ShapeError(f"its input has {x.shape[3]} channels, which its filter does not take")
    return b.depthwise_conv_2d(x, filter, zero_bias(b, filter, 3), depth_multiplier=outputs // channels, **window)


def lower_windowed(b: Builder, x: Value, attrs: Attributes, build: Callable[..., Value]) -> Value:
    """Call `build(x, **window)` with a tf convolution's attributes, as the tfl convolutions spell them."""
    data_format = attrs["data_format"]
    stride_h, stride_w = spatial(attrs["strides"], data_format, "stride")
    dilation_h, dilation_w = spatial(attrs["dilations"], data_format, "dilation")
    is_explicit = attrs["padding"] == "EXPLICIT"

    def build_channels_last(x: Value) -> Value:
        return build(
            b.pad(x, explicit_padding(attrs["explicit_paddings"], data_format)) if is_explicit else x,
            padding="VALID" if is_explicit else attrs["padding"],
            stride_h=stride_h,
            stride_w=stride_w,
            dilation_h_factor=dilation_h,
            dilation_w_factor=dilation_w,
        )

    return with_channels_last(b, x, data_format, build_channels_last)


@tf.lowering("Conv2D")
def _conv_2d(b: Builder, x: Value, filter: Value, *, op: Op) -> Value:
    return lower_windowed(b, x, op.attrs, lambda x, **window: convolve(b, x, filter, **window))


@tf.lowering("DepthwiseConv2dNative")
def _depthwise_conv_2d(b: Builder, x: Value, filter: Value, *, op: Op) -> Value:
    channels = static(shape_of_rank(filter, 4)[2], "the number of channels")
    return lower_windowed(b, x, op.attrs, lambda x, **window: _convolve_depthwise(b, x, filter, channels, **window))
