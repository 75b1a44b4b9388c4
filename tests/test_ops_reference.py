"""`tflc ops`, and the page that it generates."""

from pathlib import Path

from click.testing import CliRunner
from tflc.cli import main
from tflc.report.ops import tables

TESTS = Path(__file__).parent


def ops(*arguments):
    return CliRunner().invoke(main, ["ops", *arguments])


def test_the_page_is_current():
    is_current = ops("--markdown").stdout == (TESTS.parent / "docs/ops.md").read_text()
    assert is_current, "run `tflc ops --markdown > docs/ops.md`"


def test_every_op_that_tensorflows_converter_knows_is_handled():
    required = (TESTS / "required_tf_ops.txt").read_text().split()
    handled, *_ = tables([], lambda record: False)
    assert len(required) == 258
    assert sorted(set(required) - {name for name, *_ in handled.rows}) == []


def test_rows_give_builtins_and_limits():
    text = " ".join(ops("concat*", "Switch", "identity").stdout.split())
    assert "ConcatV2 CONCATENATION (conditions: its axis must be constant)" in text
    assert "CONCATENATION bool, int8, int16, int32, int64, uint8, float32 (highest rank: 6, rewritten above)" in text
    assert "Switch part of an IF or a WHILE" in text
    assert "Identity no op" in text
    assert "Conv2D" not in text


def test_rows_give_the_targets_limits():
    micro, old = " ".join(ops("transpose", "gelu").stdout.split()).split("on TFLite Micro")[1].split("on TensorFlow")
    assert "TRANSPOSE int8, int16, float32 (limits: rank 5, constant permutation)" in micro
    assert "GELU" not in micro
    assert "(limits: rank 6)" in old


def test_an_unknown_name_is_an_error():
    result = ops("Conv9D")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Conv9D" in result.stderr
