"""What upstream's passes make, run in LiteRT or TensorFlow. The tests of their text are in lit/."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from command import DIGITS, run
from oracle import Converted, check_function, convert_function, convert_path, random, trace
from tflc.converter.formats.mlir import to_text
from tflc.converter.formats.mlir.reader import parse_mlir
from tflc.converter.ir import Constant, Op, tfl
from tflc.converter.ir.types import FLOAT32
from upstream import exported

LIT = Path(__file__).with_name("lit")
IMAGE, WEIGHTS, BIAS = random(1, 6, 6, 4), random(3, 3, 4, 4, seed=1) / 4, random(4, seed=2)
SCHEMES = {
    "int8": "quantize-signed",
    "per-tensor": "quantize-signed disable-per-channel",
    "uint8": "",
    "int16": "quantize-signed activation-number-of-bits=16",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def opt(*arguments, input=None):
    result = run("opt", *arguments, input=input)
    assert result.exit_code == 0, result.output
    return result.stdout


def flatbuffer(text, *passes):
    opt(*passes, "-o", "out.tflite", input=text)
    return Converted(Path("out.tflite").read_bytes())


def converted(text):
    Path("in.mlir").write_text(text)
    return convert_path("in.mlir")


def as_text(function, *inputs):
    graph_def, outputs = trace(function, inputs)
    Path("in.pb").write_bytes(graph_def.SerializeToString())
    return opt("in.pb", *[f"--output-tensor={name}" for name in outputs])


def with_statistics(text, x):
    """The text, with the range that each float tensor has for this input."""
    module = parse_mlir(text)
    [function] = module.functions.values()
    body, result_attrs, results = function.body, function.result_attrs, list(function.body.results)
    values = [value for op in body.ops() for value in op.results if value.dtype is FLOAT32]
    body.terminator.set_operands(values)
    function.result_attrs = {index: {"tf_saved_model.index_path": (f"v{index}",)} for index in range(len(values))}
    arrays = flatbuffer(to_text(module)).interpreters()[1].get_signature_runner()(x0=x)
    body.terminator.set_operands(results)
    function.result_attrs = result_attrs
    statistics = tfl.opaque("stats")
    statistics.name = "quantfork.stats"
    for value, array in [(body.arguments[0], x), *[(value, arrays[f"v{index}"]) for index, value in enumerate(values)]]:
        op = Op(statistics, (), [value.type], {"layerStats": Constant.of([array.min(), array.max()], FLOAT32)})
        value.replace_uses(body.insert(op, value.op.next if value.op else body.first).result)
        op.set_operands([value])
    return to_text(module)


def network(x):
    y = tf.nn.relu(tf.nn.conv2d(x, WEIGHTS, 1, "SAME") + BIAS)
    y = tf.nn.depthwise_conv2d(y, WEIGHTS[..., :1], [1, 1, 1, 1], "SAME") - x
    pooled = tf.concat([tf.nn.max_pool2d(y, 2, 2, "VALID"), tf.nn.avg_pool2d(x, 2, 2, "VALID")], 3)
    gated = tf.nn.relu6(pooled) * tf.sigmoid(pooled) + tf.nn.relu(pooled)
    features = tf.reduce_mean(tf.pad(gated, [[0, 0], [1, 1], [0, 0], [0, 0]]), [1, 2])
    logits = features @ random(8, 6, seed=3) / 4
    return tf.nn.softmax(logits), tf.tanh(tf.transpose(tf.reshape(logits, [2, 3])))


def prepared(scheme):
    Path("float.tflite").write_bytes(convert_function(network, IMAGE).content)
    text = with_statistics(opt("float.tflite"), IMAGE)
    return opt(f"--tfl-prepare-quantize=post-training-quantize {SCHEMES[scheme]}", input=text)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_statistics_lead_to_integer_kernels(scheme):
    text = opt("--tfl-quantize", "--tfl-post-quantize", input=prepared(scheme))
    assert text.count('"tfl.dequantize"') == 2
    for model in (flatbuffer(text), converted(text)):
        check_function(model, network, IMAGE, atol=0.05)
    if scheme != "int16":  # upstream's quantized types have at most 32 bits, and these biases 64
        check_function(Converted(exported(text)), network, IMAGE, atol=0.05)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_pairs_alone_run_in_floats(scheme):
    text = prepared(scheme)
    for model in (flatbuffer(text), converted(text)):
        check_function(model, network, IMAGE, atol=0.05)


def test_no_activation_is_quantized_to_32_bits():
    text = """!q = tensor<2x!quant.uniform<i32:f32, 0.5>>
    func.func @main(%x: tensor<2xf32>) -> !q {
      %0 = "tfl.quantize"(%x) {qtype = !q} : (tensor<2xf32>) -> !q
      return %0 : !q
    }"""
    result = run("opt", "-o", "out.tflite", input=text)
    assert result.exit_code == 1 and "quantizes floats to int32" in result.output


@pytest.mark.parametrize("passes", [[], ["--tfl-quantize"]])
def test_a_scale_of_zero_is_refused(passes):
    text = (LIT / "tfl-quantize.mlir").read_text().split("// -----")[0].replace("i32:f32, 0.125", "i32:f32, 0.0")
    result = run("opt", *passes, "-o", "out.tflite", input=text)
    assert result.exit_code == 1 and "not positive" in result.output


def test_a_blocked_layer_runs_in_floats():
    text = opt("--tfl-quantize=ops-blocklist=tfl.conv_2d", "--tfl-post-quantize", input=prepared("int8"))
    assert re.search(r'"tfl.conv_2d".* -> tensor<1x6x6x4xf32>', text)
    check_function(flatbuffer(text), network, IMAGE, atol=0.05)


def test_without_adaptors_inputs_and_outputs_are_integers():
    model = flatbuffer(prepared("int8"), "--tfl-quantize", "--tfl-post-quantize=emit-quant-adaptor-ops=false")
    interpreter = model.interpreters()[0]
    assert {x["dtype"] for x in interpreter.get_input_details() + interpreter.get_output_details()} == {np.int8}


def trained(x):
    fake_quant = tf.quantization.fake_quant_with_min_max_vars
    weights = tf.quantization.fake_quant_with_min_max_vars_per_channel(
        WEIGHTS, [-0.4] * 4, [0.4] * 4, narrow_range=True
    )
    y = tf.nn.conv2d(fake_quant(x, -1.5, 1.0, narrow_range=True), weights, 1, "SAME")
    return fake_quant(y, -3.0, 3.0), fake_quant(x, -1.5, 1.0, narrow_range=True)


def test_casts_compute_what_fake_quant_did():
    text = opt("--quant-convert-fake-quant-to-qdq", input=as_text(trained, IMAGE))
    assert "FakeQuantWith" not in text
    check_function(converted(text), trained, IMAGE)


def test_a_trained_layer_reaches_an_integer_kernel():
    passes = ["--tfl-legalize-tf", "--tfl-prepare-quantize=quantize-signed post-training-quantize", "--tfl-quantize"]
    text = opt("--quant-convert-fake-quant-to-qdq", *passes, "--tfl-post-quantize", input=as_text(trained, IMAGE))
    assert re.search(r'"tfl.conv_2d".* -> tensor<1x6x6x4x!quant', text)
    check_function(converted(text), trained, IMAGE, atol=0.05)


def layers(x):
    y = tf.nn.elu(tf.nn.bias_add(tf.nn.conv2d(x, WEIGHTS, 2, "SAME"), BIAS))
    return tf.nn.relu6(tf.nn.bias_add(tf.matmul(tf.reshape(y, [1, 36]), random(4, 36), transpose_b=True), BIAS))


def test_fused_kernels_run_in_tensorflow_and_convert():
    text = opt("--tf-fused-kernel-matcher", input=as_text(layers, IMAGE))
    check_function(converted(text), layers, IMAGE)
    opt("-o", "fused.pb", input=text)
    graph_def = tf.compat.v1.GraphDef.FromString(Path("fused.pb").read_bytes())
    assert {"_FusedConv2D", "_FusedMatMul"} <= {node.op for node in graph_def.node}
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        got = session.run("y0:0", {"x0:0": IMAGE})
    np.testing.assert_allclose(got, layers(IMAGE), atol=1e-5)


@pytest.mark.parametrize(
    "passes",
    [
        "quant-add-quantization-unit-loc, quant-lift-quantizable-spots-as-functions-drq",
        "tf-functional-to-executor-conversion, tf-executor-split-into-island-per-op, "
        "tf-executor-update-control-dependencies",
    ],
)
def test_a_model_computes_the_same_afterwards(passes):
    text = opt(f"--pass-pipeline={passes}", input=as_text(layers, IMAGE))
    tf.mlir.experimental.run_pass_pipeline(text, "")
    check_function(converted(text), layers, IMAGE)


@pytest.mark.parametrize("name", ["gathers_bytes", "gathers_rows_with_a_scale_for_each_column"])
def test_a_late_dequantization_gives_the_same(name):
    [text] = [x for x in (LIT / "quant-propagate-quantize-type.mlir").read_text().split("// -----") if f"@{name}(" in x]
    inputs = {"input_0": random(4, 3, dtype=np.int8), "input_1": np.int32([3, 1]), "input_2": random(2, 4)}
    expected = converted(text).interpreters()[0].get_signature_runner()(**inputs)
    converted(opt("--quant-propagate-quantize-type", input=text)).check(inputs, expected)


def test_lowered_globals_keep_their_state():
    class Counter(tf.Module):
        def __init__(self):
            self.counts = tf.Variable([1.0, 2.0, 3.0])

        @tf.function(input_signature=[tf.TensorSpec([3])])
        def count(self, x):
            self.counts.assign_add(x)
            return {"y": tf.gather(self.counts, [2, 0])}

    model = Counter()
    tf.saved_model.save(model, "model", signatures=model.count)
    text = opt("model", "--inline", "--tf-saved-model-lower-globals-to-mlprogram")
    assert "ml_program.global_store" in text and "resource" not in text
    tf.mlir.experimental.run_pass_pipeline(text, "")
    runner = converted(text).interpreters()[0].get_signature_runner("serving_default")
    assert [runner(x=np.float32([1, 0, 2]))["y"].tolist() for _ in range(2)] == [[5, 2], [7, 3]]


def test_unit_locations_are_upstreams():
    text = (LIT / "quant-add-quantization-unit-loc.mlir").read_text().split("// -----")[0]
    pipeline = "func.func(quant-add-quantization-unit-loc)"
    theirs = parse_mlir(tf.mlir.experimental.run_pass_pipeline(text, pipeline, show_debug_info=True))
    mine = parse_mlir(opt(f"--pass-pipeline={pipeline}", "--mlir-print-debuginfo", input=text))
    assert [op.location.text for op in mine.walk()[:-1]] == [op.location.text for op in theirs.walk()[:-1]]


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--tfl-prepare-quantize=input-ranges=1|0", "each MIN below its MAX"),
        ("--tfl-prepare-quantize=input-ranges=0|1 post-training-quantize", "another option rules out"),
        ("--tfl-prepare-quantize=activation-number-of-bits=16", "add quantize-signed"),
        ("--tfl-prepare-quantize=quantize-allowlist=missing", "no such function"),
        ("--tfl-quantize=numeric-verify", "has no option"),
        ("--tfl-post-quantize=enable-no-side-effect=Mine", "takes NAME=true"),
    ],
)
def test_no_option_is_ignored(flag, complaint):
    result = run("opt", LIT / "tfl-prepare-quantize-options.mlir", flag)
    assert result.exit_code == 2 and complaint in result.output


def test_a_plain_conversion_imports_none_of_their_bodies():
    script = f"import sys, tflc; tflc.convert({str(DIGITS)!r}, 'out.tflite'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "tflc.passes.upstream.quantization" in loaded
    assert [name for name in loaded if re.match(r"tflc\.passes\.(upstream\.\w+\.|quantize\.integer)", name)] == []
