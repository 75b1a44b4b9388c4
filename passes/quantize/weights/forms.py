"""Putting stored weights into the graph, in forms that XNNPACK takes and that the builtin kernels run alike."""

from __future__ import annotations

from ....converter.ir import Builder, Op, Quantization, Value, tfl
from ....converter.ir.types import INT8, INT32
from ....converter.ops.conv import is_grouped
from ....converter.ops.sizes import reshape, sizes_of
from ....converter.targets import Target
from .inputs import as_matrix_input
from .storing import Stored
from .uses import Layer, Use, known_floats

_UNIT = Quantization(1.0, narrow_range=True)


def install(layer: Layer, stored: Stored, target: Target) -> None:
    grid, scales = stored.grid, stored.scales
    if grid.block_size:
        quantization = Quantization(scales, block_size=grid.block_size)
    elif grid.per_tensor:
        quantization = Quantization(scales[0], narrow_range=grid.bits == 8)
    else:
        quantization = Quantization(scales, 0, layer.axis, narrow_range=grid.bits == 8)
    weights = Value.of(stored.levels, layer.operand.name, quantization)
    for use in layer.uses:
        b = Builder.in_front_of(use.op)
        if use.is_lookup:
            _replace(use.op, _look_up(b, use.op, weights, stored))
            continue
        if use.is_product:
            _adapt(b, use.op, stored)
        if grid.bits == 4:
            _replace(use.op, _multiply_in_four_bits(b, use.op, weights))
        elif not feed_directly(use, weights, target):
            use.op.set_operand(use.index, b.dequantize(weights))


def _replace(op: Op, result: Value) -> None:
    result.type = op.result.type
    op.result.replace_uses(result)
    op.erase()


def feed_directly(use: Use, weights: Value, target: Target) -> bool:
    """Give the op int8 weights, if the mode wants that and it has a fast kernel that quantizes its input as it runs.

    XNNPACK has none for depthwise convolutions, and the builtin one is slow and the least accurate of all. That for
    transposed convolutions is fast only in XNNPACK, and no version marks it, so it takes a recipe.
    """
    op = use.op
    has_kernel = (
        op.definition is tfl.fully_connected
        or (op.definition is tfl.conv_2d and not is_grouped(op))
        or (op.definition is tfl.transpose_conv and use.setting.is_asked and target.release is None)
    )
    if not has_kernel or use.setting.mode == "weight-int8":
        return False
    operand, attrs = op.operands[use.index], op.attrs
    op.set_operand(use.index, weights)
    if op.definition is tfl.fully_connected:
        op.attrs = {**attrs, "asymmetric_quantize_inputs": True}
    if target.loads(op):
        for index, bias in enumerate(op.operands):  # XNNPACK fails on a float16 bias beside such weights
            if index > max(use.index, op.definition.data_index) and bias.op and (constant := known_floats(bias)):
                op.set_operand(index, Value.of(constant, bias.op.location))
        return True
    op.set_operand(use.index, operand)
    op.attrs = attrs
    return False


def _adapt(b: Builder, op: Op, stored: Stored) -> None:
    """Shift and scale a product's input, and correct its bias."""
    factors, common_row, shift = stored.balance
    if shift is not None:
        op.set_operand(0, b.sub(as_matrix_input(op), shift))
    if common_row is not None:
        _add_to_result(op, b.fully_connected(op.data, common_row[None], keep_num_dims=op.attrs["keep_num_dims"]))
    if factors is not None:
        op.set_operand(0, b.mul(as_matrix_input(op), factors))
    if stored.correction is not None:
        biases = [constant.load().ravel() for bias in op.operands[2:] if (constant := known_floats(bias))]
        op.set_operands([*op.operands[:2], b.constant(sum(biases, stored.correction))])


def _add_to_result(op: Op, term: Value) -> None:
    assert op.block is not None
    uses = list(op.result.uses)
    total = Builder(op.block, op.next, op.location).add(op.result, term)
    total.type = op.result.type
    for user, index in uses:
        user.set_operand(index, total)


def _multiply_in_four_bits(b: Builder, op: Op, weights: Value) -> Value:
    """Only FULLY_CONNECTED has the kernels, so a pointwise convolution becomes one."""
    x, missing = op.data, weights.shape[1] - op.operands[1].shape[-1]
    if missing or x.rank < 2:
        x = as_matrix_input(op)
    if missing:
        x = b.pad(x, [[0, 0]] * (x.rank - 1) + [[0, missing]])
    is_vector = x.rank == 1  # which the builtin kernel for blocks does not take
    keeps_dims = op.attrs.get("keep_num_dims", True)
    result = b.fully_connected(
        b.reshape(x, [1, -1]) if is_vector else x,
        weights,
        *op.operands[2:],
        keep_num_dims=keeps_dims,
        fused_activation_function=op.attrs["fused_activation_function"],
        asymmetric_quantize_inputs=True,
    )
    return b.reshape(result, [-1]) if is_vector and keeps_dims else result


def _look_up(b: Builder, op: Op, table: Value, stored: Stored) -> Value:
    """Only the rows that are picked become floats."""
    assert table.constant is not None
    indices = op.operands[1]
    if table.dtype is not INT8:
        found = b.embedding_lookup(b.reshape(b.cast(indices, dtype=INT32), [-1]), table)
        if table.shape != op.data.shape:
            found = b.slice(found, [0, 0], [-1, op.data.shape[1]])
        rows = reshape(b, found, [*sizes_of(b, indices), *sizes_of(b, op.data)[1:]])
    elif stored.grid.per_tensor:
        rows = b.dequantize(b.gather(table, indices, axis=0))
    else:  # GATHER takes one scale, and runs everywhere; so the rows' scales are a table of their own
        levels = b.dequantize(b.gather(Value.of(table.constant, table.name, _UNIT), indices, axis=0))
        rows = b.mul(levels, b.gather(stored.scales.reshape(-1, *[1] * (table.rank - 1)), indices, axis=0))
    factors, common_row, _ = stored.balance
    rows = rows if factors is None else b.mul(rows, factors)
    return rows if common_row is None else b.add(rows, common_row)
