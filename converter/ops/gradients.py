"""The gradients of elementwise ops, which models that differentiate themselves hold. `y` is the forward result."""

from __future__ import annotations

from ..ir import Builder, Value, tf
from .activations import SELU_ALPHA, SELU_SCALE
from .complex_numbers import conjugate


@tf.lowering("ReciprocalGrad", "InvGrad")
def _reciprocal(b: Builder, y: Value, dy: Value) -> Value:
    return b.mul(b.neg(dy), b.square(conjugate(b, y)))


@tf.lowering("SqrtGrad")
def _sqrt(b: Builder, y: Value, dy: Value) -> Value:
    return b.div(b.mul(dy, 0.5), conjugate(b, y))


@tf.lowering("RsqrtGrad")
def _rsqrt(b: Builder, y: Value, dy: Value) -> Value:
    y = conjugate(b, y)
    return b.mul(b.mul(b.mul(dy, -0.5), y), b.square(y))


@tf.lowering("SigmoidGrad")
def _sigmoid(b: Builder, y: Value, dy: Value) -> Value:
    return b.mul(b.mul(dy, y), b.sub(1, y))


@tf.lowering("TanhGrad")
def _tanh(b: Builder, y: Value, dy: Value) -> Value:
    return b.mul(dy, b.sub(1, b.square(y)))


@tf.lowering("ReluGrad")
def _relu(b: Builder, dy: Value, x: Value) -> Value:
    return b.mul(dy, b.cast(b.greater(x, 0), dtype=dy.dtype))


@tf.lowering("Relu6Grad")
def _relu6(b: Builder, dy: Value, x: Value) -> Value:
    return b.mul(dy, b.cast(b.logical_and(b.greater(x, 0), b.less(x, 6)), dtype=dy.dtype))


@tf.lowering("LeakyReluGrad")
def _leaky_relu(b: Builder, dy: Value, x: Value, *, alpha: float) -> Value:
    return b.select_v2(b.greater(x, 0), dy, b.mul(dy, alpha))


@tf.lowering("EluGrad")
def _elu(b: Builder, dy: Value, y: Value) -> Value:
    return b.mul(dy, b.add(b.minimum(y, 0), 1))


@tf.lowering("SeluGrad")
def _selu(b: Builder, dy: Value, y: Value) -> Value:
    return b.mul(dy, b.select_v2(b.less(y, 0), b.add(y, SELU_SCALE * SELU_ALPHA), SELU_SCALE))


@tf.lowering("SoftplusGrad")
def _softplus(b: Builder, dy: Value, x: Value) -> Value:
    return b.mul(dy, b.logistic(x))


@tf.lowering("SoftsignGrad")
def _softsign(b: Builder, dy: Value, x: Value) -> Value:
    return b.div(dy, b.square(b.add(b.abs(x), 1)))


@tf.lowering("BiasAddGrad")
def _bias_add(b: Builder, dy: Value, *, data_format: str) -> Value:
    channels = 1 if data_format == "NCHW" else dy.rank - 1
    return b.sum(dy, [axis for axis in range(dy.rank) if axis != channels], keep_dims=False)
