import numpy as np

from . import floats, integers, raw

AMOUNTS = [[0, 1], [2, 1]]

CASES = [
    *[raw("Pad", x, paddings=AMOUNTS) for x in (floats(2, 3), integers(2, 3))],
    raw("Pad", floats(2, 3), np.int64(AMOUNTS), unknown=[(0, 0)]),
    *[raw("PadV2", floats(2, 3), paddings=AMOUNTS, constant_values=value) for value in (0.0, 1.5)],
    *[raw("MirrorPad", floats(2, 3), paddings=AMOUNTS, mode=mode) for mode in ("REFLECT", "SYMMETRIC")],
]
