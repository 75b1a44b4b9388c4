"""What the families share: factories for records, and small shape rules."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import Array, Builder, Dim, DType, Kernel, Op, OpDef, Shape, TensorType, Value, tf, tfl
from ..ir.dims import broadcast
from ..ir.records import Hook

NO_ACTIVATION = {"fused_activation_function": "NONE"}

ACTIVATION_BOUNDS = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
"""The activations that kernels really apply when they are fused. They silently ignore TANH."""


def activated(compute: Callable[..., Array]) -> Hook:
    """A numpy rule that goes on to apply the op's fused activation."""

    def fold(*arrays: Array, fused_activation_function: str = "NONE") -> Array:
        bounds = ACTIVATION_BOUNDS.get(fused_activation_function)
        return compute(*arrays) if bounds is None else np.clip(compute(*arrays), *bounds)

    return fold


def same_shape(x: Value, *_: Value) -> Shape | None:
    return x.type.shape


def broadcast_shape(*operands: Value) -> Shape:
    return broadcast(*[operand.shape for operand in operands])


def keeps_type(op: Op) -> bool:
    """For ops that can leave the type as it is only by leaving the data as it is."""
    return op.result.type.shape is not None and op.operands[0].type == op.result.type


def elementwise(name: str, signature: str, fold: Hook | None, kernel: Kernel, **facts: Any) -> OpDef:
    return tfl.define(name, signature, shape=broadcast_shape, fold=fold, kernel=kernel, elementwise=True, **facts)


def alias(target: OpDef, *names: str) -> None:
    """Define tf ops that are `target` under another name, with the same operands and no attribute that matters."""
    for name in names:
        tf.define(
            name,
            shape=target.shape and target.shape.function,
            fold=target.fold and target.fold.function,
            lower=lambda b, *operands: b.create(target, *operands),
            symbolic=target.symbolic,
            forwards=target.forwards,
            commutative=target.commutative,
            elementwise=target.elementwise,
        )


def build_tf(b: Builder, name: str, operands: Iterable[Value], dtype: DType, **attrs: object) -> Value:
    """Insert a tf op with one result, for rewrites that run before legalization."""
    return b.insert(Op(tf.records[name], operands, [TensorType(dtype)], attrs, b.location)).result


def positive_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def known_ints(value: Value, what: str) -> tuple[int, ...]:
    numbers = value.ints()
    if numbers is None:
        raise Unsupported(f"its {what} must be constant")
    return numbers


def known_int(value: Value, what: str) -> int:
    numbers = known_ints(value, what)
    if len(numbers) != 1:
        raise ShapeError(f"its {what} must be one number, not {len(numbers)}")
    return numbers[0]


def known_dims(value: Value, what: str, count: int | None = None) -> tuple[Dim, ...]:
    """The elements of a short vector, some of which may be known only at run time."""
    dims = value.dims()
    if dims is None:
        raise Unsupported(f"the length of its {what} must be known")
    if count is not None and len(dims) != count:
        raise ShapeError(f"its {what} has {len(dims)} elements, not {count}")
    return dims


def static(dim: Dim, what: str) -> int:
    if not isinstance(dim, int):
        raise Unsupported(f"{what} must be known; fix the input shapes with --input-tensor")
    return dim


def shape_of_rank(value: Value, rank: int) -> Shape:
    if value.rank != rank:
        raise ShapeError(f"an operand has rank {value.rank}, where {rank} is needed")
    return value.shape


def with_dim(shape: Shape, axis: int, *dims: Dim) -> Shape:
    """`shape` with `dims`, which may be none, in the place of a non-negative `axis`."""
    return (*shape[:axis], *dims, *shape[axis + 1 :])
