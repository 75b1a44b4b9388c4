"""Reading a TFLite file and writing it again loses nothing, and a damaged file is refused."""

import io
import random
import zipfile

import numpy as np
import pytest
import tflc.converter.ops  # noqa: F401
from ai_edge_litert import schema_py_generated as fb
from flatbuffers_by_hand import Model, answers, meaning, scaled, table, unpacked
from tflc.converter.errors import ModelError, UsageError
from tflc.converter.formats.mlir import to_text
from tflc.converter.formats.mlir.model import as_model
from tflc.converter.formats.mlir.reader import parse_mlir
from tflc.converter.formats.tflite import write_tflite
from tflc.converter.formats.tflite.reader import read_tflite
from tflc.converter.ir.verifier import verify
from tflc.converter.ops.carried import options_table
from tflc.passes.kernel_limits import check_kernels
from tflc.schemas import tflite as schema


@pytest.fixture
def read(tmp_path):
    def read(data, *arguments):
        path = tmp_path / "model.tflite"
        path.write_bytes(data if isinstance(data, bytes) else data.packed())
        module, read.notes = read_tflite(path, *arguments)
        verify(module)
        return module

    return read


def written(module, **options):
    check_kernels(module)
    write_tflite(module, file := io.BytesIO(), **options)
    return file.getvalue()


def through_text(module):
    module = parse_mlir(to_text(module))
    as_model(module)
    return module


def dense():
    g = Model().subgraph("main")
    x = g.input([1, 100], name="x")
    weights = g.constant(np.linspace(-1, 1, 5000, dtype=np.float32).reshape(50, 100))
    model = g.returns(y := g.op("FULLY_CONNECTED", [x, weights, -1], [1, 50], table("FullyConnectedOptions")))
    model.signature("serving_default", g, {"in": x}, {"out": y})
    return model


def unusual(field):
    """A value that is not the field's default."""
    if field.kind == "string":
        return "text"
    if "subgraph" in field.name or field.name == "called_computations":
        number = 1
    elif field.enum:
        number = min(max(schema.ENUMS[field.enum].values()), fb.TensorType.INT64)
    else:
        number = not field.default if field.type == "bool" else 3
    return [number] if field.vector else number


def with_every_option(builtin):
    model = Model()
    g, kind, options = model.subgraph("main"), options_table(builtin), None
    if kind:
        options = table(kind)
        names = {name.lower(): name for name in vars(options)}
        for field in schema.fields(kind).values():
            setattr(options, names[field.name.replace("_", "")], unusual(field))
    g.returns(g.op(builtin, [g.input([2, 3]), -1, g.input([4])] * 2, [5], options, version=9))
    callee = model.subgraph("callee")
    return callee.returns(callee.op("NEG", [callee.input([])], []))


@pytest.mark.parametrize("builtin", sorted(schema.BUILTIN_CODES.keys() - {"WHILE", "IF", "CUSTOM", "CAST"}))
def test_every_builtin_keeps_its_options(read, builtin):
    data = with_every_option(builtin).packed()
    assert meaning(written(read(data))) == meaning(data)
    [operator], [expected] = (meaning(each)["subgraphs"][0][2] for each in (written(through_text(read(data))), data))
    assert operator.keys() == expected.keys()
    assert all(operator[name] == expected[name] for name in expected.keys() - {"inputs", "outputs"})


def sparse_weights(g):
    indices = {"arraySegments": table("Int32Vector", values=[0, 1, 3]), "arraySegmentsType": 1}
    indices |= {"arrayIndices": table("Uint8Vector", values=[2, 0, 3]), "arrayIndicesType": 3}
    axes = [table("DimensionMetadata", denseSize=2), table("DimensionMetadata", format=1, **indices)]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=axes)
    return g.tensor([2, 4], buffer=g.model.buffer(np.float32([1, 2, 3]).tobytes()), sparsity=sparsity)


def in_blocks(g, zero_points=False):
    details = table("BlockwiseQuantization", blockSize=2, zeroPoints=-1)
    details.scales = g.constant(np.float16([[1, 2], [3, 4]]), name="w_scales")
    if zero_points:
        details.zeroPoints = g.constant(np.int8([[1, 0], [0, 1]]))
    quantization = table("QuantizationParameters", details=details, detailsType=2)
    return g.tensor([2, 4], "INT4", buffer=g.model.buffer(b"\x8f\x17\x20\x43"), quantization=quantization, name="w")


def external(g):
    g.model.root.externalBufferGroups = [table("ExternalBufferGroup", name="weights.bin")]
    g.model.root.externalBuffers = [table("ExternalBuffer", id=7, offset=64, length=32)]
    return g.tensor([2, 4], externalBuffer=7)


