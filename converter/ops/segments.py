"""Reductions over the rows that share an id."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..errors import ShapeError
from ..ir import Array, Builder, Kernel, OpDef, Shape, Value, tf, tfl
from ..ir.dims import unify
from .common import known_dims
from .kernels import FLOAT_INT32


def _limits(dtype: np.dtype) -> np.finfo | np.iinfo:
    return np.iinfo(dtype) if dtype.kind in "iu" else np.finfo(dtype if dtype.kind == "f" else np.float32)


def _segments_shape(x: Value, ids: Value, count: Value) -> Shape:
    if ids.rank > x.rank:
        raise ShapeError(f"its ids have rank {ids.rank}, which is more than its data has")
    for dims in zip(x.shape, ids.shape, strict=False):
        unify(*dims)
    return (*known_dims(count, "number of segments", 1), *x.shape[ids.rank :])


def _unsorted(name: str, combine: np.ufunc, identity: Callable[[np.dtype], object]) -> OpDef:
    def fold(x: Array, ids: Array, count: Array) -> Array:
        result = np.full((count.item(), *x.shape[ids.ndim :]), identity(x.dtype), x.dtype)
        combine.at(result, ids[ids >= 0], x[ids >= 0])
        return result

    name = f"unsorted_segment_{name}"
    kernel = Kernel(name.upper(), FLOAT_INT32)
    return tfl.define(name, "x, ids: int32, count: int32", shape=_segments_shape, fold=fold, kernel=kernel)


UNSORTED_SEGMENT_SUM = _unsorted("sum", np.add, lambda _: 0)
UNSORTED_SEGMENT_PROD = _unsorted("prod", np.multiply, lambda _: 1)
UNSORTED_SEGMENT_MAX = _unsorted("max", np.fmax, lambda dtype: _limits(dtype).min)
UNSORTED_SEGMENT_MIN = _unsorted("min", np.fmin, lambda dtype: _limits(dtype).max)


def reduce_segments(b: Builder, kind: str, x: Value, ids: Value, count: int | Value) -> Value:
    return b.create(tfl.records[f"unsorted_segment_{kind}"], x, ids, count)[0]
