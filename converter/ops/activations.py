"""Activation functions."""

from __future__ import annotations

import math

import numpy as np

from ..ir import Array, Builder, Kernel, Value, tf, tfl
from ..ir.records import Integer
from .common import alias, elementwise, same_shape
from .kernels import (
    FLOAT,
    INT8_IS_VERSION_2,
    PROBABILITY,
    RESCALES,
    RESCALES_INT8,
    USUAL_VERSIONS,
    WITHIN_ONE,
    XNNPACK_RANK,
    in_place,
    on_2_14,
    on_micro,
    versions,
)
from .numerics import log1p_of_fraction, real_function

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805


def _gelu(x: Array, *, approximate: bool) -> Array:
    if approximate:
        return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return 0.5 * x * np.vectorize(math.erfc, [float])(-x / math.sqrt(2))


def _log_softmax(x: Array) -> Array:
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


RELU = elementwise(
    "relu", "x", lambda x: np.maximum(x, 0), Kernel("RELU", FLOAT, version=USUAL_VERSIONS, integer=RESCALES)
)
RELU6 = elementwise(
    "relu6", "x", lambda x: np.clip(x, 0, 6), Kernel("RELU6", FLOAT, version=USUAL_VERSIONS, integer=RESCALES)
)
RELU_N1_TO_1 = elementwise(
    "relu_n1_to_1", "x", lambda x: np.clip(x, -1, 1), Kernel("RELU_N1_TO_1", FLOAT, integer=RESCALES_INT8)
)
TANH = elementwise("tanh", "x", np.tanh, Kernel("TANH", FLOAT, version=USUAL_VERSIONS, integer=WITHIN_ONE))
LOGISTIC = elementwise(
    "logistic",
    "x",
    lambda x: 1 / (1 + np.exp(-x)),
    Kernel("LOGISTIC", FLOAT, version=USUAL_VERSIONS, integer=PROBABILITY),
)
ELU = elementwise("elu", "x", lambda x: np.where(x < 0, np.expm1(x), x), Kernel("ELU", FLOAT, integer=RESCALES_INT8))
HARD_SWISH = elementwise(
    "hard_swish", "x", lambda x: x * np.clip(x + 3, 0, 6) / 6, Kernel("HARD_SWISH", FLOAT, integer=RESCALES_INT8)
)
GELU = elementwise(
    "gelu", "x", _gelu, Kernel("GELU", FLOAT, "GeluOptions", version=INT8_IS_VERSION_2, integer=RESCALES)
)
LEAKY_RELU = elementwise(
    "leaky_relu", "x", lambda x, *, alpha: np.where(x > 0, x, x * alpha),
    Kernel("LEAKY_RELU", FLOAT, "LeakyReluOptions", version=versions(int16=2), integer=RESCALES),
)  # fmt: skip
SOFTMAX = tfl.define(
    "softmax",
    "x",
    attrs={"beta": 1.0},
    shape=same_shape,
    fold=lambda x, *, beta=1.0: np.exp(_log_softmax(x * beta)),
    kernel=Kernel(
        "SOFTMAX", FLOAT, "SoftmaxOptions", XNNPACK_RANK, USUAL_VERSIONS, integer=PROBABILITY, nonempty_axes=(-1,)
    ),
)
LOG_SOFTMAX = tfl.define(
    "log_softmax",
    "x",
    shape=same_shape,
    fold=_log_softmax,
    kernel=Kernel(
        "LOG_SOFTMAX",
        FLOAT,
        version=INT8_IS_VERSION_2,
        integer=Integer((8,), fixed={8: (1 / 16, 127)}),
        nonempty_axes=(-1,),
    ),
)

alias(TANH, "Tanh")
alias(LOGISTIC, "Sigmoid")
alias(ELU, "Elu")
alias(SOFTMAX, "Softmax")
alias(LOG_SOFTMAX, "LogSoftmax")


@tf.lowering("Relu", shape=same_shape, elementwise=True)
def _relu(b: Builder, x: Value) -> Value:
    return b.relu(x) if x.dtype.is_float else b.maximum(x, 0)


@tf.lowering("Relu6", shape=same_shape, elementwise=True)
def _relu6(b: Builder, x: Value) -> Value:
    return b.relu6(x) if x.dtype.is_float else b.minimum(b.maximum(x, 0), 6)


@tf.lowering("LeakyRelu", shape=same_shape, elementwise=True)
def _leaky_relu(b: Builder, x: Value, *, alpha: float) -> Value:
    return b.leaky_relu(x, alpha=alpha)


@real_function("Selu")
def _selu(b: Builder, x: Value) -> Value:
    return b.mul(b.leaky_relu(b.elu(x), alpha=SELU_ALPHA), SELU_SCALE)


@real_function("Softplus")
def _softplus(b: Builder, x: Value) -> Value:
    """This form neither overflows for large x nor rounds to 0 for very negative x."""
    return b.add(b.relu(x), log1p_of_fraction(b, b.exp(b.neg(b.abs(x)))))


@real_function("Softsign")
def _softsign(b: Builder, x: Value) -> Value:
    return b.div(x, b.add(b.abs(x), 1))


on_micro(RELU, RELU6, TANH, LOGISTIC, ELU, HARD_SWISH, LEAKY_RELU, SOFTMAX, LOG_SOFTMAX)
on_2_14(GELU, bits=(8,))
in_place(SOFTMAX)
