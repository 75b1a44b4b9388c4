"""Inference: the shapes of an op's results, and the elements of those that are small."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..errors import ShapeError, Unsupported
from .dims import UNKNOWN, Dim, Shape, Symbolic, is_static, spell, symbol
from .folding import FOLD_FAILURES, evaluate, lower_aside
from .graph import MAX_TRACKED_ELEMENTS, Block, Op, Value
from .limits import check_shape
from .types import INT32, INT64, Array, TensorType


def infer(op: Op) -> None:
    """Refine the results from the operands, or raise Unsupported and leave the op stale."""
    definition = op.definition
    if definition.shape is not None:
        apply_shapes(op, definition.shape(op, *op.operands))
    elif definition.lower is not None:
        for result, lowered in zip(op.results, lower_aside(op), strict=False):
            if lowered is not None:
                refine(result, lowered.type.shape)
                result.contents = _tracked(lowered)
    op.stale = False


def try_infer(op: Op) -> bool:
    """Infer what can be, and say whether more is known than before.

    A failure is no error yet: the op may be dead, or in a branch that is never taken.
    """
    before = [(result.type, result.contents) for result in op.results]
    try:
        infer(op)
    except Unsupported:
        op.stale = True
    return not all(knows_the_same(result, *known) for result, known in zip(op.results, before, strict=True))


def infer_block(block: Block) -> None:
    for op in block.ops():
        try:
            infer(op)
        except Unsupported:
            op.stale = True


def apply_shapes(op: Op, shapes: Shape | list[Shape | None] | None) -> None:
    """Record what a record's `shape` function returned."""
    for result, shape in zip(op.results, shapes if isinstance(shapes, list) else [shapes], strict=False):
        refine(result, shape)
    if op.definition.fold or op.definition.measure:
        _track_contents(op)


def refine(value: Value, shape: Sequence[Dim] | None) -> None:
    """Add `shape` to what is known of `value`. Knowledge only grows, and symbols stay put, so inference settles."""
    dtype, known, quantization = value.type
    if shape is None or shape == known:
        return
    check_shape(shape)
    if known is None:
        merged = shape if is_static(shape) else [symbol() if dim is UNKNOWN else dim for dim in shape]
    elif len(known) != len(shape) or not all(map(may_equal, known, shape)):
        raise ShapeError(f"its result has shape {spell(tuple(shape))}, where {spell(known)} was expected")
    else:
        merged = [old if isinstance(old, int) or new is UNKNOWN else new for old, new in zip(known, shape, strict=True)]
    value.type = TensorType(dtype, tuple(merged), quantization)


def may_equal(a: Dim, b: Dim) -> bool:
    return isinstance(a, Symbolic) or isinstance(b, Symbolic) or a == b


def knows_the_same(value: Value, type: TensorType, contents: Array | None) -> bool:
    if value.type != type:
        return False
    if value.contents is None or contents is None:
        return value.contents is contents
    if contents.dtype == object:
        return value.contents.tolist() == contents.tolist()  # lists compare by identity first, as UNKNOWN needs
    return value.contents.tobytes() == contents.tobytes()


def _is_tiny(value: Value) -> bool:
    shape = value.type.static_shape
    return shape is not None and math.prod(shape) <= MAX_TRACKED_ELEMENTS


def _tracked(value: Value) -> Array | None:
    if value.constant is None:
        return value.contents
    array = value.constant.load() if value.constant.size <= MAX_TRACKED_ELEMENTS else None
    return None if array is None or array.dtype == object else array  # objects here would be taken for Dims


def _as_dims(value: Value) -> Array | None:
    """An integer operand as an array that may hold symbols."""
    if value.dtype not in (INT32, INT64) or not _is_tiny(value):
        return None
    known = _tracked(value)
    return np.full(value.type.static_shape or (), UNKNOWN, object) if known is None else known


def _track_contents(op: Op) -> None:
    definition = op.definition
    may_hold_sizes = definition.symbolic and op.result.dtype in (INT32, INT64)
    is_knowable = definition.measure or may_hold_sizes or all(x.constant or x.contents is not None for x in op.operands)
    if not is_knowable or not _is_tiny(op.result) or op.result.type.quantization:
        return
    if definition.measure:
        arrays = [np.array(definition.measure(op, *op.operands), object)]
    else:
        operands = [_tracked(operand) for operand in op.operands]
        is_symbolic = any(array is None or array.dtype == object for array in operands)
        if is_symbolic:
            if not may_hold_sizes:
                return
            operands = [_as_dims(operand) for operand in op.operands]
        if any(array is None for array in operands):
            return
        try:
            arrays = evaluate(op, operands, symbolic=is_symbolic)  # pyright: ignore[reportArgumentType]
        except FOLD_FAILURES:
            return  # e.g. an index is itself symbolic
    for result, array in zip(op.results, arrays, strict=True):
        if _is_tiny(result) and result.dtype.numpy.kind != "O":
            is_known = array.dtype != object or is_static(array.flat)
            try:
                result.contents = array.astype(result.dtype.numpy, copy=False) if is_known else array
            except OverflowError:
                raise Unsupported(f"it computes a size that does not fit in {result.dtype}") from None
