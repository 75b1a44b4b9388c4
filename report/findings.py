"""A verification, for a terminal."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from .terminal import printable, say

if TYPE_CHECKING:
    from ..converter.runtime.verification.results import OutputCheck, Verification

MEASURES = {"max": "max error", "rms": "rms error", "share": "unequal"}


def spell_error(error: float) -> str:
    return "-" if math.isinf(error) else f"{error:.2g}"


def spell_runs(verification: Verification) -> str:
    inputs = "seeded inputs" if verification.is_seeded else "the data"
    return f"{verification.runs} runs on {inputs}, with and without XNNPACK, at {verification.precision} tolerances"


def show_verification(verification: Verification) -> None:
    has_signatures = len({output.signature for output in verification.outputs}) > 1
    names = [
        printable(f"{each.signature}: {each.name}" if has_signatures else each.name) for each in verification.outputs
    ]
    width = max(map(len, names), default=0)
    for name, output in zip(names, verification.outputs, strict=True):
        colour = {"ok": "green", "mismatch": "red"}.get(output.verdict, "yellow")
        say(f"{name:<{width}}  {_figures(output)}", f"{output.verdict:<8}", colour)
    if verification.passed:
        say(spell_runs(verification), "verified", "green")


def _figures(output: OutputCheck) -> str:
    if output.verdict == "random":
        return output.detail
    text = f"{MEASURES[output.measure]} {spell_error(output.error):<7}  limit {output.tolerance:g}"
    if output.largest_difference and math.isfinite(output.error):
        text += f"  largest difference {output.largest_difference:.3g}"
    return f"{text}; {output.detail}" if output.verdict == "unstable" else text
