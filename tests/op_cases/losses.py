import numpy as np

from . import floats, integers, positive, raw

LOGITS = floats(4, 5, low=-90, high=90)

CASES = [
    raw("L2Loss", floats(2, 3, 4)),
    raw("L2Loss", floats()),
    raw("SoftmaxCrossEntropyWithLogits", LOGITS, positive(4, 5)),
    raw("SoftmaxCrossEntropyWithLogits", floats(1, 5), positive(4, 5)),
    *[
        raw("SparseSoftmaxCrossEntropyWithLogits", LOGITS, integers(4, dtype=dtype, low=0, high=4))
        for dtype in (np.int32, np.int64)
    ],
]
