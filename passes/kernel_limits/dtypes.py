"""Rewriting around the dtypes that a kernel lacks. Integers keep every bit, and wrap around as in TensorFlow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from ...converter.ir import Block, Builder, DType, Effect, Kernel, Op, OpDef, TensorType, Value, tfl
from ...converter.ir.dims import broadcast
from ...converter.ir.types import BOOL, FLOAT32, INT8, INT16, INT32, INT64, STRING
from ...converter.ops.common import known_int
from ...converter.ops.reshaping import move_axis
from ...converter.ops.sizes import insert_axes, reshape, size_of, size_product, sizes_of
from ...converter.ops.slicing import subscript_axis
from .empty import unpack_by_slices

_INDICES = (INT32, INT64)


def missing_dtype(op: Op, kernel: Kernel) -> DType | None:
    """The dtype of the op's data, of an index or of a result, if the kernel does not take it."""
    if op.operands and op.data.dtype not in kernel.dtypes and not op.data.type.quantization:
        return op.data.dtype
    if op.definition is tfl.gather and op.data.dtype is STRING and op.data.rank > 1:
        return STRING  # it takes strings from a vector only
    if op.definition is tfl.cast:
        return None if op.result.dtype in kernel.dtypes else op.result.dtype
    return next((value.dtype for value in indices_of(op) if value.dtype not in _INDICES), None)


def indices_of(op: Op) -> list[Value]:
    """The integer operands and results whose dtype the signature leaves open."""
    record = op.definition
    if op.regions or record.effect is not Effect.NONE or record.short_name == "bitcast":
        return []
    specs = zip(op.operands, record.operand_specs(len(op.operands)), strict=False)
    values = [operand for operand, spec in specs if not spec.is_data and spec.dtype is None]
    values += [result for result, spelt in zip(op.results, record.result_dtypes, strict=False) if spelt == "?"]
    return [value for value in values if value.dtype.is_integer and not value.type.quantization]


def fit_dtypes(b: Builder, op: Op, kernel: Kernel) -> Value | Sequence[Value] | None:
    record, dtype = op.definition, op.data.dtype
    if record is tfl.cast or record.effect is not Effect.NONE:
        return None
    if dtype is STRING and record.moves_data:
        is_lookup = record is tfl.reshape or (record is tfl.gather and op.data.rank == 1)  # what that is built of
        return None if is_lookup else _move_strings(b, op)
    if dtype in kernel.dtypes:
        return computed_in(b, op, dtype)
    if dtype is not BOOL and not dtype.is_integer:
        return None
    expansion = _EXPANSIONS.get(record)
    if expansion is not None and dtype in _INDICES:
        return expansion(b, op, *op.operands) if op.attrs.get("fused_activation_function", "NONE") == "NONE" else None
    candidates = [
        wide for wide in (INT8, INT16, INT32, INT64) if wide in kernel.dtypes or (expansion and wide in _INDICES)
    ]
    if record is tfl.pow:
        candidates = [INT64]  # the int32 kernel does not wrap around
    if record.moves_data or record is tfl.max_pool_2d:
        candidates.append(FLOAT32)
    wide = next((wide for wide in candidates if np.can_cast(dtype.numpy, wide.numpy)), None)
    return wide and computed_in(b, op, wide)


def computed_in(b: Builder, op: Op, dtype: DType) -> list[Value]:
    """The op on data of this dtype and on indices that kernels take, with its results cast back."""
    indices = indices_of(op)

    def fitted(value: Value) -> DType:
        if value in indices and value.dtype not in _INDICES:
            return INT32 if np.can_cast(value.dtype.numpy, np.int32) else INT64
        return value.dtype

    specs = zip(op.operands, op.definition.operand_specs(len(op.operands)), strict=True)
    operands = [b.cast(operand, dtype=dtype if spec.is_data else fitted(operand)) for operand, spec in specs]
    results = b.create(op.definition, *operands, dtype=fitted(op.results[-1]), **op.attrs)
    if op.definition in (tfl.unsorted_segment_max, tfl.unsorted_segment_min):  # an empty segment gives an extreme
        extremes = np.iinfo(op.data.dtype.numpy)
        results = [b.maximum(b.minimum(results[0], extremes.max), extremes.min)]
    return [b.cast(new, dtype=old.dtype) for old, new in zip(op.results, results, strict=True)]


