"""What an op does besides computing its results. Every deletion, merge and reordering asks here."""

from __future__ import annotations

from .graph import Op
from .records import YIELD, Effect

_UNOBSERVABLE = frozenset([Effect.NONE, Effect.RANDOM, Effect.READ])


def effects_of(op: Op) -> set[Effect]:
    """The op's own effect, with those of the ops nested in it."""
    nested = [inner for region in op.regions for inner in region.walk() if inner.definition is not YIELD]
    return {each.definition.effect for each in (op, *nested)}


def is_pure(op: Op) -> bool:
    """Whether the results depend on the operands alone, so that the op may be merged, moved or folded."""
    return effects_of(op) == {Effect.NONE} if op.regions else op.definition.effect is Effect.NONE


def is_dead(op: Op) -> bool:
    """Whether nothing could tell if the op did not run."""
    for result in op.results:
        if result.uses:
            return False
    return effects_of(op) <= _UNOBSERVABLE if op.regions else op.definition.effect in _UNOBSERVABLE
