import numpy as np

from . import floats, integers, raw

IMAGE = floats(2, 7, 8, 3)
WINDOW = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1]}

CASES = [
    *[
        raw(op, IMAGE, padding=padding, **WINDOW)
        for op in ["AvgPool", "MaxPool", "MaxPoolV2"]
        for padding in ("SAME", "VALID")
    ],
    raw("MaxPool", IMAGE, padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 1, 0, 0, 0], **WINDOW),
    *[
        raw(op, floats(2, 5, 6, 7, 3), ksize=[1, 2, 3, 2, 1], strides=[1, 2, 2, 3, 1], padding=padding)
        for op in ["AvgPool3D", "MaxPool3D"]
        for padding in ("SAME", "VALID")
    ],
    *[raw(op, IMAGE, ksize=[1] * 4, strides=[1, 2, 3, 1], padding="SAME") for op in ["AvgPool", "MaxPool"]],
    raw("MaxPool", floats(2, 3, 4, 6), ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID"),
    raw("MaxPool", integers(2, 7, 8, 3, dtype=np.int8), padding="SAME", **WINDOW),
    *[
        raw("AvgPoolGrad", floats(2, *counts, 3), orig_input_shape=[2, 7, 8, 3], padding=padding, **WINDOW)
        for counts, padding in [((4, 8), "SAME"), ((3, 7), "VALID")]
    ],
]
