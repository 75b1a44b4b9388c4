from . import floats, raw

IMAGE = floats(2, 7, 8, 4)
OPEN = [(0, 0), (0, 1), (0, 2)]
WINDOWS = [
    {"strides": [1, 1, 1, 1], "padding": "SAME"},
    {"strides": [1, 2, 2, 1], "padding": "SAME"},
    {"strides": [1, 2, 2, 1], "padding": "VALID"},
    {"strides": [1, 1, 1, 1], "padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 3, 0, 0]},
]

CASES = [
    *[raw("Conv2D", IMAGE, filter=floats(3, 2, 4, 5), **window) for window in WINDOWS],
    raw("Conv2D", IMAGE, filter=floats(3, 2, 4, 5), strides=[1] * 4, padding="SAME", dilations=[1, 2, 3, 1]),
    raw("Conv2D", IMAGE, floats(3, 2, 4, 5), **WINDOWS[1]),
    *[raw("Conv2D", IMAGE, filter=floats(3, 3, depth, 8), unknown=OPEN, **WINDOWS[0]) for depth in (1, 2)],
    *[raw("DepthwiseConv2dNative", IMAGE, filter=floats(3, 2, 4, 2), **window) for window in WINDOWS],
]
