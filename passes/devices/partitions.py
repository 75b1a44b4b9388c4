"""Clustering a block's ops into the fewest partitions that its data and side effects allow."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Generic, NamedTuple, TypeVar

from ...converter.ir import Block, Op
from ..ordering.scheduling import predecessors

_Group = TypeVar("_Group", bound=Hashable)
_BEAM = 64


class _Progress(NamedTuple):
    ready: frozenset[int]
    waiting: dict[int, int]  # how many ops each one still waits for, if some of them have run
    done: int
    away: int  # partitions that are not of the preferred group
    run: list[int]
    earlier: _Progress | None


def fewest_partitions(
    block: Block, groups: Mapping[Op, _Group], preferred: _Group | None = None
) -> list[tuple[_Group, list[Op]]]:
    """Each partition's group and ops, in an order in which they can run. Ops without a group must depend on none with.

    Leaving a group while one of its ops is ready never helps, so only the sequence of groups is searched, breadth
    first. With two groups there are two such sequences. With more, the search is exact up to `_BEAM` at a time.
    """
    return _Search(block, groups, preferred).partitions()


class _Search(Generic[_Group]):
    def __init__(self, block: Block, groups: Mapping[Op, _Group], preferred: _Group | None) -> None:
        before = predecessors(block)
        self._ops = [op for op in before if op in groups]
        self._groups = [groups[op] for op in self._ops]
        self._preferred = preferred
        self._needs = [sum(earlier in groups for earlier in before[op]) for op in self._ops]
        self._after: defaultdict[Op, list[int]] = defaultdict(list)
        for position, op in enumerate(self._ops):
            for earlier in before[op]:
                self._after[earlier].append(position)

    def partitions(self) -> list[tuple[_Group, list[Op]]]:
        sources = frozenset(position for position, count in enumerate(self._needs) if not count)
        states = [_Progress(sources, {}, 0, 0, [], None)]
        while states[0].ready:
            following = [
                self._advance(state, group)
                for state in states
                for group in dict.fromkeys(self._groups[position] for position in sorted(state.ready))
            ]
            best: dict[frozenset[int], _Progress] = {}
            for state in sorted(following, key=lambda state: (-state.done, state.away)):
                best.setdefault(state.ready, state)  # what is ready tells what has run
            states = list(best.values())[:_BEAM]
        found, state = [], states[0]
        while state.earlier is not None:
            found.append((self._groups[state.run[0]], [self._ops[position] for position in state.run]))
            state = state.earlier
        return found[::-1]

    def _advance(self, state: _Progress, group: _Group) -> _Progress:
        own = sorted(position for position in state.ready if self._groups[position] == group)
        others, waiting, run = list(state.ready.difference(own)), dict(state.waiting), []
        while own:
            run.append(heapq.heappop(own))
            for position in self._after[self._ops[run[-1]]]:
                if left := waiting.pop(position, self._needs[position]) - 1:
                    waiting[position] = left
                elif self._groups[position] == group:
                    heapq.heappush(own, position)
                else:
                    others.append(position)
        away = state.away + (group != self._preferred)
        return _Progress(frozenset(others), waiting, state.done + len(run), away, run, state)
