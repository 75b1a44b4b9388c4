"""Folding: finding an op's results without running it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..errors import ModelError, Unsupported
from .constants import EAGER_ELEMENTS, Constant
from .graph import Block, Op, Value
from .records import Effect
from .types import Array

if TYPE_CHECKING:
    from .builder import Builder

GROWTH_ALLOWANCE = 64 << 10
"""A fold may yield this many bytes more than it consumes. Past that, computing at run time keeps the file small."""

MAX_REPEATING_BYTES = 256 << 20
"""Past this size a fold must not repeat data, or a few concatenations of a constant with itself would fill the disk."""

FOLD_FAILURES = (ArithmeticError, IndexError, TypeError, ValueError)
"""What numpy raises on operands that the kernel would refuse too."""


def fold(op: Op) -> Sequence[Value] | None:
    """Constants or existing values that equal the results of an op that is not stale, or None."""
    definition = op.definition
    if definition.forwards is not None and definition.forwards(op):
        return op.operands[: len(op.results)]
    if definition.effect is not Effect.NONE or op.regions or not op.results:
        return None
    if op.results[0].contents is not None:
        arrays = [result.array() for result in op.results]
        if all(array is not None for array in arrays):
            return [_constant_for(result, array) for result, array in zip(op.results, arrays, strict=True)]
    constants = []
    for operand in op.operands:
        if operand.constant is None or operand.type.quantization:
            return None
        constants.append(operand.constant)
    if definition.fold is not None:
        return _fold_constants(op, constants)
    return _fold_by_lowering(op) if definition.lower is not None else None


def evaluate(op: Op, arrays: Sequence[Array], symbolic: bool = False) -> list[Array]:
    """Run the record's numpy rule."""
    assert op.definition.fold is not None
    with np.errstate(all="ignore"):
        outputs = op.definition.fold(op, *arrays)
        outputs = outputs if isinstance(outputs, list) else [outputs]
        return [
            np.asarray(output, object) if symbolic else np.asarray(output).astype(result.dtype.numpy, copy=False)
            for output, result in zip(outputs, op.results, strict=True)
        ]


def lower(builder: Builder, op: Op, operands: Sequence[Value]) -> Sequence[Value | None]:
    """Build the op's lowering. It may leave out results that it cannot give, such as those of training."""
    assert op.definition.lower is not None
    results = op.definition.lower(op, builder, *operands)
    return [results] if isinstance(results, Value) else results


def lower_aside(op: Op) -> Sequence[Value | None]:
    """Lower the op into a block of its own, to learn about its results without touching the graph."""
    from .builder import Builder  # the builder folds, so it imports this module

    return lower(Builder(Block(), location=op.location), op, [operand.stand_in() for operand in op.operands])


def _constant_for(result: Value, data: object) -> Value:
    constant = data if isinstance(data, Constant) else Constant.of(data, result.dtype)
    assert result.op is not None
    return Value.of(constant, result.op.location)


def _fold_by_lowering(op: Op) -> Sequence[Value] | None:
    try:
        lowered = lower_aside(op)
    except Unsupported:
        return None
    constants = [value for value in lowered if value is not None and value.constant is not None]
    return constants if len(constants) == len(op.results) else None


def _fold_constants(op: Op, constants: list[Constant]) -> Sequence[Value] | None:
    if op.result.type.quantization:
        return None
    budget = sum(constant.nbytes for constant in constants) + GROWTH_ALLOWANCE
    if budget > MAX_REPEATING_BYTES:
        distinct = sum(origin.nbytes for origin in {constant.origin for constant in constants})
        largest = max(constant.nbytes for constant in constants)
        budget = min(budget, max(MAX_REPEATING_BYTES, distinct, largest) + GROWTH_ALLOWANCE)
    shapes = [shape for result in op.results if (shape := result.type.static_shape) is not None]
    if len(shapes) == len(op.results):
        size = sum(map(math.prod, shapes))
        if size * op.result.dtype.itemsize > budget:
            return None
        if size > EAGER_ELEMENTS or not all(constant.is_small and not constant.is_exact for constant in constants):
            return [_deferred(op, index, shape, constants) for index, shape in enumerate(shapes)]
    try:
        arrays = evaluate(op, [constant.load() for constant in constants])
    except FOLD_FAILURES:
        return None
    if sum(array.nbytes for array in arrays) > budget:
        return None
    return [_constant_for(result, array) for result, array in zip(op.results, arrays, strict=True)]


def _deferred(op: Op, index: int, shape: tuple[int, ...], constants: list[Constant]) -> Value:
    def compute(*arrays: Array) -> Array:
        try:
            return evaluate(op, arrays)[index]
        except FOLD_FAILURES as failure:
            raise ModelError(f"node '{op.location}' fails on its constant operands: {failure}") from failure

    result = op.results[index]
    if op.definition.keeps_order and math.prod(shape) == constants[0].size:
        return _constant_for(result, constants[0].reshaped(shape))
    return _constant_for(result, Constant.derived(result.dtype, shape, compute, *constants))
