"""Reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import UNKNOWN, Array, Builder, DType, Kernel, Op, OpDef, Shape, Value, tf, tfl
from ..ir.types import FLOAT32, INT8, UINT8
from .common import known_dims, positive_axis
from .kernels import (
    BOOLEAN,
    FLOAT,
    FLOAT_INT8,
    FLOAT_INT32,
    INT8_IS_VERSION_2,
    KEEPS_SCALE,
    KEEPS_SCALE_INT8,
    NUMBERS,
    RESCALES,
    STORED_NUMBERS,
    USUAL_VERSIONS,
    on_micro,
    versions,
)


def _reduced_shape(x: Value, axes: Value, *, keep_dims: bool) -> Shape:
    known = axes.ints()
    if known is None:
        if keep_dims:
            return tuple(1 if dim == 1 else UNKNOWN for dim in x.shape)
        count = len(known_dims(axes, "axes"))  # TensorFlow refuses an axis that is named twice
        if count > x.rank:
            raise ShapeError(f"it reduces {count} axes of a tensor of rank {x.rank}")
        return (UNKNOWN,) * (x.rank - count)
    reduced = {positive_axis(axis, x.rank) for axis in known}
    return tuple(1 if axis in reduced else dim for axis, dim in enumerate(x.shape) if keep_dims or axis not in reduced)


def _mean(x: Array, axis: tuple[int, ...], keepdims: bool) -> Array:
    wide = np.complex128 if x.dtype.kind == "c" else np.float64
    total = np.sum(x, axis, wide, keepdims=keepdims)  # np.mean would warn of an empty axis
    count = math.prod(x.shape[each] for each in axis)
    return np.asarray(total / count)  # the cast to an integer truncates, as TensorFlow does


def _far_end(dtype: np.dtype, sign: int) -> float:
    """The lowest number of a dtype, or for a positive sign the highest."""
    if dtype.kind not in "iu":
        return sign * np.inf
    return np.iinfo(dtype).max if sign > 0 else np.iinfo(dtype).min


def _max(x: Array, **options: Any) -> Array:
    return np.max(x, initial=_far_end(x.dtype, -1), **options)


def _min(x: Array, **options: Any) -> Array:
    return np.min(x, initial=_far_end(x.dtype, 1), **options)


def _reduction(name: str, tf_name: str, compute: Callable[..., Array], kernel: Kernel, **facts: Any) -> OpDef:
    def fold(x: Array, axes: Array, *, keep_dims: bool) -> Array:
        return compute(x, axis=tuple({axis % x.ndim for axis in axes.ravel().tolist()}), keepdims=keep_dims)

    record = tfl.define(
        name,
        "x, axes: int32",
        shape=_reduced_shape,
        fold=fold,
        forwards=lambda op: op.operands[1].ints() == (),
        kernel=kernel._replace(options="ReducerOptions", max_rank=6),  # XNNPACK fails to allocate above that
        **facts,
    )

    @tf.lowering(tf_name, shape=_reduced_shape, fold=fold, symbolic=record.symbolic)
    def _(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
        known = axes.ints()
        ordered = axes if known is None else sorted({positive_axis(axis, x.rank) for axis in known})
        return b.create(record, x, ordered, keep_dims=keep_dims)[0]

    return record


SUM = _reduction(
    "sum", "Sum", np.sum, Kernel("SUM", NUMBERS, version=INT8_IS_VERSION_2, integer=RESCALES), symbolic=True
)
MEAN = _reduction("mean", "Mean", _mean, Kernel("MEAN", NUMBERS, version=USUAL_VERSIONS, integer=RESCALES))
REDUCE_PROD = _reduction(
    "reduce_prod", "Prod", np.prod, Kernel("REDUCE_PROD", NUMBERS, version=versions(int8=2, int16=2)), symbolic=True
)
REDUCE_MAX = _reduction(
    "reduce_max", "Max", _max, Kernel("REDUCE_MAX", STORED_NUMBERS, version=USUAL_VERSIONS, integer=KEEPS_SCALE)
)
REDUCE_MIN = _reduction(
    "reduce_min", "Min", _min, Kernel("REDUCE_MIN", STORED_NUMBERS, version=USUAL_VERSIONS, integer=KEEPS_SCALE)
)
REDUCE_ANY = _reduction("reduce_any", "Any", np.any, Kernel("REDUCE_ANY", BOOLEAN))
REDUCE_ALL = _reduction("reduce_all", "All", np.all, Kernel("REDUCE_ALL", BOOLEAN))
REDUCTIONS = (SUM, MEAN, REDUCE_PROD, REDUCE_MAX, REDUCE_MIN, REDUCE_ANY, REDUCE_ALL)


@tf.lowering("EuclideanNorm", shape=_reduced_shape)
def _euclidean_norm(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    if "complex" in x.dtype.name:
        raise Unsupported("the norm of complex numbers is not supported")
    squares = b.sum(b.mul(x, x), axes, keep_dims=keep_dims)
    return b.sqrt(squares) if x.dtype.is_float else b.cast(b.sqrt(b.cast(squares, dtype=FLOAT32)), dtype=x.dtype)


def _arg_shape(x: Value, axis: Value) -> Shape:
    known_dims(axis, "axis", 1)
    return _reduced_shape(x, axis, keep_dims=False)


def _arg_extremum(name: str, tf_name: str, compute: Callable[..., Array], sign: int) -> OpDef:
    def fold(x: Array, axis: Array) -> Array:
        """TensorFlow passes over NaNs, where numpy would stop at one."""
        return compute(np.where(np.isnan(x), -sign * np.inf, x) if x.dtype.kind == "f" else x, axis.item())

    def fields(op: Op) -> dict[str, object]:
        return {"output_type": op.result.dtype}

    dtypes = FLOAT_INT32 | BOOLEAN | {INT8, UINT8}
    record = tfl.define(
        name,
        "x, axis: int32 -> ?",
        shape=_arg_shape,
        fold=fold,
        kernel=Kernel(
            name.upper(),
            dtypes,
            f"{tf_name}Options",
            version=versions(int8=2, bool=3),
            fields=fields,
            integer=KEEPS_SCALE_INT8,
        ),
    )

    @tf.lowering(tf_name)
    def _(b: Builder, x: Value, axis: Value, *, output_type: DType) -> Value:
        return b.create(record, x, axis, dtype=output_type)[0]

    return record


ARG_MAX = _arg_extremum("arg_max", "ArgMax", np.argmax, 1)
ARG_MIN = _arg_extremum("arg_min", "ArgMin", np.argmin, -1)


on_micro(SUM, MEAN, REDUCE_ALL, dtypes=FLOAT | BOOLEAN)
on_micro(REDUCE_MAX, REDUCE_MIN, ARG_MAX, ARG_MIN, dtypes=FLOAT_INT8, bits=(8,))
