"""Full-integer quantization: what keeps its accuracy, what it measures, and what it refuses."""

import numpy as np
import pytest
import tensorflow as tf
from integer_models import RUNS, Quantized, decibels, normal, samples
from oracle import convert_path
from tflc.converter.errors import CheckError, ModelError, UsageError
from tflc.converter.runtime.litert import Session

IMAGES = samples(1, 8, 8, 4)
ROWS = samples(4, 16)
UNEVEN = np.geomspace(0.02, 20, 16, dtype=np.float32)
fake_quant = tf.quantization.fake_quant_with_min_max_args


def dense(x, outputs=16, seed=0):
    return x @ normal(x.shape[-1], outputs, scale=x.shape[-1] ** -0.5, seed=seed) + normal(
        outputs, scale=0.1, seed=seed
    )


def hard_swish(x):
    return x * tf.nn.relu6(x + 3) / 6


def uneven_block(activation, gated=False):
    """As in a mobile network: channels of very different ranges, which a depthwise convolution evens out again."""

    def block(x):
        x = activation(tf.nn.conv2d(x, normal(1, 1, 4, 16, scale=0.5) * UNEVEN, 1, "SAME"))
        if gated:
            x *= tf.sigmoid(dense(tf.reduce_mean(x, [1, 2], keepdims=True) / UNEVEN))
        return tf.nn.depthwise_conv2d(x, normal(3, 3, 16, 1) / UNEVEN[:, None], [1] * 4, "SAME")

    return block


@pytest.fixture
def options(tmp_path):
    """With these, no op is widened and no result refused."""
    (tmp_path / "int8.toml").write_text('[[rule]]\nmode = "int8"\n')
    return {"recipe": tmp_path / "int8.toml", "min_snr": -100}


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("activation", [tf.nn.relu, tf.nn.relu6, tf.nn.leaky_relu, tf.nn.silu, hard_swish])
def test_equalization_rescues_uneven_channels(activation, gated, options):
    block = uneven_block(activation, gated)
    equalized = Quantized(block, IMAGES, **options)
    assert equalized.precisions == {"int8"}
    assert "HARD_SWISH" not in equalized.ops and equalized.ops["QUANTIZE"] == 1
    assert equalized.snr() > max(24, Quantized(block, IMAGES, skip_pass=["equalize-channels"], **options).snr() + 10)


def test_equalization_leaves_the_float_model_as_it_is():
    def network(x):
        y = uneven_block(hard_swish, gated=True)(x) * UNEVEN
        y += tf.nn.conv2d(
            tf.nn.silu(tf.nn.conv2d(y / UNEVEN, normal(1, 1, 16, 16) * UNEVEN, 1, "SAME")),
            normal(1, 1, 16, 16),
            1,
            "SAME",
        )
        return dense(tf.reshape(tf.nn.max_pool2d(tf.nn.relu(y + UNEVEN), 4, 4, "VALID"), [1, -1]))

    equalized = Quantized(network, IMAGES, skip_pass=["plan-quantization", "apply-quantization"])
    assert "QUANTIZE" not in equalized.ops and "HARD_SWISH" not in equalized.ops
    assert equalized.snr() > 100


def test_a_range_leaves_out_what_its_reader_ignores(options):
    def squashed(x):
        return tf.tanh(dense(x) * np.float32([60] + [1] * 15))

    assert (
        Quantized(squashed, ROWS, **options).snr()
        > Quantized(squashed, ROWS, skip_pass=["trim-ranges", "equalize-channels"], **options).snr() + 6
    )


MASKINGS = {
    "added": lambda scores, keep: scores + (1 - tf.cast(keep, tf.float32)) * -1e9,
    "subtracted": lambda scores, keep: scores - 1e30 * (1 - tf.cast(keep, tf.float32)),
    "selected": lambda scores, keep: tf.where(keep > 0, scores, -np.inf),
    "causal": lambda scores, keep: scores + np.triu(np.full((4, 4), -1e9, np.float32), 1),
}


def attention(masking):
    return lambda x, keep: tf.nn.softmax(MASKINGS[masking](tf.matmul(x, dense(x), transpose_b=True) / 4, keep)) @ x


