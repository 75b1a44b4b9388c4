"""Make one file with another quantizer: `python peers.py TOOL MODE MODEL CALIBRATION OUTPUT`.

It imports nothing of the project, because ai-edge-quantizer pins another LiteRT and so has an environment of its own.
"""

import sys
from pathlib import Path

import numpy as np


def read_samples(path: str) -> list[dict[str, np.ndarray]]:
    with np.load(path) as file:
        arrays = dict(file)
    return [dict(zip(arrays, (row[None] for row in rows), strict=True)) for rows in zip(*arrays.values(), strict=True)]


def with_tensorflow(mode: str, saved_model: str, calibration: str) -> bytes:
    import tensorflow as tf

    converter = tf.lite.TFLiteConverter.from_saved_model(saved_model)
    if mode != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "float16":
        converter.target_spec.supported_types = [tf.float16]
    elif mode in ("int8", "int16x8"):
        converter.representative_dataset = lambda: iter(read_samples(calibration))
    if mode == "int16x8":
        sets = tf.lite.OpsSet
        wide = sets.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide, sets.TFLITE_BUILTINS]
    return converter.convert()


def with_ai_edge_quantizer(mode: str, float_file: str, calibration: str) -> bytes:
    from ai_edge_quantizer import quantizer, recipe
    from ai_edge_quantizer.algorithm_manager import AlgorithmName

    recipes = {
        "dynamic": recipe.dynamic_wi8_afp32,
        "weight-int8": recipe.weight_only_wi8_afp32,
        "weight-int4": recipe.dynamic_wi4b32_afp32,
        "weight-int4 OCTAV": lambda: recipe.dynamic_wi4b32_afp32(algorithm_key=AlgorithmName.OCTAV),
        "weight-int4 GPTQ": lambda: recipe.dynamic_wi4b32_afp32(
            algorithm_key=AlgorithmName.GPTQ, operation_name="FULLY_CONNECTED"
        ),
        "int8": recipe.static_wi8_ai8,
        "int16x8": recipe.static_wi8_ai16,
    }
    tool = quantizer.Quantizer(float_file)
    tool.load_quantization_recipe(recipes[mode]())
    samples = {"serving_default": read_samples(calibration)}
    ranges = tool.calibrate(samples, num_threads=1) if tool.need_calibration else None
    return bytes(tool.quantize(ranges).quantized_model)


if __name__ == "__main__":
    tool, *arguments, output = sys.argv[1:]
    make = {"TensorFlow": with_tensorflow, "ai-edge-quantizer": with_ai_edge_quantizer}[tool]
    Path(output).write_bytes(make(*arguments))
