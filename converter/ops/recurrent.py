"""The fused recurrent cells of TF1, and TFLite's fused LSTM."""

from __future__ import annotations

from collections.abc import Sequence

from ..ir import Builder, Effect, Kernel, Op, Shape, Value, tf, tfl
from ..ir.types import INT32
from .common import shape_of_rank
from .control import build_loop
from .joining import SPLIT, concatenate
from .kernels import FLOAT, on_micro
from .sizes import size_of, vector
from .terms import Term


def _sequence_shape(x: Value, *weights: Value) -> Shape:
    output_gate = weights[7]
    return (*shape_of_rank(x, 3)[:2], shape_of_rank(output_gate, 2)[1])


UNIDIRECTIONAL_SEQUENCE_LSTM = tfl.define(
    "unidirectional_sequence_lstm",
    "x, parameters...",  # for each gate: weights, recurrent weights, peephole and bias; then projection, states, norms
    attrs={"fused_activation_function": "TANH", "cell_clip": 0.0, "proj_clip": 0.0, "time_major": False},
    shape=_sequence_shape,
    effect=Effect.RANDOM,  # it starts from the state that its last run left
    kernel=Kernel("UNIDIRECTIONAL_SEQUENCE_LSTM", FLOAT, "UnidirectionalSequenceLSTMOptions"),
)
on_micro(UNIDIRECTIONAL_SEQUENCE_LSTM)


def _dense(b: Builder, x: Value, state: Value, weights: Value, bias: Value) -> Value:
    return b.add(b.batch_matmul(concatenate(b, [x, state], 1), weights), bias)


@tf.lowering("GRUBlockCell")
def _gru_cell(b: Builder, x: Value, h: Value, w_ru: Value, w_c: Value, b_ru: Value, b_c: Value) -> list[Value]:
    reset, update = b.create(SPLIT, 1, b.logistic(_dense(b, x, h, w_ru, b_ru)), num_splits=2)
    candidate = b.tanh(_dense(b, x, b.mul(h, reset), w_c, b_c))
    return [reset, update, candidate, b.add(b.mul(update, b.sub(h, candidate)), candidate)]


@tf.lowering("LSTMBlockCell")
def _lstm_cell(b: Builder, x: Value, cell: Value, h: Value, *weights: Value, op: Op) -> list[Value]:
    """The input gate, cell state, forget gate, output gate, cell input, squashed cell state and output."""
    kernel, input_peephole, forget_peephole, output_peephole, bias = weights

    def gate(logits: Value, state: Value, peephole: Value) -> Value:
        return b.logistic(b.add(logits, b.mul(state, peephole)) if op.attrs["use_peephole"] else logits)

    admit, fresh, forget, output = b.create(SPLIT, 1, _dense(b, x, h, kernel, bias), num_splits=4)
    if op.definition is tf.BlockLSTMV2:
        fresh, forget = forget, fresh
    admit, fresh = gate(admit, cell, input_peephole), b.tanh(fresh)
    forget = gate(b.add(forget, op.attrs.get("forget_bias", 0)), cell, forget_peephole)
    cell = b.add(b.mul(fresh, admit), b.mul(cell, forget))
    if (clip := op.attrs["cell_clip"]) > 0:
        cell = b.maximum(b.minimum(cell, clip), -clip)
    output, squashed = gate(output, cell, output_peephole), b.tanh(cell)
    return [admit, cell, forget, output, fresh, squashed, b.mul(squashed, output)]


@tf.lowering("BlockLSTM", "BlockLSTMV2")
def _lstm(b: Builder, steps: Value, xs: Value, cell: Value, h: Value, *weights: Value, op: Op) -> Sequence[Value]:
    """A loop that stacks each result of the cell. Those that go unused leave it later."""
    sizes = [size_of(b, xs, 0), size_of(b, xs, 1), size_of(b, cell, 1)]
    steps = b.cast(b.reshape(steps, []), dtype=INT32)
    initial = [b.constant(0), cell, h, *[b.fill(vector(b, sizes), b.constant(0, xs.dtype))] * len(op.results)]

    def step(inside: Builder, *carried: Term) -> list[Term]:
        time, cell, h, *stacks = (term.value for term in carried)
        rows = _lstm_cell(inside, inside.gather(xs, time, axis=0), cell, h, *weights, op=op)
        place = vector(inside, [time, 0, 0])
        stacks = [
            inside.dynamic_update_slice(stack, inside.expand_dims(row, 0), place)
            for stack, row in zip(stacks, rows, strict=True)
        ]
        return [Term(inside, value) for value in (inside.add(time, 1), rows[1], rows[-1], *stacks)]

    results = build_loop(b, [Term(b, value) for value in initial], lambda _, time, *rest: time < steps, step)
    return [term.value for term in results[3:]]
