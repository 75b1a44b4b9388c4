"""The fewest control edges with which a dataflow graph keeps its side effects in order."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

_Node = TypeVar("_Node", bound=Hashable)


def fewest_control_edges(
    producers: Mapping[_Node, Sequence[_Node]], constraints: Mapping[_Node, Sequence[_Node]]
) -> dict[_Node, list[_Node]]:
    """For each node that needs any, the nodes that it must wait for although it takes no data from them.

    `producers` has every node, in an order of execution, with the earlier nodes whose results it takes. `constraints`
    has the earlier nodes that each must follow, as `effects.ordering_constraints` gives them. An edge is left out if
    any path implies it, and no smaller set would do: that is the transitive reduction, which is unique.
    """
    awaited = {earlier for each in constraints.values() for earlier in each}
    bits = {node: bit for bit, node in enumerate(node for node in producers if node in awaited)}
    readers = Counter(earlier for edges in (producers, constraints) for each in edges.values() for earlier in each)
    done_after: dict[_Node, int] = {}  # the awaited nodes that have run once a node has, as a set of bits
    edges: dict[_Node, list[_Node]] = {}
    for node, sources in producers.items():
        done, wanted = 0, constraints.get(node, ())
        for source in sources:
            done |= done_after[source]
        for earlier in sorted(wanted, key=bits.__getitem__, reverse=True):  # only a later one can imply an earlier one
            if not done >> bits[earlier] & 1:
                edges.setdefault(node, []).insert(0, earlier)
                done |= done_after[earlier]
        if readers[node]:
            done_after[node] = done | 1 << bits[node] if node in bits else done
        for earlier in (*sources, *wanted):
            readers[earlier] -= 1
            if not readers[earlier]:
                del done_after[earlier]  # or memory would be quadratic
    return edges
