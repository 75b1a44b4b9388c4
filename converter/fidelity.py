"""What quantization measured of its own result, against the float model, on the calibration data."""

from __future__ import annotations

from typing import NamedTuple

from .errors import CheckError

_NAMES_SHOWN = 5


class OutputFidelity(NamedTuple):
    signature: str
    name: str
    snr: float  # signal-to-noise ratio in dB


class LayerFidelity(NamedTuple):
    node: str
    op: str
    precision: str  # "int8", "int16", "float32", or the mode of its weights
    snr: float | None  # of its result, with all the noise from the layers before it
    share: float  # of the outputs' noise, that its own rounding is estimated to cause
    reason: str | None  # why it has another precision than was asked for


class Fidelity(NamedTuple):
    runs: int  # on which it was measured; 0 without data
    outputs: list[OutputFidelity]
    layers: list[LayerFidelity]  # in the order in which they run

    def costliest(self, count: int) -> list[LayerFidelity]:
        return sorted((layer for layer in self.layers if layer.share > 0), key=lambda layer: -layer.share)[:count]

    def collapse(self, floor: float, remedy: str) -> CheckError:
        worst = min(self.outputs, key=lambda output: output.snr)
        lines = [
            f"quantization leaves the output {worst.name!r} at {worst.snr:.1f} dB of signal to noise, below "
            f"{floor:g}; {remedy}, or lower --min-snr",
            *(
                f"  {layer.share:4.0%} of the noise: {layer.op} at {layer.node!r}, in {layer.precision}"
                for layer in self.costliest(_NAMES_SHOWN)
                if layer.share >= 0.005
            ),
        ]
        return CheckError("\n".join(lines))
