"""Verification passes right files and fails wrong ones. A wrong file here is the conversion of another function."""

import json
import os
import subprocess
import time

import keras
import numpy as np
import pytest
import tensorflow as tf
import tflc
from command import COMMAND, run
from oracle import random, trace
from tflc.api import verification
from tflc.converter.ir import tfl
from tflc.converter.runtime.verification.differences import difference, errors
from tflc.converter.runtime.verification.parts import parts_of
from tflc.converter.runtime.worker import Worker, WorkerEnded
from workers import shared_workers  # noqa: F401

v1 = tf.compat.v1
X = random(2, 6)
FIRST, SECOND, THIRD = random(6, 8), random(8, 7), random(7, 3)


@pytest.fixture(autouse=True)
def in_scratch(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def graph(function, *inputs, unknown=(), path="source.pb"):
    with open(path, "wb") as file:
        file.write(trace(function, inputs, unknown)[0].SerializeToString())
    return path


def saved(function, *specs, path="source", holder=None):
    tf.saved_model.save(holder or tf.Module(), path, tf.function(function).get_concrete_function(*specs))
    return path


def verified(source, **options):
    return tflc.convert(source, "out.tflite", verify=True, **options).verification


def mismatch(source, other, **options):
    tflc.convert(other, "other.tflite")
    with pytest.raises(tflc.MismatchError) as caught:
        tflc.verify(source, "other.tflite", **options)
    assert not caught.value.verification.passed
    return caught.value


def mismatch_of(right, wrong, *inputs, unknown=(), **options):
    other = graph(wrong, *inputs, unknown=unknown, path="other.pb")
    return mismatch(graph(right, *inputs, unknown=unknown), other, **options)


def network(x, second=SECOND):
    x = tf.tanh(tf.matmul(x, FIRST, name="first"))
    x = tf.tanh(tf.matmul(x, second, name="second"))
    return tf.matmul(x, THIRD, name="third")


def test_the_command_as_it_really_runs(tmp_path):
    tflc.convert(graph(network, X), "out.tflite")
    (tmp_path / "numpy.py").write_text("raise SystemExit('a file of the user was imported')")
    command = [COMMAND[0], "-P", *COMMAND[1:], "verify", "out.tflite", "out.tflite"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
    assert [line.split()[:2] for line in done.stderr.splitlines()] == [["ok", "y0"], ["verified", "7"]]


@pytest.mark.parametrize("kind", ["graph", "saved model", "tflite"])
def test_a_mismatch_names_the_first_layer_that_diverges(kind):
    def write(function, name):
        if kind == "saved model":
            return saved(lambda x: {"y0": function(x)}, tf.TensorSpec([None, 6]), path=name)
        path = graph(function, X, path=f"{name}.pb")
        return tflc.convert(path, f"{name}.tflite").output if kind == "tflite" else path

    error = mismatch(write(network, "source"), write(lambda x: network(x, SECOND * 1.05), "wrong"))
    assert error.verification.divergence[:3] == ("second", "fully_connected", 2)
    assert "output 'y0': got" in str(error) and "the first layer to diverge is 'second'" in str(error)


def test_exit_codes_and_json():
    tflc.convert(graph(lambda x: x * 1.01, X, path="other.pb"), "other.tflite")
    source = graph(tf.identity, X)
    failed = run("verify", source, "other.tflite", "--json")
    found = json.loads(failed.stdout)
    assert (failed.exit_code, found["ok"], found["error"]["kind"]) == (3, False, "check")
    assert found["verification"]["outputs"][0]["error"] == pytest.approx(0.01, rel=1e-3)
    passed = run("verify", source, "other.tflite", "--json", "--tolerance", "0.02")
    assert (passed.exit_code, json.loads(passed.stdout)["verification"]["outputs"][0]["verdict"]) == (0, "ok")
    assert run("verify", "other.tflite", source).exit_code == 2
    assert run("verify", source, "other.tflite", "--signature", "nope").exit_code == 2
    assert run("verify", source, "other.tflite", "--input-tensor", "x0=3").exit_code == 2
    assert run("verify", source, "missing.tflite").exit_code == 1
    assert run("verify", "missing.pb", "other.tflite").exit_code == 1


@pytest.mark.parametrize("output", ["out.tflite", "out.cc", "out.mlir"])
def test_a_failed_verification_writes_only_its_report(output, tmp_path, monkeypatch):
    source = graph(network, X)
    arguments = ["convert", source, "-o", output, "--verify", "--report", "out.html"]
    assert run(*arguments).exit_code == 0
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    monkeypatch.setattr(tfl.tanh, "kernel", tfl.logistic.kernel)
    result = run(*arguments)
    assert result.exit_code == 3 and "'Tanh' (logistic" in result.stderr
    after = {file: file.read_bytes() for file in tmp_path.iterdir()}
    pages = [files.pop(tmp_path / "out.html").decode() for files in (before, after)]
    assert after == before
    assert [("Passed" in page, "first layer to diverge" in page) for page in pages] == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        (tf.nn.l2_normalize, lambda x: tf.nn.l2_normalize(x, 1), "shape [7,6]"),  # equal for one row
        (tf.nn.softplus, lambda x: tf.minimum(tf.nn.softplus(x), 50), "large seeded inputs"),
        (tf.tanh, lambda x: tf.tanh(x)[:, None], "its shape is [1, 1, 6], expected [1, 6]"),
        (tf.abs, lambda x: tf.sqrt(x) ** 2, "got nan"),
        (lambda x: tf.argmax(x, 1), lambda x: tf.argmin(x, 1), "expected"),
        (tf.round, lambda x: tf.cast(tf.round(x), tf.int32), "it is int32, expected float32"),
        (tf.tanh, lambda x: tf.reshape(tf.tanh(x), [1, 6]), "LiteRT fails on"),
        (tf.tanh, lambda x: tf.nn.dropout(tf.tanh(x), 0.5), "expected"),
    ],
)
def test_faults_that_seeded_inputs_find(right, wrong, words):
    source = graph(right, X, unknown=[0])
    other = graph(wrong, X, unknown=[0], path="other.pb")
    if words == "got nan":  # its inputs look as if they must be positive, so only data shows it
        assert words in str(mismatch(source, other, data=X))
    else:
        assert words in str(mismatch(source, other))


