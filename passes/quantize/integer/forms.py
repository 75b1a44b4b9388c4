"""Float ops in forms that have good integer kernels. Each computes the same."""

from __future__ import annotations

import numpy as np

from ....converter.ir import (
    Array,
    Builder,
    Constant,
    Module,
    Op,
    Replacement,
    Rewriter,
    Rule,
    Value,
    rewrite,
    rule_on,
    tfl,
)
from ....converter.ir.types import BOOL, FLOAT32
from ....converter.ops.kernels import XNNPACK_RANK
from .job import FLOAT, Job
from .layers import table_of
from .sites import is_real

_FEW_CHANNELS = 4


def choose_forms(module: Module, job: Job) -> None:
    def where_asked(rule: Rule) -> Rule:
        def apply(b: Rewriter, op: Op) -> Replacement:
            is_asked = is_real(op.result) and job.width(op) != FLOAT
            return rule.apply(b, op) if is_asked and op.result.rank <= XNNPACK_RANK else None

        return rule._replace(apply=apply)

    rules = [multiply_out, negate, divide_by_constant, pool_by_mean]
    if not job.context.target.is_micro:
        rules.append(pack_pixels)
    if job.context.target.kernel(tfl.batch_matmul):
        rules.append(sum_squares_at_once)
    if not job.has_hybrids:
        rules += [select_flags, _scale_rows_of_tables()]
    rewrite(module, list(map(where_asked, rules)))


@rule_on([tfl.square, tfl.squared_difference, tfl.pow])
def multiply_out(b: Rewriter, op: Op) -> Replacement:
    x = op.data
    if op.definition is tfl.pow:
        exponent = op.operands[1].array()
        if exponent is None or exponent.size != 1 or exponent.item() not in (2, 3) or x.shape != op.result.shape:
            return None
        return b.mul(b.mul(x, x), x) if exponent.item() == 3 else b.mul(x, x)
    x = b.sub(*op.operands) if op.definition is tfl.squared_difference else x
    return b.mul(x, x)


@rule_on([tfl.neg])
def negate(b: Rewriter, op: Op) -> Replacement:
    return b.mul(op.data, -1.0)


@rule_on([tfl.div])
def divide_by_constant(b: Rewriter, op: Op) -> Replacement:
    x, divisor = op.operands
    if divisor.op and divisor.op.definition is tfl.sqrt:
        return b.mul(x, b.rsqrt(divisor.op.data), **op.attrs)
    if divisor.constant is None or not (np.abs(divisor.constant.load()) > 1e-30).all():
        return None
    return b.mul(x, b.div(1.0, divisor), **op.attrs)


@rule_on([tfl.average_pool_2d])
def pool_by_mean(b: Rewriter, op: Op) -> Replacement:
    """A mean has a finer grid than its operand, and a pool may not."""
    window = op.attrs["filter_height"], op.attrs["filter_width"]
    is_whole = op.data.shape[1:3] == window and op.result.shape[1:3] == (1, 1) and op.attrs["padding"] == "VALID"
    is_plain = op.attrs["fused_activation_function"] == "NONE"
    return b.mean(op.data, [1, 2], keep_dims=True) if is_whole and is_plain else None


@rule_on([tfl.conv_2d])
def pack_pixels(b: Rewriter, op: Op) -> Replacement:
    """XNNPACK's integer kernels take 8 channels at a time, so a stride's worth of RGB pixels goes side by side."""
    x, weights, bias = op.operands
    stride, shape = op.attrs["stride_w"], weights.type.static_shape
    is_dense = op.attrs["dilation_w_factor"] == op.attrs["dilation_h_factor"] == 1
    if stride == 1 or not is_dense or weights.constant is None or shape is None or shape[3] != x.shape[3]:
        return None
    outputs, height, width, channels = shape
    if channels > _FEW_CHANNELS or width < stride:
        return None
    margins = np.zeros((4, 2), int)
    if x.op and x.op.definition is tfl.pad and op.attrs["padding"] == "VALID":
        given = x.op.operands[1].array()
        if given is not None and not given[[0, 3]].any():
            x, margins = x.op.data, given.copy()
    _, rows, columns, _ = x.shape
    _, new_rows, new_columns, _ = op.result.shape
    if not (isinstance(rows, int) and isinstance(columns, int) and columns) or columns % stride:
        return None
    assert isinstance(new_rows, int) and isinstance(new_columns, int)
    if op.attrs["padding"] == "SAME":
        missing = max((new_rows - 1) * op.attrs["stride_h"] + height - rows, 0)
        margins[1] = missing // 2, missing - missing // 2
        margins[2, 0] = max((new_columns - 1) * stride + width - columns, 0) // 2
    offset = -margins[2, 0] % stride
    left, window = (margins[2, 0] + offset) // stride, -(-(offset + width) // stride)
    margins[2] = left, new_columns - 1 + window - left - columns // stride
    if margins.min() < 0:
        return None
    x = b.reshape(x, [-1, rows, columns // stride, channels * stride])
    padded = np.pad(weights.constant.load(), [(0, 0), (0, 0), (offset, window * stride - offset - width), (0, 0)])
    packed = Value.of(Constant.of(padded.reshape(outputs, height, window, -1)), weights.name)
    x = b.pad(x, margins) if margins.any() else x
    result = b.conv_2d(x, packed, bias, **{**op.attrs, "stride_w": 1, "padding": "VALID"})
    result.type = op.result.type
    return result


@rule_on([tfl.mean, tfl.sum])
def sum_squares_at_once(b: Rewriter, op: Op) -> Replacement:
    """As in a variance. Squares span twice as many bits as their roots, and a matrix product never stores them."""
    square, axes = op.data.op, op.operands[1].ints()
    if square is None or square.definition is not tfl.mul or square.operands[0] is not square.operands[1]:
        return None
    x = square.data
    if not 2 <= x.rank <= 4 or axes not in ((-1,), (x.rank - 1,)) or not isinstance(depth := x.shape[-1], int):
        return None
    total = sum_of_squares(b, x, op.attrs["keep_dims"])
    return total if op.definition is tfl.sum else b.mul(total, 1 / max(depth, 1))


def sum_of_squares(b: Builder, x: Value, keep_dims: bool) -> Value:
    rows = b.expand_dims(x, x.rank - 1)
    dropped = (x.rank,) if keep_dims else (x.rank - 1, x.rank)
    return b.squeeze(b.batch_matmul(rows, rows, adj_y=True), squeeze_dims=dropped)


@rule_on([tfl.cast])
def select_flags(b: Rewriter, op: Op) -> Replacement:
    return b.select_v2(op.data, 1.0, 0.0) if op.data.dtype is BOOL else None


def _scale_rows_of_tables() -> Rule:
    split: set[Constant] = set()

    @rule_on([tfl.gather])
    def scale_rows(b: Rewriter, op: Op) -> Replacement:
        """GATHER takes one scale, so the rows' own are a second table. A tied layer then has the very same bytes."""
        table = table_of(op)
        if table is None or table in split or op.attrs["batch_dims"]:
            return None
        weights = table.load()
        scales = np.maximum(np.maximum(weights.max(1), -weights.min(1))[:, None] / 127, np.float32(1e-30))

        def levels_of(weights: Array) -> Array:
            return np.rint(weights / scales)

        levels = Value.of(Constant.derived(FLOAT32, table.shape, levels_of, table), op.data.name)
        split.add(levels.constant)  # pyright: ignore[reportArgumentType]
        return b.mul(b.rebuild(op, levels, op.operands[1]), b.rebuild(op, scales, op.operands[1]))

    return scale_rows
