import numpy as np

from . import floats, raw

_STATES = [floats(2, 4), floats(2, 4, seed=1)]
_WEIGHTS = [floats(7, 16), *[floats(4, seed=seed) for seed in range(3)], floats(16)]
_BATCH = [(0, 0), (1, 0), (2, 0)]
_TIME_AND_BATCH = [(1, 0), (1, 1), (2, 0), (3, 0)]

CASES = [
    raw(
        "GRUBlockCell", floats(2, 3), floats(2, 4), floats(7, 8), floats(7, 4), floats(8), floats(4), unknown=_BATCH[:2]
    ),
    raw("LSTMBlockCell", floats(2, 3), *_STATES, *_WEIGHTS, unknown=_BATCH, cell_clip=-1),
    raw("LSTMBlockCell", floats(2, 3), *_STATES, *_WEIGHTS, unknown=_BATCH, cell_clip=0.5, use_peephole=True),
    *(
        raw(op, np.int64(5), floats(5, 2, 3), *_STATES, *_WEIGHTS, unknown=_TIME_AND_BATCH, use_peephole=peephole)
        for op in ("BlockLSTM", "BlockLSTMV2")
        for peephole in (False, True)
    ),
]
