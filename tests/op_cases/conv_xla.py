import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla
from tensorflow.compiler.xla.xla_data_pb2 import ConvolutionDimensionNumbers

from . import case, floats


def convolution(layouts, shape, filter, strides, padding, spreads, dilations, groups=1, op="XlaConvV2"):
    """`layouts` spell the axes of the input, the filter and the result, with digits for the spatial ones."""
    fields = {}
    for part, layout in zip(("input", "kernel", "output"), layouts.split(), strict=True):
        names = {"N": "batch", "C": "feature", "I": "input_feature", "O": "output_feature"}
        fields |= {f"{part}_{names[axis]}_dimension": place for place, axis in enumerate(layout) if axis in names}
        fields[f"{part}_spatial_dimensions"] = [layout.index(axis) for axis in sorted(layout) if axis.isdigit()]
    numbers = ConvolutionDimensionNumbers(**fields)

    def function(x):
        return xla.conv(x, floats(*filter), strides, padding, spreads, dilations, numbers, groups, use_v2="V2" in op)

    def compiled_if_eager(x):
        return (tf.function(function, jit_compile=True) if tf.executing_eagerly() else function)(x)

    return case(op, compiled_if_eager, floats(*shape))


CASES = [
    convolution("N01C 01IO N01C", (2, 7, 8, 4), (3, 2, 2, 6), [2, 1], [[1, 1], [0, 2]], [1, 1], [1, 2], groups=2),
    convolution("NC01 OI01 C1N0", (2, 3, 4, 5), (4, 3, 3, 2), [1, 1], [[2, 1], [-1, 0]], [2, 3], [1, 1]),
    convolution("N0C 0IO N0C", (2, 9, 3), (3, 3, 4), [2], [[2, -1]], [1], [2], op="XlaConv"),
]
