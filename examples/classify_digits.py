"""Run the converted digits model in LiteRT, on the samples in `digits.txt`."""

import argparse
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="the file made by `tflc convert examples/digits -o digits.tflite`")
classify = Interpreter(model_path=parser.parse_args().model).get_signature_runner()

rows = np.loadtxt(Path(__file__).with_name("digits.txt"), np.float32)
labels, images = rows[:, 0], rows[:, 1:].reshape(-1, 8, 8, 1)
for label, probabilities in zip(labels, classify(image=images)["probabilities"], strict=True):
    print(f"digit {label:.0f}: predicted {probabilities.argmax()} ({probabilities.max():.1%})")
