"""The modes that quantize only weights, each run with XNNPACK and without."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from oracle import assert_converts, convert_function, convert_path, random
from tflc.converter.errors import UsageError

MODES = ("float16", "dynamic", "weight-int8", "weight-int4")
FLOORS = dict(zip(MODES, (60, 36, 40, 18), strict=True))  # dB
IMAGE = random(1, 6, 6, 128)
TABLE = random(500, 64)
IDS = random(2, 5, dtype=np.int32, low=0, high=499)


def snr(converted, function, *inputs):
    """Of the worst output, in the worse of the two runtimes."""
    expected = [np.asarray(each, np.float64) for each in tf.nest.flatten(function(*map(tf.constant, inputs)))]
    ratios = []
    for interpreter in converted.interpreters():
        outputs = interpreter.get_signature_runner()(**{f"x{index}": x for index, x in enumerate(inputs)})
        for index, want in enumerate(expected):
            assert outputs[f"y{index}"].shape == want.shape
            ratios.append(np.square(want).sum() / (np.square(outputs[f"y{index}"] - want).sum() + 1e-200))
    return 10 * np.log10(np.min(ratios))


def quantized_snr(function, *inputs, **options):
    return snr(convert_function(function, *inputs, **options), function, *inputs)


def outside_xnnpack(converted):
    """The names of the ops that run, but not in the delegate."""
    interpreter = converted.interpreters()[0]
    interpreter.allocate_tensors()
    ops = interpreter._get_ops_details()
    makers = {tensor: op for op in ops for tensor in op["outputs"]}  # the delegate's nodes come last, and win
    names, pending = set(), [each["index"] for each in interpreter.get_output_details()]
    while pending:
        if op := makers.pop(pending.pop(), None):
            names.add(op["op_name"])
            pending += list(op["inputs"])
    return names - {"DELEGATE"}


def largest_float_tensor(converted):
    tensors = Interpreter(model_content=converted.content).get_tensor_details()
    return max(np.prod(tensor["shape"]) for tensor in tensors if tensor["dtype"] is np.float32)


def recipe(folder, text):
    (folder / "recipe.toml").write_text(f"[[rule]]\n{text}")
    return folder / "recipe.toml"


def network(x):
    x = tf.nn.depthwise_conv2d(x, random(3, 3, 128, 1) / 3, [1] * 4, "SAME")
    x = tf.nn.relu(tf.nn.conv2d(x, random(1, 1, 128, 256) / 10, 1, "SAME"))
    x = tf.nn.relu(tf.nn.conv2d(x, random(2, 2, 256, 8) / 30, 2, "SAME"))
    return tf.reshape(tf.nn.tanh(x), [1, -1]) @ (random(72, 512) / 10)


@pytest.mark.parametrize(("mode", "share"), [*zip(MODES, (0.52, 0.31, 0.31, 0.27), strict=True)])
def test_files_shrink_stay_close_and_run_in_xnnpack(mode, share):
    converted = convert_function(network, IMAGE, quantize=mode)
    assert snr(converted, network, IMAGE) > FLOORS[mode] - 4
    assert len(converted.content) < share * len(convert_function(network, IMAGE).content)
    assert outside_xnnpack(converted) == set()


@pytest.mark.parametrize(("mode", "count"), [("dynamic", 1), ("weight-int8", 4)])
def test_dynamic_dequantizes_only_depthwise_weights(mode, count):
    assert convert_function(network, IMAGE, quantize=mode).ops["DEQUANTIZE"] == count


def upsample(x):
    return tf.nn.relu(tf.nn.conv2d_transpose(x, random(3, 3, 8, 32), [1, 8, 8, 8], 2) + random(8))


LAYERS = {
    "vector": (lambda x: tf.linalg.matvec(random(40, 64), x), random(64)),
    "rows of a high rank": (lambda x: tf.nn.relu(x @ random(64, 41) + random(41)), random(2, 3, 2, 64)),
    "depth of no whole blocks": (lambda x: x @ random(91, 32), random(3, 91)),
    "rank 6": (lambda x: x @ random(91, 32), random(2, 1, 2, 1, 2, 91)),
    "flattened input": (lambda x: tf.reshape(x, [-1, 120]) @ random(120, 32), random(3, 4, 30)),
    "weights on the left": (lambda x: random(3, 16, 32) @ x, random(3, 32, 5)),
    "weights for each head": (lambda x: tf.matmul(x, random(3, 16, 32), transpose_b=True), random(3, 5, 32)),
    "grouped": (lambda x: tf.nn.conv2d(x, random(3, 3, 8, 32), 1, "SAME"), random(1, 4, 4, 32)),
    "strided pointwise": (lambda x: tf.nn.conv2d(x, random(1, 1, 32, 32), 2, "SAME"), random(1, 4, 4, 32)),
    "transposed": (upsample, random(1, 4, 4, 32)),
    "volume": (lambda x: tf.nn.conv3d(x, random(2, 2, 2, 8, 16), [1] * 5, "SAME"), random(1, 3, 3, 3, 8)),
    "table": (lambda ids: tf.gather(TABLE, ids), IDS),
    "table of no whole blocks": (lambda ids: tf.gather(random(500, 50), ids), IDS.astype(np.int64)),
    "table of matrices": (lambda ids: tf.gather(random(500, 4, 8), ids), np.int32(7)),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", LAYERS)
def test_every_kind_of_layer(name, mode):
    function, x = LAYERS[name]
    converted = convert_function(function, x, unknown=[0] * (name != "transposed"), quantize=mode)
    assert snr(converted, function, x) > FLOORS[mode]
    assert largest_float_tensor(converted) < 1024 or converted.ops["DEQUANTIZE"]


@pytest.mark.parametrize("granularity", ['granularity = "tensor"', 'granularity = "channel"', "block-size = 64"])
@pytest.mark.parametrize("name", ["depth of no whole blocks", "table of no whole blocks", "grouped"])
def test_other_granularities(name, granularity, tmp_path):
    function, x = LAYERS[name]
    assert quantized_snr(function, x, quantize="weight-int4", recipe=recipe(tmp_path, granularity)) > 18


def test_a_recipe_can_make_a_transposed_convolution_dynamic(tmp_path):
    x = random(1, 4, 4, 32)
    converted = convert_function(upsample, x, recipe=recipe(tmp_path, 'mode = "dynamic"'))
    assert snr(converted, upsample, x) > 36
    assert "DEQUANTIZE" not in converted.ops


def test_each_channel_has_its_own_scale():
    weights = random(64, 32) * np.logspace(-6, 0, 32, dtype=np.float32)
    weights[:, 3] = 0
    x = random(1, 64)
    for interpreter in convert_function(lambda x: x @ weights, x, quantize="dynamic").interpreters():
        error = interpreter.get_signature_runner()(x0=x)["y0"] - x @ weights
        assert (np.abs(error) <= 0.2 * np.abs(weights).max(0)).all()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("magnitude", [1e6, 1e-4, 1e-9])
def test_weights_of_any_magnitude(magnitude, mode):
    weights = random(64, 32) * np.float32(magnitude)
    weights[:32, :5] = 0
    assert quantized_snr(lambda x: x @ weights, random(4, 64), quantize=mode) > FLOORS[mode]


@pytest.mark.parametrize("mode", MODES)
def test_what_is_not_weights_stays_exact(mode):
    masked = np.where(random(200, 16) > 0, -np.inf, random(200, 16, seed=1)).astype(np.float32)
    numbers = np.arange(4096, dtype=np.float32) + 3000

    def function(ids):
        tables = (masked, numbers, numbers.reshape(-1, 4))
        return [*(tf.gather(table, ids) for table in tables), tf.constant(TABLE)]

    assert_converts(function, IDS % 200, quantize=mode, rtol=0, atol=0)


@pytest.mark.parametrize("mode", MODES)
def test_weights_that_are_also_an_output_are_filled_in(mode):
    assert quantized_snr(lambda x: (x @ TABLE, tf.constant(TABLE)), random(2, 500), quantize=mode) > FLOORS[mode]


def test_the_threshold_is_an_option():
    def convert(passes):
        return convert_function(lambda x: x * random(8), random(8), passes=passes).ops["DEQUANTIZE"]

    assert convert("legalize,quantize{mode=float16}") == 0
    assert convert("legalize,quantize{mode=float16 min-elements=8}") == 1


@pytest.mark.parametrize("mode", MODES)
def test_a_table_is_never_widened_whole(mode):
    converted = convert_function(lambda ids: tf.gather(TABLE, ids), IDS, unknown=[1], quantize=mode)
    assert largest_float_tensor(converted) <= len(TABLE)


def test_a_table_keeps_columns_of_unlike_units():
    units = np.logspace(-3, 3, 64, dtype=np.float32)
    assert (
        quantized_snr(lambda ids: tf.nn.softsign(tf.gather(TABLE * units, ids) / units), IDS, quantize="dynamic") > 40
    )


@pytest.mark.parametrize("calibration", [None, random(20, 5, dtype=np.int32, low=0, high=499)], ids=["", "data"])
@pytest.mark.parametrize(("mode", "bits"), [*zip(MODES, (16, 8, 8, 4.5), strict=True)])
def test_a_tied_table_is_stored_once(mode, bits, calibration):
    table = random(500, 256) * np.linspace(0.1, 2, 256, dtype=np.float32)

    def function(ids):
        tied = tf.constant(table)
        return tf.matmul(tf.tanh(tf.gather(tied, ids)), tied, transpose_b=True)

    converted = convert_function(function, IDS, quantize=mode, calibration=calibration)
    assert snr(converted, function, IDS) > FLOORS[mode]
    assert len(converted.content) < table.size * bits / 8 + 16000


UNITS = np.float32(np.where(np.arange(128) % 40, 1, 50))  # a few inputs are far larger, as in transformers


def test_columns_are_balanced_without_data():
    weights = random(128, 64) / UNITS[:, None]
    assert quantized_snr(lambda x: x @ weights, random(8, 128) * UNITS, quantize="dynamic") > 30  # else 18


@pytest.mark.parametrize("mode", MODES[1:])
def test_what_all_rows_share_costs_no_levels(mode):
    table = TABLE + 20 * random(64)

    def function(ids):
        tied = tf.constant(table)
        rows = tf.gather(tied, ids) - table.mean(0)
        logits = tf.matmul(rows, tied, transpose_b=True)
        return rows, logits - tf.reduce_mean(logits, -1, keepdims=True)

    assert quantized_snr(function, IDS, unknown=[1], quantize=mode) > FLOORS[mode]


def test_even_columns_cost_no_op():
    assert convert_function(lambda x: x @ TABLE, random(2, 500), quantize="dynamic").ops == {"FULLY_CONNECTED": 1}


def correlated(count, seed):
    """Rows near a subspace that does not hold the origin."""
    return (random(count, 12, seed=seed) @ random(12, 128) + random(count, 128, seed=seed) / 5 + 3) * UNITS


@pytest.mark.parametrize("mode", MODES[1:])
@pytest.mark.parametrize("shape", [(128,), (4, 32), (1, 1, 128)])
def test_data_lowers_the_error_on_other_data(mode, shape):
    def function(x):
        if len(shape) == 3:
            return tf.nn.conv2d(x, random(1, 1, 128, 64), 1, "SAME")
        return tf.reshape(x, [-1, 128]) @ random(128, 64) + random(64)

    x, data = correlated(16, 1).reshape(-1, *shape), correlated(300, 2).reshape(-1, *shape)
    plain = quantized_snr(function, x, unknown=[0], quantize=mode)
    gain = 0 if (mode, len(shape)) == ("dynamic", 3) else 6  # there, the input's own rounding remains
    assert quantized_snr(function, x, unknown=[0], quantize=mode, calibration=data) > plain + gain


@pytest.mark.parametrize("data", [np.zeros((50, 128), np.float32), random(1, 128), random(10, 128) * (UNITS > 1)])
def test_poor_data_does_little_harm(data):
    function = lambda x: x @ random(128, 64)  # noqa: E731
    assert quantized_snr(function, random(8, 128, seed=1), unknown=[0], quantize="dynamic", calibration=data) > 28


@pytest.mark.parametrize(("cell", "form"), [("LSTM", "loop"), ("GRU", "loop"), ("LSTM", "fused"), ("GRU", "unroll")])
def test_recurrent_layers(cell, form, tmp_path):
    tf.keras.utils.set_random_seed(0)
    layer, x = getattr(tf.keras.layers, cell)(64, return_sequences=True), random(1, 6, 32)
    layer.build(x.shape)
    module = tf.Module()
    module.weights = [weight.value for weight in layer.weights]
    serve = tf.function(
        lambda x0: {"y0": layer(x0)}, input_signature=[tf.TensorSpec([1, None if form == "loop" else 6, 32])]
    )
    tf.saved_model.save(module, tmp_path, serve.get_concrete_function())
    for mode in MODES:
        converted = convert_path(tmp_path, quantize=mode, rnn=form, calibration=random(20, 6, 32, seed=1))
        overhead = 40000 if form == "unroll" else 12000
        assert snr(converted, layer, x) > FLOORS[mode] - 3
        assert len(converted.content) < (2.1 if mode == "float16" else 1.3) * layer.count_params() + overhead


def test_an_old_runtime_gets_weights_that_it_can_widen():
    converted = convert_function(network, IMAGE, quantize="dynamic", runtime_version="2.14")
    assert converted.ops["DEQUANTIZE"] == 2
    assert snr(converted, network, IMAGE) > 32


@pytest.mark.parametrize("mode", MODES)
def test_a_file_can_be_quantized_again(mode, tmp_path):
    (tmp_path / "half.tflite").write_bytes(convert_function(network, IMAGE, quantize="float16").content)
    converted = convert_path(tmp_path / "half.tflite", quantize=mode)
    assert snr(converted, network, IMAGE) > FLOORS[mode] - 4
    assert len(converted.content) < 1.05 * len(convert_function(network, IMAGE, quantize=mode).content)


@pytest.mark.parametrize(("mode", "dequantizes"), [("float16", 1), ("dynamic", 0), ("weight-int8", 1)])
@pytest.mark.parametrize("is_symmetric", [True, False])
def test_trained_levels_are_kept(mode, dequantizes, is_symmetric):
    def function(x):
        low = -2 if is_symmetric else -1
        return x @ tf.quantization.fake_quant_with_min_max_args(TABLE, low, 2, narrow_range=is_symmetric)

    x = random(2, 500)
    converted = convert_function(function, x, quantize=mode)
    assert converted.ops["DEQUANTIZE"] == (dequantizes if is_symmetric else 1)
    assert snr(converted, function, x) > (100 if converted.ops["DEQUANTIZE"] else 40)
    assert len(convert_function(function, x, quantize="weight-int4").content) < 0.65 * len(converted.content)


def test_an_unknown_mode_is_refused():
    with pytest.raises(UsageError, match="nonsense"):
        convert_function(network, IMAGE, quantize="nonsense")
