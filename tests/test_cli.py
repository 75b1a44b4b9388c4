"""The command, as a user meets it."""

import os
import pty
import subprocess
import sys

import pytest
import tensorflow as tf
from command import COMMAND, run
from oracle import Converted, random, trace
from tflc.passes.registry import PASSES
from tflc.report.terminal import printable

X = random(2, 4)
WEIGHTS = random(4, 3)


def save(path, function, inputs=(X,)):
    path.write_bytes(trace(function, inputs, unknown=[0])[0].SerializeToString())
    return path


@pytest.fixture
def model(tmp_path):
    return save(tmp_path / "model.pb", lambda x: tf.nn.relu(tf.matmul(x, WEIGHTS, name="product"), name="relu"))


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out.tflite"


def test_a_conversion_reports_on_standard_error_alone(model, output):
    result = run("convert", model, "-o", output)
    assert (result.exit_code, result.stdout) == (0, "")
    for words in ("x0", "float32[?,4]", "float32[?,3]", "1 fully_connected", "out.tflite"):
        assert words in result.stderr
    assert "\x1b" not in result.stderr
    Converted(output.read_bytes()).check({"x0": X}, {"y0": (X @ WEIGHTS).clip(0)})


@pytest.mark.parametrize("shape", ["5,3", " [5, 3] ", "(5,3,)", "?,3", "None,3", "-1,3"])
def test_shapes_as_people_type_them(model, output, shape):
    assert run("convert", model, "-o", output, "--input-tensor", f"product={shape}").exit_code == 0
    Converted(output.read_bytes()).check({"product": random(5, 3)}, {"y0": random(5, 3).clip(0)})


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--input-tensor", "x0=1x4"], "NAME=1,224,224,3"),
        (["--input-tensor", "x0=1,9999999999"], "cannot store"),
        (["--passes", "legalise"], "did you mean legalize"),
        (["--passes", "quantize{mode=float16"], "cannot read the pipeline"),
        (["--passes", "quantize{bits=3}"], "its options are mode"),
        (["--passes", "quantize{min-elements=many}"], "a whole number"),
        (["--passes", "legalize", "--quantize", "dynamic"], "needs the pass quantize"),
        (["--passes", "legalize,quantize{mode=float16}", "--quantize", "dynamic"], "contradicts"),
        (["--passes", "legalize", "--print-after", "cse"], "not in the pipeline"),
        (["--skip-pass", "nothing"], "no pass 'nothing'"),
        (["-o", "model.onnx"], "must end in .tflite"),
    ],
)
def test_usage_errors(model, output, flags, words):
    result = run("convert", model, "-o", output, *flags)
    assert result.exit_code == 2
    assert words in result.stderr
    assert not output.exists()


def test_a_refusal_names_every_op_and_keeps_the_previous_output(tmp_path, output):
    def function(x):
        text = tf.strings.as_string(tf.math.igamma(x, x, name="first"), name="second")
        return tf.strings.to_number(text, name="third") + 1

    output.write_bytes(b"previous")
    result = run("convert", save(tmp_path / "model.pb", function), "-o", output)
    assert result.exit_code == 1
    for words in ("Igamma", "first", "AsString", "second", "StringToNumber", "third"):
        assert words in result.stderr
    assert "AddV2" not in result.stderr
    assert output.read_bytes() == b"previous"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.pb", "out.tflite"]


def test_a_shape_that_does_not_fit_names_the_node(model, output):
    result = run("convert", model, "-o", output, "--input-tensor", "x0=2,5")
    assert result.exit_code == 1
    assert "product" in result.stderr


def test_a_pipeline_that_leaves_tf_ops_writes_mlir_but_no_flatbuffer(model, output):
    assert "legalize" in run("convert", model, "-o", output, "--skip-pass", "legalize").stderr
    assert not output.exists()
    text = output.with_suffix(".MLIR")
    assert run("convert", model, "-o", text, "--passes", " infer-shapes , DCE,").exit_code == 0
    assert "tf.MatMul" in text.read_text()


def test_skipping_printing_and_timing(model, output):
    flags = ["--skip-pass", "fuse-activations", "--print-after", "legalize", "--timing"]
    result = run("convert", model, "-o", output, *flags)
    assert "tfl.batch_matmul" in result.stderr
    assert "ms" in next(line for line in result.stderr.splitlines() if line.endswith("fold-transposes"))
    assert Converted(output.read_bytes()).ops["RELU"] == 1


def test_an_output_in_a_missing_folder(model, tmp_path):
    result = run("convert", model, "-o", tmp_path / "missing" / "out.tflite")
    assert result.exit_code == 1
    assert "create it first" in result.stderr


def test_a_fault_of_ours_is_one_line_that_names_the_pass(model, output, monkeypatch):
    monkeypatch.setitem(PASSES, "cse", PASSES["cse"]._replace(run=lambda module: 1 / 0))
    result = run("convert", model, "-o", output)
    assert result.exit_code == 1
    assert "in cse: ZeroDivisionError" in result.stderr.splitlines()[-1]
    assert "TFLC_TRACEBACK" in result.stderr


def test_passes_lists_every_pass_and_option():
    listing = run("passes").stdout
    assert all(name in listing for pass_ in PASSES.values() for name in (pass_.name, *pass_.options))
    assert "Default pipeline" in listing


def test_control_characters_stay_text():
    assert printable("a\x1b[2Jb\n\u202eé") == "a\\x1b[2Jb\\n\\u202eé"


def test_every_run_gives_the_same_bytes_without_importing_tensorflow(model, output):
    contents = []
    for seed in ("1", "2"):
        command = [sys.executable, "-X", "importtime", *COMMAND[1:], "convert", model, "-o", output]
        done = subprocess.run(command, env={**os.environ, "PYTHONHASHSEED": seed}, capture_output=True, text=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "numpy" in imported
        assert not imported & {"tensorflow", "rich", "ai_edge_litert"}
        contents.append(output.read_bytes())
    assert contents[0] == contents[1]


def test_a_terminal_gets_progress_and_colour(model, output):
    script = "from tflc.report import terminal; terminal._PROGRESS_DELAY = 0; " + COMMAND[2]
    reader, writer = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen([*COMMAND[:2], script, "convert", model, "-o", output], stderr=writer, env=environment):
        shown = b""
        while b"wrote" not in shown and b"error" not in shown.lower():
            shown += os.read(reader, 4096)
    os.close(writer)
    os.close(reader)
    assert b"write" in shown
    assert b"\x1b[32m" in shown
