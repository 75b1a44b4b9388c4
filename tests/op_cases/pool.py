from . import floats, raw

IMAGE = floats(2, 7, 8, 3)
WINDOW = {"ksize": [1, 3, 2, 1], "strides": [1, 2, 1, 1]}

CASES = [
    *[
        raw(op, IMAGE, padding=padding, **WINDOW)
        for op in ["AvgPool", "MaxPool", "MaxPoolV2"]
        for padding in ("SAME", "VALID")
    ],
    raw("MaxPool", IMAGE, padding="EXPLICIT", explicit_paddings=[0, 0, 1, 2, 1, 0, 0, 0], **WINDOW),
]
