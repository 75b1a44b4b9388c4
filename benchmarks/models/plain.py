"""Models of plain TensorFlow, which are extreme in one way: many ops, or many weights."""

from pathlib import Path

import numpy as np
import tensorflow as tf

CHAIN_OPS = 2500
MATRIX_SIZE = 4096


def export(name: str, path: Path) -> dict[str, np.ndarray]:
    """`name` is "chain", or "matrices_N" for N square matrices."""
    rng = np.random.default_rng(0)
    model = tf.Module()
    if name == "chain":
        width = 16
        shifts = rng.normal(0, 0.01, (CHAIN_OPS // 4, width)).astype(np.float32)

        def compute(x: tf.Tensor) -> tf.Tensor:
            for shift in shifts:
                x += tf.tanh(x + shift) * shift[::-1]
            return x
    else:
        width = MATRIX_SIZE
        count = int(name.removeprefix("matrices_"))
        model.matrices = [
            tf.Variable(rng.standard_normal((width, width), np.float32) / width**0.5) for _ in range(count)
        ]

        def compute(x: tf.Tensor) -> tf.Tensor:
            for matrix in model.matrices:
                x = tf.tanh(x @ matrix)
            return x

    serve = tf.function(lambda x: {"y": compute(x)}, autograph=False)
    tf.saved_model.save(
        model, str(path), signatures=serve.get_concrete_function(tf.TensorSpec([None, width], name="x"))
    )
    return {"x": rng.standard_normal((2, width), np.float32)}
