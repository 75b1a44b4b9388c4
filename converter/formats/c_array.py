"""A file's bytes as an array in C or C++, for firmware that has no file system."""

from __future__ import annotations

import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

_ALIGNMENT = 16  # of the buffers within a model, which kernels read in place
_PER_LINE = 16
_CHUNK_BYTES = _PER_LINE * 2**14
_SPELLINGS = np.array([f" 0x{byte:02x},".encode() for byte in range(256)]).view("V6")


def default_name(output: Path) -> str:
    """What `xxd -i` calls the array of the like-named .tflite file."""
    name = re.sub(r"[^0-9A-Za-z]", "_", output.stem).removesuffix("_tflite")
    return f"{'__' * name[:1].isdigit()}{name}_tflite"


def write_c_array(model: BinaryIO, file: BinaryIO, name: str, *, is_header: bool) -> None:
    """A header holds the array itself, and so is for one source file to include."""
    lines = ["/* A TFLite model, converted by tflc. */", ""]
    if is_header:
        lines += [f"#ifndef TFLC_{name}_H", f"#define TFLC_{name}_H", ""]
    lines += ["#ifndef __cplusplus", "#include <stdalign.h>", "#endif", ""]
    if not is_header:  # without these, C++ would keep the constants to this file
        lines += [f"extern const unsigned char {name}[];", f"extern const unsigned int {name}_len;", ""]
    storage = "static const" if is_header else "const"
    lines.append(f"alignas({_ALIGNMENT}) {storage} unsigned char {name}[] = {{\n")
    file.write("\n".join(lines).encode())
    size = 0
    while chunk := model.read(_CHUNK_BYTES):
        size += len(chunk)
        whole = len(chunk) - len(chunk) % _PER_LINE
        _write_lines(file, chunk[:whole], _PER_LINE)
        _write_lines(file, chunk[whole:], len(chunk) - whole)
    file.write(f"}};\n{storage} unsigned int {name}_len = {size};\n".encode())
    if is_header:
        file.write(b"\n#endif\n")


def _write_lines(file: BinaryIO, data: bytes, per_line: int) -> None:
    if data:
        text = _SPELLINGS.take(np.frombuffer(data, np.uint8)).view(np.uint8).reshape(len(data) // per_line, -1)
        file.write(np.pad(text, ((0, 0), (0, 1)), constant_values=ord("\n")).data)
