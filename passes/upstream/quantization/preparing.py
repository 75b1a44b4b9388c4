"""From statistics to pairs of QUANTIZE and DEQUANTIZE.

Our planner says which tensors must share a grid. A range becomes a scale by upstream's formula, and is never clipped.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....converter.errors import ModelError
from ....converter.formats.mlir.casts import STATISTICS, take_cast
from ....converter.ir import VARIABLE, Array, Builder, Constant, Function, Module, Op, Value, tfl
from ....converter.ir.effects import is_pure
from ....converter.ir.types import INT8, INT16, INT32, INT64, UINT8
from ....converter.ops.kernels import KEEPS_SCALE
from ....converter.targets import LITERT
from ...quantize.integer.coefficients import least_scales
from ...quantize.integer.grids import Grid
from ...quantize.integer.layers import Layer, find_layers
from ...quantize.integer.planning import Plan
from ...quantize.integer.ranges import Range, RangeFinder
from ...quantize.integer.sites import Site, Use, clamp_of, find_sites, is_real
from ...quantize.statistics import Statistics
from .pairs import (
    EMPTY_SPAN,
    Storage,
    add_pair,
    drop_unused_conversions,
    grid_of,
    round_away,
    round_for_all,
    sole_quantize,
    stored_form,
)


@dataclass(frozen=True)
class Scheme:
    """How ranges become types."""

    is_signed: bool
    bits: int
    is_per_channel: bool
    has_float_scales: bool
    propagates: bool  # or else only statistics become pairs
    knows_fixed_ranges: bool  # such as that of a softmax

    def scales(self, exact: Array | float) -> Array:
        return np.asarray(exact, np.float32 if self.has_float_scales else np.float64).astype(np.float64)

    def grid(self, low: float, high: float, bits: int, is_narrow: bool = False) -> Grid:
        low, high = min(float(low), 0.0), max(float(high), 0.0)
        if high - low < EMPTY_SPAN:
            low, high = low - EMPTY_SPAN / 2, high + EMPTY_SPAN / 2
        if bits == 16:
            return Grid(16, float(self.scales(max(-low, high) / 32767)))
        offset, scale = 0 if self.is_signed else 128, (high - low) / (255 - is_narrow)
        zero_point = round_away(np.asarray(offset - 128 + is_narrow - low / scale))
        return Grid(8, float(self.scales(scale)), int(zero_point) - offset)

    def storage(self, grid: Grid, is_narrow: bool = False) -> Storage:
        dtype = INT16 if grid.bits == 16 else INT8 if self.is_signed else UINT8
        return Storage(dtype, grid.scale, grid.zero_point + (128 if dtype is UINT8 else 0), None, is_narrow)


class _WholeRanges(RangeFinder):
    def __init__(self, scheme: Scheme) -> None:
        super().__init__({}, {})
        self._scheme = scheme

    def grid(self, values: Sequence[Value], whole: Range, bits: int, may_clip: bool) -> Grid:
        return self._scheme.grid(whole.low, whole.high, bits)


def take_casts(function: Function) -> list[Op]:
    """Make the quant dialect's casts tfl ops, and return every conversion."""
    ops = function.body.walk()
    for op in ops:
        take_cast(op)
    return [op for op in ops if op.definition in (tfl.quantize, tfl.dequantize)]


def unranged_inputs(function: Function) -> list[Value]:
    return [x for x in function.body.arguments if is_real(x) and sole_quantize(x) is None]


def prepare(function: Function, scheme: Scheme, input_ranges: Sequence[tuple[float, float]]) -> None:
    if scheme.is_signed:
        _make_signed(function)
    for argument, (low, high) in zip(function.body.arguments, input_ranges, strict=False):
        if argument in unranged_inputs(function):
            round_for_all(argument, scheme.storage(scheme.grid(low, high, scheme.bits)), is_volatile=False)
    ranges = _take_statistics(function)
    if scheme.propagates:
        _Propagation(function, scheme, ranges).run()
    else:
        for value, (low, high) in ranges.items():
            round_for_all(value, scheme.storage(scheme.grid(low, high, scheme.bits)))
    drop_unused_conversions(function.body.walk())


