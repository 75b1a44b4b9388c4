"""Passes on StableHLO. Each imports its work only once it has found some."""

from __future__ import annotations

from ...converter.ir import Module, Op, rewrite
from ..context import Context
from ..registry import parse_pipeline, register

DIALECTS = frozenset(["stablehlo", "chlo", "mhlo", "sdy"])

_BEFORE_FUSING = "fold-quantized-weights, simplify, fold-transposes, fold-affine, fold-padding, fuse-activations"


def _is_stablehlo(op: Op) -> bool:
    return op.definition.dialect in DIALECTS


@register("expand-stablehlo-calls")
def expand_calls(module: Module) -> None:
    """Read the StableHLO inside each XlaCallModule, and turn it and composites into calls for `inline`."""
    if any(_is_stablehlo(op) or op.name == "tf.XlaCallModule" for op in module.walk()):
        from .calls import expand_calls

        expand_calls(module)


@register("legalize-stablehlo")
def legalize_stablehlo(module: Module, context: Context) -> None:
    """Lower StableHLO and CHLO ops to TFLite builtins, or report all that cannot be."""
    ops = module.walk()
    context.is_prequantized |= any(op.name.startswith(("tf.UniformQuantize", "tf.UniformRequantize")) for op in ops)
    if any(map(_is_stablehlo, ops)):
        from .lowering import legalize

        context.was_stablehlo = True
        context.is_prequantized |= legalize(module)


@register("fuse-quantized-ops")
def fuse_quantized_ops(module: Module, context: Context) -> None:
    """Run on int8 kernels what quantized StableHLO or the tf.UniformQuantize family computed."""
    if context.is_prequantized:
        from .integer_ops import to_integer_op

        rewrite(module, [to_integer_op])


@register("uniform-quantized-stablehlo-to-tfl")
def uniform_quantized_to_tfl(module: Module, context: Context) -> None:
    """Lower StableHLO, with its quantized convolutions and products as quantized TFLite ops."""
    legalize_stablehlo(module, context)
    for step in parse_pipeline(f"{_BEFORE_FUSING}, fuse-quantized-ops") if context.is_prequantized else ():
        step.run(module, context)


@register("stablehlo-nchw-convolution-to-nhwc")
def nchw_convolution_to_nhwc(module: Module) -> None:
    """Make each float NCHW convolution of StableHLO an NHWC one between transposes."""
    from .rewrites import convolve_channels_last

    convolve_channels_last(module)


@register("stablehlo-fold-constant-transpose")
def fold_constant_transpose(module: Module) -> None:
    """Compute each stablehlo.transpose of a float32 constant."""
    from .rewrites import fold_constant_transposes

    fold_constant_transposes(module)


@register("constant-fold-broadcast-pass")
def constant_fold_broadcast(module: Module) -> None:
    """Compute each StableHLO or MHLO product of constants that are broadcast, however large it is."""
    from .rewrites import fold_broadcast_products

    fold_broadcast_products(module)
