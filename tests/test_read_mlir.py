"""Reading MLIR text: ours and upstream's, written again and converted. More of the syntax is tested in lit/."""

import io
import os

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from mlir_fuzzing import check, mutated, seeds
from oracle import Converted, assert_close, convert_path, random
from tensorflow.python.ops import control_flow_util
from tfl_examples import EXAMPLES
from tfl_modules import CASES, module_of
from tflc import api
from tflc.api.opt import optimize
from tflc.converter.errors import ModelError, UsageError
from tflc.converter.formats.mlir import Style, to_text
from tflc.converter.formats.mlir.reader import parse_mlir
from tflc.converter.formats.tensorflow import InputTensor, Selection
from tflc.converter.ir import UNKNOWN, Constant, Quantization, ShapeAttr, TensorType, Value, tfl
from tflc.converter.ir.types import DTYPES, FLOAT32, INT4, INT8, RESOURCE, STRING, VARIANT
from tflc.options.opt import OptOptions
from upstream import imported

X = random(3, 2)
SINE = """
func.func @main(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %0 = "tf.Sin"(%x) : (tensor<3x2xf32>) -> tensor<3x2xf32> loc("sine")
  %1 = "tf.Neg"(%0) : (tensor<3x2xf32>) -> tensor<3x2xf32> loc("minus")
  return %1 : tensor<3x2xf32>
}
"""


def assert_round_trips(text):
    module = parse_mlir(text)
    assert to_text(module) == text
    assert to_text(parse_mlir(to_text(module, style=Style(is_generic=True)))) == text


def convert_text(text, folder, selection=None):
    (path := folder / "model.mlir").write_bytes(text if isinstance(text, bytes) else text.encode())
    return convert_path(path, selection)


def constant_in(text):
    [op] = parse_mlir(f'"my.op"() {{value = {text}}} : () -> ()').declarations
    return op.attrs["value"].load()


@pytest.mark.parametrize("name", CASES)
def test_our_text_gives_the_same_bytes_and_the_same_answers(name, tmp_path):
    example = CASES[name]()
    assert_round_trips(text := to_text(example.module))
    optimize(text.encode(), output := tmp_path / "model.tflite", OptOptions())
    example.check(output.read_bytes())


def test_every_builtin_gets_its_record_back():
    for name, operands, shape, attrs in EXAMPLES:
        record = tfl.records[name]
        dtype = FLOAT32 if FLOAT32 in record.kernel.dtypes else min(record.kernel.dtypes, key=str)
        module = module_of(lambda b, x: b.create(record, *operands(x), **attrs), x=TensorType(dtype, shape))  # noqa: B023
        assert_round_trips(text := to_text(module))
        records = [{op.definition for op in each.walk()} for each in (module, parse_mlir(text))]
        assert records[0] <= records[1], name


@pytest.mark.parametrize(
    "dtype", [each for each in DTYPES.values() if each not in (RESOURCE, VARIANT, STRING)], ids=str
)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3), (7, 11)])
def test_elements_survive_bit_for_bit(dtype, shape):
    bits = np.frombuffer(np.random.default_rng(0).bytes(int(np.prod(shape)) * dtype.itemsize), np.uint8)
    bits = bits & 1 if dtype.name == "bool" else bits.view(np.int8) >> 4 if dtype is INT4 else bits
    array = bits.view(dtype.numpy).reshape(shape)
    [function] = parse_mlir(to_text(module_of(lambda b: b.constant(array, dtype)))).functions.values()
    read = function.body.results[0].constant
    assert (read.dtype, read.shape, read.load().tobytes()) == (dtype, shape, array.tobytes())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dense<-0.0> : tensor<2xf32>", np.float32([-0.0, -0.0])),
        ("dense<[0x7F800000, 1.5e+00]> : tensor<2xf32>", np.float32([np.inf, 1.5])),
        ('dense<"0x0000803F"> : tensor<2xf32>', np.float32([1, 1])),
        ("dense<[255, -128]> : tensor<2xi8>", np.int8([-1, -128])),
        ('dense<"0x05"> : tensor<3xi1>', np.array([True, False, True])),
        ('dense<"0x0F07"> : tensor<2xi4>', np.int8([-1, 7])),
        ("dense<[(1.0,2.0)]> : tensor<1xcomplex<f32>>", np.complex64([1 + 2j])),
        ("dense<[[1], // a comment\n [2]]> : tensor<2x1xi64>", np.int64([[1], [2]])),
    ],
)
def test_upstreams_spellings_of_elements(text, expected):
    array = constant_in(text)
    assert (array.dtype, array.shape, array.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())


