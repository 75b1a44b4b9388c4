"""What an op does besides computing its results. Every deletion, merge and reordering asks here."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping

from .graph import Block, Op, Value
from .records import YIELD, Effect, OpDef

_UNOBSERVABLE = frozenset([Effect.NONE, Effect.RANDOM, Effect.READ])
_ORDERED = frozenset([Effect.READ, Effect.WRITE, Effect.UNKNOWN])


def _with_nested(op: Op) -> list[Op]:
    return [op, *[inner for region in op.regions for inner in region.walk() if inner.definition is not YIELD]]


def effects_of(op: Op) -> set[Effect]:
    """The op's own effect, with those of the ops nested in it."""
    return {each.definition.effect for each in _with_nested(op)}


def is_pure(op: Op) -> bool:
    """Whether the results depend on the operands alone, so that the op may be merged, moved or folded."""
    return effects_of(op) == {Effect.NONE} if op.regions else op.definition.effect is Effect.NONE


def is_observable(definition: OpDef) -> bool:
    """Whether such an op must run even if nothing uses its results. What is nested in it does not count."""
    return definition.effect not in _UNOBSERVABLE


def is_dead(op: Op) -> bool:
    """Whether nothing could tell if the op did not run."""
    for result in op.results:
        if result.uses:
            return False
    return effects_of(op) <= _UNOBSERVABLE if op.regions else op.definition.effect in _UNOBSERVABLE


def resource_of(handle: Value) -> Hashable | None:
    """The name of the variable or table behind a handle; None if that is decided at run time."""
    declaration = handle.op
    if declaration is None or declaration.regions:
        return None
    return declaration.attrs.get("shared_name") or declaration.attrs.get("table_id")


def accesses(op: Op, identify: Callable[[Value], Hashable | None] = resource_of) -> dict[Hashable, bool] | None:
    """The resources that the op and its regions touch, and whether they write each; None if it may be any."""
    touched: dict[Hashable, bool] = {}
    for each in _with_nested(op):
        effect = each.definition.effect
        if effect in _ORDERED:
            resource = None if effect is Effect.UNKNOWN else identify(each.operands[0])
            if resource is None:
                return None
            touched[resource] = touched.get(resource, False) or effect is Effect.WRITE
    return touched


def ordering_constraints(block: Block) -> dict[Op, list[Op]]:
    """For each op that touches state, earlier ops of the block that must stay before it.

    Any order that keeps these and the data edges gives the same results. What follows by transitivity is mostly left
    out, so that their number is linear. The yield comes after all of them.
    """
    return constraints_among({op: accesses(op) for op in block.ops()})


def constraints_among(touching: Mapping[Op, Mapping[Hashable, bool] | None]) -> dict[Op, list[Op]]:
    """The same, for ops in their order of execution, each with its `accesses`."""
    constraints: dict[Op, list[Op]] = {}
    barrier: list[Op] = []  # the last op that may touch anything
    since_barrier: list[Op] = []
    last_write: dict[Hashable, list[Op]] = {}
    reads_since: dict[Hashable, list[Op]] = {}
    for op, touched in touching.items():
        if touched is None:
            constraints[op] = since_barrier or barrier
            barrier, since_barrier, last_write, reads_since = [op], [], {}, {}
        elif touched:
            earlier: list[Op] = []
            for resource, writes in touched.items():
                earlier += last_write.get(resource, barrier)
                if writes:
                    earlier += reads_since.pop(resource, ())
                    last_write[resource] = [op]
                else:
                    reads_since.setdefault(resource, []).append(op)
            constraints[op] = list(dict.fromkeys(earlier))
            since_barrier.append(op)
    return constraints
