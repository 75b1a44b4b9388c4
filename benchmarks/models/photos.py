"""Inputs for the image models."""

import numpy as np
from sklearn.datasets import load_sample_images

SIDE = 224


def photos(count: int) -> np.ndarray:
    """Return seeded crops of scikit-learn's two sample photographs, as NHWC floats from 0 to 1."""
    rng = np.random.default_rng(0)
    sources = load_sample_images().images
    crops = []
    for index in range(count):
        source = sources[index % len(sources)]
        top, left = (rng.integers(size - SIDE) for size in source.shape[:2])
        crops.append(source[top : top + SIDE, left : left + SIDE])
    return np.stack(crops).astype(np.float32) / 255
