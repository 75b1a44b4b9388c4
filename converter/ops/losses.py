"""Loss functions. Each cross-entropy also gives its gradient."""

from __future__ import annotations

from ..ir import Builder, Value, tf
from ..ir.types import INT32
from .common import shape_of_rank
from .numerics import broadcast_together
from .sizes import size_of


@tf.lowering("L2Loss")
def _l2_loss(b: Builder, x: Value) -> Value:
    return b.mul(b.sum(b.square(x), list(range(x.rank)), keep_dims=False), 0.5)


@tf.lowering("SoftmaxCrossEntropyWithLogits")
def _cross_entropy(b: Builder, logits: Value, labels: Value) -> list[Value]:
    logits, labels = broadcast_together(b, logits, labels)
    shape_of_rank(logits, 2)
    loss = b.neg(b.sum(b.mul(labels, b.log_softmax(logits)), [1], keep_dims=False))
    return [loss, b.sub(b.softmax(logits), labels)]


@tf.lowering("SparseSoftmaxCrossEntropyWithLogits")
def _sparse_cross_entropy(b: Builder, logits: Value, labels: Value) -> list[Value]:
    shape_of_rank(logits, 2)
    shape_of_rank(labels, 1)
    labels = b.expand_dims(b.cast(labels, dtype=INT32), 1)
    loss = b.neg(b.reshape(b.gather(b.log_softmax(logits), labels, axis=1, batch_dims=1), [-1]))
    is_label = b.equal(labels, b.range(0, size_of(b, logits, 1), 1))
    return [loss, b.sub(b.softmax(logits), b.cast(is_label, dtype=logits.dtype))]
