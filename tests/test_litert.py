"""Running models in LiteRT."""

import numpy as np
import pytest
from tflc.converter import ops  # noqa: F401 - defines the records
from tflc.converter.ir import Block, Builder, Function, Module, Quantization, Signature, TensorType
from tflc.converter.ir.types import FLOAT32, INT8
from tflc.converter.runtime.litert import LiteRtError, Session, serialize


def module_of(type, build):
    block, module = Block([type]), Module()
    block.finish([build(Builder(block), block.arguments[0])])
    module.add(Function("main", block, Signature("serve", ("x",), ("y",))))
    return module


@pytest.mark.parametrize("xnnpack", [True, False])
def test_a_module_runs_and_nothing_is_printed(capfd, tmp_path, xnnpack):
    module = module_of(TensorType(FLOAT32, (2,)), lambda b, x: b.add(x, 1.0))
    (tmp_path / "m.tflite").write_bytes(serialize(module))
    for model in (module, tmp_path / "m.tflite"):
        session = Session(model, xnnpack=xnnpack)
        assert session.signatures == ["serve"]
        assert session.run({"x": np.float32([1, 2])})["y"].tolist() == [2, 3]
    assert capfd.readouterr() == ("", "")


def test_floats_stand_for_quantized_inputs_and_outputs():
    session = Session(module_of(TensorType(INT8, (3,), Quantization(0.5, 10)), lambda b, x: b.reshape(x, [3, 1])))
    assert session.inputs()["x"] == (np.int8, (3,), 0.5, 10)
    assert session.run_real({"x": np.float32([1.1, -2, 1000])})["y"].tolist() == [[1], [-2], [58.5]]


def test_failures_are_errors_of_ours(capfd):
    with pytest.raises(LiteRtError, match="cannot load"):
        Session(b"not a model")
    with pytest.raises(LiteRtError, match="cannot run"):
        Session(module_of(TensorType(FLOAT32, (2,)), lambda b, x: b.add(x, 1.0))).run({"x": np.int32([1, 2])})
    assert capfd.readouterr() == ("", "")
