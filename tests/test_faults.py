"""Wrong files, odd names and a world that fails, as each command meets them."""

import gzip
import io
import json
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import time
import zipfile
from pathlib import Path
from random import Random

import numpy as np
import pytest
import tflc
from command import COMMAND, DIGITS, run
from fuzzing.mutations import of_bytes
from fuzzing.trials import outcome
from tflc.converter.runtime.array_files import stored_arrays
from tflc.schemas.tensorflow import message_class

POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
OLD = b"the previous output"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out.tflite").write_bytes(OLD)


def assert_refused(*arguments, words):
    result = run(*arguments)
    assert result.exit_code == 1, result.output
    assert re.fullmatch(r"(same as .*\n)?error: .*; .*\n", result.stderr), result.stderr
    assert all(word in result.stderr for word in words), result.stderr
    assert_untouched()


def assert_untouched():
    assert Path("out.tflite").read_bytes() == OLD and not list(Path().glob(".*"))


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, "")
    return content.getvalue()


WRONG_FILES = [
    ("saved_model.pb", b"", "is empty"),
    ("model.tflite", b"", "is empty"),
    *[(f"model.{suffix}", POINTER, "git lfs pull") for suffix in ("pb", "tflite", "h5", "keras", "mlir", "meta")],
    *[(f"model.{suffix}", b"\n<!doctype html>", "web page") for suffix in ("pb", "tflite", "mlir")],
    ("model.tflite", bytes(4096), "unfinished download"),
    ("model.pb", bytes(range(256)), "not a SavedModel or a GraphDef"),
    ("model.pb", b"just some words", "not a SavedModel or a GraphDef"),
    ("model.pbtxt", b'node { name: "x" op: ', "cannot be parsed"),
    ("model.pbtxt", "node {}".encode("utf-16"), "UTF-8"),
    ("model.pbtxt", b"// text\nmodule {\n}", ".mlir"),
    ("saved_model.cpb", b"\x83\xaf", "chunked"),
    ("fingerprint.pb", (DIGITS / "fingerprint.pb").read_bytes(), "its folder"),
    ("model.onnx", b"\x08\x07\x12\x07pytorch", "ONNX"),
    ("model.pt", zipped("model/data.pkl"), "PyTorch"),
    ("model.pkl", pickle.dumps({}), "pickle"),
    ("model.safetensors", b'\x40\0\0\0\0\0\0\0{"w":', "safetensors"),
    ("model.gguf", b"GGUF\3\0\0\0", "GGUF"),
    ("model.json", b'{\n "format": "graph-model"}', "TensorFlow.js"),
    ("model.npz", zipped("w.npy"), "NumPy"),
    ("model.zip", zipped("saved_model.pb"), "archive"),
    ("model.tflite", zipped("model.tflite"), "archive"),
    ("model.tgz", gzip.compress(b"", mtime=0), "archive"),
    ("model.tar", tarfile.TarInfo("saved_model.pb").tobuf(), "archive"),
    ("model.keras", zipped("config.json")[:40], "truncated"),
    ("model.index", (DIGITS / "variables" / "variables.index").read_bytes(), "holds no graph"),
]


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    return tflc.convert(DIGITS, tmp_path_factory.mktemp("sound") / "digits.tflite").output


@pytest.mark.parametrize(("name", "content", "words"), WRONG_FILES, ids=[f"{x[0]}-{x[2]}" for x in WRONG_FILES])
def test_every_command_names_a_wrong_file(name, content, words, converted):
    Path(name).write_bytes(content)
    commands = [("convert", name, "-o", "out.tflite"), ("opt", name, "-o", "out.tflite"), ("inspect", name)]
    commands.append(("tflite-convert", f"--saved_model_dir={name}", "--output_file=out.tflite"))
    if not name.endswith(".mlir"):
        commands.append(("verify", name, converted))
    if name.endswith(".tflite"):
        commands.append(("verify", DIGITS, name))
    for command in commands:
        assert_refused(*command, words=(name, words))


