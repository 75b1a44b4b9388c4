"""Where each op of a model is estimated to run best, and why not elsewhere."""

from __future__ import annotations

from typing import NamedTuple


class PlacedOp(NamedTuple):
    op: str
    node: str
    reason: str | None = None  # why an op on the CPU is on no other device


class Partition(NamedTuple):
    """Ops that run on one device, with no other device's between them."""

    graph: str  # a signature, or a region of a loop or branch
    device: str
    ops: list[PlacedOp]
    microseconds: float  # of their compute


class Placement(NamedTuple):
    """Estimates in microseconds, summed over the graphs. A loop's body counts once, and an unknown size as 1."""

    devices: list[str]
    partitions: list[Partition]  # of each graph, in an order in which they can run
    compute: float
    transfer: float
    requantization: float
    cpu_alone: float
    is_optimal: bool  # no placement of these ops has a lower estimate

    @property
    def microseconds(self) -> float:
        return self.compute + self.transfer + self.requantization

    @property
    def fallbacks(self) -> list[PlacedOp]:
        return [op for partition in self.partitions for op in partition.ops if op.reason]
