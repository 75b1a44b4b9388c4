"""Train a small CNN on handwritten digits, and write `digits/` and `digits.txt` beside this script.

Needs TensorFlow and scikit-learn. The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, CC BY 4.0), as scikit-learn ships it.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

HERE = Path(__file__).parent

SAMPLES_HEADER = """\
Ten digits that the model was not trained on. A row is a label, then 8 x 8 pixels from 0 to 16.
From "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, CC BY 4.0), as scikit-learn ships it."""


def build_model() -> keras.Model:
    return keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            keras.layers.Rescaling(1 / 16),
            keras.layers.Conv2D(8, 3, padding="same", use_bias=False),
            keras.layers.BatchNormalization(momentum=0.9),
            keras.layers.ReLU(),
            keras.layers.MaxPooling2D(),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dense(10, activation="softmax"),
        ]
    )


def export(model: keras.Model, path: Path) -> None:
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint(
        "serving_default",
        lambda image: {"probabilities": model(image)},
        [tf.TensorSpec([None, 8, 8, 1], tf.float32, "image")],
    )
    archive.write_out(str(path), verbose=False)


def main() -> None:
    keras.utils.set_random_seed(0)
    tf.config.experimental.enable_op_determinism()
    digits = load_digits()
    images = digits.images[..., np.newaxis].astype(np.float32)
    train_images, test_images, train_labels, test_labels = train_test_split(images, digits.target, random_state=0)

    trainee = build_model()
    trainee.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
    trainee.fit(train_images, train_labels, epochs=30, verbose=0)
    print(
        f"Accuracy on {len(test_labels)} unseen digits: {trainee.evaluate(test_images, test_labels, verbose=0)[1]:.1%}"
    )

    # A fresh copy leaves the optimizer's state out of the checkpoint.
    model = build_model()
    model.set_weights(trainee.get_weights())
    export(model, HERE / "digits")

    labels, first = np.unique(test_labels, return_index=True)
    rows = np.column_stack([labels, test_images[first].reshape(len(labels), -1)])
    np.savetxt(HERE / "digits.txt", rows, fmt="%d", header=SAMPLES_HEADER)


if __name__ == "__main__":
    main()
