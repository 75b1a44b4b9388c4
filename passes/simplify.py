"""Local simplifications of tfl ops."""

from __future__ import annotations

from collections.abc import Sequence

from ..converter.ir import (
    Dim,
    Module,
    Op,
    Replacement,
    Rewriter,
    Value,
    const,
    rewrite,
    rule,
    rule_on,
    scalar,
    tfl,
    var,
)  # fmt: skip
from ..converter.ir.dims import product
from . import control_flow
from .registry import register

RESHAPES = (tfl.reshape, tfl.expand_dims, tfl.squeeze)


@register("simplify")
def simplify(module: Module) -> None:
    """Merge reshapes, drop neutral arithmetic, and turn products by weights into FULLY_CONNECTED."""
    rewrite(module, RULES)


def as_constant_shape(shape: Sequence[Dim]) -> list[int] | None:
    """`shape` as a RESHAPE can take it without computing it, which is with at most one -1."""
    sizes = [dim if isinstance(dim, int) else -1 for dim in shape]
    return sizes if sizes.count(-1) <= (0 if 0 in sizes else 1) else None


def reshape_like(b: Rewriter, x: Value, model: Value) -> Value | None:
    """`x` in the shape of `model`, if that needs no run-time arithmetic."""
    if x.shape == model.shape:
        return x
    sizes = as_constant_shape(model.shape)
    return None if sizes is None else b.reshape(x, sizes)


@rule_on(RESHAPES)
def merge_reshapes(b: Rewriter, op: Op) -> Replacement:
    inner = op.data.op
    if inner is None or inner.definition not in RESHAPES:
        return None
    merged = reshape_like(b, inner.data, op.result)
    return b.reshape(inner.data, op.operands[1]) if merged is None and op.definition is tfl.reshape else merged


@rule_on(RESHAPES)
def reshape_to_constant(b: Rewriter, op: Op) -> Replacement:
    """An unknown batch costs no shape ops, and every delegate takes RESHAPE."""
    if op.definition is tfl.reshape and op.operands[1].constant is not None:
        return None
    return reshape_like(b, op.data, op.result)


@rule(
    tfl.add(var("x"), scalar(0)),
    tfl.sub(var("x"), scalar(0)),
    tfl.mul(var("x"), scalar(1)),
    tfl.div(var("x"), scalar(1)),
)
def drop_neutral_operand(b: Rewriter, x: Value) -> Replacement:
    return x


@rule(tfl.batch_matmul(var("x"), const("weights"), adj_x=var("adj_x"), adj_y=var("adj_y")))
def multiply_by_weights(b: Rewriter, op: Op, x: Value, weights: Value, adj_x: bool, adj_y: bool) -> Replacement:
    """FULLY_CONNECTED packs its weights ahead of time, and takes a bias and an activation."""
    if product(weights.shape[:-2]) != 1 or weights.rank > x.rank or not x.dtype.is_float or 0 in weights.shape:
        return None
    weights = b.reshape(weights, weights.shape[-2:])
    if adj_x:
        x = b.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])
    return b.fully_connected(x, weights if adj_y else b.transpose(weights, [1, 0]), keep_num_dims=x.rank != 2)


def rebuild(b: Rewriter, op: Op, *operands: Value, **changes: object) -> Value:
    """An op like `op`, on these operands and with these attributes changed."""
    return b.create(op.definition, *operands, dtype=op.result.dtype, **{**op.attrs, **changes})[0]


@rule_on([tfl.fully_connected])
def flatten_in_fully_connected(b: Rewriter, op: Op) -> Replacement:
    """Without `keep_num_dims`, the kernel flattens its input itself."""
    reshape = op.data.op
    if reshape is None or reshape.definition not in RESHAPES or op.attrs["keep_num_dims"]:
        return None
    return rebuild(b, op, reshape.data, *op.operands[1:]) if reshape.data.rank >= 2 else None


@rule_on(RESHAPES)
def keep_dims_in_fully_connected(b: Rewriter, op: Op) -> Replacement:
    """Flattening, multiplying and unflattening is how tensordot spells a dense layer."""
    dense = op.data.op
    if dense is None or dense.definition is not tfl.fully_connected or len(op.data.uses) != 1:
        return None
    units, depth = dense.operands[1].shape
    if dense.data.shape[-1] != depth or op.result.shape != (*dense.data.shape[:-1], units):
        return None
    return rebuild(b, dense, *dense.operands, keep_num_dims=True)


RULES = [
    *control_flow.RULES,
    keep_dims_in_fully_connected,
    merge_reshapes,
    reshape_to_constant,
    drop_neutral_operand,
    multiply_by_weights,
    flatten_in_fully_connected,
]