def test_a_resource_at_the_end_of_the_file():
    text = '"my.op"() {value = dense_resource<blob> : tensor<2xi16>} : () -> ()'
    section = '{-# dialect_resources: { builtin: { blob: "0x0400000001000200" } } #-}'
    assert "dense<[1, 2]> : tensor<2xi16>" in to_text(parse_mlir(f"{text}\n{section}"))


@pytest.mark.parametrize(
    ("dtype", "quantization"),
    [
        (INT8, Quantization(0.1, -3)),
        (INT8, Quantization([0.1, 2**-20], 0, 0, narrow_range=True)),
        (INT4, Quantization([0.5, 0.25], 0, 0, narrow_range=True)),
        (INT4, Quantization([0.5, 0.25, 2, 4], block_size=2)),
    ],
)
def test_quantized_types(dtype, quantization):
    stored = Value.of(Constant.of([[1, 2, -3, 4]] * 2, dtype), "weights", quantization)
    assert_round_trips(text := to_text(module_of(lambda b: b.dequantize(stored))))
    assert parse_mlir(text).walk()[0].data.type == stored.type


def test_a_scale_keeps_all_its_digits():
    text = '"my.op"() : () -> tensor<!quant.uniform<u8:f32, 0.00784313725490196:128>>'
    assert text in to_text(parse_mlir(text))


def test_an_error_points_at_its_place():
    with pytest.raises(ModelError) as caught:
        parse_mlir('func.func @f() {\n  "my.op"() : () -> tensor<2y3xf32>\n}', "in.mlir")
    assert str(caught.value) == (
        'in.mlir:2:28: expected a type\n  "my.op"() : () -> tensor<2y3xf32>\n                           ^'
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('"a.b"() {x = ' + "[" * 5000, "nested past the limit"),
        ('"a.b"() ({' * 5000, "nested past the limit"),
        ('"a.b"() : () -> () loc(' + "callsite(" * 5000, "nested past the limit"),
        ("#a0 = [1]\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60)), "aliases expand past"),
        ('"a.b"() : () -> tensor<' + "1x" * 40 + "f32>", "rank is past the limit"),
        ("ML\xefR\x0d", "bytecode"),
    ],
    ids=lambda text: repr(text[:24]),
)
def test_limits(text, cause):
    with pytest.raises(ModelError, match=cause):
        parse_mlir(text.encode("latin-1"))


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(seeds()), st.randoms(use_true_random=True))
def test_damaged_text_ends_in_a_clean_error(seed, generator):
    check(mutated(seed, generator))


@pytest.mark.parametrize(
    "saved", [b"\xef\xbb\xbf" + SINE.encode(), SINE.replace("\n", " \r\n\r\n"), SINE.replace("  ", "\t").strip()]
)
def test_text_as_editors_save_it(saved):
    assert to_text(parse_mlir(saved)) == to_text(parse_mlir(SINE))


def test_utf16_is_named():
    with pytest.raises(ModelError, match="UTF-16"):
        parse_mlir(SINE.encode("utf-16"))


def test_a_bare_function_is_a_model(tmp_path):
    convert_text(SINE, tmp_path).check({"input_0": X}, {"output_0": -np.sin(X)})


def test_cuts_and_other_shapes(tmp_path):
    rows = random(5, 2)
    resized = Selection(inputs=[InputTensor("input_0", ShapeAttr((UNKNOWN, 2)))], outputs=["sine"])
    convert_text(SINE, tmp_path, resized).check({"input_0": rows}, {"sine": np.sin(rows)})
    convert_text(SINE, tmp_path, Selection(inputs=[InputTensor("sine")])).check({"sine": X}, {"output_0": -X})
    with pytest.raises(UsageError, match="no tensor 'cosine'"):
        convert_text(SINE, tmp_path, Selection(outputs=["cosine"]))


def test_elided_weights_are_refused(tmp_path):
    text = to_text(module_of(lambda b, x: b.add(x, X), x=TensorType(FLOAT32, (3, 2))), elide_above=2)
    assert_round_trips(text)
    with pytest.raises(ModelError, match="elided"):
        convert_text(text, tmp_path)


class Stateful(tf.Module):
    def __init__(self, words):
        self.step, self.calls = tf.Variable([1.5, 2.5]), tf.Variable(0.0)
        self.table = tf.lookup.StaticHashTable(words, -1)

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x"), tf.TensorSpec([1], tf.string, "word")])
    def serve(self, x, word):
        self.calls.assign_add(1.0)
        [x] = tf.while_loop(lambda x: tf.reduce_sum(x) < 10, lambda x: [x + self.step], [x])
        x = tf.cond(x[0, 0] > 1, lambda: tf.nn.leaky_relu(x), lambda: -x)
        return {"y": tf.map_fn(tf.sin, x) * self.calls, "index": self.table.lookup(word)}


STATEFUL_INPUTS = {"x": X, "word": np.array([b"b"], object)}


