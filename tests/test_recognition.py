"""Formulas that become one builtin or a short sequence, and their near misses."""

import math

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_converts, check_function, kinds, random

X = random(2, 5, 8, low=-4, high=4)
SLOPES, SCALE, SHIFT = random(8, low=-1, high=1), random(8, low=0.5), random(8, seed=1)
ROOT_2, TANH_SLOPE = math.sqrt(2), math.sqrt(2 / math.pi)


def recognition(builtin, fires, misses):
    cases = [pytest.param(builtin, function, True, id=f"{builtin}-{n}") for n, function in enumerate(fires)]
    return cases + [
        pytest.param(builtin, function, False, id=f"{builtin}-miss-{n}") for n, function in enumerate(misses)
    ]


def softmax(x, axis, other_axis=None):
    powers = tf.exp(x - tf.reduce_max(x, axis, keepdims=True))
    return powers / tf.reduce_sum(powers, axis if other_axis is None else other_axis, keepdims=True)


def repeat(x, rows, columns):
    image = tf.reshape(x, [2, 5, 1, 4, 1, 2])
    return tf.reshape(tf.tile(image, [1, 1, rows, 1, columns, 1]), [2, 5 * rows, 4 * columns, 2])


@pytest.mark.parametrize(
    ("builtin", "function", "fires"),
    [
        *recognition(
            "GELU",
            [
                tf.nn.gelu,
                lambda x: tf.nn.gelu(x, approximate=True),
                lambda x: x * (0.5 * (1 + tf.math.erf(x / ROOT_2))),
                lambda x: (tf.math.erf(x * 0.70710678) + 1) * x / 2,
                lambda x: (half := x / 2) + half * tf.math.erf(x / ROOT_2),
                lambda x: 0.5 * x * (1 + tf.tanh(x * TANH_SLOPE * (1 + 0.044715 * x * x))),
            ],
            [
                lambda x: 0.5 * x * (1 + tf.math.erf(x / ROOT_2 + 0.01)),
                lambda x: 0.5 * x * (1.1 + tf.math.erf(x / ROOT_2)),
                lambda x: 0.5 * tf.sin(x) * (1 + tf.math.erf(x / ROOT_2)),
                lambda x: 0.5 * x * (1 + tf.tanh(TANH_SLOPE * (x + 0.05 * x**3))),
                lambda x: np.full((1, 1, 1, 1), 0.5, np.float32) * x * (1 + tf.math.erf(x / ROOT_2)),
            ],
        ),
        *recognition(
            "HARD_SWISH",
            [lambda x: x * tf.nn.relu6(x + 3) / 6, lambda x: x * (tf.clip_by_value(3 + x, 0, 6) * (1 / 6))],
            [lambda x: x * tf.nn.relu6(x + 2) / 6, lambda x: tf.cos(x) * tf.nn.relu6(x + 3) / 6],
        ),
        *recognition(
            "PRELU",
            [
                lambda x: tf.nn.relu(x) + -SLOPES * tf.nn.relu(-x),
                lambda x: tf.nn.relu(x) + SLOPES * (x - tf.abs(x)) * 0.5,
                lambda x: tf.maximum(x, 0) + tf.minimum(x, 0) * SLOPES,
            ],
            [
                lambda x: tf.nn.relu(x) * 2 + SLOPES * tf.nn.relu(-x),
                lambda x: tf.nn.relu(x) + SLOPES * tf.nn.relu(1 - x),
                lambda x: tf.nn.relu(x) + random(2, 1, 8) * tf.nn.relu(-x),
                lambda x: tf.nn.relu(x) + random(3, 1, 1, 8) * tf.nn.relu(-x),
            ],
        ),
        *recognition("LEAKY_RELU", [lambda x: tf.maximum(0.1 * x, x)], [lambda x: tf.maximum(1.5 * x, x)]),
        *recognition("SOFTMAX", [lambda x: softmax(x, -1)], [lambda x: softmax(x, 0), lambda x: softmax(x, 2, 1)]),
        *recognition(
            "L2_NORMALIZATION",
            [lambda x: tf.math.l2_normalize(x, -1)],
            [tf.math.l2_normalize, lambda x: tf.math.l2_normalize(x, 1), lambda x: tf.math.l2_normalize(x, -1, 50.0)],
        ),
        *recognition(
            "RESIZE_NEAREST_NEIGHBOR",
            [lambda x: repeat(x, 3, 2), lambda x: repeat(x, 1, 7)],
            [lambda x: tf.reshape(tf.tile(tf.reshape(x, [2, 1, 5, 4, 2]), [1, 2, 1, 1, 1]), [2, 10, 4, 2])],
        ),
    ],
)
def test_recognition(builtin, function, fires):
    ops = kinds(function, X)
    assert ops.keys() - {"RESHAPE"} == {builtin} if fires else builtin not in ops


