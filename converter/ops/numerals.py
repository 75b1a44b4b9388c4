"""Numbers as text, which is how an estimator's classifier names its classes."""

from __future__ import annotations

import numpy as np

from ..errors import Unsupported
from ..ir import Builder, Value, tf, tfl
from ..ir.types import STRING
from .common import positive_axis, same_shape


def _choices(x: Value) -> int | None:
    """A bound on `x`, if it holds places along an axis of known size."""
    while x.op is not None and x.dtype.is_integer and x.dtype.itemsize >= 4:
        op = x.op
        if op.definition in (tfl.arg_max, tfl.arg_min) and (axis := op.operands[1].ints()):
            count = op.data.shape[positive_axis(axis[0], op.data.rank)]
        elif op.definition is tfl.topk_v2 and x is op.results[1]:
            count = op.data.shape[-1]
        elif op.definition is tfl.cast or op.definition.keeps_order:
            x = op.data
            continue
        else:
            break
        return count if isinstance(count, int) else None
    return None


def _numerals(b: Builder, numbers: np.ndarray) -> Value:
    return b.constant(np.array([b"%d" % n for n in numbers.ravel().tolist()], object).reshape(numbers.shape), STRING)


@tf.lowering("AsString", shape=same_shape)
def _as_string(b: Builder, x: Value, *, width: int) -> Value:
    if x.dtype.is_integer and width < 0:
        if (known := x.array()) is not None:
            return _numerals(b, known)
        if count := _choices(x):
            return b.gather(_numerals(b, np.arange(count)), x, axis=0)
    raise Unsupported("LiteRT has no kernels for strings, so it must spell the result of an ArgMax or a TopK, unpadded")
