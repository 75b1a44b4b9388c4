"""Reductions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Unsupported
from ..ir import UNKNOWN, Array, Builder, DType, Kernel, Op, OpDef, Shape, Value, tf, tfl
from ..ir.types import FLOAT32, INT8, UINT8
from .common import known_dims, known_int, positive_axis, with_dim
from .kernels import BOOLEAN, FLOAT_INT32, INT8_IS_VERSION_2, NUMBERS, STORED_NUMBERS, USUAL_VERSIONS, versions


def _reduced_shape(x: Value, axes: Value, *, keep_dims: bool) -> Shape:
    known = axes.ints()
    if known is None:
        if not keep_dims and len(known_dims(axes, "axes")) != 1:
            raise Unsupported("its axes must be constant")
        return (UNKNOWN,) * (x.rank if keep_dims else x.rank - 1)
    reduced = {positive_axis(axis, x.rank) for axis in known}
    return tuple(1 if axis in reduced else dim for axis, dim in enumerate(x.shape) if keep_dims or axis not in reduced)


def _mean(x: Array, axis: tuple[int, ...], keepdims: bool) -> Array:
    wide = np.complex128 if x.dtype.kind == "c" else np.float64
    return np.mean(x, axis, wide, keepdims=keepdims)  # the cast to an integer truncates, as TensorFlow does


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


SUM = _reduction("sum", "Sum", np.sum, Kernel("SUM", NUMBERS, version=INT8_IS_VERSION_2), symbolic=True)
MEAN = _reduction("mean", "Mean", _mean, Kernel("MEAN", NUMBERS, version=USUAL_VERSIONS))
REDUCE_PROD = _reduction(
    "reduce_prod", "Prod", np.prod, Kernel("REDUCE_PROD", NUMBERS, version=versions(int8=2, int16=2)), symbolic=True
)
REDUCE_MAX = _reduction("reduce_max", "Max", np.max, Kernel("REDUCE_MAX", STORED_NUMBERS, version=USUAL_VERSIONS))
REDUCE_MIN = _reduction("reduce_min", "Min", np.min, Kernel("REDUCE_MIN", STORED_NUMBERS, version=USUAL_VERSIONS))
REDUCE_ANY = _reduction("reduce_any", "Any", np.any, Kernel("REDUCE_ANY", BOOLEAN))
REDUCE_ALL = _reduction("reduce_all", "All", np.all, Kernel("REDUCE_ALL", BOOLEAN))
REDUCTIONS = (SUM, MEAN, REDUCE_PROD, REDUCE_MAX, REDUCE_MIN, REDUCE_ANY, REDUCE_ALL)


@tf.lowering("EuclideanNorm", shape=_reduced_shape)
def _euclidean_norm(b: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    if "complex" in x.dtype.name:
        raise Unsupported("the norm of complex numbers is not supported")
    squares = b.sum(b.mul(x, x), axes, keep_dims=keep_dims)
    return b.sqrt(squares) if x.dtype.is_float else b.cast(b.sqrt(b.cast(squares, dtype=FLOAT32)), dtype=x.dtype)


def _arg_extremum(name: str, tf_name: str, compute: Callable[..., Array]) -> OpDef:
    def fields(op: Op) -> dict[str, object]:
        return {"output_type": op.result.dtype}

    dtypes = FLOAT_INT32 | BOOLEAN | {INT8, UINT8}
    record = tfl.define(
        name,
        "x, axis: int32 -> ?",
        shape=lambda x, axis: with_dim(x.shape, positive_axis(known_int(axis, "axis"), x.rank)),
        fold=lambda x, axis: compute(x, axis.item()),
        kernel=Kernel(name.upper(), dtypes, f"{tf_name}Options", version=versions(int8=2, bool=3), fields=fields),
    )

    @tf.lowering(tf_name)
    def _(b: Builder, x: Value, axis: Value, *, output_type: DType) -> Value:
        return b.create(record, x, axis, dtype=output_type)[0]

    return record


ARG_MAX = _arg_extremum("arg_max", "ArgMax", np.argmax)
ARG_MIN = _arg_extremum("arg_min", "ArgMin", np.argmin)