def suppressed(boxes, scores, overlap=0.6):
    return tf.image.non_max_suppression(boxes, scores, 4, overlap)


def overwritten(buffer, updates):
    return tf.tensor_scatter_nd_update(buffer, [[1], [3]], updates)


def overwritten_by_mask(buffer, updates):
    return buffer * [1, 0, 1, 0, 1] + tf.scatter_nd([[1], [3]], updates, [5])


@pytest.mark.parametrize(
    ("right", "wrong", "inputs", "words"),
    [
        (lambda x: tf.math.log1p(tf.abs(x)) * 1e8, lambda x: tf.math.log(1 + tf.abs(x)) * 1e8, [X], "tiny"),
        (suppressed, lambda boxes, scores: suppressed(boxes, scores, 0.95), [random(4, 4), random(4)], "overlap"),
        (overwritten, overwritten_by_mask, [random(5), random(2)], "infinities"),
    ],
)
def test_faults_that_need_special_values(right, wrong, inputs, words):
    assert verified(graph(right, *inputs)).passed
    assert words in str(mismatch_of(right, wrong, *inputs))


class Counter(tf.Module):
    def __init__(self, decay):
        self.total, self.decay = tf.Variable(tf.zeros([3])), decay

    def step(self, x):
        return {"y": self.total.assign(self.total * self.decay + x) + 0}


def test_state_is_followed_from_call_to_call():
    paths = {}
    for decay in (1.0, 0.0):
        counter = Counter(decay)
        paths[decay] = saved(counter.step, tf.TensorSpec([3]), path=f"decay {decay}", holder=counter)
    assert verified(paths[1.0]).passed
    assert "a second call" in str(mismatch(paths[1.0], paths[0.0]))
    assert "a second call" in str(mismatch(paths[0.0], paths[1.0]))


def test_a_fused_cell_that_keeps_its_state_is_named_as_the_cause():
    keras.Sequential([keras.Input([4, 3]), keras.layers.LSTM(5)]).export("source", verbose=False)
    assert verified("source", rnn="fused", batch_size=1).passed
    result = run("verify", "source", "out.tflite")
    assert result.exit_code == 3 and "a second call" in result.stderr and "--reset-cells" in result.stderr
    assert run("verify", "source", "out.tflite", "--reset-cells").exit_code == 0
    keras.Sequential([keras.Input([4, 3]), keras.layers.LSTM(5)]).export("other", verbose=False)
    result = run("verify", "other", "out.tflite")
    assert result.exit_code == 3 and "--reset-cells" not in result.stderr


