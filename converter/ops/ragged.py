"""Ragged tensors, which TensorFlow passes around as their values and a vector for each way of parting them in rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import ShapeError, Unsupported
from ..ir import UNKNOWN, Builder, DType, Value, tf
from ..ir.types import INT32, INT64
from .common import known_dims, shape_of_rank
from .joining import concatenate
from .masks import true_positions
from .segments import count_ids
from .sizes import sizes_of, vector
from .slicing import subscript
from .terms import Term, elements, size_vector


class _Rows(NamedTuple):
    lengths: Term
    starts: Term
    ids: Term  # for each element, its row

    @classmethod
    def of_lengths(cls, lengths: Term, total: Term) -> _Rows:
        b, starts = lengths.b, lengths.apply("cumsum", lengths, 0, exclusive=True)
        begun = b.cumsum(count_ids(b, starts.value, (total + 1).size), 0)
        return cls(lengths, starts, Term(b, begun).take(total.indices()) - 1)

    @classmethod
    def of_ids(cls, ids: Term, count: Term) -> _Rows:
        lengths = Term(ids.b, count_ids(ids.b, ids.value, count.size))
        return cls(lengths, lengths.apply("cumsum", lengths, 0, exclusive=True), ids)

    @property
    def columns(self) -> Term:
        """For each element, its place in its row."""
        return self.ids.sizes[0].indices() - self.starts.take(self.ids)

    @property
    def longest(self) -> Term:
        return self.lengths.reduce("reduce_max", 0).at_least(0)


def _partitions(b: Builder, parts: Sequence[Value], kinds: Sequence[str]) -> list[_Rows]:
    """From the outermost."""
    terms, levels = [Term(b, part).to(INT32) for part in parts], []
    count = terms[0].reshape() if kinds[0] == "FIRST_DIM_SIZE" else None
    for term, kind in zip(terms, kinds, strict=True):
        if kind == "ROW_SPLITS":
            starts, ends, total = (Term(b, subscript(b, term.value, [at])) for at in (slice(-1), slice(1, None), -1))
            levels.append(_Rows.of_lengths(ends - starts, total))
        elif kind == "VALUE_ROWIDS" and count is not None:
            levels.append(_Rows.of_ids(term, count))
        elif term is not terms[0] or count is None or len(terms) == 1:
            raise Unsupported("its rows must be given as splits or as row ids")
        count = levels[-1].ids.sizes[0] if levels else count
    return levels


def _wanted_sizes(b: Builder, shape: Value, natural: Sequence[Term]) -> list[Term]:
    """A scalar, or a negative size, asks for as much as the rows need."""
    if shape.rank == 0:
        return list(natural)
    dims = known_dims(shape, "shape", len(natural))
    return [
        needed if dim == -1 else (size < 0).choose(needed, size) if dim is UNKNOWN else size
        for dim, size, needed in zip(dims, elements(b, shape, len(dims)), natural, strict=True)
    ]


@tf.lowering("RaggedTensorToTensor")
def _to_tensor(
    b: Builder, shape: Value, values: Value, default: Value, *parts: Value, row_partition_types: Sequence[str]
) -> Value:
    """Each place of the result takes an element, or else the default, which is put behind them."""
    if not parts or len(parts) != len(row_partition_types) or not values.rank:
        raise ShapeError("its partitions do not fit their types or its values")
    levels, (count, *inner) = _partitions(b, parts, row_partition_types), Term(b, values).sizes
    row_count = levels[0].lengths.sizes[0]
    sizes = _wanted_sizes(b, shape, [row_count, *[rows.longest for rows in levels], *inner])
    if any(
        a.value.dims() != c.value.dims() for a, c in zip(sizes[len(levels) + 1 :], inner, strict=True) if a is not c
    ):
        raise Unsupported("it must keep the sizes of the axes that are not ragged")
    picks = sizes[0].indices().at_most(row_count)
    for rows, width in zip(levels, sizes[1:], strict=False):
        starts, lengths = (x.apply("pad", x, [[0, 1]]).take(picks) for x in (rows.starts, rows.lengths))
        last, columns = picks.value.rank, width.indices()
        picks = (columns < lengths.with_axes(last)).choose(starts.with_axes(last) + columns, rows.ids.sizes[0])
    filler = b.broadcast_to(default, size_vector(b, [1, *inner]))
    return b.gather(concatenate(b, [values, filler], 0), picks.at_most(count).value, axis=0)


@tf.lowering("RaggedRange")
def _range(b: Builder, starts: Value, limits: Value, deltas: Value, *, Tsplits: DType) -> list[Value]:
    if not starts.dtype.is_integer:
        raise Unsupported("its bounds must be integers")
    start, limit, delta = (Term(b, x).reshape(-1) for x in (starts, limits, deltas))
    lengths = (-((start - limit) // delta)).at_least(0).to(INT32)
    rows = _Rows.of_lengths(lengths, lengths.reduce("sum", 0))
    start, delta = (x.apply("broadcast_to", x, vector(b, sizes_of(b, lengths.value))) for x in (start, delta))
    values = start.take(rows.ids) + rows.columns.to(starts.dtype) * delta.take(rows.ids)
    return [b.cast(b.pad(b.cumsum(lengths.value, 0), [[1, 0]]), dtype=Tsplits), values.value]


@tf.lowering("CTCGreedyDecoder")
def _decode_greedily(
    b: Builder, logits: Value, lengths: Value, *, merge_repeated: bool, blank_index: int
) -> list[Value]:
    """The likeliest class of each step, less blanks and repeats, as a sparse tensor; then the cost of that path."""
    shape_of_rank(logits, 3)
    scores = Term(b, b.transpose(logits, [1, 0, 2]))
    batch, steps, classes = scores.sizes
    best = scores.apply("arg_max", scores, 2, dtype=INT32)
    is_real = steps.indices() < Term(b, lengths).with_axes(1)
    is_kept = is_real & best.apply("not_equal", best, classes + blank_index if blank_index < 0 else blank_index)
    if merge_repeated:
        before = best.apply("padv2", best, [[0, 0], [1, 0]], -1).take(steps.indices(), axis=1)
        is_kept = is_kept & best.apply("not_equal", best, before)
    kept = Term(b, true_positions(b, is_kept.reshape(-1).value)).to(INT32)
    rows = _Rows.of_ids(kept // steps, batch)
    indices, shape = b.pack(rows.ids.value, rows.columns.value, axis=1), size_vector(b, [batch, rows.longest])
    cost = -is_real.choose(scores.reduce("reduce_max", 2), 0).reduce("sum", 1, keep_dims=True)
    return [*(b.cast(x, dtype=INT64) for x in (indices, best.reshape(-1).take(kept).value, shape)), cost.value]
