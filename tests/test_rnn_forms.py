"""--rnn unroll and --rnn fused."""

import keras
import numpy as np
import pytest
import target_runtimes
import tensorflow as tf
from oracle import assert_close, assert_converts, convert_function, convert_path, random
from test_recurrent import both_versions, export
from tflc.converter.errors import ModelError
from workers import shared_workers  # noqa: F401

X = random(2, 5, 3)
FUSED = "UNIDIRECTIONAL_SEQUENCE_LSTM"


@both_versions
def test_every_form_on_every_runtime(k, tmp_path):
    def layers(x):
        both_ways = k.layers.Bidirectional(k.layers.LSTM(4, return_sequences=True))(x)
        return k.layers.LSTM(3, use_bias=False)(both_ways), k.layers.GRU(2, return_sequences=True)(x)

    expected = export(k, tmp_path, layers, X.dtype, (None, 5, 3)).serve(X)
    for form, counts in {"loop": (4, 0), "unroll": (0, 0), "fused": (1, 3)}.items():
        for target in ({}, {"target": "micro"}, {"runtime_version": "2.14"}):
            converted = convert_path(tmp_path, rnn=form, batch_size=2, **target)
            assert (converted.ops["WHILE"], converted.ops[FUSED]) == counts
            calls = 1 if form == "fused" else 2
            if not target:
                converted.check({"x": X}, expected, calls=calls)
                continue
            runtime = target_runtimes.runtime_for(target)
            for outputs in target_runtimes.run(runtime, converted.content, [{"x": X}] * calls):
                for name, want in expected.items():
                    assert_close(outputs[name], want, f"{form}, {target}, {name}")


@both_versions
def test_a_fused_lstm_takes_any_length_and_keeps_its_state(k, tmp_path):
    module = export(k, tmp_path, k.layers.LSTM(4), X.dtype, (None, None, 3))
    with pytest.raises(ModelError, match="add --batch-size"):
        convert_path(tmp_path, rnn="fused")
    with pytest.raises(ModelError, match="how many steps"):
        convert_path(tmp_path, rnn="unroll")
    converted = convert_path(tmp_path, rnn="fused", batch_size=2, verify=k is keras)
    assert converted.ops[FUSED] == 1
    for interpreter in converted.interpreters():
        runner = interpreter.get_signature_runner()
        runner(x=X)
        assert_close(runner(x=X)["y0"], module.serve(np.concatenate([X, X], 1))["y0"])
        interpreter.reset_all_variables()
        assert_close(runner(x=X)["y0"], module.serve(X)["y0"])


@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_what_the_kernel_cannot_do_stays_a_loop(tmp_path):
    def layers(x):
        lstm = keras.layers.LSTM
        return (
            lstm(3, activation="relu")(x),
            lstm(3, return_state=True)(x),
            lstm(3)(x, initial_state=[x[:, 0], x[:, 1]]),
            lstm(3)(keras.layers.Masking()(x)),
        )

    expected = export(keras, tmp_path, layers, X.dtype, X.shape).serve(X)
    converted = convert_path(tmp_path, rnn="fused")
    assert (converted.ops["WHILE"], converted.ops[FUSED]) == (4, 0)
    converted.check({"x": X}, expected)


def test_unrolling_nested_loops_and_leaving_open_ones():
    def function(x):
        def outer(i, y):
            return i + 1, tf.while_loop(lambda j, _: j < i, lambda j, z: (j + 1, tf.sin(z) + x), (0, y))[1]

        counted = tf.while_loop(lambda i, _: i < 3, outer, (0, x))[1]
        return tf.while_loop(lambda y: tf.reduce_max(y) < 50, lambda y: [tf.abs(y) * 2], [counted])

    ops = assert_converts(function, X, rnn="unroll").ops
    assert (ops["WHILE"], ops["SIN"]) == (1, 3)


def test_a_loop_too_long_to_unroll_is_refused():
    def function(x):
        return tf.while_loop(lambda i, _: i < 10**9, lambda i, y: (i + 1, tf.sin(y)), (0, x))[1]

    with pytest.raises(ModelError, match="use --rnn loop"):
        convert_function(function, X, rnn="unroll")
