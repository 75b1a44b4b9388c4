from . import floats, raw

CASES = [
    raw("DepthToSpace", floats(2, 2, 3, 8), block_size=2),
    raw("SpaceToDepth", floats(2, 4, 6, 3), block_size=2),
]
