"""Which reader or writer a path calls for."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from ..converter.errors import OutputError, UsageError
from ..converter.formats.tensorflow import Selection, Source, read_model
from ..converter.ir import Module
from ..converter.output import replacing
from ..passes.kernel_limits import check_kernels

_OUTPUT_FORMATS = (".tflite", ".mlir")


def read_source(model: Path, selection: Selection) -> Source:
    return read_model(model, selection)


def check_output(output: Path) -> None:
    if output.suffix.lower() not in _OUTPUT_FORMATS:
        raise UsageError(f"the output {str(output)!r} must end in {' or '.join(_OUTPUT_FORMATS)}")
    if output.is_dir():
        raise OutputError(f"cannot write {str(output)!r}: it is a folder")
    if not output.parent.is_dir():
        raise OutputError(f"cannot write {str(output)!r}: there is no folder {str(output.parent)!r}; create it first")


def write_module(module: Module, output: Path, progress: Callable[[int, int], None]) -> None:
    if output.suffix.lower() == ".mlir":
        from ..converter.formats.mlir import write_mlir as write
    else:
        from ..converter.formats.tflite import write_tflite as write

        check_kernels(module)
    with replacing(output) as file:
        write(module, file, progress)
