"""Calls, branches and loops.

TensorFlow's forms name functions. The pass `inline` turns them into forms that hold regions:

    tf.IfRegion(predicate)      regions [then, else], without arguments
    tf.CaseRegion(index)        one region for each branch, without arguments; the last is also the default
    tf.WhileRegion(carried...)  regions [condition, body], each with an argument for each carried value
"""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import UNKNOWN, Block, Builder, Effect, Kernel, Op, Shape, Value, tf, tfl
from ..ir.inference import infer_block, refine
from ..ir.types import BOOL, DTYPES
from .sizes import size_product, sizes_of

CALLS = [tf.define(name, effect=Effect.UNKNOWN) for name in ("PartitionedCall", "StatefulPartitionedCall")]
FUNCTIONAL_IFS = [tf.define(name, effect=Effect.UNKNOWN) for name in ("If", "StatelessIf")]
FUNCTIONAL_CASES = [tf.define(name, effect=Effect.UNKNOWN) for name in ("Case", "StatelessCase")]
FUNCTIONAL_WHILES = [tf.define(name, effect=Effect.UNKNOWN) for name in ("While", "StatelessWhile")]


def _join(left: Shape | None, right: Shape | None) -> Shape | None:
    """What is known of a tensor that has either shape."""
    if left is None or right is None or len(left) != len(right):
        return None
    return tuple(a if a == b else UNKNOWN for a, b in zip(left, right, strict=True))


def _branch_shapes(_: Value, *, op: Op) -> list[Shape | None]:
    for region in op.regions:
        infer_block(region)
    shapes = [result.type.shape for result in op.regions[0].results]
    for region in op.regions[1:]:
        shapes = [_join(shape, result.type.shape) for shape, result in zip(shapes, region.results, strict=True)]
    return shapes


def _infer_assuming(region: Block, shapes: Sequence[Shape | None]) -> None:
    for argument, shape in zip(region.arguments, shapes, strict=True):
        refine(argument, shape)
    infer_block(region)


def _surviving(guess: Shape | None, argument: Value, yielded: Value) -> Shape | None:
    """The part of a guess at a carried shape that one iteration keeps."""
    kept = _join(argument.type.shape, yielded.type.shape)
    if guess is None or kept is None:
        return None
    return tuple(UNKNOWN if dim is UNKNOWN else guessed for guessed, dim in zip(guess, kept, strict=True))


def _loop_shapes(*initial: Value, op: Op) -> list[Shape | None]:
    """Guess that the loop keeps its initial shapes, and weaken the guess until an iteration bears it out."""
    condition, body = op.regions
    values = [*body.arguments, *(result for nested in body.walk() for result in nested.results)]
    values += [argument for nested in body.walk() for region in nested.regions for argument in region.arguments]
    proven = [(value, value.type, value.contents) for value in values]
    guesses = [value.type.shape for value in initial]
    while True:
        _infer_assuming(body, guesses)
        weaker = list(map(_surviving, guesses, body.arguments, body.results))
        if weaker == guesses:
            break
        # A rank may be lost only because a size was guessed wrongly, so sizes are given up first.
        with_ranks = [old if new is None else new for old, new in zip(guesses, weaker, strict=True)]
        guesses = weaker if with_ranks == guesses else with_ranks
        for value, type, contents in proven:
            value.type, value.contents = type, contents
    _infer_assuming(condition, guesses)
    return guesses


_ANY_DTYPE = frozenset(DTYPES.values())

IF = tfl.define("if", "predicate: bool", shape=_branch_shapes, kernel=Kernel("IF", _ANY_DTYPE, "IfOptions"))
WHILE = tfl.define("while", "carried...", shape=_loop_shapes, kernel=Kernel("WHILE", _ANY_DTYPE, "WhileOptions"))


def _become(op: Op, definition: object) -> Sequence[Value]:
    op.definition, op.attrs = definition, {}  # pyright: ignore[reportAttributeAccessIssue]
    return op.results


IF_REGION = tf.define("IfRegion", shape=_branch_shapes, lower=lambda b, *_, op: _become(op, IF))
WHILE_REGION = tf.define("WhileRegion", shape=_loop_shapes, lower=lambda b, *_, op: _become(op, WHILE))
CASE_REGION = tf.define("CaseRegion", shape=_branch_shapes)


@tf.lowering("ToBool", shape=lambda x: ())
def _to_bool(b: Builder, x: Value) -> Value:
    """A scalar is true unless it is zero, and any other tensor unless it is empty."""
    if x.rank:
        return b.not_equal(size_product(b, sizes_of(b, x)), 0)
    return x if x.dtype is BOOL else b.not_equal(x, b"" if x.dtype.name == "string" else 0)
