import numpy as np
import tensorflow as tf

from . import bools, case, floats, integers, raw

TIED = integers(3, 9, low=0, high=3)
SCORES = np.float32([[1, 3, 3, 0], [1, 3, 3, 0], [1, 3, 3, 0], [np.inf, 9, 0, 0], [1, 2, 3, 4], [0, np.nan, 0, 1]])
SORTED = np.sort(integers(2, 11, low=-4, high=4))


def approx_top_k(**options):
    return case("ApproxTopK", tf.function(lambda x: tf.raw_ops.ApproxTopK(input=x, k=2, **options), jit_compile=True),
                floats(4, 5))  # fmt: skip


TESTED_ELSEWHERE = ["TopK"]  # TensorFlow no longer builds it: see test_indexing.py

CASES = [
    raw("TopKV2", TIED, k=4),
    raw("TopKV2", TIED.astype(np.float32), np.int32(9), index_type=tf.int64),
    raw("TopKV2", floats(5), k=0),
    case("TopKV2", lambda x: (tf.sort(x, axis=0), tf.argsort(x, stable=True)), TIED.astype(np.float32)),
    approx_top_k(),
    approx_top_k(reduction_dimension=0, is_max_k=False),
    raw("NthElement", floats(2, 5), n=1),
    raw("NthElement", TIED, np.int32(2), reverse=True),
    raw("InTopK", SCORES, np.int32([1, 2, 0, 1, 4, 3]), k=1),
    raw("InTopKV2", SCORES, np.int64([0, 3, -1, 0, 1, 3]), np.int64(3)),
    raw("Unique", integers(20, dtype=np.int64)),
    raw("Unique", np.float32([2, np.nan, 0, 2, np.nan, -1, 0]), out_idx=tf.int64),
    case("Unique", lambda x: tf.size(tf.unique(x).y), integers(0)),
    raw("UniqueV2", integers(30, 3, low=0, high=1), axis=[0], unknown=[0]),
    raw("UniqueWithCountsV2", np.round(floats(2, 20, 2, low=0, high=1)), axis=[-2], unknown=[1]),
    raw("UniqueV2", bools(5), axis=[0]),
    raw("UniqueWithCounts", integers(20)),
    raw("UniqueWithCountsV2", TIED[0], axis=np.int32([]), out_idx=tf.int64),
    raw("ListDiff", integers(20), integers(7)),
    raw("ListDiff", floats(3), floats(0), out_idx=tf.int64),
    *[
        raw(op, SORTED[:, :n], integers(2, 9, low=-5, high=5))
        for op in ("LowerBound", "UpperBound")
        for n in (1, 8, 11)
    ],
    raw("UpperBound", np.float32([[-np.inf, 0, np.inf]]), np.float32([[np.inf, -np.inf, 1]]), out_type=tf.int64),
]
