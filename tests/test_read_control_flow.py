"""Loops and conditionals rebuilt from TF1's primitives."""

import numpy as np
import pytest
import tensorflow as tf
from graphs import assert_runs_like_session, interface, named, old_graph, op_names, read, refusal, v1, write_graph
from oracle import convert_graph, random
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tflc.converter.formats.tensorflow import Selection

X = random(3)


def loop(n, x):
    return v1.while_loop(lambda i, _: i < n, lambda i, a: (i + 1, a * 0.5 + x), [0, x])[1]


def conditional(n, x):
    return v1.cond(n > 1, lambda: x * 2, lambda: x - 1)


def several_results(n, x):
    first, second, third = v1.cond(n > 1, lambda: (x, x * 3, tf.ones(3)), lambda: (x + 1, x, tf.zeros(3)))
    return first - second * 2 + third


def one_predicate_twice(n, x):
    predicate = n > 1
    between = tf.tanh(v1.cond(predicate, lambda: x * 2, lambda: x - 1))
    return v1.cond(predicate, lambda: between + x, lambda: between * x)


def nested_conditionals(n, x):
    return v1.cond(n > 0, lambda: conditional(n, x + 1), lambda: v1.cond(x[0] > 0, lambda: -x, lambda: x * x))


def same_predicate_nested(n, x):
    predicate = n > 1
    return v1.cond(predicate, lambda: v1.cond(predicate, lambda: x * 2, lambda: x * 3), lambda: x * 4)


def nested_loops(n, x):
    return v1.while_loop(lambda i, _: i < n, lambda i, a: (i + 1, loop(i, a) + x), [0, x])[1]


def conditional_in_loop(n, x):
    return v1.while_loop(lambda i, _: i < n, lambda i, a: (i + 1, conditional(i, a) + x), [0, x])[1]


def loop_in_conditional(n, x):
    return v1.cond(n > 1, lambda: loop(n, x), lambda: loop(2, -x))


def loop_in_condition(n, x):
    return v1.while_loop(lambda i, _: loop(i, 1.0) < tf.cast(n, "float32") * 0.6, lambda i, a: (i + 1, a + x), [0, x])[
        1
    ]


def swapping_loop(n, x):
    _, first, second, _ = v1.while_loop(lambda i, *_: i < n, lambda i, a, b, c: (i + 1, b, a + b, c), [0, x, x * 2, x])
    return first - second


def two_loops(n, x):
    return loop(n, loop(n + 1, x))


def case(n, x):
    return v1.case([(n < 1, lambda: x * 2), (n < 2, lambda: x * 3)], default=lambda: x * 4)


PROGRAMS = [
    loop, conditional, several_results, one_predicate_twice, nested_conditionals, same_predicate_nested, nested_loops,
    conditional_in_loop, loop_in_conditional, loop_in_condition, swapping_loop, two_loops, case,
]  # fmt: skip


def build(program):
    with old_graph() as graph:
        tf.identity(program(v1.placeholder(tf.int32, [], "n"), v1.placeholder(tf.float32, [3], "x")), "y")
    assert "Switch" in {op.type for op in graph.get_operations()}
    return graph


@pytest.mark.parametrize("program", PROGRAMS)
def test_matches_a_session(program):
    assert_runs_like_session(build(program), ["y"], *({"n": np.int32(n), "x": X} for n in (0, 1, 3)))


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_order_of_nodes_in_the_file_does_not_matter(program, tmp_path):
    graph_def = build(program).as_graph_def()
    backwards = v1.GraphDef(node=graph_def.node[::-1], versions=graph_def.versions)
    sources = [read(write_graph(each, tmp_path)) for each in (graph_def, backwards)]
    assert sorted(op_names(sources[0])) == sorted(op_names(sources[1]))
    assert [interface(source)[0][2] for source in sources] == [("y",), ("y",)]


@pytest.mark.parametrize("count", [1, 2, 4])
def test_a_case_in_a_frozen_function(count):
    @tf.function(input_signature=[tf.TensorSpec([], tf.int32, "n"), tf.TensorSpec([3], tf.float32, "x")])
    def choose(n, x):
        branches = [lambda: x * 2, lambda: tf.ones(3), lambda: loop(n, x), lambda: conditional(n, x)]
        return tf.switch_case(n, branches[:count])

    graph_def = convert_variables_to_constants_v2(choose.get_concrete_function()).graph.as_graph_def()
    assert count == 1 or "_SwitchN" in {node.op for node in graph_def.node}
    converted = convert_graph(graph_def, Selection(outputs=["Identity"], inputs=[named("n"), named("x")]))
    for n in range(-1, 5):
        converted.check({"n": np.int32(n), "x": X}, {"Identity": choose(n, X)})


def test_a_merge_tells_which_input_was_alive():
    def program(n, x):
        otherwise, then = tf.raw_ops.Switch(data=x, pred=n > 1)
        value, index = tf.raw_ops.Merge(inputs=[then * 2, otherwise + 1])
        return value + tf.cast(index, tf.float32) * 10

    assert_runs_like_session(build(program), ["y"], *({"n": np.int32(n), "x": X} for n in (0, 3)))


