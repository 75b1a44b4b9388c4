"""Tensors that turn out empty at run time, because a mask or a suppression of boxes found nothing."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from ...converter.ir import UNKNOWN, YIELD, Block, Builder, Dim, Op, TensorType, Value, tensor_type, tfl
from ...converter.ir.dims import is_nonnegative, symbols_in
from ...converter.ir.inference import infer
from ...converter.ir.types import INT32
from ...converter.ops.control import IF, WHILE
from ...converter.ops.sizes import Size, size_of, vector


class FoundSizes:
    """The sizes in a function that follow from how much a search of its data finds, or from the `other_causes`."""

    def __init__(self, body: Block, other_causes: Iterable[Op] = ()) -> None:
        self.ops = body.walk()
        self._symbols: set[Hashable] = set()
        searches = [op for op in self.ops if op.definition.kernel and op.definition.kernel.searches]
        if dependent := _dependents([result for op in (*searches, *other_causes) for result in op.results]):
            others = {operand for op in self.ops for operand in op.operands} - dependent
            self._symbols = symbols_of(dependent) - symbols_of(others)

    def __bool__(self) -> bool:
        return bool(self._symbols)

    def bear_on(self, op: Op) -> bool:
        return not self._symbols.isdisjoint(symbols_of((*op.operands, *op.results)))

    def may_be_zero(self, dim: Dim) -> bool:
        return not self._symbols.isdisjoint(symbols_in(dim)) and not is_nonnegative(dim - 1)

    def may_be_empty(self, value: Value) -> bool:
        return any(map(self.may_be_zero, value.type.shape or ()))


def symbols_of(values: Iterable[Value]) -> set[Hashable]:
    return {symbol for value in values for dim in value.type.shape or () for symbol in symbols_in(dim)}


def _dependents(pending: list[Value]) -> set[Value]:
    found: set[Value] = set()
    while pending:
        value = pending.pop()
        if value not in found:
            found.add(value)
            pending += [affected for op, index in value.uses for affected in _affected(op, index)]
    return found


def _affected(user: Op, index: int) -> list[Value]:
    """What an operand has a direct bearing on."""
    op = user.block.parent if user.definition is YIELD and user.block else user
    if op is None:
        return []
    if op.definition is not WHILE:
        return list(op.results) if op is user else [op.results[index]]
    is_condition = user.block is op.regions[0]
    rows = [op.results, *(region.arguments for region in op.regions)]
    return [value for row in rows for value in (row if is_condition else [row[index]])]


class _Padded(NamedTuple):
    """A tensor with one row of padding if it has no other, and how many rows are real."""

    value: Value
    rows: Size


def pad_what_may_be_empty(found: FoundSizes) -> None:
    """Give the kernels that fail on an empty axis one row of zeros, and cut it off their results.

    The row stays through a run of such ops and the arithmetic between them, so that a network pays for two copies.
    """
    padded: dict[Value, _Padded] = {}
    for op in found.ops:
        kernel = op.definition.kernel
        if kernel is None or op.stale:
            continue
        data = [op.data] if op.definition.weights else op.operands
        doubtful = {axis for axis in kernel.nonempty_axes for x in data if found.may_be_zero(x.shape[axis])}
        if doubtful == {0}:
            if op.data not in padded:
                b = Builder.in_front_of(op)
                padded[op.data] = _Padded(_pad(b, op.data, (0,)), size_of(b, op.data, 0))
            _run_on_padded_rows(op, padded)
        elif doubtful:
            _run_padded(op, data, kernel.nonempty_axes)
        elif op.definition.elementwise and _can_keep_padding(op, padded):
            _run_on_padded_rows(op, padded)


def _can_keep_padding(op: Op, padded: dict[Value, _Padded]) -> bool:
    """Whether each operand has the padding or is the same for all rows. Zeros must not become a divisor."""
    varying = [x for x in op.operands if x in padded or (x.rank == op.result.rank and x.shape[:1] not in ((), (1,)))]
    return (
        bool(varying)
        and all(x in padded and x.rank == op.result.rank and x.shape[0] == op.result.shape[0] for x in varying)
        and not (op.definition in (tfl.div, tfl.floor_div, tfl.floor_mod) and op.operands[1] in padded)
    )


def _run_on_padded_rows(op: Op, padded: dict[Value, _Padded]) -> None:
    rows = next(padded[x].rows for x in op.operands if x in padded)
    operands = [padded[x].value if x in padded else x for x in op.operands]
    padded[_run_and_cut(op, operands, [rows, *[-1] * (op.result.rank - 1)])] = _Padded(op.result, rows)


def _run_padded(op: Op, data: list[Value], axes: tuple[int, ...]) -> None:
    """Zeros along an axis that the result lacks add nothing to its sums."""
    b = Builder.in_front_of(op)
    sizes = {x.shape[axis]: size_of(b, x, axis) for x in data for axis in axes}
    kept = [sizes.get(dim, -1) for dim in op.result.shape]
    for axis in axes:
        if axis > 0 and op.result.shape[axis] not in sizes and not isinstance(op.data.shape[axis], int):
            kept[axis] = b.neg(b.minimum(sizes[op.data.shape[axis]], 1))  # all of its windows, or none
    _run_and_cut(op, [_pad(b, x, axes) if x in data else x for x in op.operands], kept)


def _pad(b: Builder, x: Value, axes: tuple[int, ...]) -> Value:
    amounts: list[Size] = [0] * (2 * x.rank)
    for axis in axes:
        if not isinstance(x.shape[axis], int):
            amounts[2 * axis + 1] = b.maximum(b.sub(1, size_of(b, x, axis)), 0)
    if not any(amounts):
        return x
    longer = b.pad(x, b.reshape(vector(b, amounts), [-1, 2]))
    longer.type = x.type._replace(shape=longer.shape)
    return longer


def _run_and_cut(op: Op, operands: list[Value], sizes: list[Size]) -> Value:
    """Returns what stands for the op's result from now on."""
    assert op.block is not None
    result, type, uses = op.result, op.result.type, list(op.result.uses)
    op.set_operands(operands)
    result.type = type._replace(shape=None)
    infer(op)
    b = Builder(op.block, op.next, op.location)
    cut = b.slice(result, [0] * result.rank, vector(b, sizes))
    cut.type = type
    for user, index in uses:
        user.set_operand(index, cut)
    return cut