def test_upstreams_text_of_a_saved_model(tmp_path):
    model = Stateful(tf.lookup.KeyValueTensorInitializer(["a", "b"], np.int64([0, 1])))
    tf.saved_model.save(model, str(tmp_path), model.serve)
    text = tf.mlir.experimental.convert_saved_model_v1(str(tmp_path), "serving_default", "serve", True, False)
    convert_text(text, tmp_path).check(STATEFUL_INPUTS, model.serve(**STATEFUL_INPUTS), calls=1)


@pytest.fixture(scope="module")
def with_an_asset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private")
    (folder / "words.txt").write_text("a\nb\n")
    model = Stateful(tf.lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, -2, tf.int64, -1))
    tf.saved_model.save(model, str(folder / "model"), model.serve)
    optimize(folder / "model", file := io.BytesIO(), OptOptions(mlir_print_debuginfo=True))
    return folder / "model", file.getvalue().decode(), model.serve(**STATEFUL_INPUTS)


def test_an_asset_goes_by_its_place_in_the_model(with_an_asset):
    folder, text, expected = with_an_asset
    assert_round_trips(text)
    assert '"assets/words.txt"' in text and folder.parent.name not in text
    convert_text(text, folder).check(STATEFUL_INPUTS, expected, calls=1)


def test_text_cannot_name_a_file_elsewhere(with_an_asset, tmp_path):
    folder, text, _ = with_an_asset
    words = folder / "assets" / "words.txt"
    for name in (str(words), os.path.relpath(words, tmp_path)):
        with pytest.raises(ModelError, match="did not come with the model"):
            convert_text(text.replace("assets/words.txt", name), tmp_path)


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize("is_dataflow", [True, False])
def test_a_whole_graph_with_a_loop_and_a_branch(has_names, is_dataflow, tmp_path, monkeypatch):
    def function(x):
        [x] = tf.nest.flatten(tf.while_loop(lambda x: tf.reduce_sum(x) < 10, lambda x: [x + 1], [x]))
        return tf.cond(x[0, 0] > 1, lambda: 2 * x, lambda: -x)

    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", not is_dataflow)
    with tf.Graph().as_default() as graph:
        tf.identity(function(tf.compat.v1.placeholder(tf.float32, [None, 2], "x")), "y")
    text = tf.mlir.experimental.convert_graph_def(graph.as_graph_def(), "", show_debug_info=has_names)
    assert ("tf_executor.Merge" in text) == is_dataflow
    for interpreter in convert_text(text, tmp_path).interpreters():
        outputs = interpreter.get_signature_runner()(**{"x" if has_names else "Placeholder": X})
        [name] = [name for name, array in outputs.items() if array.ndim]  # a tf.While's counters are terminals too
        assert name == "y" or not has_names
        assert_close(outputs[name], function(tf.constant(X)))


def test_upstreams_text_of_a_flatbuffer(tmp_path):
    """ADD_N, SELECT and the slice's ellipsis have no record of ours."""

    @tf.function(input_signature=[tf.TensorSpec([3, 2], name="x")])
    def function(x):
        [y] = tf.while_loop(lambda y: tf.reduce_sum(y, [-1, 0]) < 10, lambda y: [y + 1], [x])
        y = tf.cond(y[0, 0] > 1, lambda: tf.add_n([x, y, x * y]), lambda: -y)
        return {"y": tf.where(x > 0, y, x)[..., tf.newaxis, ::-1]}

    tf.saved_model.save(tf.Module(), str(tmp_path), function)
    text = imported(tf.lite.TFLiteConverter.from_saved_model(str(tmp_path)).convert())
    assert '"tfl.add_n"' in text
    convert_text(text, tmp_path).check({"x": X}, function(X))
    optimize(text.encode(), output := tmp_path / "same.tflite", OptOptions())
    Converted(output.read_bytes()).check({"x": X}, function(X))


def test_globals_of_ml_program(tmp_path):
    text = """
    ml_program.global private mutable @total(dense<1.0> : tensor<f32>) : tensor<f32>
    func.func @add(%x: tensor<f32>) -> tensor<f32> {
      %0 = ml_program.global_load @total : tensor<f32>
      %1 = "tf.AddV2"(%0, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
      ml_program.global_store @total = %1 : tensor<f32>
      return %1 : tensor<f32>
    }"""
    for interpreter in convert_text(text, tmp_path).interpreters():
        run = interpreter.get_signature_runner()
        assert [run(input_0=np.array(2, np.float32))["output_0"] for _ in range(2)] == [3, 5]


def test_text_is_not_its_own_output(tmp_path):
    (path := tmp_path / "model.mlir").write_text(SINE)
    with pytest.raises(UsageError, match="also an input"):
        api.convert(path, path)
