"""Quantization."""

from __future__ import annotations

from ...converter.ir import Module
from ..context import Context
from ..registry import Option, register
from .recipe import WEIGHT_MODES, Recipe

MODES = WEIGHT_MODES


@register(
    "quantize",
    mode=Option("none", "how weights are stored; --quantize sets it", ("none", *MODES)),
    min_elements=Option(1024, "smaller constants stay float32"),
)
def quantize(module: Module, mode: str, min_elements: int, context: Context) -> None:
    """Store weights as float16, or as int8 for kernels that quantize their input as they run."""
    recipe = context.recipe or Recipe()
    recipe.check(module, mode)
    if {mode, *recipe.modes} & set(WEIGHT_MODES):
        from .weights import quantize_weights

        quantize_weights(module, lambda op: recipe.setting(op, mode), min_elements, context)
