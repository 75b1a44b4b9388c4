"""Taking pairs into the ops between them, and then into the signature."""

from __future__ import annotations

from collections.abc import Callable, Collection

import numpy as np

from ....converter.errors import ModelError
from ....converter.formats.mlir.syntax import storage_range
from ....converter.ir import Array, Builder, Constant, Function, Op, Value, tfl
from ....converter.ir.effects import is_dead
from ....converter.ir.records import Integer
from ....converter.ir.types import INT8, INT16, INT32, INT64, UINT8
from ....converter.ops.quantization import real_constant
from ....converter.targets import LITERT
from ...quantize.integer.grids import Grid
from ...quantize.integer.sites import Use, clamp_of, integer_kernel, is_real, real_uses
from .pairs import VOLATILE, Storage, drop_unused_conversions, grid_of, round_away, sole_quantize, stored_form

# Kernels for unsigned bytes predate those that records describe, and no op has gained one since.
_UNSIGNED = (
    tfl.add, tfl.average_pool_2d, tfl.concatenation, tfl.conv_2d, tfl.depthwise_conv_2d, tfl.fully_connected,
    tfl.logistic, tfl.max_pool_2d, tfl.mean, tfl.mul, tfl.relu, tfl.relu6, tfl.softmax, tfl.sub, tfl.tanh,
)  # fmt: skip
_SCALES_AGREE = 1e-6


def absorb_pairs(function: Function, is_blocked: Callable[[Op], bool]) -> None:
    floats: dict[Value, Value] = {}  # what each constant was, if only a pass chose to round it
    for op in function.body.walk():
        if op.block is None:
            continue
        if op.definition is tfl.quantize:
            _shorten(op, floats)
        elif op.definition is not tfl.dequantize and not is_blocked(op) and _has_integer_kernel(op):
            _absorb(op)
    for op in function.body.walk():
        stored = stored_form(op.result) if op.results else None
        if stored and stored.constant and stored.dtype in (INT32, INT64):  # no kernel dequantizes a bias
            op.result.replace_uses(floats.get(stored) or real_constant(stored))
    drop_unused_conversions(function.body.walk())


def _shorten(quantize: Op, floats: dict[Value, Value]) -> None:
    """Fold the QUANTIZE of a constant, and go from one quantized type to another without floats between."""
    source, storage = stored_form(quantize.data), Storage.of(quantize.result)
    if storage and not (storage.scales > 0).all():
        raise ModelError(f"node {quantize.location!r} quantizes with a scale that is not positive; correct its type")
    real = _constant_behind(quantize.data)
    if source and source.type == quantize.result.type:
        quantize.result.replace_uses(source)
    elif real and real.constant and storage:
        levels = Constant.derived(storage.dtype, real.constant.shape, lambda x: _levels(x, storage), real.constant)
        stored = Value.of(levels, real.name, quantize.result.type.quantization)
        floats |= {stored: real} if VOLATILE in quantize.attrs else {}
        quantize.result.replace_uses(stored)
        mover = quantize.data.op
        quantize.erase()
        if mover and is_dead(mover):
            mover.erase()
    elif (
        source
        and grid_of(source)
        and grid_of(quantize.result)
        and {source.dtype, quantize.result.dtype} != {UINT8, INT16}
    ):
        quantize.set_operand(0, source)


def _constant_behind(value: Value) -> Value | None:
    """As floats, if the value is a constant that is at most dequantized, transposed and reshaped."""
    stored, op = value if value.type.quantization else stored_form(value), value.op
    if stored:
        return real_constant(stored) if stored.constant else None
    if op and op.definition in (tfl.transpose, tfl.reshape) and op.operands[1].constant:
        real = _constant_behind(op.data)
        return real and Builder.in_front_of(op).rebuild(op, real, op.operands[1])
    return value if value.constant and is_real(value) else None


def _levels(reals: Array, storage: Storage) -> Array:
    along = [-1 if axis == storage.axis else 1 for axis in range(reals.ndim)]
    least, most = storage_range(storage.dtype)
    levels = round_away(reals / storage.scales.reshape(along)) + storage.zero_points.reshape(along)
    return np.asarray(levels.clip(least + storage.narrow_range, min(most, 2**62))).astype(storage.dtype.numpy)


