"""Choosing the order in which ops run."""

from __future__ import annotations

from itertools import groupby

from ...converter.ir import Module, Op, Replacement, Rewriter, Value, rewrite, rule_on, tfl
from ...converter.ir.dims import product
from ..registry import register
from .scheduling import blocks_of, grouped, least_memory, reorder


@register("optimize-op-order")
def optimize_op_order(module: Module) -> None:
    """Dequantize after the gather or slice that shrinks a tensor, and run ops in the order that needs least memory."""
    rewrite(module, [sink_dequantize])
    for block in blocks_of(module):
        reorder(block, least_memory(block) or ())


@register("tfl-partitioned-topological-sort")
def partitioned_topological_sort(module: Module) -> None:
    """Group Flex ops and builtins into the fewest runs, since each run of Flex ops is a call into TensorFlow."""
    for block in blocks_of(module):
        if any(map(_is_flex, block.ops())):
            # With two groups, staying in one as long as possible is best; only where to start is open.
            starts = dict.fromkeys([_is_flex(block.ops()[0]), False, True])
            reorder(block, min((grouped(block, _is_flex, first) for first in starts), key=_count_runs))


@register("tf-order-by-dialect")
def order_by_dialect(module: Module) -> None:
    """Keep ops of one dialect together."""
    for block in blocks_of(module):
        reorder(block, grouped(block, lambda op: op.definition.dialect))


def _is_flex(op: Op) -> bool:
    return op.definition.dialect == "tf" or op.attrs.get("custom_code", "").startswith("Flex")


def _count_runs(order: list[Op]) -> int:
    return len(list(groupby(order, _is_flex)))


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
