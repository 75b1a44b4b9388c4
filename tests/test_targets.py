"""--target micro, --runtime-version and --batch-size, with each model run on the runtime that it is for."""

import kernel_probe
import numpy as np
import pytest
import target_runtimes
import tensorflow as tf
from oracle import assert_close, assert_converts, convert_function, convert_path, random
from random_graphs import describe, fault_in, generate
from test_kernel_limits import HIGH_RANKS, PROBED, spanning
from tflc.converter.errors import ModelError, UsageError
from tflc.converter.targets import choose_target

MICRO, OLD = {"target": "micro"}, {"runtime_version": "2.14"}
both_targets = pytest.mark.parametrize("target", [MICRO, OLD], ids=["micro", "2.14"])


def run_on(target, converted, *inputs):
    """The outputs of two calls, with XNNPACK too where there is one."""
    runtime, feed = target_runtimes.runtime_for(target), {f"x{n}": np.asarray(x) for n, x in enumerate(inputs)}
    for xnnpack in (False,) if runtime == target_runtimes.MICRO else (False, True):
        for outputs in target_runtimes.run(runtime, converted.content, [feed, feed], xnnpack):
            yield [outputs[f"y{index}"] for index in range(len(outputs))]


def assert_runs(target, function, *inputs, atol=1e-5, **options):
    converted = convert_function(function, *inputs, **target, **options)
    expected = [np.asarray(y) for y in tf.nest.flatten(function(*map(tf.constant, inputs)))]
    for outputs in run_on(target, converted, *inputs):
        for index, (got, want) in enumerate(zip(outputs, expected, strict=True)):
            is_narrowed = target is MICRO and want.dtype == np.int64
            assert_close(got, want.astype(np.int32) if is_narrowed else want, f"y{index}", atol=atol)
    return converted


@both_targets
def test_kernels_run_what_their_records_claim(target):
    chosen = choose_target(target.get("target", "litert"), target.get("runtime_version"))
    faults = {name: kernel_probe.faults_of(name, target=chosen) for name in PROBED}
    assert {name: found for name, found in faults.items() if found} == {}


@both_targets
def test_high_ranks(target):
    for name, (function, *inputs) in HIGH_RANKS.items():
        if (target, name) != (MICRO, "integer mean"):
            assert_runs(target, function, *inputs)


X, IMAGE = random(2, 3, 4), random(1, 6, 6, 4)
WIDE, PICKS = spanning(np.int32, 3, 5), np.int32([2, 0, 2])
SUBSTITUTED = {
    "gelu": (lambda x: (tf.nn.gelu(3 * x), tf.nn.gelu(3 * x, approximate=True)), X),
    "tile": (lambda x: (tf.tile(x, [2, 1, 3]), tf.tile(x[:1], [2, 2, 2])), X),
    "constant power": (lambda x: [x**3, x**-2, 2.5**x, *[tf.abs(x) ** n for n in (0.5, -0.5, 1.7, 40.0)]], X),
    "any power": (tf.pow, np.float32([[-2], [0], [0.5], [3]]), np.float32([0, 1, 2, 3, 0.5])),
    "angles": (
        lambda y, x: (tf.atan2(y + 0 * x, x + 0 * y), tf.atan(x), tf.asin(x / 9)),
        np.float32([[-2], [0], [1e-3], [3]]),
        np.float32([0, 3, -3, 0.1, -9]),
    ),
    "empty part": (lambda x: tf.concat([tf.sin(part) for part in tf.split(x, [1, 0, 3], 2)], 2), X),
    "select": (lambda x, y: (tf.compat.v1.where(x > 0, x, -x), tf.where(y > 0, y, 7)), X, WIDE),
    "sign and clip": (lambda x: (tf.sign(tf.round(x)), tf.clip_by_value(x, -1, 1)), X),
    "fill": (lambda x: tf.concat([tf.fill([2, 3, 4], x[0, 0, 0]), x], 0), X),
    "one hot": (lambda x: (tf.one_hot(x, 4), tf.one_hot(x, 2, 5, -1, axis=0)), PICKS),
    "reductions": (lambda x: (tf.reduce_prod(x, [1, 2]), tf.reduce_any(x > 1.5, -1)), X),
    "buckets": (lambda x: tf.raw_ops.Bucketize(input=x, boundaries=[-1, 0, 0.5]), X.round()),
    "local response": (lambda x: tf.nn.local_response_normalization(x, 2, 1.5, 0.3, 0.75), IMAGE),
    "segments": (lambda x, ids: tf.math.unsorted_segment_sum(x, ids, 4), X[0], PICKS),
    "computed index": (lambda x, i: (x[:, i], x[1, -i, 1:]), X, np.int32(2)),
    "moved integers": (lambda x, i: (tf.transpose(x), tf.gather(x, i), tf.transpose(x > 0)), WIDE, PICKS),
    "integer arithmetic": (lambda x, y: (x // y, x % y, -x, tf.abs(x)), WIDE, np.int32([3, -3, 70000, -1, 1])),
    "integer reductions": (lambda x: (tf.reduce_max(x, 1), tf.argmin(x), tf.cumsum(x // 9, 1, True, True)), WIDE),
    "int64 indices": (lambda x, ids: (tf.argmax(x, 2), tf.gather(x, ids[None], axis=1), ids > 0), X, np.int64(PICKS)),
    "uint8 image": (lambda x: tf.cast(x, tf.float32) / 255, spanning(np.uint8, 2, 3)),
    "grouped convolution": (lambda x: tf.nn.conv2d(x, random(3, 3, 2, 6), 1, "SAME"), IMAGE),
}


@pytest.mark.parametrize("name", SUBSTITUTED)
def test_micro_runs_what_it_has_no_kernel_for(name):
    assert_runs(MICRO, *SUBSTITUTED[name])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: tf.math.top_k(x, 2)[0], "topk_v2 at 'TopKV2'.*TFLite Micro has no kernel"),
        (lambda x: tf.boolean_mask(x, x > 0), "where at .*TFLite Micro has no kernel"),
        (lambda x: x[: tf.argmax(x[0, 0], output_type=tf.int32)], "strided_slice at .*needs static shapes"),
        (lambda x: tf.argmax(x) * 2**40, "no int64 kernel"),
    ],
)
def test_micro_names_what_it_cannot_run(function, message):
    with pytest.raises(ModelError, match=message):
        convert_function(function, X, **MICRO)


def test_micro_refuses_int64_arithmetic_of_any_rank():
    with pytest.raises(ModelError, match="no int64 kernel"):
        convert_function(lambda x: x * x, np.ones([2] * 9, np.int64), **MICRO)


def test_micro_needs_static_inputs():
    assert_runs(MICRO, tf.sin, X[:1], unknown=[0])
    assert_runs(MICRO, tf.sin, X, unknown=[0], batch_size=2)
    with pytest.raises(ModelError, match="add --input-tensor x0=1,SIZE,4"):
        convert_function(tf.sin, X, unknown=[0, 1], **MICRO)


def test_micro_runs_one_signature(tmp_path):
    signatures = {f.__name__: tf.function(f).get_concrete_function(tf.TensorSpec([2])) for f in (tf.sin, tf.cos)}
    tf.saved_model.save(tf.Module(), str(tmp_path), signatures)
    with pytest.raises(ModelError, match="choose one with --signature"):
        convert_path(tmp_path, **MICRO)


def test_batch_size_removes_the_shape_arithmetic():
    def function(x, scale):
        return tf.reshape(x, [tf.shape(x)[0] * 3, tf.shape(x)[2]]) * scale + tf.cast(tf.shape(x)[0], tf.float32)

    assert "SHAPE" in assert_converts(function, X, X[0, 0], unknown=[(0, 0)]).ops
    assert "SHAPE" not in assert_converts(function, X, X[0, 0], unknown=[(0, 0)], batch_size=2).ops


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 5}, "finds no unknown batch"),
        ({"batch_size": 0}, "from 1 up"),
        ({"runtime_version": "2.9"}, "give 2.14 or later"),
        ({"runtime_version": "new"}, "such as 2.14"),
        (MICRO | OLD, "no numbered releases"),
        (MICRO | {"quantize": "dynamic"}, "use --quantize int8"),
    ],
)
def test_options_that_make_no_sense(options, message):
    with pytest.raises(UsageError, match=message):
        convert_function(tf.sin, X, **options)


