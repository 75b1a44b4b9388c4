import numpy as np

from . import floats, integers, raw

MODES = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
FILTERS = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
BYTES = integers(1, 14, 9, 2, dtype=np.uint8, low=0, high=9)

CASES = [
    *[
        raw(op, floats(2, 4, 5, 3), size=size, **mode)
        for op in ["ResizeBilinear", "ResizeNearestNeighbor"]
        for mode in MODES
        for size in ([8, 10], [3, 7])
    ],
    *[raw("ResizeNearestNeighbor", BYTES, size=[23, 6], **mode) for mode in MODES],
    *[raw("ResizeBicubic", floats(2, 4, 5, 3), size=size, **mode) for mode in MODES for size in ([9, 10], [1, 3])],
    *[raw("ResizeArea", floats(2, 9, 5, 3), size=size, **mode) for mode in MODES[:2] for size in ([4, 7], [3, 1])],
    raw("ResizeArea", floats(1, 300, 2, 1), size=[1100, 2]),
    raw("ResizeArea", floats(2, 1, 3, 2), size=[4, 7], align_corners=True),
    *[raw(op, BYTES, np.int32([5, 12]), unknown=[(0, 1)]) for op in ["ResizeArea", "ResizeBicubic", "ResizeBilinear"]],
    *[
        raw(
            "ScaleAndTranslate", floats(2, 11, 5, 3),
            size=[4, 9], scale=[0.4, 1.7], translation=[0.3, -1.0], kernel_type=kernel, antialias=antialias,
        )
        for kernel in FILTERS
        for antialias in (False, True)
    ],
]  # fmt: skip