PADDED = np.int32([[1, 1, 1, 0], [1, 0, 0, 0], [1, 1, 1, 1]] * (RUNS // 3))


@pytest.mark.parametrize("masking", MASKINGS)
def test_a_mask_does_not_take_up_the_range(masking):
    quantized = Quantized(attention(masking), ROWS, PADDED, integer_only=True)
    assert quantized.snr() > 26


@pytest.mark.parametrize("integer_only", [False, True])
def test_a_mask_works_even_if_no_sample_is_padded(integer_only):
    quantized = Quantized(attention("added"), ROWS, np.ones_like(PADDED), integer_only=integer_only)
    assert quantized.snr(ROWS[:6], PADDED[:6]) > 26


def test_a_mask_can_be_an_input():
    def attend(x, mask):
        return tf.nn.softmax(dense(x, 4) + mask)

    assert Quantized(attend, ROWS, np.float32((1 - PADDED) * -1e30), integer_only=True).snr() > 26


def boxes_and_scores(x):
    return tf.concat([tf.sigmoid(dense(x, 4)) * 640, tf.sigmoid(dense(x, 4, seed=1))], -1, name="detections")


@pytest.mark.parametrize(("integer_only", "wider"), [(False, "float32"), (True, "int16")])
def test_each_part_of_an_output_keeps_its_precision(integer_only, wider):
    quantized = Quantized(boxes_and_scores, ROWS, integer_only=integer_only)
    assert quantized.snr(part=np.s_[..., 4:]) > 26
    precisions = {(layer.op, layer.precision) for layer in quantized.result.fidelity.layers}
    assert {("CONCATENATION", wider), ("FULLY_CONNECTED", "int8")} <= precisions


def test_a_collapse_fails_with_the_layer_to_blame():
    with pytest.raises(CheckError, match=r"'y0, part 2' at -?\d\.\d dB(.|\n)*of the noise: \w+ at '(detections|y0)'"):
        Quantized(boxes_and_scores, ROWS, io_type="int8")
    assert Quantized(boxes_and_scores, ROWS, io_type="int8", min_snr=-20).snr() > 30


@pytest.mark.parametrize("integer_only", [False, True])
def test_layer_normalization_of_unequal_tokens(integer_only):
    def normalized(x):
        mean, variance = tf.nn.moments(x, -1, keepdims=True)
        return dense((x - mean) * tf.math.rsqrt(variance + 1e-6))

    quantized = Quantized(normalized, ROWS * np.float32([[0.2], [1], [3], [8]]), integer_only=integer_only)
    assert quantized.snr() > 24
    assert ("float32" in quantized.precisions) != integer_only


def test_the_measurement_is_true():
    quantized = Quantized(lambda x: dense(tf.nn.relu(dense(x)), seed=1), ROWS)
    fidelity = quantized.result.fidelity
    assert fidelity.runs == RUNS
    assert fidelity.outputs[0][:2] == ("serving_default", "y0")
    assert fidelity.outputs[0].snr == pytest.approx(quantized.snr(ROWS), abs=0.3)
    assert sum(layer.share for layer in fidelity.layers) == pytest.approx(1)
    assert fidelity.layers[-1].snr == pytest.approx(fidelity.outputs[0].snr, abs=2)


def test_a_higher_floor_widens_more():
    def network(x):
        return tf.tanh(dense(tf.tanh(dense(x)), seed=1))

    assert Quantized(network, ROWS).snr() < 40 < Quantized(network, ROWS, min_snr=40).snr()
    with pytest.raises(CheckError, match="below 90"):
        Quantized(network, ROWS, integer_only=True, min_snr=90)


def test_a_choice_is_judged_by_what_it_is_made_from():
    def best(x):
        logits = dense(x)
        return [tf.argmax(logits, -1, name="choice"), tf.gather(normal(16, 8), tf.argmax(logits, -1, name="choice"))]

    quantized = Quantized(best, ROWS)
    assert [output.name for output in quantized.result.fidelity.outputs] == ["y0, before choice"]
    assert np.mean(quantized.outputs(ROWS)[0] == best(ROWS)[0]) > 0.9


def test_integer_only_names_what_has_no_kernel():
    with pytest.raises(ModelError, match=r"1 op must stay in float(.|\n)*SIN at 'wave'"):
        Quantized(lambda x: tf.sin(dense(x), name="wave"), ROWS, integer_only=True)


def test_sizes_are_never_rounded():
    def halved(x):
        size = tf.cast(tf.cast(tf.shape(x)[1:3], tf.float32) * 0.75, tf.int32)
        return tf.image.resize(tf.nn.conv2d(x, normal(1, 1, 4, 4), 1, "SAME"), size)

    assert Quantized(halved, IMAGES, unknown=(1, 2)).snr(normal(1, 1, 100, 36, 4, scale=0.8)) > 24


@pytest.mark.parametrize(
    ("mode", "io_type"),
    [("int8", "int8"), ("int8", "uint8"), ("int8", "int16"), ("int16x8", "int16"), ("int16x8", "uint8")],
)
def test_integer_inputs_and_outputs(mode, io_type):
    quantized = Quantized(
        lambda x, y: [dense(x) + y, x, tf.constant(UNEVEN)], ROWS, ROWS * 2, quantize=mode, io_type=io_type
    )
    session = Session(quantized.content)
    assert {port.dtype.name for port in (*session.inputs().values(), *session.outputs().values())} == {io_type}
    assert quantized.float_tensors == []
    assert quantized.snr() > 28


def test_integer_inputs_suit_float_ops_too():
    quantized = Quantized(lambda x, unused: tf.sin(x), ROWS, ROWS, io_type="int8")
    assert {port.dtype.name for port in Session(quantized.content).inputs().values()} == {"int8"}
    assert quantized.snr() > 28


def test_bytes_for_pixels_need_no_float():
    pixels = np.random.default_rng(0).integers(0, 256, (RUNS, 4, 16), np.uint8)
    quantized = Quantized(
        lambda x: dense(tf.cast(x, tf.float32) / 127.5 - 1), pixels, integer_only=True, io_type="int8"
    )
    assert quantized.float_tensors == [] and quantized.snr() > 28


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"quantize": "int8"}, "give samples of its inputs with --calibration"),
        ({"quantize": "dynamic", "integer_only": True}, "--integer-only is for full-integer"),
        ({"quantize": None, "io_type": "int8"}, "--io-type is for full-integer"),
        ({"quantize": "float16", "min_snr": 20}, "--min-snr is measured on samples"),
        ({"default_range": "6:0"}, "is empty"),
    ],
)
def test_options_that_make_no_sense(flags, message):
    with pytest.raises(UsageError, match=message):
        Quantized(dense, ROWS, calibrated=False, **flags)


