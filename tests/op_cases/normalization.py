import tensorflow as tf

from . import case, floats, positive, raw


def batch_norm(op, shape, **attrs):
    stats = {"scale": floats(3), "offset": floats(3, seed=1), "mean": floats(3, seed=2), "variance": positive(3)}
    return case(op, lambda x: getattr(tf.raw_ops, op)(x=x, **stats, **attrs)[:3], floats(*shape))


TESTED_ELSEWHERE = ["BatchNormWithGlobalNormalization"]

CASES = [
    *[batch_norm(f"FusedBatchNorm{version}", (2, 4, 5, 3), is_training=False) for version in ("", "V2", "V3")],
    *[batch_norm("FusedBatchNormV3", (2, 3, 4, 5), is_training=mode, data_format="NCHW") for mode in (False, True)],
    batch_norm("FusedBatchNormV3", (2, 4, 5, 3), is_training=True),
    batch_norm("FusedBatchNormV3", (2, 4, 5, 3), is_training=True, exponential_avg_factor=0.25),
    raw("LRN", floats(2, 3, 4, 9), depth_radius=2, bias=1.5, alpha=0.3, beta=0.75),
    raw("LRN", floats(2, 3, 4, 3)),
]