def test_a_graph_that_starts_like_json_is_a_graph():
    graph = message_class("tensorflow.GraphDef")()
    source = graph.node.add(name="x" * ord('"'), op="Placeholder", attr={"dtype": {"type": 1}})
    source.attr["shape"].shape.dim.add(size=1)
    source.device = "d" * (ord("{") - source.ByteSize() - 2)
    graph.node.add(name="y", op="Neg", input=[source.name], attr={"T": {"type": 1}})
    Path("model.pb").write_bytes(graph.SerializeToString())
    assert Path("model.pb").read_bytes().startswith(b'\n{\n"')
    assert run("convert", "model.pb", "-o", "out.tflite").exit_code == 0


SHARD, INDEX = "variables/variables.data-00000-of-00001", "variables/variables.index"
DAMAGES = {
    "missing": Path.unlink,
    "empty": lambda file: file.write_bytes(b""),
    "truncated": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 3]),
    "pointer": lambda file: file.write_bytes(POINTER),
    "swapped": lambda file: shutil.copy(DIGITS / (SHARD if file.suffix == ".index" else INDEX), file),
    "pipe": lambda file: (file.unlink(), os.mkfifo(file)),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["saved_model.pb", INDEX, SHARD])
def test_a_damaged_file_of_a_saved_model_is_named(name, damage, converted):
    shutil.copytree(DIGITS, "model")
    DAMAGES[damage](Path("model", name))
    for command in (("convert", "model", "-o", "out.tflite"), ("inspect", "model"), ("opt", "model")):
        assert_refused(*command, words=[name])


@pytest.mark.parametrize("name", ["data.npy", "data.npz", "images/one.png"])
def test_samples_that_are_a_pointer(name):
    Path("images").mkdir()
    Path(name).write_bytes(POINTER)
    flags = ["--quantize", "int8", "--calibration", name.partition("/")[0], *["--image-scale=255"] * ("/" in name)]
    assert_refused("convert", DIGITS, "-o", "out.tflite", *flags, words=(name, "git lfs pull"))


def test_samples_that_declare_more_than_they_hold():
    with open("data.npy", "wb") as file:
        header = {"descr": "<f4", "fortran_order": True, "shape": (2**40, 8, 8, 1)}
        np.lib.format.write_array_header_1_0(file, header)
    flags = ["--quantize", "int8", "--calibration", "data.npy"]
    assert_refused("convert", DIGITS, "-o", "out.tflite", *flags, words=("data.npy", "ends early"))


@pytest.mark.parametrize(("name", "save"), [("data.npy", np.save), ("data.npz", np.savez_compressed)])
def test_mutated_samples_are_read_or_refused(name, save):
    save(name, np.ones((3, 2), np.float32))
    sound, outcomes = Path(name).read_bytes(), set()
    for seed in range(500):
        Path(name).write_bytes(of_bytes(sound, Random(seed)))
        outcomes.add(outcome(lambda: [np.asarray(array) for array in stored_arrays(Path(name)).values()]))
    assert outcomes == {"converted", "refused"}


ODD = "a\"\\'<script>&amp;$(id)`*/\x1b[31m\nerror: forged\u202e"


def odd_graph(op):
    graph = message_class("tensorflow.GraphDef")()
    graph.node.add(name=f"x{ODD}", op="Placeholder", attr={"dtype": {"type": 1}, "shape": {"shape": {"dim": [{}]}}})
    graph.node[0].attr["shape"].shape.dim[0].size = 2
    graph.node.add(name=f"y{ODD}", op=op, input=[f"x{ODD}"], attr={"T": {"type": 1}})
    graph.node.insert(0, message_class("tensorflow.NodeDef")(name="first", op="NoOp"))
    Path("model.pb").write_bytes(graph.SerializeToString())


def assert_only_text(text, may_wrap=False):
    assert re.findall("\x1b|\u202e" if may_wrap else "\x1b|\u202e|\nerror: forged", text) == []


