"""Grouped tf.Conv2D in a form that TensorFlow runs without XLA."""

from __future__ import annotations

from ...converter.ir import Module, tf
from ..registry import register


@register("unfuse-grouped-convolutions")
def unfuse_grouped_convolutions(module: Module) -> None:
    """Add the bias of a grouped tf.Conv2D with AddV2: TensorFlow fuses a BiasAdd into a kernel that refuses groups."""
    # Keras avoids that kernel by compiling such a layer with XLA, which no longer holds once the layer is inlined.
    for op in module.walk():
        conv = op.operands[0].op if op.definition is tf.BiasAdd else None
        if conv is not None and conv.definition is tf.Conv2D and op.attrs.get("data_format", "NHWC") == "NHWC":
            image, filter = (operand.type.shape for operand in conv.operands)
            if image and filter and isinstance(image[-1], int) and image[-1] != filter[-2]:
                op.definition = tf.AddV2
                op.attrs = {name: value for name, value in op.attrs.items() if name != "data_format"}