def lookup(words):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["ash", "elm"], np.int64([4, 5])), -1)
    return table.lookup(words)


def halved(x):
    return [x, *tf.while_loop(lambda y: tf.reduce_max(tf.abs(y)) > 1, lambda y: [y / 2], [x])]


IDS = np.zeros((2, 5), np.int32)
IMAGE = random(1, 8, 8, 3)
SUITED = {
    "indices": (lambda ids: tf.gather(FIRST[:3], ids), [IDS], "all"),
    "indices as floats": (lambda ids: tf.gather(FIRST, tf.cast(ids, tf.int32)), [X], [0]),
    "shifted indices": (lambda ids: tf.gather(FIRST[:2], ids - 1), [IDS], [0]),
    "channels": (lambda x: tf.nn.conv2d(x, random(3, 3, 3, 2), 1, "VALID"), [IMAGE], "all"),
    "a large window": (lambda x: tf.nn.max_pool(x, 40, 1, "VALID"), [random(1, 40, 40, 1)], [1, 2]),
    "sizes that agree": (tf.matmul, [random(3, 3), random(3, 3)], "all"),
    "a signal": (lambda x: tf.signal.frame(x, 400, 200), [random(800)], "all"),
    "positive numbers": (lambda x: tf.math.rsqrt(x * 2 + 0.001), [X], ()),
    "infinity": (lambda x: tf.where(x > 0, x, -np.inf), [X], ()),
    "digits lost in the source": (lambda x: tf.nn.elu(x) * 1e6, [random(8, 8)], ()),
    "infinities that are clamped": (lambda x: tf.nn.max_pool(x, 2, 2, "SAME"), [IMAGE], ()),
    "a loop that ends on finite numbers": (halved, [X], ()),
    "ties": (lambda x: tf.math.top_k(tf.nn.relu(x), 5).indices, [X], [0]),
    "cancellation": (lambda x: tf.reduce_sum(x - tf.reduce_mean(x)), [random(40, 50)], ()),
    "divisors": (tf.math.floormod, [IDS, IDS], ()),
    "strings": (lookup, [np.array([b"ash"], object)], "all"),
    "channels first": (lambda x: tf.nn.max_pool(x, 2, 2, "SAME", "NCHW"), [], ()),
    "half precision": (lambda x: tf.matmul(x, FIRST.astype(np.float16)), [X.astype(np.float16)], ()),
}


@pytest.mark.parametrize("name", SUITED)
def test_seeded_inputs_raise_no_false_alarm(name):
    function, inputs, unknown = SUITED[name]
    found = verified(graph(function, *(inputs or [IMAGE]), unknown=unknown))
    assert found.passed and found.runs >= 3 and found.is_seeded


def test_seeded_indices_and_words_reach_the_whole_table():
    table = random(500, 4)
    changed = np.concatenate([table[:400], -table[400:]])
    mismatch_of(lambda ids: tf.gather(table, ids), lambda ids: tf.gather(changed, ids), IDS, unknown="all")
    mismatch_of(lookup, lambda words: tf.minimum(lookup(words), 4), np.array([b"ash"], object), unknown="all")


def test_only_what_depends_on_a_random_op_is_excused():
    def noisy(scale):
        return lambda x: [x + tf.random.normal(tf.shape(x)), x * scale]

    assert [each.verdict for each in verified(graph(noisy(2), X)).outputs] == ["random", "ok"]
    error = mismatch_of(noisy(2), noisy(3), X)
    assert [each.verdict for each in error.verification.outputs] == ["random", "mismatch"]


def test_a_tolerance_that_is_given_has_no_excuses():
    source = graph(lambda x: tf.reduce_sum(x - tf.reduce_mean(x)), random(40, 50))
    assert verified(source).outputs[0].verdict == "unstable"
    with pytest.raises(tflc.MismatchError):
        tflc.verify(source, "out.tflite", tolerance=1e-3)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: tf.sqrt(-1 - x * x), "nothing but NaN"),
        (lambda x: tf.reshape(x, [-1, 997, 6]), "takes none of the seeded inputs"),
    ],
)
def test_what_cannot_be_compared_does_not_pass(function, words):
    with pytest.raises(tflc.ModelError, match=words):
        verified(graph(function, random(997, 6), unknown=[0]))
    assert not os.path.exists("out.tflite")


