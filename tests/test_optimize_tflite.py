"""The default pipeline on TFLite files in forms that our own lowerings never build. The file itself is the oracle."""

import numpy as np
import pytest
import tflc
from ai_edge_litert import schema_py_generated as fb
from command import run
from flatbuffers_by_hand import Model, answers, builtins_in, meaning, scaled, table
from tflc.passes.pipelines import DEFAULT

ACTIVATION = fb.ActivationFunctionType


def noise(*shape):
    return np.random.default_rng(len(shape)).normal(size=shape).astype(np.float32)


@pytest.fixture
def optimized(tmp_path):
    def optimized(model, **options):
        (tmp_path / "in.tflite").write_bytes(model.packed())
        tflc.convert(tmp_path / "in.tflite", tmp_path / "out.tflite", verify_each=True, **options)
        return (tmp_path / "out.tflite").read_bytes()

    return optimized


def assert_same_answers(data, model, *inputs, tolerance=1e-5):
    for got, expected in zip(answers(data, inputs, 2), answers(model.packed(), inputs, 2), strict=True):
        assert got.shape == expected.shape
        np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def transposed(g, x, shape, order):
    return g.op("TRANSPOSE", [x, g.constant(order)], [shape[axis] for axis in order])


def convolved(g, x, shape, channels=3, stride=1):
    options = table("Conv2DOptions", padding=fb.Padding.VALID, strideW=stride, strideH=stride)
    return g.op(
        "CONV_2D", [x, g.constant(noise(shape[3], 3, 3, channels)), g.constant(noise(shape[3]))], shape, options
    )


def mean_over_negative_axis(g, x):
    return g.op("MEAN", [transposed(g, x, [2, 3, 4], [0, 2, 1]), g.constant([-2, -2])], [2, 3], table("ReducerOptions"))


def mean_that_keeps_a_transpose(g, x):
    return g.op("MEAN", [transposed(g, x, [2, 3, 4], [1, 0, 2]), g.constant(-1)], [3, 2], table("ReducerOptions"))


def negative_permutations(g, x):
    return transposed(g, transposed(g, x, [2, 3, 4], [0, -1, -2]), [2, 4, 3], [-2, 0, -1])


def gather_along_negative_axis(g, x):
    picked = g.op("GATHER", [x, g.constant([[1], [0]])], [2, 3, 1], table("GatherOptions", axis=-1, batchDims=-1))
    return g.op("SHAPE", [picked], [3], table("ShapeOptions", outType=fb.TensorType.INT32), "INT32")


def sliced(g, x, shape, begin, end, **masks):
    bounds = [g.constant(begin), g.constant(end), g.constant([1] * len(end))]
    return g.op("STRIDED_SLICE", [x, *bounds], shape, table("StridedSliceOptions", **masks), version=6)


def scale_after_ignored_tanh(g, x):
    options = table("MulOptions", fusedActivationFunction=ACTIVATION.TANH)
    return g.op("MUL", [g.constant(noise(4) * 9), g.constant(noise(4))], [4], options)


def relu_after_carried_op(g, x):
    pool = table("Pool2DOptions", padding=1, strideW=1, strideH=1, filterWidth=2, filterHeight=2)
    image = g.op("RESHAPE", [x], [1, 2, 3, 4], table("ReshapeOptions", newShape=[1, 2, 3, -1]))
    return g.op("RELU6", [g.op("L2_POOL_2D", [image], [1, 1, 2, 4], pool)], [1, 1, 2, 4])


def size_that_only_seems_static(g, x):
    found = g.op(
        "WHERE", [g.op("GREATER", [x, g.constant(np.float32(0))], [2, 3, 4], None, "BOOL")], [1, 3], None, "INT64"
    )
    return g.op("SHAPE", [found], [2], table("ShapeOptions", outType=fb.TensorType.INT32), "INT32")


def size_behind_a_carried_op(g, x):
    ids = g.op("CAST", [g.op("ABS", [g.op("CAST", [g.constant(np.float32([0, 1]))], [2])], [2])], [2], None, "INT32")
    return g.op("SHAPE", [g.op("SEGMENT_SUM", [x, ids], [1, 3, 4])], [3], table("ShapeOptions", outType=2), "INT32")


def rounded_to_half(g, x):
    return g.op("CAST", [g.op("CAST", [x], [2, 3, 4], None, "FLOAT16")], [2, 3, 4])


