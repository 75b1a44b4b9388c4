import numpy as np

from . import floats, raw

CORNERS = np.float32([[0, 0, 0], [1, 1, 1], [1, 1, 0], [0, 1, 1], [1, 0, 1], [0.5, 0.5, 0.5]]).reshape(1, 2, 3, 3)
IMAGES = [floats(2, 4, 5, 3, low=0, high=1), CORNERS]

CASES = [
    *[raw(op, image) for op in ["RGBToHSV", "HSVToRGB"] for image in IMAGES],
    *[raw("AdjustHue", image, np.float32(delta)) for image in IMAGES for delta in (-0.7, 0.2)],
    *[raw("AdjustSaturation", image, np.float32(factor)) for image in IMAGES for factor in (0.3, 2.5)],
    raw("AdjustContrastv2", IMAGES[0], np.float32(1.7)),
]
