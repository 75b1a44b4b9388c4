"""Transposed convolutions, which TensorFlow spells as the gradients of convolutions."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import ShapeError
from ..ir import Attributes, Builder, Kernel, Op, Shape, Value, Weights, tf, tfl
from ..ir.dims import unify
from .common import NO_ACTIVATION, known_dims, shape_of_rank, static
from .conv import convolve_nd, group_count, window_counts, zero_bias
from .kernels import FLOAT, RESCALES, on_micro, versions
from .slicing import subscript
from .terms import Term, elements, size_vector
from .windows import Sliding, channels_last, crop_image, frame_image, spread_image, with_channels_last


def _transposed_shape(shape: Value, x: Value, filter: Shape, attrs: Attributes) -> Shape:
    """`filter` is in TensorFlow's order: [*window, out, in]."""
    batch, *image, channels = known_dims(shape, "output shape", len(filter))
    counts = window_counts(tuple(image), filter[:-2], attrs)
    for dim, expected in zip(shape_of_rank(x, len(filter))[1:], (*counts, filter[-1]), strict=True):
        unify(dim, expected)
    return (unify(x.shape[0], batch), *image, unify(filter[-2], channels))


def _transpose_conv_shape(shape: Value, filter: Value, x: Value, *_: Value, op: Op) -> Shape:
    outputs, height, width, inputs = shape_of_rank(filter, 4)
    return _transposed_shape(shape, x, (height, width, outputs, inputs), op.attrs)


TRANSPOSE_CONV = tfl.define(
    "transpose_conv",
    "shape: int32, filter: any, x, bias?",  # the filter is [out, height, width, in]
    attrs=NO_ACTIVATION,
    shape=_transpose_conv_shape,
    weights=Weights(channel_axis=0, input=2, weights=1, bias=3),
    kernel=Kernel(
        "TRANSPOSE_CONV", FLOAT, "TransposeConvOptions",
        version=versions(
            {3: lambda op: len(op.operands) == 4, 4: lambda op: op.attrs["fused_activation_function"] != "NONE"}, int8=2
        ), integer=RESCALES,
    ),
)  # fmt: skip
CONV_3D_TRANSPOSE = tfl.define(
    "conv_3d_transpose",
    "shape: int32, filter: any, x, bias?",  # the filter is [depth, height, width, out, in]
    attrs=NO_ACTIVATION,
    shape=lambda shape, filter, x, *_, op: _transposed_shape(shape, x, shape_of_rank(filter, 5), op.attrs),
    weights=Weights(channel_axis=3, input=2, weights=1, bias=3),
    kernel=Kernel("CONV_3D_TRANSPOSE", FLOAT, "Conv3DOptions"),
)


def convolve_transposed(
    b: Builder, x: Value, filter: Value, image: Sequence[Term], sliding: Sliding, groups: int = 1
) -> Value:
    """Scatter a channels-last `x` over an image of these sizes, by a filter of shape [*window, out / groups, in]."""
    shape_of_rank(filter, x.rank)
    if groups > 1 or (x.rank == 4 and max(sliding.dilations) > 1):
        return _by_convolution(b, x, filter, image, sliding, groups)
    padded = [size + sum(ends) for size, ends in zip(image, sliding.margins, strict=False)] or image
    shape = size_vector(b, [Term(b, x).sizes[0], *padded, Term(b, filter).sizes[-2]])
    if x.rank == 5:
        y = b.conv_3d_transpose(shape, filter, x, **sliding.attrs())
    else:
        filter = b.transpose(filter, [2, 0, 1, 3])
        strides = dict(zip(("stride_h", "stride_w"), sliding.strides, strict=True))
        y = b.transpose_conv(shape, filter, x, zero_bias(b, filter, 0), padding=sliding.padding, **strides)
    return crop_image(b, y, [before for before, _ in sliding.margins], image) if sliding.margins else y


def _by_convolution(b: Builder, x: Value, filter: Value, image: Sequence[Term], sliding: Sliding, groups: int) -> Value:
    """The kernel knows no groups or dilations. Put zeros between the pixels, and convolve by the flipped filter."""
    *window, depth, inputs = Term(b, filter).sizes
    if isinstance(inputs.size, int) and inputs.size % groups:
        raise ShapeError(f"its {inputs.size} channels do not part into {groups} groups")
    flipped = Term(b, subscript(b, filter, [slice(None, None, -1)] * len(window)))
    grouped = b.transpose(flipped.reshape(-1, depth, groups, inputs // groups).value, [0, 3, 2, 1])
    filter = Term(b, grouped).reshape(*window, inputs // groups, depth * groups).value

    x = Term(b, x).reshape(*Term(b, x).sizes[:-1], inputs).value  # the filter tells channels that may be unknown
    spread = spread_image(b, x, sliding.strides)
    axes = zip(image, Term(b, spread).sizes[1:-1], sliding.spans(window), sliding.amounts(image, window), strict=True)
    margins = [(span - 1 - skipped, size + skipped - present) for size, present, span, (skipped, _) in axes]
    return convolve_nd(b, frame_image(b, spread, margins), filter, Sliding([1] * len(window), sliding.dilations))


def image_sizes(b: Builder, shape: Value, data_format: str) -> list[Term]:
    """The spatial sizes in a shape operand. Conv2DBackpropInput's may hold nothing else."""
    sizes = elements(b, shape, len(known_dims(shape, "output shape")))
    if len(sizes) not in (len(data_format), len(data_format) - 2):
        raise ShapeError(f"its output shape has {len(sizes)} elements, not {len(data_format)}")
    return channels_last(sizes, data_format)[1:-1] if len(sizes) == len(data_format) else sizes


@tf.lowering("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def _input_gradient(b: Builder, shape: Value, filter: Value, x: Value, *, data_format: str, op: Op) -> Value:
    image, dims = image_sizes(b, shape, data_format), known_dims(shape, "output shape")
    depth = shape_of_rank(filter, len(data_format))[-2]
    channels = channels_last(dims, data_format)[-1] if len(dims) == filter.rank else depth

    def build(x: Value) -> Value:
        y = Term(b, convolve_transposed(b, x, filter, image, Sliding.of(op.attrs), group_count(channels, depth)))
        if isinstance(channels, int) or channels == depth:
            return y.value
        # Unknown channels are taken for one group. If they turn out to be more, this fails instead of misleading.
        return y.reshape(*y.sizes[:-1], channels_last(elements(b, shape, x.rank), data_format)[-1]).value

    return with_channels_last(b, x, data_format, build)


@tf.lowering("DepthwiseConv2dNativeBackpropInput")
def _depthwise_input_gradient(b: Builder, shape: Value, filter: Value, x: Value, *, data_format: str, op: Op) -> Value:
    groups = static(shape_of_rank(filter, 4)[2], "the number of channels")
    height, width, _, multiplier = Term(b, filter).sizes
    filter = Term(b, filter).reshape(height, width, 1, multiplier * groups).value
    image, sliding = image_sizes(b, shape, data_format), Sliding.of(op.attrs)
    return with_channels_last(b, x, data_format, lambda x: convolve_transposed(b, x, filter, image, sliding, groups))


on_micro(TRANSPOSE_CONV)
