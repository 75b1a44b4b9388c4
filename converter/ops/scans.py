"""Running sums and products."""

from __future__ import annotations

import numpy as np

from ..ir import Array, Builder, Kernel, Value, tf, tfl
from .common import same_shape
from .kernels import NUMBERS


def _cumsum(x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Array:
    direction = -1 if reverse else 1
    sums = np.cumsum(np.moveaxis(x, axis.item(), 0)[::direction], 0, x.dtype)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[::direction], 0, axis.item())


CUMSUM = tfl.define(
    "cumsum",
    "x, axis: int32",
    attrs={"exclusive": False, "reverse": False},
    shape=same_shape,
    fold=_cumsum,
    kernel=Kernel("CUMSUM", NUMBERS, "CumsumOptions"),
)


@tf.lowering("Cumsum")
def _lower_cumsum(b: Builder, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    return b.cumsum(x, axis, exclusive=exclusive, reverse=reverse)
