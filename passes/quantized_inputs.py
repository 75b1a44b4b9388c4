"""Integer inputs for a model that computes in float."""

from __future__ import annotations

from ..converter.ir import Builder, Module, Quantization, TensorType, Value
from ..converter.ir.types import DTYPES
from .registry import Option, register


@register(
    "dequantize-inputs",
    type=Option("uint8", "what float inputs become", ("uint8", "int8")),
    stats=Option("0:1", "MEAN:STD;MEAN:STD, for each input: real = (stored - mean) / std"),
)
def dequantize_inputs(module: Module, type: str, stats: str) -> None:
    """Take quantized inputs, and make floats of them first thing."""
    from .quantize.integer.given import input_grids

    for argument, grid in input_grids(module, stats, type).items():
        assert argument.block is not None
        real = Value(argument.type)  # holds the uses while the argument changes its type
        argument.replace_uses(real)
        quantization = Quantization(grid.scale, grid.zero_point + (128 if type == "uint8" else 0))
        argument.type = TensorType(DTYPES[type], argument.type.shape, quantization)
        real.replace_uses(Builder(argument.block, argument.block.first, "dequantize").dequantize(argument))
