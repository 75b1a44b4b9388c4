"""`--devices`: the GPU's limits, the forms that ops take, device files, and what is shown."""

import itertools
import json
import os
import re
import subprocess
from typing import NamedTuple

import numpy as np
import pytest
import tensorflow as tf
import tflc
from command import run
from oracle import Converted, assert_converts, check_function, random, trace
from tflc.converter.devices.choosing import choose_devices
from tflc.converter.devices.device import is_weights
from tflc.converter.devices.gpu import GPU
from tflc.converter.errors import UsageError
from tflc.converter.formats.tflite.reader import read_tflite
from tflc.converter.ir import Constant, Op, Value, tensor_type, tfl
from tflc.converter.ir.types import FLOAT16, FLOAT32, INT8
from tflc.converter.ops.carried import FILLS_VARIABLES, carry

IMAGE, MATRIX, OTHER = random(1, 6, 6, 8), random(4, 6), random(4, 6, seed=1)


class Placed(NamedTuple):
    result: object
    file: Converted

    @property
    def reasons(self):
        return {op.op: op.reason for op in self.result.placement.fallbacks}

    @property
    def devices(self):
        return [partition.device for partition in self.result.placement.partitions]


def save(folder, function, *inputs, unknown=()):
    (folder / "model.pb").write_bytes(trace(function, inputs, unknown)[0].SerializeToString())
    return folder / "model.pb"


def place(folder, function, *inputs, devices="gpu", unknown=(), tolerance=1e-5, **options):
    """Convert, and check the result on the CPU."""
    model, output = save(folder, function, *inputs, unknown=unknown), folder / "model.tflite"
    outputs = trace(function, inputs)[1]
    names = {"input_tensor": [f"x{index}" for index in range(len(inputs))], "output_tensor": outputs}
    result = tflc.convert(model, output, devices=devices, verify_each=True, **names, **options)
    file = Converted(output.read_bytes())
    check_function(file, function, *inputs, rtol=tolerance, atol=tolerance)
    return Placed(result, file)


def flagged_by_tensorflow(*files):
    """For each file, the positions of the ops that the delegate's own checker refuses.

    After 2.17, TensorFlow's analyzer checks nothing and calls every model compatible.
    """
    python = os.environ.get("TFLC_TENSORFLOW_2_17_PYTHON") or pytest.skip("needs TensorFlow 2.17")
    analyze = "tf.lite.experimental.Analyzer.analyze(file, gpu_compatibility=True)"
    script = f"import sys, tensorflow as tf\nfor file in sys.argv[1:]: {analyze}"
    printed = subprocess.run([python, "-c", script, *files], capture_output=True, text=True, check=True).stdout
    reports = re.split(r"^=== .* ===$", printed, flags=re.MULTILINE)[1:]
    return [
        set(map(int, re.findall(r"Op#(\d+) .*\n\s*GPU COMPATIBILITY WARNING: (?!Subgraph)", text))) for text in reports
    ]


def device_file(folder, text, name="npu.toml"):
    (folder / name).write_text(text)
    return folder / name


def shuffle_channels(x):
    return tf.reshape(tf.transpose(tf.reshape(x, [-1, 6, 6, 2, 4]), [0, 1, 2, 4, 3]), [-1, 6, 6, 8])


def repeat_heads(x):
    return tf.reshape(tf.broadcast_to(x[:, :, None], [1, 6, 3, 6, 8]) * random(3, 1, 1), [1, 18, 6, 8])


