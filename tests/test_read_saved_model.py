"""SavedModels: signatures, variables, cuts inside functions, initializers and assets."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from graphs import interface, named, old_graph, op_names, read, refusal, save_module, save_session, v1
from oracle import convert_path, random
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tflc.converter.formats.tensorflow import Selection
from tflc.converter.formats.tensorflow.initializer import INIT_SIGNATURE

X, W = random(2, 4), random(4, 4)
SPEC = tf.TensorSpec([None, 4], name="x")


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    module = tf.Module()
    module.second, module.first = tf.Variable(W * 2, name="w"), tf.Variable(W, name="w")

    @tf.function
    def block(x):
        return tf.nn.relu(tf.matmul(x, module.first), "hidden")

    @tf.function(input_signature=[SPEC])
    def predict(x):
        tf.debugging.Assert(tf.reduce_all(x < 100), [x])
        with tf.name_scope("block"):
            hidden = block(x)
        return {"y": tf.matmul(hidden, module.second, name="head"), "hidden_sum": tf.reduce_sum(hidden)}

    embed = tf.function(lambda x: {"e": block(x)}, input_signature=[SPEC])
    signatures = {"embed": embed, "serve": predict, "serving_default": predict}
    return save_module(tmp_path_factory.mktemp("layers"), module, signatures)


HIDDEN = np.maximum(X @ W, 0)


def test_each_distinct_signature_is_read_and_the_default_is_first(layers):
    assert interface(read(layers)) == [("serving_default", ("x",), ("hidden_sum", "y")), ("embed", ("x",), ("e",))]
    assert [key for key, _, _ in interface(read(layers, signatures=["serve"]))] == ["serve"]
    assert "'embed', 'serve', 'serving_default'" in refusal(layers, signatures=["predict"])


def test_variables_that_share_a_name_keep_their_own_values(layers):
    converted = convert_path(layers / "saved_model.pb")
    converted.check({"x": X}, {"y": HIDDEN @ (W * 2), "hidden_sum": HIDDEN.sum()})
    converted.check({"x": X}, {"e": HIDDEN}, "embed")


def test_only_what_is_needed_is_read(layers):
    source = read(layers, signatures=["embed"])
    assert len(source.module.variables) == 1
    assert not any("save" in name or "restore" in name for name in source.module.functions)


def test_a_key_sets_a_shape_in_every_signature(layers):
    functions = read(layers, inputs=[named("x", 7, 4)]).module.entry_points
    assert [function.body.arguments[0].shape for function in functions] == [(7, 4), (7, 4)]


@pytest.mark.parametrize("name", ["hidden", "block/StatefulPartitionedCall/hidden", "block/StatefulPartitionedCall:0"])
def test_a_tensor_inside_a_function_can_be_an_input_or_an_output(layers, name):
    convert_path(layers, Selection(outputs=[name])).check({"x": X}, {name: HIDDEN})
    # The assertion on x is a side effect of the signature, but lies above the cut.
    convert_path(layers, Selection(inputs=[named(name)], outputs=["y"])).check({name: X}, {"y": X @ (W * 2)})


def test_an_inner_name_that_is_missing_or_ambiguous_is_explained(layers):
    assert "'head'" in refusal(layers, outputs=["heads"])
    assert "use one in full" in refusal(layers, outputs=["Identity"])


def test_inputs_and_outputs_keep_the_order_of_the_function(tmp_path):
    specs = [tf.TensorSpec([2], name=name) for name in ("z", "a", "m")]
    function = tf.function(lambda z, a, m: [z + a * index - m for index in range(12)], input_signature=specs)
    [(_, inputs, outputs)] = interface(read(save_module(tmp_path, tf.Module(), function)))
    assert (inputs, outputs) == (("z", "a", "m"), tuple(f"output_{index}" for index in range(12)))


def test_a_function_counts_within_each_named_output(tmp_path):
    function = tf.function(lambda x: tf.math.top_k(x, 2).indices + 1, input_signature=[SPEC])
    ops = {op.name: op for op in read(save_module(tmp_path, tf.Module(), function)).module.walk()}
    assert ops["tf.AddV2"].operands[0] is ops["tf.TopKV2"].results[1]


def test_a_write_that_no_result_needs_is_kept(tmp_path):
    module = tf.Module()
    module.calls = tf.Variable(0)

    @tf.function(input_signature=[SPEC])
    def count(x):
        module.calls.assign_add(1)
        return x

    assert "AssignAddVariableOp" in op_names(read(save_module(tmp_path, module, count)))


def test_a_cut_keeps_the_update_of_a_variable_that_is_read_below_it(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(0.0)

    @tf.function(input_signature=[SPEC])
    def accumulate(x):
        module.total.assign_add(tf.reduce_sum(x))
        return tf.tanh(x, "hidden") * module.total

    source = read(save_module(tmp_path, module, accumulate), inputs=[named("hidden")])
    assert interface(source)[0][1] == ("hidden", "x")
    assert "AssignAddVariableOp" in op_names(source)


def test_a_model_without_signatures_says_so(tmp_path):
    assert "no signatures" in refusal(save_module(tmp_path, tf.Module(), {}))


def test_missing_variables_are_named(layers, tmp_path):
    shutil.copy(layers / "saved_model.pb", tmp_path)
    assert "variables.index" in refusal(tmp_path)


def test_a_model_without_variables_needs_no_checkpoint(tmp_path):
    save_module(tmp_path, tf.Module(), tf.function(lambda x: -x, input_signature=[SPEC]))
    shutil.rmtree(tmp_path / "variables")
    assert "Neg" in op_names(read(tmp_path))


def test_partitioned_variables_of_tf1(tmp_path):
    def part_of_w(shape, dtype, partition_info):
        return tf.slice(W, partition_info.var_offset, shape)

    with old_graph(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [2, 4])
        weights = v1.get_variable("w", W.shape, initializer=part_of_w, partitioner=v1.fixed_size_partitioner(3, axis=1))
        session.run(v1.global_variables_initializer())
        save_session(tmp_path / "m", session, {"in": x}, {"out": tf.matmul(x, weights)})
    convert_path(tmp_path / "m").check({"in": X}, {"out": X @ W})


def test_tags_choose_a_graph(tmp_path):
    builder = v1.saved_model.Builder(str(tmp_path / "m"))
    for tags in (["train"], ["serve"], ["serve", "gpu"]):
        with old_graph(), v1.Session() as session:
            x = v1.placeholder(tf.float32, [2])
            signatures = {"_".join(tags): v1.saved_model.predict_signature_def({"x": x}, {"y": -x})}
            if tags == ["train"]:
                builder.add_meta_graph_and_variables(session, tags, signatures)
            else:
                builder.add_meta_graph(tags, signatures)
    builder.save(as_text=True)
    assert interface(read(tmp_path / "m"))[0][0] == "serve"
    assert interface(read(tmp_path / "m", tags=["gpu", "serve"]))[0][0] == "serve_gpu"
    assert "'train', 'serve', 'serve,gpu'" in refusal(tmp_path / "m", tags=["tpu"])


def test_a_placeholder_outside_the_signature_is_named(tmp_path):
    with old_graph(), v1.Session() as session:
        x, keep = v1.placeholder(tf.float32, [2]), v1.placeholder(tf.float32, [], "keep_prob")
        save_session(tmp_path / "m", session, {"x": x}, {"y": x * keep})
    assert "--input-tensor keep_prob=" in refusal(tmp_path / "m")
    assert interface(read(tmp_path / "m", inputs=[named("keep_prob")]))[0][1] == ("keep_prob", "x")


def test_the_main_op_initializes_a_local_variable(tmp_path):
    with old_graph(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [2, 4])
        y = x * v1.get_local_variable("scale", initializer=X)
        save_session(tmp_path / "bare", session, {"x": x}, {"y": y})
        save_session(tmp_path / "m", session, {"x": x}, {"y": y}, main_op=v1.local_variables_initializer())
    assert "variable 'scale'" in refusal(tmp_path / "bare")
    initializer = read(tmp_path / "m").module.functions[INIT_SIGNATURE]
    assert "tf.AssignVariableOp" in [op.name for op in initializer.body.ops()]


def vocabulary(folder):
    (folder / "words.txt").write_text("a\nb\n")
    return tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1)


def with_vocabulary(folder, version):
    if version == 2:
        module = tf.Module()
        module.table = tf.lookup.StaticHashTable(vocabulary(folder), -1)
        lookup = tf.function(module.table.lookup, autograph=False).get_concrete_function(tf.TensorSpec([2], tf.string))
        return save_module(folder / "m", module, lookup)
    with old_graph(), v1.Session() as session:
        words = v1.placeholder(tf.string, [2])
        ids = v1.lookup.StaticHashTable(vocabulary(folder), -1).lookup(words)
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        options = {"main_op": v1.tables_initializer(), "assets_collection": assets}
        return save_session(folder / "m", session, {"words": words}, {"ids": ids}, **options)


@pytest.mark.parametrize("version", [1, 2])
def test_an_asset_is_a_constant_path_in_the_model(tmp_path, version):
    model = with_vocabulary(tmp_path, version)
    source = read(model)
    asset = model.resolve() / "assets" / "words.txt"
    [fill] = [op for op in source.module.walk() if op.name == "tf.InitializeTableFromTextFileV2"]
    assert fill.operands[1].array().item() == b"assets/words.txt"
    assert asset in source.files


@pytest.mark.parametrize("name", ["../../words.txt", "{folder}/words.txt", "link.txt"])
def test_an_asset_outside_the_model_is_refused(tmp_path, name):
    model = with_vocabulary(tmp_path, 2)
    (model / "assets" / "link.txt").symlink_to(tmp_path / "words.txt")
    saved = SavedModel.FromString((model / "saved_model.pb").read_bytes())
    saved.meta_graphs[0].asset_file_def[0].filename = name.format(folder=tmp_path)
    (model / "saved_model.pb").write_bytes(saved.SerializeToString())
    assert "outside its folder" in refusal(model)


def test_a_download_cache_of_links_reads(layers, tmp_path):
    for model in (layers, with_vocabulary(tmp_path, 2)):
        blobs, snapshot = tmp_path / model.name / "blobs", tmp_path / f"{model.name} snapshot"
        files = [file for file in model.rglob("*") if file.is_file()]
        blobs.mkdir(parents=True)
        for index, file in enumerate(files):
            link = snapshot / file.relative_to(model)
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(shutil.copy(file, blobs / str(index)))
        assert op_names(read(snapshot)) == op_names(read(model))


def test_a_table_saved_in_the_checkpoint_is_filled_by_the_initializer(tmp_path):
    module = tf.Module()
    module.table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    module.table.insert(["a"], tf.constant([5], tf.int64))
    lookup = tf.function(lambda words: module.table.lookup(words), input_signature=[tf.TensorSpec([2], tf.string)])
    source = read(save_module(tmp_path, module, lookup))
    [fill] = [op for op in source.module.walk() if op.name == "tf.LookupTableImportV2"]
    assert [operand.array().tolist() for operand in fill.operands[1:]] == [[b"a"], [5]]
