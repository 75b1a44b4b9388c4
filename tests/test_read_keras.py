"""Keras files, and the SavedModels that Keras writes."""

import os
import sys

import h5py
import keras
import pytest
import tensorflow as tf
import tf_keras
from graphs import interface, named, op_names, read, refusal
from oracle import convert_path, random
from tflc.converter.formats.tensorflow import Selection

X = random(2, 4)
FILES = pytest.mark.parametrize(
    ("library", "suffix"),
    [(library, suffix) for library in (keras, tf_keras) for suffix in (".keras", ".h5")],
    ids=["3.keras", "3.h5", "2.keras", "2.h5"],
)


def sequential(library, *layers):
    library.utils.set_random_seed(0)
    return library.Sequential([library.Input((4,), name="features"), *layers, library.layers.Dense(3, name="scores")])


@FILES
def test_keys_are_the_layers_names_in_the_models_order(tmp_path, library, suffix, capfd):
    library.utils.set_random_seed(0)
    z, a = library.Input((4,), name="z-in"), library.Input((4,), name="a")
    hidden = library.layers.Dropout(0.5)(library.layers.Subtract()([z, a]))
    model = library.Model([z, a], [library.layers.Dense(2, name=name)(hidden) for name in ("second", "first")])
    path = tmp_path / f"model{suffix}"
    model.save(path)
    capfd.readouterr()
    environment = dict(os.environ)
    source = read(path)
    assert interface(source) == [("serving_default", ("z-in", "a"), ("second", "first"))]
    assert (source.files, capfd.readouterr(), dict(os.environ)) == ([path], ("", ""), environment)
    second, first = model([X, X * 3])
    convert_path(path).check({"z-in": X, "a": X * 3}, {"second": second, "first": first})


def test_the_format_is_told_by_content(tmp_path):
    sequential(tf_keras).save(tmp_path / "model.h5")
    assert interface(read((tmp_path / "model.h5").rename(tmp_path / "model.keras")))[0][2] == ("scores",)


def test_dictionaries_of_inputs_and_outputs(tmp_path):
    z, a = keras.Input((4,), name="z"), keras.Input((4,), name="a")
    outputs = {"q": keras.layers.Subtract(name="difference")([z, a]), "p": keras.layers.Add(name="sum")([z, a])}
    keras.Model({"z": z, "a": a}, outputs).save(tmp_path / "model.keras")
    converted = convert_path(tmp_path / "model.keras", Selection(inputs=[named("z", 2, 4)]))
    converted.check({"z": X, "a": X * 3}, {"difference": X - X * 3, "sum": X * 4})


@FILES
def test_python_code_runs_only_when_allowed(tmp_path, library, suffix):
    model = sequential(library, library.layers.Lambda(lambda x: x * 2, output_shape=(4,), name="twice"))
    path = tmp_path / f"model{suffix}"
    model.save(path)
    message = refusal(path)
    assert "'twice'" in message and "--allow-python-code" in message
    convert_path(path, Selection(allow_python_code=True)).check({"features": X}, {"scores": model(X)})


def test_a_lookup_layer_keeps_its_vocabulary(tmp_path):
    words = keras.Input((1,), dtype="string")
    keras.Model(words, keras.layers.StringLookup(vocabulary=["a", "b"])(words)).save(tmp_path / "model.keras")
    assert "LookupTableImportV2" in op_names(read(tmp_path / "model.keras"))


def test_a_vocabulary_is_read_only_from_the_models_folder(tmp_path):
    (tmp_path / "words.txt").write_text("a\nb\n")
    (tmp_path / "inner").mkdir()
    words = tf_keras.Input((1,), dtype="string")
    model = tf_keras.Model(words, tf_keras.layers.StringLookup(vocabulary=str(tmp_path / "words.txt"))(words))
    model.save(tmp_path / "inner" / "model.keras")
    assert "words.txt', which is not in the model's folder" in refusal(tmp_path / "inner" / "model.keras")


@pytest.mark.parametrize("way", ["link", "storage"])
def test_weights_are_never_taken_from_another_file(tmp_path, way):
    sequential(tf_keras).save(tmp_path / "model.h5")
    (tmp_path / "other").write_bytes(bytes(12))
    name = "model_weights/scores/scores/bias:0"
    with h5py.File(tmp_path / "model.h5", "r+") as stored:
        del stored[name]
        if way == "link":
            stored[name] = h5py.ExternalLink(str(tmp_path / "other"), "/bias")
        else:
            stored.create_dataset(name, (3,), "f4", external=[(str(tmp_path / "other"), 0, 12)])
    assert "bias:0' from another file" in refusal(tmp_path / "model.h5")


def test_files_that_keras_cannot_load(tmp_path):
    class Homemade(keras.layers.Layer):
        def call(self, x):
            return x

    sequential(keras, Homemade()).save(tmp_path / "custom.keras")
    assert "Homemade" in refusal(tmp_path / "custom.keras")
    sequential(keras).save_weights(tmp_path / "only.weights.h5")
    assert "weights but no model" in refusal(tmp_path / "only.weights.h5")
    (tmp_path / "cut.h5").write_bytes((tmp_path / "only.weights.h5").read_bytes()[:200])
    assert "cut.h5" in refusal(tmp_path / "cut.h5")


def test_without_tensorflow_the_extra_is_named(tmp_path, monkeypatch):
    sequential(keras).save(tmp_path / "model.keras")
    monkeypatch.setitem(sys.modules, "keras", None)
    assert "pip install 'tflc[tensorflow]'" in refusal(tmp_path / "model.keras")


def test_an_export_has_one_signature(tmp_path):
    model = sequential(keras)
    model.export(tmp_path, verbose=False)
    assert interface(read(tmp_path)) == [("serving_default", ("features",), ("output_0",))]


def test_a_plain_save_binds_through_the_object_graph(tmp_path):
    model = sequential(keras, keras.layers.Dense(4), keras.layers.Dense(4))
    module = tf.Module()
    module.model = model
    serve = tf.function(lambda x: {"y": model(x)}, input_signature=[tf.TensorSpec([2, 4], name="x")])
    tf.saved_model.save(module, str(tmp_path), signatures=serve)
    convert_path(tmp_path).check({"x": X}, {"y": model(X)})