def test_a_recipe_sets_each_op(tmp_path):
    def network(x):
        for seed, name in enumerate(["first", "second", "third", "fourth"]):
            x = tf.tanh(tf.matmul(x, normal(x.shape[-1], 64, scale=0.15, seed=seed), name=name))
        return x

    rules = {"first": "float", "second": "int16x8", "third": "dynamic"}
    (tmp_path / "r.toml").write_text(
        "".join(f'[[rule]]\nname = "{name}"\nmode = "{mode}"\n' for name, mode in rules.items())
    )
    quantized = Quantized(network, ROWS, recipe=tmp_path / "r.toml")
    precisions = {
        layer.node: layer.precision for layer in quantized.result.fidelity.layers if layer.op == "FULLY_CONNECTED"
    }
    assert precisions == {"first": "float32", "second": "int16", "third": "float32", "fourth": "int8"}
    assert quantized.snr() > 28
    only_named = Quantized(network, ROWS, recipe=tmp_path / "r.toml", quantize=None)
    assert [layer.node for layer in only_named.result.fidelity.layers if layer.precision != "float32"] == ["second"]


@pytest.mark.parametrize("integer_only", [False, True])
def test_a_tied_table_is_stored_once(integer_only):
    table = normal(500, 256) * np.geomspace(0.5, 2, 500, dtype=np.float32)[:, None] + normal(256)
    ids = np.random.default_rng(0).integers(0, 500, (RUNS, 8), np.int32)

    def tied(ids):
        shared = tf.constant(table)
        return tf.matmul(tf.gather(shared, ids), shared, transpose_b=True)

    quantized = Quantized(tied, ids, integer_only=integer_only)
    assert len(quantized.content) < table.size * 1.25
    assert quantized.snr() > 26 and quantized.result.fidelity.outputs[0].snr > 26


def recurrence(steps):
    def run(x):
        def step(index, state):
            scaled = tf.cond(
                tf.equal(index % 2, 0), lambda: dense(state) * (1 + tf.cast(index, tf.float32)), lambda: state
            )
            return index + 1, tf.tanh(scaled / 4) + x

        return tf.while_loop(lambda index, _: index < steps, step, (0, tf.zeros_like(x)))[1]

    return run


@pytest.mark.parametrize("mode", ["int8", "int16x8"])
def test_loops_and_branches_carry_integers(mode):
    quantized = Quantized(recurrence(7), ROWS, quantize=mode, integer_only=True)
    assert quantized.ops["WHILE"] == quantized.ops["IF"] == quantized.ops["DEQUANTIZE"] == 1
    assert quantized.snr() > 26


def test_a_branch_that_no_sample_takes_stays_in_float():
    def branching(x):
        return tf.cond(tf.reduce_max(x) > 100, lambda: tf.exp(x / 100) * 5, lambda: dense(x))

    quantized = Quantized(branching, ROWS)
    assert "no sample reaches it" in {layer.reason for layer in quantized.result.fidelity.layers}
    assert quantized.snr() > 28
    with pytest.raises(ModelError, match="no sample reaches it"):
        Quantized(branching, ROWS, integer_only=True)


