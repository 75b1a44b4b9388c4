"""Ops that TensorFlow's own graph optimizers leave behind, taken apart again."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..errors import ShapeError, Unsupported
from ..ir import Builder, Op, Value, tf
from .arithmetic import along_channels
from .conv import convolve_nd, lower_conv, lower_depthwise_conv
from .normalization import batch_norm
from .windows import Sliding

_ACTIVATIONS: dict[str, Callable[[Builder, Value], Value]] = {
    "Identity": lambda b, x: x,
    "Relu": lambda b, x: b.relu(x),
    "Relu6": lambda b, x: b.relu6(x),
    "Elu": lambda b, x: b.elu(x),
    "Tanh": lambda b, x: b.tanh(x),
    "Sigmoid": lambda b, x: b.logistic(x),
    "GeluExact": lambda b, x: b.gelu(x, approximate=False),
    "GeluApproximate": lambda b, x: b.gelu(x, approximate=True),
    "_FusedHardSwish": lambda b, x: b.hard_swish(x),
    "_MklSwish": lambda b, x: b.mul(x, b.logistic(x)),
}
_OPERAND_COUNTS = {"BiasAdd": 1, "Add": 1, "FusedBatchNorm": 4}


def _activate(b: Builder, x: Value, name: str) -> Value:
    if name not in _ACTIVATIONS:
        raise Unsupported(f"a fused {name!r} is not supported")
    return _ACTIVATIONS[name](b, x)


def _finish(b: Builder, y: Value, arguments: Sequence[Value], op: Op) -> Value:
    """Apply the `fused_ops`, each of which takes its operands from the front of `arguments`."""
    data_format, steps = op.attrs.get("data_format", "NHWC"), op.attrs["fused_ops"]
    if sum(_OPERAND_COUNTS.get(step, 0) for step in steps) != len(arguments):
        raise ShapeError(f"its {len(arguments)} further operands do not suit the fused ops {list(steps)}")
    for step in steps:
        if step == "BiasAdd":
            y = b.add(y, along_channels(b, arguments[0], y.rank, data_format))
        elif step == "Add":
            y = b.add(y, arguments[0])
        elif step == "FusedBatchNorm":
            y = batch_norm(b, y, *arguments[:4], epsilon=op.attrs["epsilon"], data_format=data_format)[0]
        elif step == "LeakyRelu":
            y = b.leaky_relu(y, alpha=op.attrs["leakyrelu_alpha"])
        else:
            y = _activate(b, y, step)
        arguments = arguments[_OPERAND_COUNTS.get(step, 0) :]
    return y


@tf.lowering("_FusedConv2D", "_FusedConv3D")
def _fused_conv(b: Builder, x: Value, filter: Value, *arguments: Value, data_format: str, op: Op) -> Value:
    if op.attrs.get("filter_format", "HWIO") != "HWIO":
        raise Unsupported("its filter format must be HWIO")
    return _finish(b, lower_conv(b, x, filter, data_format=data_format, op=op), arguments, op)


@tf.lowering("_FusedDepthwiseConv2dNative")
def _fused_depthwise_conv(b: Builder, x: Value, filter: Value, *arguments: Value, data_format: str, op: Op) -> Value:
    return _finish(b, lower_depthwise_conv(b, x, filter, data_format=data_format, op=op), arguments, op)


@tf.lowering("_FusedMatMul")
def _fused_matmul(
    b: Builder, x: Value, y: Value, *arguments: Value, transpose_a: bool, transpose_b: bool, op: Op
) -> Value:
    return _finish(b, b.batch_matmul(x, y, adj_x=transpose_a, adj_y=transpose_b), arguments, op)


@tf.lowering("_FusedBatchNormEx")
def _fused_batch_norm(b: Builder, *operands: Value, activation_mode: str, op: Op) -> list[Value]:
    names = ("epsilon", "data_format", "is_training", "exponential_avg_factor")
    y, *statistics = batch_norm(b, *operands[:5], **{name: op.attrs[name] for name in names})
    for side_input in operands[5:]:
        y = b.add(y, side_input)
    return [_activate(b, y, activation_mode), *statistics]


@tf.lowering("FusedPadConv2D")
def _pad_and_convolve(b: Builder, x: Value, paddings: Value, filter: Value, *, mode: str, op: Op) -> Value:
    return convolve_nd(b, b.mirror_pad(x, paddings, mode=mode), filter, Sliding.of(op.attrs))


@tf.lowering("FusedResizeAndPadConv2D")
def _resize_pad_and_convolve(
    b: Builder, x: Value, size: Value, paddings: Value, filter: Value, *, resize_align_corners: bool, mode: str, op: Op
) -> Value:
    resized = b.resize_bilinear(x, size, align_corners=resize_align_corners, half_pixel_centers=False)
    return _pad_and_convolve(b, resized, paddings, filter, mode=mode, op=op)
