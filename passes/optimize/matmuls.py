"""Choosing the form of a matrix product."""

from __future__ import annotations

from ...converter.ir import Op, Replacement, Rewriter, Value, const, rule, rule_on, tfl, var
from ...converter.ir.dims import product
from ...converter.ops.reshaping import move_axis
from .matching import RESHAPES


@rule(tfl.batch_matmul(var("x"), const("weights"), adj_x=var("adj_x"), adj_y=var("adj_y")))
def multiply_by_weights(b: Rewriter, x: Value, weights: Value, adj_x: bool, adj_y: bool) -> Replacement:
    """FULLY_CONNECTED packs its weights ahead of time, and takes a bias and an activation."""
    if product(weights.shape[:-2]) != 1 or weights.rank > x.rank or not x.dtype.is_float or 0 in weights.shape:
        return None
    weights = b.reshape(weights, weights.shape[-2:])
    x = move_axis(b, x, -1, -2) if adj_x else x
    return b.fully_connected(x, weights if adj_y else b.transpose(weights, [1, 0]), keep_num_dims=x.rank != 2)


@rule_on([tfl.fully_connected])
def flatten_in_fully_connected(b: Rewriter, op: Op) -> Replacement:
    """Without `keep_num_dims`, the kernel flattens its input itself."""
    reshape = op.data.op
    if reshape is None or reshape.definition not in RESHAPES or op.attrs["keep_num_dims"]:
        return None
    return b.rebuild(op, reshape.data, *op.operands[1:]) if reshape.data.rank >= 2 else None


@rule_on(RESHAPES)
def keep_dims_in_fully_connected(b: Rewriter, op: Op) -> Replacement:
    """Flattening, multiplying and unflattening is how tensordot spells a dense layer."""
    dense = op.data.op
    if dense is None or dense.definition is not tfl.fully_connected or len(op.data.uses) != 1:
        return None
    units, depth = dense.operands[1].shape
    if dense.data.shape[-1] != depth or op.result.shape != (*dense.data.shape[:-1], units):
        return None
    b.location = dense.location
    return b.rebuild(dense, *dense.operands, keep_num_dims=True)


RULES = [keep_dims_in_fully_connected, multiply_by_weights, flatten_in_fully_connected]
