"""The optimizer's rewrites of tfl ops, a file for each subject. Each rule has a test that fires it, and a near miss."""

from __future__ import annotations

from ...converter.ir import Module, rewrite
from .. import control_flow
from ..registry import Option, register
from . import activations, affine, algebra, attention, convolutions, matmuls, normalization, shapes, transposes

_ALWAYS_USEFUL = [*shapes.RULES, *matmuls.RULES, *algebra.RULES]


@register("recognize-activations")
def recognize_activations(module: Module) -> None:
    """Find GELU and hard-swish, however their products and constants are spelt."""
    activations.recognize_gated(module)


@register("simplify")
def simplify(module: Module) -> None:
    """Simplify shapes and algebra, and find PReLU, softmax, normalizations, dilations and upsampling."""
    recognizers = [*activations.RULES, *normalization.RULES, *convolutions.RECOGNIZERS]
    rewrite(module, [*control_flow.RULES, *recognizers, *_ALWAYS_USEFUL])


@register("fold-transposes")
def fold_transposes(module: Module) -> None:
    """Fold transposes into constants, into each other, and into matrix products."""
    rewrite(module, [*transposes.RULES, transposes.transpose_to_reshape, *_ALWAYS_USEFUL])


@register(
    "fold-affine",
    inputs=Option(
        "any", "what a layer's input must stay: even in its channels' sizes, or centred too", ("any", "even", "centred")
    ),
)
def fold_affine(module: Module, inputs: str) -> None:
    """Fold batch norms, biases and other per-channel constants into a convolution or matmul beside them."""
    folder = affine.Folder(module)
    rewrite(module, [*folder.into_producers(), *_ALWAYS_USEFUL])
    rewrite(module, folder.into_consumers(inputs))  # only now: folding backward leaves fewer ops
    rewrite(module, [affine.to_depthwise])


@register("merge-projections")
def merge_projections(module: Module) -> None:
    """Compute query, key and value in one matmul, and split it into heads once."""
    rewrite(module, [*attention.RULES, *shapes.RULES])


@register("fold-padding")
def fold_padding(module: Module) -> None:
    """Replace a PAD before a convolution or a pool by "SAME" padding, where the two are equal."""
    rewrite(module, [convolutions.pad_to_same])


@register("fuse-activations")
def fuse_activations(module: Module) -> None:
    """Apply each ReLU inside the op before it."""
    rewrite(module, [activations.fuse_activation])