def test_loops_that_share_a_frame_name_stay_apart():
    graph_def = build(two_loops).as_graph_def()
    for node in graph_def.node:
        if node.op == "Enter":
            node.attr["frame_name"].s = b"frame"
    expected = two_loops(tf.constant(2), tf.constant(X))
    convert_graph(graph_def).check({"n": np.int32(2), "x": X}, {"y": expected})


def test_a_branch_that_is_not_taken_does_not_run():
    with old_graph() as graph:
        n, x = v1.placeholder(tf.int32, [], "n"), v1.placeholder(tf.float32, [3], "x")
        tf.identity(v1.cond(n < 3, lambda: tf.gather(x, n), lambda: x[0]), "y")
    assert_runs_like_session(graph, ["y"], {"n": np.int32(2), "x": X}, {"n": np.int32(9), "x": X})


def test_an_assertion_is_a_conditional_that_only_control_edges_reach():
    with old_graph() as graph:
        x = v1.placeholder(tf.float32, [3], "x")
        with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(x < 100), [x])]):
            tf.identity(x * 2, "y")
    assert "Merge" in {op.type for op in graph.get_operations()}
    assert "IF" not in assert_runs_like_session(graph, ["y"], {"x": X}).ops


def test_a_frozen_graph_may_keep_its_updates_in_the_training_branch():
    with old_graph() as graph:
        x, phase = v1.placeholder(tf.float32, [3], "x"), v1.placeholder(tf.bool, name="phase")
        mean = v1.get_variable("mean", initializer=X * 3)
        tf.identity(v1.cond(phase, lambda: x - v1.assign_sub(mean, x), lambda: x - mean), "y")
    graph_def = graph.as_graph_def()
    # Freezing replaced only the variable, and so left a graph that TensorFlow itself refuses to load.
    frozen = next(node for node in graph_def.node if node.name == "mean")
    frozen.op = "Const"
    frozen.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(X * 3))
    convert_graph(graph_def, Selection(inputs=[named("x")], outputs=["y"])).check({"x": X}, {"y": X - X * 3})


def test_a_reference_variable_is_read_inside_loops_and_branches(tmp_path):
    with old_graph() as graph, v1.Session() as session:
        n, weights = v1.placeholder(tf.int32, [], "n"), v1.get_variable("w", initializer=X)

        def step(i, total):
            return i + 1, total + v1.cond(i > 0, lambda: weights._ref() * 2, lambda: tf.zeros(3))

        y = tf.identity(v1.while_loop(lambda i, _: i < n, step, [0, tf.zeros(3)])[1], "y")
        session.run(weights.initializer)
        prefix = v1.train.Saver().save(session, str(tmp_path / "model"))
        expected = session.run(y, {n: 3})
    assert {"RefEnter", "RefSwitch"} <= {op.type for op in graph.get_operations()}
    selection = Selection(outputs=["y"], checkpoint=tmp_path / prefix)
    convert_graph(graph.as_graph_def(), selection).check({"n": np.int32(3)}, {"y": expected})


def with_dropout(default=None, also_as_data=False):
    with old_graph() as graph:
        x = v1.placeholder(tf.float32, [3], "x")
        phase = (
            v1.placeholder(tf.bool, name="phase")
            if default is None
            else v1.placeholder_with_default(default, [], "phase")
        )
        y = v1.cond(phase, lambda: x * 2, lambda: x + 1)
        tf.identity(y + tf.cast(phase, tf.float32) if also_as_data else y, "y")
    return graph


def test_a_learning_phase_left_out_of_the_inputs_is_false(tmp_path):
    source = read(write_graph(with_dropout(), tmp_path), inputs=[named("x")], outputs=["y"])
    assert "'phase' is taken as false" in source.notes[0]
    converted = convert_graph(with_dropout().as_graph_def(), Selection(inputs=[named("x")], outputs=["y"]))
    converted.check({"x": X}, {"y": X + 1})
    assert "IF" not in converted.ops


def test_a_learning_phase_is_an_input_when_no_inputs_are_named():
    assert_runs_like_session(with_dropout(), ["y"], {"x": X, "phase": True}, {"x": X, "phase": False})


def test_a_flag_that_is_also_data_stays_an_input(tmp_path):
    path = write_graph(with_dropout(also_as_data=True), tmp_path)
    assert "--input-tensor phase=" in refusal(path, inputs=[named("x")], outputs=["y"])


@pytest.mark.parametrize("default", [False, True])
def test_a_learning_phase_with_a_default_takes_it(default):
    assert "IF" not in assert_runs_like_session(with_dropout(default), ["y"], {"x": X}).ops


def test_a_tensor_inside_a_loop_is_no_output(tmp_path):
    assert "inside a loop" in refusal(write_graph(build(loop), tmp_path), outputs=["while/mul"])


def test_a_merge_of_unrelated_tensors_is_refused(tmp_path):
    with old_graph() as graph:
        x = v1.placeholder(tf.float32, [3], "x")
        tf.raw_ops.Merge(inputs=[x, x * 2], name="race")
    assert "'race'" in refusal(write_graph(graph, tmp_path))
