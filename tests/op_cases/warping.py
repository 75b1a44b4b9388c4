import numpy as np

from . import floats, integers, raw

IMAGES = floats(2, 7, 9, 3)
BYTES = integers(2, 7, 9, 3, dtype=np.uint8, low=0, high=255)
BOXES = np.float32([[0, 0, 1, 1], [0.1, 0.2, 0.73, 0.9], [0.9, 0.8, 0.2, 0.1], [-0.3, 0.4, 0.6, 1.4]])
WHICH = np.int32([1, 0, 0, 1])
TRANSFORMS = np.float32(
    [[0.93, -1.41, -3.27, 0.71, 2.13, -5.19, 0.011, 0.023], [3.1, 0.2, 1.03, 0.1, 0.9, 2.02, -0.25, 0]]
)

CASES = [
    *[
        raw("CropAndResize", IMAGES, BOXES, WHICH, crop_size=size, method=method, extrapolation_value=7)
        for size in ([4, 6], [1, 12])
        for method in ("bilinear", "nearest")
    ],
    raw("CropAndResize", BYTES, BOXES, WHICH, np.int32([3, 1]), unknown=[(1, 0), (2, 0)], atol=1e-4),
    *[
        raw(
            "ImageProjectiveTransformV3", IMAGES, TRANSFORMS,
            output_shape=[6, 8], fill_value=0.5, interpolation=method, fill_mode=mode, atol=1e-4,
        )
        for method in ("BILINEAR", "NEAREST")
        for mode in ("CONSTANT", "REFLECT", "WRAP", "NEAREST")
    ],
    raw("ImageProjectiveTransformV2", BYTES, TRANSFORMS[:1], output_shape=[7, 9], interpolation="NEAREST"),
]  # fmt: skip
