"""What is known of a model and of its conversion: the result of `inspect`, and the content of a report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from .costs import Graph
from .devices.placement import Placement
from .ir import TensorType


class Origin(NamedTuple):
    """The op that computes an output, and the source's node that the op stands for."""

    op: str
    node: str


class SignatureFacts(NamedTuple):
    key: str
    inputs: dict[str, TensorType]
    outputs: dict[str, TensorType]
    origins: dict[str, Origin]
    multiply_adds: int | None = None  # None for a model that does not convert
    peak_bytes: int | None = None


class Contents(NamedTuple):
    """Of the files of a model."""

    format: str
    size: int
    weight_bytes: int | None  # None if the graph cannot be read as it is
    op_counts: Counter[str]


class Unconvertible(NamedTuple):
    op: str
    node: str
    reason: str | None  # None if no builtins express it


class StageFacts(NamedTuple):
    """Reading, a pass, writing, or a check."""

    name: str
    seconds: float
    ops: int  # after it
    changes: dict[str, int]  # in the number of each kind of op
    summary: str = ""


class Inspection(NamedTuple):
    model: Path
    source: Contents
    converted: Contents | None  # None for a .tflite file that is only inspected, and for a model that does not convert
    signatures: list[SignatureFacts]
    runtime_version: str | None = None  # the first TensorFlow Lite that has every op
    problem: str | None = None  # why it does not convert, and what to do
    unconvertible: Sequence[Unconvertible] = ()
    graphs: Sequence[Graph] = ()  # as converted, or as read if it does not convert
    stages: Sequence[StageFacts] = ()
    notes: Sequence[str] = ()
    placement: Placement | None = None  # if devices were given
