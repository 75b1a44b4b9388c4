"""Float widths. LiteRT computes in float32, so a model in half or double precision is moved to that."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

import numpy as np

from ...converter.ir import YIELD, Array, Builder, Constant, DType, Module, Op, Value, rewrite, tf, tfl
from ...converter.ir.types import BFLOAT16, COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, FLOAT64
from ..context import Context
from ..quantize.halves import as_float16, float_constants
from ..registry import Option, register
from . import exact_float64

_CASTS_BFLOAT16 = 7  # the operator version
_HALVES = {FLOAT16: FLOAT32, BFLOAT16: FLOAT32}
_DOUBLES = {FLOAT64: FLOAT32, COMPLEX128: COMPLEX64}

_CASTS = (tf.Cast, tfl.cast)
_READ_BITS = frozenset(["Bitcast", "bitcast", "dequantize"])
_SHOW_ROUNDING = _READ_BITS | {
    "Cast", "cast", "Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual", "Floor", "Ceil", "Round",
    "Rint", "IsInf", "IsFinite", "ArgMax", "ArgMin",
}  # fmt: skip
_ONLY_MOVE = frozenset(
    ["Reshape", "ExpandDims", "Squeeze", "Transpose", "Slice", "StridedSlice", "GatherV2", "ConcatV2", "Pack", "Unpack",
     "Split", "SplitV", "Tile", "Pad", "EnsureShape"]
)  # fmt: skip


@register("compute-in-float32", float64=Option(False, "float64 too; --float64-as-float32 sets it"))
def compute_in_float32(module: Module, float64: bool, context: Context) -> None:
    """Compute float16 and bfloat16 in float32. Inputs and outputs keep their dtypes."""
    ops = module.walk()
    is_tflite = all(op.definition.dialect in ("tfl", "func") for op in ops) and any(op.definition.kernel for op in ops)
    if is_tflite and not context.was_stablehlo:
        return  # a TFLite model already has the dtypes that its kernels take
    dtypes = {value.dtype for op in ops for value in (*op.operands, *op.results)}
    if FLOAT64 in dtypes:
        rewrite(module, exact_float64.RULES)
    changes = {old: new for old, new in (_HALVES | _DOUBLES if float64 else _HALVES).items() if old in dtypes}
    if changes:
        _retype(module, changes)
        rewrite(module)


def _retype(module: Module, changes: Mapping[DType, DType]) -> None:
    """Give every value its new dtype. Where the old one matters, a cast leads to it or from it."""
    ops = module.walk()
    entries = {function.body for function in module.entry_points}
    bodies = [function.body for function in module.functions.values()]
    blocks = bodies + [region for op in ops for region in op.regions]
    shown = _rounding_shown(ops)
    fixed_readers = [op for op in ops if op.definition.short_name in _READ_BITS]
    fixed_uses = [
        (op, index, operand.dtype)
        for op in fixed_readers + [body.terminator for body in bodies if body in entries]
        for index, operand in enumerate(op.operands)
        if operand.dtype in changes and operand.constant is None
    ]
    fixed_values = [
        *(argument for body in bodies if body in entries for argument in body.arguments),
        *(op.result for op in fixed_readers),
        *(op.result for op in ops if op.definition in _CASTS and op.result in shown),
    ]
    keeps_dtype = set(fixed_values)

    @cache
    def converted(constant: Constant, is_used_in_half: bool) -> Constant:
        dtype = changes[constant.dtype]
        new = Constant(dtype, constant.shape, lambda: _astype(constant.load(), dtype))  # the origin of its folds
        if constant.dtype in _HALVES:
            module.halves[new] = is_used_in_half
        return new

    def changed(attr: object) -> object:
        if type(attr) is tuple:
            return tuple(map(changed, attr))
        return changes.get(attr, attr) if isinstance(attr, DType) else attr

    for op in ops:
        op.stale = True
        if op.definition.short_name in _READ_BITS or (op.definition is YIELD and op.block in entries):
            continue
        for index, operand in enumerate(op.operands):
            if operand.constant is not None and operand.dtype in changes:
                op.set_operand(index, Value.of(converted(operand.constant, op.definition not in _CASTS), operand.name))
        if keeps_dtype.isdisjoint(op.results):
            op.attrs = {name: changed(attr) for name, attr in op.attrs.items()}
    for value in [*(x for block in blocks for x in block.arguments), *(x for op in ops for x in op.results)]:
        if value.dtype in changes and value not in keeps_dtype:
            value.type, value.contents = value.type._replace(dtype=changes[value.dtype]), None
    for name, saved in module.variables.items():
        if saved.dtype in changes:
            module.variables[name] = converted(saved, False)

    for op, index, dtype in fixed_uses:
        if op.operands[index].dtype is not dtype:
            op.set_operand(index, _cast_before(op, op.operands[index], dtype))
    untouched = {(op, index) for op, index, _ in fixed_uses}
    for value in fixed_values:
        uses = [use for use in value.uses if use not in untouched]
        if value.dtype in changes and uses:
            following = value.op.next if value.op else value.block and value.block.first
            assert following is not None
            new = _cast_before(following, value, changes[value.dtype])
            for user, index in uses:
                user.set_operand(index, new)


def _cast_before(op: Op, x: Value, dtype: DType) -> Value:
    """Made by hand, as the rank may not be known yet."""
    cast = Op(tfl.cast, [x], [x.type._replace(dtype=dtype)], {}, op.location)
    return Builder.in_front_of(op).insert(cast).result


def _rounding_shown(ops: list[Op]) -> set[Value]:
    """The half values that reach, with no arithmetic on the way, an op that makes their rounding plain to see.

    A cast to one of these is there for its rounding. Any other only leads into a layer that computes in half.
    """
    shown: set[Value] = set()
    for op in reversed(ops):
        name = op.definition.short_name
        if name in _SHOW_ROUNDING or (name in _ONLY_MOVE and not shown.isdisjoint(op.results)):
            shown.update(operand for operand in op.operands if operand.dtype in _HALVES)
    return shown


def _astype(array: Array, dtype: DType) -> Array:
    with np.errstate(over="ignore"):
        return array.astype(dtype.numpy)


@register("store-halves", min_elements=Option(64, "smaller constants stay float32"))
def store_halves(module: Module, min_elements: int, context: Context) -> None:
    """Store in two bytes again the weights that a float16 or bfloat16 model had in two."""

    @cache
    def halved(constant: Constant) -> Constant | None:
        """float16 where it serves, even for bfloat16 weights: XNNPACK takes only that."""
        if module.halves.get(constant.origin) and (rounded := as_float16(constant)):
            return rounded
        array = constant.load()
        for dtype in _HALVES if context.target.has_version(tfl.cast, _CASTS_BFLOAT16) else [FLOAT16]:
            if np.array_equal(_astype(_astype(array, dtype), FLOAT32), array):
                return Constant.derived(dtype, constant.shape, lambda array, to=dtype: _astype(array, to), constant)
        return None

    if module.halves and not context.target.is_micro:
        for op, index, constant in float_constants(module, min_elements):
            if stored := halved(constant):
                widen = tfl.dequantize if stored.dtype is FLOAT16 else tfl.cast
                weights = op.operands[index]
                widened = Op(widen, [Value.of(stored, weights.name)], [weights.type], {}, op.location)
                op.set_operand(index, Builder.in_front_of(op).insert(widened).result)
