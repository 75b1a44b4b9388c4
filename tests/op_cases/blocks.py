import numpy as np

from . import floats, integers, raw

BLOCKS = [  # a shape, a block shape and paddings
    ((2, 5, 7, 3), [2, 3], [[1, 0], [0, 2]]),
    ((2, 5, 3), [4], [[1, 2]]),
    ((2, 5), [3], [[0, 1]]),
    ((1, 5, 2, 3), [2], [[1, 0]]),
    ((1, 3, 4, 2), [2, 1, 2], [[1, 0], [0, 0], [1, 1]]),
    ((2, 3, 4, 5, 2), [2, 2, 3], [[1, 0], [0, 2], [1, 0]]),
]

CASES = [
    raw("DepthToSpace", floats(2, 2, 3, 8), block_size=2),
    raw("SpaceToDepth", floats(2, 4, 6, 3), block_size=2),
    *[raw("SpaceToBatchND", floats(*shape), block_shape=block, paddings=ends) for shape, block, ends in BLOCKS],
    *[
        raw("BatchToSpaceND", floats(2 * np.prod(block), *shape[1:]), block_shape=block, crops=ends)
        for shape, block, ends in BLOCKS
    ],
    raw("SpaceToBatchND", integers(1, 3, 4, 2), np.int32([[1, 0], [2, 0]]), block_shape=[2, 2], unknown=[(0, 1)]),
    raw("SpaceToBatch", floats(2, 3, 4, 2), paddings=[[1, 0], [1, 1]], block_size=2),
    raw("BatchToSpace", floats(8, 3, 4, 2), crops=[[1, 0], [1, 1]], block_size=2),
]
