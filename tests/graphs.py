"""Building small TF1 graphs and SavedModels, for the tests of the TensorFlow reader."""

import contextlib

import pytest
import tensorflow as tf
from oracle import convert_graph
from tflc.converter.errors import ModelError
from tflc.converter.formats.tensorflow import InputTensor, Selection, read_model
from tflc.converter.ir import UNKNOWN, ShapeAttr
from tflc.converter.ir.verifier import verify

v1 = tf.compat.v1


@contextlib.contextmanager
def old_graph():
    """A graph with TF1's control flow and reference variables."""
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph, v1.variable_scope("", use_resource=False):
            yield graph
    finally:
        v1.enable_control_flow_v2()


def named(name, *sizes, scalar=False):
    """An --input-tensor flag, with None for an unknown size."""
    dims = tuple(UNKNOWN if size is None else size for size in sizes)
    return InputTensor(name, ShapeAttr(dims) if dims or scalar else None)


def write_graph(graph, folder, name="model.pb"):
    graph_def = graph.as_graph_def() if isinstance(graph, tf.Graph) else graph
    (folder / name).write_bytes(graph_def.SerializeToString())
    return folder / name


def read(path, **selection):
    source = read_model(path, Selection(**selection))
    verify(source.module)
    return source


def interface(source):
    return [tuple(function.signature) for function in source.module.entry_points]


def op_names(source):
    return [op.definition.short_name for op in source.module.walk() if op.name != "func.return"]


def refusal(path, **selection):
    with pytest.raises(ModelError) as caught:
        read(path, **selection)
    return str(caught.value)


def tensor_name(name):
    return name if ":" in name else f"{name}:0"


def assert_runs_like_session(graph, outputs, *feeds, **selection):
    """Convert the graph, and compare it with a session on each feed."""
    converted = convert_graph(graph.as_graph_def(), Selection(outputs=outputs, **selection))
    with v1.Session(graph=graph) as session:
        for feed in feeds:
            fetches = {name: tensor_name(name) for name in outputs}
            converted.check(feed, session.run(fetches, {tensor_name(name): value for name, value in feed.items()}))
    return converted


def save_module(folder, module, signatures):
    tf.saved_model.save(module, str(folder), signatures=signatures)
    return folder


def save_session(folder, session, inputs, outputs, **options):
    builder = v1.saved_model.Builder(str(folder))
    signature = v1.saved_model.predict_signature_def(inputs, outputs)
    builder.add_meta_graph_and_variables(session, ["serve"], {"serving_default": signature}, **options)
    builder.save()
    return folder
