"""Comparisons, boolean algebra and selection."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import Array, Builder, Kernel, OpDef, Value, tf, tfl
from ..ir.records import Hook
from ..ir.types import FLOAT32, INT32, STRING
from .common import alias, elementwise, same_shape
from .kernels import (
    BOOLEAN,
    COMPARES,
    FLOAT_INT8_INT16,
    INT8_IS_VERSION_2,
    KEEPS_SCALE,
    MICRO_STORED,
    NUMBERS,
    STORED,
    on_2_14,
    on_micro,
    versions,
)
from .numerics import origin
from .sizes import insert_axes


def _ordering(name: str, fold: Hook) -> OpDef:
    return elementwise(
        name, "x, y -> bool", fold, Kernel(name.upper(), NUMBERS, None, 8, INT8_IS_VERSION_2, integer=COMPARES)
    )


def _equality(name: str, tf_name: str, fold: Hook) -> OpDef:
    kernel = Kernel(name.upper(), NUMBERS | BOOLEAN | {STRING}, None, 8, versions(int8=2, string=3), integer=COMPARES)
    record = elementwise(name, "x, y -> bool", fold, kernel, commutative=True)

    @tf.lowering(tf_name)
    def _(b: Builder, x: Value, y: Value, *, incompatible_shape_error: bool) -> Value:
        is_settled = x.shape == y.shape or not x.shape or not y.shape
        if not (incompatible_shape_error or is_settled or None not in (x.type.static_shape, y.type.static_shape)):
            raise Unsupported("whether its operands broadcast, and so its result's rank, is known only at run time")
        try:
            return b.create(record, x, y)[0]
        except ShapeError:
            if incompatible_shape_error:
                raise
            return b.constant(name == "not_equal")

    return record


EQUAL = _equality("equal", "Equal", np.equal)
NOT_EQUAL = _equality("not_equal", "NotEqual", np.not_equal)
LESS = _ordering("less", np.less)
LESS_EQUAL = _ordering("less_equal", np.less_equal)
GREATER = _ordering("greater", np.greater)
GREATER_EQUAL = _ordering("greater_equal", np.greater_equal)

LOGICAL_AND = elementwise(
    "logical_and", "x, y", np.logical_and, Kernel("LOGICAL_AND", BOOLEAN, None, 8), commutative=True
)
LOGICAL_OR = elementwise("logical_or", "x, y", np.logical_or, Kernel("LOGICAL_OR", BOOLEAN, None, 8), commutative=True)
LOGICAL_NOT = elementwise("logical_not", "x", np.logical_not, Kernel("LOGICAL_NOT", BOOLEAN))
SELECT_V2 = elementwise(
    "select_v2", "condition: bool, x, y", np.where, Kernel("SELECT_V2", STORED, None, 8, integer=KEEPS_SCALE)
)


def _bucketize(x: Array, *, boundaries: Sequence[float]) -> Array:
    return np.searchsorted(np.array(boundaries, np.float32), x, "right")


BUCKETIZE = elementwise("bucketize", "x -> int32", _bucketize, Kernel("BUCKETIZE", NUMBERS, "BucketizeOptions"))

alias(LESS, "Less")
alias(LESS_EQUAL, "LessEqual")
alias(GREATER, "Greater")
alias(GREATER_EQUAL, "GreaterEqual")
alias(LOGICAL_AND, "LogicalAnd")
alias(LOGICAL_OR, "LogicalOr")
alias(LOGICAL_NOT, "LogicalNot")
alias(SELECT_V2, "SelectV2")


@tf.lowering("Select")
def _select(b: Builder, condition: Value, x: Value, y: Value) -> Value:
    """A vector condition picks whole rows, where numpy's broadcasting would pick columns."""
    if condition.rank == 1:
        condition = insert_axes(b, condition, range(1, x.rank))
    return b.select_v2(condition, x, y)


@tf.lowering("Bucketize")
def _lower_bucketize(b: Builder, x: Value, *, boundaries: Sequence[float]) -> Value:
    return b.bucketize(x, boundaries=boundaries) if boundaries else b.fill(b.shape(x, dtype=INT32), 0)


@tf.lowering("ApproximateEqual")
def _approximate_equal(b: Builder, x: Value, y: Value, *, tolerance: float) -> Value:
    return b.less(b.abs(b.sub(x, y)), tolerance)


@tf.lowering("IsNan", shape=same_shape, elementwise=True)
def _is_nan(b: Builder, x: Value) -> Value:
    return b.not_equal(x, x)


def _infinity_of(x: Value) -> float:
    """Without XNNPACK, a kernel that can fuse an activation gives the largest float32 in the place of infinity."""
    source = origin(x, through=(tfl.neg, tfl.abs, tfl.floor, tfl.ceil, tfl.round))
    saturates = source is not None and "fused_activation_function" in source.attrs and x.dtype is FLOAT32
    return float(np.finfo(np.float32).max) if saturates else math.inf


@tf.lowering("IsInf", shape=same_shape, elementwise=True)
def _is_inf(b: Builder, x: Value) -> Value:
    return b.greater_equal(b.abs(x), _infinity_of(x))


@tf.lowering("IsFinite", shape=same_shape, elementwise=True)
def _is_finite(b: Builder, x: Value) -> Value:
    return b.less(b.abs(x), _infinity_of(x))


on_micro(EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, dtypes=MICRO_STORED, bits=())
on_micro(LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT)
on_micro(SELECT_V2, dtypes=FLOAT_INT8_INT16)
on_2_14(EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL, LOGICAL_AND, LOGICAL_OR, max_rank=4, bits=())
on_2_14(SELECT_V2, max_rank=5)
