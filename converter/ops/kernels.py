"""The vocabulary in which records describe LiteRT's kernels: sets of dtypes, and operator versions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..ir import Op, OpDef
from ..ir.records import Integer, Sharing, Subset
from ..ir.types import BOOL, FLOAT32, INT8, INT16, INT32, INT64, STRING, UINT8

FLOAT = frozenset([FLOAT32])
BOOLEAN = frozenset([BOOL])
FLOAT_INT32 = FLOAT | {INT32}
NUMBERS = FLOAT | {INT32, INT64}
STORED_NUMBERS = NUMBERS | {INT8, UINT8, INT16}  # for kernels that only move or compare elements
STORED = STORED_NUMBERS | BOOLEAN
STORED_OR_STRING = STORED | {STRING}

RESCALES, RESCALES_INT8 = Integer(), Integer((8,))
KEEPS_SCALE, KEEPS_SCALE_INT8 = Integer(keeps_scale=True), Integer((8,), keeps_scale=True)
COMPARES = Integer((16,), keeps_scale=True)  # the int8 comparisons are wrong for scales above 1
PROBABILITY = Integer(fixed={8: (1 / 256, -128), 16: (1 / 32768, 0)})
WITHIN_ONE = Integer(fixed={8: (1 / 128, 0), 16: (1 / 32768, 0)})

XNNPACK_RANK = 6
"""For some ops XNNPACK accepts a tensor of higher rank than this, and then fails to allocate the model."""

# TFLite Micro. Its few int64 and uint8 kernels are left out, since its CAST reaches neither.
FLOAT_INT8 = FLOAT | {INT8}
FLOAT_INT8_INT16 = FLOAT_INT8 | {INT16}
MICRO_NUMBERS = FLOAT_INT8_INT16 | {INT32}
MICRO_STORED = MICRO_NUMBERS | BOOLEAN
_MICRO_RANK = 6  # its kernels copy shapes into arrays of a fixed size, unchecked


def in_place(*records: OpDef, keeps_bytes: bool = False) -> None:
    """LiteRT may run these ops in an operand's buffer."""
    for record in records:
        record.sharing = Sharing.VIEWS if keeps_bytes else Sharing.OVERWRITES


def on_micro(*records: OpDef, **limits: Any) -> None:
    """TFLite Micro has kernels for these ops, within the limits that are the fields of a `Subset`."""
    for record in records:
        record.on_micro = Subset(**{"max_rank": _MICRO_RANK, **limits})


def on_2_14(*records: OpDef, **limits: Any) -> None:
    """TensorFlow Lite 2.14 runs less of these ops than LiteRT does, in ways that no operator version tells."""
    for record in records:
        record.on_2_14 = Subset(**limits)


def versions(when: Mapping[int, Callable[[Op], object]] | None = None, **by_dtype: int) -> Callable[[Op], int]:
    """An operator's version: the highest that its data's dtype, or any condition that holds, asks for."""

    def version(op: Op) -> int:
        return max([by_dtype.get(op.data.dtype.name, 1), *(n for n, holds in (when or {}).items() if holds(op))])

    return version


USUAL_VERSIONS = versions(int8=2, int16=3)
INT8_IS_VERSION_2 = versions(int8=2)


def rank_above(rank: int) -> Callable[[Op], bool]:
    return lambda op: op.data.rank > rank


def broadcasts_above_rank_4(op: Op) -> bool:
    return op.result.rank > 4 and op.operands[0].shape != op.operands[1].shape


def is_per_channel(op: Op, operand: int) -> bool:
    quantization = op.operands[operand].type.quantization
    return quantization is not None and quantization.axis is not None


def is_hybrid(op: Op) -> bool:
    """Whether int8 weights meet float data, which the kernel quantizes as it runs."""
    return op.data.dtype is FLOAT32 and op.operands[1].dtype is INT8


def has_narrow_bias(op: Op) -> bool:
    """Whether int16 data is summed in 32 bits, which is many times faster than in the usual 64."""
    return op.data.dtype is INT16 and len(op.operands) > 2 and op.operands[2].dtype is INT32


def bias_type(op: Op) -> dict[str, object]:
    return {"quantized_bias_type": INT32} if has_narrow_bias(op) else {}