def custom_quantization():
    return table("QuantizationParameters", details=table("CustomQuantization", custom=[1, 2]), detailsType=1)


WEIGHTS = {
    "per channel": lambda g: g.constant(np.ones((2, 4), np.int8), quantization=scaled([0.5, 0.25])),
    "one channel": lambda g: g.constant(np.ones((1, 4), np.int8), quantization=scaled(0.5, axis=1)),
    "min and max": lambda g: g.constant(
        np.ones((2, 4), np.float32), quantization=table("QuantizationParameters", min=[-1], max=[2])
    ),
    "int4 of odd size": lambda g: g.tensor([1, 3], "INT4", buffer=g.model.buffer(b"\x8f\x07"), quantization=scaled(2)),
    "int2": lambda g: g.tensor([2, 4], "INT2", buffer=g.model.buffer(b"\x1b\xe4"), quantization=scaled(2)),
    "float8": lambda g: g.tensor([1, 4], "FLOAT8_E5M2", buffer=g.model.buffer(b"1234")),
    "blockwise": in_blocks,
    "blockwise with zero points": lambda g: in_blocks(g, zero_points=True),
    "custom quantization": lambda g: g.constant(np.ones((2, 4), np.int8), quantization=custom_quantization()),
    "sparse": sparse_weights,
    "external": external,
    "strings": lambda g: g.tensor(
        [2], "STRING", buffer=g.model.buffer(np.int32([2, 16, 16, 19]).tobytes() + b"a\0\xff")
    ),
    "variable": lambda g: g.tensor([2, 4], "INT16", isVariable=True, quantization=scaled(0.5)),
}


@pytest.mark.parametrize("kind", WEIGHTS)
def test_every_kind_of_tensor_survives(read, kind):
    g = Model().subgraph()
    x = g.input([3, 4], shapeSignature=[-1, 4])
    y = g.tensor([3, 2], shapeSignature=[-1, 2])
    g.operator("FULLY_CONNECTED", [x, WEIGHTS[kind](g), -1], [y], table("FullyConnectedOptions"), version=12)
    data = g.returns(y).packed()
    assert meaning(written(read(data))) == meaning(data)


@pytest.mark.parametrize("kind", ["per channel", "blockwise", "blockwise with zero points", "sparse", "variable"])
def test_weights_survive_text(read, kind):
    g = Model().subgraph()
    data = g.returns(
        g.op("FULLY_CONNECTED", [g.input([3, 4]), WEIGHTS[kind](g), -1], [3, 2], table("FullyConnectedOptions"))
    ).packed()
    got, expected = (
        meaning(each)["subgraphs"][0][2][0]["inputs"][1] for each in (written(through_text(read(data))), data)
    )
    assert got == expected


def test_custom_ops_and_intermediates(read):
    g = Model().subgraph()
    x = g.input([2], "VARIANT", variantTensors=[table("VariantSubType", shape=[3], type=2, hasRank=True)])
    y = g.op("CUSTOM", [x], [7], custom_code="Mine", customOptions=[0, 255, 1], version=2)
    inner = [g.tensor([0], "INT16", quantization=scaled(0.125)), g.tensor([0])]
    z = g.op(
        "LSTM", [y, -1, y], [7], table("LSTMOptions"), intermediates=inner, mutatingVariableInputs=[True, False, True]
    )
    data = g.returns(z).packed()
    assert meaning(written(read(data))) == meaning(data)


def test_signatures_may_share_a_subgraph_and_a_tensor(read):
    model = Model()
    first, second = model.subgraph("first"), model.subgraph("second")
    a, b = first.input([2], name="b:0"), first.input([2], name="a:0")
    first.returns(y := first.op("SUB", [a, b], [2], table("SubOptions")), z := first.op("NEG", [a], [2]))
    second.returns(w := second.op("ABS", [x := second.input([1])], [1]))
    model.signature("one", first, {"a": b, "b": a}, {"y": y, "again": y})
    model.signature("two", first, {"p": a, "q": b}, {"z": z})
    model.signature("three", second, {"x": x}, {"w": w})
    assert meaning(written(read(model))) == meaning(model.packed())
    assert [function.signature for function in read(model, ["three"]).functions.values()] == [("three", ("x",), ("w",))]
    with pytest.raises(UsageError, match="no signature 'four'; choose among 'one', 'two', 'three'"):
        read(model, ["four"])


def with_files(model, **files):
    file = io.BytesIO(model.packed())
    with zipfile.ZipFile(file, "a") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return file.getvalue()


