"""Conversions between dtypes, and ops that pass their operands through."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import Array, Builder, DType, Effect, Kernel, Op, Value, tf
from ..ir.types import BFLOAT16, COMPLEX64, FLOAT16, FLOAT64, QINT8, QINT16, QINT32, QUINT8, QUINT16, UINT16, UINT32
from .common import elementwise, keeps_type, same_shape
from .kernels import MICRO_STORED, STORED, on_micro

_CAST_VERSIONS = {"uint32": 2, "int8": 3, "uint16": 4, "float16": 5, "float64": 5, "bfloat16": 7}


def _cast(x: Array, *, op: Op) -> Array:
    """The folder converts to the result's dtype."""
    return x.real if x.dtype.kind == "c" and "complex" not in op.result.dtype.name else x


CAST = elementwise(
    "cast",
    "x -> ?",
    _cast,
    Kernel(
        "CAST",
        STORED | {UINT16, UINT32, FLOAT16, BFLOAT16, FLOAT64, COMPLEX64, QINT8, QUINT8, QINT16, QUINT16, QINT32},
        version=lambda op: max(
            _CAST_VERSIONS.get(value.dtype.name.removeprefix("q"), 1) for value in (op.data, op.result)
        ),
    ),
    symbolic=True,
    forwards=keeps_type,
)


@tf.lowering("Cast", shape=same_shape, fold=_cast, symbolic=True, forwards=keeps_type, elementwise=True)
def _lower_cast(b: Builder, x: Value, *, DstT: DType) -> Value:
    return b.cast(x, dtype=DstT)


@tf.lowering(
    "Identity", "IdentityN", "Snapshot", "StopGradient", "PreventGradient", "PlaceholderWithDefault", "CheckNumerics",
    "CheckNumericsV2", "GuaranteeConst", "DeepCopy", "DebugGradientIdentity",
    shape=lambda *operands: [operand.type.shape for operand in operands],
    fold=lambda *arrays: list(arrays),
    symbolic=True,
    forwards=lambda op: True,
)  # fmt: skip
def _identity(b: Builder, *operands: Value) -> Sequence[Value]:
    return operands


@tf.lowering("Print", shape=same_shape, forwards=lambda op: True)
def _print(b: Builder, x: Value, *_: Value) -> Value:
    return x


@tf.lowering("Assert", "PrintV2", "NoOp", effect=Effect.NONE)
def _diagnostic(b: Builder, *_: Value) -> Sequence[Value]:
    """LiteRT can neither print nor assert. Declared pure, these die along with whatever only they use."""
    return ()


on_micro(CAST, dtypes=MICRO_STORED | {UINT32})
