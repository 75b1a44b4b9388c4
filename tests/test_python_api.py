"""`import tflc`, as a program that also uses TensorFlow meets it."""

import gc
import inspect
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
import tflc
from oracle import Converted, random, trace

DIGITS = Path(__file__).parent.parent / "examples" / "digits"
X = random(2, 4)
SPEC = tf.TensorSpec([None, 4], tf.float32, "x")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "model.tflite"


def converted(model, output, **options):
    tflc.convert(model, output, **options)
    return Converted(output.read_bytes())


def two_headed(library):
    inputs = [library.Input((4,), name="right side"), library.Input((4,), name="left")]
    hidden = library.layers.Dropout(0.5)(library.layers.Dense(64, name="hidden")(inputs[0]))
    return library.Model(inputs, [library.layers.Dense(3, name="z")(hidden), library.layers.ReLU(name="a")(inputs[1])])


class Scaler(tf.Module):
    def __init__(self):
        self.scale = tf.Variable(3.0)
        self.table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(["a", "b"], tf.constant([5, 6], tf.int64)), -1
        )

    @tf.function(input_signature=[SPEC])
    def __call__(self, x):
        return {"y": x * self.scale}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def look_up(self, words):
        return {"ids": self.table.lookup(words)}

    @tf.function
    def undeclared(self, x):
        return x - self.scale


def test_a_path_gives_a_result_and_prints_nothing(output, capfd):
    result = tflc.convert(str(DIGITS), str(output), input_tensor={"image": (2, 8, 8, 1)}, print_after=["legalize"])
    assert isinstance(result, tflc.Result)
    assert (result.output, result.size) == (output, output.stat().st_size)
    assert result.interfaces[0].outputs["probabilities"].shape == (2, 10)
    assert DIGITS / "saved_model.pb" in result.files_read
    assert [(name, "tfl.conv_2d" in text) for name, text in result.printed] == [("legalize", True)]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_a_live_keras_model_keeps_its_names_and_order(library, output, capfd):
    model = two_headed(library)
    expected = model([X, -X], training=False)
    capfd.readouterr()
    result = tflc.convert(model, output, depfile=output.with_suffix(".d"))
    assert capfd.readouterr() == ("", "")
    [interface] = result.interfaces
    assert (list(interface.inputs), list(interface.outputs)) == (["right side", "left"], ["z", "a"])
    assert result.files_read == []
    Converted(output.read_bytes()).check({"right side": X, "left": -X}, dict(zip("za", expected, strict=True)))


def test_a_subclassed_keras_model(output):
    def called(library):
        class Net(library.Model):
            def __init__(self):
                super().__init__()
                self.dense, self.dropout = library.layers.Dense(3), library.layers.Dropout(0.5)

            def call(self, x, training=False):
                return self.dropout(self.dense(x), training=training)

        model = Net()
        return model, model(X)

    model, expected = called(tf_keras)
    converted(model, output).check({"input_1": X}, {"output_0": expected})
    model, expected = called(keras)
    with pytest.raises(tflc.ModelError, match="get_concrete_function"):
        tflc.convert(model, output)
    converted(tf.function(model).get_concrete_function(SPEC), output).check({"x": X}, {"output_0": expected})


def test_a_module_has_a_signature_for_each_declared_function(output, tmp_path):
    module = Scaler()
    tf.saved_model.save(module, tmp_path / "saved", {"serving_default": module.__call__, "look_up": module.look_up})
    for model in (module, tf.saved_model.load(tmp_path / "saved")):
        result = converted(model, output)
        result.check({"x": X}, {"y": X * 3})
        result.check({"words": np.array([b"b", b"c"])}, {"ids": np.array([6, -1])}, "look_up")


def test_functions_alone_and_by_key(output):
    module = Scaler()
    module.scale.assign(5.0)
    converted(module.__call__, output).check({"x": X}, {"y": X * 5})
    both = converted({"times": module.__call__, "minus": module.undeclared.get_concrete_function(SPEC)}, output)
    both.check({"x": X}, {"output_0": X - 5}, "minus")
    both.check({"x": X}, {"y": X * 5}, "times")
    with pytest.raises(tflc.ModelError, match="no input_signature"):
        tflc.convert(module.undeclared, output)
    with pytest.raises(tflc.ModelError, match=r"pass the tf\.Module"):
        tflc.convert(module.look_up, output)


def test_a_graph_def_and_its_notes(output):
    result = tflc.convert(trace(tf.nn.relu, [X])[0], output)
    assert any("x0" in note for note in result.notes)
    Converted(output.read_bytes()).check({"x0": X}, {"y0": X.clip(0)})


@pytest.mark.parametrize(
    ("model", "options", "error", "words"),
    [
        (DIGITS, {"quantise": "float16"}, tflc.UsageError, "did you mean quantize"),
        (DIGITS, {"json": True}, tflc.UsageError, "no option 'json'"),
        (DIGITS, {"allow_flex": "no"}, tflc.UsageError, "true or false"),
        (DIGITS, {"max_size": 100}, tflc.CheckError, "over --max-size"),
        (DIGITS / "nothing", {}, tflc.ModelError, "does not exist"),
        (np.zeros(3), {}, tflc.UsageError, "cannot convert a ndarray"),
        ({"key": len}, {}, tflc.UsageError, "cannot convert"),
        (tf.Module(), {}, tflc.ModelError, "no tf.function"),
    ],
)
def test_errors_are_typed(model, options, error, words, output):
    with pytest.raises(error, match=words):
        tflc.convert(model, output, **options)
    assert list(output.parent.iterdir()) == []


