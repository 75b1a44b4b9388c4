"""One model's figures, the targets they must meet, and the table of them all."""

import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .tables import markdown

MIN_SPEED_UP = 8
MIN_MEAN_SPEED_UP = 15
MIN_MEMORY_SAVING = 5
MAX_ERROR = 2e-4
MAX_LATENCY_SHARE = 1.05  # what is above 1 is for noise

# Of the incumbent's ops. The share is 1 for the other models.
MAX_OP_SHARES = {"convnext_tiny": 0.8, "distilbert": 0.8, "distilgpt2": 0.8, "vit": 0.8, "efficientnet_b0_nchw": 0.55}


class Pair(NamedTuple):
    """A figure for each converter, where less is better."""

    tflc: float
    incumbent: float

    @property
    def gain(self) -> float:
        return self.incumbent / self.tflc


class Result(NamedTuple):
    model: str
    seconds: Pair
    megabytes: Pair
    ops: Pair
    error: float
    latency_ms: Pair | None

    def missed_targets(self) -> Iterator[str]:
        if self.seconds.gain < MIN_SPEED_UP:
            yield f"{self.seconds.gain:.2f}x as fast, and the target is {MIN_SPEED_UP}x"
        if self.megabytes.gain < MIN_MEMORY_SAVING:
            yield f"1/{self.megabytes.gain:.2f} of the memory, and the target is 1/{MIN_MEMORY_SAVING}"
        if 1 / self.ops.gain > (share := MAX_OP_SHARES.get(self.model, 1)):
            yield f"{1 / self.ops.gain:.2f} of the ops, and the target is {share}"
        if self.latency_ms and 1 / self.latency_ms.gain > MAX_LATENCY_SHARE:
            yield f"{1 / self.latency_ms.gain:.2f} of the latency, and the target is {MAX_LATENCY_SHARE}"
        if self.error > MAX_ERROR:
            yield f"off by {self.error:.1e} of the largest output, and the bound is {MAX_ERROR:.0e}"


def missed_overall(results: Sequence[Result]) -> Iterator[str]:
    if (mean := statistics.geometric_mean(result.seconds.gain for result in results)) < MIN_MEAN_SPEED_UP:
        yield f"{mean:.2f}x as fast by geometric mean, and the target is {MIN_MEAN_SPEED_UP}x"


def pair_columns(title: str, gain_title: str, decimals: int, pairs: Sequence[Pair]) -> list[list[str]]:
    gains = [pair.gain for pair in pairs]
    return [
        [title, *(f"{pair.tflc:.{decimals}f} / {pair.incumbent:.{decimals}f}" for pair in pairs), ""],
        [gain_title, *(f"{gain:.2f}x" for gain in [*gains, statistics.geometric_mean(gains)])],
    ]


def markdown_table(results: Sequence[Result]) -> str:
    columns = [
        ["model", *(result.model for result in results), "geometric mean"],
        *pair_columns("seconds", "faster", 2, [result.seconds for result in results]),
        *pair_columns("peak MB", "leaner", 0, [result.megabytes for result in results]),
        *pair_columns("ops", "fewer", 0, [result.ops for result in results]),
    ]
    if latencies := [result.latency_ms for result in results if result.latency_ms]:
        columns += pair_columns("LiteRT ms", "faster", 2, latencies)
    columns.append(["tflc's error", *(f"{result.error:.1e}" for result in results), ""])
    return "Each pair is tflc / tflite_convert.\n\n" + markdown(*zip(*columns, strict=True))
