"""Simplifying branches and loops."""

from __future__ import annotations

from collections.abc import Sequence

from ..converter.ir import Block, Op, Replacement, Rewriter, Value, rule_on
from ..converter.ops.control import CASE_REGION, IF, IF_REGION, WHILE, WHILE_REGION


@rule_on([IF_REGION, CASE_REGION, IF])
def take_known_branch(b: Rewriter, op: Op) -> Replacement:
    selector = op.operands[0].array()
    if selector is None:
        return None
    if op.definition is CASE_REGION:
        return _splice(b, op.regions[selector.item() if 0 <= selector.item() < len(op.regions) else -1])
    return _splice(b, op.regions[0 if selector.item() else 1])


def _splice(b: Rewriter, region: Block) -> list[Value]:
    for nested in region.ops()[:-1]:
        b.insert(nested)
    return list(region.results)


@rule_on([WHILE_REGION, WHILE])
def stop_carrying_invariants(b: Rewriter, loop: Op) -> Replacement:
    """A value that no iteration changes is used directly, so that a constant or a variable is seen as one."""
    body = loop.regions[1]
    carried = zip(loop.operands, body.arguments, body.results, strict=True)
    invariant = [index for index, (initial, argument, final) in enumerate(carried) if final in (argument, initial)]
    if not invariant:
        return None
    for index in invariant:
        for value in (loop.results[index], *[region.arguments[index] for region in loop.regions]):
            b.replace(value, loop.operands[index])
    drop_carried(loop, invariant)
    return loop.results


def drop_carried(loop: Op, indices: Sequence[int]) -> None:
    """Take values that have no uses left out of a loop."""
    dropped = set(indices)

    def kept(values: Sequence[Value]) -> list[Value]:
        return [value for index, value in enumerate(values) if index not in dropped]

    loop.set_operands(kept(loop.operands))
    loop.results = kept(loop.results)
    loop.regions[1].terminator.set_operands(kept(loop.regions[1].results))
    for region in loop.regions:
        region.arguments = kept(region.arguments)


RULES = [take_known_branch, stop_carrying_invariants]
