"""Calls, branches and loops.

TensorFlow's forms name functions. The pass `inline` turns them into forms that hold regions:

    tf.IfRegion(predicate)      regions [then, else], without arguments
    tf.CaseRegion(index)        one region for each branch, without arguments; the last is also the default
    tf.WhileRegion(carried...)  regions [condition, body], each with an argument for each carried value
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce

from ..errors import Unsupported
from ..ir import UNKNOWN, Block, Builder, DType, Effect, Kernel, Op, OpDef, Shape, ShapeAttr, TensorType, Value, tf, tfl
from ..ir.inference import apply_shapes, infer, refine
from ..ir.types import BOOL, DTYPES, RESOURCE, STRING, VARIANT
from .kernels import on_micro
from .sizes import size_product, sizes_of
from .terms import Term

CALLS = [tf.define(name, effect=Effect.UNKNOWN) for name in ("PartitionedCall", "StatefulPartitionedCall")]
FUNC_CALL = OpDef("func", "call", effect=Effect.UNKNOWN)
LEGACY_CALL = tf.opaque("LegacyCall")
CALLS += [FUNC_CALL, LEGACY_CALL]  # only MLIR text has these two
FUNCTIONAL_IFS = [tf.define(name, effect=Effect.UNKNOWN) for name in ("If", "StatelessIf")]
FUNCTIONAL_CASES = [tf.define(name, effect=Effect.UNKNOWN) for name in ("Case", "StatelessCase")]
FUNCTIONAL_WHILES = [tf.define(name, effect=Effect.UNKNOWN) for name in ("While", "StatelessWhile")]


def join(left: Shape | None, right: Shape | None) -> Shape | None:
    """What is known of a tensor that has either shape."""
    if left is None or right is None or len(left) != len(right):
        return None
    return tuple(a if a == b else UNKNOWN for a, b in zip(left, right, strict=True))


class Checkpoint:
    """What is known of the values inside some ops, so that conclusions from a wrong guess can be taken back."""

    def __init__(self, ops: Sequence[Op]) -> None:
        values = [result for op in ops for result in op.results]
        values += [argument for op in ops for region in op.regions for argument in region.arguments]
        self._known = [(value, value.type, value.contents) for value in values]

    def restore(self) -> None:
        for value, type, contents in self._known:
            value.type, value.contents = type, contents


def nest(op: Op) -> list[Op]:
    """An op, and then the ops inside it at every depth."""
    return [op, *(nested for region in op.regions for nested in region.walk())]


class _NestInference:
    """Guesses that each loop keeps its initial shapes, and weakens the guesses until an iteration bears all out.

    That is a proof by induction. One sweep tries the guesses of all nested loops: if each settled its own inside
    each sweep of the loop around it, the time would be exponential in the depth.
    """

    def __init__(self) -> None:
        self._open_axes: dict[Value, set[int]] = {}  # by the body's argument
        self._open_ranks: set[Value] = set()
        self._trials: list[tuple[Shape, Value, Value]] = []  # a guess, the argument, and its next value

    def run(self, op: Op) -> list[Shape | None]:
        proven = Checkpoint(nest(op))
        while True:
            self._trials = []
            shapes = self._result_shapes(op)
            if not self._weaken():
                return shapes
            proven.restore()

    def _result_shapes(self, op: Op) -> list[Shape | None]:
        if op.definition not in LOOPS:
            for region in op.regions:
                self.sweep(region.ops())
            alternatives = zip(*[region.results for region in op.regions], strict=True)
            return [reduce(join, [value.type.shape for value in values]) for values in alternatives]
        body = op.regions[1]
        guesses = list(map(self._guess, op.operands, body.arguments))
        for region in op.regions:
            for argument, guess in zip(region.arguments, guesses, strict=True):
                refine(argument, guess)
            self.sweep(region.ops())
        for guess, argument, following in zip(guesses, body.arguments, body.results, strict=True):
            if guess is not None:
                self._trials.append((guess, argument, following))
        return guesses

    def sweep(self, ops: Sequence[Op]) -> None:
        for op in ops:
            try:
                if op.definition in HOLDERS:
                    apply_shapes(op, self._result_shapes(op))
                    op.stale = False
                else:
                    infer(op)
            except Unsupported:
                op.stale = True

    def _guess(self, initial: Value, argument: Value) -> Shape | None:
        if initial.type.shape is None or argument in self._open_ranks:
            return None
        open_axes = self._open_axes.setdefault(argument, set())
        return tuple(UNKNOWN if axis in open_axes else dim for axis, dim in enumerate(initial.shape))

    def _weaken(self) -> bool:
        """Give up the least that the sweep calls for. A rank may be lost only because a size was guessed wrongly."""
        changed: dict[Value, list[int]] = {}
        lost: dict[Value, list[int]] = {}
        for guess, argument, following in self._trials:
            kept = join(argument.type.shape, following.type.shape)
            guessed = [axis for axis, dim in enumerate(guess) if dim is not UNKNOWN]
            if kept is None or len(kept) != len(guess):
                lost[argument] = guessed
            elif wrong := [axis for axis in guessed if kept[axis] is UNKNOWN]:
                changed[argument] = wrong
        doubted = changed or {argument: axes for argument, axes in lost.items() if axes}
        for argument, axes in doubted.items():
            self._open_axes[argument].update(axes)
        if not doubted:
            self._open_ranks.update(lost)
        return bool(changed or lost)


def infer_first_iteration(op: Op) -> None:
    """Infer as if each loop ended after one iteration. This proves nothing: take it back with a Checkpoint."""
    _NestInference().sweep([op])


def _holder_shapes(*_: Value, op: Op) -> list[Shape | None]:
    return _NestInference().run(op)


_ANY_DTYPE = frozenset(DTYPES.values())

IF = tfl.define("if", "predicate: bool", shape=_holder_shapes, kernel=Kernel("IF", _ANY_DTYPE, "IfOptions"))
WHILE = tfl.define("while", "carried...", shape=_holder_shapes, kernel=Kernel("WHILE", _ANY_DTYPE, "WhileOptions"))


def build_loop(
    b: Builder, initial: Sequence[Term], goes_on: Callable[..., Term], step: Callable[..., Sequence[Term]]
) -> list[Term]:
    """A loop that keeps its shapes. The functions take a builder and what is carried."""
    types = [TensorType(term.value.dtype, term.value.shape) for term in initial]
    regions = []
    for build in (lambda *arguments: [goes_on(*arguments)], step):
        block = Block(types)
        inner = Builder(block, location=b.location)
        block.finish(term.value for term in build(inner, *[Term(inner, value) for value in block.arguments]))
        regions.append(block)
    loop = b.insert(Op(WHILE, [term.value for term in initial], types, {}, b.location, regions))
    infer(loop)
    return [Term(b, result) for result in loop.results]


def _become(op: Op, definition: OpDef) -> Sequence[Value]:
    op.definition, op.attrs = definition, {}
    return op.results


def _lower_case(b: Builder, index: Value, *, op: Op) -> Sequence[Value]:
    """A binary search over the branches. An index past either end takes the last."""

    def choose(b: Builder, index: Value, first: int, regions: Sequence[Block]) -> Sequence[Value]:
        half = len(regions) // 2
        sides = [side(index, first, regions[:half]), side(index, first + half, regions[half:])]
        types = [TensorType(result.dtype) for result in op.results]
        return b.insert(Op(IF, [b.less(index, first + half)], types, {}, op.location, sides)).results

    def side(index: Value, first: int, regions: Sequence[Block]) -> Block:
        if len(regions) == 1:
            return regions[0]
        block = Block()
        block.finish(choose(Builder(block, location=op.location), index, first, regions))
        return block

    return choose(b, b.select_v2(b.less(index, 0), len(op.regions), index), 0, op.take_regions())


IF_REGION = tf.define("IfRegion", shape=_holder_shapes, lower=lambda b, *_, op: _become(op, IF))
WHILE_REGION = tf.define("WhileRegion", shape=_holder_shapes, lower=lambda b, *_, op: _become(op, WHILE))
CASE_REGION = tf.define("CaseRegion", shape=_holder_shapes, lower=_lower_case)

LOOPS = (WHILE_REGION, WHILE)
BRANCHES = (IF_REGION, CASE_REGION, IF)
HOLDERS = (*LOOPS, *BRANCHES)


def _is_truth_value(op: Op) -> bool:
    return op.operands[0].dtype is BOOL and op.operands[0].type.shape == ()


@tf.lowering("ToBool", shape=lambda x: (), forwards=_is_truth_value)
def _to_bool(b: Builder, x: Value) -> Value:
    """A scalar is true unless it is zero, and any other tensor unless it is empty."""
    if x.rank:
        return b.not_equal(size_product(b, sizes_of(b, x)), 0)
    return x if x.dtype is BOOL else b.not_equal(x, zero(b, x.dtype))


def zero(b: Builder, dtype: DType) -> Value:
    return b.constant(b"" if dtype is STRING else 0, dtype)


@tf.lowering("FakeParam")
def filler(b: Builder, *, dtype: DType, shape: ShapeAttr) -> Value:
    """What one branch gives in the place of a value that only the other computes. Nothing reads it."""
    if dtype in (RESOURCE, VARIANT):
        raise Unsupported(f"a {dtype} that only one branch makes is not supported")
    return b.fill([dim if isinstance(dim, int) else 1 for dim in shape.dims or ()], zero(b, dtype))


# A branch keeps its intermediate values in optionals, for its gradient. Rules in passes/control_flow.py unwrap them.
OPTIONAL_FROM_VALUE, OPTIONAL_NONE, OPTIONAL_GET_VALUE, OPTIONAL_HAS_VALUE = (
    tf.define(f"Optional{name}") for name in ("FromValue", "None", "GetValue", "HasValue")
)


on_micro(IF, WHILE, max_rank=None)
