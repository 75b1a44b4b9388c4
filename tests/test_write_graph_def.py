"""Frozen GraphDefs, run in TensorFlow beside the models that they were made from."""

import io
import random

import numpy as np
import pytest
import tensorflow as tf
import tflc
from flatbuffers_by_hand import Model
from google.protobuf import text_format
from tflc.converter.errors import ModelError, UsageError
from tflc.converter.formats.tensorflow import Selection, read_model
from tflc.converter.formats.tensorflow.writer import write_graph_def
from tflc.converter.ir.control_edges import fewest_control_edges

v1 = tf.compat.v1


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


@pytest.fixture
def frozen(tmp_path):
    """Of a graph, or of functions by their signature keys."""

    def frozen(source, *tracked, suffix=".pb", **options):
        model, output = tmp_path / "model", tmp_path / f"frozen{suffix}"
        if isinstance(source, tf.Graph):
            model.write_bytes(source.as_graph_def().SerializeToString())
        else:
            root = tf.Module()
            root.tracked = list(tracked)
            tf.saved_model.save(root, str(model), source if isinstance(source, dict) else {"serving_default": source})
        tflc.convert(model, output, verify_each=True, **options)
        data = output.read_bytes()
        return text_format.Parse(data, v1.GraphDef()) if suffix == ".pbtxt" else v1.GraphDef.FromString(data)

    return frozen


def runner(graph_def):
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        return v1.Session().run


def taking(*shapes, dtype=tf.float32):
    return tf.function(input_signature=[tf.TensorSpec(shape, dtype) for shape in shapes], autograph=False)


def ops_in(graph_def):
    return [node.op for node in graph_def.node if node.op not in ("Const", "Placeholder", "Identity")]


def control_edges(graph_def):
    ops = {f"^{node.name}": node.op for node in graph_def.node}
    return [(ops[name], node.op) for node in graph_def.node for name in node.input if name in ops]


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt"])
def test_weights_are_frozen_and_norms_folded(frozen, suffix):
    weights = [tf.Variable(noise(*shape)) for shape in [(3, 3, 2, 4), (3, 3, 4, 2), (5, 8)]]

    def normalized(x):
        scale, offset, mean, root = noise(4, x.shape[-1])
        return v1.nn.fused_batch_norm(x, scale, offset, mean, root**2, is_training=False)[0]

    @taking([None, 5, 5, 2])
    def model(x):
        x = tf.nn.relu(normalized(tf.nn.bias_add(tf.nn.conv2d(x, weights[0], 1, "SAME", name="first"), noise(4))))
        x = normalized(tf.nn.depthwise_conv2d(x, weights[1], [1] * 4, "VALID"))
        return {"y": noise(5) * tf.matmul(tf.reshape(x, [-1, 8]), weights[2], transpose_b=True) - 1}

    graph_def, x = frozen(model, *weights, suffix=suffix), noise(2, 5, 5, 2)
    assert ops_in(graph_def) == [
        "Conv2D",
        "BiasAdd",
        "Relu",
        "DepthwiseConv2dNative",
        "BiasAdd",
        "Reshape",
        "MatMul",
        "BiasAdd",
    ]
    assert "first" in [node.name for node in graph_def.node]
    assert not control_edges(graph_def)
    np.testing.assert_allclose(runner(graph_def)("y:0", {"x:0": x}), model(x)["y"], rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(
    "after",
    [
        lambda y: y * noise(3, 1),  # by row
        lambda y: y * noise(3) + y,  # a second user
        lambda y: noise(3) - y,
        lambda y: y * noise(1, 1, 3),  # it adds an axis
        lambda y: y * np.float32([1, np.inf, 2]),
    ],
)
def test_what_is_no_private_scale_by_channel_stays(frozen, after):
    model = taking([3, 4])(lambda x: {"y": after(tf.matmul(x, noise(4, 3)))})
    graph_def = frozen(model)
    assert {"Mul", "Sub"} & set(ops_in(graph_def))
    np.testing.assert_allclose(runner(graph_def)("y:0", {"x:0": noise(3, 4)}), model(noise(3, 4))["y"], rtol=1e-5)


@pytest.mark.parametrize("depth", [1, 4])
def test_a_grouped_convolution_runs_without_xla(frozen, depth):
    layer = tf.function(lambda x: tf.nn.conv2d(x, noise(3, 3, depth, 8), 1, "SAME"), jit_compile=True, autograph=False)
    model = taking([None, 5, 5, 8])(lambda x: {"y": tf.nn.relu(tf.nn.bias_add(layer(x), noise(8)))})
    x = noise(1, 5, 5, 8)
    np.testing.assert_allclose(runner(frozen(model))("y:0", {"x:0": x}), model(x)["y"], atol=1e-5)


def test_names_and_devices_of_a_graph_def(frozen):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [4], "in/x")
        with tf.device("/device:CPU:0"):
            halves = tf.split(tf.exp(x, "scope/exp"), 2, name="halves")
        tf.identity(halves[0], "first")
        tf.split(tf.range(6), 3, name="known")
    outputs = ["first", "halves:1", "known:2", "known:0"]
    graph_def = frozen(graph, output_tensor=outputs)
    nodes = {node.name: node for node in graph_def.node}
    assert (nodes["scope/exp"].device, nodes["halves"].op) == ("/device:CPU:0", "Split")
    got = runner(graph_def)(["first:0", *outputs[1:]], {"in/x:0": np.zeros(4)})
    assert [each.tolist() for each in got] == [[1, 1], [1, 1], [4, 5], [0, 1]]


