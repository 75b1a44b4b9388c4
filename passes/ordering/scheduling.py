"""Reordering the ops of a block, within its data edges and side effects."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from ...converter.ir import Block, Module, Op, Value
from ...converter.ir.effects import ordering_constraints
from ...converter.ir.liveness import Liveness

_NOMINAL_SIZE = 64  # for a length, height or width that is unknown
_WINDOW = 10  # ops on each side of the peak that one search may reorder
_BEAM = 48


def blocks_of(module: Module) -> Iterator[Block]:
    yield from [function.body for function in module.functions.values()]
    yield from [region for op in module.walk() for region in op.regions]


def predecessors(block: Block) -> dict[Op, list[Op]]:
    """For each op but the yield, in order, the ops of the block that must run before it."""
    constraints, before = ordering_constraints(block), {}
    for op in block.ops()[:-1]:
        read = op.operands + [value for region in op.regions for value in region.captures()]
        sources = [value.op for value in read if value.op is not None and value.op.block is block]
        before[op] = list(dict.fromkeys(sources + constraints.get(op, [])))
    return before


def reorder(block: Block, order: Sequence[Op]) -> None:
    for op in order:
        block.insert(op, block.terminator)


def grouped(block: Block, group_of: Callable[[Op], Hashable], first: Hashable | None = None) -> list[Op]:
    """An order that stays within a group while any of its ops is ready, then goes on with the earliest op that is."""
    before = predecessors(block)
    ops = list(before)
    waiting, after = [len(before[op]) for op in ops], defaultdict(list)
    ready: defaultdict[Hashable, list[int]] = defaultdict(list)
    for position, op in enumerate(ops):
        for earlier in before[op]:
            after[earlier].append(position)
        if not before[op]:
            ready[group_of(op)].append(position)
    order, group = [], first
    while len(order) < len(ops):
        if not ready[group]:
            group = group_of(ops[min(heap[0] for heap in ready.values() if heap)])
        order.append(op := ops[heapq.heappop(ready[group])])
        for position in after[op]:
            waiting[position] -= 1
            if not waiting[position]:
                heapq.heappush(ready[group_of(ops[position])], position)
    return order


def least_memory(block: Block) -> list[Op] | None:
    """An order with a lower peak of live bytes than the present one, if one is found.

    The problem is NP-hard. A depth-first order finishes each branch before it starts the next; then a search
    around the peak, repeated while it helps, finds what that misses. Most networks already meet the lower bound.
    """
    liveness = Liveness(block, _NOMINAL_SIZE)
    *present, end = liveness.ops
    held = sum(liveness.sizes[argument] for argument in block.arguments)
    bound = held + max(
        liveness.allocated[op] + liveness.scratch[op] + sum(liveness.sizes[v] for v in liveness.reads[op] if v.op)
        for op in liveness.ops
    )

    def peak(order: Sequence[Op]) -> int:
        return max(liveness.profile([*order, end]))

    present_peak = peak(present)
    if present_peak <= bound:
        return None
    before = predecessors(block)
    order = min(present, _depth_first(before, liveness), key=peak)
    order = _PeakSearch(liveness, before, [*order, end]).improve(bound)[:-1]
    return order if peak(order) < present_peak else None


def _depth_first(before: dict[Op, list[Op]], liveness: Liveness) -> list[Op]:
    """As Sethi and Ullman order a tree: first the operand that needs most beyond what it leaves behind."""
    need: dict[Op, int] = {}
    visits: dict[Op, list[Op]] = {}
    for op, sources in before.items():
        visits[op] = sorted(sources, key=lambda source: liveness.allocated[source] - need[source])
        kept = highest = 0
        for source in visits[op]:
            highest = max(highest, kept + need[source])
            kept += liveness.allocated[source]
        need[op] = max(highest, kept + liveness.allocated[op])
    awaited = {source for sources in before.values() for source in sources}
    order: dict[Op, None] = {}
    stack = [(op, False) for op in reversed(before) if op not in awaited]
    while stack:
        op, is_ready = stack.pop()
        if is_ready:
            order[op] = None
        elif op not in order:
            stack += [(op, True), *[(source, False) for source in reversed(visits[op])]]
    return list(order)


class _PeakSearch:
    """Flattens the highest points of an order, a window at a time. A window's ops only trade places with each other."""

    def __init__(self, liveness: Liveness, before: dict[Op, list[Op]], order: list[Op]) -> None:
        self._liveness = liveness
        self._before = before
        self._order = order

    def improve(self, bound: int) -> list[Op]:
        order, profile = self._order, self._liveness.profile(self._order)
        last_read = {value: position for position, op in enumerate(order) for value in self._liveness.reads[op]}
        highest = [(-live, position) for position, live in enumerate(profile[:-1])]
        heapq.heapify(highest)
        for _ in range(len(order)):
            while highest and -highest[0][0] != profile[highest[0][1]]:
                heapq.heappop(highest)
            if not highest or -highest[0][0] <= bound:
                break
            position = highest[0][1]
            start, stop = max(position - _WINDOW, 0), min(position + _WINDOW + 1, len(order) - 1)
            window = order[start:stop]
            on_entry = profile[start] - self._liveness.allocated[window[0]] - self._liveness.scratch[window[0]]
            dying = [v for op in window for v in (*op.results, *self._liveness.reads[op]) if last_read.get(v, 0) < stop]
            found = self._search(window, {value for value in dying if value.op}, on_entry, profile[position])
            if found is None:
                break
            for index, (op, live) in enumerate(found, start):
                order[index], profile[index] = op, live
                heapq.heappush(highest, (-live, index))
                last_read.update((value, index) for value in self._liveness.reads[op] if value in dying)
        return order

    def _search(self, window: list[Op], dying: set[Value], live: int, to_beat: int) -> list[tuple[Op, int]] | None:
        """A beam search over sets of ops that have run, for an order that stays below `to_beat`, with its profile."""
        liveness, bit = self._liveness, {op: 1 << index for index, op in enumerate(window)}
        needs = {op: sum(bit.get(source, 0) for source in self._before[op]) for op in window}
        readers: Counter[Value] = Counter()
        for op in window:
            readers.update(dict.fromkeys(liveness.reads[op], bit[op]))
        frees = {
            op: [(readers[v], liveness.sizes[v]) for v in (*op.results, *liveness.reads[op]) if v in dying]
            for op in window
        }
        states: dict[int, tuple[int, int, list[tuple[Op, int]]]] = {0: (0, live, [])}
        for _ in window:
            following: dict[int, tuple[int, int, list[tuple[Op, int]]]] = {}
            for done, (peak, live, path) in states.items():
                for op in window:
                    during = live + liveness.allocated[op] + liveness.scratch[op]
                    if done & bit[op] or needs[op] & ~done or during >= to_beat:
                        continue
                    now = done | bit[op]
                    if now not in following or max(peak, during) < following[now][0]:
                        after = live + liveness.allocated[op] - sum(size for mask, size in frees[op] if not mask & ~now)
                        following[now] = (max(peak, during), after, [*path, (op, during)])
            states = dict(heapq.nsmallest(_BEAM, following.items(), key=lambda state: state[1][1]))
        return next((path for _, _, path in states.values()), None)
