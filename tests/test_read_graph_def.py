"""GraphDefs and MetaGraphs: default inputs and outputs, cuts, constants, old ops and checkpoints."""

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from graphs import assert_runs_like_session, interface, named, old_graph, op_names, read, refusal, v1, write_graph
from oracle import convert_graph, convert_path, random
from tflc.converter.formats.tensorflow import Selection
from tflc.converter.formats.tensorflow.attributes import read_tensor
from tflc.converter.formats.tensorflow.initializer import INIT_SIGNATURE
from tflc.converter.ir import Effect
from tflc.converter.ir.types import DTYPES, FLOAT32, INT32

X = random(2, 4)
FLOAT = 'attr { key: "T" value { type: DT_FLOAT } }'
CALL = """
    attr { key: "f" value { func { name: "gone" } } }
    attr { key: "Tin" value { list { type: DT_FLOAT } } }
    attr { key: "Tout" value { list { type: DT_FLOAT } } }
"""


def placeholder(name, shape="dim { size: 2 } dim { size: 4 }"):
    return (
        f'node {{ name: "{name}" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_FLOAT }} }} '
        f'attr {{ key: "shape" value {{ shape {{ {shape} }} }} }} }}'
    )


def node(name, op, *inputs, attrs=FLOAT):
    return f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} {attrs} }}'


def written(folder, *nodes):
    return write_graph(text_format.Parse("\n".join(nodes), v1.GraphDef()), folder)


@pytest.fixture
def chain(tmp_path):
    with tf.Graph().as_default() as graph:
        z, a = (v1.placeholder(tf.float32, [None, 4], name) for name in "za")
        left, right = tf.split(tf.nn.relu(z, "hidden"), 2, axis=1, name="halves")
        tf.subtract(left, right, "second")
        tf.add(z, a, "first")
    return write_graph(graph, tmp_path)


def test_placeholders_and_terminal_nodes_are_the_default_in_file_order(chain):
    source = read(chain)
    assert interface(source) == [("serving_default", ("z", "a"), ("second", "first"))]
    assert "'z', 'a'" in "".join(source.notes) and "'second', 'first'" in "".join(source.notes)
    assert source.files == [chain]


def test_flags_give_the_order_and_other_needed_inputs_stay(chain):
    source = read(chain, inputs=[named("a:0", 5, 4)], outputs=["first", "halves:1"])
    assert interface(source) == [("serving_default", ("a:0", "z"), ("first", "halves:1"))]
    assert [str(value.type) for value in source.module.entry_points[0].body.arguments] == [
        "float32[5,4]",
        "float32[?,4]",
    ]


def test_a_cut_drops_what_is_above_it_and_infers_its_shape(chain):
    source = read(chain, inputs=[named("halves"), named("halves:1")], outputs=["second"])
    assert op_names(source) == ["Sub"]
    assert str(source.module.entry_points[0].body.arguments[1].type) == "float32[?,2]"


def test_an_input_may_be_an_output(chain):
    convert_path(chain, Selection(inputs=[named("hidden")], outputs=["hidden"])).check({"hidden": X}, {"hidden": X})


@pytest.mark.parametrize(
    ("selection", "words"),
    [
        ({"outputs": ["hiden"]}, "'hidden'"),
        ({"outputs": ["halves:2"]}, "2 outputs"),
        ({"inputs": [named("z", 4)]}, "rank 2"),
        ({"inputs": [named("z"), named("z:0")]}, "same tensor"),
        ({"signatures": ["predict"]}, "no signature 'predict'"),
        ({"tags": ["serve"]}, "leave out --tags"),
    ],
)
def test_a_selection_that_does_not_fit_is_explained(chain, selection, words):
    assert words in refusal(chain, **selection)