FORMS = [
    mean_over_negative_axis,
    mean_that_keeps_a_transpose,
    negative_permutations,
    gather_along_negative_axis,
    scale_after_ignored_tanh,
    relu_after_carried_op,
    size_that_only_seems_static,
    size_behind_a_carried_op,
    rounded_to_half,
    lambda g, x: sliced(g, x, [2, 3, 2], [0, 1], [0, 3], ellipsisMask=1),
    lambda g, x: sliced(g, x, [1, 2, 3, 4], [0, 0, 0], [2, 3, 4], newAxisMask=1),
    lambda g, x: sliced(g, x, [1, 2, 2], [1, 1, 1], [1, 2, 2], offset=True),
    lambda g, x: g.op(
        "SQUEEZE", [g.op("EXPAND_DIMS", [x, g.constant([-1])], [2, 3, 4, 1])], [2, 3, 4], table("SqueezeOptions")
    ),
    lambda g, x: g.op("SOFTMAX", [g.constant(noise(2, 4))], [2, 4], table("SoftmaxOptions", beta=0.5)),
    lambda g, x: g.op("SOFTMAX", [x], [2, 3, 4]),
    lambda g, x: g.op("PACK", [x, x], [2, 3, 4, 2], table("PackOptions", valuesCount=2, axis=-1)),
]


@pytest.mark.parametrize("build", FORMS)
def test_unusual_forms(optimized, build):
    g = Model().subgraph()
    model = g.returns(build(g, g.input([2, 3, 4])))
    inputs = [noise(2, 3, 4)]
    got, expected = (answers(data, inputs)[-1] for data in (optimized(model), model.packed()))
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=1e-5, atol=1e-6)


def test_a_float_model_is_optimized(optimized):
    g = Model().subgraph()
    shape = [1, 6, 6, 4]
    y = g.op("MUL", [convolved(g, g.input([1, 8, 8, 3]), shape), g.constant(noise(4))], shape, table("MulOptions"))
    model = g.returns(g.op("RELU", [y], shape))
    data = optimized(model)
    assert builtins_in(data) == ["CONV_2D"]
    assert meaning(data)["subgraphs"][0][1] == meaning(model.packed())["subgraphs"][0][1]
    assert meaning(data)["signatures"] == []
    assert_same_answers(data, model, noise(1, 8, 8, 3))


def test_quantized_ops_are_left_as_they_are(optimized):
    """Read as real numbers, these add zero, multiply by one and clamp twice."""
    g = Model().subgraph()
    x = g.input([1, 4], "INT8", quantization=scaled(0.5, 3))
    for builtin, number in (("ADD", 0), ("MUL", 1)):
        other = g.constant(np.int8([number]), quantization=scaled(0.25, -7))
        x = g.op(builtin, [x, other], [1, 4], table(f"{builtin.title()}Options"), "INT8", scaled(0.75, -2), version=2)
    x = g.op("RELU", [x], [1, 4], None, "INT8", scaled(0.25, -128), version=2)
    x = g.op("RELU", [x], [1, 4], None, "INT8", scaled(0.5, -100), version=2)
    model = g.returns(g.op("QUANTIZE", [x], [1, 4], None, "UINT8", scaled(0.5, 28)))
    assert meaning(optimized(model)) == meaning(optimized(model, quantize="dynamic")) == meaning(model.packed())


@pytest.mark.parametrize("suffix", [".tflite", ".mlir"])
def test_a_pass_run_alone_leaves_quantized_ops_too(tmp_path, suffix):
    """The second RELU changes the scale, so it is not idle. The reshapes would merge if any rule saw them."""
    g = Model().subgraph()
    x = g.input([1, 4], "INT8", quantization=scaled(0.5, 3))
    for shape in ([2, 2], [4]):
        x = g.op("RESHAPE", [x, g.constant(shape)], shape, None, "INT8", scaled(0.5, 3))
    one = g.constant(np.int8([1]), quantization=scaled(0.25, -7))
    x = g.op("MUL", [x, one], [4], table("MulOptions"), "INT8", scaled(0.75, -2), version=2)
    x = g.op("RELU", [x], [4], None, "INT8", scaled(0.25, -128), version=2)
    model = g.returns(g.op("RELU", [x], [4], None, "INT8", scaled(0.5, -100), version=2))
    (tmp_path / "in.tflite").write_bytes(model.packed())
    source, output = tmp_path / f"source{suffix}", tmp_path / "out.tflite"
    assert run("opt", tmp_path / "in.tflite", "-o", source).exit_code == 0
    for pipeline in ("simplify", "fuse-activations", DEFAULT.replace("unseal-ops,", "").replace("seal-ops,", "")):
        assert run("opt", source, "--pass-pipeline", pipeline, "-o", output).exit_code == 0
        assert builtins_in(output.read_bytes()) == ["RESHAPE", "RESHAPE", "MUL", "RELU", "RELU"]
        assert_same_answers(output.read_bytes(), model, np.int8([[-9, 5, 20, 90]]))


