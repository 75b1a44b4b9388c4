import numpy as np

from . import case, floats, integers, raw

INDICES = [
    np.s_[1], np.s_[-1], np.s_[:, 1:], np.s_[..., -2], np.s_[::-1], np.s_[1:, ::2, -1:0:-2], np.s_[None, ..., None],
    np.s_[:, None, 0, ..., :99], np.s_[-99:2, 0, 0], np.s_[1, 2, 3], np.s_[2:1], np.s_[0, None, -2:, None],
]  # fmt: skip

CASES = [
    raw("Slice", floats(3, 4, 5), begin=[1, 0, 2], size=[2, -1, 1]),
    raw("Slice", integers(3, 4), np.int64([1, 1]), np.int64([-1, 2]), unknown=[(0, 0)]),
    *[case("StridedSlice", lambda x, index=index: x[index], floats(3, 4, 5)) for index in INDICES],
    *[case("StridedSlice", lambda x, i: (x[i], x[:, i:], x[..., :i]), floats(3, 4, 5), np.int32(i)) for i in (1, -1)],
    raw("StridedSlice", floats(5), np.int64([1]), np.int64([2**63 - 1]), strides=np.int64([1]), unknown=[(0, 0)]),
    raw("StridedSlice", floats(5), np.int64([2**40]), np.int64([-(2**40)]), np.int64([-2]), unknown=[(0, 0)]),
]
