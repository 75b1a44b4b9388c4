"""A model that was exported for a TPU, as the plain computation that it stands for."""

from __future__ import annotations

import re

from ..converter.errors import ModelError
from ..converter.ir import YIELD, Block, Constant, Effect, Module, Op, Value, tf
from ..converter.ir.effects import effects_of
from ..converter.ir.types import INT32
from ..converter.ops.tpu import PARTITIONED_INPUTS, REPLICA_ID, REPLICATED_INPUT, REPLICATED_OUTPUT, WRAPPED_CALLS
from .inline import MAX_OPS, inline
from .ordering.scheduling import blocks_of
from .refusals.report import refusal
from .registry import register

_MARKERS = frozenset([*WRAPPED_CALLS, *PARTITIONED_INPUTS, REPLICA_ID, REPLICATED_INPUT, REPLICATED_OUTPUT])
_EMBEDDING = re.compile("TPUEmbedding|^XlaSparse")
_NO_TABLES = "a TPU embedding needs the TPU's own tables; export with the embedding's serving form, on the CPU"


@register("strip-tpu")
def strip_tpu(module: Module) -> None:
    """Remove TPU calls, replication and sharding, leaving the computation of the replicas that the outputs need."""
    ops = module.walk()
    records = {op.definition for op in ops}
    if embeddings := {record for record in records if _EMBEDDING.search(record.short_name)}:
        raise refusal({op: _NO_TABLES for op in ops if op.definition in embeddings})
    if records.isdisjoint(_MARKERS):
        return
    for op in ops:
        if op.definition in WRAPPED_CALLS:
            op.set_operands(op.operands[: len(op.operands) - WRAPPED_CALLS[op.definition]])
            op.definition, op.attrs = tf.StatefulPartitionedCall, {"f": op.attrs["f"]}
    inline(module)
    for block in list(blocks_of(module)):
        _copy_replicas(block)
    for op in module.walk():
        if "TPU" in str(op.attrs.get("device", "")).upper():
            del op.attrs["device"]
        is_whole = op.definition in PARTITIONED_INPUTS and op.definition.forwards and op.definition.forwards(op)
        if op.definition is REPLICA_ID:
            _replace(op, [_number(0)])
        elif is_whole or op.definition in (REPLICATED_INPUT, REPLICATED_OUTPUT):
            _replace(op, op.operands)  # now, since variables are traced through no lowering


def _replace(op: Op, values: list[Value]) -> None:
    for old, new in zip(op.results, values, strict=False):
        old.replace_uses(new)
    op.erase()


def _number(replica: int) -> Value:
    return Value.of(Constant.of(replica, INT32))


def _copy_replicas(block: Block) -> None:
    """Give each replicated output an operand for each replica whose result is used.

    The graph holds one replica's ops. Another has other inputs, so it gets a copy of whatever follows from them.
    """
    ops = block.ops()
    outputs = [op for op in ops if op.definition is REPLICATED_OUTPUT]
    replicas = sorted({number for op in outputs for number, result in enumerate(op.results) if number and result.uses})
    if not replicas:
        return
    if len(block.walk()) * len(replicas) > MAX_OPS:
        raise ModelError(f"the replicas at node {outputs[0].location!r} have over {MAX_OPS:,} ops; export just one")
    copies: dict[int, dict[Value, Value]] = {replica: {} for replica in replicas}
    for op in ops:
        if op.definition is REPLICATED_INPUT:
            for replica, copied in copies.items():
                copied[op.result] = op.operands[min(replica, len(op.operands) - 1)]
        elif op.definition is REPLICA_ID:
            for replica, copied in copies.items():
                copied[op.result] = _number(replica)
        elif op.definition is REPLICATED_OUTPUT:
            [x] = op.operands
            op.set_operands(copies.get(replica, {}).get(x, x) for replica in range(len(op.results)))
        elif op.definition is not YIELD and _varies(op, copies[replicas[0]]):
            if Effect.WRITE in effects_of(op):
                raise refusal({op: "several replicas would write its variable; export the model with one"})
            for replica, copied in copies.items():
                twin = block.insert(op.clone(copied), op)
                for nested in [nested for region in twin.regions for nested in region.walk()]:
                    if nested.definition is REPLICA_ID:
                        _replace(nested, [_number(replica)])


def _varies(op: Op, copied: dict[Value, Value]) -> bool:
    """Whether replicas differ in what the op gives."""
    if any(operand in copied for operand in op.operands):
        return True
    is_own = op.definition is REPLICA_ID or (op.definition.effect is Effect.RANDOM and "_tpu_replicate" in op.attrs)
    return is_own or any(_varies(nested, copied) for region in op.regions for nested in region.ops())
