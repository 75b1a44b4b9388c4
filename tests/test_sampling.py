"""Random ops, by the distribution of what they draw."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import convert_function

COUNT = 20001
LOGITS = np.float32([[0, -np.inf, 1, 2]])


def runners(function, x, **options):
    converted = convert_function(function, x, **options)
    return [interpreter.get_signature_runner() for interpreter in converted.interpreters()]


def largest_gap(left, right):
    """The Kolmogorov-Smirnov statistic."""
    points = np.concatenate([left, right])
    return np.abs(np.subtract(*[np.searchsorted(np.sort(x), points, "right") / len(x) for x in (left, right)])).max()


@pytest.mark.parametrize("unknown", [(), "all"])
@pytest.mark.parametrize(
    "draw",
    [
        lambda x: tf.random.uniform(tf.shape(x), -1, 3, seed=1),
        lambda x: tf.random.normal(tf.shape(x), seed=1),
        lambda x: tf.random.truncated_normal(tf.shape(x), seed=1),
        lambda x: tf.random.uniform(tf.shape(x), -2, 5, tf.int32, seed=1),
        lambda x: tf.random.uniform(tf.shape(x), -(2**50), 2**51, tf.int64, seed=1),
        lambda x: tf.random.uniform(tf.shape(x), 0, 2**30, tf.int32, seed=1) % 4,
        lambda x: tf.random.categorical(LOGITS, tf.size(x), seed=1)[0],
    ],
)
def test_distribution(draw, unknown):
    x = np.zeros(COUNT, np.float32)
    expected = draw(x).numpy()
    for run in runners(draw, x, unknown=unknown):
        first, second = run(x0=x)["y0"], run(x0=x)["y0"]
        assert (first.dtype, first.shape) == (expected.dtype, expected.shape)
        assert largest_gap(first, expected) < 0.03
        assert (first != second).any()


def test_draws_are_not_merged():
    x = np.zeros(50, np.float32)
    for run in runners(lambda x: x + tf.random.normal([50]) - tf.random.normal([50]), x):
        assert run(x0=x)["y0"].any()


def test_a_seed_repeats_the_draws():
    x = np.zeros(50, np.float32)
    first, second = (run(x0=x)["y0"] for run in runners(lambda x: x + tf.random.uniform([50], seed=3), x))
    np.testing.assert_array_equal(first, second)


def test_each_step_of_a_growing_loop_draws_anew():
    def function(x):
        def step(drawn):
            return [tf.concat([drawn, tf.random.uniform(tf.shape(drawn), seed=3)[:1]], 0)]

        return tf.while_loop(lambda drawn: tf.size(drawn) < 9, step, [x], [tf.TensorShape([None])])

    x = np.zeros(1, np.float32)
    for run in runners(function, x):
        assert len(set(run(x0=x)["y0"])) > 5
