"""What Make and CI rely on: depfiles, budgets, JSON, C arrays, and outputs that are whole or as they were."""

import json
import os
import re
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from command import COMMAND, DIGITS, run
from doc_files import images
from oracle import random
from tflc.api.builds import depfile_text
from tflc.converter.errors import OutputError
from tflc.converter.formats import c_array
from workers import shared_workers  # noqa: F401


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def convert(*flags, output="out.tflite", model=DIGITS):
    return run("convert", model, "-o", output, *flags)


def listing():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def test_a_depfile_has_shards_assets_data_recipe_and_config():
    Path("words.txt").write_text("a\nb\n")
    module = tf.Module()
    module.weights = tf.Variable(random(64, 64))
    index = tf.lookup.TextFileIndex
    words = tf.lookup.TextFileInitializer("words.txt", tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER)
    module.table = tf.lookup.StaticHashTable(words, -1)
    serve = tf.function(lambda x, word: {"y": x @ module.weights, "id": module.table.lookup(word)})
    signature = serve.get_concrete_function(tf.TensorSpec([None, 64]), tf.TensorSpec([None], tf.string))
    sharding = tf.train.experimental.MaxShardSizePolicy(6000)
    tf.saved_model.save(module, "model", signature, tf.saved_model.SaveOptions(experimental_sharding_callback=sharding))
    Path("data/more").mkdir(parents=True)
    np.savez("data/more/one.npz", x=random(1, 64), word=np.array(["a"]))
    Path("recipe.toml").write_text('[[rule]]\nop = "FULLY_CONNECTED"\nmode = "float"')
    Path("tflc.toml").write_text('quantize = "dynamic"\ncalibration = "data"\nrecipe = "recipe.toml"')

    assert convert("--config", "tflc.toml", "--depfile", "out.d", "-q", model="model").output == ""
    target, *listed = Path("out.d").read_text().partition("\n\n")[0].replace("\\\n", "").split()
    shards = [str(path) for path in Path("model/variables").iterdir()]
    assert len(shards) > 3
    others = ["model/saved_model.pb", "model/assets/words.txt", "data", "data/more", "data/more/one.npz"]
    assert (target, sorted(listed)) == ("out.tflite:", sorted([*shards, *others, "recipe.toml", "tflc.toml"]))


NAMES = ["a b", "a#b", "a$b", "$(shell false)x", "a:b", "a%b", "a*b", "a[1]", "a\\b", "a\\ b", "é'\"", "~x", "include"]


@pytest.mark.parametrize("name", [*NAMES, "a (1).npy", "a=b", "k=1/a b", "a&", ".PHONY", "-lm"])
def test_make_reads_each_path_as_it_is(name):
    source, target = Path(name), Path(f"{name}.out")
    source.parent.mkdir(exist_ok=True)
    for seconds, path in enumerate([source, target, Path("a1"), Path("axb")], 1):
        path.touch()
        os.utime(path, (seconds, seconds))
    Path("out.d").write_bytes(depfile_text(target, [source]))
    Path("Makefile").write_text("include out.d\n%.out:\n\t@true\n")

    def status():
        goal = [] if "=" in name else ["--", target]
        return subprocess.run(["make", "--question", "--no-builtin-rules", *goal]).returncode

    assert status() == 0
    source.touch()
    assert status() == 1
    source.unlink()
    assert status() == 1  # and not 2, for a missing rule


@pytest.mark.parametrize("name", ["a\nb: c", "a;b", "a|b", "lib(member)", "a\\"])
def test_a_path_that_make_would_misread_is_refused(name):
    with pytest.raises(OutputError, match="rename it"):
        depfile_text(Path("out"), [Path(name)])


@pytest.mark.parametrize("output", ["out.tflite", "out.cc"])
@pytest.mark.parametrize("flag", ["--max-size", "--max-arena"])
def test_a_budget_holds_to_the_byte_and_a_failure_changes_nothing(flag, output):
    summary = json.loads(convert("--json", output=output).stdout)
    need = summary["size"] if flag == "--max-size" else summary["interfaces"][0]["peak_bytes"]
    assert convert(flag, need, output=output).exit_code == 0
    for name in (output, "out.d"):
        Path(name).write_text("previous")
    before = listing()
    result = convert(flag, need - 1, "--depfile", "out.d", output=output)
    assert result.exit_code == 3
    assert f"1 over {flag}" in result.stderr
    assert listing() == before


