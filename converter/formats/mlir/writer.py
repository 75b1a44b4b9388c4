"""Writing a module as MLIR text, at any stage of the pipeline."""

from __future__ import annotations

from io import BytesIO
from typing import BinaryIO

from ...ir import Constant, Module
from ..raw import Progress
from .elements import elements
from .printer import print_module


def write_mlir(
    module: Module, file: BinaryIO, progress: Progress | None = None, *, elide_above: int | None = None
) -> None:
    """Constants are loaded one at a time. Those of more than `elide_above` elements are not loaded at all."""
    pieces = print_module(module)
    done, total = 0, sum(piece.nbytes for piece in pieces if isinstance(piece, Constant))
    for piece in pieces:
        if isinstance(piece, str):
            file.write(piece.encode("ascii"))
        else:
            file.writelines(elements(piece, elide_above))
            done += piece.nbytes
            if progress:
                progress(done, total)


def to_text(module: Module, elide_above: int | None = None) -> str:
    file = BytesIO()
    write_mlir(module, file, elide_above=elide_above)
    return file.getvalue().decode("ascii")
