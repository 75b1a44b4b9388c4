"""Removing transposes. Those of constants need no rule: the driver folds them, lazily, as it does any op."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...converter.ir import Op, Replacement, Rewriter, Value, ints, rule, rule_on, tfl, var
from ...converter.ir.dims import is_static, product
from ...converter.ops.reduce import REDUCTIONS
from .matching import reshape_to


def undo_transpose(value: Value) -> tuple[Value, tuple[int, ...]] | None:
    """What `value` is a transpose of, and by which permutation."""
    op = value.op
    order = op.operands[1].ints() if op is not None and op.definition is tfl.transpose else None
    return None if op is None or order is None else (op.data, order)


def moves_no_data(x: Value, order: Sequence[int]) -> bool:
    moved = [axis for axis in order if x.shape[axis] != 1]
    return moved == sorted(moved)


def _swaps_last_two(order: Sequence[int]) -> bool:
    return list(order) == [*range(len(order) - 2), len(order) - 1, len(order) - 2]


@rule(tfl.transpose(tfl.transpose(var("x"), ints("inner")), ints("outer")))
def merge_transposes(b: Rewriter, x: Value, inner: Sequence[int], outer: Sequence[int]) -> Replacement:
    """Consecutive permutations compose. The builder drops the identity."""
    return b.transpose(x, [inner[axis] for axis in outer])


@rule(tfl.transpose(var("x"), ints("order")))
def transpose_to_reshape(b: Rewriter, op: Op, x: Value, order: Sequence[int]) -> Replacement:
    return reshape_to(b, x, op.result.shape) if moves_no_data(x, order) else None


@rule(tfl.shape(tfl.transpose(var("x"), ints("order"))))
def transpose_the_shape(b: Rewriter, op: Op, x: Value, order: Sequence[int]) -> Replacement:
    return b.gather(b.shape(x, dtype=op.result.dtype), order, axis=0)


def reduces_alike(op: Op, order: Sequence[int]) -> bool:
    """Whether a reduction gives the same result when its input is not transposed by `order`."""
    axes = op.operands[1].ints()
    if axes is None or op.attrs["keep_dims"]:
        return False
    kept = [source for axis, source in enumerate(order) if axis not in axes]
    return kept == sorted(kept)


@rule_on(REDUCTIONS)
def transpose_the_axes(b: Rewriter, op: Op) -> Replacement:
    source = undo_transpose(op.data)
    if source is None or not reduces_alike(op, source[1]):
        return None
    x, order = source
    return b.rebuild(op, x, b.constant(sorted(order[axis] for axis in op.operands[1].ints() or ())))


@rule_on([tfl.batch_matmul])
def transpose_operand_in_matmul(b: Rewriter, op: Op) -> Replacement:
    for index, flag in enumerate(("adj_x", "adj_y")):
        source = undo_transpose(op.operands[index])
        if source and _swaps_last_two(source[1]):
            operands = [*op.operands[:index], source[0], *op.operands[index + 1 :]]
            return b.rebuild(op, *operands, **{flag: not op.attrs[flag]})
    return None


_MATMUL = tfl.batch_matmul(var("x"), var("y"), adj_x=var("adj_x"), adj_y=var("adj_y"))


@rule(tfl.transpose(_MATMUL.used_once(), ints("order")))
def transpose_result_in_matmul(
    b: Rewriter, x: Value, y: Value, adj_x: bool, adj_y: bool, order: Sequence[int]
) -> Replacement:
    """The transpose of a product is the reversed product of the transposes."""
    return b.batch_matmul(y, x, adj_x=not adj_y, adj_y=not adj_x) if _swaps_last_two(order) else None


@rule_on([tfl.fully_connected])
def transpose_the_weights(b: Rewriter, op: Op) -> Replacement:
    """A dense layer on a flattened image can take the image's elements in any order."""
    source, weights = undo_transpose(op.data), op.operands[1]
    if source is None or op.attrs["keep_num_dims"] or weights.constant is None or weights.type.quantization:
        return None
    x, order = source
    image = op.data.shape[1:]
    if order[0] != 0 or not is_static(image) or product(image) != weights.shape[1] or len(op.data.uses) != 1:
        return None
    reordered = b.transpose(b.reshape(weights, [-1, *image]), np.argsort(order))
    return b.rebuild(op, x, b.reshape(reordered, weights.shape), *op.operands[2:])


RULES = [
    merge_transposes,
    transpose_the_shape,
    transpose_the_axes,
    transpose_operand_in_matmul,
    transpose_result_in_matmul,
    transpose_the_weights,
]
