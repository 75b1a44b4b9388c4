"""The plan: given a width for each site, a grid for each tensor, under every kernel's constraints.

Tensors that a kernel needs on one grid form a group. A tensor stays out of its reader's group, and is requantized on
the way, only where the two cannot share a grid or would lose too much by it.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ....converter.ir import Value, tfl
from ..statistics import Statistics
from .grids import Grid
from .job import FLOAT
from .ranges import Range, RangeFinder
from .sites import Site, Use, clamp_of

_MOST_GAIN = 120.0  # of a kernel's rescaling: XNNPACK stops at 256, and some builtin kernels abort further on
_SLACK = 0.02  # of a fixed grid's span, by which a tensor may exceed it
_WORTH_A_GRID = 3.0  # a tensor keeps a grid of its own for its other readers if that is this much finer


@dataclass(eq=False)
class Group:
    bits: int
    values: list[Value] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)  # that write or read it
    range: Range | None = None
    grid: Grid | None = None
    is_fixed: bool = False
    merged_into: Group | None = None

    @property
    def root(self) -> Group:
        group = self
        while group.merged_into:
            group.merged_into = group.merged_into.merged_into or group.merged_into
            group = group.merged_into
        return group

    def can_join(self, other: Group) -> bool:
        if self.is_fixed and other.is_fixed:
            return self.grid == other.grid
        fixed, free = (self, other) if self.is_fixed else (other, self)
        if not fixed.is_fixed or fixed.grid is None or free.range is None:
            return True
        slack = _SLACK * (fixed.grid.high - fixed.grid.low)
        return fixed.grid.low - slack <= free.range.low and free.range.high <= fixed.grid.high + slack

    def absorb(self, other: Group) -> None:
        if len(self.values) < len(other.values):
            return other.absorb(self)
        other.merged_into = self
        self.values += other.values
        self.sites += other.sites
        self.range = Range.hull(self.range, other.range)
        if other.is_fixed:
            self.grid, self.is_fixed = other.grid, True
        return None


class Plan:
    """`fixed` gives some sites the grids of their results."""

    def __init__(
        self,
        sites: Sequence[Site],
        widths: Mapping[Site, int],
        statistics: Mapping[Value, Statistics],
        fixed: Mapping[Site, Grid],
    ) -> None:
        self.sites = sites
        self.widths = dict(widths)
        self._statistics = statistics
        self._views: dict[tuple[Value, int], Group] = {}  # a tensor at a width
        self._written: dict[Value, Group] = {}
        self._read: dict[Use, Group] = {}
        integer_sites = [site for site in sites if widths[site] != FLOAT]
        own = {site: self._open(site, fixed.get(site)) for site in integer_sites}
        for site in integer_sites:
            for use in site.uses:
                self._connect(site, use, own[site])

    @property
    def groups(self) -> list[Group]:
        return list(dict.fromkeys(group.root for group in (*self._written.values(), *self._read.values())))

    def written(self, value: Value) -> Group | None:
        """The group of a tensor as it is computed; None for floats."""
        return self._written[value].root if value in self._written else None

    def read(self, use: Use) -> Group | None:
        return self._read[use].root if use in self._read else None

    def choose_grids(self, finder: RangeFinder, outputs: Collection[Value]) -> None:
        """No range of an output or of an integer input is clipped."""
        for group in self.groups:
            if not group.is_fixed:
                assert group.range is not None
                is_port = any(site.port is not None for site in group.sites) or any(x in outputs for x in group.values)
                group.grid = finder.grid(group.values, group.range, group.bits, may_clip=not is_port)
        for site in self.sites:
            if self.widths[site] != FLOAT and not site.keeps_scale:
                self._limit_gain(site)

    def _open(self, site: Site, grid: Grid | None) -> Group:
        """The group of the site's results."""
        assert site.integer is not None
        bits = self.widths[site]
        if site.integer.fixed:
            grid = Grid(bits, *site.integer.fixed[bits])
        grid = grid or site.trained
        group = Group(bits, list(site.results), [site], None, grid, grid is not None)
        for result in site.results:
            group.range = Range.hull(group.range, Range.of(self._statistics.get(result)))
            self._views[result, bits] = self._written[result] = group
        return group

    def _connect(self, site: Site, use: Use, own: Group) -> None:
        value, bits, own = use.value, self.widths[site], own.root
        if value.constant is not None:
            self._read[use] = self._group_of_constant(site, value, own)
            return
        if (value, bits) not in self._views:
            self._views[value, bits] = Group(bits, [value], [], Range.of(self._statistics.get(value)))
        theirs = self._views[value, bits].root
        if not site.keeps_scale:
            theirs.sites.append(site)
            self._read[use] = theirs
            return
        self._read[use] = own
        if theirs is not own and own.can_join(theirs) and not _is_better_apart(site, value, own, theirs):
            own.absorb(theirs)
        elif theirs is not own and not site.results:
            own.range = Range.hull(own.range, Range.of(self._statistics.get(value)))

    def _group_of_constant(self, site: Site, value: Value, own: Group) -> Group:
        numbers = Range.of_constant(value)
        if not site.keeps_scale:
            return Group(own.bits, [value], [site], numbers)
        # Where a constant matters to an elementwise result, it shows in that result's range; else it may saturate.
        if not (site.results and site.op.definition.elementwise) and site.op.definition is not tfl.padv2:
            bounds = self._statistics.get(site.results[0]) if site.results else None
            own.range = Range.hull(own.range, numbers.within(bounds) if bounds else numbers)
            own.values.append(value)
        return own

    def _limit_gain(self, site: Site) -> None:
        group = self.written(site.results[0]) if site.results else None
        grids = [grid for use in site.uses if (read := self.read(use)) and (grid := read.grid)]
        if group is None or group.grid is None or group.is_fixed:
            return
        scales = [grid.scale for grid in grids]
        if site.layer:
            step = scales[0] * float(site.layer.peaks.max()) / 127
        elif site.op.definition in (tfl.mul, tfl.batch_matmul):
            step = scales[0] * scales[1]
        elif site.op.definition in (tfl.add, tfl.sub):
            step = max(scales)
        else:
            return
        group.grid = group.grid.at_least(step / _MOST_GAIN)


def _is_better_apart(site: Site, value: Value, own: Group, theirs: Group) -> bool:
    is_shared = sum(not user.definition.measure for user in value.users) > 1
    if not is_shared or own.range is None or theirs.range is None:
        return False
    if clamp_of(site.op):  # a requantization then does all its work
        return True
    return len(site.uses) > 1 and own.range.span > _WORTH_A_GRID * theirs.range.span
