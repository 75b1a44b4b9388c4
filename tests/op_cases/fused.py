from . import floats, raw

IMAGE = floats(1, 5, 6, 3)  # TensorFlow's kernel reuses stale rows from the second image on
CONVOLUTION = {
    "paddings": [[0, 0], [1, 2], [2, 0], [0, 0]],
    "filter": floats(3, 2, 3, 4),
    "strides": [1, 2, 1, 1],
    "padding": "SAME",
}

TESTED_ELSEWHERE = ["_FusedBatchNormEx", "_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative", "_FusedMatMul"]

CASES = [
    raw("FusedPadConv2D", IMAGE, mode="REFLECT", **CONVOLUTION),
    *[
        raw("FusedResizeAndPadConv2D", IMAGE, size=[8, 9], mode="SYMMETRIC", resize_align_corners=align, **CONVOLUTION)
        for align in (False, True)
    ],
]
