from itertools import product

from . import floats, raw

FLAGS = list(product((False, True), repeat=2))

CASES = [
    *[raw("MatMul", floats(3, 3), floats(3, 3, seed=1), transpose_a=a, transpose_b=b) for a, b in FLAGS],
    *[raw("MatMul", floats(3, 3), b=floats(3, 3, seed=1), transpose_a=a, transpose_b=b) for a, b in FLAGS],
    *[raw("BatchMatMulV2", floats(2, 1, 3, 3), floats(4, 3, 3), adj_x=a, adj_y=b) for a, b in FLAGS],
    raw("BatchMatMulV2", floats(2, 5, 3), y=floats(1, 3, 4)),
    raw("BatchMatMul", floats(2, 5, 3), floats(2, 3, 4)),
    raw("BatchMatMulV3", floats(2, 5, 3), floats(3, 4), Tout="float32"),
    raw("SparseMatMul", floats(3, 2), floats(3, 4), transpose_a=True),
]
