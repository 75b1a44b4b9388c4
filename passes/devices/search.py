"""The cheapest choice of a device for each node. Devices are numbers here, and 0 is the CPU.

With two devices this is a minimum cut, and exact at any size. With more it is NP-hard, but a network is narrow: a sweep
that keeps the best choice for each state of the tensors in flight is exact unless there are too many such states.
"""

from __future__ import annotations

import heapq
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple, TypeAlias

from ..layout.min_cut import Network

_STATES_IN_ALL = 300_000  # shared among the nodes, so that the sweep's time is bounded
_FEWEST_STATES = 16

_Trail: TypeAlias = "tuple[int, _Trail] | None"


class Link(NamedTuple):
    """A tensor. Each device that has some of its ends, and not all, pays once to move it."""

    nodes: tuple[int, ...]
    prices: Sequence[int]  # by device
    is_on_cpu: bool = False  # it has a further end there: it is an input or an output

    def payers(self, choice: Sequence[int]) -> set[int]:
        devices = {choice[node] for node in self.nodes} | ({0} if self.is_on_cpu else set())
        return devices if len(devices) > 1 else set()


class Problem(NamedTuple):
    costs: Sequence[Mapping[int, int]]  # of each node, on each device that can run it
    links: Sequence[Link]

    def total(self, choice: Sequence[int]) -> int:
        compute = sum(costs[device] for costs, device in zip(self.costs, choice, strict=True))
        return compute + sum(link.prices[device] for link in self.links for device in link.payers(choice))


class Solution(NamedTuple):
    choice: list[int]
    is_optimal: bool


def cheapest(problem: Problem) -> Solution:
    devices = sorted({0}.union(*problem.costs))
    if len(devices) <= 2:
        return Solution(_cut(problem, [min(costs) for costs in problem.costs], 0, devices[-1]), True)
    choice, is_optimal = _sweep(problem)
    while not is_optimal:
        before = problem.total(choice)
        for pair in combinations(devices, 2):
            choice = _cut(problem, choice, *pair)
        if problem.total(choice) == before:
            break
    return Solution(choice, is_optimal)


def _cut(problem: Problem, choice: Sequence[int], first: int, second: int) -> list[int]:
    """Share out anew, at the least cost, the nodes that two devices have. Ties go to the first."""
    network, pair = Network(), {first, second}
    side = {first: "first", second: "second"}
    free = {node for node, costs in enumerate(problem.costs) if choice[node] in pair and len(pair & costs.keys()) == 2}
    for node in sorted(free):
        gain = problem.costs[node][first] - problem.costs[node][second]
        network.charge_if_parted([node, side[second if gain > 0 else first]], abs(gain))
    for link in problem.links:
        movable: list[Hashable] = [node for node in link.nodes if node in free]
        fixed = {choice[node] for node in link.nodes if node not in free} | ({0} if link.is_on_cpu else set())
        if not movable:
            continue
        if fixed <= pair:
            ends = [*movable, *(side[device] for device in fixed)]
            if len(fixed) < 2:
                network.charge_if_parted(ends, link.prices[first] + link.prices[second])
            continue
        for device in pair - fixed:  # it crosses anyway, so a device pays as soon as it has an end
            network.charge_if_parted([*movable, side[first + second - device]], link.prices[device])
    moved = network.source_side(side[second], side[first])
    return [(second if node in moved else first) if node in free else old for node, old in enumerate(choice)]


def _sweep(problem: Problem) -> Solution:
    """A state has, for each link with ends on both sides of the sweep, the set of devices so far, as bits."""
    links = problem.links
    touching: list[list[int]] = [[] for _ in problem.costs]
    for number, link in enumerate(links):
        for node in link.nodes:
            touching[node].append(number)
    last = [max(link.nodes, default=0) for link in links]
    most, is_optimal = max(_FEWEST_STATES, _STATES_IN_ALL // len(touching)), True
    in_flight: list[int] = []
    states: dict[tuple[int, ...], tuple[int, _Trail]] = {(): (0, None)}
    for node, costs in enumerate(problem.costs):
        places = {number: place for place, number in enumerate(dict.fromkeys(in_flight + touching[node]))}
        opened = [int(links[number].is_on_cpu) for number in list(places)[len(in_flight) :]]
        in_flight = [number for number in places if last[number] != node]
        kept = [places[number] for number in in_flight]
        following: dict[tuple[int, ...], tuple[int, _Trail]] = {}
        for state, (spent, trail) in states.items():
            for device, cost in costs.items():
                masks = [*state, *opened]
                for number in touching[node]:
                    cost += _joining(links[number], masks[places[number]], device)
                    masks[places[number]] |= 1 << device
                key = tuple([masks[place] for place in kept])
                if key not in following or spent + cost < following[key][0]:
                    following[key] = spent + cost, (device, trail)
        if len(following) > most:
            following, is_optimal = dict(heapq.nsmallest(most, following.items(), lambda item: item[1][0])), False
        states = following
    choice, trail = [], states[()][1]
    while trail is not None:
        device, trail = trail
        choice.append(device)
    return Solution(choice[::-1], is_optimal)


def _joining(link: Link, mask: int, device: int) -> int:
    """What it adds that `device` gets an end of a link, which has ends on the devices of `mask`."""
    if not mask or mask >> device & 1:
        return 0
    return link.prices[device] + (link.prices[mask.bit_length() - 1] if mask.bit_count() == 1 else 0)
