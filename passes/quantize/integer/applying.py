"""Carrying out a plan on a copy of the module."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from ....converter.ir import YIELD, Builder, Constant, Op, TensorType, Value
from ....converter.ops.quantization import quantize
from ..statistics import Statistics
from ..twin import Twin
from .grids import Grid
from .job import FLOAT
from .masks import extent
from .planning import Group, Plan
from .sites import Site, Use, clamp_of

_MOST_STEPS = 2.0**29  # that QUANTIZE takes without overflow


class Applied:
    """`operands_of` gives a layer's integer weights and bias, for the grids of its input and its result."""

    def __init__(
        self,
        twin: Twin,
        plan: Plan,
        statistics: Mapping[Value, Statistics],
        operands_of: Callable[[Site, Grid, Grid], tuple[Value, Value]],
    ) -> None:
        self.module = twin.module
        self.written: dict[Value, Value] = {}  # what became of each tensor of the original
        self.read: dict[Use, Value] = {}
        self._twin = twin
        self._statistics = statistics
        self._forms: dict[tuple[object, Grid | None], Value] = {}
        for site in plan.sites:
            for result in site.results:
                self._write(site, result, _grid(plan.written(result)))
        idle = []
        for site in plan.sites:
            for use in site.uses:
                self._read(site, use, _grid(plan.read(use)))
            if plan.widths[site] == FLOAT or site.port is not None:
                continue
            op, wanted = twin.ops[site.op], _grid(plan.written(site.results[0])) if site.results else None
            if site.layer and wanted and (given := _grid(plan.read(site.uses[0]))):
                layout = site.layer.layout
                weights, bias = (value.stand_in() for value in operands_of(site, given, wanted))
                op.set_operands([*op.operands[: layout.bias], bias])
                op.set_operand(layout.weights, weights)
            elif site.trained and site.uses:
                idle.append((op, 0))
            elif (clamp := clamp_of(site.op)) and wanted and _saturates_within(wanted, *clamp[1:]):
                idle.append((op, clamp[0].operand))
        with self.editing():
            for op, index in idle:  # each returns this operand as it is
                op.result.replace_uses(op.operands[index])
                op.erase()

    def _write(self, site: Site, value: Value, grid: Grid | None) -> None:
        copy = self._twin.values[value]
        if site.trained and copy.op:  # its DEQUANTIZE goes, and comes back if floats are read
            rounded = copy.op.data
            copy.replace_uses(rounded)
            copy.op.erase()
            copy = rounded
        elif grid and site.port is not None:
            copy = self._converted(copy, grid, value)
        elif grid:
            copy.type, copy.contents = TensorType(grid.dtype, copy.type.shape, grid.quantization), None
        self.written[value] = copy

    def _read(self, site: Site, use: Use, grid: Grid | None) -> None:
        value = use.value
        if value.constant is not None:
            form = self._constant(value, grid)
        else:
            form = self._converted(self.written.get(value) or self._twin.values[value], grid, value)
        self.read[use] = form
        if site.port is not None:  # an output is float until the pass quantize-io
            form = self._converted(form, None, value) if form.constant is None else self._twin.values[value]
        self._twin.ops[use.op].set_operand(use.operand, form)

    def _constant(self, value: Value, grid: Grid | None) -> Value:
        source = value.constant
        if grid is None or source is None:
            return self._twin.values[value]
        if (source, grid) not in self._forms:
            levels = Constant.derived(grid.dtype, source.shape, grid.levels, source)
            self._forms[source, grid] = Value.of(levels, value.name, grid.quantization)
        return self._forms[source, grid]

    def _converted(self, copy: Value, grid: Grid | None, original: Value) -> Value:
        """Each form of a tensor is made once, right after the tensor."""
        if Grid.of(copy.type) == grid:
            return copy
        if (copy, grid) not in self._forms:
            assert copy.home is not None
            b = Builder(copy.home, copy.op.next if copy.op else copy.home.first, copy.op.location if copy.op else "")
            x = copy
            if grid and copy.type.quantization is None and original in self._statistics:
                low, high = extent(original, self._statistics)
                x = b.maximum(x, grid.low) if low < -_MOST_STEPS * grid.scale else x
                x = b.minimum(x, grid.high) if high > _MOST_STEPS * grid.scale else x
            self._forms[copy, grid] = quantize(b, x, grid.quantization, grid.dtype) if grid else b.dequantize(x)
        return self._forms[copy, grid]

    @contextmanager
    def editing(self) -> Iterator[None]:
        """While values are replaced, `written` and `read` follow them, as operands of an op that is in no block."""
        holder = Op(YIELD, [*self.written.values(), *self.read.values()])
        yield
        current = iter(holder.operands)
        self.written = {key: next(current) for key in self.written}
        self.read = {key: next(current) for key in self.read}
        holder.erase()


def _grid(group: Group | None) -> Grid | None:
    return group and group.grid


def _saturates_within(grid: Grid, low: float, high: float) -> bool:
    return grid.low > low - grid.scale / 2 and grid.high < high + grid.scale / 2
