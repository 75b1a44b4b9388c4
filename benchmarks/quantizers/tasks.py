"""Each model's data, and how a file scores on it."""

import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tflc.converter.runtime.litert import Session

from .. import litert

IMAGE_MODELS = ("mobilenet_v3_small", "efficientnet_b0")
TEXT_MODELS = ("distilbert", "distilgpt2")

_MEAN, _DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
_SENTENCE_TOKENS, _WINDOW_TOKENS = 48, 64


class Task(NamedTuple):
    calibration: litert.Arrays
    test: litert.Arrays
    labels: np.ndarray | None = None  # without them, the float model's choices count as right


class Score(NamedTuple):
    top_1: float  # percent
    snr: float  # of the logits against the float model's, in dB


def image_task(folder: Path) -> Task:
    """Every tenth image calibrates, and the others test. A file is 224 pixels square, and named by its class index."""
    from PIL import Image

    files = sorted(folder.glob("*.jpg"))
    images = np.empty((len(files), 224, 224, 3), np.float32)
    for image, file in zip(images, files, strict=True):
        image[...] = (np.asarray(Image.open(file), np.float32) / 255 - _MEAN) / _DEVIATION
    labels, is_test = np.array([int(file.stem) for file in files]), np.arange(len(files)) % 10 > 0
    return Task({"image": images[~is_test]}, {"image": images[is_test]}, labels[is_test])


def text_task(name: str) -> Task:
    """Prose from Python's language reference. The first half calibrates, and the second tests."""
    from transformers import AutoTokenizer

    from ..models.hugging_face import MODELS

    tokenizer = AutoTokenizer.from_pretrained(MODELS[name][0])

    def sentences(text: str, count: int) -> litert.Arrays:
        chosen = _spread([each for each in re.split(r"(?<=\.) ", text) if len(each.split()) >= 6], count)
        tokens = tokenizer(chosen, padding="max_length", truncation=True, max_length=_SENTENCE_TOKENS)
        return {key: np.int32(tokens[key]) for key in ("input_ids", "attention_mask")}

    def windows(text: str, count: int) -> litert.Arrays:
        ids = tokenizer(text, verbose=False)["input_ids"]
        starts = _spread(range(0, len(ids) - _WINDOW_TOKENS, _WINDOW_TOKENS), count)
        rows = np.int32([ids[start : start + _WINDOW_TOKENS] for start in starts])
        return {"input_ids": rows, "attention_mask": np.ones_like(rows)}

    paragraphs = _prose()
    first, second = " ".join(paragraphs[: len(paragraphs) // 2]), " ".join(paragraphs[len(paragraphs) // 2 :])
    if name == "distilbert":
        return Task(sentences(first, 100), sentences(second, 200))
    return Task(windows(first, 100), windows(second, 24))


def _prose() -> list[str]:
    from pydoc_data.topics import topics

    paragraphs = (paragraph for key in sorted(topics) for paragraph in topics[key].split("\n\n"))
    unindented = (" ".join(each.split()) for each in paragraphs if each[:1].isupper() and each.endswith("."))
    return list(dict.fromkeys(unindented))


def _spread(items: Sequence, count: int) -> list:
    return [items[index * len(items) // count] for index in range(count)]


def _sample(arrays: litert.Arrays, index: int) -> litert.Arrays:
    return {key: array[index : index + 1] for key, array in arrays.items()}


def logits_of(file: Path, task: Task) -> np.ndarray:
    session, count = Session(file), len(next(iter(task.test.values())))
    return np.concatenate([session.run_real(_sample(task.test, index))["logits"] for index in range(count)])


def median_latencies(files: Sequence[Path], task: Task, runs: int = 15) -> list[float]:
    """Each file's CPU seconds a call, on one thread with XNNPACK. The files take turns; some take integers."""

    def time_call(session: Session) -> float:
        inputs = {key: port.stored(task.test[key][:1]) for key, port in session.inputs().items()}
        start = time.process_time()
        session.run(inputs)
        return time.process_time() - start

    sessions = [Session(file) for file in files]
    return np.median([[time_call(session) for session in sessions] for _ in range(runs)], axis=0).tolist()


def score(logits: np.ndarray, reference: np.ndarray, task: Task) -> Score:
    labels = reference.argmax(-1) if task.labels is None else task.labels
    signal, noise = (np.square(array).sum(dtype=np.float64) for array in (reference, logits - reference))
    snr = 10 * np.log10(signal / noise) if noise else np.inf
    return Score(float(100 * np.mean(logits.argmax(-1) == labels)), float(snr))
