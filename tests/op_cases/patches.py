import numpy as np
import tensorflow as tf

from . import case, floats, integers, raw

IMAGE = floats(2, 8, 12, 3)
TIED = integers(2, 7, 8, 3, low=-2, high=0).astype(np.float32)
PADDINGS = ("SAME", "VALID")
WINDOW = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1]}


def unpool(op, padding):
    def function(x):
        y = tf.raw_ops.MaxPool(input=x, padding=padding, **WINDOW)
        return getattr(tf.raw_ops, op)(orig_input=x, orig_output=y, grad=y + 3, padding=padding, **WINDOW)

    return case(op, function, TIED)


CASES = [
    raw("ExtractImagePatches", IMAGE, ksizes=[1, 4, 4, 1], strides=[1, 4, 4, 1], rates=[1] * 4, padding="VALID"),
    *[
        raw("ExtractImagePatches", x, ksizes=[1, 3, 2, 1], strides=[1, 2, 5, 1], rates=[1, 2, 1, 1], padding=padding)
        for x in (IMAGE, integers(1, 7, 6, 2))
        for padding in PADDINGS
    ],
    *[
        raw(
            "ExtractVolumePatches", floats(2, 4, 5, 6, 2), ksizes=[1, 2, 3, 2, 1], strides=[1, 1, 2, 3, 1], padding=kind
        )
        for kind in PADDINGS
    ],
    *[
        raw("Dilation2D", IMAGE, filter=floats(3, 2, 3), strides=[1, 2, 1, 1], rates=[1, 1, 3, 1], padding=padding)
        for padding in PADDINGS
    ],
    *[
        raw("MaxPoolWithArgmax", TIED, padding=padding, include_batch_in_index=across, **WINDOW)
        for padding in PADDINGS
        for across in (False, True)
    ],
    unpool("MaxPoolGrad", "SAME"),
    unpool("MaxPoolGradV2", "VALID"),
]
