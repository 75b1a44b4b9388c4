"""Files that people take for a model, and what to tell them. Every reader asks here before it blames the file."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

from ..errors import ModelError, TflcError

HEAD_BYTES = 4096
_LFS_POINTER = b"version https://git-lfs"
_LFS_VERDICT = "is a Git LFS pointer, not the file itself; run `git lfs pull`"

_ARCHIVE = "is an archive; unpack it, and give the model inside"
_EXPORT = "which tflc does not read; export a SavedModel or a .tflite file from it"
_PYTORCH = f"is a PyTorch model, {_EXPORT}"
_ONNX = f"is an ONNX model, {_EXPORT}"
_NO_GRAPH = "holds weights but no graph; give a SavedModel, a GraphDef or a Keras file"
_TEXT = rb"(?=[^\0-\x08]*\Z)(?:\xef\xbb\xbf)?\s*"  # a binary graph can start with a line break and a brace
# By how a file starts. No sound model starts in any of these ways.
_VERDICTS = (
    (rb"\Z", "is empty; copy or download it again"),
    (_LFS_POINTER, _LFS_VERDICT),
    (rb"\0{64}", "starts with zeros, as an unfinished download does; copy or download it again"),
    (rb"\x1f\x8b|BZh|\xfd7zXZ|7z\xbc\xaf|Rar!|\x28\xb5\x2f\xfd|.{257}ustar[\0 ]", _ARCHIVE),
    (rb"\x80\x02\x8a\x0a", _PYTORCH),
    (rb"\x80[\x02-\x05]", "is a Python pickle, which tflc never loads; export a SavedModel where it was made"),
    (rb"\x08[\x03-\x20][\x12\x3a]", _ONNX),
    (rb'....\0\0\0\0\{"', f"is a safetensors file, which {_NO_GRAPH}"),
    (rb"GGUF", f"is a GGUF file, which {_NO_GRAPH}"),
    (rb"\x93NUMPY", "is a NumPy array, not a model; give the model first, and samples with their own flag"),
    (rb"\x89PNG|\xff\xd8\xff", "is an image, not a model; give the model first, and samples with their own flag"),
    (_TEXT + rb"(?i:<!doctype html|<html|<\?xml)", "is a web page or XML, not a model; download the raw file"),
    (_TEXT + rb'\{\s*"', "is JSON, as a TensorFlow.js model or a config is; give the model that it was made from"),
    (rb"\xff\xfe|\xfe\xff", "is text in UTF-16; save it as UTF-8"),
)


def refuse_wrong_file(file: Path, head: bytes) -> None:
    """`head` is the start of a file that is no TFLite or Keras model."""
    verdict = next((verdict for start, verdict in _VERDICTS if re.match(start, head, re.DOTALL)), None)
    if head.startswith(b"PK\3\4"):
        verdict = _zip_verdict(members(file))
    if verdict:
        raise ModelError(f"{str(file)!r} {verdict}")


def refuse_lfs_pointer(file: Path, error: type[TflcError] = ModelError) -> None:
    """For a file of data, which may start in any other way."""
    with suppress(OSError), file.open("rb") as stream:
        if stream.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise error(f"{str(file)!r} {_LFS_VERDICT}")


def members(file: Path) -> list[str]:
    """The names in a zip file."""
    import zipfile

    try:
        with zipfile.ZipFile(file) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise ModelError(f"{str(file)!r} is a damaged or truncated zip file; copy or download it again") from None


def is_keras_archive(names: list[str]) -> bool:
    return "config.json" in names and any(name.startswith("model.weights.") for name in names)


def _zip_verdict(names: list[str]) -> str:
    if is_keras_archive(names):
        return "is a Keras file; give it the extension .keras"
    if any(name.endswith("data.pkl") for name in names):
        return _PYTORCH
    return f"is a NumPy archive, which {_NO_GRAPH}" if names and names[0].endswith(".npy") else _ARCHIVE
