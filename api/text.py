"""MLIR text as an input: a model, and the part of it that was asked for."""

from __future__ import annotations

from pathlib import Path

from ..converter.errors import ModelError, UsageError
from ..converter.formats.mlir.bytecode import MAGIC, parse_bytecode
from ..converter.formats.mlir.model import as_model
from ..converter.formats.mlir.reader import parse_mlir
from ..converter.formats.mlir.selecting import select_in
from ..converter.formats.tensorflow import Selection, Source
from ..converter.formats.tensorflow.from_executor import graph_def_of, is_whole_graph
from ..converter.formats.tensorflow.reader import read_graph_def
from ..converter.formats.wrong_files import HEAD_BYTES, refuse_wrong_file
from ..converter.ir import Module
from .files import is_tflite

_OTHER_FORMATS = (".tflite", ".pb", ".pbtxt", ".meta", ".h5", ".hdf5", ".keras", ".lite", ".cpb", ".index")


def is_text(source: Path | bytes) -> bool:
    """`opt` takes any file for text whose name does not say otherwise, since tests and pipes have all sorts."""
    if isinstance(source, bytes):
        return source[4:8] != b"TFL3"
    return not source.is_dir() and source.suffix.lower() not in _OTHER_FORMATS and not is_tflite(source)


def read_text(path: Path) -> bytes:
    try:
        text = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read {str(path)!r}: {error.strerror}") from None
    if text:  # an empty text is an empty module
        refuse_wrong_file(path, text[:HEAD_BYTES])
    return text


def read_text_model(path: Path, selection: Selection) -> Source:
    text = read_text(path)
    module = parse_bytecode(text, repr(str(path))) if text.startswith(MAGIC) else parse_mlir(text, str(path))
    module.written.folder = path.parent
    module, notes, files = select_from_text(module, selection, str(path))
    return Source(module, notes, [path, *files])


def select_from_text(module: Module, selection: Selection, name: str) -> Source:
    """`name` is the text's file."""
    if is_whole_graph(module):
        graph_def, outputs = graph_def_of(module)
        return read_graph_def(graph_def, Path(name), selection._replace(outputs=selection.outputs or outputs))
    unfit = {"--tags": selection.tags, "--checkpoint": selection.checkpoint, "--op-def": selection.op_defs}
    for flag, value in unfit.items():
        if value:
            raise UsageError(f"{flag} does not apply to MLIR text; leave it out")
    as_model(module)
    inputs = {each.name: each.shape for each in selection.inputs}
    select_in(module, selection.signatures, inputs, selection.outputs)
    return Source(module, [], list(module.assets.values()))
