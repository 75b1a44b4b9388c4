"""`tflc opt`: its flags, its files, and users' own passes."""

import re

import numpy as np
import pytest
from command import DIGITS, run
from oracle import Converted, random
from tflc.passes import plugins
from tflc.passes.registry import PASSES

TEXT = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %c = "tf.Const"() {value = dense<[1.0, 2.0, 3.0]> : tensor<3xf32>} : () -> tensor<3xf32>
  %0 = "tf.Exp"(%x) : (tensor<3xf32>) -> tensor<3xf32>
  %1 = "tf.Log"(%0) : (tensor<3xf32>) -> tensor<3xf32>
  %2 = "tf.Mul"(%1, %c) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32>
  return %2 : tensor<3xf32>
}
"""
BROKEN = '"my.op"(%x) : (i32) -> ()\n'
PASS = '''
from tflc.rewriting import Option, register, rewrite, rule, tfl, var

@rule(tfl.log(tfl.exp(var("x"))))
def cancel(b, x):
    return x

@register("cancel-log-exp", fail=Option(False, "raise an error"))
def cancel_log_exp(module, fail):
    """Drop a logarithm of an exponential."""
    assert not fail
    rewrite(module, [cancel])
'''


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.mlir").write_text(TEXT)
    (tmp_path / "mine.py").write_text(PASS)
    before = dict(PASSES)
    yield tmp_path
    PASSES.clear()
    PASSES.update(before)
    plugins.load_installed.cache_clear()


def opt(*arguments, input=TEXT, status=0):
    result = run("opt", *arguments, input=input)
    assert result.exit_code == status, result.output
    return result


def test_standard_streams_and_files_give_the_same(folder):
    opt("in.mlir", "-o", "out.mlir")
    assert opt().stdout == opt("-").stdout == opt("in.mlir", "-o", "-").stdout == (folder / "out.mlir").read_text()


def test_passes_run_in_the_order_given():
    pipeline = "--pass-pipeline=builtin.module(func.func(dce, strip-attributes{keep=a,b}),inline)"
    dumps = opt("--cse", pipeline, "-canonicalize", "--cse", "-mlir-print-ir-before-all", "--mlir-print-ir-after-all")
    names = ["cse", "dce", "strip-attributes", "inline", "canonicalize", "cse"]
    expected = [f"{moment} {name}" for name in names for moment in ("Before", "After")]
    assert re.findall(r"// -----// IR Dump (.*) //----- //\nmodule", dumps.stderr) == expected
    assert "IR Dump" not in dumps.stdout


def test_flags_that_shape_the_text():
    assert "loc(" not in opt().stdout
    assert 'loc("<stdin>":3:8)' in opt("--mlir-print-debuginfo").stdout
    assert "loc(" not in opt("--mlir-print-debuginfo=false").stdout
    assert '"func.return"' in opt("--mlir-print-op-generic").stdout
    assert "dense_resource<__elided__>" in opt("--mlir-elide-elementsattrs-if-larger=2").stdout
    assert "dense<[1.0, 2.0, 3.0]>" in opt("-mlir-elide-elementsattrs-if-larger", "3").stdout
    assert re.search(r"ms .* cse\n", opt("--cse", "--mlir-timing").stderr)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--canonicalise"], "did you mean canonicalize"),
        (["--mlir-print-local-scope"], "No such option"),
        (["--cse=fast"], "has no option 'fast'"),
        (["--legalize=allow-flex=maybe"], "takes true or false"),
        (["--pass-pipeline=builtin.module(cse"], "do not match"),
        (["--mlir-elide-elementsattrs-if-larger=-1"], "from 0 up"),
        (["--mlir-print-op-generic", "-o", "out.tflite"], "none is printed"),
        (["--split-input-file", "-o", "out.tflite"], "needs MLIR text"),
        ([DIGITS, "--verify-diagnostics"], "needs MLIR text"),
        (["--checkpoint", "ckpt"], "does not apply"),
        (["-o", "out.onnx"], "must end in"),
        (["--load-pass", "nowhere.py"], "not a file"),
    ],
)
def test_no_flag_is_ignored(arguments, cause):
    assert cause in opt(*arguments, status=2).stderr


def test_every_part_is_reported_and_the_output_stays(folder):
    (folder / "out.mlir").write_text("before")
    parts = "// -----\r\n".join([BROKEN, TEXT, BROKEN])
    errors = opt("--split-input-file", "-o", "out.mlir", input=parts, status=1).stderr
    assert re.findall(r"error: <stdin>:(\d+):9: use of undeclared", errors) == ["1", "11"]
    assert (folder / "out.mlir").read_text() == "before"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (BROKEN, "<stdin>:1: unexpected error: use of undeclared"),
        ("// expected-error {{undeclared}}\n" + BROKEN, '<stdin>:1: expected error "undeclared" was not produced'),
        ("// expected-error @+1 {{other words}}\n" + BROKEN, "<stdin>:2: unexpected error"),
        ("// expected-remark @+1 {{undeclared}}\n" + BROKEN, "expected remark"),
        ("// expected-error @+1 {{anything}}\n" + TEXT, "was not produced"),
    ],
)
def test_diagnostics_that_are_not_as_expected(text, complaint):
    assert complaint in opt("--verify-diagnostics", input=text, status=1).stderr


def test_any_format_in_and_out(folder):
    x = random(3)
    assert "needs the passes" in opt("-o", "out.tflite", status=1).stderr
    opt("--tfl-legalize-tf", "-o", "out.tflite")
    content = (folder / "out.tflite").read_bytes()
    Converted(content).check({"input_0": x}, {"output_0": x * np.float32([1, 2, 3])})
    assert '"tfl.mul"' in opt("out.tflite").stdout
    assert opt(input=content).stdout == opt("out.tflite").stdout
    stripped = opt(DIGITS, "--inline", "--freeze-variables", "--tf-strip-saved-module-metadata").stdout
    assert '"tf.Conv2D"' in stripped and "tf_saved_model" not in stripped


def test_text_may_be_rewritten_in_place(folder):
    opt("in.mlir", "--tfl-legalize-tf", "-o", "in.mlir")
    assert '"tfl.mul"' in (folder / "in.mlir").read_text()


def test_a_pass_from_a_file(folder):
    assert "tfl.exp" in opt("--tfl-legalize-tf").stdout
    assert "tfl.exp" not in opt("--tfl-legalize-tf", "--cancel-log-exp", "--load-pass", "mine.py").stdout
    convert = ["convert", "in.mlir", "-o", "out.tflite", "--load-pass", "mine.py"]
    assert "add --add-pass cancel-log-exp" in run(*convert).stderr
    for place, exponentials in [("", 0), ("@legalize", 0), ("@inline", 1)]:
        assert run(*convert, "--add-pass", f"cancel-log-exp{place}").exit_code == 0
        assert Converted((folder / "out.tflite").read_bytes()).ops["EXP"] == exponentials


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        (PASS, 1, "the pass cancel-log-exp failed: AssertionError:  (line 11 of mine.py)"),
        (PASS.replace("assert not fail", "module.walk()[0].erase()"), 1, "uses operand 0 before it is defined"),
        (PASS.replace('"cancel-log-exp"', '"cse"'), 2, "one of tflc's own passes"),
        ("\nimport nothing_like_it", 2, "No module named 'nothing_like_it' (line 2 of mine.py)"),
        ("x = 1", 2, "registers no pass"),
    ],
    ids=["raises", "breaks the graph", "takes our name", "does not load", "is empty"],
)
def test_a_faulty_pass_is_named(source, status, message, folder):
    (folder / "mine.py").write_text(source)
    cse = PASSES["cse"]
    assert message in opt("--load-pass", "mine.py", "--cancel-log-exp=fail", status=status).stderr
    assert PASSES["cse"] is cse


def test_a_pass_from_an_installed_package(folder, monkeypatch):
    (metadata := folder / "mine-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[tflc.passes]\nmine = mine\n")
    monkeypatch.syspath_prepend(folder)
    plugins.load_installed.cache_clear()
    assert "tfl.exp" not in opt("--tfl-legalize-tf", "--cancel-log-exp").stdout
    assert "Drop a logarithm of an exponential." in run("passes").stdout


@pytest.mark.parametrize("value", ["{3}", '"3"', "'3'"])
def test_an_option_may_stand_in_braces_or_quotes(value):
    pipeline = f"builtin.module(tf-shape-inference{{input-arg-shapes={value}}},cse)"
    text = "func.func @main(%x: tensor<?xf32>) { return }"
    assert "(%arg0: tensor<3xf32>)" in opt("-p", pipeline, input=text).stdout


def test_nodes_from_standard_input_get_names_that_tensorflow_takes(folder):
    opt("-o", "out.pbtxt")
    assert 'name: "stdin__3_8"' in (folder / "out.pbtxt").read_text()
