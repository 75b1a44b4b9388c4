"""Rewrites from StableHLO to StableHLO."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...converter.errors import Unsupported
from ...converter.ir import Block, Builder, Constant, Module, Op, Value
from ...converter.ir.types import FLOAT32
from ...converter.ir.written import Verbatim, WrittenOp
from ...converter.ops.stablehlo import families as families
from ...converter.ops.stablehlo.attributes import decoded
from ...converter.ops.stablehlo.broadcasts import compact
from ...converter.ops.stablehlo.dialect import lower, name_of, stablehlo

_CHANNELS_FIRST = (0, 2, 3, 1), (2, 3, 1, 0), (0, 2, 3, 1)
_CHANNELS_LAST = Verbatim("#stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>")


def _transposed(b: Builder, x: Value, order: Sequence[int]) -> Value:
    type = x.type._replace(shape=tuple(x.shape[axis] for axis in order))
    attrs = {"permutation": Verbatim(f"array<i64: {', '.join(map(str, order))}>")}
    return b.insert(Op(stablehlo.transpose, [x], [type], attrs, b.location)).result


def convolve_channels_last(module: Module) -> None:
    for op in module.walk():
        values = (*op.operands, *op.results)
        is_plain = len(values) == 3 and all(x.dtype.is_float and len(x.type.shape or ()) == 4 for x in values)
        if (
            op.name != "stablehlo.convolution"
            or not is_plain
            or decoded(op.attrs).get("axis_orders") != _CHANNELS_FIRST
        ):
            continue
        b = Builder.in_front_of(op)
        operands = [_transposed(b, x, order) for x, order in zip(op.operands, _CHANNELS_FIRST, strict=False)]
        type = op.result.type._replace(shape=tuple(op.result.shape[axis] for axis in _CHANNELS_FIRST[2]))
        attrs = op.attrs | {"dimension_numbers": _CHANNELS_LAST}
        convolved = b.insert(Op(op.definition, operands, [type], attrs, op.location)).result
        op.result.replace_uses(_transposed(b, convolved, (0, 3, 1, 2)))
        op.erase()


def _evaluated(op: Op, operands: Sequence[Value]) -> Constant | None:
    """The op's result on constants, however large."""
    b, shape = Builder(Block()), op.result.type.static_shape
    try:
        constant = compact(b, lower(b, op, [operand.stand_in() for operand in operands])[0]).constant
    except Unsupported:
        return None
    if constant is None or shape is None:
        return None
    return Constant.derived(constant.dtype, shape, lambda array: np.broadcast_to(array, shape), constant)


def _become_constant(module: Module, op: Op, constant: Constant | None) -> None:
    if constant is not None:
        sources = [operand.op for operand in op.operands if operand.op]
        value = Value.of(constant, op.location)
        module.written.ops[value] = WrittenOp(f"{op.definition.dialect}.constant", {"value": constant}, ())
        op.result.replace_uses(value)
        op.erase()
        for source in sources:
            if not source.result.uses:
                source.erase()


def fold_constant_transposes(module: Module) -> None:
    for op in module.walk():
        if op.definition is stablehlo.transpose and _is_constant(op.operands) and op.result.dtype is FLOAT32:
            _become_constant(module, op, _evaluated(op, op.operands))


def _is_constant(values: Sequence[Value]) -> bool:
    return bool(values) and all(value.constant is not None and not value.type.quantization for value in values)


def fold_broadcast_products(module: Module) -> None:
    def expanded(x: Value) -> Value:
        is_broadcast = x.op is not None and name_of(x) == "broadcast_in_dim" and _is_constant(x.op.operands)
        constant = _evaluated(x.op, x.op.operands) if is_broadcast and x.op else None
        return x if constant is None else Value.of(constant)

    for op in module.walk():
        if op.name in ("stablehlo.multiply", "mhlo.multiply") and any(operand.op for operand in op.operands):
            factors = list(map(expanded, op.operands))
            if _is_constant(factors) and len(factors) == 2 and (shape := op.result.type.static_shape) is not None:
                constants = [factor.constant for factor in factors if factor.constant]
                _become_constant(module, op, Constant.derived(op.result.dtype, shape, np.multiply, *constants))
