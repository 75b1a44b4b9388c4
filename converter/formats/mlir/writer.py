"""Writing a module as MLIR text, at any stage of the pipeline."""

from __future__ import annotations

from io import BytesIO
from typing import BinaryIO

from ...ir import Constant, Module
from ..raw import Progress
from .dialects import Piece
from .elements import elements
from .model_printer import ModelPrinter
from .printer import Style


def print_module(module: Module, style: Style) -> list[Piece]:
    if module.is_verbatim:
        from .verbatim_printer import VerbatimPrinter  # it stands on the parser, which a conversion does not need

        return VerbatimPrinter(module, style).pieces
    return ModelPrinter(module, style).pieces


def write_mlir(
    module: Module,
    file: BinaryIO,
    progress: Progress | None = None,
    *,
    elide_above: int | None = None,
    style: Style = Style(),  # noqa: B008 - immutable
) -> None:
    """Constants are loaded one at a time. Large ones of more than `elide_above` elements are not loaded at all."""
    pieces = print_module(module, style)
    done, total = 0, sum(piece.nbytes for piece in pieces if isinstance(piece, Constant))
    for piece in pieces:
        if isinstance(piece, str):
            file.write(piece.encode("ascii"))
        else:
            file.writelines(elements(piece, elide_above))
            done += piece.nbytes
            if progress:
                progress(done, total)


def to_text(module: Module, elide_above: int | None = None, style: Style = Style()) -> str:  # noqa: B008
    file = BytesIO()
    write_mlir(module, file, elide_above=elide_above, style=style)
    return file.getvalue().decode("ascii")
