"""Non-maximum suppression."""

from __future__ import annotations

import math

from ..ir import UNKNOWN, Builder, DType, Kernel, Op, Shape, Value, tf, tfl
from ..ir.dims import unify
from ..ir.types import FLOAT32, INT32
from .common import known_dims, shape_of_rank
from .control import build_loop
from .joining import SPLIT
from .kernels import FLOAT
from .quantization import TINY
from .sorting import TOPK_V2
from .terms import Term, size_vector

_FAR_AWAY = 1e15


def _selection_shapes(boxes: Value, scores: Value, limit: Value, *_: Value) -> list[Shape]:
    unify(shape_of_rank(boxes, 2)[0], shape_of_rank(scores, 1)[0])
    unify(boxes.shape[1], 4)
    return [known_dims(limit, "output size", 1), ()]


NON_MAX_SUPPRESSION_V4 = tfl.define(
    "non_max_suppression_v4",
    "boxes, scores, limit: int32, iou_threshold, score_threshold -> int32",  # gives padded indices, and their count
    shape=_selection_shapes,
    kernel=Kernel("NON_MAX_SUPPRESSION_V4", FLOAT, searches=True),
)


def _corners(boxes: Term) -> tuple[Term, Term]:
    """The lower and the upper corners of boxes, whichever two opposite ones they name."""
    first, second = (
        Term(boxes.b, half) for half in boxes.b.create(SPLIT, boxes.value.rank - 1, boxes.value, num_splits=2)
    )
    return first.at_most(second), first.at_least(second)


def _area(low: Term, high: Term) -> Term:
    return (high - low).at_least(0).reduce("reduce_prod", low.value.rank - 1, keep_dims=True)


def _for_kernel(boxes: Term, iou_threshold: Term) -> tuple[Term, Term]:
    """Boxes, [..., count, 4], and a threshold, with which the kernel suppresses what TensorFlow would.

    TensorFlow suppresses above the threshold, and the kernel at it too. The kernel also keeps selecting a box until
    it suppresses itself, so boxes that nothing can suppress are swapped for ones that overlap only themselves.
    """
    places = boxes.sizes[-2].indices().real().with_axes(1)
    loners = places * [1.0, 0.0, 1.0, 0.0] + [0.0, _FAR_AWAY, 1.0, 2 * _FAR_AWAY]
    can_overlap = (_area(*_corners(boxes)) > 0) & (iou_threshold < 1)
    just_above = (iou_threshold + iou_threshold * 7e-8).clip(TINY, 1)  # between a half and one and a half ulps more
    return can_overlap.choose(boxes, loners), just_above


def _select(boxes: Term, scores: Term, limit: Term, iou_threshold: Term, score_threshold: object) -> list[Term]:
    b, operands = boxes.b, (boxes.value, scores.value, limit.value, iou_threshold.value, score_threshold)
    return [Term(b, result) for result in b.create(NON_MAX_SUPPRESSION_V4, *operands)]


def _top(scores: Term, count: Term) -> list[Term]:
    return [Term(scores.b, result) for result in scores.b.create(TOPK_V2, scores.value, count.value)]


def _first(x: Term, count: Term) -> Term:
    """LiteRT's Python interface refuses to return an empty SLICE, so this gathers."""
    return x.take(count.indices())


def _padded(x: Term, length: Term, axis: int = 0) -> Term:
    ends: list[Term | int] = [0] * (2 * x.value.rank)
    ends[2 * axis + 1] = length - x.sizes[axis]
    return x.apply("pad", x, x.b.reshape(size_vector(x.b, ends), [-1, 2]))


def _suppress(boxes: Term, scores: Term, limit: Term, iou_threshold: Term, score_threshold: Term) -> Term:
    """The indices of the boxes that are kept. The kernel takes equal scores in any order, so it is given ranks."""
    count = scores.sizes[0]
    ordered, order = _top(scores, count)
    ranks = (ordered > score_threshold).choose((count - count.indices()).real(), 0)
    boxes, iou_threshold = _for_kernel(boxes.take(order), iou_threshold)
    picks, found = _select(boxes, ranks, limit.at_most(count), iou_threshold, 0)
    return order.take(_first(picks, found))


def _with_row(table: Term, index: Term, row: Term) -> Term:
    starts = size_vector(table.b, [index, *[0] * row.value.rank])
    return table.apply("dynamic_update_slice", table, row.with_axes(0), starts)


def _zeros(dtype: DType, *sizes: Term) -> Term:
    b = sizes[0].b
    return Term(b, b.fill(size_vector(b, sizes), b.constant(0, dtype)))


