"""Doing without float64 where the result is the same. Python's `/` on integers, such as sizes, asks for it."""

from __future__ import annotations

from fractions import Fraction

import numpy as np

from ...converter.ir import UNKNOWN, Builder, DType, Op, Replacement, Rewriter, Value, rule_on, tf, tfl
from ...converter.ir.types import FLOAT32, FLOAT64, INT32, INT64

_CASTS = (tf.Cast, tfl.cast)
_QUOTIENTS = (tf.RealDiv, tf.Div)
_ROUNDED_ONCE = {
    tf.Add: tfl.add, tf.AddV2: tfl.add, tf.Sub: tfl.sub, tf.Mul: tfl.mul, tf.RealDiv: tfl.div, tf.Div: tfl.div,
    tf.Sqrt: tfl.sqrt,
}  # fmt: skip
"""On float32 operands, these give in float32 just what rounding their float64 result does."""

_SHORT = 2**25
"""float64 holds the product of such a numerator and any size below 2**28 exactly."""
_MAX_DEPTH = 6


def _holds_sizes(x: Value) -> bool:
    return x.contents is not None and x.dtype.is_integer and not any(dim is UNKNOWN for dim in x.contents.flat)


def _widened(x: Value) -> Value | None:
    """What was cast to make this float64, if the cast lost nothing."""
    if x.dtype is not FLOAT64 or x.op is None or x.op.definition not in _CASTS:
        return None
    source = x.op.data
    return source if source.dtype.itemsize < 8 or _holds_sizes(source) else None


def _constant_as(b: Builder, x: Value, dtype: DType) -> Value | None:
    """A constant in this dtype, if it loses nothing by that."""
    if x.constant is None:
        return None
    array = x.constant.load()
    with np.errstate(all="ignore"):
        narrow = array.astype(dtype.numpy)
    return b.constant(narrow, dtype) if np.array_equal(narrow, array) else None


def _integer(b: Builder, x: Value) -> Value | None:
    """The integers that `x` holds, if they fit int32, as the sizes of LiteRT's tensors do."""
    source = _widened(x)
    if source is None:
        return _constant_as(b, x, INT32)
    return source if np.can_cast(source.dtype.numpy, np.int32) or _holds_sizes(source) else None


def _fraction(b: Builder, x: Value) -> tuple[Value, Value] | None:
    """`x` as a quotient of integers. They are too short for float64 to round a fraction to a whole number."""
    if x.dtype is not FLOAT64 or x.op is None or x.op.definition not in _QUOTIENTS:
        return None
    dividend, divisor = (_integer(b, operand) for operand in x.op.operands)
    if dividend is None or divisor is None:
        return None
    known = divisor.array()
    if not (_holds_sizes(divisor) if known is None else (known > 0).all()):
        return None  # integer kernels fail on a zero divisor, and overflow on -1
    return b.cast(dividend, dtype=INT32), b.cast(divisor, dtype=INT32)


def _multiple_of_size(x: Value, depth: int = _MAX_DEPTH) -> tuple[Value, Fraction] | None:
    """`x` as a size times a short binary fraction, as in the margin of a central crop: (n - n * 0.875) / 2."""
    if (source := _widened(x)) is not None:
        return (source, Fraction(1)) if _holds_sizes(source) else None
    op = x.op
    if op is None or not depth or op.definition not in _ROUNDED_ONCE or len(op.operands) != 2:
        return None
    record, operands = _ROUNDED_ONCE[op.definition], op.operands
    first, second = operands[::-1] if record is tfl.mul and operands[0].constant else operands
    if (left := _multiple_of_size(first, depth - 1)) is None:
        return None
    size, factor = left
    if record in (tfl.add, tfl.sub):
        right = _multiple_of_size(second, depth - 1)
        if right is None or right[0] is not size:
            return None
        factor += right[1] if record is tfl.add else -right[1]
    elif second.type.shape == () and (number := second.array()) is not None and np.isfinite(number) and number:
        factor *= Fraction(number.item()) ** (1 if record is tfl.mul else -1)
    else:
        return None
    is_exact = 0 <= factor.numerator < _SHORT and factor.denominator.bit_count() == 1 and factor.denominator < 2**31
    return (size, factor) if is_exact else None


@rule_on([tf.Floor, tf.Ceil])
def round_quotient(b: Rewriter, op: Op) -> Replacement:
    fraction = _fraction(b, op.data)
    if fraction is None:
        return None
    whole = b.floor_div(*fraction)
    if op.definition is tf.Ceil:
        whole = b.add(whole, b.minimum(b.floor_mod(*fraction), 1))
    return b.cast(whole, dtype=FLOAT64)


@rule_on(_CASTS)
def narrow_before_cast(b: Rewriter, op: Op) -> Replacement:
    x, dtype = op.data, op.result.dtype
    source = _widened(x)
    if source is not None and not (source.dtype.is_integer and dtype.is_integer and dtype.itemsize < 4):
        return b.cast(source, dtype=dtype)
    if dtype in (INT32, INT64) and (fraction := _fraction(b, x)):
        return b.cast(b.div(*fraction), dtype=dtype)
    if dtype in (INT32, INT64) and x.dtype is FLOAT64 and (multiple := _multiple_of_size(x)):
        size, factor = multiple
        whole = b.floor_div(b.mul(b.cast(size, dtype=INT64), factor.numerator), factor.denominator)
        return b.cast(whole, dtype=dtype)
    if dtype is not FLOAT32 or x.dtype is not FLOAT64 or x.op is None or x.op.definition not in _ROUNDED_ONCE:
        return None
    record = _ROUNDED_ONCE[x.op.definition]
    operands = [_widened(operand) or _constant_as(b, operand, FLOAT32) for operand in x.op.operands]
    known = [operand for operand in operands if operand is not None]
    # float32 rounds an integer above 2**24. That costs a product or a quotient its last bit, but a difference all.
    cancels = record in (tfl.add, tfl.sub) and not all(np.can_cast(each.dtype.numpy, np.float32) for each in known)
    if len(known) < len(operands) or cancels:
        return None
    return b.create(record, *[b.cast(operand, dtype=FLOAT32) for operand in known])[0]


RULES = [round_quotient, narrow_before_cast]
