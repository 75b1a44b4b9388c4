"""Algebraic identities. Those that round differently are applied only where the difference stays a rounding error."""

from __future__ import annotations

import math

import numpy as np

from ...converter.ir import ANY, Op, Replacement, Rewriter, Value, const, ints, rule, rule_on, scalar, tfl, var
from ...converter.ir.dims import product
from ...converter.ops.arithmetic import has_epsilon
from .matching import is_real, number_in

_MODEST = 1024.0  # adding and subtracting more than this may be a way to round, or to mask


@rule(
    tfl.add(var("x"), scalar(0)),
    tfl.sub(var("x"), scalar(0)),
    tfl.mul(var("x"), scalar(1)),
    tfl.div(var("x"), scalar(1)),
    tfl.pow(var("x"), scalar(1)),
    tfl.neg(tfl.neg(var("x"))),
    tfl.logical_not(tfl.logical_not(var("x"))),
)
def drop_neutral_operation(b: Rewriter, x: Value) -> Replacement:
    return x


@rule(tfl.add(var("x"), tfl.neg(var("y"))))
def add_negative(b: Rewriter, x: Value, y: Value) -> Replacement:
    return b.sub(x, y)


@rule(tfl.sub(var("x"), tfl.neg(var("y"))))
def subtract_negative(b: Rewriter, x: Value, y: Value) -> Replacement:
    return b.add(x, y)


@rule(
    tfl.mul(tfl.neg(var("x")).used_once(), const("factor")),
    tfl.neg(tfl.mul(var("x"), const("factor")).used_once()),
)
def negate_the_constant(b: Rewriter, x: Value, factor: Value) -> Replacement:
    return b.mul(x, b.neg(factor)) if is_real(x) else None


def _combines_without_growth(first: Value, second: Value) -> bool:
    """Whether two small float constants broadcast to no more than the larger."""
    if not (first.constant and second.constant and is_real(first) and first.constant.is_small):
        return False
    combined = np.broadcast_shapes(first.constant.shape, second.constant.shape)
    return second.constant.is_small and math.prod(combined) <= max(first.constant.size, second.constant.size)


def _magnitudes(value: Value) -> np.ndarray:
    assert value.constant is not None
    return np.abs(value.constant.load())


@rule(tfl.mul(tfl.mul(var("x"), const("first")).used_once(), const("second")))
def merge_scales(b: Rewriter, x: Value, first: Value, second: Value) -> Replacement:
    if not _combines_without_growth(first, second):
        return None
    merged = b.mul(first, second)
    is_in_range = (_magnitudes(merged) > 1e-30) & (_magnitudes(merged) < 1e30)
    return b.mul(x, merged) if is_in_range.all() else None


@rule(tfl.add(tfl.add(var("x"), const("first")).used_once(), const("second")))
def merge_shifts(b: Rewriter, x: Value, first: Value, second: Value) -> Replacement:
    if not _combines_without_growth(first, second) or not (_magnitudes(first) <= _MODEST).all():
        return None
    return b.add(x, b.add(first, second))


@rule(tfl.mul(var("x"), var("x")), tfl.pow(var("x"), scalar(2)))
def to_square(b: Rewriter, x: Value) -> Replacement:
    return b.square(x) if is_real(x) else None


@rule(tfl.square(tfl.sub(var("x"), var("y")).used_once()))
def to_squared_difference(b: Rewriter, x: Value, y: Value) -> Replacement:
    return b.squared_difference(x, y) if is_real(x) else None


@rule(tfl.div(scalar(1), tfl.sqrt(var("x")).used_once()))
def to_rsqrt(b: Rewriter, x: Value) -> Replacement:
    return b.rsqrt(x) if has_epsilon(x) else None


@rule(
    tfl.div(tfl.sum(var("x"), ints("axes"), keep_dims=var("keep_dims")).used_once(), const("count")),
)
def to_mean(b: Rewriter, x: Value, axes: tuple[int, ...], keep_dims: bool, count: Value) -> Replacement:
    is_count = is_real(x) and number_in(count) == product(x.shape[axis] for axis in set(axes))
    return b.mean(x, axes, keep_dims=keep_dims) if is_count else None


@rule(tfl.softmax(tfl.add(var("x"), const("shift")), beta=var("beta")))
def drop_shift_before_softmax(b: Rewriter, op: Op, x: Value, shift: Value, beta: float) -> Replacement:
    number = number_in(shift)
    return b.softmax(x, beta=beta) if number is not None and abs(number) <= 1 and x.shape == op.result.shape else None


@rule(tfl.cast(tfl.cast(var("x")).named("between")))
def merge_casts(b: Rewriter, op: Op, x: Value, between: Value) -> Replacement:
    """A detour through a dtype that holds every value changes nothing."""
    is_exact = between.dtype.is_integer == x.dtype.is_integer or x.dtype.itemsize < between.dtype.itemsize <= 4
    # From a float, a value outside an integer dtype's range converts differently than from an integer.
    is_alike = between.dtype.is_float == x.dtype.is_float or x.dtype.name == "bool" or op.result.dtype is x.dtype
    if not (is_exact and is_alike and np.can_cast(x.dtype.numpy, between.dtype.numpy)):
        return None
    return b.cast(x, dtype=op.result.dtype)


def is_nonnegative(value: Value, depth: int = 3) -> bool:
    """Whether no element of a float tensor can be below zero."""
    op = value.op
    if op is None or not is_real(value):
        return False
    if op.attrs.get("fused_activation_function") in ("RELU", "RELU6"):
        return True
    if op.definition in (tfl.square, tfl.squared_difference, tfl.abs, tfl.exp, tfl.relu, tfl.relu6, tfl.logistic):
        return True
    keeps_sign = op.definition.moves_data or op.definition in (tfl.mean, tfl.sum, tfl.max_pool_2d)
    return keeps_sign and depth > 0 and is_nonnegative(op.data, depth - 1)


@rule_on([tfl.relu, tfl.abs])
def drop_needless_clamp(b: Rewriter, op: Op) -> Replacement:
    return op.data if is_nonnegative(op.data) else None


@rule(tfl.select_v2(const("condition"), ANY, ANY))
def select_known_side(b: Rewriter, op: Op, condition: Value) -> Replacement:
    assert condition.constant is not None
    flags = condition.constant.load()
    return op.operands[1] if flags.all() else None if flags.any() else op.operands[2]


RULES = [
    drop_neutral_operation,
    add_negative,
    subtract_negative,
    negate_the_constant,
    merge_scales,
    merge_shifts,
    to_square,
    to_squared_difference,
    to_rsqrt,
    to_mean,
    drop_shift_before_softmax,
    merge_casts,
    drop_needless_clamp,
    select_known_side,
]
