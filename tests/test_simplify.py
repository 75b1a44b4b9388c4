"""Clean-up passes, reshapes and transposes."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_converts, check_function, random

CUBE = random(2, 3, 4)


def kinds(function, *inputs, **options):
    return dict(assert_converts(function, *inputs, **options).ops)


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
