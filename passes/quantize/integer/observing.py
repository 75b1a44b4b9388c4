"""Calibrating every float tensor, and for --integer-only the forms that depend on what that finds."""

from __future__ import annotations

import numpy as np

from ....converter.ir import Module, Op, Replacement, Rewriter, Value, const, rewrite, rule, rule_on, tfl, var
from ....converter.ir.types import INT32
from ..calibration import calibrate
from .forms import sum_of_squares
from .job import Job
from .masks import extent
from .sites import real_values

_LONGEST_TABLE = 1 << 16
_WIDEST_VARIANCE = 40.0  # largest over least, that RSQRT takes well: at 16 bits it interpolates in a short table


def observe(module: Module, job: Job) -> None:
    context = job.context
    if context.samples is None:
        return
    job.statistics = calibrate(module, context.samples, real_values(module), context.observer.advanced)
    if job.integer_only and _fit_to_ranges(module, job):
        job.statistics = calibrate(module, context.samples, real_values(module), context.observer.advanced)


def _fit_to_ranges(module: Module, job: Job) -> bool:
    """These hold within the calibrated ranges, at whose ends a grid saturates anyway. Say if any tensor is new."""
    statistics, added = job.statistics, []

    @rule_on([tfl.cast])
    def look_up(b: Rewriter, op: Op) -> Replacement:
        if not op.data.dtype.is_integer or op.result not in statistics:
            return None
        low, high = extent(op.result, statistics)
        first, last = min(int(low), 0), max(int(high), 1)
        if last - first >= _LONGEST_TABLE:
            return None
        places = b.maximum(b.minimum(b.cast(op.data, dtype=INT32), last), first)
        found = b.gather(
            np.arange(first, last + 1, dtype=np.float32), b.sub(places, first) if first else places, axis=0
        )
        statistics[found] = statistics[op.result]
        return found

    @rule_on([tfl.div])
    def divide_by_positive(b: Rewriter, op: Op) -> Replacement:
        x, divisor = op.operands
        if divisor not in statistics or not extent(divisor, statistics)[0] > 0:
            return None
        added.append(root := b.rsqrt(divisor))
        return b.mul(x, b.mul(root, root), **op.attrs)

    squares = tfl.squeeze(tfl.batch_matmul(tfl.expand_dims(var("x"), const("_")), var("rows"), adj_y=True))

    @rule(tfl.rsqrt(tfl.add(tfl.mul(squares, const("share")), const("epsilon"))))
    def normalize_twice(
        b: Rewriter, op: Op, x: Value, rows: Value, share: Value, epsilon: Value, _: Value
    ) -> Replacement:
        """Rows that are roughly normalized first have variances of a like size. The rough factor's error cancels."""
        if op.data not in statistics or rows.op is None or rows.op.data is not x or op.result.rank != x.rank:
            return None
        least, largest = extent(op.data, statistics)
        if not largest > _WIDEST_VARIANCE * least > 0:
            return None
        rough = b.rsqrt(b.add(op.data, max(largest / 200, least)))
        variance = b.mul(sum_of_squares(b, b.mul(x, rough), keep_dims=True), share)
        added.append(rough)
        return b.mul(rough, b.rsqrt(b.add(variance, b.mul(b.mul(rough, rough), epsilon))))

    rewrite(module, [look_up, divide_by_positive, normalize_twice])
    return bool(added)
