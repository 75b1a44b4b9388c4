"""Finding a model's files and parsing its graph, whatever they are called. Other formats are named and refused."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from google.protobuf.message import DecodeError

from ....schemas.tensorflow import Proto, message_class
from ...errors import ModelError, UsageError
from ..wrong_files import HEAD_BYTES, is_keras_archive, members, refuse_wrong_file

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_MODEL_SUFFIXES = (".pb", ".pbtxt", ".meta", ".keras", ".h5", ".tflite", ".mlir")
_MAX_PROTO_BYTES = 2**31
_ZIP, _HDF5 = b"PK\3\4", b"\x89HDF\r\n\x1a\n"


class StoredModel(NamedTuple):
    """A GraphDef is held as a MetaGraph with nothing else in it."""

    file: Path
    meta_graphs: list[Proto]
    is_saved_model: bool


def find_model_file(path: Path) -> Path:
    """The file that holds the graph, given it or its folder."""
    if not path.exists():
        if Path(f"{path}.index").exists():
            raise _only_weights(path)
        raise ModelError(f"{str(path)!r} does not exist; check the path")
    if not path.is_dir():
        return path
    for name in _SAVED_MODEL_FILES:
        if (path / name).exists():
            return path / name
    if (path / "saved_model.cpb").exists():
        return path / "saved_model.cpb"
    nearby = [file.parent for pattern in ("*", "*/*") for file in sorted(path.glob(f"{pattern}/saved_model.pb*"))]
    nearby += [path.parent] if any((path.parent / name).exists() for name in _SAVED_MODEL_FILES) else []
    nearby += sorted(file for file in path.iterdir() if file.suffix.lower() in _MODEL_SUFFIXES)
    choices = " or ".join(repr(str(each)) for each in nearby[:3]) or "a SavedModel's folder or a model's file"
    raise ModelError(f"{str(path)!r} holds no saved_model.pb; give {choices}")


def keras_suffix(file: Path) -> str | None:
    """The suffix that Keras expects of this file, if it is a Keras file."""
    head = _read(file, HEAD_BYTES)
    if head.startswith(_ZIP) and is_keras_archive(members(file)):
        return ".keras"
    return ".h5" if head.startswith(_HDF5) else None


def parse_model(file: Path) -> StoredModel:
    if file.suffix == ".cpb":
        raise ModelError(f"{str(file)!r} is a chunked SavedModel, which is not supported; export it as saved_model.pb")
    if file.suffix in (".index", ".ckpt") or file.suffix.startswith(".data-"):
        raise _only_weights(file)
    head = _read(file, HEAD_BYTES)
    if head[4:8] == b"TFL3":
        raise ModelError(f"{str(file)!r} is already a TFLite model; give that file itself")
    refuse_wrong_file(file, head)
    if file.stat().st_size >= _MAX_PROTO_BYTES:
        raise ModelError(f"{str(file)!r} is past protobuf's limit of 2 GiB; export a SavedModel with variables")
    # A binary graph has field tags below the tab character within its first few bytes.
    message = _parse_binary(file) if min(head) < ord("\t") else _parse_text(file)
    match message.DESCRIPTOR.name:
        case "SavedModel":
            return StoredModel(file, list(message.meta_graphs), True)
        case "MetaGraphDef":
            return StoredModel(file, [message], False)
    return StoredModel(file, [BareGraph(message)], False)


class BareGraph:
    """A GraphDef in the place of a MetaGraphDef. Setting the field of a real one would copy the weights."""

    def __init__(self, graph_def: Proto) -> None:
        self.graph_def = graph_def
        self._empty = message_class("tensorflow.MetaGraphDef")()

    def __getattr__(self, field: str) -> Proto:
        return getattr(self._empty, field)


def _parse_binary(file: Path) -> Proto:
    data = _read(file)
    kinds = ["GraphDef", "MetaGraphDef", "SavedModel"]
    for kind in reversed(kinds) if file.name in _SAVED_MODEL_FILES else kinds:
        try:
            message = message_class(f"tensorflow.{kind}").FromString(data)
        except DecodeError:
            continue
        if _has_nodes(message):
            return message
    if file.name in ("fingerprint.pb", "keras_metadata.pb"):
        raise ModelError(f"{str(file)!r} is a part of a SavedModel; give its folder")
    raise _not_a_graph(file, "it is truncated, damaged, or of another format")


def _parse_text(file: Path) -> Proto:
    import re

    from google.protobuf import text_format

    text = _read(file).decode("utf-8-sig", "replace")
    first_field = re.search(r"^\s*(\w+)", text, re.MULTILINE)
    for kind in ("GraphDef", "MetaGraphDef", "SavedModel"):
        message = message_class(f"tensorflow.{kind}")()
        if first_field and first_field[1] in message.DESCRIPTOR.fields_by_name:
            try:
                text_format.Parse(text, message, allow_unknown_field=True, descriptor_pool=message.DESCRIPTOR.file.pool)
            except (text_format.ParseError, RecursionError, ValueError) as error:
                raise _not_a_graph(file, f"its text cannot be parsed ({str(error)[:120]})") from None
            if _has_nodes(message):
                return message
    if first_field and first_field[1] == "model_checkpoint_path":
        raise _only_weights(file)
    if re.search(r"^\s*(module\b|func\.func\b)", text, re.MULTILINE):
        raise ModelError(f"{str(file)!r} is MLIR text; give it the extension .mlir")
    raise _not_a_graph(file, "it has no nodes")


def parse_op_def(text: str) -> Proto:
    from google.protobuf import text_format

    try:
        return text_format.Parse(text, message_class("tensorflow.OpDef")())
    except (text_format.ParseError, RecursionError) as error:
        raise UsageError(f"cannot read the OpDef {text[:60]!r}: {str(error)[:120]}; write name: 'MyOp' ...") from None


def _has_nodes(message: Proto) -> bool:
    """Protobuf parses many a message as another, so see that the first node looks like one."""
    if message.DESCRIPTOR.name == "SavedModel":
        return bool(message.meta_graphs) and _has_nodes(message.meta_graphs[0])
    nodes = (message.graph_def if message.DESCRIPTOR.name == "MetaGraphDef" else message).node
    return bool(nodes and nodes[0].name and nodes[0].op and f"{nodes[0].name}{nodes[0].op}".isprintable())


def _read(file: Path, size: int = -1) -> bytes:
    if not file.is_file():
        raise ModelError(f"{str(file)!r} is not a regular file; save the model to one first")
    with file.open("rb") as stream:
        return stream.read(size)


def _not_a_graph(file: Path, cause: str) -> ModelError:
    return ModelError(f"{str(file)!r} is not a SavedModel or a GraphDef: {cause}; copy, download or export it again")


def _only_weights(path: Path) -> ModelError:
    return ModelError(
        f"{str(path)!r} belongs to a checkpoint, which holds no graph; "
        "give the .meta file or the GraphDef, with --checkpoint PREFIX"
    )
