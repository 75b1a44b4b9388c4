"""With calibration data, the weight modes measure their result and ship no collapse."""

import numpy as np
import pytest
import tensorflow as tf
from integer_models import RUNS, Quantized, normal, samples
from tflc.converter.errors import CheckError

ROWS = samples(2, 64)


def layer(x, name, seed=0):
    return tf.matmul(x, normal(64, 64, seed=seed) / 8, name=name)


def fragile(x):
    """Its second layer's result is a small difference of large numbers, which rounding swamps."""
    x, weights = tf.tanh(layer(x, "first")), normal(64, 64, seed=1)
    pair = tf.matmul(x, np.hstack([weights, weights + normal(64, 64, seed=2) / 300]), name="second")
    return layer(tf.tanh((pair[:, :64] - pair[:, 64:]) * 30), "third", 3)


@pytest.mark.parametrize("mode", ["float16", "dynamic", "weight-int8", "weight-int4"])
def test_the_figure_is_that_of_the_file(mode):
    quantized = Quantized(lambda x: layer(x, "only"), ROWS, quantize=mode)
    runs, [output], layers = quantized.result.fidelity
    assert (runs, layers) == (RUNS, [])
    assert output.snr == pytest.approx(quantized.snr(ROWS), abs=1)


@pytest.mark.parametrize("mode", ["dynamic", "weight-int4"])
def test_only_the_ruinous_layer_stays_in_float(mode, tmp_path):
    assert Quantized(fragile, ROWS, quantize=mode, calibrated=False).snr() < 5
    quantized = Quantized(fragile, ROWS, quantize=mode, report=tmp_path / "report.html")
    assert [(each.node, each.precision) for each in quantized.result.fidelity.layers] == [("second", "float32")]
    assert quantized.snr() > 14


def test_a_collapse_that_the_recipe_insists_on_fails(tmp_path):
    (tmp_path / "recipe.toml").write_text('[[rule]]\nname = "second"\nmode = "weight-int4"')
    options = {"quantize": "dynamic", "recipe": tmp_path / "recipe.toml"}
    with pytest.raises(CheckError, match=r"below 10;.*\n +100% of the noise: FULLY_CONNECTED at 'second'"):
        Quantized(fragile, ROWS, **options)
    assert Quantized(fragile, ROWS, min_snr=-50, **options).snr() < 5


def test_a_choice_is_judged_by_what_it_is_made_from():
    quantized = Quantized(lambda x: tf.argmax(layer(x, "scores"), 1, name="choice"), ROWS, quantize="weight-int4")
    assert [output.name for output in quantized.result.fidelity.outputs] == ["y0, before choice"]
