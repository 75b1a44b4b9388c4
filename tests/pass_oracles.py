"""Upstream's own passes, as oracles for ours of the same names.

"tensorflow" runs in this process. "litert-converter" is the only one that has the tfl passes. It pins other versions
of our dependencies, so it runs in the Python that TFLC_LITERT_CONVERTER_PYTHON names, and is skipped without one.
"""

import os
import subprocess

import pytest
from tflc.converter.formats.mlir import Style, to_text
from tflc.converter.formats.mlir.reader import parse_mlir
from tflc.passes.context import Context
from tflc.passes.registry import parse_pipeline

_CONVERSIONS = ("tfl.quantize", "tfl.dequantize")
_LITERT_CONVERTER = """
import sys
from litert_converter.mlir import ir, passmanager
from litert_converter.mlir._mlir_libs import converter_api_ext
with ir.Context() as context:
    converter_api_ext.prepare_mlir_context(context)
    for text, pipeline in zip(sys.argv[1::2], sys.argv[2::2]):
        module = ir.Module.parse(text)
        passmanager.PassManager.parse(f"builtin.module({pipeline})").run(module.operation)
        print(module, end="\\0")
"""


def upstream(oracle, jobs):
    """The text that upstream prints for each (text, pipeline). It parses and verifies even with an empty pipeline."""
    if oracle == "tensorflow":
        import tensorflow as tf

        return [tf.mlir.experimental.run_pass_pipeline(text, pipeline) for text, pipeline in jobs]
    assert oracle == "litert-converter"
    python = os.environ.get("TFLC_LITERT_CONVERTER_PYTHON") or pytest.skip("needs litert-converter")
    arguments = [word for job in jobs for word in job]
    done = subprocess.run([python, "-c", _LITERT_CONVERTER, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split("\0")[:-1]


def ours(text, pipeline):
    module = parse_mlir(text)
    for step in parse_pipeline(pipeline):
        step.run(module, Context())
    return to_text(module, style=Style(has_locations=False))


def put_conversions_before(op, placed):
    for source in [operand.op for operand in op.operands]:
        if source and source.name in _CONVERSIONS and source not in placed:
            placed.add(op.block.insert(source, op))
            put_conversions_before(source, placed)


def normal_form(text):
    """Text is equal if it differs only in the names of values, in where QUANTIZE and DEQUANTIZE stand, or in where,
    how and how often a constant is defined."""
    module = parse_mlir(text)
    for function in module.functions.values():
        constants = {}
        placed = set()
        for op in [op for op in function.body.ops() if op.name not in _CONVERSIONS]:
            put_conversions_before(op, placed)
        for op in function.body.walk():
            module.written.ops[op] = module.written.ops[op]._replace(operands={}, properties=())
            for index, value in enumerate(op.operands):
                if value.constant is not None:
                    module.written.ops.pop(value, None)
                    op.set_operand(index, constants.setdefault((value.constant.identity(), value.type), value))
    module.written.homes.clear()
    return to_text(module, style=Style(has_locations=False))


def outcomes(oracle, texts, pipeline):
    """For each text, what we make of it and what upstream does, in normal form. Upstream verifies ours too."""
    made = [ours(text, pipeline) for text in texts]
    readable = [text for text in made if '"quantization.' not in text]  # TensorFlow prints this dialect, and reads none
    printed = upstream(oracle, [*[(text, pipeline) for text in texts], *[(text, "") for text in readable]])
    verified = dict(zip(readable, printed[len(texts) :], strict=True))
    return [(normal_form(verified.get(x, x)), normal_form(y)) for x, y in zip(made, printed, strict=False)]
