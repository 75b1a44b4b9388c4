"""Ops that no builtins express: what we know of their shapes, and the detection op that LiteRT links."""

from __future__ import annotations

from collections.abc import Sequence

from ..errors import ShapeError, Unsupported
from ..ir import UNKNOWN, Builder, Effect, Kernel, Op, OpDef, Shape, Value, tf, tfl
from .common import shape_of_rank
from .kernels import FLOAT, on_micro

_KEEP_THE_SHAPE = frozenset(
    "DecodeBase64 EncodeBase64 RegexFullMatch RegexReplace StaticRegexFullMatch StaticRegexReplace "  # noqa: SIM905
    "StringLength StringLower StringStrip StringToHashBucket StringToHashBucketFast StringToHashBucketStrong "
    "StringToNumber StringUpper UnicodeScript UnicodeTranscode".split()
)
_SPLITS = ("StringSplit", "StringSplitV2")


def foreign_record(name: str, effect: Effect, hints: Sequence[Shape | None]) -> OpDef:
    """The record of a tf op that can only be carried. `hints` is what the model's file says of its results."""

    def shapes(*operands: Value) -> list[Shape | None]:
        if name in _KEEP_THE_SHAPE and operands[0].type.shape is not None:
            return [operands[0].shape]
        return [(UNKNOWN, 2), (UNKNOWN,), (2,)] if name in _SPLITS else list(hints)

    return OpDef("tf", name, shape=shapes, effect=effect)


DETECTION = "TFLite_Detection_PostProcess"
_REQUIRED_OPTIONS = (
    "max_detections", "max_classes_per_detection", "num_classes", "nms_score_threshold", "nms_iou_threshold",
    "y_scale", "x_scale", "h_scale", "w_scale",
)  # fmt: skip
_OPTIONS = (*_REQUIRED_OPTIONS, "detections_per_class", "use_regular_nms")


def _detection_shapes(boxes: Value, scores: Value, anchors: Value, *, op: Op) -> list[Shape]:
    """Boxes, classes, scores, and how many of them count."""
    batch, _, _ = shape_of_rank(boxes, 3)
    shape_of_rank(scores, 3)
    shape_of_rank(anchors, 2)
    if isinstance(batch, int) and batch != 1:
        raise ShapeError(f"it takes one image at a time, not {batch}")
    count = op.attrs["max_detections"] * op.attrs["max_classes_per_detection"]
    return [(1, count, 4), (1, count), (1, count), (1,)]


DETECTION_POSTPROCESS = tfl.define(
    "detection_postprocess",
    "boxes, scores, anchors",
    shape=_detection_shapes,
    kernel=Kernel("CUSTOM", FLOAT, fields=lambda op: op.attrs, custom_code=DETECTION),
)


@tf.lowering(DETECTION)
def _detect(b: Builder, *operands: Value, op: Op) -> Sequence[Value]:
    if missing := [name for name in _REQUIRED_OPTIONS if name not in op.attrs]:
        raise Unsupported(f"its attribute {missing[0]} is missing")
    if len(operands) != 3:
        raise Unsupported("it must take boxes, scores and anchors")
    return b.create(DETECTION_POSTPROCESS, *operands, **{name: op.attrs[name] for name in _OPTIONS if name in op.attrs})


on_micro(DETECTION_POSTPROCESS)
