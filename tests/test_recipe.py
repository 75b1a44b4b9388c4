"""Recipes choose ops by name and type, and refuse what would do nothing."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from oracle import check_function, convert_function, random
from tflc.converter.errors import UsageError

X = random(2, 64)


def network(x):
    for index, (scope, units) in enumerate([("encoder/first", 96), ("encoder/second", 128), ("head", 32)]):
        with tf.name_scope(scope):
            x = tf.nn.tanh(x @ tf.constant(random(x.shape[1], units, seed=index) / 10, name="kernel"))
    return x


@pytest.fixture
def convert(tmp_path):
    def run(text, **options):
        (tmp_path / "recipe.toml").write_bytes(text.encode())
        return convert_function(network, X, recipe=tmp_path / "recipe.toml", **options)

    return run


def stored_types(converted):
    """Of the three layers' weights."""
    tensors = Interpreter(model_content=converted.content).get_tensor_details()
    found = {}
    for shape in [(96, 64), (128, 96), (32, 128)]:
        found[shape] = min(
            (np.dtype(t["dtype"]) for t in tensors if tuple(t["shape"]) == shape), key=lambda t: t.itemsize
        )
    return [dtype.name for dtype in found.values()]


CHOICES = {
    '[[rule]]\nname = "head"\nmode = "float"': ["int8", "int8", "float32"],
    '[[rule]]\nname = "encoder"\nmode = "float16"': ["float16", "float16", "int8"],
    '[[rule]]\nname = ["*/second/matmul", "head/"]\nmode = "float"': ["int8", "float32", "float32"],
    '[[rule]]\nop = "FULLY_CONNECTED"\nmode = "float"\n[[rule]]\nname = "*first*"\nmode = "float16"': [
        "float16",
        "float32",
        "float32",
    ],
    '\ufeff[[Rule]]\r\nName = " head "\r\nOP = "tfl.fully_connected"\r\nmode = "Float"\r\n': [
        "int8",
        "int8",
        "float32",
    ],
}


@pytest.mark.parametrize("text", CHOICES)
def test_rules_choose_ops(convert, text):
    converted = convert(text, quantize="dynamic")
    assert stored_types(converted) == CHOICES[text]
    check_function(converted, network, X, atol=0.05)


def test_without_a_mode_other_ops_stay_float(convert):
    assert stored_types(convert('[[rule]]\nname = "head"\nmode = "dynamic"')) == ["float32", "float32", "int8"]


@pytest.mark.parametrize(("mode", "other"), [("int8", "float16"), ("float16", "int8"), ("int8", "weight-int4")])
def test_full_integer_and_weight_modes_mix(convert, mode, other):
    converted = convert(f'[[rule]]\nname = "head"\nmode = "{other}"', quantize=mode, calibration=random(50, 2, 64))
    assert stored_types(converted) == [mode, mode, other.replace("weight-int4", "int8")]  # as LiteRT shows int4
    assert converted.ops["QUANTIZE"]
    check_function(converted, network, X, atol=0.3)


def test_larger_blocks_make_a_smaller_file(convert):
    small, large = (
        convert(f'[[rule]]\nname = "head"\nblock_size = {size}', quantize="weight-int4") for size in (32, 128)
    )
    assert len(small.content) - len(large.content) == 32 * 3 * 2


FAULTS = {
    '[[rule]]\nname = ["head", "second"]\nmode = "float"': "no op is named 'second' .did you mean encoder/second",
    '[[rule]]\nop = "CONV_2D"\nmode = "float"': "no op 'CONV_2D'; name one of FULLY_CONNECTED, TANH",
    '[[rule]]\nop = "TANH"\nname = "head/matmul"\nmode = "float"': "no TANH is named",
    '[[rule]]\nname = "head"': "rule 1 sets nothing",
    '[[rule]]\nmode = "int3"': "mode takes float or",
    '[[rule]]\nmood = "float"': "did you mean mode",
    '[[rule]]\nname = 3\nmode = "float"': "name takes a pattern",
    "[[rule]]\nblock-size = 48": "multiple of 32",
    "[[rule]]\nblock-size = 64": "only weight-int4 has blocks",
    '[[rule]]\nblock-size = 64\ngranularity = "tensor"': "contradicts",
    '[rule]\nmode = "float"': r"begin each rule with the line \[\[rule\]\]",
    'mode = "float"': "'mode' outside a rule",
    "": "has no rules",
    "[[rule]]\nmode = float": "is not TOML",
}


@pytest.mark.parametrize("text", FAULTS)
def test_faults_are_named(convert, text):
    with pytest.raises(UsageError, match=FAULTS[text]):
        convert(text, quantize="dynamic")
