import numpy as np

from . import floats, raw

BOXES, SCORES = floats(40, 4, low=-0.2, high=1.2), floats(40, low=-0.5, high=1)
OPEN = [(0, 0), (1, 0)]

# Twins, boxes without area, an overlap of exactly a half, and equal scores.
AWKWARD = np.float32([[0, 0, 2, 2], [0, 0, 2, 2], [0, 0, 2, 1], [1, 1, 1, 1], [0, 3, 2, 3], [5, 5, 4, 4]] * 3)
TIED = np.float32([0.5, 0.5, 0.5, 0.9, 0.5, 0.25] * 3)


def suppress(version, boxes=BOXES, scores=SCORES, limit=30, iou=0.3, **attrs):
    op = f"NonMaxSuppression{version}"
    return raw(op, boxes, scores, unknown=OPEN, max_output_size=limit, iou_threshold=iou, **attrs)


def combined(variants, per_class, total, **attrs):
    limits = {"max_output_size_per_class": per_class, "max_total_size": total}
    boxes, scores = floats(2, 12, variants, 4, low=-0.2, high=1.2), floats(2, 12, 3, low=0, high=1)
    return raw("CombinedNonMaxSuppression", boxes, scores, **limits, iou_threshold=0.3, score_threshold=0.4, **attrs)


CASES = [
    suppress(""),
    suppress("V2", limit=3),
    suppress("V3", limit=2**31 - 1, score_threshold=0.2),
    suppress("V3", score_threshold=2),
    *[suppress("V3", AWKWARD, TIED, iou=iou, score_threshold=0.25) for iou in (0, 0.5, 1)],
    raw("NonMaxSuppressionV3", AWKWARD, TIED, np.int32(9), np.float32(0.5), np.float32(0.1)),
    *[suppress("V4", limit=50, score_threshold=0, pad_to_max_output_size=pad) for pad in (False, True)],
    *[
        suppress("V5", score_threshold=floor, soft_nms_sigma=sigma, pad_to_max_output_size=pad)
        for sigma in (0, 0.3)
        for floor, pad in [(0.1, True), (-1, False)]
    ],
    suppress("V5", score_threshold=2, soft_nms_sigma=0.5),
    suppress("V5", AWKWARD, TIED, score_threshold=0.01, soft_nms_sigma=0.5),
    raw("NonMaxSuppressionV5", AWKWARD, TIED, np.int32(9), *np.float32([0.5, 0.1, 0])),
    combined(1, 4, 7),
    combined(3, 20, 50, clip_boxes=False),
    combined(1, 2, 9, pad_per_class=True),
]
