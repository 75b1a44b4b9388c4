"""Convolutions."""

from __future__ import annotations

from ..errors import ShapeError, Unsupported
from ..ir import Attributes, Builder, Dim, Kernel, Op, Shape, Value, Weights, tf, tfl
from ..ir.dims import unify
from ..ir.limits import check_parts, check_table
from ..ir.types import INT8
from .common import NO_ACTIVATION, known_dims, shape_of_rank, static
from .joining import SPLIT
from .kernels import FLOAT, RESCALES, bias_type, has_narrow_bias, is_hybrid, is_per_channel, on_micro
from .sizes import reshape, size_of, size_product, sizes_of, vector
from .terms import Term
from .windows import Sliding, crop_image, pad_image, to_channels_last, window_count, with_channels_last

_MAX_SEPARATE_GROUPS = 8192  # of a convolution in three dimensions, where each is an op


def window_counts(image: Shape, window: Shape, attrs: Attributes) -> list[Dim]:
    """The spatial sizes that a tfl convolution with these attributes gives."""
    return [
        window_count(size, length, attrs[f"stride_{axis}"], attrs.get(f"dilation_{axis}_factor", 1), attrs["padding"])
        for axis, size, length in zip("dhw"[-len(image) :], image, window, strict=True)
    ]


def _convolved_shape(x: Value, filter: Value, attrs: Attributes, channel_axis: int) -> Shape:
    sizes = window_counts(shape_of_rank(x, 4)[1:3], shape_of_rank(filter, 4)[1:3], attrs)
    return (x.shape[0], *sizes, filter.shape[channel_axis])


def _conv_3d_shape(x: Value, filter: Value, *_: Value, op: Op) -> Shape:
    sizes = window_counts(shape_of_rank(x, 5)[1:4], shape_of_rank(filter, 5)[:3], op.attrs)
    unify(x.shape[4], filter.shape[3])
    return (x.shape[0], *sizes, filter.shape[4])


def _conv_shape(x: Value, filter: Value, bias: Value, *, op: Op) -> Shape:
    shape = _convolved_shape(x, filter, op.attrs, 0)
    channels, depth = x.shape[3], filter.shape[3]
    if isinstance(channels, int) and isinstance(depth, int) and (depth == 0 or channels % depth):
        raise ShapeError(f"its input has {channels} channels, but its filter takes {depth}")
    return shape


def is_grouped(op: Op) -> bool:
    """Whether a tfl.conv_2d's filter may see only some of the input's channels, as it may if they are unknown."""
    return op.data.shape[3] != op.operands[1].shape[3]


def _conv_version(op: Op) -> int:
    if has_narrow_bias(op):
        return 8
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
    kernel=Kernel(
        "CONV_2D",
        FLOAT,
        "Conv2DOptions",
        version=_conv_version,
        fields=bias_type,
        integer=RESCALES,
        nonempty_axes=(0, 1, 2),
    ),
)
DEPTHWISE_CONV_2D = tfl.define(
    "depthwise_conv_2d",
    "x, filter, bias",  # the filter is [1, height, width, out]
    attrs=NO_ACTIVATION,
    shape=lambda x, filter, bias, *, op: _convolved_shape(x, filter, op.attrs, 3),
    weights=Weights(channel_axis=3),
    kernel=Kernel(
        "DEPTHWISE_CONV_2D",
        FLOAT,
        "DepthwiseConv2DOptions",
        version=_depthwise_version,
        integer=RESCALES,
        nonempty_axes=(0, 1, 2),
    ),
)
CONV_3D = tfl.define(
    "conv_3d",
    "x, filter, bias?",  # the filter is [depth, height, width, in, out]
    attrs=NO_ACTIVATION,
    shape=_conv_3d_shape,
    weights=Weights(channel_axis=4),
    kernel=Kernel("CONV_3D", FLOAT, "Conv3DOptions"),
)


def zero_bias(b: Builder, filter: Value, channel_axis: int) -> Value:
    """The convolution kernels cannot do without a bias."""
    return b.fill(vector(b, [size_of(b, filter, channel_axis)]), b.constant(0, filter.dtype))


def convolve(b: Builder, x: Value, filter: Value, **window: object) -> Value:
    """A channels-last convolution by a filter in TensorFlow's layout, [height, width, in / groups, out]."""
    channels, (_, _, depth, outputs) = shape_of_rank(x, 4)[3], shape_of_rank(filter, 4)
    if depth == 1 and isinstance(channels, int) and isinstance(outputs, int) and channels > 1:
        return _convolve_depthwise(b, x, filter, channels, **window)
    if depth == 1 and isinstance(outputs, int) and not isinstance(channels, int):
        # XNNPACK settles the number of groups before it knows the channels, so each output gets a channel of its own.
        check_table(outputs)
        sources = b.floor_div(b.mul(list(range(outputs)), size_of(b, x, 3)), outputs)
        return _convolve_depthwise(b, b.gather(x, sources, axis=3), filter, outputs, **window)
    filter = b.transpose(filter, [3, 0, 1, 2])
    return b.conv_2d(x, filter, zero_bias(b, filter, 0), **window)