def test_seeded_numbers_are_the_same_after_a_conversion(output, tmp_path):
    model = two_headed(keras)
    model.save(tmp_path / "model.keras")

    def draws(*models):
        keras.utils.set_random_seed(1)
        for each in models:
            tflc.convert(each, output)
        return [float(each) for each in (tf.random.uniform([]), keras.random.uniform([]), np.random.rand())]

    assert draws(model, tmp_path / "model.keras") == draws()


def test_a_live_model_is_calibrated_by_a_generator_and_verified(output, capfd):
    model = two_headed(keras)
    capfd.readouterr()

    def samples():
        return ({"right side": random(1, 4, seed=seed), "left": random(1, 4, seed=seed + 8)} for seed in range(8))

    result = tflc.convert(model, output, quantize="dynamic", calibration=samples(), verify=True)
    assert (result.verification.passed, result.verification.is_seeded) == (True, False)
    model.get_layer("z").bias.assign([9, 9, 9])
    with pytest.raises(tflc.MismatchError) as mismatch:
        tflc.verify(model, output, data=samples)
    assert {each.name: each.verdict for each in mismatch.value.verification.outputs} == {"z": "mismatch", "a": "ok"}
    assert capfd.readouterr() == ("", "")


def test_inspecting_a_live_model_foretells_its_conversion(output):
    model = two_headed(keras)
    inspection, result = tflc.inspect(model), tflc.convert(model, output)
    assert isinstance(inspection, tflc.Inspection)
    assert inspection.source.weight_bytes >= 4 * model.count_params()
    assert inspection.converted.size == result.size == tflc.inspect(output).source.size


def test_a_loaded_pass_lasts_for_one_call(output, tmp_path):
    file = tmp_path / "mine.py"
    file.write_text("from tflc.rewriting import register\n@register('mine')\ndef mine(module): pass")
    result = tflc.convert(DIGITS, output, load_pass=[file], add_pass=["mine"])
    assert "mine" in dict(result.timings)
    assert file in result.files_read
    with pytest.raises(tflc.UsageError, match="no pass 'mine'"):
        tflc.convert(DIGITS, output, add_pass=["mine"])


def test_help_shows_the_keywords():
    parameters = inspect.signature(tflc.convert).parameters
    assert list(parameters)[:2] == ["model", "output"]
    assert parameters["allow_flex"].annotation is bool
    assert all(hasattr(tflc, name) and name in dir(tflc) for name in tflc.__all__)


def test_threads_get_the_same_bytes_and_keep_their_output(tmp_path, capfd):
    model, done, lines = two_headed(keras), threading.Event(), []

    def convert(index):
        return tflc.convert(model if index % 2 else DIGITS, tmp_path / f"{index}.tflite").output.read_bytes()

    def chatter():
        while not done.wait(0.005):
            lines.append(gc.isenabled())
            print("out")
            os.write(2, b"err\n")

    capfd.readouterr()
    with ThreadPoolExecutor(5) as pool:
        pool.submit(chatter)
        try:
            contents = list(pool.map(convert, range(4)))
        finally:
            done.set()
    assert (contents[0], contents[1]) == (contents[2], contents[3])
    out, err = capfd.readouterr()
    assert out.count("out\n") == err.count("err\n") == sum(lines) == len(lines)


STATE = """
import gc, logging, os, random, signal, sys, warnings
import numpy as np
import tflc
assert not {"numpy.ma", "click", "google.protobuf", "tflc.api"} & set(sys.modules)

def state():
    return (
        dict(os.environ), gc.isenabled(), gc.get_freeze_count(), gc.get_threshold(), list(logging.root.handlers),
        logging.root.level, random.getstate(), np.random.get_state()[1].tolist(), np.geterr(), list(warnings.filters),
        sys.stdout, sys.stderr, os.fstat(2).st_ino, signal.getsignal(signal.SIGTERM), sys.getrecursionlimit(),
    )

before = state()
tflc.convert(sys.argv[1], sys.argv[2])
assert "tensorflow" in sys.modules
changed = [index for index, (old, new) in enumerate(zip(before, state())) if old != new]
assert not changed, changed

import tensorflow as tf
assert tf.executing_eagerly() and tf.keras.__version__.startswith("3") and not tf.get_logger().filters
assert not tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer")
"""


@pytest.mark.filterwarnings("ignore:You are saving")
def test_a_conversion_that_imports_tensorflow_leaves_the_process_as_it_was(tmp_path, output):
    two_headed(tf_keras).save(tmp_path / "model.h5")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("TF", "KERAS", "TPU"))}
    command = [sys.executable, "-c", STATE, tmp_path / "model.h5", output]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=tmp_path)
    assert done.stdout + done.stderr == ""
