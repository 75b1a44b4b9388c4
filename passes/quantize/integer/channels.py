"""Which ops keep channels apart: channel c of the result comes from channel c of the data alone."""

from __future__ import annotations

from ....converter.ir import Op, Value, tfl
from ....converter.ops.reshaping import EXPAND_DIMS, RESHAPE, SQUEEZE
from ..statistics import channels_of

# These leave the last axis as it is whenever they leave its size.
_SPATIAL = (
    RESHAPE, EXPAND_DIMS, SQUEEZE, tfl.pad, tfl.mirror_pad, tfl.slice, tfl.split, tfl.split_v, tfl.concatenation,
    tfl.max_pool_2d, tfl.average_pool_2d, tfl.resize_bilinear, tfl.resize_nearest_neighbor, tfl.space_to_batch_nd,
    tfl.batch_to_space_nd, tfl.tile,
)  # fmt: skip
REDUCTIONS = (tfl.mean, tfl.sum, tfl.reduce_max, tfl.reduce_min)


def keeps_channels(op: Op, operand: Value, result: Value) -> bool:
    """For an op that is not elementwise."""
    if channels_of(operand) != channels_of(result):
        return False
    last = operand.rank - 1
    if op.definition is tfl.transpose:
        return (op.operands[1].ints() or (None,))[-1] == last
    if op.definition in REDUCTIONS:
        axes = op.operands[1].ints()
        return axes is not None and not {last, -1} & set(axes)
    if op.definition is tfl.gather:
        return op.attrs["axis"] not in (last, -1)
    return op.definition in _SPATIAL