def _move_strings(b: Builder, op: Op) -> list[Value]:
    """Move the strings' positions instead, and look them up."""
    sizes = sizes_of(b, op.data)
    positions = reshape(b, b.range(0, size_product(b, sizes), 1), sizes)
    moved = b.create(op.definition, *[positions if x is op.data else x for x in op.operands], **op.attrs)
    return [b.gather(b.reshape(op.data, [-1]), indices, axis=0) for indices in moved]


def _arg_extremum(extremum: OpDef) -> Callable[..., Value]:
    def expand(b: Builder, op: Op, x: Value, axis: Value) -> Value:
        [best] = b.create(extremum, x, b.reshape(axis, [1]), keep_dims=True)
        return b.arg_max(b.equal(x, best), axis, dtype=op.result.dtype)

    return expand


def _matrix_product(b: Builder, op: Op, x: Value, y: Value) -> Value:
    rows = move_axis(b, x, -1, -2) if op.attrs["adj_x"] else x
    columns = y if op.attrs["adj_y"] else move_axis(b, y, -1, -2)
    products = b.mul(b.expand_dims(rows, rows.rank - 1), b.expand_dims(columns, columns.rank - 2))
    return b.sum(products, [products.rank - 1], keep_dims=False)


def by_segment(reduction: OpDef, neutral: int) -> Callable[..., Value]:
    def expand(b: Builder, op: Op, x: Value, ids: Value, count: Value) -> Value:
        segments = insert_axes(b, b.range(0, b.reshape(count, []), 1), range(1, x.rank + 1))
        belongs = b.equal(segments, insert_axes(b, ids, range(ids.rank, x.rank)))
        return b.create(reduction, b.select_v2(belongs, x, neutral), list(range(1, ids.rank + 1)), keep_dims=False)[0]

    return expand


def _bounds(x: Value) -> tuple[int, int]:
    """Bounds on the elements of an integer tensor, from where they come."""
    while x.op and x.op.definition.moves_data:
        x = x.op.data
    if x.constant is not None:
        array = x.constant.load()
        return int(array.min(initial=0)), int(array.max(initial=0))
    if x.op and x.op.definition is tfl.shape:
        return 0, 2**31 - 1
    is_widened = x.op and x.op.definition is tfl.cast and x.op.data.dtype.is_integer
    dtype = x.op.data.dtype if x.op and is_widened and np.can_cast(x.op.data.dtype.numpy, x.dtype.numpy) else x.dtype
    return int(np.iinfo(dtype.numpy).min), int(np.iinfo(dtype.numpy).max)


def _divide(b: Builder, op: Op, x: Value, y: Value) -> Value:
    """An int64 DIV or FLOOR_DIV: in int32 where that provably holds it, as it does sizes, or else long division."""
    (x_low, x_high), (y_low, y_high) = _bounds(x), _bounds(y)
    overflows = x_low == -(2**31) and y_low <= -1 <= y_high
    if min(x_low, y_low) >= -(2**31) and max(x_high, y_high) < 2**31 and not overflows:
        return b.cast(b.create(op.definition, b.cast(x, dtype=INT32), b.cast(y, dtype=INT32))[0], dtype=INT64)
    divisor = b.cast(y, dtype=FLOAT32)

    def estimate(dividend: Value) -> Value:
        return b.div(b.cast(dividend, dtype=FLOAT32), divisor)

    # Each estimate gives 20 bits of the quotient. It is made too small, so that no product overflows.
    parts, rest = [], x
    for _ in range(3):
        parts.append(b.cast(b.mul(estimate(rest), 1 - 2**-21), dtype=INT64))
        rest = b.sub(rest, b.mul(parts[-1], y))
    remainder = b.floor_mod(rest, y)
    last = b.cast(b.round(b.sub(estimate(rest), estimate(remainder))), dtype=INT64)
    floor = b.add(b.add(parts[0], parts[1]), b.add(parts[2], last))
    if op.definition is tfl.floor_div:
        return floor
    return b.add(floor, b.cast(b.logical_and(b.less(floor, 0), b.not_equal(remainder, 0)), dtype=INT64))


