import tensorflow as tf

from . import case, floats, positive


def batch_norm(op, shape, **attrs):
    stats = {"scale": floats(3), "offset": floats(3, seed=1), "mean": floats(3, seed=2), "variance": positive(3)}
    return case(op, lambda x: getattr(tf.raw_ops, op)(x=x, **stats, **attrs).y, floats(*shape))


CASES = [
    *[batch_norm(f"FusedBatchNorm{version}", (2, 4, 5, 3), is_training=False) for version in ("", "V2", "V3")],
    *[batch_norm("FusedBatchNormV3", (2, 3, 4, 5), is_training=mode, data_format="NCHW") for mode in (False, True)],
    batch_norm("FusedBatchNormV3", (2, 4, 5, 3), is_training=True),
]
