"""The Object Detection API exports its post-processing as a function that returns zeros and names the real op."""

from __future__ import annotations

from collections.abc import Sequence

from ....schemas.tensorflow import Proto, message_class
from ...errors import Unsupported
from ...ir import Block, Op, TensorType, tf
from ...ir.types import FLOAT32
from ...ops.foreign import DETECTION
from .attributes import read_attribute


def detection_body(function: Proto, argument_types: Sequence[TensorType]) -> Block | None:
    """What the function stands for, if it is such a stand-in."""
    if "_implements" not in function.attr:
        return None
    note = function.attr["_implements"]
    implemented = note.func
    if DETECTION.encode() in note.s:
        from google.protobuf import text_format

        try:
            implemented = text_format.Parse(note.s, message_class("tensorflow.NameAttrList")())
        except (text_format.ParseError, ValueError):
            raise Unsupported(f"its options for {DETECTION} cannot be parsed") from None
    if implemented.name != DETECTION:
        return None
    attrs = {name: read_attribute(name, implemented.attr[name]) for name in sorted(implemented.attr)}
    body = Block(argument_types)
    op = body.insert(Op(tf.records[DETECTION], body.arguments, [TensorType(FLOAT32)] * 4, attrs, DETECTION))
    body.finish(op.results)
    return body
