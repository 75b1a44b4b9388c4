"""The files that the manual takes its reader to have. All are about the digits example, or take the same input."""

import shutil
from pathlib import Path

import numpy as np
from command import DIGITS, run


def images():
    return np.loadtxt(DIGITS.with_suffix(".txt"), np.float32)[:, 1:].reshape(-1, 8, 8, 1)


def _keras_file(path):
    import keras

    layers = [keras.layers.Conv2D(4, 3), keras.layers.Flatten(), keras.layers.Dense(10)]
    keras.Sequential([keras.Input((8, 8, 1), name="image"), *layers]).save(path)


def _frozen_graph(path):
    import tensorflow as tf
    from oracle import random

    with tf.Graph().as_default() as graph:
        image = tf.compat.v1.placeholder(tf.float32, [None, 8, 8, 1], "image")
        features = tf.nn.relu6(tf.nn.conv2d(image, random(8, 8, 1, 10) / 8, 1, "VALID"))
        tf.nn.softmax(tf.reshape(features, [-1, 10]), name="probabilities")
    path.write_bytes(graph.as_graph_def().SerializeToString())


def _photos(folder):
    from PIL import Image

    folder.mkdir()
    for index, image in enumerate(images()):
        Image.fromarray((image[..., 0] * 15).astype(np.uint8)).save(folder / f"{index}.png")


MAKERS = {
    "model": lambda path: shutil.copytree(DIGITS, path),
    "saved_model": lambda path: shutil.copytree(DIGITS, path),
    "model.keras": _keras_file,
    "frozen.pb": _frozen_graph,
    "in.tflite": lambda path: run("convert", DIGITS, "-o", path),
    "photos": _photos,
    "calibration.npz": lambda path: np.savez(path, image=images()),
    "samples.npz": lambda path: np.savez(path, image=images()),
}


def supply(words):
    """Make those that are named and are not there yet."""
    for path in map(Path, words):
        if str(path) in MAKERS and not path.exists():
            MAKERS[str(path)](path)
