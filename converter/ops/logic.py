"""Comparisons, boolean algebra and selection."""

from __future__ import annotations

import numpy as np

from ..errors import Unsupported
from ..ir import Builder, Kernel, OpDef, Value, tf
from ..ir.records import Hook
from ..ir.types import STRING
from .common import alias, elementwise
from .kernels import BOOLEAN, INT8_IS_VERSION_2, NUMBERS, STORED, versions
from .sizes import insert_axes


def _ordering(name: str, fold: Hook) -> OpDef:
    return elementwise(name, "x, y -> bool", fold, Kernel(name.upper(), NUMBERS, None, 8, INT8_IS_VERSION_2))


def _equality(name: str, tf_name: str, fold: Hook) -> OpDef:
    kernel = Kernel(name.upper(), NUMBERS | BOOLEAN | {STRING}, None, 8, versions(int8=2, string=3))
    record = elementwise(name, "x, y -> bool", fold, kernel, commutative=True)

    @tf.lowering(tf_name)
    def _(b: Builder, x: Value, y: Value, *, incompatible_shape_error: bool) -> Value:
        is_settled = x.shape == y.shape or not x.shape or not y.shape
        if not (incompatible_shape_error or is_settled or None not in (x.type.static_shape, y.type.static_shape)):
            raise Unsupported("whether its operands broadcast, and so its result's rank, is known only at run time")
        return b.create(record, x, y)[0]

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
SELECT_V2 = elementwise("select_v2", "condition: bool, x, y", np.where, Kernel("SELECT_V2", STORED, None, 8))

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