GPU_FORMS = {
    "log_softmax": (lambda x: tf.nn.log_softmax(40 * x), MATRIX),
    "l2_normalization": (lambda x: tf.math.l2_normalize(x, -1), MATRIX * [[0], [1e-7], [1], [1]]),
    "ceil": (tf.math.ceil, MATRIX),
    "slice": (lambda x: tf.slice(x, [1, 2], [2, -1]), MATRIX),
    "index": (lambda x: x[:, -1, ::2], IMAGE),
    "index of a matrix": (lambda x: x[2], MATRIX),
    "pad": (lambda x: tf.pad(x, [[0, 1], [2, 0]], constant_values=3), MATRIX),
    "pad at rank 3": (lambda x: tf.pad(x, [[0, 0], [0, 1], [2, 0]], "REFLECT"), IMAGE[0]),
    "broadcast": (lambda x, y: x * y, random(3, 4, 6), OTHER),
    "broadcast_to": (lambda x: tf.broadcast_to(x, [3, 4, 6]), MATRIX),
    "gather": (lambda x: tf.gather(x, np.int64([[0, 3], [1, 1]]), axis=1), MATRIX),
    "backwards": (lambda x: x[::-2, 4:0:-1], MATRIX),
    "reverse": (lambda x: tf.reverse(x, [1]), MATRIX),
    "adjoint": (lambda x, y: tf.matmul(x, y, adjoint_a=True), random(2, 4, 6), random(2, 4, 5)),
    "mean": (lambda x: tf.reduce_mean(x, 2), IMAGE[0]),
    "local_response": (lambda x: tf.nn.local_response_normalization(x, 2), IMAGE),
    "shuffle": (shuffle_channels, IMAGE),
    "repeat": (repeat_heads, IMAGE),
}


@pytest.mark.parametrize("name", GPU_FORMS)
def test_an_op_is_rewritten_for_the_gpu(name, tmp_path):
    function, *inputs = GPU_FORMS[name]
    inputs = [np.float32(array) for array in inputs]
    (tmp_path / "plain.tflite").write_bytes(assert_converts(function, *inputs).content)
    assert tflc.inspect(tmp_path / "plain.tflite", devices="gpu").placement.fallbacks
    placed = place(tmp_path, function, *inputs)
    assert (placed.reasons, placed.devices, list(placed.result.notes)) == ({}, ["gpu"], [])


@pytest.mark.parametrize("function", [shuffle_channels, tf.nn.log_softmax, lambda x: x[:, 2], lambda x: x[:, :, ::-1]])
def test_a_form_keeps_an_unknown_batch(function, tmp_path):
    placed = place(tmp_path, function, IMAGE, unknown=[0])
    assert placed.devices == ["gpu"]
    check_function(placed.file, function, random(3, 6, 6, 8))


def test_a_search_for_a_form_ends_when_no_size_is_known(tmp_path):
    def function(x):
        return tf.exp(tf.transpose(x, [0, 2, 4, 1, 3]))[:, 0]

    assert place(tmp_path, function, random(2, 3, 2, 3, 2), unknown="all").devices == ["cpu"]


def test_a_tflite_file_is_priced_at_its_sizes_and_stays_resizable(tmp_path):
    def function(x):
        x = tf.nn.log_softmax(tf.nn.conv2d(x, random(3, 3, 8, 64) / 8, 1, "SAME"))
        return tf.nn.conv2d(x, random(3, 3, 64, 8) / 64, 1, "SAME")

    (tmp_path / "in.tflite").write_bytes(assert_converts(function, random(1, 96, 96, 8), atol=1e-4).content)
    result = tflc.convert(tmp_path / "in.tflite", tmp_path / "out.tflite", devices="cpu,gpu")
    assert [partition.device for partition in result.placement.partitions] == ["gpu"]
    check_function(Converted((tmp_path / "out.tflite").read_bytes()), function, random(2, 5, 7, 8), atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [{"quantize": "float16"}, {"quantize": "int8", "calibration": [random(1, 6, 6, 8, seed=n) for n in range(9)]}],
)
def test_a_quantized_model_is_placed_whole(options, tmp_path):
    def function(x):
        x = tf.nn.conv2d(x, random(1, 1, 8, 8) / 8, 1, "SAME")
        return tf.reduce_mean(tf.nn.conv2d(shuffle_channels(x), random(3, 3, 8, 8) / 8, 1, "SAME")[:, 2], 2)

    placed = place(tmp_path, function, IMAGE, tolerance=0.03, **options)
    assert placed.devices == ["gpu"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.tanh(x[0]) * random(6, 8) + random(6, 8, seed=1),
        lambda x: tf.reshape(tf.tanh(tf.reshape(x, [1, 6, 6, 2, 4])) * random(6, 1, 2, 4), [6, 48]),
    ],
)
def test_a_quantized_constant_changes_its_shape_with_its_op(function, tmp_path):
    placed = place(tmp_path, function, IMAGE, tolerance=0.06, quantize="int8", calibration=[IMAGE, IMAGE])
    assert placed.devices == ["gpu"]


