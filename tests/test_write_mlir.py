"""The MLIR writer, judged by upstream's parser, verifiers and flatbuffer exporter."""

import io
import re

import numpy as np
import pytest
import tensorflow
from flatbuffers import flexbuffers
from tfl_examples import EXAMPLES
from tfl_modules import CASES, WORDS, X, block_of, floats, function_of, module_of, module_with, raw, record
from tflc.converter.formats.mlir import to_text, write_mlir
from tflc.converter.formats.tensorflow import Selection, read_model
from tflc.converter.ir import UNKNOWN, Constant, Quantization, ShapeAttr, Signature, TensorType, Value, tf, tfl
from tflc.converter.ir.types import BFLOAT16, BOOL, DTYPES, FLOAT32, INT8, INT32, RESOURCE, STRING, UINT8, VARIANT
from tflc.converter.ir.verifier import verify
from upstream import behind, check_against_upstream, exported, reprinted, unpack

AWKWARD = 'a"b\\c,\n\x1b[31m é\udcff} loc('


@pytest.mark.parametrize("name", CASES)
def test_upstream_exports_a_model_with_the_right_answers(name):
    example = CASES[name]()
    example.check(check_against_upstream(example.module))
    verify(example.module)
    assert to_text(example.module) == to_text(CASES[name]().module)


@pytest.mark.parametrize(("name", "operands", "shape", "attrs"), EXAMPLES, ids=[example[0] for example in EXAMPLES])
def test_records_agree_with_upstream_on_attributes_and_versions(name, operands, shape, attrs):
    definition = tfl.records[name]
    for dtype in definition.kernel.dtypes:
        if dtype.name.startswith("q") or dtype in (RESOURCE, VARIANT) or (name, dtype) == ("gather", STRING):
            continue  # upstream has no tfl type for the former, and gathers strings only from a vector
        module = module_of(lambda b, x: b.create(definition, *operands(x), **attrs), x=TensorType(dtype, shape))
        check_against_upstream(module)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_survive_bit_for_bit(dtype):
    patterns = np.frombuffer(np.random.default_rng(0).bytes(64 * 40 * np.dtype(dtype).itemsize), dtype)
    # The shortest decimal for this float32 gives its neighbour when it is read as a double first.
    hard = np.array([np.uint32(0x15AE43FD).view(np.float32), -0.0, 1e-7, 100, np.inf, -np.inf, np.nan], dtype)
    arrays = [*patterns.reshape(40, 64), patterns, hard]
    data = exported(to_text(module_of(lambda b: [b.constant(array) for array in arrays])))
    model = unpack(data)
    [subgraph] = model.subgraphs
    buffers = [model.buffers[subgraph.tensors[index].buffer] for index in subgraph.outputs]
    assert [behind(data, buffer.offset, buffer.size) for buffer in buffers] == [array.tobytes() for array in arrays]


@pytest.mark.parametrize(
    ("dtype", "quantization", "spelt"),
    [
        (INT8, Quantization(0.1, -3), "i8:f32, 0.10000000149011612:-3"),
        (UINT8, Quantization(2, 128), "u8:f32, 2.0:128"),
        (INT8, Quantization([0.5, 2**-20], 0, 1, True), "i8<-127:127>:f32:1, {0.5,9.5367431640625e-07}"),
    ],
)
def test_quantized_types(dtype, quantization, spelt):
    stored = Value.of(Constant.of([[1, 2]], dtype), "weights", quantization)
    module = module_of(lambda b: raw(b, tfl.dequantize, [stored], [floats(1, 2)]))
    assert f'"tfl.pseudo_qconst"() {{qtype = tensor<1x2x!quant.uniform<{spelt}>>' in to_text(module)
    [subgraph] = unpack(check_against_upstream(module)).subgraphs
    [found] = [tensor.quantization for tensor in subgraph.tensors if tensor.name == b"weights"]
    assert Quantization(found.scale, found.zeroPoint, quantization.axis, quantization.narrow_range) == quantization


def test_custom_ops_keep_their_options():
    known = record("detect", builtin="CUSTOM", custom_code="Detect", fields=lambda op: {"limit": 10})
    module = module_of(lambda b, x: raw(b, known, [x], [x.type]), x=floats(3))
    data = check_against_upstream(module)
    [operator] = unpack(data).subgraphs[0].operators
    options = behind(data, operator.largeCustomOptionsOffset, operator.largeCustomOptionsSize)
    assert flexbuffers.Loads(options) == {"limit": 10}


def test_any_name_stays_text():
    def build(b, x):
        b.location = AWKWARD
        return b.neg(b.neg(x))

    function = function_of(build, AWKWARD, x=floats(3))
    function.signature = Signature(AWKWARD, (AWKWARD,), (AWKWARD,))
    text = to_text(module_with(function))
    assert re.fullmatch(r"[ -~\n]+", text)
    model, name = unpack(exported(text)), AWKWARD.encode(errors="surrogateescape")
    [signature] = model.signatureDefs
    assert [signature.signatureKey, signature.inputs[0].name, signature.outputs[0].name] == [name] * 3
    assert name in [tensor.name for tensor in model.subgraphs[0].tensors]


