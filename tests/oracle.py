"""Convert a small TensorFlow function, run the result in LiteRT, and compare with eager TensorFlow."""

import collections
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflc import api
from tflc.converter.formats.tensorflow import InputTensor, Selection

BUILTINS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
RESOLVERS = (OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES)


def random(*shape, dtype=np.float32, low=-2, high=2, seed=0):
    """Seeded by the shape too, so that the operands of one op differ unless their shapes are equal."""
    generator = np.random.default_rng([seed, *shape])
    if dtype is bool:
        return np.asarray(generator.random(shape) < 0.5)
    if np.issubdtype(dtype, np.integer):
        return np.asarray(generator.integers(low, high, shape, endpoint=True), dtype)
    numbers = generator.uniform(low, high, shape)
    if np.issubdtype(dtype, np.complexfloating):
        numbers = numbers + 1j * generator.uniform(low, high, shape)
    return np.asarray(numbers, dtype)


class Converted:
    """A .tflite file in memory."""

    def __init__(self, content):
        self.content = content

    @property
    def ops(self):
        """How many of each builtin there are, in all subgraphs."""
        model = schema.Model.GetRootAs(self.content)
        subgraphs = map(model.Subgraphs, range(model.SubgraphsLength()))
        operators = [graph.Operators(index) for graph in subgraphs for index in range(graph.OperatorsLength())]
        return collections.Counter(BUILTINS[model.OperatorCodes(op.OpcodeIndex()).BuiltinCode()] for op in operators)

    def interpreters(self):
        """With XNNPACK, and without."""
        return [Interpreter(model_content=self.content, experimental_op_resolver_type=kind) for kind in RESOLVERS]

    def check(self, inputs, expected, signature="serving_default", calls=2, **tolerances):
        """Inputs and expected outputs are dictionaries. A second call shows state that should not be there."""
        for interpreter, kind in zip(self.interpreters(), RESOLVERS, strict=True):
            runner = interpreter.get_signature_runner(signature)
            for call in range(calls):
                outputs = runner(**{name: np.asarray(array) for name, array in inputs.items()})
                assert outputs.keys() == expected.keys()
                for name, want in expected.items():
                    assert_close(outputs[name], want, f"{name}, call {call + 1}, {kind.name}", **tolerances)


def assert_close(got, want, what="", rtol=1e-5, atol=1e-5):
    want = np.asarray(want)
    assert got.shape == want.shape, f"{what}: shape {got.shape}, expected {want.shape}"
    if want.dtype.kind in "OS":
        assert got.tolist() == want.tolist(), what
        return
    assert got.dtype == want.dtype, f"{what}: dtype {got.dtype}, expected {want.dtype}"
    if want.dtype.kind in "fc":
        np.testing.assert_allclose(got, want, rtol=rtol, atol=atol, err_msg=what)
    else:
        np.testing.assert_array_equal(got, want, err_msg=what)


def convert_path(model, selection=None, **options):
    """Options are those of `api.Options`. The IR is verified after every pass."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model.tflite")
        api.convert(Path(model), output, selection or Selection(), api.Options(verify_each=True, **options))
        return Converted(output.read_bytes())


def convert_graph(graph_def, selection=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.pb")
        model.write_bytes(graph_def.SerializeToString())
        return convert_path(model, selection, **options)


def trace(function, inputs, unknown=()):
    """A GraphDef with placeholders x0, x1, ... and outputs y0, y1, ..., and the outputs' names.

    `unknown` is "all", or the axes of unknown size: ints for every input, (input, axis) pairs for one.
    """

    def shape(index, array):
        is_open = [unknown == "all" or axis in unknown or (index, axis) in unknown for axis in range(np.ndim(array))]
        return [None if open_ else size for open_, size in zip(is_open, np.shape(array), strict=True)]

    with tf.Graph().as_default() as graph:
        placeholders = [
            tf.compat.v1.placeholder(_dtype(array), shape(index, array), f"x{index}")
            for index, array in enumerate(inputs)
        ]
        results = tf.nest.flatten(function(*placeholders))
        names = [tf.identity(result, name=f"y{index}").op.name for index, result in enumerate(results)]
    return graph.as_graph_def(), names


def _dtype(array):
    dtype = np.asarray(array).dtype
    return tf.string if dtype.kind in "OS" else tf.as_dtype(dtype)


def convert_function(function, *inputs, unknown=(), **options):
    graph_def, outputs = trace(function, inputs, unknown)
    selection = Selection(inputs=[InputTensor(f"x{index}", None) for index in range(len(inputs))], outputs=outputs)
    return convert_graph(graph_def, selection, **options)


def check_function(converted, function, *inputs, **tolerances):
    """Compare a converted function with eager TensorFlow on these inputs."""
    results = tf.nest.flatten(function(*map(tf.constant, inputs)))
    expected = {f"y{index}": np.asarray(result) for index, result in enumerate(results)}
    converted.check({f"x{index}": array for index, array in enumerate(inputs)}, expected, **tolerances)


def assert_converts(function, *inputs, unknown=(), rtol=1e-5, atol=1e-5, **options):
    """Convert `function`, check it on `inputs`, and return the file so that a test can look at its ops."""
    converted = convert_function(function, *inputs, unknown=unknown, **options)
    check_function(converted, function, *inputs, rtol=rtol, atol=atol)
    return converted


def kinds(function, *inputs, **options):
    """Convert and check `function`, and count the result's ops by builtin."""
    return dict(assert_converts(function, *inputs, **options).ops)