def test_odd_names_stay_text_in_every_output():
    odd_graph("Neg")
    for suffix in ("tflite", "mlir", "dot", "cc"):
        result = run("convert", "model.pb", "-o", f"odd.{suffix}", "--report", "report.html", "-v", color=False)
        assert result.exit_code == 0, result.output
        assert_only_text(result.output)
    for name in ("odd.mlir", "odd.dot", "odd.cc", "report.html"):
        assert_only_text(Path(name).read_text(), may_wrap=name == "report.html")
    assert "'<script>" not in Path("report.html").read_text() and "script" not in Path("odd.cc").read_text()
    assert not re.search(r"script", re.sub(r'"(\\.|[^"\\])*"', "", Path("odd.dot").read_text()))
    for model in ("model.pb", "odd.tflite", "odd.mlir"):
        assert_only_text(run("inspect", model).output + run("opt", model, "--mlir-print-debuginfo").output)
        assert list(json.loads(run("inspect", model, "--json").stdout)["signatures"][0]["inputs"]) == [f"x{ODD}"]


@pytest.mark.parametrize("op", ["Lgamma", "Add", "NoSuchOp", f"Op{ODD}"], ids=["sound", "damaged", "unknown", "odd"])
def test_odd_names_stay_text_in_errors(op):
    odd_graph(op)
    for flags in ((), ("--output-tensor", "y"), ("--input-tensor", "x")):
        assert_only_text(run("convert", "model.pb", "-o", "out.tflite", *flags).output)
        assert_only_text(run("inspect", "model.pb", *flags).output)


# -B, or the cap would cut cached bytecode short too.
WITH_SMALL_FILES = [
    sys.executable,
    "-Bc",
    f"from resource import *; setrlimit(RLIMIT_FSIZE, (4096, 4096)); {COMMAND[-1]}",
]


@pytest.mark.parametrize("command", ["convert", "opt", "inspect"])
def test_a_full_disk_keeps_the_previous_output(command, converted):
    output = "--report" if command == "inspect" else "-o"
    result = subprocess.run(
        [*WITH_SMALL_FILES, command, converted, output, "out.tflite"], capture_output=True, text=True
    )
    assert result.returncode == 1 and re.fullmatch("error: .*File too large.*\n", result.stderr), result.stderr
    assert_untouched()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_standard_output_is_one_line():
    with open("/dev/full", "w") as full:
        result = subprocess.run([*COMMAND, "inspect", DIGITS], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and re.fullmatch("error: .*No space left on device\n", result.stderr), result.stderr


def test_an_unwritable_folder_is_refused_before_the_model_is_read(monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: not mode & os.W_OK)  # a mode would not stop the superuser
    assert_refused("convert", "nowhere", "-o", "out.tflite", words=["not writable"])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_keeps_the_previous_output(number):
    stall = (
        "import signal, time, tflc.api.conversion as c; c.check_budgets = lambda *_: time.sleep(60); "
        "signal.signal(signal.SIGINT, signal.default_int_handler); signal.signal(signal.SIGHUP, signal.SIG_DFL); "
    )
    command = [*COMMAND[:2], stall + COMMAND[2], "convert", DIGITS, "-o", "out.tflite"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not list(Path().glob(".tflc-*")):
            time.sleep(0.02)
        process.send_signal(number)
        assert process.stderr.read() == b""
    assert Path("out.tflite").read_bytes() == OLD
    if number != signal.SIGKILL:
        assert process.returncode == 128 + number
        assert_untouched()


@pytest.mark.parametrize(
    ("broken", "stage"),
    [("tflc.api.inspection.check_kernels", "inspect"), ("tflc.report.inspection.as_text", "the command")],
)
def test_a_fault_of_ours_anywhere_is_one_line(monkeypatch, broken, stage):
    def fail(*_, **__):
        raise ValueError("two\nlines")

    monkeypatch.setattr(broken, fail)
    line = f"error: internal fault in {stage}: ValueError: two lines; set TFLC_TRACEBACK=1 to see where"
    assert_refused("inspect", DIGITS, words=[line])
