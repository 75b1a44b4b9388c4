"""`tflc inspect`, against figures worked out by hand."""

import json

import numpy as np
import pytest
import tensorflow as tf
import tflc
from command import run
from oracle import random, trace

IMAGE = random(1, 8, 8, 3)


def classifier(x):
    x = tf.nn.relu(tf.nn.conv2d(x, random(3, 3, 3, 4), 2, "SAME", name="conv"))
    return tf.nn.softmax(tf.matmul(tf.reshape(x, [-1, 64]), random(64, 10)), name="scores")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def graph(function, *inputs, unknown=(0,)):
    with open("model.pb", "wb") as file:
        file.write(trace(function, inputs, unknown)[0].SerializeToString())
    return "model.pb"


def test_a_graph_is_described_with_what_it_converts_to(tmp_path):
    found = tflc.inspect(graph(classifier, IMAGE))
    [signature] = found.signatures
    assert {key: str(type) for key, type in signature.inputs.items()} == {"x0": "float32[?,8,8,3]"}
    assert signature.origins == {"y0": ("softmax", "scores")}
    assert signature.multiply_adds == 4 * 4 * 4 * 27 + 64 * 10
    assert signature.peak_bytes >= 4 * (8 * 8 * 3 + 4 * 4 * 4)
    assert (found.source.format, found.source.op_counts["tf.Conv2D"]) == ("GraphDef", 1)
    assert found.source.weight_bytes == 4 * (108 + 640 + 2)
    assert list(tmp_path.iterdir()) == [tmp_path / "model.pb"]
    converted = tflc.convert("model.pb", "model.tflite")
    assert (found.converted.size, found.converted.op_counts) == (converted.size, converted.op_counts)
    assert found.runtime_version.encode() in converted.output.read_bytes()


@pytest.mark.parametrize(("name", "format"), [("model.tflite", "TFLite"), ("model.mlir", "MLIR")])
def test_every_format_gives_the_same_figures(name, format):
    expected = tflc.inspect(graph(classifier, IMAGE))
    tflc.convert("model.pb", name)
    found = tflc.inspect(name)
    assert (found.source.format, found.source.op_counts) == (format, expected.converted.op_counts)
    assert found.source.weight_bytes == expected.converted.weight_bytes
    assert found.signatures[0][-2:] == expected.signatures[0][-2:]
    assert found.runtime_version == expected.runtime_version
    assert found.signatures[0].origins == {"y0": ("softmax", "scores")}


@pytest.mark.parametrize(
    "entry", [b'{"serving_default":{"y0":"scores"}}', b'{"serving_default":["y0"]}', b"[]", b"\xff"]
)
def test_an_outputs_node_outlasts_a_rewrite_and_a_strange_entry_is_passed_over(entry):
    file = tflc.convert(graph(classifier, IMAGE), "model.tflite").output
    content, ours = file.read_bytes(), b'{"serving_default":{"y0":"scores"}}'
    assert ours in content
    file.write_bytes(content.replace(ours, entry.ljust(len(ours))))
    tflc.convert(file, "again.tflite")
    assert tflc.inspect("again.tflite").signatures[0].origins["y0"].node == ("scores" if entry == ours else "y0")


@pytest.mark.parametrize(
    ("function", "inputs", "count"),
    [
        (lambda x: tf.nn.depthwise_conv2d(x, random(3, 3, 3, 2), [1] * 4, "VALID"), [IMAGE], 6 * 6 * 6 * 9),
        (lambda x: tf.nn.conv2d_transpose(x, random(3, 3, 5, 3), [1, 16, 16, 5], 2), [IMAGE], 8 * 8 * 3 * 9 * 5),
        (lambda x, y: tf.matmul(x, y, transpose_a=True), [random(1, 7, 4), random(1, 7, 5)], 4 * 5 * 7),
        (lambda x: tf.matmul(tf.reshape(x, [-1, 3]), random(3, 2)), [IMAGE], 64 * 3 * 2),  # 64 rows for each ?
    ],
)
def test_multiply_adds(function, inputs, count):
    assert tflc.inspect(graph(function, *inputs)).signatures[0].multiply_adds == count


def test_weights_count_once_and_as_they_are_stored():
    weights = random(64, 64)
    graph(lambda x: tf.matmul(tf.tanh(tf.matmul(x, weights)), weights), random(1, 64))
    for mode, width in ((None, 4), ("float16", 2), ("dynamic", 1)):
        tflc.convert("model.pb", "model.tflite", quantize=mode)
        assert tflc.inspect("model.tflite").source.weight_bytes == width * weights.size


def test_ops_that_will_not_convert_are_a_finding():
    graph(lambda x: tf.tanh(tf.strings.to_number(tf.strings.lower(x, name="lower"))), np.array([b"1"], object))
    result = run("inspect", "model.pb", "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["converted"]) == (0, None)
    assert {"op": "StringLower", "node": "lower", "reason": None} in found["unconvertible"]
    assert found["signatures"][0]["inputs"] == {"x0": {"dtype": "string", "shape": [None]}}
    assert "StringLower at 'lower'" in run("inspect", "model.pb").stdout


def test_a_graph_that_lacks_a_shape_still_shows_its_ends(tmp_path):
    with tf.Graph().as_default() as bare:
        tf.tanh(tf.compat.v1.placeholder(tf.float32, name="samples"), name="squashed")
    (tmp_path / "bare.pb").write_bytes(bare.as_graph_def().SerializeToString())
    found = tflc.inspect("bare.pb")
    assert (list(found.signatures[0].inputs), list(found.signatures[0].outputs)) == (["samples"], ["squashed"])
    assert "--input-tensor samples=" in found.problem
    assert tflc.inspect("bare.pb", input_tensor=["samples=4"]).problem is None


def test_every_op_is_listed_with_its_source_node_loops_included():
    def looped(x):
        return tf.while_loop(lambda y: tf.reduce_sum(y) < 9, lambda y: [tf.exp(y, name="grow")], [x], name="loop")

    lines = run("inspect", graph(looped, random(1, 3)), "-v").stdout.splitlines()
    assert any(line.startswith("graph loop") and line.endswith("body") for line in lines)
    assert any(line.split()[1:2] == ["exp"] and "grow" in line for line in lines)


def test_bad_files_and_flags_are_errors(tmp_path):
    model = tmp_path / graph(classifier, IMAGE)
    content = model.read_bytes()
    assert run("inspect", model, "--report", model).exit_code == 2 and model.read_bytes() == content
    assert run("inspect", model, "--output-tensor", "nope").exit_code == 1
    for name in ("cut.pb", "cut.tflite", "cut.mlir"):
        (tmp_path / name).write_bytes(content[:50])
        result = run("inspect", name, "--report", "page.html")
        assert result.exit_code == 1 and result.stderr.startswith("error: ") and "internal" not in result.stderr
    assert not (tmp_path / "page.html").exists()
