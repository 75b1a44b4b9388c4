"""Keras 3 networks with seeded random weights, adjusted so that every layer shows in the output."""

from pathlib import Path

import keras
import numpy as np

from .photos import photos

# Each network's constructor, and the range of pixel values that it takes.
APPLICATIONS = {
    "mobilenet_v2": (keras.applications.MobileNetV2, -1, 1),
    "resnet50": (keras.applications.ResNet50, -128, 128),
    "densenet121": (keras.applications.DenseNet121, -2, 2),
    "efficientnet_v2_b0": (keras.applications.EfficientNetV2B0, 0, 255),
    "convnext_tiny": (keras.applications.ConvNeXtTiny, 0, 255),
}


def randomize_vectors(model: keras.Model, rng: np.random.Generator) -> None:
    """Replace the initial biases (0), norm scales (1) and layer scales (1e-6), which would hide a wrong fold."""
    for weight in model.trainable_weights:
        if weight.ndim == 1:
            is_scale = np.any(weight.numpy())
            weight.assign(rng.uniform(0.25, 0.75, weight.shape) if is_scale else rng.normal(0, 0.2, weight.shape))


def fit_batch_norms(model: keras.Model, batch: np.ndarray) -> None:
    """Take the moving statistics from one batch. With the initial ones, activations vanish with depth."""
    norms = [layer for layer in model.layers if isinstance(layer, keras.layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model([batch], training=True)


def export(name: str, path: Path) -> dict[str, np.ndarray]:
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    if name == "perceptron":
        key, batch = "features", rng.random((8, 784), np.float32)
        layers = [keras.layers.Dense(128, activation="relu"), keras.layers.Dense(10)]
        model = keras.Sequential([keras.Input(batch.shape[1:], name=key), *layers])
    elif name == "lstm":
        key, batch = "frames", rng.normal(size=(2, 100, 40)).astype(np.float32)
        layers = [keras.layers.LSTM(256, return_sequences=True), keras.layers.LSTM(256), keras.layers.Dense(12)]
        model = keras.Sequential([keras.Input(batch_shape=batch.shape, name=key), *layers])
    else:
        constructor, low, high = APPLICATIONS[name]
        key, batch = "image", low + (high - low) * photos(8)
        image = keras.Input(batch.shape[1:], name=key)
        model = constructor(weights=None, input_tensor=image, classifier_activation=None)
    randomize_vectors(model, rng)
    fit_batch_norms(model, batch)
    # The incumbent cannot convert a recurrent layer whose batch is unknown.
    signature = [keras.InputSpec("float32", batch.shape, name=key)] if name == "lstm" else None
    model.export(str(path), verbose=False, input_signature=signature)
    return {key: batch[:2]}
