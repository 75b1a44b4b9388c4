"""Random numbers that differ on each run. They have TensorFlow's distributions, and a seed makes them repeatable."""

from __future__ import annotations

import math

from ..errors import Unsupported
from ..ir import Builder, DType, Effect, Kernel, Op, OpDef, Shape, Value, tf, tfl
from ..ir.types import FLOAT32, INT32, INT64
from .common import known_dims, shape_of_rank
from .control import WHILE, WHILE_REGION
from .joining import concatenate
from .kernels import FLOAT
from .special import centred_normal_quantile

_DIGIT = 2**21  # a uniform float32 has 23 random bits, so three give a non-negative int64
_SEED_SPELLING = dict.fromkeys(["seed", "seed2"], "{} : i64")


def _generator(name: str) -> OpDef:
    return tfl.define(
        name,
        "shape: int32 -> float32",
        shape=lambda shape: known_dims(shape, "shape"),
        effect=Effect.RANDOM,
        kernel=Kernel(name.upper(), frozenset([INT32]), "RandomOptions"),
        spelling=_SEED_SPELLING,
    )


def _multinomial_shape(logits: Value, count: Value) -> Shape:
    return shape_of_rank(logits, 2)[0], *known_dims(count, "number of samples", 1)


RANDOM_UNIFORM = _generator("random_uniform")
RANDOM_STANDARD_NORMAL = _generator("random_standard_normal")
MULTINOMIAL = tfl.define(
    "multinomial",
    "logits, count: int32 -> ?",
    shape=_multinomial_shape,
    effect=Effect.RANDOM,
    kernel=Kernel("MULTINOMIAL", FLOAT, "RandomOptions"),
    spelling=_SEED_SPELLING,
)


def _seeds(op: Op) -> dict[str, int]:
    """A kernel goes back to its seed whenever shapes change, so in a loop each step could draw the same numbers."""
    holder = op
    while holder.block is not None and (holder := holder.block.parent) is not None:
        if holder.definition in (WHILE, WHILE_REGION):
            return {"seed": 0, "seed2": 0}
    return {"seed": op.attrs["seed"], "seed2": op.attrs["seed2"]}


@tf.lowering("RandomUniform", effect=Effect.RANDOM)
def _uniform(b: Builder, shape: Value, *, dtype: DType, op: Op) -> Value:
    return b.cast(b.random_uniform(shape, **_seeds(op)), dtype=dtype)


@tf.lowering("RandomStandardNormal", effect=Effect.RANDOM)
def _normal(b: Builder, shape: Value, *, dtype: DType, op: Op) -> Value:
    return b.cast(b.random_standard_normal(shape, **_seeds(op)), dtype=dtype)


@tf.lowering("TruncatedNormal", effect=Effect.RANDOM)
def _truncated_normal(b: Builder, shape: Value, *, dtype: DType, op: Op) -> Value:
    """The quantiles of the mass that lies within two standard deviations."""
    mass = math.erf(math.sqrt(2))
    centred = b.mul(b.sub(_uniform(b, shape, dtype=FLOAT32, op=op), 0.5), 2 * mass)
    return b.cast(centred_normal_quantile(b, centred), dtype=dtype)


@tf.lowering("RandomUniformInt", effect=Effect.RANDOM)
def _uniform_int(b: Builder, shape: Value, low: Value, high: Value, *, op: Op) -> Value:
    start = b.cast(low, dtype=INT64)
    span = b.sub(b.cast(high, dtype=INT64), start)
    if any(known <= 0 for known in span.ints() or ()):
        raise Unsupported("its range must hold from 1 to 2^63 - 1 numbers")
    draws = b.random_uniform(concatenate(b, [b.cast(shape, dtype=INT32), b.constant([3])], 0), **_seeds(op))
    digits = b.cast(b.mul(draws, _DIGIT), dtype=INT64)
    bits = b.sum(b.mul(digits, [1, _DIGIT, _DIGIT**2]), [digits.rank - 1], keep_dims=False)
    return b.cast(b.add(b.floor_mod(bits, span), start), dtype=low.dtype)


@tf.lowering("Multinomial", effect=Effect.RANDOM)
def _multinomial(b: Builder, logits: Value, count: Value, *, output_dtype: DType, op: Op) -> Value:
    return b.multinomial(b.cast(logits, dtype=FLOAT32), count, dtype=output_dtype, **_seeds(op))
