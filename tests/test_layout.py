"""Transposes move through the graph until they cancel, and never multiply."""

import itertools
import random as chance

import numpy as np
import pytest
import tensorflow as tf
from oracle import convert_function, kinds, random
from tflc.passes.layout.min_cut import Network

X = random(2, 4, 5, 6)  # channels first
PER_CHANNEL = random(4, 1, 1, low=0.5)


def conv(x):
    channels_last = tf.nn.conv2d(tf.transpose(x, [0, 2, 3, 1]), random(3, 3, x.shape[1], 4) / 6, 1, "SAME")
    return tf.transpose(channels_last, [0, 3, 1, 2])


BETWEEN = {
    "elementwise": lambda x: tf.where(x > 0, tf.tanh(x), x * random(5, 1)),
    "residual": lambda x: x + conv(tf.sin(x)),
    "squeeze and excite": lambda x: x * tf.sigmoid(conv(tf.reduce_mean(x, [2, 3], keepdims=True))),
    "dense gate": lambda x: x * tf.reshape(tf.reduce_mean(x, [2, 3]) @ random(4, 4), [-1, 4, 1, 1]),
    "pad": lambda x: tf.pad(tf.pad(x, [[0, 0], [0, 1], [2, 0], [1, 3]]), [[0, 0], [0, 0], [1, 0], [0, 2]], "REFLECT"),
    "concat": lambda x: tf.concat([x, conv(x), -x], 1),
    "split": lambda x: tf.multiply(*tf.split(x, 2, 1)),
    "uneven split": lambda x: tf.concat(tf.split(x, [1, 5], 3)[::-1], 3),
    "slice": lambda x: tf.slice(x[:, 1:, ::-2, :4], [0, 1, 0, 1], [-1, 2, 2, 3]),
    "gather": lambda x: tf.gather(x, [3, 0, 1], axis=1),
    "tile": lambda x: tf.tile(x, [1, 1, 2, 3]),
    "scan": lambda x: tf.reverse(tf.cumsum(x, 2), [3]),
}


@pytest.mark.parametrize("unknown", [(), [0]])
@pytest.mark.parametrize("between", BETWEEN.values(), ids=BETWEEN)
def test_only_the_ends_are_transposed(between, unknown):
    assert kinds(lambda x: conv(between(conv(x))), X, unknown=unknown, atol=3e-5)["TRANSPOSE"] == 2


def test_a_batch_norm_folds_once_the_layout_is_right():
    ops = kinds(lambda x: tf.reduce_mean(tf.nn.relu(conv(x) * PER_CHANNEL + PER_CHANNEL), [2, 3]), X)
    assert ops == {"TRANSPOSE": 1, "CONV_2D": 1, "MEAN": 1}


def test_an_op_that_needs_its_layout_keeps_it():
    assert kinds(lambda x: conv(tf.nn.softmax(conv(x))), X)["TRANSPOSE"] == 4


def test_a_move_that_would_add_transposes_is_not_made():
    assert kinds(lambda x, y, z: tf.transpose(x + y + z, [0, 2, 3, 1]), X, X, X)["TRANSPOSE"] == 1


def test_the_smaller_tensor_is_the_one_transposed():
    def function(x):
        return tf.transpose(tf.tile(x, [1, 1, 50, 1]), [0, 2, 3, 1])

    [interpreter, _] = convert_function(function, X).interpreters()
    assert sorted(np.prod(tensor["shape"]) for tensor in interpreter.get_tensor_details())[-2] == X.size


def test_channels_last_inputs_and_outputs():
    def function(x, offsets):
        return tf.tanh(conv(x * PER_CHANNEL) + x), offsets + 1

    converted = convert_function(function, X, X, unknown=[0], channels_last_io=True)
    assert "TRANSPOSE" not in converted.ops
    image, offsets = function(X, X)
    inputs = {"x0": X.transpose(0, 2, 3, 1), "x1": X}
    converted.check(inputs, {"y0": np.transpose(image, (0, 2, 3, 1)), "y1": offsets})


@pytest.mark.parametrize("seed", range(30))
def test_the_cut_is_minimal(seed):
    generator, inner = chance.Random(seed), range(7)
    edges = [
        (generator.sample([*inner, "s", "t"], generator.randint(2, 4)), generator.randint(1, 9)) for _ in range(10)
    ]
    network = Network()
    for nodes, cost in edges:
        network.charge_if_parted(nodes, cost)

    def price(side):
        return sum(cost for nodes, cost in edges if len({node in side for node in nodes}) > 1)

    sides = [{"s", *chosen} for count in range(8) for chosen in itertools.combinations(inner, count)]
    assert price(network.source_side("s", "t")) == min(map(price, sides))
