import numpy as np
import tensorflow as tf

from . import bools, case, floats, integers, raw

INFINITE = np.where(bools(2, 3, 4), floats(2, 3, 4), np.float32(-np.inf))
PAD = np.float32(9)

TESTED_ELSEWHERE = ["BatchMatrixBandPart", "BatchMatrixDiag", "BatchMatrixDiagPart", "BatchMatrixSetDiag"]

CASES = [
    *[raw("MatrixBandPart", INFINITE, num_lower=low, num_upper=up) for low, up in ((-1, 0), (0, -1), (1, 2), (-1, -1))],
    raw("MatrixBandPart", bools(4, 3), np.int64(1), np.int64(-1)),
    raw("MatrixDiag", INFINITE),
    raw("MatrixDiagV2", floats(2, 3, 3), k=[-1, 1], num_rows=-1, num_cols=-1, padding_value=PAD, unknown=[0, 2]),
    raw("MatrixDiagV3", floats(2, 3), k=-2, num_rows=-1, num_cols=-1, padding_value=PAD),
    raw("MatrixDiagV3", integers(3), k=1, num_rows=3, num_cols=6, padding_value=7, unknown=None),
    raw("MatrixDiagV3", floats(2, 3), k=[1, 2], num_rows=5, num_cols=-1, padding_value=PAD, unknown=None),
    raw("MatrixSetDiag", INFINITE, floats(2, 3)),
    raw("MatrixSetDiag", floats(3, 3), floats(3)),
    raw("MatrixSetDiagV2", INFINITE, floats(2, 2), k=-1),
    raw("MatrixDiagPart", INFINITE),
    raw("MatrixDiagPartV2", integers(4, 3), k=[-2, 1], padding_value=7),
    *[raw("MatrixDiagPartV3", INFINITE, k=k, padding_value=PAD) for k in (2, -1, [1, 3], [-2, -1])],
    case("MatrixDiagV3", lambda x: tf.eye(tf.shape(x)[0]) + x, floats(3, 3)),
    raw("Diag", floats(2, 3)),
    raw("DiagPart", floats(2, 3, 2, 3)),
    raw("Cross", floats(2, 3), floats(2, 3, seed=1)),
]
for align in ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"):
    CASES += [
        raw(
            "MatrixDiagV3",
            floats(4, 3),
            k=[-1, 2],
            num_rows=3,
            num_cols=4,
            padding_value=PAD,
            align=align,
            unknown=None,
        ),
        raw("MatrixSetDiagV3", INFINITE, floats(2, 5, 3), k=[-2, 2], align=align, unknown=None),
        raw("MatrixDiagPartV3", INFINITE, k=[-2, 3], padding_value=PAD, align=align),
    ]
