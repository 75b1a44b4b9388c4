import numpy as np

from . import bools, floats, integers, raw

CASES = [
    *[raw("ReverseV2", floats(2, 3, 4), axis=axes) for axes in ([1], [-1], [0, 2], np.int32([]))],
    raw("ReverseV2", bools(2, 3), axis=np.int64([1])),
    raw("ReverseV2", np.array([b"a", b"bc"]), axis=[0]),
    raw("ReverseV2", floats(2, 0), axis=[1]),
    raw("Reverse", integers(2, 3, 4), dims=[True, False, True]),
    raw("ReverseSequence", floats(3, 4, 2), np.int64([4, 0, 2]), seq_dim=1),
    raw("ReverseSequence", integers(4, 2, 3), np.int32([1, 4, 3]), seq_dim=0, batch_dim=2),
    raw("Roll", floats(3, 4, 5), shift=[1, -7, 2, 3], axis=[1, -1, 1, 0]),
    raw("Roll", floats(3, 4), np.int64(-5), axis=1),
]
