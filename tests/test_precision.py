"""Models in float16, bfloat16 and float64."""

import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner
from flows import check_calls
from oracle import assert_converts, check_function, convert_function, random, trace
from tflc.cli import main
from tflc.converter.errors import ModelError

HALVES = [tf.float16, tf.bfloat16]
IMAGE, FILTER, WEIGHTS = random(1, 6, 6, 32), random(3, 3, 32, 64) / 30, random(1024, 16) / 60


def in_float32(array, half):
    return tf.cast(tf.cast(array, half), tf.float32)


@pytest.mark.parametrize("half", HALVES)
def test_mixed_precision_folds_and_keeps_small_weights(half):
    scale, offset = random(64, low=0.5), random(64, seed=1)

    def network(x):
        x = tf.nn.conv2d(tf.cast(x, half), tf.cast(FILTER, half), 1, "VALID") + tf.cast(offset, half)
        x = tf.nn.relu(tf.cast(tf.cast(x, tf.float32) * scale + offset, half))
        return tf.cast(tf.reshape(x, [1, -1]) @ tf.cast(WEIGHTS, half), tf.float32)

    converted = assert_converts(network, IMAGE, rtol=0, atol=8 * float(tf.experimental.numpy.finfo(half).eps))
    assert converted.ops.keys() <= {"CONV_2D", "RESHAPE", "FULLY_CONNECTED", "DEQUANTIZE"}
    assert len(converted.content) < 2.2 * (FILTER.size + WEIGHTS.size)
    with_xnnpack, _ = converted.interpreters()
    with_xnnpack.allocate_tensors()
    assert [op["op_name"] for op in with_xnnpack._get_ops_details()].count("DELEGATE") == 1


@pytest.mark.parametrize("half", HALVES)
def test_half_weights_of_a_float32_model_are_not_rounded_again(half):
    weights, x = tf.cast(random(1024, 64) * (1e-9 if half is tf.bfloat16 else 0.01), half).numpy(), random(2, 1024)
    tolerance = 1e-4 * float(np.abs(weights).max())
    converted = assert_converts(lambda x: x @ tf.cast(tf.constant(weights), tf.float32), x, atol=tolerance)
    assert len(converted.content) < 2.2 * weights.size
    assert_converts(lambda x: x @ tf.cast(tf.constant(weights), tf.float32) * random(64), x, atol=tolerance)


def test_float32_weights_beside_half_ones_stay_whole():
    def function(x):
        return x @ WEIGHTS, tf.cast(tf.cast(x * 0, tf.float16) @ tf.cast(WEIGHTS, tf.float16), tf.float32)

    assert_converts(function, random(2, 1024))


def test_inputs_and_outputs_keep_their_dtype():
    def function(x):
        looped = tf.while_loop(lambda n, y: n < 3, lambda n, y: (n + 1, y * 0.5 + x), (0, x))[1]
        return x, tf.tanh(x), looped, tf.zeros_like(x), tf.constant([1.5], x.dtype), tf.bitcast(-x, tf.int16)

    assert_converts(function, random(2, 3, dtype=np.float16), unknown=[0], rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize("half", HALVES)
def test_round_trips_keep_their_rounding(half):
    def function(x):
        rounded = tf.cast(x, half)
        return x - in_float32(x, half), tf.cast(tf.transpose(rounded), tf.float32), tf.floor(tf.cast(x, half)) > 0

    assert_converts(function, np.append(random(15), np.float32(0.9999)).reshape(4, 4), rtol=0, atol=0)


def dense(x):
    return tf.tanh(x @ random(3, 4, dtype=np.float64)) / tf.cast(tf.shape(x)[0], tf.float64)


def test_float64_is_refused_with_a_pointer_to_the_flag():
    with pytest.raises(ModelError, match="--float64-as-float32"):
        convert_function(dense, random(2, 3, dtype=np.float64))


def test_the_flag_converts_float64(tmp_path):
    x = random(2, 3, dtype=np.float64)
    assert_converts(dense, x, unknown=[0], float64_as_float32=True)
    (tmp_path / "model.pb").write_bytes(trace(dense, [x])[0].SerializeToString())
    arguments = ["convert", str(tmp_path / "model.pb"), "-o", str(tmp_path / "model.tflite"), "--float64-as-float32"]
    assert CliRunner().invoke(main, arguments).exit_code == 0


def test_float64_needs_no_flag_where_the_result_is_the_same():
    def function(x, numbers, doubles):
        size, long_size = tf.shape(x)[0], tf.shape(x, tf.int64)[0]
        quotients = [size / 2, long_size / 3, size / tf.shape(x)[1], numbers / 7]
        rounded = [tf.cast(op(each), tf.int32) for each in quotients for op in (tf.identity, tf.floor, tf.math.ceil)]
        constant = tf.cast(tf.sqrt(tf.constant(2.0, tf.float64)), tf.float32)
        return rounded, tf.cast(size / 3, tf.float32), x * constant, tf.cast(doubles, tf.float32)

    others = np.int32([-15, -14, 0, 13, 2**31 - 1, -(2**31), 7 * 2**24 + 1]), random(2, dtype=np.float64)
    converted = convert_function(function, random(5, 2), *others, unknown="all")
    for size in (5, 6):
        check_function(converted, function, random(size, 2), *others, rtol=0, atol=0)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.cast(tf.cast(x, tf.float64) * 0.1, tf.int32),
        lambda x: tf.cast(tf.cast(x, tf.float64) / 0.3, tf.int32),
        lambda x: tf.cast(tf.cast(x, tf.float64) - 2.0**30, tf.float32),
        lambda x: tf.cast(tf.cast(x, tf.int64) * 2**31 / 3, tf.int64),
    ],
)
def test_float64_that_matters_is_refused(function):
    with pytest.raises(ModelError, match="--float64-as-float32"):
        convert_function(function, np.int32([30]))


@pytest.mark.parametrize("fraction", [0.875, 0.6])
def test_a_central_crop_of_any_image_needs_no_flag(fraction):
    images = [(random(height, width, 3),) for height, width in [(10, 14), (16, 35), (299, 5)]]
    crop = tf.function(lambda x: tf.image.central_crop(x, fraction), input_signature=[tf.TensorSpec([None, None, 3])])
    check_calls(crop, *images, unknown=[0, 1])


def test_a_fraction_of_a_size_that_float64_rounds_needs_the_flag():
    with pytest.raises(ModelError, match="float64-as-float32"):
        convert_function(lambda x: tf.cast(tf.cast(tf.size(x), tf.float64) * 0.7, tf.int32), random(10), unknown=[0])
