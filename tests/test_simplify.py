"""Clean-up passes, reshapes and transposes."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_converts, check_function, kinds, random

CUBE = random(2, 3, 4)


def test_equal_ops_merge_and_unequal_ones_do_not():
    assert kinds(lambda x: tf.exp(x * 2) - tf.exp(x * 2), CUBE)["EXP"] == 1
    assert kinds(lambda x: tf.exp(x * 2) - tf.exp(x * 3), CUBE)["EXP"] == 2
    assert kinds(lambda x: (tf.cast(x, tf.int32), tf.cast(x, tf.int64)), CUBE)["CAST"] == 2


def test_an_unknown_batch_costs_no_shape_ops():
    def function(x):
        return tf.reshape(tf.exp(tf.reshape(x, [tf.shape(x)[0] * 3, 2, 2])[:, None]), [tf.shape(x)[0], -1])

    converted = assert_converts(function, CUBE, unknown=[0])
    assert converted.ops.keys() <= {"RESHAPE", "EXP"}
    check_function(converted, function, random(5, 3, 4))


def test_two_unknown_sizes_stay_right():
    def function(x):
        return tf.reshape(x, [tf.shape(x)[1], tf.shape(x)[0], 2, 2])

    check_function(assert_converts(function, CUBE, unknown=[0, 1]), function, random(5, 7, 4))


def test_neutral_operands_go_unless_they_broadcast():
    assert kinds(lambda x: tf.exp((x * 1 + 0) / 1), CUBE) == {"EXP": 1}
    assert_converts(lambda x: x * np.ones((1, 1, 1, 1), np.float32), CUBE)


def test_tensordot_is_one_op():
    assert kinds(lambda x: tf.tensordot(x, random(4, 5), 1) + random(5), CUBE, unknown=[0, 1]) == {"FULLY_CONNECTED": 1}


def test_flattening_is_left_to_the_dense_layer():
    assert kinds(lambda x: tf.reshape(x, [-1, 12]) @ random(12, 5), CUBE, unknown=[0]) == {"FULLY_CONNECTED": 1}


def test_weights_with_a_batch_stay_a_batch_matmul():
    assert kinds(lambda x: x @ random(2, 4, 5), CUBE) == {"BATCH_MATMUL": 1}


@pytest.mark.parametrize(
    ("function", "transposes"),
    [
        (lambda x: tf.exp(tf.transpose(tf.transpose(x, [1, 2, 0]), [2, 0, 1])), 0),
        (lambda x: tf.transpose(tf.transpose(x, [1, 2, 0]), [1, 2, 0]), 1),
        (lambda x: x + tf.transpose(random(4, 3)), 0),
        (lambda x: x @ tf.transpose(tf.exp(x), [0, 2, 1]), 0),
        (lambda x: tf.transpose(x @ tf.transpose(tf.exp(x), [0, 2, 1]), [0, 2, 1]), 0),
        (lambda x: tf.transpose(x, [1, 0, 2]) @ tf.reshape(x, [3, 4, 2]), 1),
        (lambda x: tf.transpose(x[:, :1], [1, 0, 2]), 0),
        (lambda x: tf.transpose(x[:, :1], [2, 1, 0]), 1),
    ],
    ids=["inverse", "composed", "constant", "operand", "result", "batch axis", "unit axis", "unit axis and more"],
)
def test_transposes(function, transposes):
    assert kinds(function, CUBE).get("TRANSPOSE", 0) == transposes


def test_a_size_is_read_once_from_the_first_tensor_that_has_it():
    def function(x):
        for _ in range(3):
            x = tf.exp(tf.reshape(tf.sin(tf.reshape(x, tf.concat([tf.shape(x)[:2], [2, 2]], 0))), tf.shape(x)))
        return x

    converted = assert_converts(function, CUBE, unknown=[0, 1])
    assert converted.ops["SHAPE"] == 1
    check_function(converted, function, random(5, 7, 4))


def test_sizes_of_different_inputs_are_not_confused():
    assert_converts(lambda x, y: (tf.shape(x)[0], tf.shape(y)[0]), CUBE, random(5, 3, 4), unknown=[0])


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x: tf.exp(x) + -x, {"EXP": 1, "SUB": 1}),
        (lambda x: tf.exp(x) - -x, {"EXP": 1, "ADD": 1}),
        (lambda x: -x * 3 * random(4), {"MUL": 1}),
        (lambda x: x * random(3, 1) * random(4), {"MUL": 2}),
        (lambda x: x * 1e-25 * 1e-25, {"MUL": 2}),
        (lambda x: x + 1 + random(4), {"ADD": 1}),
        (lambda x: x + 12582912.0 + -12582912.0, {"ADD": 2}),
        (lambda x: (x - 1) ** 2, {"SQUARED_DIFFERENCE": 1}),
        (lambda x: 1 / tf.sqrt(tf.exp(x) + 1e-5), {"EXP": 1, "ADD": 1, "RSQRT": 1}),
        (lambda x: 1 / tf.sqrt(tf.exp(x)), {"EXP": 1, "SQRT": 1, "DIV": 1}),
        (lambda x: tf.reduce_sum(x, [0, 2]) / 8, {"MEAN": 1}),
        (lambda x: tf.reduce_sum(x, [0, 2]) / 7, {"SUM": 1, "DIV": 1}),
        (lambda x: tf.floor(tf.round(x) * 49 / 49), {"ROUND": 1, "MUL": 1, "DIV": 1, "FLOOR": 1}),
        (lambda x: tf.nn.softmax(x + 1e-9), {"SOFTMAX": 1}),
        (lambda x: tf.nn.softmax(x + random(4)), {"ADD": 1, "SOFTMAX": 1}),
        (lambda x: tf.cast(tf.cast(x > 0, tf.int32), tf.float32), {"GREATER": 1, "CAST": 1}),
        (lambda x: tf.cast(tf.cast(x, tf.int32), tf.float32), {"CAST": 2}),
        (lambda x: tf.nn.relu(tf.reduce_mean(x * x, 0)), {"SQUARE": 1, "MEAN": 1}),
        (lambda x: tf.nn.relu(tf.reduce_mean(x, 0)), {"MEAN": 1, "RELU": 1}),
        (lambda x: tf.where([True] * 4, tf.exp(x), x), {"EXP": 1}),
        (lambda x: tf.where([True, False] * 2, tf.exp(x), x), {"EXP": 1, "SELECT_V2": 1}),
        (lambda x: tf.reduce_max(x, 1)[:, None], {"REDUCE_MAX": 1}),
        (lambda x: tf.reduce_max(x, 1)[None], {"REDUCE_MAX": 1, "RESHAPE": 1}),
        (lambda x: tf.pad(tf.pad(x, [[0, 1]] * 3), [[2, 0]] * 3), {"PAD": 1}),
        (lambda x: tf.concat([x, tf.concat([tf.concat([x, -x], 1), x], 1)], 1), {"NEG": 1, "CONCATENATION": 1}),
        (lambda x: tf.concat([tf.concat([x, x], 1)] * 2, 0), {"CONCATENATION": 2}),
        (lambda x: x * tf.broadcast_to(tf.reduce_sum(x, 0), [2, 3, 4]), {"SUM": 1, "MUL": 1}),
        (lambda x: x * tf.tile(x[:1], [2, 1, 1]), {"STRIDED_SLICE": 1, "MUL": 1}),
        (lambda x: x * tf.tile(x[..., :2], [1, 1, 2]), {"STRIDED_SLICE": 1, "TILE": 1, "MUL": 1}),
        (lambda x: x * tf.broadcast_to(x, [5, 2, 3, 4]), {"BROADCAST_TO": 1, "MUL": 1}),
    ],
)
def test_algebra(function, expected):
    assert kinds(function, CUBE) == expected


def test_a_constant_that_repeats_is_stored_once():
    converted = assert_converts(lambda x: x * np.tile(random(64), (200, 1)), random(200, 64))
    assert len(converted.content) < 2000


def test_a_dense_layer_takes_a_flattened_image_in_any_order():
    def function(x):
        return tf.reshape(tf.transpose(x, [0, 3, 1, 2]), [-1, 24]) @ random(24, 5)

    assert kinds(function, random(5, 2, 3, 4), unknown=[0]) == {"FULLY_CONNECTED": 1}


def test_a_reduction_needs_no_transpose_unless_it_leaves_axes_swapped():
    assert kinds(lambda x: tf.reduce_max(tf.transpose(x, [1, 0, 2]), 0), CUBE) == {"REDUCE_MAX": 1}
    assert "TRANSPOSE" in kinds(lambda x: tf.reduce_max(tf.transpose(x, [1, 0, 2]), 2), CUBE)
