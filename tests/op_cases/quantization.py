import numpy as np
import tensorflow as tf

from . import case, floats, integers

MODES = ["MIN_COMBINED", "MIN_FIRST", "SCALED"]


def weights(dtype, low, high, **attrs):
    limits = np.iinfo(dtype.name.removeprefix("q"))
    levels = integers(4, 3, dtype=limits.dtype.type, low=limits.min, high=limits.max)

    def function(x):
        return x @ tf.raw_ops.Dequantize(input=tf.constant(levels, dtype), min_range=low, max_range=high, **attrs)

    return case("Dequantize", function, floats(2, 4))


def round_trip(dtype, low, high, rounding="HALF_AWAY_FROM_ZERO", **attrs):
    def function(x):
        levels, *ends = tf.raw_ops.QuantizeV2(
            input=x, min_range=low, max_range=high, T=dtype, round_mode=rounding, **attrs
        )
        return tf.raw_ops.Dequantize(input=levels, min_range=ends[0], max_range=ends[1], **attrs), ends

    return case("QuantizeV2", function, floats(5, 3, 4))


PER_CHANNEL = [-1.0, -0.3, 0.2], [1.5, 0.4, 0.9]

CASES = [
    *[
        weights(dtype, *ends, mode=mode)
        for mode in MODES
        for dtype, ends in [(tf.quint8, (-1.3, 0.9)), (tf.qint8, (-0.4, 2.0)), (tf.quint8, (0.5, 2.0))]
    ],
    weights(tf.qint16, -1.0, 2.0),
    weights(tf.quint8, 0.5, 0.5, mode="MIN_FIRST"),
    weights(tf.qint8, *PER_CHANNEL, mode="SCALED", axis=1, narrow_range=True),
    weights(tf.quint8, *PER_CHANNEL, axis=1),
    *[round_trip(tf.qint8, -1.3, 0.9, mode=mode) for mode in MODES],
    # Unless zero is a level, oneDNN's MIN_FIRST kernel for this type disagrees with TensorFlow's own.
    *[round_trip(tf.quint8, -1.0, 1.55, mode=mode) for mode in MODES],
    round_trip(tf.qint8, *PER_CHANNEL, "HALF_TO_EVEN", mode="SCALED", axis=1, narrow_range=True),
    round_trip(tf.quint8, *PER_CHANNEL, axis=1),
]
