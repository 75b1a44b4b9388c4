"""Upstream's passes on the tf dialect and those around it. Each works on the module as its text would be read."""

from __future__ import annotations

from ....converter.ir import Module
from ...context import Context
from ...registry import Option, register
from ..structure import to_verbatim


@register("tf-executor-split-into-island-per-op")
def split_into_island_per_op(module: Module) -> None:
    """Give each op of a graph's one island an island of its own, with no control edges."""
    from .executor import split_islands

    to_verbatim(module)
    for function in module.functions.values():
        split_islands(module, function)


@register("tf-executor-update-control-dependencies")
def update_control_dependencies(module: Module) -> None:
    """Replace the control edges of each graph by the fewest that keep its side effects in order."""
    from .executor import update_control_edges

    to_verbatim(module)
    for function in module.functions.values():
        update_control_edges(function)


@register("tf-saved-model-convert-session-initializer-to-function")
def session_initializer_to_function(module: Module, context: Context) -> None:
    """Export one function, session_initializer, that calls the initializers."""
    from .saved_model import call_initializers

    to_verbatim(module)
    call_initializers(module, context.observer.note)


@register("tf-saved-model-lower-globals-to-mlprogram")
def lower_globals_to_mlprogram(module: Module, context: Context) -> None:
    """Make each global tensor an ml_program.global, and its reads and assignments loads and stores."""
    from .saved_model import lower_globals

    saved, module.variables = module.variables, {}
    to_verbatim(module)
    lower_globals(module, saved)
    if any(op.name == "tf.VarHandleOp" for op in module.walk()):
        context.observer.note("some variables are no global tensors, and have no saved value; they keep their handles")


@register("tf-fused-kernel-matcher")
def fused_kernel_matcher(module: Module) -> None:
    """Merge a Conv2D or MatMul, its BiasAdd, and a Relu, Relu6 or Elu into _FusedConv2D or _FusedMatMul."""
    from .fused_kernels import fuse_kernels

    to_verbatim(module)
    fuse_kernels(module)


@register("quant-add-quantization-unit-loc")
def add_quantization_unit_loc(module: Module) -> None:
    """Record the node, function and op type of each matmul, convolution, gather and einsum in its location."""
    from .composites import add_unit_locations

    to_verbatim(module)
    for function in module.functions.values():
        add_unit_locations(function)


@register(
    "quant-lift-quantizable-spots-as-functions-drq",
    min_num_elements_for_weights=Option(0, "smaller weights are not tagged"),
    quantization_method=Option("drq", "weight_only also tags Conv3D and BatchMatMulV2", ("drq", "weight_only")),
    target_opset=Option("tf", "uniform_quantized tags no gather", ("tf", "xla", "uniform_quantized")),
)
def lift_quantizable_spots(
    module: Module, context: Context, min_num_elements_for_weights: int, quantization_method: str, target_opset: str
) -> None:
    """Move each convolution, matmul and gather of constant weights into a function, and tag its call as quantizable."""
    from .composites import lift_spots

    to_verbatim(module)
    lift_spots(module, min_num_elements_for_weights, quantization_method, target_opset, context.observer.note)


@register("quant-propagate-quantize-type")
def propagate_quantize_type(module: Module, context: Context) -> None:
    """Call composite_dequantize after the gather, XlaDotV2 or XlaConvV2 that reads its result."""
    from .composites import sink_dequantizations

    to_verbatim(module)
    sink_dequantizations(module, context.observer.note)
