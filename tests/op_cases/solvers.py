import numpy as np

from . import floats, raw

MATRICES = floats(2, 3, 4, 4)
NEEDS_PIVOTING = np.float32([[0, 2, 1], [1e-9, 0, 3], [4, 1, 0]])
TOLERANCES = {"rtol": 1e-4, "atol": 1e-4}

CASES = [
    raw("MatrixInverse", MATRICES, unknown=[0, 1], **TOLERANCES),
    raw("MatrixInverse", NEEDS_PIVOTING, adjoint=True, unknown=[0]),
    raw("MatrixSolve", MATRICES, floats(2, 3, 4, 2), unknown=[0, (1, 3)], **TOLERANCES),
    raw("MatrixDeterminant", MATRICES, unknown=[0]),
    raw("MatrixDeterminant", NEEDS_PIVOTING, unknown=None),
    raw("MatrixDeterminant", np.float32([[0, 1], [0, 2]]), unknown=None),
]
