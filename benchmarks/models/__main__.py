"""Build one model: `python -m benchmarks.models NAME FOLDER`.

A process builds only one, because transformers switches the whole of it to Keras 2.
"""

import importlib
import sys
from pathlib import Path

import numpy as np
import tensorflow as tf

from . import FAMILIES, LARGE, SIGNATURE


def build(name: str, folder: Path) -> None:
    saved_model = folder / "saved_model"
    inputs = importlib.import_module(f".{(FAMILIES | LARGE)[name]}", __package__).export(name, saved_model)

    # The reference is what was saved, run as written: Grappler's rewrites are no part of the model.
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    loaded = tf.saved_model.load(str(saved_model))
    outputs = loaded.signatures[SIGNATURE](**{key: tf.constant(value) for key, value in inputs.items()})
    for key, value in outputs.items():
        if not np.ptp(value, axis=0).max() > 1e-2 * np.abs(value).max():
            sys.exit(f"{name}: output {key!r} hardly depends on the input, so matching it would prove nothing")

    # Written last and renamed into place, so that its presence marks a finished model.
    arrays = {f"in:{key}": value for key, value in inputs.items()}
    arrays |= {f"out:{key}": value.numpy() for key, value in outputs.items()}
    np.savez(folder / "partial.npz", **arrays)
    (folder / "partial.npz").replace(folder / "io.npz")


if __name__ == "__main__":
    build(sys.argv[1], Path(sys.argv[2]))
