"""What full-integer quantization measured of its own result, against the float model, on the calibration data."""

from __future__ import annotations

from typing import NamedTuple


class OutputFidelity(NamedTuple):
    signature: str
    name: str
    snr: float  # signal-to-noise ratio in dB


class LayerFidelity(NamedTuple):
    node: str
    op: str
    precision: str  # "int8", "int16" or "float32"
    snr: float | None  # of its result, with all the noise from the layers before it
    share: float  # of the outputs' noise, that its own rounding is estimated to cause
    reason: str | None  # why it has another precision than was asked for


class Fidelity(NamedTuple):
    runs: int  # on which it was measured; 0 without data
    outputs: list[OutputFidelity]
    layers: list[LayerFidelity]  # in the order in which they run

    def costliest(self, count: int) -> list[LayerFidelity]:
        return sorted((layer for layer in self.layers if layer.share > 0), key=lambda layer: -layer.share)[:count]