@pytest.mark.parametrize("cell", ["LSTM", "GRU"])
def test_recurrent_layers(cell, tmp_path):
    import keras

    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((6, 4), name="x"), getattr(keras.layers, cell)(8, return_sequences=True)])
    model.export(tmp_path / "model", verbose=False)
    data = samples(6, 4)
    converted = convert_path(tmp_path / "model", quantize="int8", integer_only=True, calibration=data)
    assert converted.ops["DEQUANTIZE"] == 1
    for xnnpack in (True, False):
        [got] = Session(converted.content, xnnpack=xnnpack).run({"x": data}).values()
        assert decibels(got, model(data).numpy()) > 31


def test_state_and_every_signature_are_calibrated(tmp_path):
    module = tf.Module()
    module.total = tf.Variable(np.zeros((4, 16), np.float32))
    spec = [tf.TensorSpec((4, 16), name="x")]
    add = tf.function(lambda x: {"y": module.total.assign_add(tf.abs(dense(x)))}, input_signature=spec)
    peek = tf.function(lambda x: {"y": module.total + x * 10}, input_signature=spec)
    tf.saved_model.save(module, tmp_path / "model", signatures={"add": add, "peek": peek})
    converted = convert_path(tmp_path / "model", quantize="int8", integer_only=True, calibration=ROWS)
    assert converted.ops["DEQUANTIZE"] == 2
    wanted = [[function(x)["y"].numpy() for x in ROWS] for function in (add, peek)]
    for xnnpack in (True, False):
        session = Session(converted.content, xnnpack=xnnpack)
        for key, want in zip(("add", "peek"), wanted, strict=True):
            assert decibels(np.stack([session.run({"x": x}, key)["y"] for x in ROWS]), np.stack(want)) > 24


def trained(activations, weights):
    def network(x):
        x = tf.nn.conv2d(activations(x, 4.0), weights(tf.constant(normal(3, 3, 4, 8, scale=0.2))), 1, "SAME")
        x = activations(tf.nn.relu(x * normal(8) + normal(8, seed=1)), 5.0)
        return activations(tf.reshape(x, [1, -1]) @ weights(tf.constant(normal(512, 4, scale=0.05))), 6.0)

    return network


def by_channel(weights):
    peaks = tf.reduce_max(tf.abs(weights), range(weights.shape.rank - 1)) * 1.3
    return tf.quantization.fake_quant_with_min_max_vars_per_channel(weights, -peaks, peaks, narrow_range=True)


def round_trip(x, peak=1.0):
    return tf.quantization.quantize_and_dequantize_v2(x, -peak, peak, range_given=True, narrow_range=True)


TRAININGS = {
    "per tensor": (lambda x, peak: fake_quant(x, -peak / 2, peak), lambda w: fake_quant(w, -1, 1, narrow_range=True)),
    "per channel": (lambda x, peak: fake_quant(x, -peak, peak * 127 / 128), by_channel),
    "round trips": (round_trip, round_trip),
    "four bits": (lambda x, peak: fake_quant(x, -peak, peak, 4), lambda w: fake_quant(w, -1, 1, 4, narrow_range=True)),
}


@pytest.mark.parametrize("name", TRAININGS)
def test_a_trained_model_keeps_its_ranges_and_needs_no_data(name):
    quantized = Quantized(trained(*TRAININGS[name]), IMAGES, calibrated=False, integer_only=True, io_type="int8")
    assert quantized.float_tensors == [] and "MUL" not in quantized.ops
    step = Session(quantized.content).outputs()["y0"].scale
    wanted = np.stack([quantized.function(x) for x in IMAGES[:8]])
    for xnnpack in (True, False):
        assert np.abs(quantized.outputs(IMAGES[:8], xnnpack=xnnpack)[0] - wanted).max() < 1.01 * step


def test_activations_trained_by_channel_keep_their_bounds():
    def network(x):
        return tf.quantization.fake_quant_with_min_max_vars_per_channel(
            dense(fake_quant(x, -4, 4)), -UNEVEN / 10, UNEVEN / 10
        )

    assert Quantized(network, ROWS, calibrated=False, integer_only=True).snr() > 28


def test_ranges_that_the_user_gives():
    def network(x):
        return fake_quant(dense(tf.nn.leaky_relu(dense(x)), seed=1), -3, 3)

    untold = Quantized(network, ROWS, calibrated=False)
    assert "it has no range" in {layer.reason for layer in untold.result.fidelity.layers}
    told = Quantized(network, ROWS, calibrated=False, io_type="uint8", default_range="-4:4", input_stats=["120:32"])
    assert Session(told.content).inputs()["x0"][2:] == (1 / 32, 120)
    assert told.float_tensors == [] and told.snr() > 26