def test_keys_that_are_no_node_names(frozen):
    model = taking([])(lambda x: {"x": x + 1, "a b": x + 2, "a_b": x + 3, "_same": x})
    assert runner(frozen(model))(["x_1:0", "a_b:0", "a_b_1:0", "same:0"], {"x:0": 1.0}) == [2, 3, 4, 1]


def test_branches_and_loops_become_functions(frozen):
    weights = tf.Variable(noise(80, 80) / 9)

    @taking([None, 80], [])
    def model(x, n):
        def step(i, rows):
            branches = [
                lambda: tf.matmul(rows[-1:], weights),
                lambda: tf.nn.top_k(x[:1], 80)[0],
                lambda: tf.ones([1, 80]),
            ]
            return i + 1, tf.concat([rows, tf.switch_case(i, branches)], 0)

        shapes = tf.TensorShape([]), tf.TensorShape([None, 80])
        _, rows = tf.while_loop(lambda i, _: i < tf.cast(n, tf.int32), step, (0, x[:1]), shapes)
        return {"y": tf.cond(n > 2, lambda: tf.matmul(rows, weights), lambda: -rows), "rows": tf.shape(rows)[0]}

    graph_def = frozen(model, weights)
    assert graph_def.ByteSize() < 1.5 * weights.numpy().nbytes
    assert len(graph_def.library.function) == 7
    for n in (0.0, 2.0, 4.0):
        y, rows = runner(graph_def)(["y:0", "rows:0"], {"x:0": noise(2, 80), "n:0": n})
        assert rows == n + 1
        np.testing.assert_allclose(y, model(noise(2, 80), n)["y"], atol=1e-5)


def test_state_starts_as_saved_and_effects_keep_their_order(frozen):
    total, calls = tf.Variable(10.0), tf.Variable(0)

    @taking([])
    def model(x):
        before = total.read_value()
        total.assign(x)
        tf.while_loop(lambda i: i < 2, lambda i: [(calls.assign_add(1), i + 1)[1]], [0])
        return {"before": before, "calls": calls.read_value(), "plain": x * 2}

    graph_def = frozen(model, total, calls)
    run = runner(graph_def)
    assert run(["before:0", "calls:0"], {"x:0": 1.0}) == [10, 2]
    assert run("plain:0", {"x:0": 5.0}) == 10
    assert run(["before:0", "calls:0"], {"x:0": 0.0}) == [5, 6]


def test_an_edge_that_data_implies_is_left_out(frozen):
    total = tf.Variable(1.0)
    graph_def = frozen(taking([])(lambda x: {"y": total.assign(total * x) + 0.5}), total)
    assert control_edges(graph_def) == [("If", "ReadVariableOp"), ("AssignVariableOp", "ReadVariableOp")]
    run = runner(graph_def)
    assert [run("y:0", {"x:0": 3.0}) for _ in range(2)] == [3.5, 9.5]


def test_signatures_share_their_tables(frozen, tmp_path):
    (vocabulary := tmp_path / "words.txt").write_text("a\nb\n")
    table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1), -1)
    ids = taking([None], dtype=tf.string)(lambda x: {"y": table.lookup(x)})
    known = taking([None], dtype=tf.string)(lambda x: {"y": table.lookup(tf.strings.lower(x)) >= 0})
    graph_def = frozen({"ids": ids, "known": known}, table)
    assert b"words.txt" not in b"".join(
        x.SerializeToString() for node in graph_def.node for x in node.attr.values() if x.HasField("tensor")
    )
    run = runner(graph_def)
    assert run("ids/y:0", {"ids/x:0": ["b", "c"]}).tolist() == [1, -1]
    assert run("known/y:0", {"known/x:0": ["A", "c"]}).tolist() == [True, False]


@pytest.mark.parametrize(
    "options", [{"quantize": "dynamic"}, {"allow_flex": True}, {"target": "micro"}, {"verify": True}, {"rnn": "fused"}]
)
def test_options_for_tflite_are_refused(tmp_path, options):
    with pytest.raises(UsageError, match=f"--{next(iter(options)).replace('_', '-')} does not apply to a GraphDef"):
        tflc.convert(tmp_path / "model", tmp_path / "out.pb", **options)


def test_a_tflite_model_is_refused(tmp_path):
    g = Model().subgraph()
    (tmp_path / "in.tflite").write_bytes(g.returns(g.op("NEG", [g.input([1])], [1])).packed())
    with pytest.raises(UsageError, match="cannot be written as a GraphDef"):
        tflc.convert(tmp_path / "in.tflite", tmp_path / "out.pb")


def test_a_graph_past_the_limit_is_refused(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.add(v1.placeholder(tf.float32, [5000]), noise(5000))
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    with pytest.raises(ModelError, match="at most 10,000 bytes"):
        write_graph_def(read_model(tmp_path / "in.pb", Selection()).module, io.BytesIO(), limit=10_000)


def ancestors(nodes, *graphs):
    above = {}
    for node in nodes:
        above[node] = {each for graph in graphs for near in graph.get(node, ()) for each in (near, *above[near])}
    return above


@pytest.mark.parametrize("seed", range(20))
def test_control_edges_are_enough_and_none_is_spare(seed):
    randomness, nodes = random.Random(seed), range(14)
    data, wanted = ({n: randomness.sample(range(n), min(n, randomness.randrange(k))) for n in nodes} for k in (2, 4))
    edges = fewest_control_edges(data, wanted)
    assert ancestors(nodes, data, edges) == ancestors(nodes, data, wanted)
    for node, earlier in edges.items():
        for each in earlier:
            assert each not in ancestors(nodes, data, edges | {node: set(earlier) - {each}})[node]
