"""Tensors that are empty on some calls, because a mask selects nothing."""

import numpy as np
import pytest
import tensorflow as tf
from flows import check_calls
from oracle import assert_converts, random

X, FILTER, SLOPES = random(3, 6, 6, 4), random(3, 3, 4, 4) / 4, random(4)
MASKS = [np.array(mask, bool) for mask in ([1, 0, 1], [0, 0, 0], [1, 1, 1])]


def pooled(x):
    return tf.nn.max_pool2d(x, 2, 2, "SAME")


def network(x):
    for _ in range(3):
        y = tf.nn.conv2d(x, FILTER, 1, "SAME")
        x = pooled(x + tf.nn.relu(y) - SLOPES * tf.nn.relu(-y))
    return tf.nn.softmax(tf.reshape(x, [-1, 4]))


def attention(x):
    rows = x[:, 0, 0]
    return tf.nn.softmax(tf.matmul(rows, rows, transpose_b=True)) @ rows


USES = {
    "network": network,
    "depthwise": lambda x: tf.nn.depthwise_conv2d(x, FILTER, [1] * 4, "SAME"),
    "blocks": lambda x: (tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x, 2)),
    "divisor": lambda x: 100 // tf.cast(pooled(x * x + 1), tf.int32),
    "sequence": lambda x: tf.nn.max_pool1d(tf.nn.conv1d(x[None, :, 0, 0], FILTER[0], 1, "SAME"), 2, 2, "SAME"),
    "volumes": lambda x: tf.nn.max_pool3d(x[..., None], 2, 2, "SAME"),
    "scores": lambda x: tf.nn.log_softmax(x[:, 0, 0, 0]),
    "attention": attention,
    "sum of no products": lambda x: tf.matmul(x[:, 0, 0], x[:, 0, 1], transpose_a=True),
    "returned": lambda x: (*tf.nn.top_k(x, 2), tf.slice(x, [0, 1, 0, 0], [-1, 2, -1, -1])),
    "loop": lambda x: tf.map_fn(lambda image: pooled(image[None])[0], x),
    "branch": lambda x: tf.cond(tf.shape(x)[0] > 0, lambda: pooled(x)[0], lambda: tf.zeros([3, 3, 4])),
}


def check(use, **options):
    return check_calls(lambda x, mask: use(tf.boolean_mask(x, mask)), *[(X, mask) for mask in MASKS], **options)


@pytest.mark.parametrize("name", USES)
def test_kernels_survive_a_mask_that_selects_nothing(name):
    check(USES[name])


def test_a_network_is_padded_once():
    assert check(network).ops["PAD"] == 1


def test_sizes_that_cannot_be_zero_cost_nothing():
    def with_one_more(x):
        return pooled(tf.concat([x, X[:1]], 0))

    def beside_a_mask(x):
        return pooled(x * tf.reduce_sum(tf.boolean_mask(x, x > 0)))

    assert "PAD" not in check(with_one_more).ops
    assert "PAD" not in assert_converts(beside_a_mask, X, unknown=[0], rtol=1e-4).ops


def test_a_branch_that_is_not_taken_need_not_fit_its_input():
    @tf.function(input_signature=[tf.TensorSpec([None])] * 2)
    def add_if_alike(x, y):
        return tf.cond(tf.equal(tf.size(x), tf.size(y)), lambda: x + y, lambda: tf.concat([x, y], 0))

    check_calls(add_if_alike, (random(3), random(3)), (random(3), random(2)), unknown="all")


def test_boxes_are_suppressed_after_a_mask():
    def suppress(x):
        return tf.image.combined_non_max_suppression(abs(x[None, :, 0, :1]), x[None, :, 1, 0], 2, 5)

    check(suppress)
