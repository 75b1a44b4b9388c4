"""The generated data is current, and agrees with the libraries that it describes."""

import re
import subprocess
import sys

import flatbuffers
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as litert
from google.protobuf import text_format
from tflc.schemas import generate, tflite
from tflc.schemas.tensorflow import message_class, op_defs, pool


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """From a process of its own, since other tests register more ops with TensorFlow."""
    folder = tmp_path_factory.mktemp("schemas")
    subprocess.run([sys.executable, "-m", "tflc.schemas.generate", folder], check=True)
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", generate.GENERATORS)
def test_data_is_current(name, generated):
    current = (generate.DATA / name).read_bytes() == generated[name]
    assert current, f"{name} is stale: run python -m tflc.schemas.generate"


def test_loaders_import_neither_tensorflow_nor_litert():
    script = (
        "import sys; from tflc.schemas import tensorflow, tflite; tensorflow.op_defs(); tflite.fields('Model');"
        "print(sorted({'tensorflow', 'ai_edge_litert'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-I", "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(
    "name",
    ["SavedModel", "BundleEntryProto", "TrackableObjectGraph", "VariableDef", "GraphDebugInfo", "WhileContextDef"],
)
def test_messages_live_in_the_private_pool(name):
    assert message_class(f"tensorflow.{name}")().DESCRIPTOR.file.pool is pool()


def test_graph_round_trips_beside_tensorflow():
    graph = tf.function(lambda x: x * 2).get_concrete_function(tf.TensorSpec([None, 3])).graph.as_graph_def()
    ours = message_class("tensorflow.GraphDef").FromString(graph.SerializeToString())
    assert [node.op for node in ours.node] == ["Placeholder", "Const", "Mul", "Identity"]
    assert type(graph).FromString(ours.SerializeToString()) == graph


def test_text_with_any_fields_parses():
    text = """collection_def { key: "saved_model_assets" value { any_list { value {
        [type.googleapis.com/tensorflow.AssetFileDef] { filename: "words.txt" } } } } }"""
    meta_graph = text_format.Parse(text, message_class("tensorflow.MetaGraphDef")(), descriptor_pool=pool())
    asset = message_class("tensorflow.AssetFileDef")()
    assert meta_graph.collection_def["saved_model_assets"].any_list.value[0].Unpack(asset)
    assert asset.filename == "words.txt"


def test_op_defs_hold_internal_ops_and_defaults():
    assert {"_Arg", "_Retval", "_FusedConv2D", "_FusedMatMul", "XlaCallModule", "XlaConvV2"} <= op_defs().keys()
    defaults = {attr.name: attr.default_value for attr in op_defs()["Conv2D"].attr}
    assert defaults["data_format"].s == b"NHWC"
    assert not any(op.summary or op.description for op in op_defs().values())


def test_tflite_facts():
    assert tflite.BUILTIN_CODES["CONV_2D"] == 3
    assert tflite.enum_names("Padding") == {0: "SAME", 1: "VALID"}
    assert tflite.enum_names("BuiltinOptions")[1] == "Conv2DOptions"
    assert tflite.fields("Tensor")["type"] == ("type", 1, "scalar", "int8", False, "TensorType", 0)
    assert tflite.fields("Model")["subgraphs"] == ("subgraphs", 2, "table", "SubGraph", True, None, None)
    assert tflite.fields("Operator")["builtin_options_2"][1:4] == (12, "union", "BuiltinOptions2")
    assert tflite.fields("ResizeBilinearOptions")["align_corners"].slot == 2  # After two deprecated fields.
    assert tflite.fields("AddOptions")["pot_scale_int16"].default is True


def test_every_name_in_the_schema_resolves():
    for members in tflite.UNIONS.values():
        assert members.keys() - set(tflite.TABLE_NAMES) == {"NONE"}
    known = {"table": tflite.TABLE_NAMES, "union": tflite.UNIONS, "string": ["string"], "scalar": np.sctypeDict}
    for table in tflite.TABLE_NAMES:
        for field in tflite.fields(table).values():
            assert field.type in known[field.kind]
            assert field.enum is None or (field.enum in tflite.ENUMS and "int" in field.type)


def test_litert_reads_scalars_where_the_schema_puts_them():
    for table in tflite.TABLE_NAMES:
        fields = tflite.fields(table).values()
        assert len(fields) == len(vars(getattr(litert, f"{table}T")()))
        for field in (field for field in fields if field.default is not None):
            changed = not field.default if field.type == "bool" else 100
            for value in (field.default, changed):
                builder = flatbuffers.Builder()
                builder.StartObject(field.slot + 1)
                getattr(builder, f"Prepend{field.type.title()}Slot")(field.slot, value, field.default)
                builder.Finish(builder.EndObject())
                read = getattr(litert, table).GetRootAs(builder.Output())
                assert getattr(read, field.name.title().replace("_", ""))() == value, (table, field.name)


@pytest.mark.parametrize(
    ("builtin", "version", "release"),
    [
        ("ADD", 1, "1.5.0"),
        ("FULLY_CONNECTED", 12, "2.17.0"),
        ("BROADCAST_TO", 2, "2.5.0"),
        ("BROADCAST_TO", 1, ""),
        ("ADD", 0, ""),
        ("ADD", 99, ""),
        ("CUSTOM", 1, ""),
    ],
)
def test_runtime_version(builtin, version, release):
    assert tflite.runtime_version(builtin, version) == release


def test_runtime_versions_name_builtins_and_releases():
    for name, releases in tflite._releases().items():
        assert name in tflite.BUILTIN_CODES
        assert all(re.fullmatch(r"-|\d+\.\d+\.\d+", release) for release in releases)
