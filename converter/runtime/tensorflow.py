"""Asking TensorFlow, where the extra is installed, about one op: its results on constants, or their shapes."""

from __future__ import annotations

import contextlib
import io
import os
import random
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from ...schemas.tensorflow import op_defs
from .. import process
from ..errors import Unsupported
from ..formats.tensorflow.attributes import read_attribute
from ..formats.tensorflow.node_defs import dtype_number, node_def
from ..ir import UNKNOWN, Array, Op, Shape, Value
from ..ir.types import RESOURCE, STRING, VARIANT

_ENVIRONMENT = {"KERAS_BACKEND": "tensorflow", "TF_CPP_MIN_LOG_LEVEL": "3"}
_SETTING_PREFIXES = ("TF_", "TF2_", "TPU_", "KERAS_", "ENABLE_RUNTIME_UPTIME")  # importing them sets some
_MAX_CAUSE_LENGTH = 200
_TEXT_IS_ONLY_DATA = re.compile(
    r"String[A-Z]\w*|AsString|(Static)?Regex\w+|Unicode\w+|Substr|(Reduce|UnsortedSegment)Join|Fingerprint|Einsum"
    r"|(En|De)codeBase64|Decode(Raw|PaddedRaw|CSV)|Parse(Single)?(Sequence)?Example(V2)?|SparseCross\w*"
)


def is_self_contained(op: Op) -> bool:
    """Whether the op's kernel can do nothing but compute its results from its operands.

    Some ops that count as stateless read files, call Python or send to servers. Each is told where by a text, so an op
    passes only if no free text reaches it, or if it is known to treat text as data.
    """
    definition = op_defs().get(op.definition.short_name)
    if definition is None or definition.is_stateful or definition.name.startswith("_"):
        return False
    if not op.operands or not op.results or any(x.dtype in (RESOURCE, VARIANT) for x in (*op.operands, *op.results)):
        return False
    if any(argument.is_ref for argument in definition.input_arg) or any("func" in a.type for a in definition.attr):
        return False
    takes_text = any(argument.type == dtype_number(STRING) for argument in definition.input_arg) or any(
        attr.name in op.attrs and "string" in attr.type and not attr.HasField("allowed_values")
        and (not attr.HasField("default_value") or op.attrs[attr.name] != read_attribute(attr.name, attr.default_value))
        for attr in definition.attr
    )  # fmt: skip
    return not takes_text or bool(_TEXT_IS_ONLY_DATA.fullmatch(definition.name))


def run_kernel(op: Op) -> list[Array]:
    """The results of a self-contained op on its constant operands."""
    assert is_self_contained(op)
    with _imported(op) as (tf, inputs, outputs):
        feeds = {tensor: operand.array() for tensor, operand in zip(inputs, op.operands, strict=True)}
        config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with tf.compat.v1.Session(config=config) as session:
            arrays = session.run(outputs, feeds)
    return [np.asarray(array, result.dtype.numpy) for array, result in zip(arrays, op.results, strict=True)]


def result_shapes(op: Op) -> list[Shape | None]:
    """What TensorFlow infers. No kernel runs."""
    with _imported(op) as (_, _, outputs):
        shapes = [output.shape for output in outputs]
        return [None if s.rank is None else tuple(UNKNOWN if size is None else size for size in s) for s in shapes]


@contextlib.contextmanager
def _imported(op: Op) -> Iterator[tuple[Any, list[Any], list[Any]]]:
    """TensorFlow, and the inputs and outputs of the op in a default graph of its own."""
    with quietly():
        try:
            import tensorflow
        except ImportError:
            raise Unsupported(
                "its operands are constants, so TensorFlow could compute it now: pip install 'tflc[tensorflow]'"
            ) from None
        tf: Any = tensorflow
        try:
            with tf.Graph().as_default():
                inputs = [_input(tf, operand) for operand in op.operands]
                graph = tf.compat.v1.GraphDef()
                node = graph.node.add()
                node.ParseFromString(node_def(op).SerializeToString())
                node.name = "op"
                node.input[:] = names = [f"x{index}:0" for index in range(len(inputs))]
                graph.versions.producer = tf.version.GRAPH_DEF_VERSION
                for name, tensor in zip(names, inputs, strict=True):
                    source = graph.node.add(name=name.removesuffix(":0"), op="Placeholder")
                    source.attr["dtype"].type = tensor.dtype.as_datatype_enum
                [imported] = tf.import_graph_def(graph, dict(zip(names, inputs, strict=True)), [node.name])
                yield tf, inputs, imported.outputs
        except (tf.errors.OpError, ValueError, TypeError) as error:
            cause = str(getattr(error, "message", error)).partition("\n\t [[")[0].strip().rpartition("\n")[2]
            raise Unsupported(f"TensorFlow fails on its operands: {cause[:_MAX_CAUSE_LENGTH]}") from None


def _input(tf: Any, operand: Value) -> Any:
    dtype, shape = tf.as_dtype(dtype_number(operand.dtype)), operand.type.shape
    if operand.constant is not None and operand.constant.is_small:  # shapes may depend on its elements
        return tf.constant(operand.array(), dtype)
    return tf.compat.v1.placeholder(dtype, shape and [dim if isinstance(dim, int) else None for dim in shape])


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """Use TensorFlow and Keras without their messages, and undo what they do to the process on the way."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(_with_own_environment())
        stack.enter_context(_without_python_logs())
        if process.is_ours():
            stack.enter_context(process.without_native_logs())
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            stack.callback(random.setstate, random.getstate())  # Keras draws seeds for its initializers
            stack.callback(np.random.set_state, np.random.get_state())
        yield


@contextlib.contextmanager
def _with_own_environment() -> Iterator[None]:
    def settings() -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name.startswith(_SETTING_PREFIXES)}

    before = settings()
    os.environ.update(_ENVIRONMENT)
    try:
        yield
    finally:
        for name in settings().keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def _without_python_logs() -> Iterator[None]:
    import logging

    thread = threading.get_ident()

    def is_from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    # absl configures a root logger that has no handler, after which the program's own basicConfig would do nothing.
    placeholder = logging.NullHandler()
    if not logging.root.handlers:
        logging.root.addHandler(placeholder)
    loggers = [logging.getLogger(name) for name in ("tensorflow", "absl") if name in sys.modules]
    for logger in loggers:
        logger.addFilter(is_from_elsewhere)
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)
        for logger in loggers:
            logger.removeFilter(is_from_elsewhere)
