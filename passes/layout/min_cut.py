"""A minimum cut of a hypergraph, by maximum flow."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Hashable, Sequence


class Network:
    def __init__(self) -> None:
        self._spare: defaultdict[Hashable, dict[Hashable, float]] = defaultdict(dict)

    def charge_if_parted(self, nodes: Sequence[Hashable], cost: int) -> None:
        """A cut pays `cost`, once, unless all these nodes are on one side."""
        if len(nodes) == 2:
            self._connect(nodes[0], nodes[1], cost)
            self._connect(nodes[1], nodes[0], cost)
        elif len(nodes) > 2:
            entry, exit = object(), object()
            self._connect(entry, exit, cost)
            for node in nodes:
                self._connect(node, entry, math.inf)
                self._connect(exit, node, math.inf)

    def _connect(self, tail: Hashable, head: Hashable, capacity: float) -> None:
        self._spare[tail][head] = self._spare[tail].get(head, 0) + capacity
        self._spare[head].setdefault(tail, 0)

    def source_side(self, source: Hashable, sink: Hashable) -> set[Hashable]:
        """The smallest set around `source` whose cut is minimal."""
        while True:
            parents = self._search(source, sink)
            # Using every path of one search keeps the searches few when the graph has many independent parts.
            ends = [node for node in parents if self._spare[node].get(sink, 0) > 0]
            if not ends:
                return set(parents)
            for end in ends:
                self._push(parents, end, sink)

    def _search(self, source: Hashable, sink: Hashable) -> dict[Hashable, Hashable | None]:
        parents: dict[Hashable, Hashable | None] = {source: None}
        queue = deque([source])
        while queue:
            node = queue.popleft()
            for head, spare in self._spare[node].items():
                if spare > 0 and head not in parents and head != sink:
                    parents[head] = node
                    queue.append(head)
        return parents

    def _push(self, parents: dict[Hashable, Hashable | None], end: Hashable, sink: Hashable) -> None:
        path, tail = [(end, sink)], parents[end]
        while tail is not None:
            head = path[-1][0]
            if self._spare[tail][head] == 0:
                return  # an earlier path filled this edge
            path.append((tail, head))
            tail = parents[tail]
        flow = min(self._spare[tail][head] for tail, head in path)
        for tail, head in path:
            self._spare[tail][head] -= flow
            self._spare[head][tail] += flow
