"""Text files that fill tables, read as TensorFlow's kernel reads them."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ...errors import ModelError
from ...ir import Array, Attributes, DType
from ...ir.types import INT32, STRING
from ..raw import encoded
from ..wrong_files import refuse_lfs_pointer

_WHOLE_LINE, _LINE_NUMBER = -2, -1


def read_vocabulary(file: Path, attrs: Attributes, key_dtype: DType, value_dtype: DType) -> tuple[Array, Array]:
    """The keys and values that an InitializeTableFromTextFileV2 with these attributes takes from `file`.

    The model must give TensorFlow's answers, so spaces and a byte order mark stay part of their keys.
    """
    if not file.is_file():
        raise ModelError(f"the vocabulary {str(file)!r} is missing; copy the model again, with its assets folder")
    try:
        lines = [line.removesuffix(b"\r") for line in file.read_bytes().split(b"\n")]
    except OSError as error:
        raise ModelError(f"cannot read {str(file)!r}: {error.strerror}") from None
    refuse_lfs_pointer(file)
    if not lines[-1]:
        lines.pop()
    size, delimiter = attrs["vocab_size"], encoded(attrs["delimiter"])
    if size > len(lines):
        raise ModelError(
            f"the vocabulary {str(file)!r} has {len(lines)} lines, but the model expects {size}; "
            "use the one that was saved with it"
        )
    lines = lines if size < 0 else lines[:size]
    if b"" in lines:
        raise ModelError(
            f"line {lines.index(b'') + 1} of {str(file)!r} is empty, which TensorFlow refuses too; remove it"
        )

    def column(index: int, dtype: DType) -> Array:
        if (index == _LINE_NUMBER and dtype is STRING) or abs(attrs["offset"]) >= 2**31:
            raise ModelError(f"the model numbers the lines of {str(file)!r} in an impossible way; export it again")
        if index == _LINE_NUMBER:
            return np.arange(len(lines), dtype=dtype.numpy) + attrs["offset"]
        array = np.empty(len(lines), dtype.numpy)
        parse = bytes if dtype is STRING else float if dtype.is_float else int
        for number, line in enumerate(lines):
            try:
                array[number] = parse(line if index == _WHOLE_LINE else line.split(delimiter)[index])
            except (IndexError, ValueError, OverflowError):
                raise ModelError(
                    f"line {number + 1} of {str(file)!r} has no {dtype} in column {max(index, 0) + 1}; correct it"
                ) from None
        return array + attrs["offset"] if dtype is INT32 else array  # the kernel shifts no other parsed type

    return column(attrs["key_index"], key_dtype), column(attrs["value_index"], value_dtype)
