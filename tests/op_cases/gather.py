import numpy as np

from . import floats, integers, raw

CASES = [
    raw("Gather", floats(4, 3), integers(2, 2, low=0, high=3)),
    raw("GatherV2", floats(2, 4, 3), integers(dtype=np.int64, low=0, high=3), axis=-2),
    raw("GatherV2", floats(2, 3, 4), integers(2, 5, low=0, high=3), axis=2, batch_dims=1),
    raw("GatherNd", floats(3, 4, 2), integers(5, 2, low=0, high=2), unknown=[0]),
    raw("GatherNd", floats(3, 2), integers(4, 0), unknown=[0]),
]