def test_tf_attributes_take_upstreams_spelling():
    attrs = {
        "shapes": (ShapeAttr((UNKNOWN, 3)), ShapeAttr(()), ShapeAttr(None)),
        "types": (INT32, STRING),
        "tensor": Constant.of([1, 2], INT32),
        "numbers": (1, -(2**40)),
        "rate": 1e-5,
        "flag": True,
        "empty": (),
        "odd name": 'a"b',
    }

    def build(b, x):
        [total] = raw(b, tf.opaque("AddN"), [x, x], [x.type], T=FLOAT32, N=2)
        return raw(b, tf.opaque("Mine"), [total], [x.type], T=FLOAT32, **attrs)

    text = reprinted(to_text(module_of(build, x=floats(None))))
    assert '"tf.AddN"(%arg0, %arg0) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32> loc(' in text
    assert (
        '{T = f32, empty = [], flag = true, numbers = [1, -1099511627776], "odd name" = "a\\22b", '
        "rate = 9.99999974E-6 : f32, shapes = [#tf_type.shape<?x3>, #tf_type.shape<>, #tf_type.shape<*>], "
        "tensor = dense<[1, 2]> : tensor<2xi32>, types = [i32, !tf_type.string]}"
    ) in text


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES.values() if dtype not in (RESOURCE, VARIANT)], ids=str)
def test_tf_constants_of_every_type(dtype):
    def build(b):
        arrays = [np.resize(WORDS if dtype is STRING else [0, 1, 1], shape) for shape in [(), (0, 2), (2, 3), (99,)]]
        return [raw(b, tf.Identity, [c := b.constant(array, dtype)], [c.type])[0] for array in arrays]

    text = reprinted(to_text(module_of(build)))
    assert text.count('"tf.Const"') == 4
    assert dtype is not BFLOAT16 or "dense<[[0.000000e+00, 1.000000e+00, 1.000000e+00], [" in text


def test_regions_scope_their_constants_and_get_scalar_predicates():
    def build(b, flag, x):
        shared, unranked = b.constant(X), TensorType(FLOAT32)
        add = lambda b, value=x: raw(b, tf.AddV2, [value, shared], [unranked])  # noqa: E731
        [chosen] = raw(b, tf.IfRegion, [flag], [unranked], [block_of([], add), block_of([], add)])
        loop = [block_of([unranked], lambda b, _: flag), block_of([unranked], lambda b, _: b.constant(X[:2]))]
        return [chosen, *raw(b, tf.WhileRegion, [x], [unranked], loop), *add(b)]

    module = module_of(build, flag=TensorType(BOOL), x=floats(3))
    text = reprinted(to_text(module))
    verify(module)
    assert [text.count(f'"tf.{name}"') for name in ("Const", "ToBool", "Yield")] == [4, 2, 4]


def test_a_saved_model_straight_after_reading(tmp_path):
    tf = tensorflow

    class Model(tf.Module):
        def __init__(self):
            self.step = tf.Variable([1.5, 2.5])
            self.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], np.int64([1])), -1)

        @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x"), tf.TensorSpec([], tf.string, "word")])
        def serve(self, x, word):
            [x] = tf.while_loop(lambda x: tf.reduce_sum(x) < 10, lambda x: [x + self.step], [x])
            x = tf.cond(x[0, 0] > 1, lambda: tf.nn.leaky_relu(x), lambda: -x)
            x = tf.switch_case(tf.size(x), [lambda: x, lambda: 2 * x])
            return {"y": tf.map_fn(tf.sin, x), "index": self.table.lookup(word)}

    model = Model()
    tf.saved_model.save(model, str(tmp_path), model.serve)
    text = reprinted(to_text(read_model(tmp_path, Selection()).module))
    for expected in (
        '"tf_saved_model.session_initializer"() <{initializers = [@restore_variables, @__saved_model_init_op]}>',
        'tf_saved_model.exported_names = ["serving_default"]',
        'tensor<?x2xf32> {tf_saved_model.index_path = ["x"]}',
        *(f'tf_saved_model.initializer_type = "{kind}_op"' for kind in ("restore", "init")),
        "dense<[1.500000e+00, 2.500000e+00]>",
        "!tf_type.resource<tensor<2xf32>>",
        *(f'"tf.{name}"' for name in ("StatefulPartitionedCall", "While", "If", "Case", "TensorListReserve")),
    ):
        assert expected in text


def test_a_constant_takes_the_dialect_of_its_first_user():
    def build(b, x):
        return raw(b, tf.AddV2, [b.mul(x, 2), b.constant(X)], [x.type])

    assert to_text(module_of(build, x=floats(3))).splitlines()[2:-2] == [
        '    %0 = "tfl.pseudo_const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32> loc("node")',
        '    %1 = "tfl.mul"(%arg0, %0) {fused_activation_function = "NONE"} : '
        '(tensor<3xf32>, tensor<f32>) -> tensor<3xf32> loc("node")',
        '    %2 = "tf.Const"() {value = dense<[1.0, 2.0, 3.0]> : tensor<3xf32>} : () -> tensor<3xf32> loc("node")',
        '    %3 = "tf.AddV2"(%1, %2) : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xf32> loc("node")',
        "    return %3 : tensor<3xf32>",
    ]


def test_large_constants_are_streamed_or_elided():
    loads, reports, weights = [], [], np.arange(1 << 18, dtype=np.float32).reshape(512, 512).T
    constant = Constant(FLOAT32, weights.shape, lambda: loads.append(1) or weights)
    module = module_of(lambda b, x: raw(b, tf.AddV2, [x, Value.of(constant)], [floats(512, 512)]), x=floats(1))
    assert "dense_resource<__elided__> : tensor<512x512xf32>" in reprinted(to_text(module, elide_above=16))
    assert loads == []
    write_mlir(module, file := io.BytesIO(), lambda *report: reports.append(report))
    assert f'dense<"0x{weights.tobytes().hex()}">'.encode() in file.getvalue()
    assert (loads, reports) == ([1], [(1 << 20, 1 << 20)])
