"""The ops of a model that was exported for a TPU. The pass strip-tpu removes those that only say where to compute."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import Builder, Effect, Op, Value, tf, tfl
from ..ir.types import INT32, RESOURCE, STRING
from .joining import concatenate

# Each calls its function on its leading operands. The number is how many operands follow those.
WRAPPED_CALLS = {
    tf.define("TPUPartitionedCall", effect=Effect.UNKNOWN): 1,
    tf.define("BatchFunction", effect=Effect.UNKNOWN): 0,
}
REPLICATED_INPUT, REPLICATED_OUTPUT, REPLICA_ID = map(
    tf.define, ("TPUReplicatedInput", "TPUReplicatedOutput", "XlaReplicaId")
)


@tf.lowering("TPUReplicateMetadata", "ShutdownDistributedTPU")
def _nothing(b: Builder) -> list[Value]:
    return []


@tf.lowering("TPUCompilationResult", "ConfigureDistributedTPU")
def _empty_message(b: Builder) -> Value:
    return b.constant(b"", STRING)


@tf.lowering("TPUOrdinalSelector")
def _first_core(b: Builder) -> Value:
    return b.constant([0], INT32)


@tf.lowering("CrossReplicaSum")
def _sum_of_one(b: Builder, x: Value, groups: Value) -> Value:
    if groups.shape[1:] != (1,):
        raise Unsupported("it sums over several replicas; export the model with one")
    return x


def _cuts(op: Op, count: int) -> Sequence[int]:
    """How many shards there are along each leading axis. None at all means that each core has the whole tensor."""
    if "partition_dim" in op.attrs:
        return [1] * op.attrs["partition_dim"] + [count] if op.attrs["partition_dim"] >= 0 else []
    return op.attrs["partition_dims"]


def _is_whole(op: Op) -> bool:
    return math.prod(_cuts(op, len(op.operands))) == 1


def _joined(b: Builder, shards: Sequence[Value], cuts: Sequence[int]) -> Value:
    if shards[0].dtype is RESOURCE:
        raise Unsupported("its variable is split between cores; export the model without partitioned variables")
    if len(shards) != math.prod(cuts):
        raise ShapeError(f"it has {len(shards)} shards, where {math.prod(cuts)} are expected")
    for axis, count in reversed(list(enumerate(cuts))):
        shards = [concatenate(b, shards[start : start + count], axis) for start in range(0, len(shards), count)]
    return shards[0]


def _shards(b: Builder, x: Value, cuts: Sequence[int]) -> list[Value]:
    shards = [x]
    for axis, count in enumerate(cuts):
        if count != 1:
            shards = [part for shard in shards for part in b.create(tfl.split, axis, shard, num_splits=count)]
    return shards


@tf.lowering("TPUPartitionedInput", "TPUPartitionedInputV2", forwards=_is_whole)
def _partitioned_input(b: Builder, *shards: Value, op: Op) -> Value:
    cuts = _cuts(op, len(shards))
    return (
        shards[0]
        if _is_whole(op)
        else _joined(b, shards * math.prod(cuts) if op.attrs.get("is_packed") else shards, cuts)
    )


@tf.lowering("TPUPartitionedOutput", "TPUPartitionedOutputV2")
def _partitioned_output(b: Builder, x: Value, *, num_splits: int, op: Op) -> list[Value]:
    cuts = _cuts(op, num_splits)
    return _shards(b, x, cuts) if cuts else [x] * num_splits


@tf.lowering("XlaSplitND")
def _split_nd(b: Builder, x: Value, *, num_splits: Sequence[int], paddings: Sequence[int]) -> list[Value]:
    return _shards(b, b.pad(x, [[0, after] for after in paddings]) if any(paddings) else x, num_splits)


@tf.lowering("XlaConcatND")
def _concat_nd(b: Builder, *shards: Value, num_concats: Sequence[int], paddings: Sequence[int]) -> Value:
    whole = _joined(b, shards, num_concats)
    if not any(paddings):
        return whole
    return b.slice(whole, np.zeros(whole.rank, np.int32), b.sub(b.shape(whole, dtype=INT32), paddings))


PARTITIONED_INPUTS = (tf.TPUPartitionedInput, tf.TPUPartitionedInputV2)
