"""Regenerate schemas/data from the installed libraries: `python -m tflc.schemas.generate [FOLDER]`."""

import importlib
import inspect
import json
import re
import sys
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2

DATA = Path(__file__).with_name("data")

# With their imports, these hold every message of a model's files, and those that its collections and Any fields wrap.
_PROTO_MODULES = (
    "framework.graph_debug_info_pb2",
    "framework.variable_pb2",
    "protobuf.control_flow_pb2",
    "protobuf.queue_runner_pb2",
    "protobuf.saved_model_pb2",
    "protobuf.tensor_bundle_pb2",
    "protobuf.trackable_object_graph_pb2",
    "example.example_pb2",
)

# LiteRT's generated Python gives an enum field only its integer type. Keys are `field` or `Table.field`.
_ENUM_FIELDS = {
    "ActivationFunctionType": "fused_activation_function",
    "BuiltinOperator": "builtin_code",
    "CombinerType": "combiner",
    "CustomOptionsFormat": "custom_options_format composite_attributes_format",
    "DimensionType": "DimensionMetadata.format",
    "FullyConnectedOptionsWeightsFormat": "weights_format",
    "LSHProjectionType": "LSHProjectionOptions.type",
    "LSTMKernelType": "kernel_type",
    "MirrorPadMode": "MirrorPadOptions.mode",
    "Padding": "Conv2DOptions.padding Conv3DOptions.padding DepthwiseConv2DOptions.padding Pool2DOptions.padding "
    "TransposeConvOptions.padding",
    "ReduceWindowFunction": "reduce_function",
    "RngAlgorithm": "algorithm",
    "StablehloComparisonDirection": "comparison_direction",
    "StablehloComparisonType": "compare_type",
    "StablehloPrecisionConfig": "precision_config",
    "TensorType": "Tensor.type VariantSubType.type quantized_bias_type in_data_type out_data_type out_type "
    "output_type idx_out_type key_dtype value_dtype",
}
_ENUM_OF_FIELD = {field: enum for enum, names in _ENUM_FIELDS.items() for field in names.split()}


def tensorflow_messages() -> bytes:
    """A FileDescriptorSet in which every file follows its imports."""
    files: dict[str, descriptor_pb2.FileDescriptorProto] = {}

    def add(file: Any) -> None:
        if file.name not in files:
            for dependency in file.dependencies:
                add(dependency)
            files[file.name] = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
            files[file.name].ClearField("options")  # Package names for other languages.

    for module in _PROTO_MODULES:
        add(importlib.import_module(f"tensorflow.core.{module}").DESCRIPTOR)
    return descriptor_pb2.FileDescriptorSet(file=files.values()).SerializeToString(deterministic=True)


def tensorflow_ops() -> bytes:
    """An OpList of the whole registry, without prose."""
    session = importlib.import_module("tensorflow.python.client.pywrap_tf_session")
    op_list = importlib.import_module("tensorflow.core.framework.op_def_pb2").OpList
    ops = op_list.FromString(session.TF_GetBuffer(session.TF_GetAllOpList())).op
    for op in ops:
        op.ClearField("summary")
        if op.HasField("deprecation"):
            op.deprecation.ClearField("explanation")
        for part in (op, *op.input_arg, *op.output_arg, *op.attr):
            part.ClearField("description")
    return op_list(op=sorted(ops, key=lambda op: op.name)).SerializeToString(deterministic=True)


def tflite_schema() -> bytes:
    """Enums, unions and tables as JSON, one to a line."""
    members = vars(importlib.import_module("ai_edge_litert.schema_py_generated"))
    classes = {name: value for name, value in members.items() if isinstance(value, type)}
    sections: dict[str, dict[str, Any]] = {"enums": {}, "unions": {}, "tables": {}}
    for name, cls in classes.items():
        if hasattr(cls, "GetRootAs"):
            sections["tables"][name] = _table_fields(cls, members)
        elif not hasattr(cls, "Pack"):
            values = {member: value for member, value in vars(cls).items() if not member.startswith("_")}
            sections["unions" if f"{name}Creator" in members else "enums"][name] = values
    if unplaced := sections["enums"].keys() - _ENUM_FIELDS.keys():
        raise ValueError(f"add the fields of {sorted(unplaced)} to _ENUM_FIELDS")
    blocks = (
        f'"{title}": {{\n' + ",\n".join(f'  "{name}": {json.dumps(facts)}' for name, facts in section.items()) + "\n}"
        for title, section in sections.items()
    )
    return ("{" + ",\n".join(blocks) + "}\n").encode()


def _table_fields(table: type, members: dict[str, Any]) -> dict[str, list[Any]]:
    """Field name -> the rest of a `tflite.Field`, read from the generated builder and accessor functions."""
    fields = {}
    prefix = f"{table.__name__}Add"
    for accessor in (name.removeprefix(prefix) for name in members if name.startswith(prefix)):
        name = re.sub(r"(?<=.)(?=[A-Z])|(?<=Options)(?=2)", "_", accessor).lower()
        adder = inspect.getsource(members[prefix + accessor])
        [(stored, slot, default)] = re.findall(r"Prepend(\w+)Slot\((\d+), .*, (\S+)\)", adder)
        getter = inspect.getsource(getattr(table, accessor))
        kind, type_name = _element_type(getter, accessor, members[f"{table.__name__}T"])
        enum = _ENUM_OF_FIELD.get(f"{table.__name__}.{name}") or _ENUM_OF_FIELD.get(name)
        if type_name == "int8" and enum is None and name != "deprecated_builtin_code":
            raise ValueError(f"{table.__name__}.{name} is a byte, so probably an enum: add it to _ENUM_FIELDS")
        if stored == "UOffsetTRelative":
            value = None
        else:
            value = {"Bool": bool, "Float32": float}.get(stored, int)(json.loads(default))
        fields[name] = [int(slot), kind, type_name, "(self, j)" in getter, enum, value]
    return fields


def _element_type(getter: str, accessor: str, unpacked: type) -> tuple[str, str]:
    if "_tab.Union(" in getter:
        pattern = rf"(\w+)Creator\(.*\.{accessor}\(\)\)"
        return "union", re.findall(pattern, inspect.getsource(vars(unpacked)["_UnPack"]))[0]
    if "_tab.String(" in getter:
        return "string", "string"
    if match := re.search(r"obj = (\w+)\(\)", getter):
        return "table", match[1]
    return "scalar", re.findall(r"_tab\.Get\(flatbuffers\.number_types\.(\w+)Flags", getter)[0].lower()


GENERATORS = {
    "tensorflow_messages.binpb": tensorflow_messages,
    "tensorflow_ops.binpb": tensorflow_ops,
    "tflite_schema.json": tflite_schema,
}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else DATA
    for file_name, generate in GENERATORS.items():
        (folder / file_name).write_bytes(generate())
