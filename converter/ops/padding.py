"""Padding."""

from __future__ import annotations

import numpy as np

from ..errors import ShapeError
from ..ir import Array, Builder, Kernel, Shape, Value, tf, tfl
from .common import alias, keeps_type, known_dims
from .kernels import (
    FLOAT_INT8,
    KEEPS_SCALE,
    MICRO_NUMBERS,
    STORED,
    STORED_NUMBERS,
    USUAL_VERSIONS,
    on_2_14,
    on_micro,
    rank_above,
    versions,
)

_PAD_VERSIONS = versions({4: rank_above(4)}, int8=2, int16=3, bool=5)


def _padded_shape(x: Value, paddings: Value, *_: Value) -> Shape:
    amounts = known_dims(paddings, "paddings", 2 * x.rank)
    if any(isinstance(amount, int) and amount < 0 for amount in amounts):
        raise ShapeError("a padding is negative")
    return tuple(dim + amounts[2 * axis] + amounts[2 * axis + 1] for axis, dim in enumerate(x.shape))


def _pad(x: Array, paddings: Array, value: Array | int = 0) -> Array:
    return np.pad(x, paddings.tolist(), constant_values=value)


PAD = tfl.define(
    "pad",
    "x, paddings: int32",
    shape=_padded_shape,
    fold=_pad,
    symbolic=True,
    forwards=keeps_type,
    kernel=Kernel("PAD", STORED, None, 5, _PAD_VERSIONS, integer=KEEPS_SCALE),
)
PADV2 = tfl.define(
    "padv2",
    "x, paddings: int32, value",
    shape=_padded_shape,
    fold=_pad,
    forwards=keeps_type,
    kernel=Kernel("PADV2", STORED, None, 5, _PAD_VERSIONS, integer=KEEPS_SCALE),
)
MIRROR_PAD = tfl.define(
    "mirror_pad",
    "x, paddings: int32",
    shape=_padded_shape,
    fold=lambda x, paddings, *, mode: np.pad(x, paddings.tolist(), mode.lower()),
    forwards=keeps_type,
    moves_data=True,
    kernel=Kernel("MIRROR_PAD", STORED_NUMBERS, "MirrorPadOptions", version=USUAL_VERSIONS),
    spelling={"mode": "#tfl<mirror_pad_attr {}>"},
)

alias(PAD, "Pad")


@tf.lowering("PadV2")
def _pad_v2(b: Builder, x: Value, paddings: Value, value: Value) -> Value:
    known = value.array()
    is_zero = known is not None and not any(known.tobytes())  # which -0.0 is not
    return b.pad(x, paddings) if is_zero else b.padv2(x, paddings, value)


@tf.lowering("MirrorPad")
def _mirror_pad(b: Builder, x: Value, paddings: Value, *, mode: str) -> Value:
    return b.mirror_pad(x, paddings, mode=mode)


on_micro(PAD, PADV2, dtypes=MICRO_NUMBERS, constants=("paddings",))
on_micro(MIRROR_PAD, dtypes=FLOAT_INT8, bits=(8,))
on_2_14(PAD, PADV2, dtypes=STORED_NUMBERS)
