"""Removing transposes. Those of constants need no rule: the driver folds them, lazily, as it does any op."""

from __future__ import annotations

from collections.abc import Sequence

from ..converter.ir import Module, Op, Replacement, Rewriter, Value, ints, rewrite, rule, rule_on, tfl, var
from . import simplify
from .registry import register


@register("fold-transposes")
def fold_transposes(module: Module) -> None:
    """Fold transposes into constants, into each other, and into matrix products."""
    rewrite(module, [*RULES, *simplify.RULES])


def _swaps_last_two(order: Sequence[int] | None) -> bool:
    return order is not None and list(order) == [*range(len(order) - 2), len(order) - 1, len(order) - 2]


@rule(tfl.transpose(tfl.transpose(var("x"), ints("inner")), ints("outer")))
def merge_transposes(b: Rewriter, x: Value, inner: Sequence[int], outer: Sequence[int]) -> Replacement:
    """Consecutive permutations compose. The builder drops the identity."""
    return b.transpose(x, [inner[axis] for axis in outer])


@rule(tfl.transpose(var("x"), ints("order")))
def transpose_to_reshape(b: Rewriter, op: Op, x: Value, order: Sequence[int]) -> Replacement:
    """Moving only axes of size 1 moves no data."""
    moved = [axis for axis in order if x.shape[axis] != 1]
    return simplify.reshape_like(b, x, op.result) if moved == sorted(moved) else None


@rule_on([tfl.batch_matmul])
def transpose_operand_in_matmul(b: Rewriter, op: Op) -> Replacement:
    for index, flag in enumerate(("adj_x", "adj_y")):
        source = op.operands[index].op
        if source and source.definition is tfl.transpose and _swaps_last_two(source.operands[1].ints()):
            operands = list(op.operands)
            operands[index] = source.data
            return simplify.rebuild(b, op, *operands, **{flag: not op.attrs[flag]})
    return None


@rule(
    tfl.transpose(
        tfl.batch_matmul(var("x"), var("y"), adj_x=var("adj_x"), adj_y=var("adj_y")).used_once(), ints("order")
    )
)
def transpose_result_in_matmul(
    b: Rewriter, x: Value, y: Value, adj_x: bool, adj_y: bool, order: Sequence[int]
) -> Replacement:
    """The transpose of a product is the reversed product of the transposes."""
    return b.batch_matmul(y, x, adj_x=not adj_y, adj_y=not adj_x) if _swaps_last_two(order) else None


RULES = [merge_transposes, transpose_to_reshape, transpose_operand_in_matmul, transpose_result_in_matmul]
