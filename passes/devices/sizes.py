"""The ops with a tensor whose size depends on the data. A device builds its kernels before it sees any."""

from __future__ import annotations

from collections.abc import Iterator

from ...converter.ir import Block, Module, Op, tfl
from ...converter.ops.carried import usual_record
from ..kernel_limits.nothing_found import FoundSizes, symbols_of


def sized_by_data(module: Module) -> dict[Op, None]:
    """In their order."""
    ops: list[Op] = []
    for function in module.functions.values():
        if found := FoundSizes(function.body, _given_sizes(function.body)):
            ops += filter(found.bear_on, found.ops)
    return dict.fromkeys(ops)


def _given_sizes(body: Block) -> Iterator[Op]:
    """The ops whose shape, bounds or the like follow from the elements of an input, and not only from its shape."""
    data = set(body.arguments)
    for op in body.walk():
        record = usual_record(op)
        if record is tfl.shape or data.isdisjoint(op.operands):
            continue
        data.update(op.results)
        pairs = zip(op.operands, record.operand_specs(len(op.operands)), strict=False)
        is_told = record is tfl.range or any(x in data and spec.dtype and spec.dtype.is_integer for x, spec in pairs)
        if is_told and symbols_of(op.results) - symbols_of(op.operands):
            yield op