def test_given_sizes_and_data_serve_where_seeded_ones_do_not():
    tflc.convert(graph(lambda x: tf.reshape(x, [-1, 997, 6]), random(997, 6), unknown=[0]), "out.tflite")
    assert tflc.verify("source.pb", "out.tflite", input_tensor={"x0": [997, 6]}).passed
    np.save("data.npy", random(3, 997, 6))
    found = tflc.verify("source.pb", "out.tflite", data="data.npy", samples=2)
    assert (found.runs, found.is_seeded) == (3, False)
    with pytest.raises(tflc.DataError, match="fails on sample 0"):
        tflc.verify("source.pb", "out.tflite", data=random(3, 5, 6))


def test_a_cut_is_known_from_the_converted_model():
    holder = tf.Module()
    holder.weights = tf.Variable(SECOND)
    source = saved(lambda x: {"y": network(x, holder.weights)}, tf.TensorSpec([None, 6]), holder=holder)
    for model in (source, graph(network, X)):
        tflc.convert(model, "out.tflite", input_tensor=["Tanh=5,8"], output_tensor=["second"])
        assert [each.name for each in tflc.verify(model, "out.tflite").outputs] == ["second"]


def test_an_unfrozen_graph_with_a_learning_phase():
    with tf.Graph().as_default() as unfrozen, v1.Session() as session:
        x, training = v1.placeholder(tf.float32, [None, 6], "x"), v1.placeholder(tf.bool, [], "training")
        y = tf.matmul(x, v1.get_variable("w", [6, 2], use_resource=False))
        tf.identity(tf.cond(training, lambda: y * 2, lambda: y), "y")
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, "./model")
        tf.io.write_graph(unfrozen, ".", "graph.pbtxt")
    for model in ("model.meta", "graph.pbtxt"):
        assert verified(model, checkpoint="model", input_tensor=["x"], output_tensor=["y"]).passed


def test_keras_files_and_renamed_keys():
    image = keras.Input([6], name="the input")
    keras.Model(image, keras.layers.Dense(3, name="scores")(image)).save("model.keras")
    assert [each.name for each in verified("model.keras").outputs] == ["scores"]
    tflc.convert(saved(lambda a: {"b": network(a)}, tf.TensorSpec([2, 6])), "renamed.tflite")
    result = run("verify", saved(lambda p: {"q": network(p)}, tf.TensorSpec([2, 6]), path="other"), "renamed.tflite")
    assert result.exit_code == 0 and "input 'a' is taken to be the source's 'p'" in result.stderr
    result = run("verify", graph(network, X), "renamed.tflite")
    assert result.exit_code == 3 and "the source has no input 'a'" in result.stderr


def test_channels_last_inputs_and_outputs():
    def convolve(x):
        return tf.nn.conv2d(x, random(3, 3, 3, 4), 1, "SAME", "NCHW")

    assert verified(graph(convolve, random(1, 3, 6, 5)), channels_last_io=True).passed


def test_tolerances_follow_the_precision():
    weights = random(64, 64)
    source = graph(lambda x: tf.matmul(x, weights), random(1, 64))
    found = {mode: verified(source, quantize=mode) for mode in ("float16", "dynamic")}
    found["int8"] = verified(source, quantize="int8", calibration=random(20, 64))
    assert [each.precision for each in found.values()] == ["float16", "quantized", "quantized"]
    assert all(0 < each.outputs[0].error < 0.02 for each in found.values())
    assert not found["int8"].is_seeded and tflc.verify(source, "out.tflite").passed
    with pytest.raises(tflc.MismatchError):
        tflc.verify(graph(lambda x: tf.matmul(x, weights.T), random(1, 64)), "out.tflite")


@pytest.mark.parametrize("axis", [1, 2])
def test_small_scores_do_not_hide_beside_large_boxes(axis):
    weights, data = random(64, 64) / 8, random(16, 64)

    def detector(x, factor=1):
        boxes, scores = tf.split(tf.sigmoid(tf.reshape(x @ weights, [-1, 8, 8])), 2, axis)
        return tf.concat([boxes * 640, tf.multiply(scores, factor, name="scores")], axis)

    error = mismatch_of(detector, lambda x: detector(x, 0.9), data[:1])
    assert f"the rest of axis {axis} is far larger" in str(error) and error.verification.divergence.node == "scores"
    assert verified("source.pb", quantize="int8", calibration=data).passed
    tflc.convert("source.pb", "one_scale.tflite", quantize="int8", calibration=data, io_type="int8", min_snr=-9)
    for given in (None, data):
        with pytest.raises(tflc.MismatchError, match="far larger"):
            tflc.verify("source.pb", "one_scale.tflite", data=given)