def integer_power(b: Builder, op: Op, x: Value, exponent: Value) -> Value:
    """Square and multiply, unrolled for a constant exponent."""
    known = exponent.array()
    if known is None:
        return _power_loop(b, x, exponent)
    result = b.constant(1, x.dtype)
    for bit in range(max(int(known.max(initial=0)).bit_length(), 1)):
        x = b.mul(x, x) if bit else x
        wanted = np.asarray(known >> bit & 1, bool)
        if wanted.any() or not bit:
            factor = x if wanted.all() and broadcast(x.shape, exponent.shape) == x.shape else b.select_v2(wanted, x, 1)
            result = b.mul(result, factor) if bit else factor
    return result


def _power_loop(b: Builder, x: Value, exponent: Value) -> Value:
    """Each round clears the exponents' lowest bit that may still be set."""
    exponent = b.add(exponent, b.mul(x, 0))  # in the result's shape, which the loop then keeps
    initial = [b.add(b.mul(exponent, 0), 1), x, exponent, b.constant(2, x.dtype)]
    condition, body = (Block(value.type for value in initial) for _ in range(2))

    inner, left = Builder(condition, location=b.location), condition.arguments[2]
    condition.finish([inner.reduce_any(inner.greater(left, 0), list(range(left.rank)), keep_dims=False)])

    inner, (result, square, left, modulus) = Builder(body, location=b.location), body.arguments
    bit = inner.floor_mod(left, modulus)
    result = inner.select_v2(inner.equal(bit, 0), result, inner.mul(result, square))
    body.finish([result, inner.mul(square, square), inner.sub(left, bit), inner.add(modulus, modulus)])

    types = [TensorType(value.dtype, value.shape) for value in initial]
    return b.insert(Op(tfl.records["while"], initial, types, {}, b.location, [condition, body])).result


def _split_by_slices(b: Builder, op: Op, axis: Value, x: Value) -> list[Value]:
    index = known_int(axis, "axis")
    length = b.floor_div(size_of(b, x, index), len(op.results))
    bounds = [b.mul(length, part) for part in range(len(op.results) + 1)]
    return [subscript_axis(b, x, index, slice(*pair)) for pair in pairwise(bounds)]


_EXPANSIONS: dict[OpDef, Callable[..., Value | list[Value]]] = {
    tfl.abs: lambda b, op, x: b.maximum(x, b.neg(x)),
    tfl.sign: lambda b, op, x: b.minimum(b.maximum(x, -1), 1),
    tfl.square: lambda b, op, x: b.mul(x, x),
    tfl.squared_difference: lambda b, op, x, y: b.square(b.sub(x, y)),
    tfl.div: _divide,
    tfl.floor_div: _divide,
    tfl.pow: integer_power,
    tfl.arg_max: _arg_extremum(tfl.reduce_max),
    tfl.arg_min: _arg_extremum(tfl.reduce_min),
    tfl.batch_matmul: _matrix_product,
    tfl.unsorted_segment_sum: by_segment(tfl.sum, 0),
    tfl.unsorted_segment_prod: by_segment(tfl.reduce_prod, 1),
    tfl.unsorted_segment_max: by_segment(tfl.reduce_max, -(2**63)),
    tfl.unsorted_segment_min: by_segment(tfl.reduce_min, 2**63 - 1),
    tfl.split: _split_by_slices,
    tfl.unpack: lambda b, op, x: unpack_by_slices(b, op),
}
"""int32 and int64 ops in terms of others that have kernels for them."""
