"""What a verification finds."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from ...errors import CheckError

Precision = Literal["float32", "float16", "quantized"]

Measure = Literal["max", "rms", "share"]
"""The largest difference over the largest value, the same in root mean squares, or the share of unequal elements."""


class OutputCheck(NamedTuple):
    """One output, over all runs."""

    signature: str
    name: str
    verdict: Literal["ok", "mismatch", "unstable", "random"]
    measure: Measure
    error: float
    tolerance: float
    largest_difference: float
    detail: str = ""  # for any verdict but "ok": where and how it differs, or why it was let pass


class Divergence(NamedTuple):
    """The first op on the way to a wrong output whose result the source does not have."""

    node: str
    op: str
    position: int  # in its subgraph
    error: float | None  # against the source's nearest tensor, if any resembles it

    def __str__(self) -> str:
        error = f", error {self.error:.2g}" if self.error is not None else ""
        return f"{self.node!r} ({self.op}, op {self.position}{error})"


class Verification(NamedTuple):
    precision: Precision
    runs: int
    is_seeded: bool  # the inputs were made up, and are not the user's
    outputs: list[OutputCheck]
    failure: str | None = None  # why LiteRT gave no outputs
    divergence: Divergence | None = None
    cause: str | None = None  # of a mismatch, and what to do, where that is known

    @property
    def passed(self) -> bool:
        return self.failure is None and all(output.verdict != "mismatch" for output in self.outputs)


class MismatchError(CheckError):
    """The converted model does not compute what its source does."""

    def __init__(self, message: str, verification: Verification) -> None:
        super().__init__(message)
        self.verification = verification

    @property
    def details(self) -> dict[str, object]:
        return {"verification": self.verification}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.verification)
