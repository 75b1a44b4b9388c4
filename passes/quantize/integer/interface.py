"""Integer inputs and outputs."""

from __future__ import annotations

import numpy as np

from ....converter.ir import Builder, Constant, Module, Quantization, TensorType, Value, tfl
from ....converter.ir.types import DTYPES, INT8, UINT8, DType
from ....converter.ops.quantization import quantize
from .grids import Grid
from .ranges import Range
from .sites import is_real


def absorb_adaptors(module: Module, input_type: str, output_type: str) -> None:
    """Give each float input the type of its sole QUANTIZE, and each output that of what it dequantizes."""
    dtype = DTYPES[output_type]
    for function in module.entry_points:
        for argument in filter(is_real, function.body.arguments):
            _absorb_input(argument, DTYPES[input_type])
        end = function.body.terminator
        for index, output in enumerate(end.operands):
            if output.constant and is_real(output) and dtype.is_integer:
                end.set_operand(index, _stored(output, dtype))
            elif output.op and output.op.definition is tfl.dequantize and _suits(output.op.data, dtype):
                stored = output.op.data
                if stored.dtype is not dtype:
                    b = Builder(function.body, end, output.op.location)
                    stored = quantize(b, stored, _unsigned(stored), UINT8)
                end.set_operand(index, stored)


def _absorb_input(argument: Value, dtype: DType) -> None:
    users = [user for user in argument.users if not user.definition.measure]
    # A clamp against overflow may stand in front of the QUANTIZE.
    while len(users) == 1 and users[0].definition in (tfl.maximum, tfl.minimum) and is_real(users[0].result):
        users = users[0].result.users
    if len(users) != 1 or users[0].definition is not tfl.quantize or not _suits(users[0].result, dtype):
        return
    adaptor = users[0]
    if adaptor.result.dtype is dtype:
        argument.type = adaptor.result.type
        adaptor.result.replace_uses(argument)
    else:
        argument.type = TensorType(UINT8, argument.type.shape, _unsigned(adaptor.result))
        adaptor.set_operand(0, argument)


def _stored(constant: Value, dtype: DType) -> Value:
    grid = Grid.covering(*Range.of_constant(constant), 8 * dtype.itemsize)
    offset = 128 if dtype is UINT8 else 0
    levels = Constant.of(grid.levels(np.asarray(constant.array())).astype(np.int32) + offset, dtype)
    return Value.of(levels, constant.name, Quantization(grid.scale, grid.zero_point + offset))


def _suits(value: Value, dtype: DType) -> bool:
    return value.type.quantization is not None and value.dtype is (INT8 if dtype is UINT8 else dtype)


def _unsigned(value: Value) -> Quantization:
    quantization = value.type.quantization
    assert quantization is not None
    return Quantization(quantization.scales, quantization.zero_points + 128)
