"""The report on what cannot be converted, the cuts that it suggests, and constants that TensorFlow computes."""

import shlex
import sys

import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner
from graphs import named, save_module, write_graph
from oracle import Converted, assert_converts, convert_function, convert_path, random
from tflc.cli import main
from tflc.converter.errors import ModelError
from tflc.converter.formats.tensorflow import Selection

WEIGHTS = random(8, 3)


def report(model, **selection):
    with pytest.raises(ModelError) as caught:
        convert_path(model, Selection(**selection))
    return str(caught.value)


def follow(text, model, folder):
    """Convert with the flags that a report suggests."""
    [flags] = [shlex.split(line) for line in text.splitlines() if line.startswith("  --")]
    result = CliRunner().invoke(main, ["convert", str(model), "-o", str(folder / "cut.tflite"), *flags])
    assert result.exit_code == 0, result.output
    return flags, Converted((folder / "cut.tflite").read_bytes())


def network(ids):
    return tf.nn.softmax(tf.gather(WEIGHTS, ids) * 2 + 1, name="scores")


def classify(text):
    with tf.name_scope("text"):
        lowered = tf.strings.lower(tf.strings.lower(text, name="lower"), name="again")
        ids = tf.strings.to_hash_bucket_fast(lowered, 8, name="hash")
    return network(ids)


def save(folder, function, **options):
    traced = tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec([None], tf.string, "words"))
    tf.saved_model.save(tf.Module(), str(folder), traced, tf.saved_model.SaveOptions(**options))
    return folder


def test_ops_before_the_network(tmp_path):
    model = save(tmp_path / "m", lambda text: {"y": classify(text)})
    text = report(model)
    assert text.startswith("3 ops cannot be converted:\n  StringLower (2 nodes), first at 'text/lower': no TFLite")
    assert "StringToHashBucketFast at 'text/hash'" in text
    assert "--allow-flex" in text
    assert "'text/hash=?'" in text
    flags, converted = follow(text, model, tmp_path)
    assert flags == ["--input-tensor", "text/hash=?", "--output-tensor", "y"]
    converted.check({"text/hash": np.array([7, 0])}, {"y": network([7, 0])})


def test_ops_on_both_sides(tmp_path):
    model = save(tmp_path / "m", lambda text: {"y": tf.strings.upper(tf.as_string(classify(text)))})
    _, converted = follow(report(model), model, tmp_path)
    converted.check({"text/hash": np.array([7, 0])}, {"scores": network([7, 0])})


def test_ops_in_a_loop_and_several_signatures(tmp_path):
    def hashed(text):
        ids = tf.map_fn(lambda word: tf.strings.to_hash_bucket_fast(word, 8), text, fn_output_signature=tf.int64)
        return {"y": network(ids)}

    signatures = {
        "a": tf.function(lambda x: {"y": x + 1}).get_concrete_function(tf.TensorSpec([2])),
        "b": tf.function(hashed).get_concrete_function(tf.TensorSpec([None], tf.string)),
    }
    model = save_module(tmp_path / "m", tf.Module(), signatures)
    text = report(model)
    assert "convert as they are: --signature a\n" in text
    flags, converted = follow(text, model, tmp_path)
    assert flags[:2] == ["--signature", "b"]
    converted.check({flags[3].removesuffix("=?"): np.array([7, 0])}, {"y": network([7, 0])}, "b")


def test_a_graph_def_keeps_the_shapes_that_were_given(tmp_path):
    with tf.Graph().as_default() as graph:
        scores = classify(tf.compat.v1.placeholder(tf.string, [None], "words"))
        tf.add(scores, tf.compat.v1.placeholder(tf.float32, None, "bias"), "y")
    model = write_graph(graph, tmp_path)
    flags, _ = follow(report(model, inputs=[named("words", 5), named("bias", 3)]), model, tmp_path)
    assert flags[1::2] == ["bias=3", "text/hash=5", "y"]