def test_a_gelu_of_a_multiple_keeps_its_factors():
    assert kinds(lambda x: x * (1 + tf.math.erf(x)), X) == {"GELU": 1, "MUL": 2}


def test_keras_upsampling_is_one_resize():
    import keras

    assert kinds(keras.layers.UpSampling2D((2, 3)), random(2, 4, 5, 3), unknown=[0]) == {"RESIZE_NEAREST_NEIGHBOR": 1}


def layer_norm(x):
    return tf.nn.batch_normalization(x, *tf.nn.moments(x, [-1], keepdims=True), SHIFT, SCALE, 1e-5)


def keras_layer_norm(x):
    import keras

    return keras.ops.layer_normalization(x, SCALE, SHIFT, epsilon=1e-5)


def rms_norm(x):
    return x * tf.math.rsqrt(tf.reduce_mean(x**2, -1, keepdims=True) + 1e-5) * SCALE


@pytest.mark.parametrize(("norm", "count"), [(layer_norm, 7), (keras_layer_norm, 7), (rms_norm, 5)])
def test_a_norm_leaves_its_scale_and_shift_to_the_next_matmul(norm, count):
    assert sum(kinds(lambda x: norm(x) @ random(8, 3), X, unknown=[0, 1]).values()) == count + 1


def test_a_variance_about_another_mean_keeps_its_correction():
    def function(x):
        centred = x - tf.reduce_mean(x, 0, keepdims=True)
        return tf.reduce_mean(centred**2, -1, keepdims=True) - tf.reduce_mean(centred, -1, keepdims=True) ** 2

    assert kinds(function, X)["MEAN"] == 3


def heads(x):
    return tf.transpose(tf.reshape(x, [tf.shape(x)[0], -1, 2, 4]), [0, 2, 1, 3])


def attend(query, key, value):
    return tf.nn.softmax(tf.matmul(heads(query), heads(key), transpose_b=True) / 2) @ heads(value)


def separate_projections(x):
    query, key, value = (x @ (random(8, 8, seed=seed) / 4) for seed in range(3))
    return attend(query + SHIFT, key, value + SCALE)


def joint_projection(x):
    return attend(*tf.split(x @ (random(8, 24) / 4) + random(24), 3, -1))


@pytest.mark.parametrize("attention", [separate_projections, joint_projection])
def test_attention_takes_seven_ops(attention):
    expected = {"FULLY_CONNECTED": 1, "RESHAPE": 1, "TRANSPOSE": 1, "SPLIT": 1, "BATCH_MATMUL": 2, "SOFTMAX": 1}
    assert kinds(attention, X, unknown=[0]) == expected
    check_function(assert_converts(attention, X, unknown=[0, 1]), attention, random(3, 2, 8))


def test_a_query_that_is_used_again_is_not_scaled():
    def function(x):
        query = x @ (random(8, 8) / 4)
        return attend(query, x, x), query

    assert kinds(function, X)["DIV"] == 1


def test_projections_of_other_widths_or_activations_stay_apart():
    def function(x):
        return x @ random(8, 4), x @ random(8, 4, seed=1), x @ random(8, 5), tf.nn.relu(x @ random(8, 4, seed=2))

    assert kinds(function, X) == {"FULLY_CONNECTED": 4}


def test_parts_that_are_treated_differently_are_split_first():
    def function(x):
        first, second = tf.split(x, 2, -1)
        return tf.transpose(first, [1, 0, 2]), tf.transpose(second, [2, 1, 0])

    assert kinds(function, random(3, 3, 6))["TRANSPOSE"] == 2
