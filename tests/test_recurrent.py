"""Keras's recurrent layers, exported as users export them."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from flows import body_ops, carried_shapes, check_calls
from oracle import convert_path, random

both_versions = pytest.mark.parametrize("k", [tf_keras, keras], ids=["keras2", "keras3"])
SEQUENCES = [random(2, 5, 3), random(1, 40, 3), random(3, 1, 3)]


def export(k, folder, layers, dtype, shape):
    """Save `layers(x)` for inputs of this shape, and return the module."""
    k.utils.set_random_seed(0)
    x = k.Input(shape[1:], shape[0], dtype=dtype.name)
    model = k.Model(x, layers(x))
    model.set_weights([random(*weights.shape, low=-0.7, high=0.7) for weights in model.get_weights()])
    module = tf.Module()
    module.weights = [getattr(weights, "value", weights) if k is keras else weights for weights in model.weights]
    module.serve = tf.function(lambda x: {f"y{n}": y for n, y in enumerate(tf.nest.flatten(model(x)))})
    signature = module.serve.get_concrete_function(tf.TensorSpec(shape, dtype, "x"))
    module.captured = list(signature.variables)
    tf.saved_model.save(module, str(folder), signature)
    return module


def check_model(k, folder, layers, *inputs, shape=(None, None, 3)):
    """Compare on each of the inputs in turn."""
    module = export(k, folder, layers, inputs[0].dtype, shape)
    converted = convert_path(folder)
    interpreters = converted.interpreters()
    converted.interpreters = lambda: interpreters
    for array in inputs:
        converted.check({"x": array}, module.serve(array), atol=1e-4)
    return converted


@both_versions
@pytest.mark.parametrize("kind", ["LSTM", "GRU", "SimpleRNN"])
def test_unknown_batch_and_length(k, kind, tmp_path):
    def layers(x):
        layer = getattr(k.layers, kind)
        return layer(2, go_backwards=True, return_state=True)(layer(4, return_sequences=True)(x))

    check_model(k, tmp_path, layers, *SEQUENCES)


@both_versions
@pytest.mark.parametrize("shape", [(2, 5, 3), (None, None, 3)])
def test_lstm_step_is_only_the_cell(k, shape, tmp_path):
    converted = check_model(k, tmp_path, k.layers.LSTM(4), SEQUENCES[0], shape=shape)
    assert body_ops(converted) == {
        "GATHER": 1, "FULLY_CONNECTED": 1, "SPLIT": 1, "LOGISTIC": 3, "TANH": 2, "MUL": 3, "ADD": 3,
    }  # fmt: skip
    assert len(carried_shapes(converted)) == 3  # the counter and two states


@both_versions
@pytest.mark.filterwarnings("ignore:.*does not support masking")
@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_masked_bidirectional(k, kind, tmp_path):
    def layers(x):
        embedded = k.layers.Embedding(4, 3, mask_zero=True)(x)
        layer = getattr(k.layers, kind)
        sequence = k.layers.Bidirectional(layer(4, return_sequences=True))(embedded)
        return sequence, layer(2)(sequence)

    tokens = [random(*shape, dtype=np.int32, low=0, high=3) for shape in [(3, 6), (1, 35), (2, 1)]]
    check_model(k, tmp_path, layers, *tokens, shape=(None, None))


@both_versions
def test_stacked_cells_with_an_initial_state(k, tmp_path):
    def layers(x):
        _, state = k.layers.GRU(4, return_state=True, reset_after=False, dropout=0.5)(x)
        cells = [k.layers.GRUCell(4), k.layers.SimpleRNNCell(4)]
        return k.layers.RNN(cells, return_sequences=True)(x, initial_state=[state, state])

    check_model(k, tmp_path, layers, *SEQUENCES)


@both_versions
def test_convolutional_lstm(k, tmp_path):
    def layers(x):
        return k.layers.ConvLSTM2D(2, 2)(k.layers.ConvLSTM2D(3, 3, padding="same", return_sequences=True)(x))

    check_model(k, tmp_path, layers, random(2, 3, 4, 4, 2), random(1, 5, 4, 4, 2), shape=(None, None, 4, 4, 2))


def test_greedy_decoder_that_stops_at_its_end_token():
    embeddings, recurrent, projection = random(6, 4), random(4, 4), random(4, 6, seed=1)

    def decode(state):
        def step(i, token, state, tokens):
            state = tf.tanh(tf.gather(embeddings, token) + state @ recurrent)
            token = tf.argmax(state @ projection, 1, tf.int32)
            return i + 1, token, state, tokens.write(i, token)

        tokens = tf.TensorArray(tf.int32, 0, dynamic_size=True)
        start = tf.ones(tf.shape(state)[:1], tf.int32)
        results = tf.while_loop(
            lambda i, token, *_: tf.reduce_any(token > 0), step, (0, start, state, tokens), maximum_iterations=9
        )
        return results[3].stack()

    check_calls(decode, *[[random(batch, 4, seed=seed)] for batch in (1, 3) for seed in range(3)], unknown=[0])


def test_block_lstm_that_stops_early():
    def function(xs, steps):
        state, peephole = tf.zeros([2, 4]), tf.zeros([4])
        outputs = tf.raw_ops.BlockLSTM(
            seq_len_max=steps, x=xs, cs_prev=state, h_prev=state, w=random(7, 16), b=random(16),
            wci=peephole, wcf=peephole, wco=peephole,
        )  # fmt: skip
        return outputs.h

    ops = body_ops(check_calls(function, *[(random(5, 2, 3), np.int64(steps)) for steps in (3, 5, 0)]))
    assert (ops["FULLY_CONNECTED"], ops["DYNAMIC_UPDATE_SLICE"], ops["CONCATENATION"]) == (1, 1, 0)