def test_the_python_line(tmp_path):
    line = classify.__code__.co_firstlineno + 3
    assert f"at 'text/hash' ({__file__}:{line}):" in report(save(tmp_path, classify, save_debug_info=True))


def test_shapes_that_do_not_fit_are_told_apart(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.matmul(tf.compat.v1.placeholder(tf.float32, [None, None], "x"), WEIGHTS, name="y")
    text = report(write_graph(graph, tmp_path), inputs=[named("x", 1, 5)])
    assert "The shapes in --input-tensor x=1,5 do not fit" in text
    assert "--allow-flex" not in text


def test_an_attribute_that_is_the_trouble_is_named():
    with pytest.raises(ModelError, match=r"GatherV2 at .*: its axis must be constant"):
        convert_function(lambda x, axis: tf.gather(x, 0, axis=axis), WEIGHTS, np.int32(1))


def constants(x):
    ids = tf.strings.to_hash_bucket_fast(tf.strings.split(tf.strings.lower("A b c")), 100)
    return x @ tf.linalg.svd(tf.constant(WEIGHTS), compute_uv=False)[:, None] + tf.cast(ids, tf.float32)


def test_tensorflow_computes_constants(capfd):
    assert assert_converts(constants, WEIGHTS).ops.total() <= 2
    assert "tensorflow" not in capfd.readouterr().err.lower().replace("tensorflow lite", "")


def test_tensorflow_also_computes_what_leads_to_such_an_op():
    def function(x):
        pooled = tf.nn.avg_pool2d(tf.constant(random(1, 6, 6, 1)), 2, 2, "VALID")
        return x + tf.linalg.svd(pooled[0, :, :, 0], compute_uv=False)

    assert assert_converts(function, WEIGHTS).ops == {"ADD": 1}


def test_a_kernel_that_gives_too_much_or_dies_is_a_refusal(tmp_path, monkeypatch):
    with tf.Graph().as_default() as graph:
        tf.raw_ops.HistogramFixedWidth(values=[1.0], value_range=[0.0, 2.0], nbins=2**30, name="y")
        tf.linalg.svd(tf.constant(WEIGHTS), name="z")
    model = write_graph(graph, tmp_path)
    assert "past the limit for a folded constant" in report(model, outputs=["y"])
    monkeypatch.setattr("tflc.passes.legalize.evaluation.MAX_SECONDS", 0)
    assert "TensorFlow does not finish" in report(model, outputs=["z"])


def test_without_tensorflow_the_report_says_how_to_install_it(tmp_path, monkeypatch):
    with tf.Graph().as_default() as graph:
        constants(tf.compat.v1.placeholder(tf.float32, [8, 3], "x"))
    model = write_graph(graph, tmp_path)
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert "pip install 'tflc[tensorflow]'" in report(model)


@pytest.mark.parametrize(
    ("op", "reach"),
    [
        ("ReadFile", lambda path: tf.strings.length(tf.io.read_file(path))),
        ("MatchingFiles", lambda path: tf.size(tf.io.matching_files(path))),
        ("PyFuncStateless", lambda path: tf.numpy_function(np.int32, [1], tf.int32, stateful=False)),
        ("DebugIdentity", lambda path: tf.raw_ops.DebugIdentity(input=1, debug_urls=[f"file://{path}.dump"])),
    ],
)
def test_no_kernel_reaches_outside(tmp_path, op, reach):
    (tmp_path / "private").write_text("text")
    with pytest.raises(ModelError, match=op):
        convert_function(lambda x: x + reach(str(tmp_path / "private")), np.int32([1]))
    assert [file.name for file in tmp_path.iterdir()] == ["private"]


def test_too_many_partitions_are_refused():
    with pytest.raises(ModelError, match="past the limit of 4,096"):
        convert_function(lambda x, ids: tf.dynamic_partition(x, ids, 5000)[0], np.float32([1, 2]), np.int32([0, 1]))


def test_micro_refuses_to_move_strings():
    with pytest.raises(ModelError, match="string"):
        convert_function(lambda x: x[::-1], np.array([b"a", b"b"], object), target="micro")
