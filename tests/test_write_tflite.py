"""The flatbuffer writer, judged by LiteRT and by its generated schema."""

import io
import tracemalloc

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as generated
from flatbuffers import flexbuffers
from hypothesis import given, settings
from hypothesis import strategies as st
from tfl_modules import (
    CASES,
    LONG,
    VAR_HANDLE,
    X,
    Y,
    case,
    choose,
    floats,
    function_of,
    module_of,
    module_with,
    raw,
    record,
    repeat,
)  # fmt: skip
from tflc.converter.errors import InternalError, ModelError
from tflc.converter.formats import raw as raw_bytes
from tflc.converter.formats.tflite import write_tflite
from tflc.converter.ir import Constant, Quantization, Signature, TensorType, Value, tf, tfl
from tflc.converter.ir.types import BOOL, FLOAT32, INT8, INT64, RESOURCE
from tflc.converter.ir.verifier import verify
from upstream import behind, builtin_name, metadata, op_versions, tflite_bytes, unpack

LARGE = 5000  # elements: enough that a constant is known by its recipe, and not by its contents


def written(build, **inputs):
    return unpack(tflite_bytes(module_of(build, **inputs)))


def deferred(array):
    return Value.of(Constant(FLOAT32, array.shape, array.copy))


def builtins(model, subgraph=0):
    return [builtin_name(model.operatorCodes[op.opcodeIndex]) for op in model.subgraphs[subgraph].operators]


def names(subgraph, indices=None):
    return [subgraph.tensors[n].name.decode() for n in (range(len(subgraph.tensors)) if indices is None else indices)]


@pytest.mark.parametrize("options", [{}, {"limit": 0}], ids=["inside", "outside"])
@pytest.mark.parametrize("name", CASES)
def test_litert_gives_the_right_answers(name, options):
    example = CASES[name]()
    example.check(tflite_bytes(example.module, **options))


@pytest.mark.parametrize("name", CASES)
def test_writing_changes_nothing_and_repeats_itself(name):
    module = CASES[name]().module
    first = tflite_bytes(module)
    verify(module)
    assert first == tflite_bytes(module) == tflite_bytes(CASES[name]().module)


POOL = 9  # what a body can return: three arguments, two captures, two results and two constants


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    picks=st.lists(st.lists(st.integers(0, POOL - 1), min_size=3, max_size=3), min_size=2, max_size=2),
    count=st.integers(0, 3),
    used=st.sets(st.integers(0, 2), min_size=1),
    grows=st.booleans(),
    branches=st.booleans(),
)
def test_a_region_may_return_any_value_in_any_position(picks, count, used, grows, branches):
    types = [floats(None if grows else 3) for _ in range(3)]

    def pool(values, x, y, add, join, constant):
        first, second, third = values
        results = add(first, first), (join if grows else add)(second, third)
        return [*values, x, y, *results, constant(X), constant(LONG if grows else Y)]

    def build(b, x, y, flag):
        def step(b, *values):
            options = pool(values, x, y, b.add, lambda *parts: b.concatenation(*parts, axis=0), b.constant)
            then, otherwise = (lambda _, chosen=chosen: [options[n] for n in chosen] for chosen in picks)
            return choose(b, flag, then, otherwise, types) if branches else then(b)

        results = repeat(b, count, [x, y, x], step, types)
        return [results[n] for n in used]

    def reference(x, y, flag):
        values = [x, y, x]
        for _ in range(count):
            options = pool(values, x, y, np.add, lambda *parts: np.concatenate(parts), np.array)
            values = [options[n] for n in picks[0 if flag or not branches else 1]]
        return [values[n] for n in used]

    feeds = [(X * 5, Y * 7, np.array(True)), (Y * 3, LONG * 9 if grows else X * 11, np.array(False))]
    feeds += [(np.arange(999, dtype=np.float32), X[:1], np.array(True))] if grows else []
    example = case(build, reference, *feeds, feeds[0], x=types[0], y=types[1], flag=TensorType(BOOL, ()))
    example.check(tflite_bytes(example.module))


def test_only_an_output_that_aliases_is_copied():
    assert builtins(written(lambda b, x: [b.neg(x), b.constant(X), b.constant(X)], x=floats(3))) == ["NEG"]
    assert builtins(written(lambda b, x: [x], x=floats(3))) == ["RESHAPE"]
    assert builtins(unpack(tflite_bytes(CASES["loop_that_keeps_an_argument"]().module)), 2) == ["ADD", "ADD"]


def test_shapes_that_are_proven_equal_need_no_marker():
    def build(b, flag, x):
        step = lambda b, value: choose(b, flag, lambda b: b.neg(value), lambda b: b.abs(value))  # noqa: E731
        return repeat(b, 2, [x], step)

    model = written(build, flag=TensorType(BOOL, ()), x=floats(None, 3))
    assert [len(subgraph.outputs) for subgraph in model.subgraphs] == [1, 1, 3, 1, 1]


def test_an_output_may_be_an_empty_constant():
    empty = np.zeros((0, 3), np.float32)
    example = case(lambda b, x: [b.constant(empty), b.neg(x)], lambda x: [empty, -x], (X,), x=floats(3))
    example.check(tflite_bytes(example.module))


