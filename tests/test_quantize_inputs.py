"""Models that are hard on a quantizer by what they take in: raw features, infinities, and earlier quantization."""

import numpy as np
import pytest
import tensorflow as tf
import tflc
from integer_models import Quantized, normal, samples

ROWS, WEIGHTS = samples(2, 64), normal(64, 64) / 8
UNITS = np.geomspace(0.01, 1e5, 64, dtype=np.float32)
CHANNEL_UNITS = UNITS[::4]
FLOORS = {"float16": 55, "dynamic": 35, "weight-int8": 38, "weight-int4": 17}
STANDARDIZED = {
    "sizes and means": (lambda x: ((x - 3 * UNITS) / UNITS) @ WEIGHTS, (ROWS + 3) * UNITS),
    "one mean": (lambda x: (x - 100) @ WEIGHTS, ROWS + 100),
    "channels": (
        lambda x: tf.nn.conv2d(x / CHANNEL_UNITS, normal(3, 3, 16, 32), 1, "VALID"),
        samples(1, 4, 4, 16) * CHANNEL_UNITS,
    ),
}


@pytest.mark.parametrize("mode", FLOORS)
@pytest.mark.parametrize("name", STANDARDIZED)
def test_standardizing_is_not_folded_into_rounded_weights(name, mode):
    assert Quantized(*STANDARDIZED[name], quantize=mode, calibrated=False).snr() > FLOORS[mode]


def test_a_full_integer_model_keeps_its_standardizing():
    assert Quantized(*STANDARDIZED["sizes and means"]).snr() > 28


def test_float16_leaves_large_means_and_tiny_factors():
    means, units = 3000 + normal(2048), np.geomspace(1, 1e9, 2048, dtype=np.float32)
    options = {"quantize": "float16", "calibrated": False}
    assert Quantized(lambda x: x - means, samples(1, 2048) + 3000, **options).snr() > 55
    assert Quantized(lambda x: x * (1 / units), samples(1, 2048) * units, **options).snr() > 55


def test_an_infinity_keeps_only_its_own_ops_in_float():
    def network(x):
        positive = tf.nn.relu(x @ WEIGHTS)
        return positive, tf.where(positive > 0, tf.math.log(positive), positive)

    quantized = Quantized(network, ROWS, io_type="uint8", min_snr=-100)
    reasons = {each.op: each.reason for each in quantized.result.fidelity.layers}
    assert reasons["LOG"] == "it is not finite" != reasons["FULLY_CONNECTED"]


def test_the_conversions_of_a_quantized_file_are_not_called_float_ops(tmp_path):
    (tmp_path / "in.tflite").write_bytes(Quantized(lambda x: x @ WEIGHTS, ROWS, quantize="int16x8").content)
    result = tflc.convert(tmp_path / "in.tflite", tmp_path / "out.tflite", quantize="int8", calibration=ROWS)
    assert [each for each in result.fidelity.layers if each.reason] == []


def test_a_normalization_keeps_its_gain_and_offset_in_sight():
    def network(x):
        normalized = x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-5)
        return (normalized * np.geomspace(0.1, 10, 64, dtype=np.float32) + normal(64)) @ WEIGHTS

    plain, rounded = (Quantized(network, ROWS, quantize=mode, calibrated=False) for mode in (None, "weight-int4"))
    assert rounded.ops["ADD"] == plain.ops["ADD"] + 1 and rounded.snr() > FLOORS["weight-int4"]