def test_unlikely_classes_and_idle_channels_are_no_parts():
    probabilities = np.float32([[0.98, 0.02 - 1e-5, 1e-5]] * 8)
    activations = np.float32([[9, 0, 0]] * 7 + [[9, 0.2, 0]])
    assert [len(list(parts_of(list(runs)))) for runs in (probabilities, activations, activations + 0.07)] == [1, 1, 2]


def test_a_scale_that_wipes_out_an_output_is_no_excuse():
    weights = random(64, 64)
    source = graph(lambda x: x @ weights, random(1, 64))
    tflc.convert(source, "out.tflite", quantize="int8", calibration=random(8, 64) * 1000)
    with pytest.raises(tflc.MismatchError):
        tflc.verify(source, "out.tflite", data=random(8, 64))


def test_an_output_that_ignores_the_inputs_does_not_hide_behind_its_offset():
    weights, data = random(64, 64) / 4, random(8, 64)
    source = graph(lambda x: x @ weights + 20, data[:1])
    assert verified(source, quantize="dynamic", verify_data=data).passed
    dead = graph(lambda x: tf.nn.relu(x @ weights - 99) + 20, data[:1], path="dead.pb")
    tflc.convert(dead, "dead.tflite", quantize="dynamic")
    with pytest.raises(tflc.MismatchError, match="the same for every input"):
        tflc.verify(source, "dead.tflite", data=data)


def test_flex_ops_cannot_be_verified():
    with pytest.raises(tflc.ModelError, match="Flex or custom ops"):
        verified(graph(tf.strings.as_string, X), allow_flex=True)


def test_a_small_output_is_judged_by_its_usual_size():
    runs = [difference(np.float32([value + 1e-5]), np.float32([value])) for value in (1e-4, 1, 2)]
    assert max(errors(runs, "max")) < 2e-5


def test_a_worker_that_crashes_or_hangs_ends_alone():
    with Worker() as worker:
        worker.create(__import__, "os")
        with pytest.raises(WorkerEnded, match=r"crashes \(aborted\)"):
            worker.call("abort")
        worker.create(__import__, time.__name__)
        with pytest.raises(WorkerEnded, match="does not finish"):
            worker.call("sleep", 60, seconds=0.1)


def test_every_signature_of_a_session_model_is_checked(tmp_path):
    def save(path, factor):
        with tf.Graph().as_default(), v1.Session() as session:
            x, word = v1.placeholder(tf.float32, [None, 6]), v1.placeholder(tf.string, [None])
            y = tf.matmul(x, v1.get_variable("w", initializer=FIRST))
            table = tf.lookup.StaticHashTable(
                tf.lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1), -1
            )
            signatures = {
                "scores": v1.saved_model.predict_signature_def({"x": x}, {"y": y}),
                "ids": v1.saved_model.predict_signature_def({"word": word}, {"id": table.lookup(word) * factor}),
            }
            session.run(v1.global_variables_initializer())
            builder = v1.saved_model.Builder(path)
            assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
            builder.add_meta_graph_and_variables(
                session, ["serve"], signatures, assets, main_op=v1.tables_initializer()
            )
            builder.save()

    (tmp_path / "words.txt").write_text("ash\nelm\noak\n")
    save("source", 1)
    save("other", 2)
    (tmp_path / "words.txt").unlink()
    assert {each.signature for each in verified("source", input_tensor=["x=?,6"]).outputs} == {"scores", "ids"}
    assert "output 'id' of 'ids'" in str(mismatch("source", "other"))
    assert tflc.verify("source", "other.tflite", signature="scores").passed


def test_only_a_tensorflow_source_needs_tensorflow(tmp_path, monkeypatch):
    tflc.convert(graph(network, X), "out.tflite")
    (tmp_path / "tensorflow.py").write_text("raise ModuleNotFoundError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(verification, "Worker", Worker)
    assert tflc.verify("out.tflite", "out.tflite").passed
    with pytest.raises(tflc.ModelError, match=r"pip install 'tflc\[tensorflow\]'"):
        tflc.verify("source.pb", "out.tflite")