def test_a_loop_that_swaps_variables_is_refused():
    def build(b, x):
        handles = [raw(b, VAR_HANDLE, [], [TensorType(RESOURCE, ())], shared_name=name)[0] for name in "ab"]
        repeat(b, 2, handles, lambda b, first, second: [second, first])
        return x

    with pytest.raises(ModelError, match="node 'node' passes on a resource"):
        written(build, x=floats(3))


def test_tensors_bear_the_signature_names_in_order_and_other_names_differ():
    def build(b, z, a):
        b.location = "a"
        halves = b.create(tfl.split, 0, b.add(z, Value.of(Constant.of([1, 2], FLOAT32), "bias")), num_splits=2)
        return [b.neg(halves[1]), b.neg(halves[0])]

    function = function_of(build, z=floats(2), a=floats(2))
    function.signature = Signature("predict", ("z", "a"), ("output_10", "é, z"))
    model = unpack(tflite_bytes(module_with(function)))
    [subgraph], [signature] = model.subgraphs, model.signatureDefs
    assert (subgraph.name, signature.signatureKey) == (b"main", b"predict")
    assert names(subgraph) == ["z", "a", "output_10", "é, z", "bias", "a_1", "a/const", "a_2", "a:1"]
    assert names(subgraph, [*subgraph.inputs, *subgraph.outputs]) == ["z", "a", "output_10", "é, z"]
    assert [entry.tensorIndex for entry in signature.inputs + signature.outputs] == [0, 1, 2, 3]


def test_shapes_tell_unknown_sizes_and_ranks():
    model = written(lambda b, *_: b.constant(1), a=floats(2, 3), b=floats(None, 3), c=floats(), d=TensorType(FLOAT32))
    found = [
        (tensor.shape.tolist(), np.asarray(tensor.shapeSignature).tolist(), tensor.hasRank)
        for tensor in model.subgraphs[0].tensors[:4]
    ]
    assert found == [([2, 3], None, True), ([1, 3], [-1, 3], True), ([], None, True), ([], None, False)]


def test_a_dimension_past_32_bits_is_refused():
    with pytest.raises(ModelError, match=r"'x' is float32\[2147483648\]"):
        written(lambda b, x: raw(b, tfl.neg, [x], [x.type]), x=floats(2**31))


def test_equal_constants_share_a_buffer_and_small_ones_a_tensor():
    weights = np.arange(LARGE, dtype=np.float32)
    altered = weights.copy()
    altered[1] = -1  # too small a change to see without reading it all

    def build(b, x):
        operands = [deferred(weights), deferred(altered), deferred(weights), deferred(altered), X[:1], X[:1].copy()]
        return [b.add(x, operand) for operand in operands]

    model = unpack(tflite_bytes(module_with(*(function_of(build, key, x=floats(1)) for key in "ab"))))
    for subgraph in model.subgraphs:
        operands = [op.inputs[1] for op in subgraph.operators]
        assert len(set(operands)) == 5
        assert [subgraph.tensors[index].buffer for index in operands] == [3, 4, 3, 4, 5, 5]
    assert [buffer.data.tobytes() for buffer in model.buffers[3:]] == [a.tobytes() for a in (weights, altered, X[:1])]
    assert model.buffers[0].data is None


def test_constants_that_differ_in_quantization_share_only_a_buffer():
    model = unpack(tflite_bytes(CASES["quantized_constants"]().module))
    stored = [tensor for tensor in model.subgraphs[0].tensors if tensor.quantization]
    assert [tensor.buffer for tensor in stored] == [3, 3, 3]
    schemes = [(q.scale.tolist(), q.zeroPoint.tolist(), q.quantizedDimension) for q in (t.quantization for t in stored)]
    assert schemes == [([0.5], [3], 0), ([0.25], [3], 0), ([1, 0.5, 0.125], [0, 0, 0], 1)]


def test_buffers_are_aligned_and_inside_the_flatbuffer():
    data = tflite_bytes(CASES["constants_of_every_kind"]().module)
    model, start = generated.Model.GetRootAs(data), np.frombuffer(data, np.uint8).ctypes.data
    buffers = [model.Buffers(index) for index in range(1, model.BuffersLength())]
    assert len(buffers) > 10
    assert {((buffer.DataAsNumpy().ctypes.data - start) % 16, buffer.Offset()) for buffer in buffers} == {(0, 0)}


def test_buffers_move_outside_a_flatbuffer_that_would_pass_the_limit():
    weights = np.arange(LARGE, dtype=np.float32)
    module = module_of(lambda b, x: b.add(x, weights), x=floats(1))
    inside = tflite_bytes(module)
    assert tflite_bytes(module, limit=len(inside) + 2000) == inside
    data = tflite_bytes(module, limit=len(inside) - 1)
    model = unpack(data)
    stored = model.buffers[-1]
    assert (stored.data, stored.offset % 16) == (None, 0)
    assert behind(data, stored.offset, stored.size) == weights.tobytes()
    assert metadata(model)["buffer_location"] == b"outside flatbuffers"


