import numpy as np

from . import floats, raw

OF_RESULTS = ["ReciprocalGrad", "InvGrad", "SqrtGrad", "RsqrtGrad", "SigmoidGrad", "TanhGrad"]
OF_ACTIVATIONS = ["ReluGrad", "Relu6Grad", "EluGrad", "SeluGrad", "SoftplusGrad", "SoftsignGrad"]
FEATURES = np.float32([-7, -0.5, 0, 0.5, 6, 7])

CASES = [
    *[raw(op, floats(3, 4), floats(3, 4, seed=1)) for op in OF_RESULTS],
    *[raw(op, floats(9, dtype=np.complex64), floats(9, dtype=np.complex64, seed=1)) for op in OF_RESULTS],
    *[raw(op, floats(6), FEATURES) for op in OF_ACTIVATIONS],
    raw("LeakyReluGrad", floats(6), FEATURES, alpha=0.3),
    *[raw("BiasAddGrad", floats(2, 3, 4, 5), data_format=layout) for layout in ["NHWC", "NCHW"]],
]
