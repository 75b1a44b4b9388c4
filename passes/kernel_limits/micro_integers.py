"""Integers on TFLite Micro, which can cast neither int64 nor uint8, and lacks many kernels for int32."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...converter.ir import Builder, Function, Op, OpDef, Quantization, Replacement, Rewriter, Value, rule_on, tfl
from ...converter.ir.types import FLOAT32, INT32, INT64, UINT8
from ...converter.ops.common import known_int, positive_axis
from ...converter.ops.slicing import subscript_axis
from .dtypes import computed_in, indices_of
from .substitutes import by_halves, sizes

_HALF = 1 << 16  # either half of an int32 is exact as a float
_NEVER_LARGER = (
    tfl.concatenation, tfl.pack, tfl.select_v2, tfl.maximum, tfl.minimum, tfl.reduce_max, tfl.reduce_min, tfl.padv2,
    tfl.fill, tfl.one_hot, tfl.floor_mod, tfl.sign, tfl.arg_max, tfl.arg_min, tfl.cast,
    tfl.equal, tfl.not_equal, tfl.less, tfl.less_equal, tfl.greater, tfl.greater_equal,
)  # fmt: skip


def _narrowed(b: Builder, value: Value) -> Value | None:
    """An int64 value as int32, if it is a constant that fits or was widened from something that does."""
    if value.constant is not None:
        array = value.constant.load()
        return b.constant(array, INT32) if np.array_equal(array, array.astype(np.int32)) else None
    source = value.op
    if source is None or source.definition is not tfl.cast or not np.can_cast(source.data.dtype.numpy, np.int32):
        return None
    return b.cast(source.data, dtype=INT32)


@rule_on(record for record in tfl.records.values() if record.kernel)
def narrow_int64(b: Rewriter, op: Op) -> Replacement:
    """Casts to int64 move down the graph, through each op whose results fit in int32 if its operands do."""
    if op.regions or not op.operands:
        return None
    if op.data.dtype is INT64:
        if not (op.definition.moves_data or op.definition in _NEVER_LARGER):
            return None
    elif op.definition is tfl.cast or all(index.dtype is not INT64 for index in indices_of(op)):
        return None
    operands = [_narrowed(b, operand) if operand.dtype is INT64 else operand for operand in op.operands]
    if None in operands:
        return None
    dtype = op.results[-1].dtype
    results = b.create(op.definition, *operands, dtype=INT32 if dtype is INT64 else dtype, **op.attrs)
    for old, new in zip(op.results, results, strict=True):
        new.type = new.type._replace(quantization=old.type.quantization)
    return [
        b.cast(new, dtype=INT64) if old.dtype is INT64 else new for old, new in zip(op.results, results, strict=True)
    ]


def narrow_inputs(function: Function) -> list[str]:
    """Make int64 inputs int32, and name them. A uint8 input is read by DEQUANTIZE, the one kernel that widens it."""
    assert function.signature is not None
    b, names = Builder(function.body, function.body.first), []
    for name, argument in zip(function.signature.inputs, function.body.arguments, strict=True):
        uses, b.location = list(argument.uses), name
        if argument.dtype is INT64:
            argument.type = argument.type._replace(dtype=INT32)
            widened = b.cast(argument, dtype=INT64)
            names.append(name)
        elif argument.dtype is UINT8 and not argument.type.quantization and _is_only_cast(argument):
            argument.type = argument.type._replace(quantization=Quantization(1))
            widened = b.dequantize(argument)
        else:
            continue
        for user, index in uses:
            user.set_operand(index, widened)
    return names


def _is_only_cast(value: Value) -> bool:
    return bool(value.uses) and all(user.definition is tfl.cast for user in value.users)


def narrow_outputs(function: Function) -> list[str]:
    """Make int64 outputs int32 where they surely fit, and name them."""
    assert function.signature is not None
    end, names = function.body.terminator, []
    b = Builder.in_front_of(end)
    for index, (name, result) in enumerate(zip(function.signature.outputs, end.operands, strict=True)):
        if result.dtype is INT64 and (narrow := _narrowed(b, result)):
            end.set_operand(index, narrow)
            names.append(name)
    return names


def in_int32(b: Builder, op: Op) -> Value | Sequence[Value] | None:
    """An op on int32 or on something narrower, from the kernels that Micro has for int32 and for floats."""
    expansion = _EXPANSIONS.get(op.definition)
    if expansion is None and not op.definition.moves_data:
        return None
    if op.data.dtype is not INT32:
        return computed_in(b, op, INT32) if np.can_cast(op.data.dtype.numpy, np.int32) else None
    return expansion(b, op, *op.operands) if expansion else _move_halves(b, op)


def _move_halves(b: Builder, op: Op) -> Value:
    def moved(half: Value) -> Value:
        operands = list(op.operands)
        operands[op.definition.data_index] = b.cast(half, dtype=FLOAT32)
        return b.cast(b.create(op.definition, *operands, **op.attrs)[0], dtype=INT32)

    high = b.div(op.data, _HALF)
    return b.add(b.mul(moved(high), _HALF), moved(b.sub(op.data, b.mul(high, _HALF))))


def _select(b: Builder, op: Op, condition: Value, x: Value, y: Value) -> Value:
    flags = b.cast(condition, dtype=INT32)
    return b.add(b.mul(flags, x), b.mul(b.sub(1, flags), y))


def _floored(b: Builder, x: Value, y: Value) -> tuple[Value, Value]:
    """DIV rounds toward zero, which is one too high where the remainder and the divisor differ in sign."""
    quotient = b.div(x, y)
    rest = b.sub(x, b.mul(quotient, y))
    excess = b.cast(b.logical_and(b.not_equal(rest, 0), b.not_equal(b.less(rest, 0), b.less(y, 0))), dtype=INT32)
    return b.sub(quotient, excess), b.add(rest, b.mul(excess, y))


def _cumsum(b: Builder, op: Op, x: Value, axis_operand: Value) -> Value:
    """Each round adds a shifted copy, which doubles the span that an element covers."""
    axis = positive_axis(known_int(axis_operand, "axis"), x.rank)
    is_reversed = op.attrs["reverse"]

    def shifted(x: Value, distance: int) -> Value:
        amounts = np.zeros((x.rank, 2), np.int32)
        amounts[axis, int(is_reversed)] = distance
        return subscript_axis(b, b.pad(x, amounts), axis, slice(distance, None) if is_reversed else slice(-distance))

    for exponent in range((sizes(x)[axis] - 1).bit_length()):
        x = b.add(x, shifted(x, 1 << exponent))
    return shifted(x, 1) if op.attrs["exclusive"] else x


_EXPANSIONS: dict[OpDef, Callable[..., Value]] = {
    tfl.neg: lambda b, op, x: b.sub(0, x),
    tfl.select_v2: _select,
    tfl.floor_div: lambda b, op, x, y: _floored(b, x, y)[0],
    tfl.floor_mod: lambda b, op, x, y: _floored(b, x, y)[1],
    tfl.sum: by_halves(tfl.add),
    tfl.reduce_max: by_halves(tfl.maximum),
    tfl.reduce_min: by_halves(tfl.minimum),
    tfl.cumsum: _cumsum,
}
