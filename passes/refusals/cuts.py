"""Choosing the tensors at which to cut a graph so that some nodes fall away, and most of the network stays."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from ...converter.ir import Block, Op, Value
from ...converter.ir.types import RESOURCE, VARIANT

_LAYER = 1000  # what an op with weights counts for, against 1 for any other


class Cut(NamedTuple):
    inputs: list[Value]
    outputs: list[Value]


def find_cuts(body: Block, nodes: Collection[str]) -> list[Cut]:
    """Cuts that leave out `nodes`, the best first. `body` holds tf ops, one for each node."""
    graph = _Graph(body, nodes)
    outputs = graph.outputs()
    cuts = [Cut(graph.inputs(outputs, at_weights), outputs) for at_weights in (False, True)] if outputs else []
    return sorted(cuts[:1] if cuts[:1] == cuts[1:] else cuts, key=lambda cut: len(cut.inputs))


def _sources(op: Op) -> list[Value]:
    return [*op.operands, *[value for region in op.regions for value in region.captures()]]


class _Graph:
    def __init__(self, body: Block, nodes: Collection[str]) -> None:
        self._body = body
        self._unwanted: set[Op] = set()
        self._fed: set[Value] = set(body.arguments)  # what depends on an input
        self._below: set[Op] = set()  # the unwanted ops, and what depends on one
        self._work: dict[Op | None, int] = {None: 0}  # on the costliest path to an op that passes no unwanted one
        self._peak: dict[Op | None, int] = {None: 0}  # the most work at or above an op
        for op in body.ops()[:-1]:
            sources = _sources(op)
            is_unwanted = any(
                each.location in nodes for each in (op, *[nested for region in op.regions for nested in region.walk()])
            ) or any(x.op in self._unwanted and x.dtype in (RESOURCE, VARIANT) for x in sources)  # cannot be inputs
            if is_unwanted:
                self._unwanted.add(op)
            if is_unwanted or any(x.op in self._below for x in sources):
                self._below.add(op)
            fed = [x for x in sources if x in self._fed]
            if fed or is_unwanted:
                self._fed.update(op.results)
            if op.definition.measure or op.definition.short_name in ("Shape", "ShapeN", "Size"):
                fed = []  # none of the work goes into a shape
            work = max([self._work[x.op] for x in fed], default=0) + (_LAYER if self._has_weights(op) else 1)
            self._work[op] = work if fed and not is_unwanted else 0
            self._peak[op] = max([self._work[op], *[self._peak[x.op] for x in fed]])

    def _has_weights(self, op: Op) -> bool:
        return any(x not in self._fed and (x.dtype.is_float or x.dtype is RESOURCE) for x in _sources(op))

    def outputs(self) -> list[Value]:
        """The outputs that the main work leads to. Any other gives way to what its unwanted ops take."""
        results = dict.fromkeys(self._body.results)
        kept = [x for x in results if x.op not in self._unwanted and self._work[x.op] == self._peak[x.op]]
        floor = max([self._work[x.op] for x in kept], default=0)
        earlier: dict[Value, None] = {}
        seen: set[Op] = set()
        pending = [x for x in results if x not in kept]
        while pending:
            op = pending.pop().op
            if op is not None and op not in seen and self._peak[op] > floor:
                seen.add(op)
                for x in _sources(op):
                    is_end = op in self._unwanted and self._work[x.op] == self._peak[x.op] > floor
                    if is_end and x.dtype not in (RESOURCE, VARIANT):
                        earlier[x] = None
                    else:
                        pending.append(x)
        return [*kept, *earlier]

    def inputs(self, outputs: list[Value], at_weights: bool) -> list[Value]:
        """Just below the unwanted ops or, `at_weights`, just above the first layers below them."""
        found: set[Value] = set()
        seen, pending = set(outputs), list(outputs)
        while pending:
            x = pending.pop()
            is_early = at_weights and x.op in self._below and self._work[x.op] < _LAYER and x not in outputs
            if x.block is not None or x.op in self._unwanted or (is_early and x.dtype not in (RESOURCE, VARIANT)):
                found.add(x)
            elif x.op is not None:
                sources = [source for source in _sources(x.op) if source not in seen]
                seen.update(sources)
                pending += sources
        in_order = [*self._body.arguments, *[result for op in self._body.ops() for result in op.results]]
        return [x for x in in_order if x in found]
