import numpy as np

from . import floats, integers, raw

MODES = [{"exclusive": exclusive, "reverse": reverse} for exclusive in (False, True) for reverse in (False, True)]

CASES = [
    *[raw("Cumsum", floats(2, 5, 3), axis=-2, **mode) for mode in MODES],
    raw("Cumsum", integers(2, 5, dtype=np.int64), np.int32(1)),
    *[raw("Cumprod", floats(2, 5, 3), axis=1, **mode) for mode in MODES],
    raw("Cumprod", np.int32([3, -2, 5, 0, 4, 1, 1, 2]), axis=0),
    raw("Cumprod", floats(2, 1), axis=-1, exclusive=True),
    *[raw("CumulativeLogsumexp", floats(2, 6, low=-200, high=200), axis=1, **mode) for mode in MODES[::3]],
    raw("CumulativeLogsumexp", np.float32([-np.inf, -np.inf, 1, -np.inf, 2]), axis=0),
]