def test_defaults_are_filled_in_and_the_device_is_kept(tmp_path):
    hint = 'device: "/cpu:0" attr { key: "_output_shapes" value { list { shape { dim { size: 9 } } } } }'
    source = read(written(tmp_path, placeholder("x"), node("y", "LeakyRelu", "x", attrs=hint)))
    op = source.module.walk()[0]
    assert op.attrs == {"T": FLOAT32, "alpha": pytest.approx(0.2), "device": "/cpu:0"}
    assert (op.location, op.result.type.shape) == ("y", None)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([node("a", "Neg", "b"), node("b", "Add", "x", "a"), node("y", "Neg", "b")], "cycle"),
        ([node("a", "Identity", "b"), node("b", "Identity", "a"), node("y", "Add", "x", "b")], "cycle"),
        ([node("y", "Add", "x", "lost")], "'y' refers to 'lost'"),
        ([node("a", "Neg", "x"), node("y", "Neg", "a:1")], "'a:1'"),
        ([node("y", "Neg", "x"), node("y", "Abs", "x")], "two nodes are named 'y'"),
        ([node("y", "Neg", "x", attrs="")], "'T' is missing"),
        ([node("y", "Neg", "x", attrs='attr { key: "T" value { i: 1 } }')], "'T' is int"),
        ([node("y", "Neg", "x", attrs=FLOAT.replace("FLOAT", "INT32"))], "input 0 is float32"),
        ([node("y", "Neg", "x", "x")], "2 inputs"),
        ([node("y", "PartitionedCall", "x", attrs=CALL)], "function 'gone'"),
    ],
)
def test_a_damaged_graph_is_refused(tmp_path, nodes, words):
    assert words in refusal(written(tmp_path, placeholder("x"), *nodes), outputs=["y"])


def test_damage_that_no_output_needs_is_ignored(tmp_path):
    path = written(tmp_path, placeholder("x"), node("y", "Neg", "x"), node("stray", "Neg", "lost", attrs=""))
    assert op_names(read(path, outputs=["y"])) == ["Neg"]


def test_a_long_chain_written_backwards_does_not_recurse(tmp_path):
    graph_def = text_format.Parse(placeholder("n0"), v1.GraphDef())
    for index in range(5000, 0, -1):
        graph_def.node.add(name=f"n{index}", op="Neg", input=[f"n{index - 1}"]).attr["T"].type = 1
    assert len(op_names(read(write_graph(graph_def, tmp_path)))) == 5000


def test_an_op_without_a_definition_gets_its_results_from_its_users(tmp_path):
    user = node("y", "Neg", "mine:2", attrs=FLOAT.replace("FLOAT", "INT32"))
    op = read(written(tmp_path, placeholder("x"), node("mine", "MyOp", "x"), user)).module.walk()[0]
    assert [result.dtype for result in op.results] == [FLOAT32, FLOAT32, INT32]
    assert op.definition.effect is Effect.UNKNOWN


def test_an_empty_placeholder_shape_was_unknown_until_version_22(tmp_path):
    nodes = placeholder("x", ""), node("y", "Neg", "x")
    old = written(tmp_path, *nodes, "versions { producer: 21 }")
    assert "--input-tensor x=" in refusal(old)
    convert_path(old, Selection(inputs=[named("x", 2, 4)])).check({"x": X}, {"y": -X})
    new = written(tmp_path, *nodes, "versions { producer: 22 }")
    assert read(new).module.entry_points[0].body.arguments[0].shape == ()


def test_arg_and_retval_nodes_are_the_interface_in_index_order(tmp_path):
    def indexed(index):
        return f'{FLOAT} attr {{ key: "index" value {{ i: {index} }} }}'

    shape = 'attr { key: "_output_shapes" value { list { shape { dim { size: 2 } dim { size: 4 } } } } }'
    path = written(
        tmp_path,
        node("b", "_Arg", attrs=f"{indexed(1)} {shape}"),
        node("a", "_Arg", attrs=f"{indexed(0)} {shape}"),
        node("sub", "Sub", "a", "b"),
        node("neg", "Neg", "a"),
        node("late", "_Retval", "sub", attrs=indexed(1)),
        node("early", "_Retval", "neg", attrs=indexed(0)),
    )
    assert interface(read(path)) == [("serving_default", ("a", "b"), ("early", "late"))]
    convert_path(path).check({"a": X, "b": X * 3}, {"early": -X, "late": X - X * 3})


NUMERIC = [name for name, dtype in DTYPES.items() if name[0] != "q" and name != "int4" and not dtype.numpy.hasobject]


