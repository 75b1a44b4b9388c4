"""Placing a graph's nodes in rows, with lanes beside them for the edges that skip rows.

Sugiyama's method, in its simplest form that reads well: networks are long and narrow, and come in a good order.
"""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

NODE_WIDTH, NODE_HEIGHT, ROW_PITCH, MARGIN = 172, 42, 66, 24

_GAP, _LANE_WIDTH = 14, 2
_MAX_ROUTED_ROWS = 60  # a longer edge is drawn only on request, so that lanes stay few and the work linear
_SWEEPS = 4


class Edge(NamedTuple):
    source: int
    target: int
    path: str  # in SVG's notation
    is_long: bool


class Drawing(NamedTuple):
    width: int
    height: int
    corners: list[tuple[int, int]]  # the top left one of each node
    edges: list[Edge]


class _Item:
    """A node, or the place where a node's edges pass through a row."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.x = 0.0  # of its middle
        self.above: list[_Item] = []
        self.below: list[_Item] = []

    def link(self, lower: _Item) -> None:
        self.below.append(lower)
        lower.above.append(self)


def draw(reads: Sequence[Sequence[int]]) -> Drawing:
    """`reads[n]` are the earlier nodes from which edges lead to node n."""
    ranks = _ranks(reads)
    rows: list[list[_Item]] = [[] for _ in range(max(ranks, default=0) + 1)]
    chains = [[_Item(NODE_WIDTH)] for _ in reads]  # each node, and then its lane in each row below
    for rank, chain in zip(ranks, chains, strict=True):
        rows[rank].append(chain[0])
    spans = {(source, node): ranks[node] - ranks[source] for node, sources in enumerate(reads) for source in sources}
    for (source, node), span in spans.items():
        if span <= _MAX_ROUTED_ROWS:
            chain = chains[source]
            while len(chain) < span:
                chain[-1].link(lane := _Item(_LANE_WIDTH))
                rows[ranks[source] + len(chain)].append(lane)
                chain.append(lane)
            chain[span - 1].link(chains[node][0])
    _arrange(rows)

    items = [item for row in rows for item in row]
    shift = MARGIN - min((item.x - item.width / 2 for item in items), default=0)
    for item in items:
        item.x = round(item.x + shift)
    tops = [MARGIN + rank * ROW_PITCH for rank in ranks]
    edges = []
    for (source, node), span in spans.items():
        is_long = span > _MAX_ROUTED_ROWS
        path = _path(chains[source][: 1 if is_long else span], tops[source], chains[node][0], tops[node])
        edges.append(Edge(source, node, path, is_long))
    return Drawing(
        int(max((item.x + item.width / 2 for item in items), default=0)) + MARGIN,
        max(tops, default=0) + NODE_HEIGHT + MARGIN,
        [(int(chain[0].x) - NODE_WIDTH // 2, top) for chain, top in zip(chains, tops, strict=True)],
        edges,
    )


def _ranks(reads: Sequence[Sequence[int]]) -> list[int]:
    """Each node as high as it can go; then a side branch sinks to where it is needed."""
    ranks: list[int] = []
    readers: list[list[int]] = [[] for _ in reads]
    for node, sources in enumerate(reads):
        ranks.append(max((ranks[source] + 1 for source in sources), default=0))
        for source in sources:
            readers[source].append(node)
    for node in reversed(range(len(reads))):
        if readers[node] and len(readers[node]) >= len(reads[node]):
            ranks[node] = min(ranks[reader] for reader in readers[node]) - 1
    return ranks


def _arrange(rows: list[list[_Item]]) -> None:
    """Sweep down and up, and move each item to the middle of its neighbours. Nodes count for more than lanes."""
    for row in rows:
        _spread(row, [0.0] * len(row))
    for sweep in range(2 * _SWEEPS + 1):
        for row in rows if sweep % 2 == 0 else reversed(rows):
            wishes = {item: _wish(item, item.below if sweep % 2 else item.above) for item in row}
            row.sort(key=wishes.__getitem__)
            _spread(row, [wishes[item] for item in row])


def _wish(item: _Item, neighbours: Sequence[_Item]) -> float:
    if not neighbours:
        return item.x
    return fmean([each.x for each in neighbours], [each.width for each in neighbours])


def _spread(row: Sequence[_Item], wishes: Sequence[float]) -> None:
    """As near to the wishes as the items can be without touching: isotonic regression, by pooling neighbours."""
    offsets, right = [], 0.0
    for item in row:
        offsets.append(right + item.width / 2)
        right += item.width + _GAP
    pools: list[tuple[float, int, int]] = []  # the weighted sum of wishes, the weight, and how many items
    for item, wish, offset in zip(row, wishes, offsets, strict=True):
        total, weight, count = (wish - offset) * item.width, item.width, 1
        while pools and pools[-1][0] / pools[-1][1] > total / weight:
            before = pools.pop()
            total, weight, count = total + before[0], weight + before[1], count + before[2]
        pools.append((total, weight, count))
    starts = [total / weight for total, weight, count in pools for _ in range(count)]
    for item, start, offset in zip(row, starts, offsets, strict=True):
        item.x = start + offset


def _path(chain: Sequence[_Item], top: int, target: _Item, target_top: int) -> str:
    """From the foot of the chain's node, down its lanes, to the head of the target."""
    x, y = chain[0].x, top + NODE_HEIGHT
    parts = [f"M{x} {y}"]
    stops = [(lane.x, top + row * ROW_PITCH, NODE_HEIGHT) for row, lane in enumerate(chain[1:], 1)]
    for next_x, next_y, length in (*stops, (target.x, target_top, 0)):
        if next_x != x:
            middle = (y + next_y) // 2
            parts.append(f"V{y}C{x} {middle} {next_x} {middle} {next_x} {next_y}")
        x, y = next_x, next_y + length
    return "".join([*parts, f"V{y}"])