def _make_signed(function: Function) -> None:
    for op in function.body.walk():
        storage = Storage.of(op.result) if op.definition is tfl.quantize and op.result.dtype is UINT8 else None
        if storage and all(user.definition is tfl.dequantize for user in op.result.users):
            op.result.type = storage._replace(dtype=INT8, zero_points=storage.zero_points - 128).type_like(op.result)


def _take_statistics(function: Function) -> dict[Value, Range]:
    """A constant's range is known without them, a rounded tensor has its grid, and a kernel's state stays float."""
    ranges: dict[Value, Range] = {}
    for op in function.body.walk():
        if op.name in STATISTICS:
            ends = op.attrs.get("layerStats")
            is_whole = isinstance(ends, Constant) and ends.size == 2 and ends.dtype.is_float
            found = Range(*map(float, ends.load().ravel())) if ends and is_whole else None
            if (
                found is None
                or not found.is_finite
                or found.low > found.high
                or len(op.operands) * len(op.results) != 1
            ):
                raise ModelError(f"node {op.location!r} needs one operand, and a finite [min, max] as its layerStats")
            [value] = op.operands
            op.result.replace_uses(value)
            op.erase()
            is_state = value.op is not None and value.op.definition is VARIABLE
            if is_real(value) and value.constant is None and not is_state and stored_form(value) is None:
                ranges[value] = Range.hull(ranges.get(value), found) or found
    return ranges


