"""What a TFLite file says and the rest of the IR has no use for. It is carried, so that it can be written again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .dims import Dim, Shape
from .types import TensorType

if TYPE_CHECKING:
    from .graph import Value

RESTATED = ("buffer_location", "model_control_dependencies")
"""Metadata that the writer, or the order of the operators, says anew."""

BOUND_TO_NUMBERING = {"OfflineMemoryAllocation": "its memory plan", "debug_metadata": "its debugging information"}
"""Metadata that refers to tensors or operators by indices, which writing changes."""


class AssociatedFile(NamedTuple):
    name: str
    data: bytes


class StoredTensor(NamedTuple):
    type: TensorType  # of the value when it was read; `fields` describe it only as long as that holds
    fields: dict[str, Any]  # of the Tensor table

    def describes(self, type: TensorType) -> bool:
        return type._replace(shape=known_sizes(type.shape)) == self.type._replace(shape=known_sizes(self.type.shape))


def known_sizes(shape: Shape | None) -> tuple[int, ...] | None:
    """With -1 for each size that is not known."""
    return None if shape is None else tuple(dim if isinstance(dim, int) else -1 for dim in shape)


class StoredSignature(NamedTuple):
    """Unlike a function's signature, it may name a tensor twice or not at all."""

    key: str
    inputs: Sequence[tuple[str, int]]  # a name, and a position among the subgraph's inputs
    outputs: Sequence[tuple[str, int]]


class StoredInterface(NamedTuple):
    subgraph_name: str
    input_names: Sequence[str] = ()  # of the tensors
    output_names: Sequence[str] = ()
    signatures: Sequence[StoredSignature] = ()


class Stored:
    def __init__(self) -> None:
        self.description: str | None = None
        self.metadata: list[tuple[str | None, bytes]] = []  # those of the oldest files have no name
        self.associated_files: list[AssociatedFile] = []
        self.tables: dict[str, Any] = {}  # further fields of the Model table
        self.interfaces: dict[str, StoredInterface] = {}  # by function
        self.tensors: dict[Value, StoredTensor] = {}
        self.resizable: set[Value] = set()  # the inputs whose shapes the user has not fixed
        self.opened: dict[Dim, Dim] = {}  # the stated sizes of inputs, by the symbols that stand for them for now
