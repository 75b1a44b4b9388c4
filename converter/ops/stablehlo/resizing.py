"""jax.image.resize multiplies by one matrix for each axis. A bilinear one is a kernel that does far less work."""

from __future__ import annotations

import numpy as np

from ...ir import Array, Builder, Op, Value, tfl
from ...ir.types import FLOAT32

_MAX_ELEMENTS = 1 << 24


def _is_bilinear(matrix: Array) -> bool:
    """Whether a matrix [old, new] interpolates between pixel centres, up to the rounding of their positions."""
    old, new = matrix.shape
    if old == new or np.count_nonzero(matrix) > 2 * new:
        return False
    positions = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
    weights = np.maximum(1 - np.abs(positions - np.arange(old)[:, None]), 0)
    return np.allclose(matrix, weights, rtol=0, atol=2e-7 * old)


def as_resize(b: Builder, left: tuple[Value, int], right: tuple[Value, int], op: Op) -> Value | None:
    """The dot_general that contracts these two axes, if it resizes an image's rows or columns."""
    is_matrix_first = left[0].rank == 2
    (matrix, inner), (x, axis) = (left, right) if is_matrix_first else (right, left)
    constant = matrix.constant
    if constant is None or (matrix.rank, x.rank) != (2, 4) or not 0 < constant.size <= _MAX_ELEMENTS:
        return None
    order = [0, 1, 2, 3]  # the image's axes, as `x` has them
    while x.op and x.op.definition is tfl.transpose and (permutation := x.op.operands[1].ints()):
        x, order = x.op.data, [permutation[each] for each in order]
    resized, sizes = order.pop(axis), list(x.shape[1:3])
    if resized not in (1, 2) or {x.dtype, op.result.dtype} != {FLOAT32} or not all(isinstance(n, int) for n in sizes):
        return None
    if x.shape[resized] != constant.shape[inner] or not _is_bilinear(np.moveaxis(constant.load(), inner, 0)):
        return None
    options = {"align_corners": False, "half_pixel_centers": True}
    source = x.op
    is_second = source is not None and source.definition is tfl.resize_bilinear and source.attrs == options
    if source and is_second and source.data.shape[resized] == x.shape[resized]:
        x = source.data
    sizes[resized - 1] = constant.shape[1 - inner]
    y = b.resize_bilinear(x, sizes, **options)
    return b.transpose(y, [resized, *order] if is_matrix_first else [*order, resized])
