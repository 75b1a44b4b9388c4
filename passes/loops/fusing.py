"""Recognising an LSTM by what its loop computes, so that Keras 2, Keras 3 and hand-written cells all match."""

from __future__ import annotations

from typing import NamedTuple

from ...converter.errors import Unsupported
from ...converter.ir import Builder, Op, TensorType, Value, const, tfl, var
from ...converter.ir.effects import is_pure
from ...converter.ir.patterns import Bindings, Pattern
from ...converter.ir.types import FLOAT32
from ...converter.ops.joining import SPLIT
from ...converter.ops.slicing import subscript
from ..control_flow import Slot, slots
from .counting import counter_of, is_invariant
from .stacks import stack_in

_GATES = ("admit", "forget", "fresh", "output")  # in the kernel's order
_CELL = tfl.add(
    tfl.mul(tfl.logistic(var("forget")), var("old_cell")),
    tfl.mul(tfl.logistic(var("admit")), tfl.tanh(var("fresh"))),
)
_HIDDEN = tfl.mul(tfl.logistic(var("output")), tfl.tanh(_CELL.named("cell")))
_LOGITS = tfl.add(
    tfl.gather(var("projected"), var("index"), axis=0), tfl.batch_matmul(var("old_hidden"), const("recurrent"))
)
_PRODUCT = tfl.batch_matmul(var("sequence"), const("weights"))


class Lstm(NamedTuple):
    """A loop over a time-major sequence. The weights have the gates side by side, in the order that `parts` gives."""

    loop: Op
    sequence: Value
    weights: Value
    recurrent: Value
    bias: Value | None
    parts: list[int]
    hidden: Value
    states: tuple[Slot, Slot]  # hidden, and cell


def _match(pattern: Pattern, value: Value) -> Bindings | None:
    return next(pattern.matches(value, {}), None)


def lstm_in(loop: Op) -> Lstm | None:
    counter, body = counter_of(loop), loop.regions[1]
    if counter is None or counter.start or not is_pure(loop):
        return None
    for hidden in body.results:
        cell = _match(_HIDDEN, hidden)
        split: Op | None = cell["admit"].op if cell else None
        if not cell or not split or split.definition is not SPLIT or split.operands[0].ints() != (1,):
            continue
        if len(split.results) != len(_GATES) or any(cell[gate].op is not split for gate in _GATES):
            continue
        step = _match(_LOGITS, split.data)
        if not step or step["index"] is not counter.index or not is_invariant(step["projected"], loop):
            continue
        whole = _match(tfl.add(_PRODUCT, const("bias")), step["projected"]) or _match(_PRODUCT, step["projected"])
        pairs = (step["old_hidden"], hidden), (cell["old_cell"], cell["cell"])
        states = [Slot.of(old) if old.block is body else None for old, _ in pairs]
        if not whole or any(
            not slot or slot.inlets[1] is not new for slot, (_, new) in zip(states, pairs, strict=True)
        ):
            continue
        sequence, weights, recurrent, bias = whole["sequence"], whole["weights"], step["recurrent"], whole.get("bias")
        if hidden.dtype is not FLOAT32 or (sequence.rank, weights.rank, recurrent.rank, hidden.rank) != (3, 2, 2, 2):
            continue
        width = recurrent.shape[1]
        if sequence.shape[0] != counter.end or weights.shape[1] != width or (bias and bias.shape != (width,)):
            continue
        if states[0] and states[1]:
            parts = [split.results.index(cell[gate]) for gate in _GATES]
            return Lstm(loop, sequence, weights, recurrent, bias, parts, hidden, (states[0], states[1]))
    return None


def _is_zero(value: Value) -> bool:
    if value.op is not None and value.op.definition is tfl.fill:
        value = value.op.data
    return value.constant is not None and not value.constant.load().any()


def fuse(lstm: Lstm) -> None:
    """Replace the loop, or say why the kernel cannot stand for it."""
    loop, (batch, units) = lstm.loop, (lstm.sequence.shape[1], lstm.recurrent.shape[0])
    if not all(_is_zero(state.inlets[0]) for state in lstm.states):
        raise Unsupported("its initial state is not zero")
    if lstm.hidden.shape != (batch, units):
        raise Unsupported("its state and its input differ in batch size")
    if loop.block is None or loop.block.parent is not None:
        raise Unsupported("it is inside a loop or a branch")
    counter, is_sequence = counter_of(loop), {}
    for slot in slots(loop):
        stack = stack_in(slot)
        if not slot.outlets[0].uses:
            continue
        if stack and counter and stack.row is lstm.hidden and stack.index is counter.index:
            if slot.inlets[0].shape[0] != counter.end:
                raise Unsupported("it fills only a part of its output")
        elif slot.inlets[1] is not lstm.hidden:
            raise Unsupported("the kernel gives its hidden states alone, and more of it is used")
        is_sequence[slot.outlets[0]] = stack is not None

    b = Builder.in_front_of(loop)

    def gates(whole: Value) -> list[Value]:
        parts = b.create(SPLIT, 0, whole if whole.rank == 1 else b.transpose(whole, [1, 0]), num_splits=len(_GATES))
        return [parts[index] for index in lstm.parts]

    hidden = b.unidirectional_sequence_lstm(
        b.transpose(lstm.sequence, [1, 0, 2]),
        *gates(lstm.weights),
        *gates(lstm.recurrent),
        *[None] * 3,  # peepholes
        *gates(lstm.bias or b.fill(lstm.recurrent.shape[1:], 0.0)),
        *[None] * 2,  # projection
        *[b.variable(TensorType(FLOAT32, (batch, units))) for _ in lstm.states],
        *[None] * 4,  # layer normalization
    )
    for result, wants_all in is_sequence.items():
        result.replace_uses(b.transpose(hidden, [1, 0, 2]) if wants_all else subscript(b, hidden, [slice(None), -1]))
    loop.erase()