@pytest.mark.parametrize("dtype", NUMERIC)
@pytest.mark.parametrize("values", [[], [3], [1, 0], [[1, 0, 2], [3, 4, 5]]], ids=["zeros", "splat", "short", "whole"])
def test_constants_decode_as_in_tensorflow(dtype, values):
    dtype = tf.as_dtype(dtype)
    array = np.array(values).astype(dtype.as_numpy_dtype)
    if array.ndim == 2:
        proto = tf.make_tensor_proto(array)
    else:
        proto = v1.make_tensor_proto(np.zeros((0,), array.dtype))
        proto.tensor_shape.CopyFrom(tf.TensorShape([2, 3]).as_proto())
        for element in array:
            single = tf.make_tensor_proto(element)
            single.ClearField("tensor_shape")
            proto.MergeFrom(single)
    expected = tf.io.parse_tensor(proto.SerializeToString(), dtype).numpy()
    got = read_tensor(proto, "c").load()
    assert (got.dtype, got.tolist()) == (expected.dtype, expected.tolist())


def test_string_constants_keep_their_zero_bytes():
    assert read_tensor(tf.make_tensor_proto([b"a", b"b\0"], shape=[3]), "c").load().tolist() == [b"a", b"b\0", b"b\0"]


def test_a_huge_splat_is_not_expanded_and_a_larger_one_is_refused(tmp_path):
    def splat(size):
        tensor = f"tensor {{ dtype: DT_FLOAT tensor_shape {{ dim {{ size: {size} }} }} float_val: 1 }}"
        return written(tmp_path, node("c", "Const", attrs=f'attr {{ key: "value" value {{ {tensor} }} }}'))

    assert read(splat(2**28), outputs=["c"]).module.entry_points[0].body.results[0].shape == (2**28,)
    assert "limit of 2 GiB" in refusal(splat(2**40), outputs=["c"])


def test_a_function_is_called_by_its_name():
    @tf.function
    def halves(x):
        return tf.split(x, 2, 1)

    with tf.Graph().as_default() as graph:
        left, right = halves(v1.placeholder(tf.float32, [2, 4], "x"))
        tf.subtract(left * 2, right, "y")
    graph_def = graph.as_graph_def()
    call = next(each for each in graph_def.node if each.op == "PartitionedCall")
    call.op = call.attr["f"].func.name
    call.ClearField("attr")
    convert_graph(graph_def).check({"x": X}, {"y": X[:, :2] * 2 - X[:, 2:]})


@pytest.fixture
def trained(tmp_path):
    """A graph as training left it, with its checkpoint, and what it predicts for X."""
    with old_graph() as graph, v1.Session() as session:
        dataset = tf.data.Dataset.from_tensors((X, np.ones((2, 3), np.float32))).repeat()
        x, labels = v1.data.make_one_shot_iterator(dataset).get_next()
        with tf.control_dependencies([v1.assert_non_negative(labels)]):
            weights = v1.get_variable("w", initializer=random(4, 3))
            logits = tf.matmul(x, weights) + v1.get_variable("b", initializer=random(3), use_resource=True)
        prediction = tf.nn.softmax(logits, name="prediction")
        loss = tf.reduce_sum(tf.square(logits - labels), name="loss")
        v1.summary.scalar("summary", loss)
        step = v1.train.AdamOptimizer(0.1).minimize(loss)
        session.run(v1.global_variables_initializer())
        session.run(step)
        v1.train.Saver().save(session, str(tmp_path / "model"))
        expected = session.run(prediction, {x: X})
    return write_graph(graph, tmp_path), tmp_path / "model", expected


@pytest.mark.parametrize("file", ["model.pb", "model.meta"])
def test_a_checkpoint_freezes_a_training_graph(trained, file):
    path, prefix, expected = trained
    selection = Selection(inputs=[named("IteratorGetNext")], outputs=["prediction"], checkpoint=prefix)
    convert_path(path.with_name(file), selection).check({"IteratorGetNext": X}, {"prediction": expected})


