"""Folding into convolutions and matmuls. Each rule has a case that fires it and near misses that must not."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_converts, kinds, random

IMAGE = random(2, 6, 6, 3)
ROWS = random(4, 3)
SCALE, SHIFT = random(4, low=0.5), random(4, seed=1)


def conv(x, stride=1, padding="SAME", size=3):
    return tf.nn.conv2d(x, random(size, size, 3, 4), stride, padding)


def depthwise(x):
    return tf.nn.depthwise_conv2d(x[..., :2], random(3, 3, 2, 2), [1] * 4, "SAME")


def dense(x):
    return tf.matmul(x, random(3, 4))


@pytest.mark.parametrize(("linear", "x"), [(conv, IMAGE), (depthwise, IMAGE), (dense, ROWS), (dense, IMAGE)])
@pytest.mark.parametrize(
    "affine",
    [
        lambda y: tf.nn.batch_normalization(y + SHIFT, SHIFT, SCALE, SHIFT, SCALE, 1e-3),
        lambda y: SHIFT - y / SCALE,
        lambda y: (y - 1) * 3,
    ],
)
def test_affine_chains_and_an_activation_fold(linear, x, affine):
    assert kinds(lambda x: tf.nn.relu6(affine(linear(x))), x, unknown=[0]) == kinds(linear, x, unknown=[0])


def test_a_second_batch_norm_folds_into_large_weights():
    weights = random(3, 3, 3, 200)
    assert kinds(lambda x: (tf.nn.conv2d(x, weights, 1, "SAME") + 1) * 0.5, IMAGE) == {"CONV_2D": 1}


def test_a_bias_and_an_activation_fold_through_the_reshape_of_a_1d_convolution():
    ops = kinds(lambda x: tf.nn.relu(tf.nn.conv1d(x, random(3, 3, 4), 1, "SAME") + SHIFT), random(2, 6, 3))
    assert ops.keys() == {"CONV_2D", "RESHAPE"}


@pytest.mark.parametrize(
    ("function", "x"),
    [
        (lambda x: dense(x) + random(4, 1), ROWS),
        (lambda x: dense(x) * random(2, 1, 4), ROWS),
        (lambda x: tf.matmul(x, random(3, 1)) * SCALE, ROWS),
        (lambda x: tf.nn.relu(conv(x)) * -SCALE, IMAGE),
        (lambda x: ((y := conv(x)) * SCALE, y), IMAGE),
        (lambda x: tf.reshape(dense(x), [8, 2]) * SCALE[:2], ROWS),
        (lambda x: tf.minimum(dense(x) * np.float32([1, np.inf, 1, 1]), 9.0) > 0, ROWS),
    ],
    ids=["per row", "new axis", "more channels", "after activation", "second user", "channels split", "infinite"],
)
def test_what_does_not_fold(function, x):
    assert {"ADD", "MUL"} & kinds(function, x).keys()


def test_large_shared_weights_are_not_duplicated():
    weights = random(3, 30_000)

    def function(x, y):
        shared = tf.constant(weights)
        return x @ shared * 2, y @ shared * 3

    converted = assert_converts(function, ROWS, ROWS)
    assert len(converted.content) < 1.2 * weights.nbytes


@pytest.mark.parametrize(
    ("amounts", "stride", "size", "unknown", "folds"),
    [
        ((1, 1), 1, 3, [0, 1, 2], True),
        ((0, 1), 2, 3, [0], True),
        ((0, 2), 2, 3, [0], True),  # the second row of padding is never read
        ((1, 1), 2, 3, [0], False),
        ((0, 1), 2, 3, [1], False),  # right for even sizes only
        ((1, 1), 1, 2, [0], False),
    ],
)
def test_padding(amounts, stride, size, unknown, folds):
    def function(x):
        return conv(tf.pad(x, [[0, 0], amounts, amounts, [0, 0]]), stride, "VALID", size)

    assert ("PAD" not in kinds(function, IMAGE, unknown=unknown)) == folds


def test_padding_with_another_value_stays():
    amounts = [[0, 0], [1, 1], [1, 1], [0, 0]]
    assert "PADV2" in kinds(lambda x: conv(tf.pad(x, amounts, constant_values=1), padding="VALID"), IMAGE)


@pytest.mark.parametrize(
    ("activation", "fuses"),
    [
        (tf.nn.relu, True),
        (lambda y: tf.clip_by_value(y, 0, 6), True),
        (lambda y: tf.minimum(tf.maximum(y, -1), 1), True),
        (lambda y: tf.clip_by_value(y, 0, 5), False),
        (tf.tanh, False),
        (lambda y: tf.nn.relu(y) + y, False),
    ],
)
def test_activations(activation, fuses):
    assert (kinds(lambda x, y: activation(x * y * 9), ROWS, random(3)).keys() == {"MUL"}) == fuses


def test_a_concatenation_takes_no_activation():
    assert "RELU" in kinds(lambda x: tf.nn.relu(tf.concat([x, -x], 1)), ROWS)


def test_padding_before_a_max_pool_needs_data_that_is_not_negative():
    def pool(x):
        return tf.nn.max_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 1, "VALID")

    assert "PAD" not in kinds(lambda x: pool(tf.nn.relu(x)), IMAGE)
    assert "PAD" in kinds(lambda x: pool(x - 5), IMAGE)


INPUT_SCALE, INPUT_SHIFT = random(3, low=0.5), random(3, seed=1)


@pytest.mark.parametrize(
    ("function", "left"),
    [
        (lambda x: dense((x - INPUT_SHIFT) / INPUT_SCALE), set()),
        (lambda x: conv(1 - x * INPUT_SCALE, padding="VALID"), set()),
        (lambda x: conv(x + INPUT_SHIFT, size=1), set()),
        (lambda x: conv(x * INPUT_SCALE), set()),
        (lambda x: conv(x + INPUT_SHIFT), {"ADD"}),
        (lambda x: dense(x * random(6, 1)), {"MUL"}),
        (lambda x: dense(x[..., :1] + INPUT_SHIFT), {"ADD"}),
        (lambda x: (dense(y := x * INPUT_SCALE), y), {"MUL"}),
        (lambda x: tf.reshape(x * INPUT_SCALE, [2, -1]) @ (random(108, 2) / 9), {"MUL"}),
    ],
    ids=["dense", "valid", "1x1", "scale", "zero padding", "per row", "widening", "second user", "flattened"],
)
def test_what_comes_before_weights(function, left):
    assert kinds(function, IMAGE).keys() & {"ADD", "SUB", "MUL", "DIV"} == left


@pytest.mark.parametrize("unknown", [(), [0, 1, 2]])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_dilation_is_recovered(padding, unknown):
    def function(x):
        return tf.nn.relu(tf.nn.atrous_conv2d(x, random(3, 2, 3, 4), 2, padding) + SHIFT)

    assert kinds(function, random(2, 7, 8, 3), unknown=unknown) == {"CONV_2D": 1}


def test_dilation_is_recovered_in_one_dimension():
    def function(x):
        return tf.nn.convolution(x, random(3, 3, 4), padding="SAME", dilations=[3])

    assert kinds(function, random(2, 10, 3), unknown=[0]).keys() == {"CONV_2D", "RESHAPE"}


@pytest.mark.parametrize(("back", "padding"), [([4, 1], "VALID"), ([2, 2], "SAME")])
def test_what_is_not_a_dilation(back, padding):
    def function(x):
        return tf.batch_to_space(conv(tf.space_to_batch(x, [2, 2], [[0, 0]] * 2), 1, padding), back, [[0, 0]] * 2)

    assert "BATCH_TO_SPACE_ND" in kinds(function, IMAGE)


@pytest.mark.parametrize(("mean", "ops"), [(0.5, {"FULLY_CONNECTED"}), (1e6, {"SUB", "FULLY_CONNECTED"})])
def test_a_large_mean_is_taken_off_before_the_product(mean, ops):
    means, weights = np.float32(mean) * random(8, low=1, high=2), random(8, 4)
    assert kinds(lambda x: ((x - means) / 2) @ weights, means + random(3, 8)).keys() == ops


def test_small_weights_do_not_hide_a_large_mean():
    means, first, second = np.float32(1e5) * random(8, low=1, high=2), random(8, 4) / 1e5, random(4, 2) * 1e5
    assert_converts(lambda x: tf.nn.relu((x - means) @ first) @ second, means + random(3, 8))