def test_weights_pass_through_memory_one_at_a_time(tmp_path):
    shape, count, loads, reports = (1024, 1024), 8, [], []

    def build(b, x):
        def produce():
            loads.append(len(loads))
            return np.full(shape, len(loads), np.float32).T

        return [b.add(x, Value.of(Constant(FLOAT32, shape, produce))) for _ in range(count)]

    module = module_of(build, x=floats(1))
    tracemalloc.start()
    with (tmp_path / "model.tflite").open("w+b") as file:
        write_tflite(module, file, lambda *report: reports.append(report))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(loads) == count
    assert peak < 1.75 * (4 << 20)
    assert reports == [((n + 1) << 22, count << 22) for n in range(count)]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 2, 0)])
def test_slabs_hold_the_bytes_in_row_major_order(order, monkeypatch):
    monkeypatch.setattr(raw_bytes, "_SLAB_BYTES", 64)
    monkeypatch.setattr(raw_bytes, "_MAX_SLAB_BYTES", 1024)
    array = np.arange(3 * 37 * 41, dtype=np.int32).reshape(3, 37, 41).transpose(order)
    for view in (array, array[::-1, ::2], array[0, 0, 0, ...], np.broadcast_to(array[0], (20, *array.shape[1:]))):
        slabs = list(raw_bytes.row_major_slabs(view))
        assert b"".join(slabs) == view.tobytes()
        assert max(map(len, slabs)) <= 1024


def test_options_come_from_the_record_then_the_attributes_then_the_schema():
    pool = record("max_pool_2d", "Pool2DOptions", fields=lambda op: {"stride_w": 7}, version=lambda op: 2)
    cast, squeeze = record("cast", "CastOptions"), record("squeeze", "SqueezeOptions")
    late = record("stablehlo_transpose", "StablehloTransposeOptions")

    def build(b, x):
        [x] = raw(b, pool, [x], [x.type], stride_w=1, stride_h=2, padding="VALID", unrelated="ignored")
        [x] = raw(b, cast, [x], [x.type], out_data_type=INT64)
        [x] = raw(b, squeeze, [x], [x.type], squeeze_dims=(0, -1))
        return raw(b, late, [x], [x.type], permutation=(2**40,))

    model = written(build, x=floats(3))
    first, second, third, fourth = model.subgraphs[0].operators
    expected = generated.Pool2DOptionsT(padding=generated.Padding.VALID, strideW=7, strideH=2)
    assert vars(first.builtinOptions) == vars(expected)
    assert second.builtinOptions.outDataType == generated.TensorType.INT64
    assert third.builtinOptions.squeezeDims.tolist() == [0, -1]
    assert fourth.builtinOptions2.permutation.tolist() == [2**40]
    assert op_versions(model) == {"MAX_POOL_2D": 2, "CAST": 1, "SQUEEZE": 1, "STABLEHLO_TRANSPOSE": 1}
    assert [code.deprecatedBuiltinCode for code in model.operatorCodes] == [17, 53, 43, 127]


def test_custom_options_are_given_bytes_or_a_flexbuffer_map():
    fields = {"max_detections": 10, "threshold": 0.5, "sizes": (1, 2), "regular": True}
    known = record("detect", builtin="CUSTOM", custom_code="Detect", fields=lambda op: fields)

    def build(b, x):
        [x] = raw(b, known, [x], [x.type])
        return raw(b, record("custom"), [x], [x.type], custom_code="Other", custom_option=b"\0\xff")

    model = written(build, x=floats(3))
    first, second = (op.customOptions.tobytes() for op in model.subgraphs[0].operators)
    assert [code.customCode for code in model.operatorCodes] == [b"Detect", b"Other"]
    assert (flexbuffers.Loads(first), second) == ({**fields, "sizes": [1, 2]}, b"\0\xff")


def test_min_runtime_version_compares_releases_as_numbers():
    def build(b, x):
        stored = Value.of(Constant.of([1, 2, 3], INT8), "weights", Quantization(0.5))
        return b.add(x, raw(b, tfl.dequantize, [stored], [x.type])[0])  # ADD is of 1.5.0

    assert metadata(written(build, x=floats(3)))["min_runtime_version"] == b"1.14.0".ljust(16, b"\0")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda b, x: raw(b, tf.Relu, [x], [x.type]), "tf.Relu of node 'node' has no TFLite kernel"),
        (lambda b, x: Value.of(Constant(FLOAT32, (2,), lambda: X)), r"float32\(2,\) holds float32\(3,\)"),
    ],
)
def test_a_faulty_module_is_never_written(build, message):
    with pytest.raises(InternalError, match=message):
        write_tflite(module_of(build, x=floats(3)), io.BytesIO())


def test_an_attribute_that_the_schema_cannot_hold_names_its_node():
    module = module_of(lambda b, x: raw(b, tfl.add, [x, x], [x.type], fused_activation_function="GELU"), x=floats(3))
    with pytest.raises(ModelError, match=r"node 'node' .* cannot be 'GELU'"):
        write_tflite(module, io.BytesIO())