def test_a_failed_check_writes_its_report_and_spares_the_inputs():
    np.save("data.npy", images())
    quantized = ["--quantize", "int8", "--calibration", "data.npy"]
    for flags, words in (
        (["--max-size", "1"], "over --max-size"),
        ([*quantized, "--min-snr", "200"], "error by layer"),
    ):
        assert convert(*flags, "--report", "out.html", "--depfile", "out.d").exit_code == 3
        assert sorted(listing()) == ["data.npy", "out.html"]
        assert words in Path("out.html").read_text() and "was not written" in Path("out.html").read_text()
    before = listing()
    assert convert(*quantized, "--max-size", "1", "--report", "data.npy").exit_code == 2
    assert convert("--signature", "none", "--report", "out.html").exit_code == 1
    assert listing() == before


def test_no_output_takes_the_place_of_an_input_or_of_another():
    shutil.copytree(DIGITS, "model")
    Path("tflc.toml").write_text("")
    Path("link.d").symlink_to("model/saved_model.pb")
    for depfile in ("model/variables/variables.index", "tflc.toml", "link.d", "model/../out.tflite"):
        before = listing()
        result = convert("--config", "tflc.toml", "--depfile", depfile, model="model")
        assert (result.exit_code, "is also" in result.stderr, listing()) == (2, True, before)


def test_a_side_file_that_cannot_be_written_keeps_the_output():
    os.mkfifo("pipe.d")
    for depfile, words in (("missing/out.d", "no folder"), (".", "it is a folder"), ("pipe.d", "not a regular file")):
        result = convert("--depfile", depfile)
        assert (result.exit_code, words in result.stderr, listing()) == (1, True, {})
    assert convert("--depfile", "out.d", output="a;b.tflite").exit_code == 1
    assert listing() == {}


def test_a_replaced_file_keeps_its_permissions_and_its_link():
    def mode(name):
        return stat.S_IMODE(Path(name).stat().st_mode)

    Path("plain").touch()
    Path("real.tflite").touch(0o640)
    Path("link.tflite").symlink_to("real.tflite")
    assert convert().exit_code == convert(output="link.tflite").exit_code == 0
    assert (mode("out.tflite"), mode("real.tflite")) == (mode("plain"), 0o640)
    assert Path("link.tflite").is_symlink()
    assert Path("real.tflite").read_bytes() == Path("out.tflite").read_bytes()


def test_a_cancelled_build_leaves_no_draft():
    stall = "import time, tflc.api.conversion as c; c.check_budgets = lambda *_: time.sleep(60); "
    with subprocess.Popen([*COMMAND[:2], stall + COMMAND[2], "convert", DIGITS, "-o", "out.tflite"]) as process:
        while process.poll() is None and not any(listing().values()):
            time.sleep(0.02)
        process.terminate()
    assert (process.returncode, listing()) == (128 + signal.SIGTERM, {})


