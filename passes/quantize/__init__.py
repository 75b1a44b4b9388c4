"""Quantization."""

from __future__ import annotations

from ...converter.ir import Module
from ..context import Context
from ..registry import Option, register
from .weights import store_as_float16, store_as_int8

MODES = ("float16", "dynamic")


@register(
    "quantize",
    mode=Option("none", "how weights are stored; --quantize sets it", ("none", *MODES)),
    min_elements=Option(1024, "smaller constants stay float32"),
)
def quantize(module: Module, mode: str, min_elements: int, context: Context) -> None:
    """Store weights as float16, or as int8 for kernels that quantize their input as they run."""
    if context.recipe:
        context.recipe.check(module, mode)
    if mode == "float16":
        store_as_float16(module, min_elements)
    elif mode == "dynamic":
        store_as_int8(module, min_elements)
