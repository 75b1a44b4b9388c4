"""What the tests of branches, loops and lists share."""

import collections
import contextlib

import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from oracle import BUILTINS, check_function, convert_function


@contextlib.contextmanager
def tf1_control_flow():
    """Loops and branches are traced as Switch and Merge, and arrays as TensorArrays."""
    tf.compat.v1.disable_control_flow_v2()
    try:
        yield
    finally:
        tf.compat.v1.enable_control_flow_v2()


def check_calls(function, *calls, unknown=(), tf1=False, **options):
    """Convert for the first call's inputs, then make all the calls on one interpreter, as an application would."""
    with tf1_control_flow() if tf1 else contextlib.nullcontext():
        converted = convert_function(function, *calls[0], unknown=unknown, **options)
    interpreters = converted.interpreters()
    converted.interpreters = lambda: interpreters
    for inputs in (*calls, calls[0]):
        check_function(converted, tf.function(function, autograph=False), *inputs)
    return converted


def _operators(model, index):
    return model.subgraphs[index].operators or []


def _loop(converted):
    model = schema.ModelT.InitFromPackedBuf(converted.content)
    [loop] = [op for op in _operators(model, 0) if isinstance(op.builtinOptions, schema.WhileOptionsT)]
    return model, loop


def body_ops(converted):
    """How many of each builtin the body of the only outer loop has."""
    model, loop = _loop(converted)
    ops = _operators(model, loop.builtinOptions.bodySubgraphIndex)
    return collections.Counter(BUILTINS[model.operatorCodes[op.opcodeIndex].builtinCode] for op in ops)


def carried_shapes(converted):
    """The shapes of the tensors that the only outer loop changes."""
    model, loop = _loop(converted)
    body = model.subgraphs[loop.builtinOptions.bodySubgraphIndex]
    changed = [body.tensors[old] for old, new in zip(body.inputs, body.outputs, strict=True) if old != new]
    return sorted(tuple(tensor.shape if tensor.shapeSignature is None else tensor.shapeSignature) for tensor in changed)