def test_parallel_runs_onto_one_path_leave_one_whole_file():
    convert(output="expected.tflite")
    processes = [subprocess.Popen([*COMMAND, "convert", DIGITS, "-o", "out.tflite", "-q"]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert listing() == dict.fromkeys(["expected.tflite", "out.tflite"], Path("expected.tflite").read_bytes())


def test_json_is_all_that_is_printed():
    result = convert("--json")
    summary = json.loads(result.stdout)
    assert (result.stderr, summary["ok"], summary["size"]) == ("", True, Path("out.tflite").stat().st_size)
    assert summary["interfaces"][0]["inputs"] == {"image": {"dtype": "float32", "shape": [None, 8, 8, 1]}}
    assert summary["op_counts"]["tfl.conv_2d"] == 2


@pytest.mark.parametrize(
    ("flags", "kind", "exit_code"),
    [
        (["--signature", "none"], "model", 1),
        (["--depfile", "missing/out.d"], "output", 1),
        (["--config", "missing.toml"], "usage", 2),
        (["--no-such-flag"], "usage", 2),
        (["--max-size", "1"], "check", 3),
    ],
)
def test_every_error_has_a_json_form(flags, kind, exit_code):
    result = convert(*flags, "--json")
    report = json.loads(result.stdout)
    assert (report["ok"], report["error"]["kind"], report["error"]["exit_code"]) == (False, kind, exit_code)
    assert result.exit_code == exit_code
    assert report["error"]["message"] in result.stderr


def test_quiet_verbose_and_no_colour():
    assert convert("-q").output == ""
    assert "error" in convert("-q", "--max-size", "1").stderr
    assert {"stage legalize", f"read {DIGITS / 'saved_model.pb'}"} <= set(convert("-v").stderr.splitlines())
    arguments = ("convert", DIGITS, "-o", "out.tflite")
    assert "\x1b[" in run(*arguments, color=True, env={"NO_COLOR": ""}).stderr
    assert "\x1b[" not in run(*arguments, color=True, env={"NO_COLOR": "1"}).stderr


DUMP = """
#include <stdint.h>
#include <stdio.h>
int main(void) { fwrite(NAME, 1, NAME_len, stdout); return (uintptr_t)NAME % 16 != 0; }
"""


@pytest.mark.parametrize(
    ("output", "flags", "name", "compiler"),
    [
        ("my-model.cc", [], "my_model_tflite", ["g++", "-std=c++11"]),
        ("8.c", [], "__8_tflite", ["gcc", "-std=c11"]),
        ("model.H", ["--array-name", "g_model"], "g_model", ["gcc", "-std=c11"]),
        ("model.h", [], "model_tflite", ["g++", "-std=c++17"]),
    ],
)
def test_a_c_array_compiles_to_the_models_bytes(output, flags, name, compiler, monkeypatch):
    if not shutil.which(compiler[0]):
        pytest.skip(f"needs {compiler[0]}")
    monkeypatch.setattr(c_array, "_CHUNK_BYTES", 4096)
    assert convert().exit_code == convert(*flags, output=output).exit_code == 0
    is_header = output.lower().endswith(".h")
    declarations = "extern const unsigned char NAME[];\nextern const unsigned int NAME_len;"
    Path("main.c").write_text(
        ((f'#include "{output}"\n' * 2 if is_header else declarations) + DUMP).replace("NAME", name)
    )
    subprocess.run([*compiler, "-Wall", "-Werror", "-pedantic", "main.c", *[output] * (not is_header)], check=True)
    assert subprocess.run(["./a.out"], capture_output=True, check=True).stdout == Path("out.tflite").read_bytes()


def test_the_examples_makefile_rebuilds_what_is_stale_once(monkeypatch):
    shutil.copytree(DIGITS.parent, "examples", ignore=shutil.ignore_patterns("build"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("MAKEFLAGS", raising=False)
    workflow = Path("examples/github-workflow.yml").read_text()
    [command] = re.findall(r"run: (make .*)", workflow)

    def built(fails=False):
        done = subprocess.run(command.split(), capture_output=True, text=True)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        assert not re.search("tensorflow|absl", done.stdout + done.stderr, re.IGNORECASE)  # its logs stay hidden
        return sorted(re.findall(r"-o build/(\S+)", done.stdout))

    def stop_verifying(config):
        """Under Make, each verification imports TensorFlow anew."""
        config.write_text(config.read_text().replace("verify = true", ""))
        os.utime(config, (1, 1))

    config, model = Path("examples/phone.toml"), Path("examples/build/phone.tflite")
    assert "verified" in run("convert", "--config", config, "-o", "phone.tflite").stderr
    stop_verifying(config)
    assert built() == ["firmware.cc", "phone.tflite"]
    assert all(list(Path().glob(pattern)) for pattern in re.findall(r"examples/build/\S+", workflow))
    assert built() == []

    stop_verifying(Path("examples/firmware.toml"))
    Path("examples/digits/variables/variables.data-00000-of-00001").touch()
    assert built() == ["firmware.cc", "phone.tflite"]
    assert built() == []

    previous = model.read_bytes()
    config.write_text(config.read_text().replace('quantize = "float16"', ""))
    assert built(fails=True) == built(fails=True) == ["phone.tflite"]
    assert model.read_bytes() == previous
