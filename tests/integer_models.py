"""Quantizing small TensorFlow functions to integers, and judging the files in both runtimes."""

import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from oracle import Converted, trace
from tflc import api
from tflc.converter.formats.tensorflow import InputTensor, Selection
from tflc.converter.runtime.litert import Session

RUNS = 24


def normal(*shape, scale=1.0, seed=0):
    return (np.random.default_rng([seed, *shape]).standard_normal(shape) * scale).astype(np.float32)


def samples(*shape, **options):
    return normal(RUNS, *shape, **options)


class Quantized(Converted):
    """`data` has the samples of each input along its first axis."""

    def __init__(self, function, *data, unknown=(), calibrated=True, **options):
        self.function, self.data = function, data
        graph_def, outputs = trace(function, [each[0] for each in data], unknown)
        selection = Selection(inputs=[InputTensor(f"x{index}", None) for index in range(len(data))], outputs=outputs)
        if calibrated:
            options["calibration"] = {f"x{index}": each for index, each in enumerate(data)}
        with tempfile.TemporaryDirectory() as folder:
            model, output = Path(folder, "model.pb"), Path(folder, "model.tflite")
            model.write_bytes(graph_def.SerializeToString())
            self.result = api.convert(
                model, output, selection, api.Options(**{"quantize": "int8", "verify_each": True, **options})
            )
            super().__init__(output.read_bytes())

    @property
    def precisions(self):
        return {layer.precision for layer in self.result.fidelity.layers}

    @property
    def float_tensors(self):
        tensors = self.interpreters()[1].get_tensor_details()
        return [tensor["name"] for tensor in tensors if tensor["dtype"] is np.float32 and tensor["name"]]

    def outputs(self, *data, xnnpack=True):
        session = Session(self.content, xnnpack=xnnpack)
        runs = [
            session.run_real({f"x{index}": x for index, x in enumerate(inputs)}) for inputs in zip(*data, strict=True)
        ]
        return [np.stack([run[f"y{index}"] for run in runs]) for index in range(len(runs[0]))]

    def snr(self, *data, part=...):
        """Against eager TensorFlow: of the worst output, in the worse of the two runtimes."""
        data = data or [each[:8] for each in self.data]
        runs = [tf.nest.flatten(self.function(*map(tf.constant, inputs))) for inputs in zip(*data, strict=True)]
        expected = [np.stack(output).astype(np.float64) for output in zip(*runs, strict=True)]
        return min(
            decibels(got[part], want[part])
            for xnnpack in (True, False)
            for got, want in zip(self.outputs(*data, xnnpack=xnnpack), expected, strict=True)
        )


def decibels(got, want):
    assert got.shape == want.shape
    return 10 * np.log10(np.square(want).sum() / (np.square(got - want).sum() + 1e-200))