def test_training_leftovers_are_not_default_outputs(trained):
    path, prefix, _ = trained
    source = read(path, inputs=[named("IteratorGetNext"), named("IteratorGetNext:1")], checkpoint=prefix)
    assert interface(source)[0][2] == ("prediction", "loss")
    assert {file.name for file in source.files} == {"model.pb", "model.index", "model.data-00000-of-00001"}


def test_an_unfrozen_graph_says_what_it_lacks(trained):
    path, prefix, _ = trained
    cut = {"inputs": [named("IteratorGetNext")], "outputs": ["prediction"]}
    assert "--checkpoint PREFIX" in refusal(path, **cut)
    assert f"--checkpoint {prefix}" in refusal(path, checkpoint=prefix.parent, **cut)
    assert "--input-tensor IteratorGetNext=" in refusal(path, outputs=["prediction"], checkpoint=prefix)
    assert "holds no graph" in refusal(prefix)


def test_a_queue_vanishes_above_a_cut():
    with old_graph() as graph:
        batch = v1.train.batch([tf.random.uniform([4])], 2, name="batch")
        tf.tanh(batch, "y")
    assert_runs_like_session(graph, ["y"], {"batch": X}, inputs=[named("batch", 2, 4)])


def saved_pair(folder, saver):
    with old_graph() as graph, v1.Session() as session:
        a, b = (v1.get_variable(name, initializer=value) for name, value in (("a", X), ("b", X * 3)))
        tf.identity(v1.placeholder(tf.float32, [2, 4], "x") * a - b, "y")
        session.run(v1.global_variables_initializer())
        without_saver = graph.as_graph_def()
        saver(a, b).save(session, str(folder / "model"))
    return graph.as_graph_def(), without_saver, Selection(outputs=["y"], checkpoint=folder / "model")


def test_keys_follow_the_saver_and_not_the_names(tmp_path):
    graph_def, _, selection = saved_pair(tmp_path, lambda a, b: v1.train.Saver({"b": a, "a": b}))
    convert_graph(graph_def, selection).check({"x": X}, {"y": X * X - X * 3})


def test_a_graph_without_a_saver_uses_the_default_keys(tmp_path):
    _, graph_def, selection = saved_pair(tmp_path, lambda a, b: v1.train.Saver())
    convert_graph(graph_def, selection).check({"x": X}, {"y": X * X - X * 3})


def test_a_checkpoint_of_another_model_is_refused(tmp_path):
    graph_def, _, selection = saved_pair(tmp_path, lambda a, b: v1.train.Saver())
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "model"), tensor_names=["a", "b"], shape_and_slices=["", ""], tensors=[X, X.T]
    )
    assert "float32[4,2]" in refusal(write_graph(graph_def, tmp_path), **selection._asdict())


def test_updates_of_a_reference_variable_run_in_control_order(tmp_path):
    with old_graph() as graph, v1.Session() as session:
        total = v1.get_variable("total", initializer=X)
        y = total * 2  # in the file before the update, but made to run after it
        update = v1.assign_add(total, v1.placeholder(tf.float32, [2, 4], "x"))
        y.op._add_control_input(update.op)
        session.run(total.initializer)
        v1.train.Saver().save(session, str(tmp_path / "model"))
    source = read(write_graph(graph, tmp_path), outputs=[y.name], checkpoint=tmp_path / "model")
    assert op_names(source) == ["VarHandleOp", "AssignAddVariableOp", "ReadVariableOp", "Mul"]


@pytest.mark.parametrize("has_init_op", [False, True])
def test_tables_of_a_bare_graph_are_initialized(tmp_path, has_init_op):
    with old_graph() as graph:
        words = v1.placeholder(tf.string, [2], "words")
        for name in ("used", "unused"):
            contents = tf.lookup.KeyValueTensorInitializer([name], tf.constant([7], tf.int64))
            tf.identity(v1.lookup.StaticHashTable(contents, -1).lookup(words), name)
        if has_init_op:
            v1.tables_initializer()
    initializer = read(write_graph(graph, tmp_path), outputs=["used"]).module.functions[INIT_SIGNATURE]
    [fill] = [op for op in initializer.body.ops() if op.name == "tf.LookupTableImportV2"]
    assert fill.operands[1].array().tolist() == [b"used"]
