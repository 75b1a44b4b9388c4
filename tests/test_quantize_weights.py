"""`--quantize float16` and `dynamic`, and moving DEQUANTIZE below what shrinks a tensor."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from oracle import assert_converts, convert_function, random

IMAGE = random(1, 6, 6, 128)
TABLE = random(500, 16)
IDS = random(2, 5, dtype=np.int32, low=0, high=499)


def network(x):
    x = tf.nn.depthwise_conv2d(x, random(3, 3, 128, 1) / 3, [1] * 4, "SAME")
    x = tf.nn.relu(tf.nn.conv2d(x, random(3, 3, 128, 32) / 40, 2, "SAME"))
    return tf.reshape(x, [1, -1]) @ (random(288, 64) / 20)


@pytest.mark.parametrize(("mode", "share", "error"), [("float16", 0.52, 0.003), ("dynamic", 0.29, 0.06)])
def test_files_shrink_and_stay_close(mode, share, error):
    converted = assert_converts(network, IMAGE, quantize=mode, atol=error)
    assert len(converted.content) < share * len(convert_function(network, IMAGE).content)


def test_only_depthwise_weights_are_dequantized():
    assert convert_function(network, IMAGE, quantize="dynamic").ops["DEQUANTIZE"] == 1


def test_each_channel_has_its_own_scale():
    weights = random(64, 32) * np.logspace(-6, 0, 32, dtype=np.float32)
    weights[:, 3] = 0
    x = random(1, 64)
    for interpreter in convert_function(lambda x: x @ weights, x, quantize="dynamic").interpreters():
        error = interpreter.get_signature_runner()(x0=x)["y0"] - x @ weights
        assert (np.abs(error) <= 0.2 * np.abs(weights).max(0)).all()


@pytest.mark.parametrize("magnitude", [1e5, 1e-7])
def test_weights_outside_the_range_of_float16_stay_float32(magnitude):
    weights = random(64, 32) * np.float32(magnitude)
    assert_converts(lambda x: x @ weights, random(1, 64), quantize="float16", atol=1e-4 * magnitude)


def test_the_threshold_is_an_option():
    def convert(passes):
        return convert_function(lambda x: x * random(8), random(8), passes=passes).ops["DEQUANTIZE"]

    assert convert("legalize,quantize{mode=float16}") == 0
    assert convert("legalize,quantize{mode=float16 min-elements=8}") == 1


def largest_float_tensor(converted):
    tensors = Interpreter(model_content=converted.content).get_tensor_details()
    return max(np.prod(tensor["shape"]) for tensor in tensors if tensor["dtype"] is np.float32)


def test_a_table_is_dequantized_after_the_gather():
    def lookup(ids):
        return tf.gather(TABLE, ids)

    assert largest_float_tensor(assert_converts(lookup, IDS, unknown=[1], quantize="dynamic", atol=0.01)) < 200
    in_source_order = convert_function(lookup, IDS, quantize="dynamic", skip_pass=["optimize-op-order"])
    assert largest_float_tensor(in_source_order) == TABLE.size


def test_a_gather_that_grows_its_table_comes_after_the_dequantize():
    ids = random(600, dtype=np.int32, low=0, high=499)
    converted = assert_converts(lambda ids: tf.gather(TABLE, ids), ids, quantize="dynamic", atol=0.01)
    tensors = Interpreter(model_content=converted.content).get_tensor_details()
    assert max(np.prod(tensor["shape"]) for tensor in tensors if tensor["dtype"] is np.int8) == TABLE.size