def _convolve_depthwise(b: Builder, x: Value, filter: Value, channels: int, **window: object) -> Value:
    height, width, *rest = sizes_of(b, filter)
    filter = reshape(b, filter, [1, height, width, size_product(b, rest)])
    outputs = static(filter.shape[3], "the number of output channels")
    if not channels and x.type.static_shape is None:
        raise Unsupported("it has no channels, so its other sizes must be known")
    multiplier, leftover = divmod(outputs, max(channels, 1))
    if leftover or x.shape[3] not in (channels, *[dim for dim in x.shape[3:] if not isinstance(dim, int)]):
        raise ShapeError(f"its input has {x.shape[3]} channels, which its filter does not take")
    return b.depthwise_conv_2d(x, filter, zero_bias(b, filter, 3), depth_multiplier=multiplier, **window)


def group_count(channels: Dim, depth: Dim) -> int:
    """Into how many groups a filter of this depth parts the channels. One, unless both sizes are known."""
    if not isinstance(channels, int) or not isinstance(depth, int):
        return 1
    if not channels or not depth or channels % depth:
        raise ShapeError(f"its input has {channels} channels, but its filter takes {depth}")
    return channels // depth


def convolve_nd(b: Builder, x: Value, filter: Value, sliding: Sliding) -> Value:
    """A channels-last convolution over up to three axes, by a filter of shape [*window, in / groups, out]."""
    shape_of_rank(filter, x.rank)
    x = pad_image(b, x, sliding.margins)
    if x.rank == 3:
        flat = Sliding([1, *sliding.strides], [1, *sliding.dilations], sliding.padding)
        return b.squeeze(convolve_nd(b, b.expand_dims(x, 1), b.expand_dims(filter, 0), flat), squeeze_dims=(1,))
    if x.rank == 4:
        return convolve(b, x, filter, **sliding.attrs())
    if x.rank != 5:
        raise Unsupported("it must have one, two or three spatial axes")
    groups = group_count(x.shape[4], filter.shape[3])
    if groups == 1:  # the kernel knows no groups, and refuses to run if unknown channels turn out to need them
        return b.conv_3d(x, filter, **sliding.attrs())
    check_parts(groups, _MAX_SEPARATE_GROUPS)
    pairs = zip(*[b.create(SPLIT, 4, whole, num_splits=groups) for whole in (x, filter)], strict=True)
    return b.concatenation(*[b.conv_3d(*pair, **sliding.attrs()) for pair in pairs], axis=4)


@tf.lowering("Conv2D", "Conv3D")
def lower_conv(b: Builder, x: Value, filter: Value, *, data_format: str, op: Op) -> Value:
    return with_channels_last(b, x, data_format, lambda x: convolve_nd(b, x, filter, Sliding.of(op.attrs, data_format)))


@tf.lowering("DepthwiseConv2dNative")
def lower_depthwise_conv(b: Builder, x: Value, filter: Value, *, data_format: str, op: Op) -> Value:
    channels, sliding = static(shape_of_rank(filter, 4)[2], "the number of channels"), Sliding.of(op.attrs)

    def build(x: Value) -> Value:
        return _convolve_depthwise(b, pad_image(b, x, sliding.margins), filter, channels, **sliding.attrs())

    return with_channels_last(b, x, data_format, build)


@tf.lowering("Conv")
def _conv(b: Builder, x: Value, filter: Value, *, data_format: str, batch_dims: int, op: Op) -> Value:
    """Its groups follow from the shapes, like those of Conv2D."""
    axes = "DHW"[batch_dims - x.rank + 1 :]
    layout = f"NC{axes}" if data_format == "CHANNELS_FIRST" else f"N{axes}C"
    sizes = sizes_of(b, x)
    if batch_dims != 1:
        x = reshape(b, x, [size_product(b, sizes[:batch_dims]), *sizes[batch_dims:]])
    y = with_channels_last(b, x, layout, lambda x: convolve_nd(b, x, filter, Sliding.of(op.attrs, layout)))
    return y if batch_dims == 1 else reshape(b, y, [*sizes[:batch_dims], *sizes_of(b, y)[1:]])


@tf.lowering("Conv2DBackpropFilter")
def _filter_gradient(b: Builder, x: Value, shape: Value, gradient: Value, *, data_format: str, op: Op) -> Value:
    """The gradient slides over the input, with the batch as their channels, and strides and dilations swapped."""
    x, gradient = to_channels_last(b, x, data_format), to_channels_last(b, gradient, data_format)
    *window, depth, _ = (static(dim, "the filter's shape") for dim in known_dims(shape, "filter shape", 4))
    if group_count(static(x.shape[3], "the number of channels"), depth) != 1:
        raise Unsupported("it must have one group")
    sliding, window = Sliding.of(op.attrs), [Term(b, size) for size in window]
    x = b.transpose(pad_image(b, x, sliding.amounts(Term(b, x).sizes[1:3], window)), [3, 1, 2, 0])
    sums = convolve_nd(b, x, b.transpose(gradient, [1, 2, 0, 3]), Sliding(sliding.dilations, sliding.strides))
    return b.transpose(crop_image(b, sums, [0, 0], window), [1, 2, 0, 3])


on_micro(CONV_2D, DEPTHWISE_CONV_2D)
