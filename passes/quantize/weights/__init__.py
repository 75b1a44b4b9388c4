"""Small weights under float activations: the modes float16, dynamic, weight-int8 and weight-int4."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ....converter.errors import UsageError
from ....converter.ir import Module, Op
from ....converter.ir.types import INT8
from ....converter.targets import Target
from ...context import Context
from ..halves import float_constants, store_as_float16
from ..recipe import BLOCK_STEP, WEIGHT_MODES, Setting
from ..rounding import Grid
from .forms import feed_directly, install
from .inputs import measured
from .storing import padded_depth, store
from .uses import Layer, find_layers

_EIGHT_BIT_SHARE = 0.04  # of all weights, that weight-int4 spends on the smallest layers
_TABLE_PRIORITY = 4  # a table's error goes straight into the activations, so it counts as this much smaller
_MOST_PADDING = 1.3
_NOTABLE_SHARE = 0.3
_FIRST_INT4_RELEASE = (2, 21)


def quantize_weights(module: Module, setting_of: Callable[[Op], Setting], min_elements: int, context: Context) -> None:
    """Quantize the weights of each op whose setting is one of these modes."""
    layers = find_layers(module, setting_of, min_elements)
    spared = _smallest(layers)
    grids = {id(layer): _grid(layer, id(layer) in spared, context.target) for layer in layers}
    wanted = [layer for layer in layers if grids[id(layer)].bits == 4 or not _keep_trained(layer, context.target)]
    for done, (layer, inputs) in enumerate(measured(module, wanted, context), 1):
        if stored := store(layer, grids[id(layer)], inputs):
            install(layer, stored, context.target)
        context.observer.advanced(done, len(wanted))
    store_as_float16(module, min_elements, lambda op: setting_of(op).mode == "float16")
    _note_leftovers(module, lambda op: setting_of(op).mode in WEIGHT_MODES, min_elements, context)


def _note_leftovers(module: Module, is_chosen: Callable[[Op], bool], min_elements: int, context: Context) -> None:
    """Say why, if the file will be far larger than the mode promises."""
    constants = {x.constant for op in module.walk() for x in op.operands if x.constant}
    left = {constant: op for op, _, constant in float_constants(module, min_elements) if is_chosen(op)}
    share = sum(constant.nbytes for constant in left) / max(sum(constant.nbytes for constant in constants), 1)
    if share > _NOTABLE_SHARE:
        op = left[max(left, key=lambda constant: constant.size)]
        context.observer.note(
            f"{share:.0%} of the constants' bytes stay float32, since this mode cannot take them for weights; "
            f"the largest is in {op.name} of node {op.location!r}"
        )


def _smallest(layers: Sequence[Layer]) -> set[int]:
    """These save least by 4 bits, and suffer most."""
    budget, chosen = _EIGHT_BIT_SHARE * sum(layer.constant.size for layer in layers), set()
    matrices = (layer for layer in layers if layer.is_matrix)
    for layer in sorted(matrices, key=lambda layer: layer.constant.size / (1 if layer.products else _TABLE_PRIORITY)):
        if layer.constant.size <= budget:
            budget -= layer.constant.size
            chosen.add(id(layer))
    return chosen


def _grid(layer: Layer, is_spared: bool, target: Target) -> Grid:
    mode, granularity, block_size, _ = layer.setting
    per_tensor = granularity == "tensor"
    is_asked = granularity is not None or any(use.setting.is_asked for use in layer.uses)
    if mode != "weight-int4" or not layer.is_matrix or (is_spared and not is_asked):
        return Grid(8, per_tensor)
    if target.is_micro or (target.release or _FIRST_INT4_RELEASE) < _FIRST_INT4_RELEASE:
        raise UsageError(f"{target} is not known to run weight-int4; quantize to 8 bits, or name a later runtime")
    grid = Grid(4, per_tensor, block_size or BLOCK_STEP if granularity in (None, "block") else 0)
    return grid if is_asked or padded_depth(layer, grid) <= _MOST_PADDING * layer.depth else Grid(8)


def _keep_trained(layer: Layer, target: Target) -> bool:
    """Weights that came as integers keep their levels and scales. Say whether these did."""
    source = layer.operand.op
    quantization = source and source.data.type.quantization
    if source is None or quantization is None:
        return False
    weights = source.data
    is_symmetric = not quantization.zero_points.any() and quantization.axis in (None, layer.axis)
    levels = weights.array() if weights.dtype is INT8 and is_symmetric else None
    if levels is not None and levels.min() >= Grid(8).levels[0]:
        for use in layer.uses:
            feed_directly(use, weights, target)
    return True
