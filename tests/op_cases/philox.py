import numpy as np
import tensorflow as tf

from . import case, floats

SEEDS = [np.int32([7, -3]), np.int64([2**40 + 1, 5])]
CARRYING = np.uint64([2**64 - 2, 9])

CASES = [
    *[case("StatelessRandomGetKeyCounter", lambda seed: tf.random.stateless_uniform([3, 7], seed), s) for s in SEEDS],
    case(
        "StatelessRandomNormalV2",
        lambda seed, x: tf.random.stateless_normal(tf.shape(x), seed), SEEDS[0], floats(5, 3), unknown=[(1, 0)],
    ),
    case("StatelessRandomUniformIntV2", lambda s: tf.random.stateless_uniform([9], s, -5, 99, tf.int32), SEEDS[0]),
    case(
        "StatelessRandomUniformV2",
        lambda key, counter: tf.raw_ops.StatelessRandomUniformV2(shape=[15], key=key, counter=counter, alg=1),
        np.uint64([2**63 + 5]), CARRYING,
    ),
    case("StatelessRandomGetAlg", lambda x: x + tf.raw_ops.StatelessRandomGetAlg(), np.int32(1)),
]  # fmt: skip