@pytest.mark.parametrize("detour", [lambda module: module, through_text])
def test_metadata_and_associated_files(read, detour):
    model = dense()
    model.root.description = "From elsewhere."
    model.metadata("TFLITE_METADATA", bytes(range(256)))
    model.metadata("OfflineMemoryAllocation", bytes(16))
    data = written(detour(read(with_files(model, **{"labels.txt": "cat\ndog", "vocab é": ""}))))
    assert meaning(data)["metadata"] == {b"TFLITE_METADATA": bytes(range(256))}
    assert meaning(data)["description"] == b"From elsewhere."
    assert "memory plan" in read.notes[0]
    archive = zipfile.ZipFile(io.BytesIO(data))
    assert {name: archive.read(name) for name in archive.namelist()} == {"labels.txt": b"cat\ndog", "vocab é": b""}
    assert answers(data, [np.ones((1, 100), np.float32)])[0].shape == (1, 50)


def test_buffers_stored_by_offset(read):
    outside = written(read(dense()), limit=1000)
    assert any(buffer.offset > 1 for buffer in unpacked(outside).buffers)
    assert meaning(written(read(outside))) == meaning(dense().packed())
    with pytest.raises(ModelError, match="refers to byte"):
        read(outside[:-1000])


def test_weights_are_read_only_when_they_are_needed(read, tmp_path):
    module = read(dense())
    (tmp_path / "model.tflite").write_bytes(b"")
    with pytest.raises(ModelError, match="changed while it was read"):
        written(module)


def branching(depth, callee_of=lambda index: index + 1):
    """Each subgraph runs the next in both of its branches."""
    model = Model()
    for index in range(depth + 1):
        g = model.subgraph()
        flag = g.input([], "BOOL")
        options = table("IfOptions", thenSubgraphIndex=callee_of(index), elseSubgraphIndex=callee_of(index))
        g.returns(
            g.op("IF", [flag, flag], [], options, "BOOL")
            if index < depth
            else g.op("LOGICAL_NOT", [flag], [], None, "BOOL")
        )
    return model


def calling(depth):
    model = Model()
    for index in range(depth):
        g = model.subgraph()
        g.returns(g.op("CALL", [g.input([])], [], table("CallOptions", subgraph=index + 1)))
    return model


def test_a_subgraph_may_have_several_callers(read):
    assert answers(written(read(branching(3))), [np.array(True)]) == [False, False]


def changed(edit):
    model = dense()
    edit(model.root, model.root.subgraphs[0])
    return model.packed()


DAMAGED = {
    "is empty": b"",
    "not a TFLite model": b"some words",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\n",
    "refers to byte": dense().packed()[:5000],
    "version 4": changed(lambda model, _: setattr(model, "version", 4)),
    "no subgraph": changed(lambda model, _: setattr(model, "subgraphs", [])),
    "tensor 9": changed(lambda _, g: g.operators[0].inputs.append(9)),
    "tensor -2": changed(lambda _, g: g.outputs.append(-2)),
    "buffer 9": changed(lambda _, g: setattr(g.tensors[1], "buffer", 9)),
    "operator code 3": changed(lambda _, g: setattr(g.operators[0], "opcodeIndex", 3)),
    "subgraph 5": changed(lambda model, _: setattr(model.signatureDefs[0], "subgraphIndex", 5)),
    "BuiltinOperator 999": changed(lambda model, _: setattr(model.operatorCodes[0], "builtinCode", 999)),
    "has 20,000 bytes": changed(lambda _, g: setattr(g.tensors[1], "shape", [2**20, 2**20])),
    "has the shape": changed(lambda _, g: setattr(g.tensors[0], "shape", [2**31 - 1] * 4)),
    "has no data": changed(lambda _, g: setattr(g.tensors[1], "buffer", 0)),
    "in two places": changed(lambda _, g: g.operators.append(g.operators[0])),
    "2 scales for axis 0": changed(
        lambda _, g: vars(g.tensors[0]).update(type=fb.TensorType.INT8, quantization=scaled([1, 2]))
    ),
    "runs itself": branching(2, lambda index: 1 - index).packed(),
    "shared so often": branching(40).packed(),
    "nested more than": calling(80).packed(),
    "associated files": with_files(dense(), labels="cat and dog").replace(b"cat and dog", b"cat and hog"),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_damage_is_named(read, cause):
    with pytest.raises(ModelError, match=cause) as refusal:
        read(DAMAGED[cause])
    assert "model.tflite" in str(refusal.value)


def test_a_changed_byte_never_crashes_the_reader(read):
    randomness, refusals = random.Random(0), 0
    for data in (branching(2).packed(), with_every_option("STABLEHLO_SCATTER").packed()):
        for _ in range(300):
            damaged = bytearray(data)
            damaged[randomness.randrange(len(data))] ^= 1 << randomness.randrange(8)
            try:
                written(read(bytes(damaged)))
            except ModelError:
                refusals += 1
    assert 100 < refusals < 600