def protect_what_may_be_empty(body: Block) -> None:
    """Add ops that change no value, and that any rewrite would therefore remove."""
    found = FoundSizes(body)
    for op in found.ops:
        if op.definition is IF:  # its condition may be all that keeps a branch from sizes that it cannot take
            doubtful = [region for region in op.regions if any(x.type.static_shape is None for x in region.captures())]
        elif op.definition is WHILE and found:
            step = op.regions[1]
            doubtful = [step] if any(map(found.may_be_empty, [*step.arguments, *step.captures()])) else []
        else:
            continue
        for region in doubtful:
            if region.first is not region.terminator:
                _defer_preparation(region, op.location)
    for index, value in enumerate(body.results):
        source = value.op
        if source and found.may_be_empty(value) and not (source.regions or source.definition.elementwise):
            body.terminator.set_operand(index, _copy(Builder(body, body.terminator, source.location), value))


def _defer_preparation(region: Block, location: str) -> None:
    """LiteRT checks the shapes in a branch or a loop's body even if it will not run, such as a row taken from none.

    It stops at the first op whose result has no size until it runs, and UNIQUE is always one.
    """
    b = Builder(region, region.first, location)
    types = [tensor_type(INT32, [UNKNOWN]), TensorType(INT32, (1,))]
    b.insert(Op(tfl.unique, [b.constant([0])], types, {}, location))


def _copy(b: Builder, value: Value) -> Value:
    """A tensor that its kernel shrinks to nothing keeps its buffer, and LiteRT's Python API then refuses to read it."""
    shape = b.insert(Op(tfl.shape, [value], [TensorType(INT32, (value.rank,))], {}, b.location)).result
    return b.insert(Op(tfl.reshape, [value, shape], [value.type], {}, b.location)).result
