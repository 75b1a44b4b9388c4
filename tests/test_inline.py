"""Inlining calls."""

import pytest
import tensorflow as tf
from oracle import assert_converts, convert_graph, random, trace
from tflc.converter.errors import ModelError
from tflc.passes import inline

X = random(2, 3)


def traced(function):
    return trace(tf.function(function, autograph=False), [X])[0]


def test_function_with_several_callers_sees_each_one_s_shapes():
    centred = tf.function(
        lambda x: x - tf.cast(tf.shape(x)[0], tf.float32), input_signature=[tf.TensorSpec([None, 3])], autograph=False
    )
    outer = tf.function(lambda x: (centred(x), centred(x[:1])), autograph=False)
    assert_converts(lambda x: (outer(x), outer(x * 2), centred(tf.concat([x, x], 0))), X, unknown=[0])


def test_stateful_call():
    @tf.function(autograph=False)
    def checked(x):
        tf.debugging.assert_less(x, 9.0)
        return x + 1

    assert "StatefulPartitionedCall" in {node.op for node in trace(checked, [X])[0].node}
    assert assert_converts(checked, X).ops == {"ADD": 1}


def test_function_that_holds_a_loop_is_called_in_a_branch():
    @tf.function(autograph=False)
    def grow(x):
        return tf.while_loop(lambda x: tf.reduce_sum(x) < 99, lambda x: [x * 2], [abs(x)])[0]

    assert_converts(lambda x: tf.cond(x[0, 0] < 9, lambda: grow(x), lambda: x) + grow(x + 1), X)


def test_recursion_is_refused():
    graph = traced(tf.function(tf.sin, autograph=False))
    [caller] = [f for f in graph.library.function if any(node.op == "PartitionedCall" for node in f.node_def)]
    [call] = [node for node in caller.node_def if node.op == "PartitionedCall"]
    call.attr["f"].func.name = caller.signature.name
    with pytest.raises(ModelError, match="calls itself"):
        convert_graph(graph)


def test_calls_that_multiply_past_the_limit_are_refused(monkeypatch):
    function = tf.sin
    for _ in range(8):
        function = tf.function(lambda x, inner=function: inner(inner(x)), autograph=False)
    monkeypatch.setattr(inline, "MAX_OPS", 200)
    with pytest.raises(ModelError, match="over 200 ops"):
        convert_graph(traced(function))


def test_nesting_past_the_limit_is_refused(monkeypatch):
    def nested(x, depth=4):
        return tf.cond(x[0, 0] > depth, lambda: nested(x, depth - 1), lambda: x) if depth else -x

    monkeypatch.setattr(inline, "MAX_NESTING", 3)
    with pytest.raises(ModelError, match="more than 3 nested"):
        convert_graph(traced(nested))