def test_what_2_14_gets_wrong_or_lacks():
    def function(x, y, wide):
        return tf.matmul(x, y, transpose_a=True), tf.split(wide, 2, 1), tf.pad(x > 0, [[1, 0]] * 4)

    assert_runs(OLD, function, random(6, 1, 3, 4), random(4, 3, 2), spanning(np.int64, 2, 4), unknown=[(2, 1)])
    with pytest.raises(ModelError, match=r"2\.14 does not know the operator version"):
        convert_function(lambda x: tf.cast(tf.cast(x, tf.bfloat16), tf.float32), X, **OLD)


def network(x):
    x = tf.nn.gelu(tf.nn.conv2d(x, random(3, 3, 4, 32) / 6, 2, "SAME") + random(32))
    x = tf.nn.depthwise_conv2d(tf.tile(x, [1, 2, 1, 1]), random(3, 3, 32, 1) / 4, [1] * 4, "SAME")
    x = tf.sqrt(tf.exp(tf.tanh(x)))
    return tf.reshape(x, [1, -1]) @ (random(576, 32) / 24) + random(32)


@pytest.mark.parametrize(
    ("target", "mode"),
    [
        (MICRO, "int8"),
        (MICRO, "int16x8"),
        *[(OLD, m) for m in ("float16", "dynamic", "weight-int8", "int8", "int16x8")],
    ],
)
def test_quantized(target, mode):
    data = {"calibration": [{"x0": random(1, 6, 6, 4, seed=n)} for n in range(24)]} if mode.startswith("int") else {}
    converted = convert_function(network, IMAGE, quantize=mode, **data, **target)
    want = network(IMAGE).numpy()
    for [got] in run_on(target, converted, IMAGE):
        assert np.linalg.norm(got - want) < 0.05 * np.linalg.norm(want)
    assert len(converted.content) < 0.6 * len(convert_function(network, IMAGE, **target).content)
    if (target, mode) == (MICRO, "int8"):
        assert (converted.ops["QUANTIZE"], converted.ops["DEQUANTIZE"]) == (1, 1)  # GELU, EXP and SQRT are tables


@both_targets
def test_random_graphs(target):
    graphs = [generate(seed, **target) for seed in range(1000, 1020)]
    faults = {describe(graph): fault for graph in graphs if (fault := fault_in(graph))}
    assert {graph: fault for graph, fault in faults.items() if not fault.startswith("Refusal")} == {}
    assert len(graphs) - len(faults) >= 8  # that ran
