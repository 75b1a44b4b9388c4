"""Keras 3 models exported from the JAX backend, beside the same models from TensorFlow's."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

MODELS = ("MobileNetV2", "transformer block")
BACKENDS = ("jax", "tensorflow")


def export(name: str, folder: Path) -> None:
    """Keras picks its backend when it is imported, so this runs in a process of its own."""
    import keras
    from keras import layers

    keras.utils.set_random_seed(0)
    if name == "MobileNetV2":
        model = keras.applications.MobileNetV2(weights=None, classifier_activation=None)
    else:
        tokens = keras.Input((64, 256))
        x = layers.LayerNormalization()(tokens + layers.MultiHeadAttention(4, 64)(tokens, tokens))
        x = layers.LayerNormalization()(x + layers.Dense(256)(layers.Dense(1024, activation="gelu")(x)))
        model = keras.Model(tokens, x)
    samples = np.random.default_rng(0).normal(size=(8, *model.input_shape[1:])).astype(np.float32)
    for layer in model.layers:  # without true statistics, an untrained network's output hardly depends on its input
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(samples, training=True)
    model.export(folder / "saved_model", verbose=False)
    np.save(folder / "samples.npy", samples)
    np.save(folder / "expected.npy", model.predict_on_batch(samples))


def measure(folder: Path) -> tuple[int, float]:
    """The number of ops, and the largest error relative to the largest output."""
    output = folder / "model.tflite"
    tflc = Path(sys.executable).with_name("tflc")
    subprocess.run([tflc, "convert", folder / "saved_model", "-o", output, "-q"], check=True)
    run = Interpreter(str(output)).get_signature_runner("serving_default")
    [got] = run(**dict.fromkeys(run.get_input_details(), np.load(folder / "samples.npy"))).values()
    expected = np.load(folder / "expected.npy")
    count = schema.Model.GetRootAs(output.read_bytes()).Subgraphs(0).OperatorsLength()
    return count, float(np.abs(got - expected).max() / np.abs(expected).max())


def main() -> None:
    print("| Model | Backend | Ops | Largest error, relative to the largest output |\n|---|---|--:|--:|")
    for name in MODELS:
        for backend in BACKENDS:
            with tempfile.TemporaryDirectory() as folder:
                environment = os.environ | {"KERAS_BACKEND": backend}
                subprocess.run([sys.executable, "-m", __spec__.name, name, folder], env=environment, check=True)
                count, error = measure(Path(folder))
            print(f"| {name} | {backend} | {count} | {error:.0e} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        export(sys.argv[1], Path(sys.argv[2]))
    else:
        main()
