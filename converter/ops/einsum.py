"""Einsum, as at most one BATCH_MATMUL with as few transposes around it as can be."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from ..errors import ShapeError
from ..ir import UNKNOWN, Builder, Dim, Value, tf
from ..ir.dims import unify
from .matrices import diagonal_matrix, main_diagonal
from .sizes import Size, insert_axes, reshape, size_of, size_product

_TERM = r"\w*(?:\.\.\.\w*)?"
_EQUATION = rf"{_TERM}(?:,{_TERM})?->{_TERM}"
_FIRST_HIDDEN_LABEL = 0xE000  # of the axes that an ellipsis stands for; no equation can spell these


class _Labelled(NamedTuple):
    """A tensor, with one character for each axis."""

    value: Value
    labels: str

    def arranged(self, b: Builder, labels: str) -> Value:
        return b.transpose(self.value, [self.labels.index(label) for label in labels])

    def sizes(self, b: Builder, labels: str) -> list[Size]:
        return [size_of(b, self.value, self.labels.index(label)) for label in labels]


class _Plan(NamedTuple):
    """The product of [batch, rows, inner] and [batch, inner, columns]. Each group lists its labels in order."""

    transposes: int
    is_swapped: bool
    adj_x: bool
    adj_y: bool
    batch: str
    rows: str
    inner: str
    columns: str


def _only(labels: Iterable[str], wanted: str) -> str:
    return "".join(label for label in labels if label in wanted)


def _without(labels: Iterable[str], unwanted: str) -> str:
    return "".join(label for label in labels if label not in unwanted)


def _parse(equation: str, operands: Sequence[Value]) -> tuple[list[_Labelled], str]:
    """Label every axis. Those under an ellipsis line up from the right, as they broadcast."""
    equation = equation.replace(" ", "")
    *terms, output = re.split(",|->", equation)
    if not re.fullmatch(_EQUATION, equation) or len(terms) != len(operands):
        raise ShapeError(f"{equation!r} is not an equation for {len(operands)} operands")
    counts = [x.rank - len(term.replace("...", "")) for x, term in zip(operands, terms, strict=True)]
    hidden = "".join(chr(_FIRST_HIDDEN_LABEL + index) for index in range(max(counts)))
    labelled = [
        _Labelled(x, term.replace("...", hidden[len(hidden) - count :]))
        for x, term, count in zip(operands, terms, counts, strict=True)
    ]
    output = output.replace("...", hidden)
    given = "".join(operand.labels for operand in labelled)
    if any(len(labels) != x.rank for x, labels in labelled) or _without(output, given) or _without(hidden, output):
        raise ShapeError(f"{equation!r} does not fit operands of ranks {[x.rank for x in operands]}")
    dims: dict[str, Dim] = {}
    for x, labels in labelled:
        dims |= {k: unify(dims.get(k, UNKNOWN), dim) for k, dim in zip(labels, x.shape, strict=True) if k not in hidden}
    return labelled, output


def _reduced(b: Builder, operand: _Labelled, needed: str) -> _Labelled:
    """Take the diagonal along each repeated label, and sum over each label that is not needed."""
    x, labels = operand
    while repeated := next((label for label in labels if labels.count(label) > 1), None):
        pair = [labels.index(repeated), labels.rindex(repeated)]
        others = [axis for axis in range(x.rank) if axis not in pair]
        x = main_diagonal(b, b.transpose(x, others + pair))
        labels = "".join(labels[axis] for axis in others) + repeated
    summed = [axis for axis, label in enumerate(labels) if label not in needed]
    return _Labelled(b.sum(x, summed, keep_dims=False), _only(labels, needed))


def _expanded(b: Builder, operand: _Labelled, output: str) -> Value:
    """Arrange the result. A label that the output repeats puts it on a diagonal."""
    x, labels = operand
    for label in dict.fromkeys(output):
        for _ in range(output.count(label) - 1):
            axis = labels.index(label)
            x = diagonal_matrix(b, b.transpose(x, [*range(axis), *range(axis + 1, x.rank), axis]))
            labels = labels.replace(label, "", 1) + 2 * label
    axes = {label: iter([axis for axis, other in enumerate(labels) if other == label]) for label in labels}
    return b.transpose(x, [next(axes[label]) for label in output])


@cache
def _best_plan(terms: tuple[str, str], output: str, constants: tuple[bool, bool]) -> _Plan:
    """Try each group in the order of each tensor that has it. Transposing a constant costs nothing."""
    plans = []
    for is_swapped in (False, True):
        left, right = terms[::-1] if is_swapped else terms
        is_left_free, is_right_free = constants[::-1] if is_swapped else constants
        shared = _only(left, right)
        for batch, rows, inner, columns in itertools.product(
            {_only(labels, _only(shared, output)) for labels in (left, right, output)},
            {_only(labels, _without(left, right)) for labels in (left, output)},
            {_only(labels, _without(shared, output)) for labels in (left, right)},
            {_only(labels, _without(right, left)) for labels in (right, output)},
        ):
            if is_left_free and not is_right_free and not batch:
                continue  # FULLY_CONNECTED wants its weights on the right
            is_dense = is_right_free and not batch
            adj_x = left == batch + inner + rows != batch + rows + inner and not is_dense
            adj_y = right == batch + columns + inner != batch + inner + columns
            transposes = (
                (not (is_left_free or adj_x or left == batch + rows + inner))
                + (not (is_right_free or adj_y or right == batch + inner + columns))
                + (output != batch + rows + columns)
            )
            plans.append(_Plan(transposes, is_swapped, adj_x, adj_y, batch, rows, inner, columns))
    return min(plans)


def _grouped(b: Builder, operand: _Labelled, leading: str, matrix: Sequence[str]) -> Value:
    """The operand with an axis for each leading label, and then one for each group of labels."""
    x = operand.arranged(b, leading + "".join(matrix))
    if all(len(group) == 1 for group in matrix):
        return x
    return reshape(b, x, [*operand.sizes(b, leading), *[size_product(b, operand.sizes(b, group)) for group in matrix]])


def _contract(b: Builder, x: _Labelled, y: _Labelled, output: str) -> _Labelled:
    plan = _best_plan((x.labels, y.labels), output, (x.value.constant is not None, y.value.constant is not None))
    _, is_swapped, adj_x, adj_y, batch, rows, inner, columns = plan
    x, y = (y, x) if is_swapped else (x, y)
    # Against weights, the rows need no merging: FULLY_CONNECTED takes any rank.
    leading, rows = (rows[:-1], rows[-1:]) if y.value.constant is not None and not batch else (batch, rows)
    left = _grouped(b, x, leading, (inner, rows) if adj_x else (rows, inner))
    right = _grouped(b, y, batch, (columns, inner) if adj_y else (inner, columns))
    product = b.batch_matmul(left, right, adj_x=adj_x, adj_y=adj_y)
    if len(rows) != 1 or len(columns) != 1:
        kept = [size_of(b, product, axis) for axis in range(len(leading))]  # which may have been broadcast
        product = reshape(b, product, [*kept, *x.sizes(b, rows), *y.sizes(b, columns)])
    return _Labelled(product, leading + rows + columns)


def _spread(b: Builder, operand: _Labelled, output: str) -> Value:
    """The operand, shaped to broadcast against the output."""
    x = operand.arranged(b, _only(output, operand.labels))
    trailing = itertools.dropwhile(lambda label: label not in operand.labels, output)
    return insert_axes(b, x, [axis for axis, label in enumerate(trailing) if label not in operand.labels])


@tf.lowering("Einsum", "XlaEinsum")
def einsum(b: Builder, *operands: Value, equation: str) -> Value:
    labelled, output = _parse(equation, operands)
    if len(labelled) == 1:
        return _expanded(b, _reduced(b, labelled[0], output), output)
    x, y = labelled
    x, y = _reduced(b, x, output + y.labels), _reduced(b, y, output + x.labels)
    distinct = "".join(dict.fromkeys(output))
    if _without(x.labels, output):
        return _expanded(b, _contract(b, x, y, distinct), output)
    return _expanded(b, _Labelled(b.mul(_spread(b, x, distinct), _spread(b, y, distinct)), distinct), output)
