"""Ops that order elements, or search among them."""

from __future__ import annotations

import numpy as np

from ..errors import ShapeError
from ..ir import UNKNOWN, Array, Builder, DType, Kernel, Shape, Value, tf, tfl
from ..ir.dims import is_nonnegative
from ..ir.types import INT32
from .common import known_dims
from .kernels import STORED_NUMBERS, USUAL_VERSIONS


def _top_k_shape(x: Value, k: Value) -> list[Shape]:
    [count] = known_dims(k, "k", 1)
    if x.rank == 0 or any(isinstance(n, int) and n < 0 for n in (count, x.shape[-1] - count)):
        raise ShapeError(f"its operand does not have {count} elements to pick")
    return [(*x.shape[:-1], count if is_nonnegative(count) else UNKNOWN)] * 2


def _top_k(x: Array, k: Array) -> list[Array]:
    """Of equal elements, the first comes first."""
    order = (x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable"))[..., ::-1][..., : k.item()]
    return [np.take_along_axis(x, order, -1), order]


TOPK_V2 = tfl.define(
    "topk_v2",
    "x, k: int32 -> T, int32",
    shape=_top_k_shape,
    fold=_top_k,
    kernel=Kernel("TOPK_V2", STORED_NUMBERS, version=USUAL_VERSIONS),
)


@tf.lowering("TopK", "TopKV2")
def _lower_top_k(b: Builder, x: Value, *count: Value, k: int = 0, index_type: DType = INT32) -> list[Value]:
    values, indices = b.create(TOPK_V2, x, *(count or [k]))
    return [values, b.cast(indices, dtype=index_type)]
