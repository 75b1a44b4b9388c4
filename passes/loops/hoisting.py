"""Moving work out of loops."""

from __future__ import annotations

from ...converter.ir import Builder, Effect, Op, Replacement, Rewriter, Value, const, rule, rule_on, tfl, var
from ...converter.ir.patterns import ANY
from ...converter.ops.control import WHILE
from ...converter.ops.slicing import subscript
from ..control_flow import first_test
from .counting import counter_of, is_invariant, loop_around

_DIVISIONS = (tfl.div, tfl.floor_div, tfl.floor_mod, tfl.pow)
_TOTAL = (tfl.shape, tfl.pack, tfl.expand_dims, tfl.transpose, tfl.cast, tfl.batch_matmul, tfl.fully_connected)


def _cannot_fail(op: Op) -> bool:
    """A loop that does not run may hide an index that is out of range, or a division by zero."""
    if op.definition in _DIVISIONS:
        divisor = op.operands[1].array()
        return divisor is not None and bool((divisor > 0).all())
    return op.definition.elementwise or op.definition in _TOTAL or op.result.contents is not None


@rule_on([WHILE])
def hoist_invariants(b: Rewriter, loop: Op) -> Replacement:
    condition, body = loop.regions
    surely_runs = first_test(loop)
    for op in (*condition.ops(), *body.ops()):
        if op.definition.effect is not Effect.NONE or op.regions or not op.results:
            continue
        is_safe = surely_runs or op.block is condition or _cannot_fail(op)
        if is_safe and all(is_invariant(operand, loop) for operand in op.operands):
            b.insert(op)
    return loop.results if b.created else None


def _sequence_of(step: Value, user: Op) -> tuple[Op, Value, Value] | None:
    """The loop, sequence and index, if `step` is `sequence[index]` in a loop that counts through the sequence."""
    gather, loop = step.op, loop_around(user)
    if gather is None or gather.definition is not tfl.gather or gather.attrs["axis"] != 0 or loop is None:
        return None
    (sequence, index), counter = gather.operands, counter_of(loop)
    if counter is None or counter.index is not index or not is_invariant(sequence, loop):
        return None
    length, end = sequence.shape[0], counter.end
    is_mostly_unread = isinstance(length, int) and isinstance(end, int) and 2 * (end - counter.start) < length
    return None if is_mostly_unread or sequence.constant is not None else (loop, sequence, index)


def _before(b: Rewriter, loop: Op) -> Builder:
    outside = Builder(loop.block or b.block, loop, b.location)
    outside.created = b.created
    return outside


@rule(tfl.batch_matmul(var("step"), const("weights"), adj_y=var("adj_y")))
def project_whole_sequence(b: Rewriter, op: Op, step: Value, weights: Value, adj_y: bool) -> Replacement:
    """One product for all steps reads the weights once, where the loop would read them at each step."""
    found = _sequence_of(step, op)
    if found is None or weights.rank != 2:
        return None
    loop, sequence, index = found
    return b.gather(_before(b, loop).batch_matmul(sequence, weights, adj_y=adj_y), index, axis=0)


@rule(tfl.batch_matmul(tfl.concatenation(var("step"), var("state"), axis=var("axis")), const("weights")))
def separate_input_from_state(b: Rewriter, op: Op, step: Value, state: Value, axis: int, weights: Value) -> Replacement:
    """TF1's cells join the input and the state, and multiply both at once."""
    depth = step.shape[-1]
    if axis != step.rank - 1 or not isinstance(depth, int) or weights.rank != 2 or _sequence_of(step, op) is None:
        return None
    upper, lower = (subscript(b, weights, [rows]) for rows in (slice(None, depth), slice(depth, None)))
    return b.add(b.batch_matmul(step, upper), b.batch_matmul(state, lower))


_PROJECTED = tfl.gather(tfl.batch_matmul(ANY, ANY, adj_y=ANY).used_once(), ANY).used_once().named("step")


@rule(
    tfl.add(_PROJECTED, const("bias")),
    tfl.add(tfl.add(_PROJECTED, var("rest")).used_once(), const("bias")),
)
def bias_whole_sequence(b: Rewriter, op: Op, step: Value, bias: Value, rest: Value | None = None) -> Replacement:
    found = _sequence_of(step, op)
    if found is None or bias.shape != step.shape[-1:]:
        return None
    loop, sequence, index = found
    biased = b.gather(_before(b, loop).add(sequence, bias), index, axis=0)
    return biased if rest is None else b.add(biased, rest)