def _suppress_softly(
    boxes: Term, scores: Term, limit: Term, iou_threshold: Term, score_threshold: Term, sigma: Term
) -> tuple[Term, Term]:
    """The indices and the decayed scores. The kernel's soft mode also suppresses outright, so this is a loop."""
    b, limit, count = boxes.b, limit.at_most(scores.sizes[0]), scores.sizes[0] + 1
    # The body's kernels refuse empty tensors, even if it never runs. So there is one more box, which cannot win.
    boxes, scores = _padded(boxes, count), scores.apply("padv2", scores, [[0, 1]], -math.inf)
    places, (low, high) = count.indices(), _corners(boxes)
    areas, decay = _area(low, high), (sigma > 0).choose(-0.5 / sigma, 0)
    cutoff = (sigma > 0).choose(2, iou_threshold)

    def goes_on(inner: Builder, found: Term, current: Term, *_: Term) -> Term:
        return (found < limit) & (current.at_most(scores).reduce("reduce_max", 0) > score_threshold)

    def step(inner: Builder, found: Term, current: Term, picks: Term, kept: Term) -> list[Term]:
        # Decay raises a negative score, but TensorFlow still takes it in its first place.
        best = current.apply("arg_max", current.at_most(scores), 0, dtype=INT32)
        best_low, best_high, best_area = (Term(inner, table.value).take(best) for table in (low, high, areas))
        shared = _area(best_low.at_least(low), best_high.at_most(high))
        iou = (shared > 0).choose(shared / (best_area + areas - shared), 0).reshape(count)
        is_left = (iou <= cutoff) & (current > score_threshold) & best.apply("not_equal", best, places)
        decayed = is_left.choose(current * (iou * decay * iou).exp(), -math.inf)
        return [found + 1, decayed, _with_row(picks, found, best), _with_row(kept, found, current.take(best))]

    initial = [Term(b, 0), scores, _zeros(INT32, limit + 1), _zeros(FLOAT32, limit + 1)]
    found, _, picks, kept = build_loop(b, initial, goes_on, step)
    return _first(picks, found), _first(kept, found)


def _suppression_shapes(boxes: Value, scores: Value, limit: Value, *_: Value, op: Op) -> list[Shape]:
    length = known_dims(limit, "output size", 1) if op.attrs.get("pad_to_max_output_size") else (UNKNOWN,)
    return [length] if len(op.results) == 1 else [*[length] * (len(op.results) - 1), ()]


@tf.lowering(
    "NonMaxSuppression", *[f"NonMaxSuppressionV{version}" for version in range(2, 6)], shape=_suppression_shapes
)
def _non_max_suppression(b: Builder, *operands: Value, pad_to_max_output_size: bool = False, op: Op) -> list[Value]:
    """Each version adds an operand: the two thresholds, and then the width of soft suppression."""
    _selection_shapes(*operands)
    boxes, scores, limit = Term(b, operands[0]).real(), Term(b, operands[1]).real(), Term(b, operands[2])
    given = [Term(b, operand).real() for operand in operands[3:]]
    defaults = [Term(b, float(number)) for number in (op.attrs.get("iou_threshold", 0), -math.inf, 0)]
    iou_threshold, score_threshold, sigma = *given, *defaults[len(given) :]
    known_sigma = sigma.value.array()
    if known_sigma is not None and known_sigma.item() <= 0:
        picks = _suppress(boxes, scores, limit, iou_threshold, score_threshold)
        kept = scores.take(picks)
    else:
        picks, kept = _suppress_softly(boxes, scores, limit, iou_threshold, score_threshold, sigma)
    lists = [picks, kept.to(operands[1].dtype)][: max(len(op.results) - 1, 1)]
    if pad_to_max_output_size:
        lists = [_padded(items, limit).reshape(limit) for items in lists]
    return [term.value for term in (*lists, picks.sizes[0])][: len(op.results)]


@tf.lowering("CombinedNonMaxSuppression")
def _combined_non_max_suppression(
    b: Builder, all_boxes: Value, all_scores: Value, class_limit: Value, total_limit: Value, iou_threshold: Value,
    score_threshold: Value, *, pad_per_class: bool, clip_boxes: bool,
) -> list[Value]:  # fmt: skip
    """A loop suppresses within each class of each image, and the best of what is left are kept."""
    unify(shape_of_rank(all_boxes, 4)[1], shape_of_rank(all_scores, 3)[1])
    batch, count, classes = Term(b, all_scores).sizes
    variants = Term(b, all_boxes).sizes[2]  # of each box: one, or one for each class
    rows, width = batch * classes, Term(b, class_limit).at_most(count)
    scores = Term(b, b.transpose(all_scores, [0, 2, 1])).reshape(rows, count)
    boxes = Term(b, b.transpose(all_boxes, [0, 2, 1, 3])).reshape(batch * variants, count, 4)
    kernel_boxes, threshold = _for_kernel(boxes, Term(b, iou_threshold))

    def step(inner: Builder, row: Term, picks: Term, counts: Term) -> list[Term]:
        row_boxes = Term(inner, kernel_boxes.value).take(row * variants // classes)
        chosen, found = _select(row_boxes, Term(inner, scores.value).take(row), width, threshold, score_threshold)
        return [row + 1, _with_row(picks, row, chosen), _with_row(counts, row, found)]

    initial = [Term(b, 0), _zeros(INT32, rows, width), _zeros(INT32, rows)]
    _, picks, counts = build_loop(b, initial, lambda _, row, *__: row < rows, step)

    length = Term(b, total_limit)
    length = length.at_most(Term(b, class_limit) * classes) if pad_per_class else length
    candidates = (width.indices() < counts.with_axes(1)).choose(scores.take(picks, 1, 1), -math.inf)
    best, slots = _top(candidates.reshape(batch, classes * width), length.at_most(classes * width))
    found = counts.reshape(batch, classes).reduce("sum", 1).at_most(length)
    is_found = slots.sizes[1].indices() < found.with_axes(1)
    labels = slots // width.at_least(1)
    sources = labels.at_most(variants - 1) * count + picks.reshape(batch, classes * width).take(slots, 1, 1)
    corners = boxes.reshape(batch, variants * count, 4).take(sources, 1, 1)
    corners = is_found.with_axes(2).choose(corners.clip(0, 1) if clip_boxes else corners, 0)
    lists = [corners, is_found.choose(best, 0), is_found.choose(labels.real(), 0)]
    return [*[_padded(items, length, 1).value for items in lists], found.value]
