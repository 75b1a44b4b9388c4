"""The width of each site: what is asked for, as far as kernels and ranges allow."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from ....converter.ir import Module, Op, Value, tfl
from ....converter.ops.control import WHILE
from ..recipe import setting_of
from .job import FLOAT, Job
from .layers import table_of
from .sites import Site, is_real

PORT_WIDTHS = {"float32": FLOAT, "int8": 8, "uint8": 8, "int16": 16}


class Widths:
    """`reasons` says why a site is wider than it was asked to be."""

    def __init__(self, module: Module, sites: Sequence[Site], job: Job) -> None:
        self.of: dict[Site, int] = {}
        self.reasons: dict[Site, str] = {}
        self._job = job
        self._writers = {result: site for site in sites for result in site.results}
        self._readers: dict[Value, list[Site]] = {}
        sizes = _size_arithmetic(module)
        tables = {table.origin for site in sites if job.has_hybrids and (table := table_of(site.op))}
        for site in sites:
            for use in site.uses:
                self._readers.setdefault(use.value, []).append(site)
            asked = PORT_WIDTHS[job.port_type(site)] if site.port is not None else job.width(site.op)
            if site.trained:
                self.of[site] = site.trained.bits
            elif asked == FLOAT:
                self.of[site] = FLOAT
            elif site.kind in ("QUANTIZE", "DEQUANTIZE") and not job.integer_only:
                self.of[site] = FLOAT  # the model's own conversion, which computes nothing
            elif site.op in sizes:
                self.keep_float(site, "it computes a size")
            elif (
                (weights := site.layer.weights if site.layer else table_of(site.op))
                and weights.origin in tables
                and not self._is_asked(site)
            ):
                self.keep_float(site, "it reads an int8 table")
            elif table_of(site.op) and not job.has_hybrids:
                self.of[site] = 8  # which holds its levels exactly
            else:
                self.of[site] = self._fitting(site, asked)
                if self.of[site] != asked:
                    self.reasons[site] = f"it has no {asked}-bit kernel"
        for slot in (site for site in sites if site.op.definition is WHILE):
            self._widen_feedback(slot)

    def _widen_feedback(self, slot: Site) -> None:
        """Errors pile up in a recurrent state, and 8 bits lose its slow changes. So all but its layers get 16."""
        after = _reached(slot, lambda site: (reader for x in site.results for reader in self._readers.get(x, ())))
        before = _reached(slot, lambda site: (self._writers[x.value] for x in site.uses if x.value in self._writers))
        cycle = [site for site in after if site in before]
        for site in cycle if any(not site.keeps_scale for site in cycle) else ():
            has_kernel = site.integer is not None and 16 in site.integer.bits
            if self.of[site] == 8 and has_kernel and _is_light(site) and not self._is_asked(site):
                self.of[site], self.reasons[site] = 16, "it feeds back into itself"

    def _fitting(self, site: Site, asked: int) -> int:
        bits = site.integer.bits if site.integer else ()
        return asked if asked in bits else bits[0] if bits and self._job.integer_only else FLOAT

    def _is_asked(self, site: Site) -> bool:
        return setting_of(site.op, self._job.mode, self._job.context).is_asked

    def keep_float(self, site: Site, reason: str) -> None:
        self.of[site], self.reasons[site] = FLOAT, reason

    def wider(self, site: Site) -> int | None:
        """The next width to try. Floats are both faster and more exact than 16 bits, where they are allowed."""
        if site.trained or site.port is not None or table_of(site.op) or self._is_asked(site):
            return None
        width = 16 if self._job.integer_only else FLOAT
        has_kernel = width == FLOAT or (site.integer is not None and width in site.integer.bits)
        return width if has_kernel and self.of[site] < width else None

    def widen_all(self, sites: Sequence[Site]) -> bool:
        """Say whether any could be."""
        wider = {site: width for site in sites if (width := self.wider(site))}
        self.of.update(wider)
        self.reasons.update(dict.fromkeys(wider, "it is too noisy"))
        return bool(wider)

    def settle(self) -> None:
        """Widen each light op that has only wider ones before it or behind it. That adds no conversion."""
        pending = [site for site in self.of if site.port is None]
        while pending:
            site = pending.pop()
            if not _is_light(site) or not (width := self.wider(site)):
                continue
            before = [self._writers[use.value] for use in site.uses if use.value in self._writers]
            behind = [reader for result in site.results for reader in self._readers.get(result, ())]
            if any(self._are_wider(side, width) for side in (before, behind)):
                self.of[site], self.reasons[site] = width, "its neighbours are"
                pending += [*before, *behind]

    def _are_wider(self, sites: Sequence[Site], width: int) -> bool:
        """Float inputs and outputs go along with the rest."""
        inner = [site for site in sites if site.port is None or self.of[site] != FLOAT]
        return bool(inner) and all(self.of[site] >= width for site in inner)

    def copy(self) -> tuple[Mapping[Site, int], Mapping[Site, str]]:
        return dict(self.of), dict(self.reasons)

    def restore(self, saved: tuple[Mapping[Site, int], Mapping[Site, str]]) -> None:
        self.of, self.reasons = dict(saved[0]), dict(saved[1])


def _is_light(site: Site) -> bool:
    return site.layer is None and site.op.definition is not tfl.batch_matmul


def _reached(start: Site, neighbours: Callable[[Site], Iterable[Site]]) -> dict[Site, None]:
    found: dict[Site, None] = {}
    pending = [start]
    while pending:
        new = [site for site in neighbours(pending.pop()) if site not in found]
        found.update(dict.fromkeys(new))
        pending += new
    return found


def _size_arithmetic(module: Module) -> set[Op]:
    """Float ops that turn shapes into other shapes, and must be exact."""
    ops = module.walk()
    from_shapes: set[Value] = set()
    for op in ops:
        computed = [x for x in op.operands if x.constant is None]
        if op.definition.measure or (computed and from_shapes.issuperset(computed) and not op.regions):
            from_shapes.update(op.results)
    found: set[Op] = set()
    for op in reversed(ops):
        if op.results and op.result in from_shapes:
            is_size = op.definition is tfl.cast and is_real(op.data) and op.result.dtype.is_integer
            if is_size or (is_real(op.result) and not found.isdisjoint(op.result.users)):
                found.add(op)
    return found