@pytest.mark.parametrize(
    ("sized", "other"),
    [
        (tf.boolean_mask, np.array([True, False, True, True])),
        (lambda x, count: x[:count], np.int32(3)),
        (lambda x, shape: tf.reshape(x, shape), np.int32([3, 8])),
    ],
)
def test_a_size_that_depends_on_the_data_falls_back(sized, other, tmp_path):
    placed = place(tmp_path, lambda x, y: tf.sin(tf.nn.log_softmax(sized(tf.exp(x), y))), MATRIX, other)
    assert placed.reasons["sin"] == "gpu takes no tensor whose size depends on the data"
    assert "exp" not in placed.reasons and "LOG_SOFTMAX" in placed.file.ops
    assert any("depends on the data" in note for note in placed.result.notes)
    assert "sin" in {op.op for op in tflc.inspect(tmp_path / "model.tflite", devices="gpu").placement.fallbacks}


def test_a_size_that_follows_from_an_inputs_shape_does_not(tmp_path):
    def function(x, rows):
        return tf.sin(tf.reshape(tf.gather(x, rows), [tf.shape(x)[0] // 2, -1]))

    placed = place(tmp_path, function, MATRIX, np.int32([1, 2]), unknown=[0])
    assert "sin" not in placed.reasons and not placed.result.notes
    assert "sin" not in {op.op for op in tflc.inspect(tmp_path / "model.tflite", devices="gpu").placement.fallbacks}


def test_a_quantized_tensor_that_crosses_is_requantized(tmp_path):
    samples = [random(4, 6, seed=n) for n in range(9)]
    model = save(tmp_path, lambda x: tf.nn.log_softmax(x @ random(6, 6)), MATRIX)
    result = tflc.convert(
        model, tmp_path / "m.tflite", devices="gpu", quantize="int8", calibration=samples, io_type="int8"
    )
    assert result.placement.requantization > 0


REFUSED = [
    (tf.round, [MATRIX], "has no kernel for it"),
    (lambda x: tf.argmax(x, 1), [MATRIX], "has no kernel for it"),
    (lambda x: x + 1, [np.int32([1, 2])], "takes no int32 tensors here"),
    (lambda x: x // 3, [np.int32([1, -7])], "takes no int32 tensors here"),
    (tf.exp, [random(2, 2, 2, 2, 2)], "takes ranks up to 4, not 5"),
    (lambda x, y: x < y, [MATRIX, OTHER], "compares only for a single cast or select"),
    (lambda x: tf.pad(x, [[0, 0], [1, 1], [0, 0], [0, 0]], "SYMMETRIC"), [IMAGE], "takes only mode REFLECT"),
    (lambda x, begin: tf.slice(x, begin, [1, 2, 2, 2]), [IMAGE, np.int32([0, 1, 1, 1])], "needs its begin constant"),
    (lambda rows: tf.gather(MATRIX, rows), [np.int32([[1, 2]])], "takes only a vector of int32 indices"),
]


@pytest.mark.parametrize(("function", "inputs", "reason"), REFUSED)
def test_an_op_falls_back_with_its_reason(function, inputs, reason, tmp_path):
    placed = place(tmp_path, function, *inputs)
    assert list(placed.reasons.values()) == [f"gpu {reason}"]


def test_the_table_agrees_with_the_delegates_checker(tmp_path):
    """It knows nothing of dtypes, ranks, versions or parsers, so on these it must say just what we do."""
    shapes = [(), (8,), (1, 1), (1, 8), (6, 8), (6, 6, 8), (1, 6, 8), (1, 6, 6, 8), (6, 6, 6, 8)]
    inputs = [random(*shape) for shape in shapes]

    def function(*xs):
        ys = [combine(x, y) for x, y in itertools.combinations(xs, 2) for combine in (tf.add, tf.multiply)]
        for x in xs[1:]:
            ys += [tf.slice(x, [0] * x.shape.rank, [1] * x.shape.rank), x[..., ::2], x[..., 0], tf.nn.log_softmax(x)]
            ys += [tf.gather(x, indices, axis=-1) for indices in ([0, 0], [[0], [0]])]
            ys += [tf.pad(x, [[0, 0]] * (x.shape.rank - 1) + [[0, 1]], mode) for mode in ("CONSTANT", "SYMMETRIC")]
            ys += [tf.where(x > index, x, other) for index, other in enumerate([0.0, xs[1], -x])]
            ys += [tf.cast(x, tf.int32), tf.reduce_sum(x, -1), tf.nn.softmax(x), tf.cumsum(x), tf.nn.gelu(x)]
        return ys

    plain, fitted = tmp_path / "plain.tflite", tmp_path / "fitted.tflite"
    plain.write_bytes(assert_converts(function, *inputs).content)
    tflc.convert(plain, fitted, devices="gpu")
    check_function(Converted(fitted.read_bytes()), function, *inputs)
    for file, flagged in zip((plain, fitted), flagged_by_tensorflow(plain, fitted), strict=True):
        [main] = read_tflite(file, (), {})[0].entry_points
        ops = main.body.ops()[:-1]
        refused = {position for position, op in enumerate(ops) if GPU.fault(op) and not GPU.hazard(op)}
        assert len(flagged) > (30 if file is plain else 0) and len(ops) - len(flagged) > 100
        assert {(ops[n].name, *(x.shape for x in ops[n].operands), n in flagged) for n in flagged ^ refused} == set()


def test_a_rewrite_is_made_only_where_it_pays(tmp_path):
    def between_products(x):
        return tf.nn.log_softmax(x @ x) @ x

    small = place(tmp_path, between_products, random(4, 4), devices="cpu,gpu")
    assert small.devices == ["cpu"] and "LOG_SOFTMAX" in small.file.ops
    assert small.reasons["batch_matmul"] == "gpu takes it, but would cost more in all"
    large = place(tmp_path, between_products, random(400, 400) / 20, devices="cpu,gpu", tolerance=1e-3)
    assert large.devices == ["gpu"] and "LOG_SOFTMAX" not in large.file.ops


def test_what_the_delegate_would_get_wrong_is_rewritten_or_told(tmp_path):
    placed = place(
        tmp_path, lambda x, y: tf.matmul(x, y, adjoint_a=True), random(2, 4, 6), random(2, 4, 5), devices="cpu,gpu"
    )
    assert placed.devices == ["cpu"] and placed.file.ops["TRANSPOSE"] == 1
    [note] = place(tmp_path, lambda x: tf.cumsum(x, 1, exclusive=True), MATRIX).result.notes
    assert "would claim cumsum at 'Cumsum', but ignores exclusive and reverse" in note


def test_the_file_has_each_partitions_ops_together(tmp_path):
    def function(x):
        return [tf.sin(tf.round(scale(x))) for scale in (tf.exp, tf.tanh, tf.square)]

    assert place(tmp_path, function, MATRIX).devices == ["gpu", "cpu", "gpu"]
    [main] = read_tflite(tmp_path / "model.tflite", (), {})[0].entry_points
    assert [op.name for op in main.body.ops()[3:9]] == ["tfl.round"] * 3 + ["tfl.sin"] * 3


def test_a_loops_body_is_placed_by_itself(tmp_path):
    def function(x, count):
        return tf.while_loop(lambda n, x: n < count, lambda n, x: (n + 1, tf.nn.log_softmax(x * x)), (0, x))[1]

    placed = place(tmp_path, function, MATRIX, np.int32(3), tolerance=1e-4)
    assert [each.graph for each in placed.result.placement.partitions if each.device == "gpu"] == ["while: body"]
    assert placed.reasons["while"] == "gpu has no kernel for it"


OWN_FORMS = {
    "HARD_SWISH": lambda x: x * tf.nn.relu6(x + 3) / 6,
    "RELU6": lambda x: tf.nn.relu6(tf.exp(x) ** 2 + tf.tanh(x)) + tf.nn.relu6(x),
    "LEAKY_RELU": lambda x: tf.nn.leaky_relu(x, 0.3),
    "PRELU": lambda x: tf.nn.relu(x) - random(8) * tf.nn.relu(-x),
    "GELU": lambda x: tf.nn.gelu(x, approximate=True),
    "SQUARED_DIFFERENCE": lambda x: tf.math.squared_difference(x, tf.tanh(x)),
    "MEAN": lambda x: tf.reduce_mean(x, [1, 2]),
    "PACK": lambda x: tf.stack([x[0], tf.tanh(x[0])], -2),
    "UNPACK": lambda x: tf.unstack(x, axis=2),
    "SPLIT": lambda x: tf.split(x, 2, -1),
}


@pytest.mark.parametrize("lacked", OWN_FORMS)
def test_an_op_is_built_from_those_that_a_device_has(lacked, tmp_path):
    assert lacked in assert_converts(OWN_FORMS[lacked], IMAGE).ops
    file = device_file(tmp_path, f'based-on = "gpu"\nwithout = ["{lacked}", "SQUARE", "SPLIT_V"]')
    placed = place(tmp_path, OWN_FORMS[lacked], IMAGE, devices=file)
    assert placed.devices == ["npu"] and lacked not in placed.file.ops


def test_three_devices_each_take_what_they_do_best(tmp_path):
    text = 'ops = ["BATCH_MATMUL"]\nstatic-shapes = true\n[costs]\nmultiply-adds-per-second = 1e13\n'
    devices = ["cpu", "gpu", device_file(tmp_path, text + "transfer-bytes-per-second = 1e12")]

    def function(x):
        image = tf.reshape(x @ x, [1, 64, 64, 64])
        return tf.argmax(tf.nn.conv2d(image, np.eye(576, 64, dtype="f").reshape(3, 3, 64, 64), 1, "SAME"), -1)

    x = np.float32(random(512, 512, dtype=np.int32))
    placed = place(tmp_path, function, x, devices=devices)
    assert placed.devices == ["npu", "cpu", "gpu", "cpu"]  # the reshape is free on the way between the two
    assert placed.reasons["arg_max"] == "gpu has no kernel for it; npu has no kernel for it"
    assert tmp_path / "npu.toml" in placed.result.files_read
    unknown = place(tmp_path, lambda x, y: x @ y, random(2, 4, 4), random(2, 4, 5), devices=devices[2], unknown=[0])
    assert "needs static shapes" in unknown.reasons["batch_matmul"]


def test_a_device_file_reads_the_same_however_it_is_typed(tmp_path):
    clean = 'ops = ["CONV_2D", "ADD"]\ndtypes = ["int8"]\n[limits.CONV_2D]\nconstants = ["filter"]\nmax-rank = 4\n'
    typed = '\ufeffOps = "conv_2d, tfl.add"\r\n\r\nDTYPES = " Int8"\r\n'
    typed += '[Limits.conv_2d]\r\nconstants = "Filter"\r\nmax_rank = 4.0'
    (tmp_path / "NPU.TOML").write_bytes(typed.encode())
    [first], [second] = (
        choose_devices([path]).listed for path in (device_file(tmp_path, clean), tmp_path / "NPU.TOML")
    )
    assert first == second
    assert (first.ops["CONV_2D"].dtypes, first.ops["CONV_2D"].max_rank, first.ops["ADD"].max_rank) == ({INT8}, 4, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the device has no ops"),
        ('ops = ["CONV2D"]', r"'CONV2D' is unknown in ops \(did you mean CONV_2D\?\)"),
        ('ops = ["ADD"]\nmax-ranks = 4', "did you mean max-rank"),
        ('ops = ["ADD"]\nmax-rank = 4\nmax_rank = 3', "sets a key twice"),
        ('ops = ["ADD"]\nmax-rank = 2.5', "takes a whole number"),
        ('ops = ["ADD"]\ndtypes = ["float"]', "unknown in dtypes"),
        ("ops = [1]", "takes a list of names"),
        ('ops = ["ADD"]\ncosts = 3', "must be a table"),
        ('ops = ["ADD"]\n[costs]\nmemory-bytes-per-second = 0', "takes a number from 1"),
        ('ops = ["ADD"]\n[costs]\nop-microseconds = nan', "takes a number from 0"),
        ('[limits.ADD]\nconstants = ["z"]', "it takes x, y"),
        ('name = "cpu"\nops = ["ADD"]', "the CPU runs every op"),
        ('name = "<b>"\nops = ["ADD"]', "is no name for a device"),
        ('name = "gpu"\nops = ["ADD"]', "two devices are called gpu"),
        ("ops = ADD", "is not TOML"),
    ],
)
def test_a_bad_device_file_is_refused(text, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        choose_devices(["gpu", device_file(tmp_path, text)])


def test_a_custom_op_does_not_hide_the_builtin_of_its_name(tmp_path):
    file = device_file(tmp_path, 'ops = ["SIN", "cos"]\ncustom-ops = ["Sin", "Cos"]\n[limits.Sin]\nmax-rank = 2')
    [device] = choose_devices([file]).listed
    ranks = {name: limits.max_rank for name, limits in device.ops.items()}
    assert ranks == {"SIN": None, "COS": None, "Sin": 2, "Cos": None}


def test_an_op_that_fills_a_variable_is_no_weights():
    op = Op(tfl.dequantize, [Value.of(Constant.of([0], FLOAT16))], [tensor_type(FLOAT32, [1])], {})
    assert is_weights(op.result)
    op.attrs = {FILLS_VARIABLES: True}
    carry(op, "DEQUANTIZE", [(1,)])
    assert not is_weights(op.result)


def test_a_device_may_have_an_op_without_tensors(tmp_path):
    op = Op(tfl.dequantize, [], [], {})
    carry(op, "CALL_ONCE", [])
    [device] = choose_devices([device_file(tmp_path, 'ops = ["CALL_ONCE"]')]).listed
    assert device.fault(op) is None


def test_a_file_may_price_the_cpu(tmp_path):
    devices = choose_devices([device_file(tmp_path, "[costs]\nop-microseconds = 7", "cpu.toml"), "GPU"])
    assert [device.name for device in devices.all] == ["cpu", "gpu"]
    assert devices.cpu_competes and devices.all[0].costs.op_microseconds == 7


def test_the_commands_show_partitions_and_fallbacks(tmp_path):
    model = save(tmp_path, lambda x: tf.sin(tf.round(tf.exp(x), name="rounded")), MATRIX)
    page, output = tmp_path / "page.html", tmp_path / "m.tflite"
    shown = run("convert", model, "-o", output, "--devices", " GPU ", "--report", page).output
    assert "cpu 1 op in 1 partition, gpu 2 ops in 2 partitions" in shown and "1 round: gpu has no kernel" in shown
    assert re.search(r">rounded</a></td><td[^>]*>gpu has no kernel for it", page.read_text())
    for inspected in (model, output):
        text = run("inspect", inspected, "--devices", "gpu").stdout
        assert re.findall(r"\d +serving_default +(\w+) ", text) == ["gpu", "cpu", "gpu"]
        assert "falls back to the cpu: gpu has no kernel for it\n  round  rounded" in text
    found = json.loads(run("inspect", output, "--devices", "gpu", "--json").stdout)["placement"]
    assert found["partitions"][1]["ops"] == [{"op": "round", "node": "rounded", "reason": "gpu has no kernel for it"}]
    failed = run("convert", model, "-o", tmp_path / "none.tflite", "--devices", "cpu,gpus")
    assert failed.exit_code == 2 and "did you mean gpu" in failed.output


def test_a_config_file_names_a_device_beside_it(tmp_path):
    save(tmp_path, tf.exp, MATRIX)
    device_file(tmp_path, 'ops = ["EXP"]')
    config = device_file(tmp_path, 'model = "model.pb"\noutput = "m.tflite"\ndevices = ["npu.toml"]', "config.toml")
    assert "npu 1 op in 1 partition" in run("convert", "--config", config).output


@pytest.mark.parametrize(
    "passes",
    [
        "tfl-target-annotation,tfl-raise-target-subgraphs,tfl-get-alternative-subgraph,tfl-compute-cost,tfl-pick-subgraphs",
        "cluster-ops-by-policy{device-specs=gpu}",
        "cluster-ops-by-policy{device-specs=gpu},tf-device-cluster-outlining",
    ],
)
def test_what_opt_partitions_still_converts(passes, tmp_path):
    def function(x):
        return tf.nn.log_softmax(tf.nn.relu(x @ random(6, 6) + 1)) * x

    (tmp_path / "in.tflite").write_bytes(assert_converts(function, MATRIX, unknown=[0]).content)
    parted = run("opt", tmp_path / "in.tflite", "--pass-pipeline", passes, "-o", tmp_path / "parted.mlir")
    assert parted.exit_code == 0, parted.output
    assert re.search("call|tf_device", (tmp_path / "parted.mlir").read_text())
    tflc.convert(tmp_path / "parted.mlir", tmp_path / "out.tflite", verify_each=True)
    check_function(Converted((tmp_path / "out.tflite").read_bytes()), function, MATRIX)
