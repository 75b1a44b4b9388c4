"""Upstream's names for our folding, legalization and optimizer."""

from __future__ import annotations

from contextlib import suppress

from ...converter.ir import Module, rewrite
from .. import control_flow
from ..context import Context
from ..imported import sealed
from ..optimize import algebra, shapes
from ..ordering import sink_dequantize
from ..refusals.report import Refusal
from ..registry import Option, parse_pipeline, register

_OPTIMIZER = "simplify, recognize-activations, fold-transposes, fold-affine, fold-padding, fuse-activations"


def run_passes(module: Module, context: Context, pipeline: str) -> None:
    for step in parse_pipeline(pipeline):
        step.run(module, context)


@register("canonicalize")
def canonicalize(module: Module) -> None:
    """Fold constants and identities, remove dead ops, and simplify shapes, algebra, branches and loops."""
    with sealed(module):
        rewrite(module, [*control_flow.RULES, *shapes.RULES, *algebra.RULES])


@register("tfl-legalize-tf")
def legalize_tf(module: Module, context: Context) -> None:
    """Lower TensorFlow ops as legalize does, but leave those that cannot be."""
    with suppress(Refusal):
        run_passes(module, context, "legalize")


@register(
    "tfl-optimize",
    enable_canonicalization=Option(False, "run canonicalize before and after"),
    disable_fuse_mul_and_fc=Option(False, "leave out fold-affine, which changes weights"),
)
def optimize(module: Module, context: Context, enable_canonicalization: bool, disable_fuse_mul_and_fc: bool) -> None:
    """Run the optimizer's passes, but for those on layouts, loops and attention."""
    pipeline = _OPTIMIZER.replace("fold-affine", "") if disable_fuse_mul_and_fc else _OPTIMIZER
    with sealed(module):
        run_passes(module, context, f"canonicalize, {pipeline}, canonicalize" if enable_canonicalization else pipeline)


@register("tfl-optimize-op-order")
def optimize_op_order(module: Module) -> None:
    """Dequantize after the gather or slice that shrinks a tensor, as optimize-op-order does, and reorder nothing."""
    rewrite(module, [sink_dequantize])
