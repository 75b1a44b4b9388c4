"""StableHLO's quantized types. While it is lowered, each quantized value is the floats that it stands for."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...converter.errors import Unsupported
from ...converter.ir import Block, Builder, Op, Quantization, TensorType, Value, tfl
from ...converter.ir.types import FLOAT32, INT8, INT16, UINT8
from ...converter.ops.quantization import quantize, real_constant
from ...converter.ops.stablehlo.broadcasts import compact
from ...converter.ops.stablehlo.dialect import combiner
from ...converter.ops.uniform import Grid, levels_of, real_of, snap

_CLAMPS = ("maximum", "minimum", "clamp")
_PICKS = frozenset(
    ["reshape", "dynamic_reshape", "slice", "reverse", "dynamic_slice", "gather", "pad", "concatenate", "select",
     "reduce", "reduce_window", "optimization_barrier"]
)  # fmt: skip
"""Each element of their result is one of an operand's."""


class QuantizedTypes:
    """The types that one function declares, set aside. Its arguments and results keep theirs."""

    def __init__(self, body: Block) -> None:
        self._body = body
        self._declared: dict[Op, tuple[list[TensorType], list[TensorType]]] = {}
        for op in body.walk():
            is_ours = op.definition.dialect not in ("tf", "tfl")
            if is_ours and any(value.type.quantization for value in (*op.operands, *op.results)):
                self._declared[op] = [x.type for x in op.operands], [x.type for x in op.results]
        if self._declared.keys() == {body.terminator}:  # it returns what ops of TFLite's computed
            self._declared = {}
        for op in self._declared:
            self._take_reals(op)

    def __bool__(self) -> bool:
        return bool(self._declared)

    def _take_reals(self, op: Op) -> None:
        for index, operand in enumerate(op.operands):
            if (grid := Grid.of(operand.type)) is not None:
                b = Builder.in_front_of(op)
                if operand.constant is not None:
                    op.set_operand(index, real_of(b, Value.of(operand.constant, operand.name), grid))
                elif grid.is_accumulator or grid.quantization.axis is not None:
                    raise Unsupported("an input must have 8 or 16 bits, and one scale")
                else:
                    real = b.dequantize(operand)
                    op.set_operand(index, snap(b, real, grid) if operand.dtype is UINT8 else real)
        for value in (*op.results, *[argument for region in op.regions for argument in region.arguments]):
            if value.type.quantization:
                value.type = TensorType(FLOAT32, value.type.shape)

    def lower(self, b: Builder, op: Op, plainly: Callable[[Sequence[Value]], Sequence[Value]]) -> Sequence[Value]:
        """`plainly` lowers the op on floats."""
        if op not in self._declared:
            return plainly(op.operands)
        name, operands = op.definition.short_name, list(op.operands)
        sources, targets = ([Grid.of(type) for type in types] for types in self._declared[op])
        if name == "bitcast_convert":
            [x], [source], [target] = operands, sources, targets
            levels = x if source is None else levels_of(b, x, source, self._declared[op][0][0].dtype)
            return [levels if target is None else real_of(b, levels, target)]
        if any(combiner(region) not in _CLAMPS for region in op.regions):
            raise Unsupported("on quantized numbers, its region must take a maximum or a minimum")
        if name in _CLAMPS and targets[0] is not None:
            operands = [_for_clamping(b, x, targets[0]) for x in operands]
        results = operands if name in ("uniform_quantize", "uniform_dequantize") else plainly(operands)
        return [
            x if grid is None or _stays_on(name, grid, [*filter(None, sources)]) else snap(b, x, grid)
            for x, grid in zip(results, targets, strict=True)
        ]

    def finish(self) -> None:
        end = self._body.terminator
        for index, type in enumerate(self._declared[end][0] if end in self._declared else ()):
            if type.quantization is not None:
                if type.dtype not in (INT8, UINT8, INT16) or type.quantization.axis is not None:
                    raise Unsupported("an output must have 8 or 16 bits, and one scale")
                end.set_operand(
                    index, quantize(Builder.in_front_of(end), end.operands[index], type.quantization, type.dtype)
                )


def _stays_on(name: str, grid: Grid, sources: Sequence[Grid]) -> bool:
    if name in ("convolution", "dot_general", "dot"):
        return len(sources) == 2 and grid.holds_products(*sources)
    if name in ("add", "subtract", *_CLAMPS):
        steps = grid.quantization.scales.tobytes()
        return grid.is_accumulator and all(source.quantization.scales.tobytes() == steps for source in sources)
    if name in ("broadcast_in_dim", "dynamic_broadcast_in_dim", "transpose"):  # the scales' axis moves with the data
        return bool(sources) and _without_axis(sources[0]) == _without_axis(grid)
    return name in _PICKS and bool(sources) and all(source == grid for source in sources)


def _without_axis(grid: Grid) -> Grid:
    return grid._replace(quantization=Quantization(grid.quantization.scales, grid.quantization.zero_points))


def _for_clamping(b: Builder, x: Value, grid: Grid) -> Value:
    """Bounds become floats. Rounding before a clamp changes nothing if the same comes after, and hides a ReLU."""
    source = compact(b, x).op
    if source is None or source.definition is not tfl.dequantize:
        return x
    stored, narrow = source.data, grid.in_int8()
    if stored.constant is not None:
        return real_constant(stored)
    is_repeated = narrow is not None and stored.type.quantization == narrow[0] and source is x.op and len(x.uses) == 1
    return stored.op.data if is_repeated and stored.op and stored.op.definition is tfl.quantize else x