class _Propagation:
    def __init__(self, function: Function, scheme: Scheme, ranges: dict[Value, Range]) -> None:
        self._scheme, self._ranges = scheme, ranges
        self._grids: dict[Value, Grid] = {}  # that the model states, or a kernel does
        self._function = function
        self._follow_transposes()
        alone = Module()
        alone.add(Function(function.name, function.body))
        self._layers = find_layers(alone)
        self._sites = [self._adapted(site) for site in find_sites(alone, self._layers, LITERT)]

    def _follow_transposes(self) -> None:
        for op in self._function.body.walk():
            stored = stored_form(op.data) if op.definition is tfl.transpose else None
            storage, order = stored and Storage.of(stored), op.operands[1].ints() if stored else None
            if storage and order and storage.axis in order and sole_quantize(op.result) is None:
                round_for_all(op.result, storage._replace(axis=order.index(storage.axis)), is_volatile=False)

    def _adapted(self, site: Site) -> Site:
        """The site as text has it: with pairs of any type, with weights behind a pair, and with no trimmed ranges."""
        op, record = site.op, site.op.definition
        own = record.kernel and record.kernel.integer
        if op.regions or not is_pure(op):  # loops, branches and variables stay float
            return replace(site, integer=None)
        if record in (tfl.quantize, tfl.dequantize):
            real, stored = (op.data, op.result) if record is tfl.quantize else (op.result, op.data)
            if is_real(real) and real.constant is None and (record is tfl.dequantize or sole_quantize(real)):
                self._state(real, grid_of(stored))
            return replace(site, integer=None, trained=None)
        if record.weights and own and site.layer is None and stored_form(op.operands[record.weights.weights]):
            return replace(site, uses=[Use(op, record.weights.input)], integer=own)
        if own and clamp_of(op):
            return replace(site, integer=own)
        if site.integer and site.integer.fixed and not self._scheme.knows_fixed_ranges:
            return replace(site, integer=site.integer._replace(fixed=None))
        return site

    def _state(self, value: Value, grid: Grid | None) -> None:
        if grid:
            self._grids[value], self._ranges[value] = grid, Range(grid.low, grid.high)

    def _range(self, value: Value) -> Range | None:
        return Range.of_constant(value) if value.constant else self._ranges.get(value)

    def run(self) -> None:
        bits = self._scheme.bits
        sites = [site for site in self._sites if site.integer and bits in site.integer.bits]
        self._spread_ranges(sites)
        ready = [site for site in sites if all(map(self._is_ready, [*site.results, *[x.value for x in site.uses]]))]
        written = {value for site in ready for value in site.results}
        # What no integer kernel writes is like a model's input: it has its own grid, or that which a reader needs.
        end = self._function.body.terminator
        loose = {Site(end, [], [value], KEEPS_SCALE): value for value in self._ranges if value not in written}
        given = {site: self._grids.get(site.results[0]) for site in (*loose, *ready) if site.results}
        widths = {site: grid.bits if (grid := given.get(site)) else bits for site in (*loose, *ready)}
        statistics = {value: Statistics.of_range(*found, 1) for value, found in self._ranges.items()}
        plan = Plan([*loose, *ready], widths, statistics, {site: grid for site, grid in given.items() if grid})
        plan.choose_grids(_WholeRanges(self._scheme), ())
        self._add_pairs(plan, ready)

    def _is_ready(self, value: Value) -> bool:
        found, grid = self._range(value), self._grids.get(value)
        return found is not None and found.is_finite and (grid is None or grid.bits == self._scheme.bits)

    def _spread_ranges(self, sites: list[Site]) -> None:
        """Up through what only picks from a tensor that nothing else reads, and down through what keeps the scale."""
        for site in reversed(sites):
            if site.op.definition.moves_data and len(site.results) == 1 and (found := self._range(site.results[0])):
                for value in (use.value for use in site.uses):
                    if len(value.uses) == 1 and value.constant is None and stored_form(value) is None:
                        self._ranges.setdefault(value, found)
        for site in sites:
            assert site.integer is not None
            given = [found for use in site.uses if (found := self._range(use.value))]
            for result in site.results:
                if site.integer.fixed:
                    grid = Grid(self._scheme.bits, *site.integer.fixed[self._scheme.bits])
                    self._grids.setdefault(result, grid)
                    self._ranges[result] = Range(grid.low, grid.high)
                elif site.keeps_scale and given and len(given) == len(site.uses):
                    self._ranges.setdefault(result, Range(min(x.low for x in given), max(x.high for x in given)))

    def _add_pairs(self, plan: Plan, ready: list[Site]) -> None:
        reads = [(use, group.grid) for site in ready for use in site.uses if (group := plan.read(use))]
        for value in self._ranges:
            group, quantize = plan.written(value), sole_quantize(value)
            is_rounded = stored_form(value) is not None or (
                quantize and group and grid_of(quantize.result) == group.grid
            )
            if group and group.grid and value.uses and not is_rounded:
                round_for_all(value, self._scheme.storage(group.grid))
        for use, grid in reads:
            stored = stored_form(use.value)
            if grid and not (stored and grid_of(stored) == grid):
                self._round_operand(use, self._scheme.storage(grid))
        for site in ready:
            if site.op.definition.weights:
                self._round_coefficients(site.op, site.layer, plan)

    def _round_operand(self, use: Use, storage: Storage) -> None:
        source = stored_form(use.value) or use.value
        use.op.set_operand(use.operand, add_pair(Builder.in_front_of(use.op), source, storage))

    def _round_coefficients(self, op: Op, layer: Layer | None, plan: Plan) -> None:
        layout = op.definition.weights
        assert layout is not None
        stored, group = stored_form(op.operands[layout.input]), plan.written(op.result)
        given = stored and grid_of(stored)
        if given is None or group is None or group.grid is None:
            return
        if layer:
            self._round_operand(Use(op, layout.weights), self._for_weights(layer, given, group.grid))
        weights = stored_form(op.operands[layout.weights])
        storage = weights and Storage.of(weights)
        bias = op.operands[layout.bias].constant if len(op.operands) > layout.bias else None
        if storage and bias and is_real(op.operands[layout.bias]) and storage.axis in (None, layout.channel_axis):
            scales, axis = self._scheme.scales(given.scale * storage.scales), None if storage.axis is None else 0
            self._round_operand(Use(op, layout.bias), Storage(INT32 if given.bits == 8 else INT64, scales, 0, axis))

    def _for_weights(self, layer: Layer, given: Grid, wanted: Grid) -> Storage:
        scheme, least = self._scheme, least_scales(layer, given, wanted)
        if not scheme.is_signed:
            grid = scheme.grid(*Range.of_constant(layer.op.operands[layer.layout.weights]), 8, is_narrow=True)
            return scheme.storage(grid.at_least(float(least.max())), is_narrow=True)
        scales = np.maximum(np.maximum(layer.peaks.astype(np.float64), EMPTY_SPAN / 2) / 127, least)
        axis = layer.layout.channel_axis if scheme.is_per_channel else None
        return Storage(INT8, scheme.scales(scales.max() if axis is None else scales), 0, axis, narrow_range=True)
