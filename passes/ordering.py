"""Choosing the order in which ops run."""

from __future__ import annotations

from ..converter.ir import Module, Op, Replacement, Rewriter, Value, rewrite, rule_on, tfl
from ..converter.ir.dims import product
from .registry import register


@register("optimize-op-order")
def optimize_op_order(module: Module) -> None:
    """Dequantize after the gather or slice that shrinks a tensor, so that the whole is never held as floats."""
    rewrite(module, [sink_dequantize])


def _shrinks(op: Op, value: Value) -> bool:
    """Whether `op` only picks elements of `value`, and fewer than it has."""
    if not op.definition.moves_data or len(op.results) != 1 or op.data is not value:
        return False
    before, after = product(value.shape), product(op.result.shape)
    if isinstance(before, int) and isinstance(after, int):
        return after < before
    return op.definition in (tfl.gather, tfl.gather_nd, tfl.slice, tfl.strided_slice)


@rule_on(record for record in tfl.records.values() if record.moves_data)
def sink_dequantize(b: Rewriter, op: Op) -> Replacement:
    dequantize = op.data.op
    if dequantize is None or dequantize.definition is not tfl.dequantize:
        return None
    stored, kernel = dequantize.data, op.definition.kernel
    quantization = stored.type.quantization
    if quantization is None or quantization.axis is not None or not kernel or stored.dtype not in kernel.dtypes:
        return None
    if not all(_shrinks(user, op.data) for user in op.data.users):
        return None
    return b.dequantize(b.rebuild(op, *[stored if operand is op.data else operand for operand in op.operands]))
