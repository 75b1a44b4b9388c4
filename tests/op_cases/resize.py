from . import floats, raw

MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]

CASES = [
    raw(op, floats(2, 4, 5, 3), size=size, **mode)
    for op in ["ResizeBilinear", "ResizeNearestNeighbor"]
    for mode in MODES
    for size in ([8, 10], [3, 7])
]
