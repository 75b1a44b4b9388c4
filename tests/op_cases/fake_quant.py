import numpy as np
import tensorflow as tf

from . import case, floats, raw

X = floats(5, 4, 3)
TIES = np.arange(-40, 40, dtype=np.float32).reshape(20, 4) / 2
LOWS, HIGHS = np.float32([-1.0, -0.3, 0.2]), np.float32([1.5, 0.4, 0.9])
WIDTHS = [{}, {"narrow_range": True}, {"num_bits": 4}, {"num_bits": 12, "narrow_range": True}]


def convolution(x):
    filter = tf.quantization.fake_quant_with_min_max_vars_per_channel(floats(2, 2, 4, 3), LOWS, HIGHS)
    return tf.nn.conv2d(x, filter, 1, "SAME")


def depthwise(axis):
    """Scales along the channels survive the filter's change of layout, and those along a multiplier do not."""

    def function(x):
        filter = tf.raw_ops.QuantizeAndDequantizeV3(
            input=floats(2, 2, 3, 1 if axis == 2 else 3), input_min=LOWS, input_max=HIGHS, num_bits=8, axis=axis
        )
        return tf.nn.depthwise_conv2d(x, filter, [1] * 4, "SAME")

    return case("QuantizeAndDequantizeV3", function, floats(1, 3, 4, 3))


CASES = [
    *[raw("FakeQuantWithMinMaxArgs", X, min=-1.3, max=0.9, **width) for width in WIDTHS],
    *[raw("FakeQuantWithMinMaxArgs", X * 1e12, min=low, max=high) for low, high in [(-1, 6), (-6, 1), (-1, 1)]],
    raw("FakeQuantWithMinMaxArgs", TIES, min=-10, max=245),
    *[raw("FakeQuantWithMinMaxVars", X, min=low, max=high) for low, high in [(0.3, 1.7), (-1.9, -0.2), (0, 0)]],
    raw("FakeQuantWithMinMaxVars", X, np.float32(-1.1), np.float32(1.6)),
    *[raw("FakeQuantWithMinMaxVarsPerChannel", X, min=LOWS, max=HIGHS, **width) for width in WIDTHS],
    raw("FakeQuantWithMinMaxVarsPerChannel", X, min=LOWS * [1, 0, 1], max=HIGHS * [1, 0, 1]),
    case("FakeQuantWithMinMaxVarsPerChannel", convolution, floats(1, 3, 3, 4)),
    case(
        "FakeQuantWithMinMaxArgs",
        lambda x: [tf.quantization.fake_quant_with_min_max_args(x, -1, high) for high in (1.1, 1.7)],
        X,
    ),
    *[
        raw(
            "QuantizeAndDequantizeV2", X, input_min=-1.3, input_max=0.9, range_given=given, signed_input=signed, **width
        )
        for given in (False, True)
        for signed in (False, True)
        for width in WIDTHS[:3]
    ],
    *[
        raw("QuantizeAndDequantizeV4", TIES, input_min=-128, input_max=127, range_given=True, round_mode=mode)
        for mode in ("HALF_TO_EVEN", "HALF_UP")
    ],
    *[
        raw("QuantizeAndDequantizeV3", X, input_min=LOWS, input_max=HIGHS, num_bits=8, range_given=given, axis=2)
        for given in (False, True)
    ],
    depthwise(2),
    depthwise(3),
    raw("QuantizeAndDequantizeV4", X * 0, input_min=0, input_max=0),
    raw("QuantizeAndDequantizeV3", X, input_min=-1.3, input_max=0.9, num_bits=5),
]

TESTED_ELSEWHERE = ["QuantizeAndDequantize"]
