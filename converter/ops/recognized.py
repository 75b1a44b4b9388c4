"""Builtins that no single TensorFlow op lowers to. The optimizer recognises them."""

from __future__ import annotations

from ..ir import Kernel, tfl
from .common import same_shape
from .kernels import FLOAT, INT8_IS_VERSION_2, RESCALES_INT8, WITHIN_ONE, on_2_14, on_micro

PRELU = tfl.define(
    "prelu", "x, slopes", shape=same_shape, kernel=Kernel("PRELU", FLOAT, max_rank=4, integer=RESCALES_INT8)
)
L2_NORMALIZATION = tfl.define(
    "l2_normalization",
    "x",
    shape=same_shape,
    kernel=Kernel(
        "L2_NORMALIZATION", FLOAT, "L2NormOptions", 4, INT8_IS_VERSION_2,
        fields=lambda op: {"fused_activation_function": "NONE"},  # the kernel refuses any other
        integer=WITHIN_ONE._replace(bits=(8,)),
    ),
)  # fmt: skip


on_micro(PRELU, L2_NORMALIZATION, bits=(8,))
on_2_14(PRELU, bits=(8,))