def measured(g, y):
    return g.op("SHAPE", [y], [4], table("ShapeOptions", outType=fb.TensorType.INT32), "INT32")


def padded_convolution(then=measured):
    g = Model().subgraph()
    padded = g.op("PAD", [g.input([1, 8, 8, 3], name="x"), g.constant([[0, 0], [0, 1], [0, 1], [0, 0]])], [1, 9, 9, 3])
    y = convolved(g, padded, [1, 4, 4, 2], stride=2)
    return g.returns(y, then(g, y))


def test_a_static_input_can_still_be_resized(optimized):
    model = padded_convolution()
    data = optimized(model)
    assert meaning(data)["subgraphs"][0][1] == meaning(model.packed())["subgraphs"][0][1]
    assert_same_answers(data, model, noise(3, 11, 7, 3))


def test_a_shape_that_the_user_fixes_is_relied_on(optimized):
    model = padded_convolution()
    data = optimized(model, input_tensor=["x=2,12,8,3"])
    assert builtins_in(data) == ["CONV_2D"]
    assert meaning(data)["subgraphs"][0][1][1][0]["shape"] == [2, 6, 4, 2]
    assert_same_answers(data, model, noise(2, 12, 8, 3))


def test_a_size_that_the_graph_fixes_is_relied_on(optimized):
    model = padded_convolution(then=lambda g, y: g.op("RESHAPE", [y, g.constant([1, 32])], [1, 32]))
    assert builtins_in(optimized(model)) == ["CONV_2D", "RESHAPE"]


@pytest.mark.parametrize("is_computed", [False, True])
def test_equal_states_stay_apart(optimized, is_computed):
    g = Model().subgraph()
    x, zeros = g.input([1, 3]), g.constant(np.zeros((1, 2), np.float16))
    weights, outputs = [g.constant(noise(2, 3)), g.constant(noise(2, 2)), g.constant(noise(2))], []
    for _ in range(2):
        state = g.tensor([1, 2], isVariable=True)
        if is_computed:
            g.operator("DEQUANTIZE", [zeros], [state], version=3)
        outputs.append(g.op("RNN", [x, *weights, state], [1, 2], table("RNNOptions")))
    model = g.returns(*outputs)
    assert meaning(optimized(model)) == meaning(model.packed())


@pytest.mark.parametrize(("mode", "shrinkage"), [("float16", 1.8), ("dynamic", 3)])
def test_a_float_file_is_quantized(optimized, mode, shrinkage):
    g = Model().subgraph()
    operands = [g.input([1, 128]), g.constant(noise(64, 128) / 16), -1]
    model = g.returns(g.op("FULLY_CONNECTED", operands, [1, 64], table("FullyConnectedOptions")))
    data = optimized(model, quantize=mode)
    assert len(data) * shrinkage < len(model.packed())
    assert_same_answers(data, model, noise(1, 128), tolerance=0.05)


def test_float16_weights_are_quantized_further(optimized):
    g = Model().subgraph()
    stored = [g.constant(noise(*shape).astype(np.float16) / 8) for shape in ([32, 3, 3, 8], [32])]
    weights, bias = (g.op("DEQUANTIZE", [each], g.table.tensors[each].shape, version=3) for each in stored)
    options = table("Conv2DOptions", strideW=1, strideH=1)
    model = g.returns(g.op("CONV_2D", [g.input([1, 4, 4, 8]), weights, bias], [1, 4, 4, 32], options))
    assert meaning(optimized(model)) == meaning(model.packed())
    data = optimized(model, quantize="dynamic")
    assert builtins_in(data) == ["CONV_2D"]
    assert_same_answers(data, model, noise(1, 4, 4, 8), tolerance=0.05)


def test_a_file_is_known_by_its_content(tmp_path):
    (tmp_path / "model.bin").write_bytes(padded_convolution().packed())
    assert tflc.convert(tmp_path / "model.bin", tmp_path / "out.tflite").op_counts["tfl.conv_2d"] == 1