def _has_integer_kernel(op: Op) -> bool:
    """Whether pairs surround the op, and a kernel computes rightly on just those types."""
    record = op.definition
    own = record.kernel and record.kernel.integer
    integer = own if own and clamp_of(op) else integer_kernel(op, LITERT)
    uses = [Use(op, record.weights.input)] if record.weights else real_uses(op)
    given = [stored for use in uses if (stored := stored_form(use.value))]
    reals = list(filter(is_real, op.results))
    wanted = [quantize.result for result in reals if (quantize := sole_quantize(result))]
    if integer is None or not uses or len(given) < len(uses) or len(wanted) < len(reals):
        return False
    dtype, grids = given[0].dtype, [grid for x in given + wanted if (grid := grid_of(x))]
    if len(grids) < len(given + wanted) or any(x.dtype is not dtype for x in given + wanted):
        return False
    if dtype is UINT8 and not (
        record in _UNSIGNED or (integer.keeps_scale and record.kernel and UINT8 in record.kernel.dtypes)
    ):
        return False
    return _takes_grids(integer, grids) and (record.weights is None or _takes_coefficients(op, given[0]))


def _takes_grids(integer: Integer, grids: list[Grid]) -> bool:
    """The last is the result's."""
    bits, pairs = grids[0].bits, [(np.float32(grid.scale), grid.zero_point) for grid in grids]
    if bits not in integer.bits or (bits == 16 and any(grid.zero_point for grid in grids)):
        return False
    return not (integer.keeps_scale and len(set(pairs)) > 1) and not (
        integer.fixed and pairs[-1] != integer.fixed[bits]
    )


def _takes_coefficients(op: Op, x: Value) -> bool:
    layout = op.definition.weights
    assert layout is not None
    weights, biases = stored_form(op.operands[layout.weights]), op.operands[layout.bias :]
    storage, grid = weights and Storage.of(weights), grid_of(x)
    if not (weights and weights.constant and storage and grid):
        return False
    if x.dtype is UINT8:
        fits = weights.dtype is UINT8 and storage.axis is None
    else:  # the kernels ignore the zero point of signed weights, and overflow on -128
        fits = weights.dtype is INT8 and storage.axis in (None, layout.channel_axis) and not storage.zero_points.any()
        fits = fits and (storage.narrow_range or weights.constant.load().min(initial=0) > -128)
    if not fits or not biases:
        return bool(fits)
    bias = stored_form(biases[0])
    theirs = bias and Storage.of(bias)
    if theirs is None or theirs.dtype is not (INT32 if grid.bits == 8 else INT64) or theirs.zero_points.any():
        return False
    expected = grid.scale * storage.scales
    return expected.shape == theirs.scales.shape and np.allclose(theirs.scales, expected, _SCALES_AGREE, 0)


def _absorb(op: Op) -> None:
    op.set_operands([(stored_form(x) if is_real(x) else None) or x for x in op.operands])
    for result in filter(is_real, op.results):
        [quantize] = result.users
        result.type, result.contents = quantize.result.type._replace(shape=result.type.shape), None
        quantize.result.replace_uses(result)
        quantize.erase()


def absorb_adaptors(function: Function) -> None:
    for argument in function.body.arguments:
        if is_real(argument) and (quantize := sole_quantize(argument)):
            argument.type = quantize.result.type._replace(shape=argument.type.shape)
            quantize.result.replace_uses(argument)
            quantize.erase()
    end = function.body.terminator
    for index, output in enumerate(end.operands):
        if (stored := stored_form(output)) and len(output.uses) == 1:
            end.set_operand(index, stored)


def clean_up(function: Function, pure_custom_ops: Collection[str]) -> None:
    """Remove dead ops, and each volatile pair between float ops. Those at the function's two ends stay."""
    end = function.body.terminator
    for op in function.body.walk():
        stored = stored_form(op.result) if op.results else None
        quantize = stored and stored.op
        if quantize and quantize.definition is tfl.quantize and VOLATILE in quantize.attrs:
            source = quantize.data
            if source.block is function.body or op.result.users == [end]:
                continue
            if source.type.quantization:
                op.set_operand(0, source)
            else:
                op.result.replace_uses(source)
    for op in reversed(function.body.walk()):
        is_pure = op.attrs.get("custom_code") in pure_custom_ops
        if is_dead(op) or (is_pure and not any(result.uses for result in op.results)):
            op.erase()
