"""Sound models to damage, in a folder for each kind."""

import shutil
from contextlib import suppress

import numpy as np
import tensorflow as tf
from command import DIGITS
from graphs import old_graph, v1, write_graph
from oracle import random, trace
from test_ops import CASES
from tflc import api
from tflc.converter.errors import ModelError

_KINDS = ("graphdef", "text", "saved_model", "meta", "tflite", "mlir")


def _old_loop():
    x = v1.placeholder(tf.float32, [1, 3], "x")
    weights = v1.get_variable("w", initializer=random(3, 3))

    def step(count, state):
        return count + 1, v1.cond(count > 0, lambda: tf.matmul(state, weights), lambda: state)

    tf.identity(v1.while_loop(lambda count, _: count < 2, step, [0, x])[1], "y")


def _save_stateful(folder, scratch):
    """With a vocabulary, a variable that is written, a loop over a list and a branch."""
    vocabulary = scratch / "words.txt"
    vocabulary.write_text("a\nb\nc\n")
    module = tf.Module()
    lines = tf.lookup.TextFileInitializer(str(vocabulary), tf.string, -2, tf.int64, -1)
    module.table = tf.lookup.StaticHashTable(lines, 0)
    module.rows, module.total = tf.Variable(random(3, 4)), tf.Variable(np.zeros(4, np.float32))

    @tf.function(input_signature=[tf.TensorSpec([3], tf.string)], autograph=False)
    def serve(words):
        sums = tf.scan(lambda a, b: tf.tanh(a + b), tf.gather(module.rows, module.table.lookup(words)))
        total = module.total.assign_add(sums[-1])
        return tf.cond(total[0] > 0, lambda: total, lambda: -total)

    tf.saved_model.save(module, str(folder), serve)
    vocabulary.unlink()


def build(folder, every=1):
    """The graphs are every so many of the ops' test cases."""
    graphs, texts, saved, metas, flatbuffers, mlirs = (folder / kind for kind in _KINDS)
    for kind in _KINDS:
        (folder / kind).mkdir(parents=True)
    shutil.copytree(DIGITS, saved / "digits")
    _save_stateful(saved / "stateful", folder)
    with old_graph() as graph, v1.Session() as session:
        _old_loop()
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(metas / "loop" / "model"), write_state=False)
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
    write_graph(frozen, graphs, "loop.pb")
    (texts / "loop.pbtxt").write_text(str(frozen))
    for number, case in enumerate(CASES[::every]):
        graph_def, _ = trace(case.function, case.inputs, case.unknown if number % 3 == 0 and case.unknown else ())
        if graph_def.ByteSize() < 50_000:
            write_graph(graph_def, graphs, f"{case.op}-{number}.pb")
    for number, model in enumerate([*sorted(saved.iterdir()), *sorted(graphs.iterdir())]):
        with suppress(ModelError):
            api.convert(model, flatbuffers / f"{model.stem}.tflite")
            if number % 10 < 2:
                api.convert(model, mlirs / f"{model.stem}.mlir", options=api.Options(passes="inline"))
    np.save(folder / "samples.npy", random(8, 8, 8, 1))
    for mode, data in {"dynamic": None, "float16": None, "int8": folder / "samples.npy"}.items():
        options = api.Options(quantize=mode, calibration=data)
        api.convert(DIGITS, flatbuffers / f"digits-{mode}.tflite", options=options)
    (folder / "samples.npy").unlink()
