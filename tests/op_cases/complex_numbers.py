import numpy as np
import tensorflow as tf

from . import bools, case, floats, raw


def numbers(*shape, seed=0):
    return floats(*shape, dtype=np.complex64, seed=seed)


def moved(z):
    z = tf.pad(tf.transpose(tf.reshape(z, [-1, 2, 3]), [1, 0, 2])[:, ::2], [[0, 0], [1, 0], [0, 2]])
    left, right = tf.split(tf.gather(tf.concat([z, -z], 2), [3, 0, 1, 7], axis=2), 2, 2)
    return tf.tile(tf.reverse(tf.stack([left, right]), [1]), [1, 1, 2, 1])


def looped(z):
    return tf.while_loop(lambda i, _: i < 3, lambda i, w: (i + 1, w * z + 1j), (0, z))[1]


AXES = np.complex64([0, 1, -1, 1j, -1j, 3e25 + 4e25j, 3e-25 - 4e-25j])

CASES = [
    raw("Complex", floats(2, 3), floats(2, 3, seed=1)),
    raw("Complex", floats(2, 1), floats(3)),
    *[raw(op, numbers(2, 3)) for op in ["Real", "Imag", "Conj", "Neg", "Exp", "Square", "Log", "Sqrt", "Reciprocal"]],
    *[raw(op, AXES, atol=0) for op in ["ComplexAbs", "Angle"]],
    raw("Sign", AXES[:5] * 2),
    *[raw(op, numbers(2, 3), numbers(3)) for op in ["AddV2", "Sub", "Mul", "RealDiv", "SquaredDifference"]],
    raw("DivNoNan", numbers(5), AXES[:5]),
    *[raw(op, AXES, AXES[:, None]) for op in ["Equal", "NotEqual"]],
    case("ConjugateTranspose", lambda z: tf.transpose(z, [1, 2, 0], conjugate=True), numbers(2, 3, 4)),
    raw("MatMul", numbers(3, 2), numbers(3, 4), transpose_a=True),
    raw("BatchMatMulV2", numbers(2, 3, 2), numbers(4, 3), adj_x=True, adj_y=True),
    case("Pow", lambda z: z**0.3, numbers(2, 3)),
    case("Cast", lambda x, z: tf.cast(x, tf.complex64) * z, floats(2, 1), numbers(3)),
    case("Cast", lambda x, z: z / tf.cast(x, tf.complex64), floats(2, 1), numbers(3)),
    case("Cast", lambda x: tf.exp(1j * tf.cast(x, tf.complex64)), floats(2, 3)),
    case("Cast", lambda z: (tf.cast(z, tf.float32), tf.cast(z, tf.int32)), numbers(2, 3)),
    case("Sum", lambda z: (tf.reduce_sum(z, 0), tf.reduce_mean(z), tf.cumsum(z, 1)), numbers(2, 3)),
    case("Transpose", moved, numbers(4, 6)),
    *[raw(op, numbers(2, 3)) for op in ["ZerosLike", "OnesLike"]],
    raw("Cast", AXES, DstT=tf.bool),
    raw("SelectV2", bools(3), numbers(2, 3), numbers()),
    case("Mul", looped, numbers(3)),
]
