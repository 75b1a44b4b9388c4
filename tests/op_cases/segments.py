import numpy as np
import tensorflow as tf

from . import case, floats, integers, raw

IDS = np.int32([3, 0, -1, 3, 1])
SORTED_IDS = np.int64([0, 0, 2, 3, 3])
INFINITE = np.float32([[-np.inf, 1], [-np.inf, np.inf], [np.inf, -np.inf], [1, 2], [3, -4]])
HUGE = integers(5, 2, dtype=np.int64, low=-(2**60), high=2**60)

CASES = [
    raw("UnsortedSegmentSum", floats(2, 3, 2), integers(2, 3, dtype=np.int64, low=-1, high=2), np.int64(4)),
    raw("UnsortedSegmentSum", floats(0, 2), integers(0), num_segments=2),
    case("SegmentSum", lambda x, ids: tf.shape(tf.math.segment_sum(x, ids)), floats(0, 2), integers(0)),
    raw("SegmentMean", integers(5), SORTED_IDS),
    raw("Bincount", integers(9, low=0), size=6, weights=np.int64([])),
    raw("Bincount", integers(2, 5, low=0), np.int32(7), floats(2, 5)),
    raw("DenseBincount", integers(2, 9, dtype=np.int64, low=0), np.int64(6), floats(2, 9)),
    raw("DenseBincount", integers(3, 9, low=0), size=7, weights=np.float32([]), binary_output=True),
]
for kind in ("Sum", "Prod", "Max", "Min"):
    CASES += [raw(f"UnsortedSegment{kind}", x, IDS, num_segments=5) for x in (floats(5, 2), integers(5, dtype=np.int8))]
    CASES += [raw(f"UnsortedSegment{kind}", HUGE, IDS, num_segments=5)] if kind != "Prod" else []
CASES += [raw(f"Segment{kind}", floats(5, 2), SORTED_IDS) for kind in ("Sum", "Prod", "Mean")]
CASES += [raw(f"Segment{kind}", x, SORTED_IDS) for kind in ("Max", "Min") for x in (INFINITE, HUGE)]
for kind in ("Sum", "Mean", "SqrtN"):
    operands = floats(4, 3), np.int32([3, 0, 0, 2, 1]), SORTED_IDS
    CASES += [
        raw(f"SparseSegment{kind}", *operands),
        raw(f"SparseSegment{kind}WithNumSegments", *operands, np.int32(6)),
    ]
