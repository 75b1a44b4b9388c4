"""Asking TensorFlow, where the extra is installed, about one op: its results on constants, or their shapes."""

from __future__ import annotations

import contextlib
import importlib.util
import io
import os
import random
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ...schemas.tensorflow import op_defs
from .. import process
from ..errors import Unsupported
from ..formats.tensorflow.attributes import read_attribute
from ..formats.tensorflow.node_defs import dtype_number, node_def
from ..ir import UNKNOWN, Array, Op, Shape, Value
from ..ir.constants import EAGER_ELEMENTS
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


class Job(NamedTuple):
    """An op without its graph, so that it can go to another process."""

    node: bytes
    operands: list[tuple[int, list[int | None] | None, Array | None]]  # dtype, shape, and elements if they are given

    @classmethod
    def of(cls, op: Op, with_weights: bool = False) -> Job:
        def described(x: Value) -> tuple[int, list[int | None] | None, Array | None]:
            is_given = x.constant is not None and (with_weights or x.constant.is_small)
            shape = None if x.type.shape is None else [dim if isinstance(dim, int) else None for dim in x.shape]
            return dtype_number(x.dtype), shape, x.array() if is_given else None

        return cls(node_def(op).SerializeToString(), list(map(described, op.operands)))


class Kernels:
    """For a Worker to hold, since many a kernel aborts on operands that make no sense."""

    def run(self, job: Job, max_bytes: int) -> list[Array] | str:
        """The results of a self-contained op, or why there are none."""
        try:
            with _imported(job) as (tf, feeds, outputs):
                sizes = [(output.shape.num_elements() or 0) * output.dtype.size for output in outputs]
                if sum(sizes) > max_bytes:
                    return f"its results would take {sum(sizes):,} bytes, past the limit for a folded constant"
                config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
                config.graph_options.rewrite_options.disable_meta_optimizer = True
                with tf.compat.v1.Session(config=config) as session:
                    return session.run(outputs, feeds)
        except Unsupported as failure:
            return str(failure)


def result_shapes(op: Op) -> list[Shape | None]:
    """What TensorFlow infers. No kernel runs."""
    with _imported(Job.of(op)) as (_, _, outputs):
        shapes = [output.shape for output in outputs]
        return [None if s.rank is None else tuple(UNKNOWN if size is None else size for size in s) for s in shapes]


def require_tensorflow() -> None:
    if importlib.util.find_spec("tensorflow") is None:
        raise Unsupported(
            "its operands are constants, so TensorFlow could compute it now: pip install 'tflc[tensorflow]'"
        )


@contextlib.contextmanager
def _imported(job: Job) -> Iterator[tuple[Any, dict[Any, Array], list[Any]]]:
    """TensorFlow, what to feed, and the outputs of the op in a default graph of its own."""
    require_tensorflow()
    with quietly():
        tf: Any = importlib.import_module("tensorflow")
        try:
            with tf.Graph().as_default():
                graph, inputs, feeds = tf.compat.v1.GraphDef(), {}, {}
                for index, (dtype, shape, array) in enumerate(job.operands):
                    graph.node.add(name=f"x{index}", op="Placeholder").attr["dtype"].type = dtype
                    is_small = array is not None and array.size <= EAGER_ELEMENTS  # shapes may depend on its elements
                    tensor = tf.constant(array, dtype) if is_small else tf.compat.v1.placeholder(dtype, shape)
                    inputs[f"x{index}:0"] = tensor
                    if array is not None and not is_small:
                        feeds[tensor] = array
                node = graph.node.add()
                node.ParseFromString(job.node)
                node.name = "op"
                node.input[:] = inputs
                graph.versions.producer = tf.version.GRAPH_DEF_VERSION
                [imported] = tf.import_graph_def(graph, inputs, [node.name])
                yield tf, feeds, imported.outputs
        except (tf.errors.OpError, ValueError, TypeError) as error:
            cause = str(getattr(error, "message", error)).partition("\n\t [[")[0].strip().rpartition("\n")[2]
            raise Unsupported(f"TensorFlow fails on its operands: {cause[:_MAX_CAUSE_LENGTH]}") from None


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
