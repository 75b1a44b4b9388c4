"""Sites: the places where a width is chosen.

Most are ops. A loop has one for each tensor that it carries, a branch one for each result, and a variable one for all
its reads and assignments; to the plan these look like ops that only move data.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ....converter.ir import VARIABLE, YIELD, Module, Op, Value, tfl
from ....converter.ir.effects import resource_of
from ....converter.ir.records import Integer
from ....converter.ir.types import FLOAT32, INT8, INT16
from ....converter.ops.common import ACTIVATION_BOUNDS
from ....converter.ops.control import IF, WHILE
from ....converter.ops.kernels import KEEPS_SCALE
from ....converter.targets import Target
from .grids import Grid
from .layers import Layer


class Use(NamedTuple):
    op: Op
    operand: int

    @property
    def value(self) -> Value:
        return self.op.operands[self.operand]


@dataclass(eq=False)
class Site:
    op: Op
    uses: list[Use]  # of float tensors, but for a layer's weights and bias
    results: list[Value]
    integer: Integer | None  # None if it has no integer kernel
    layer: Layer | None = None
    trained: Grid | None = None  # to which the model itself rounds here
    port: str | None = None  # the name of the signature's input or output that it is

    @property
    def keeps_scale(self) -> bool:
        return self.integer is not None and self.integer.keeps_scale

    @property
    def name(self) -> str:
        return self.port or self.op.location or self.op.definition.short_name

    @property
    def kind(self) -> str:
        if self.port is not None:
            return "output" if self.uses else "input"
        return self.op.definition.short_name.upper()


def is_real(value: Value) -> bool:
    return value.dtype is FLOAT32


def real_uses(op: Op) -> list[Use]:
    return [Use(op, index) for index, operand in enumerate(op.operands) if is_real(operand)]


def real_values(module: Module) -> list[Value]:
    """Every float tensor that is computed or fed."""
    ops = module.walk()
    blocks = [function.body for function in module.functions.values()] + [block for op in ops for block in op.regions]
    values = [argument for block in blocks for argument in block.arguments]
    values += [x for op in ops for x in op.results if op.definition is not tfl.dequantize or not op.data.constant]
    return list(filter(is_real, values))


def clamp_of(op: Op) -> tuple[Use, float, float] | None:
    """The operand and the bounds, if all that the op does is hold it between two numbers."""
    if bounds := ACTIVATION_BOUNDS.get(op.definition.short_name.upper()):
        return Use(op, 0), bounds[0], np.inf if bounds[1] is None else bounds[1]
    if op.definition in (tfl.maximum, tfl.minimum):
        for index, (x, other) in enumerate([op.operands, op.operands[::-1]]):
            if other.constant and other.constant.size == 1 and is_real(other) and x.shape == op.result.shape:
                bound = other.constant.load().item()
                use = Use(op, index)
                return (use, bound, np.inf) if op.definition is tfl.maximum else (use, -np.inf, bound)
    return None


def trained_grid(op: Op) -> Grid | None:
    """The grid of the model's own QUANTIZE of floats, or of its DEQUANTIZE of an activation."""
    if op.definition is tfl.quantize and is_real(op.data):
        return Grid.of(op.result.type)
    return Grid.of(op.data.type) if op.definition is tfl.dequantize and op.data.constant is None else None


def integer_kernel(op: Op, target: Target) -> Integer | None:
    record, kernel = op.definition, target.kernel(op.definition)
    if record.elementwise and len(op.operands) == 1 and record.kernel and record.kernel.integer:
        # A target that lacks such a kernel gets a table of its 256 results.
        bits = kernel.integer.bits if kernel and kernel.integer else ()
        kernel = record.kernel._replace(integer=record.kernel.integer._replace(bits=tuple({8, *bits})))
    if kernel is None or any(x.constant and x.constant.is_exact for x in op.operands):
        return None
    if kernel.integer:
        return kernel.integer._replace(keeps_scale=True) if clamp_of(op) else kernel.integer
    bits = tuple(8 * dtype.itemsize for dtype in (INT8, INT16) if dtype in kernel.dtypes)
    return Integer(bits, keeps_scale=True) if record.moves_data and bits else None


def find_sites(module: Module, layers: Mapping[Op, Layer], target: Target) -> list[Site]:
    """In the order in which they run, with each signature's inputs first and its outputs last."""
    sites: list[Site] = []
    variables: dict[object, Site] = {}
    for function in module.functions.values():
        end, signature = function.body.terminator, function.signature
        for name, argument in zip(signature.inputs if signature else (), function.body.arguments, strict=False):
            sites.append(Site(end, [], [argument] if is_real(argument) else [], KEEPS_SCALE, port=name))
        for op in function.body.walk():
            if op.definition in (tfl.read_variable, tfl.assign_variable):
                resource = resource_of(op.operands[0])
                if resource not in variables:
                    variables[resource] = Site(op, [], [], KEEPS_SCALE)
                    sites.append(variables[resource])
                variables[resource].uses += real_uses(op)
                variables[resource].results += filter(is_real, op.results)
            elif op.definition not in (YIELD, VARIABLE) and not op.definition.measure:
                sites += _sites_of(op, layers.get(op), target)
        if signature:
            sites += [Site(end, [use], [], KEEPS_SCALE, port=signature.outputs[use.operand]) for use in real_uses(end)]
    if None in variables:  # a handle that is chosen at run time may be any variable's
        for site in variables.values():
            site.integer = None
    return [site for site in sites if site.uses or site.results]


def _sites_of(op: Op, layer: Layer | None, target: Target) -> Iterator[Site]:
    if op.definition in (WHILE, IF):
        is_loop = op.definition is WHILE
        givers = [op, op.regions[1].terminator] if is_loop else [region.terminator for region in op.regions]
        for index, result in enumerate(op.results):
            if is_real(result):
                arguments = [region.arguments[index] for region in op.regions if is_loop]
                yield Site(op, [Use(giver, index) for giver in givers], [*arguments, result], KEEPS_SCALE)
    elif layer:
        yield Site(op, [Use(op, layer.layout.input)], [op.result], integer_kernel(op, target), layer)
    else:
        grid = trained_grid(op)
        is_plain = op.definition.weights is None and all(x.type.quantization is None for x in op.operands)
        integer = Integer((grid.bits,), keeps_scale=True) if grid else integer_kernel(op, target) if is_plain else None
        yield Site(op, real_uses(op), list(filter(is_real, op.results)), integer, trained=grid)
