"""Passes on StableHLO. Each imports its work only once it has found some."""

from __future__ import annotations

from ...converter.ir import Module
from ..registry import register

DIALECTS = frozenset(["stablehlo", "chlo", "mhlo", "sdy"])


def _has_stablehlo(module: Module) -> bool:
    return any(op.definition.dialect in DIALECTS or op.name == "tf.XlaCallModule" for op in module.walk())


@register("expand-stablehlo-calls")
def expand_calls(module: Module) -> None:
    """Read the StableHLO inside each XlaCallModule, and turn it and composites into calls for `inline`."""
    if _has_stablehlo(module):
        from .calls import expand_calls

        expand_calls(module)


@register("legalize-stablehlo")
def legalize_stablehlo(module: Module) -> None:
    """Lower StableHLO and CHLO ops to TFLite builtins, or report all that cannot be."""
    if _has_stablehlo(module):
        from .lowering import legalize

        legalize(module)
