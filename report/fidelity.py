"""What quantization measured, for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .terminal import printable, say

if TYPE_CHECKING:
    from ..converter.fidelity import Fidelity, LayerFidelity

_SHOWN = 3
_GOOD_SNR = 15


def show_fidelity(fidelity: Fidelity, is_verbose: bool) -> None:
    has_signatures = len({output.signature for output in fidelity.outputs}) > 1
    for output in fidelity.outputs:
        name = printable(f"{output.signature}: {output.name}" if has_signatures else output.name)
        colour = "green" if output.snr >= _GOOD_SNR else "yellow"
        say(f"{output.snr:.1f} dB of signal to noise in {name}, over {fidelity.runs} runs", "measured", colour)
    if not fidelity.outputs:
        say("nothing, for want of samples or of a float result; --verify runs the file", "measured", "yellow")
    for layer in fidelity.costliest(len(fidelity.layers) if is_verbose else _SHOWN):
        if layer.share >= 0.005:
            say(f"  {layer.share:4.0%} of the noise  {layer.op} at {printable(layer.node)}")
    groups: dict[tuple[str, str], list[LayerFidelity]] = {}
    for layer in fidelity.layers:
        if layer.reason:
            groups.setdefault((layer.precision, layer.reason), []).append(layer)
    for (precision, reason), layers in groups.items():
        shown = layers if is_verbose else layers[:_SHOWN]
        names = [f"{layer.op} at {printable(layer.node)}" for layer in shown]
        rest = f" and {len(layers) - len(shown)} more, which -v lists" if len(shown) < len(layers) else ""
        say(f"where {reason}: {', '.join(names)}{rest}", f"in {precision}", "yellow")
