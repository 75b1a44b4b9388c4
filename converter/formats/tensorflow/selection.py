"""What a caller asks of the reader, and what it gets back."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...ir import Module, ShapeAttr


class InputTensor(NamedTuple):
    name: str
    shape: ShapeAttr | None = None  # None leaves the shape as the model has it


class Selection(NamedTuple):
    signatures: Sequence[str] = ()
    tags: Sequence[str] | None = None
    inputs: Sequence[InputTensor] = ()
    outputs: Sequence[str] = ()
    checkpoint: Path | None = None
    allow_python_code: bool = False
    op_defs: Sequence[str] = ()  # OpDefs of custom ops, as text
    is_scratch: bool = False  # the files were saved from an object for this job, and vanish after it
    keys: tuple[list[str], list[str]] | None = None  # new names for the inputs and outputs of the only signature


class Source(NamedTuple):
    module: Module
    notes: list[str]  # choices that the reader made, for the user to see
    files: list[Path]  # every file that has been read, or will be when a constant is loaded
