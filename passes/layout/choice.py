"""Which ops should work in a permuted layout."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from ...converter.ir import YIELD, Module, Op, Value, tfl
from ...converter.ops.reduce import REDUCTIONS
from ..optimize.matching import RESHAPES, as_constant_shape
from ..optimize.transposes import moves_no_data, reduces_alike, undo_transpose
from .min_cut import Network
from .permuting import layout_operands

Order: TypeAlias = tuple[int, ...]

_PERMUTED, _AS_IS = "permuted", "as it is"
_NOMINAL_SIZE = 16  # for a dimension that is unknown
_COST_OF_AN_OP = 64  # in elements moved
_LOOP_WEIGHT = 8  # a nominal number of iterations


def inverse(order: Sequence[int]) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def choose_permuted(module: Module, order: Order, turns_io: bool) -> list[Op]:
    """The fewest ops to permute by `order` for the least cost in transposes, in program order."""
    ops = module.walk()
    choice = _Choice(order, turns_io)
    seeds = [
        value
        for op in ops
        if op.definition is tfl.transpose
        for value, wanted in ((op.data, order), (op.result, inverse(order)))
        if op.operands[1].ints() == wanted
    ]
    permuted = choice.explore(seeds).source_side(_PERMUTED, _AS_IS)
    return [op for op in ops if op in permuted]


class _Choice:
    def __init__(self, order: Order, turns_io: bool) -> None:
        self._order = order
        self._turns_io = turns_io
        self._operands: dict[Op, Sequence[int] | None] = {}

    def explore(self, seeds: list[Value]) -> Network:
        """Spread from the transposes over the ops that could move. The rest of the graph cannot matter."""
        network = Network()
        pending, seen = list(seeds), set(seeds)
        while pending:
            value = pending.pop()
            parties = [self._producer(value), *(self._consumer(user, index) for user, index in value.uses)]
            parties = [party for party in dict.fromkeys(parties) if party is not None]
            network.charge_if_parted(parties, self._cost(value))
            for op in parties:
                if isinstance(op, Op) and op not in seen:
                    seen.add(op)  # pyright: ignore[reportArgumentType]
                    touched = [*op.results, *(op.operands[index] for index in self._movable(op) or ())]
                    fresh = [other for other in dict.fromkeys(touched) if other not in seen and other.constant is None]
                    seen.update(fresh)
                    pending += fresh
        return network

    def _movable(self, op: Op) -> Sequence[int] | None:
        if op not in self._operands:
            self._operands[op] = layout_operands(op, self._order)
        return self._operands[op]

    def _producer(self, value: Value) -> object:
        """Who decides the layout in which `value` is made; None if either is free."""
        op = value.op
        if op is None:
            return None if self._turns_io and value.block and value.block.parent is None else _AS_IS
        if source := undo_transpose(value):
            return _PERMUTED if source[1] == inverse(self._order) else None  # transposes merge
        return op if self._movable(op) is not None else self._either_if_reshape(op, value)

    def _consumer(self, op: Op, index: int) -> object:
        """Who decides the layout in which `op` reads this operand; None if it takes either."""
        if op.definition is tfl.transpose and index == 0 and (order := op.operands[1].ints()):
            return _PERMUTED if order == self._order else None
        if index in (self._movable(op) or ()):
            return op
        if op.definition is YIELD:
            return None if self._turns_io and op.block and op.block.parent is None else _AS_IS
        if op.definition is tfl.shape or (op.definition in REDUCTIONS and reduces_alike(op, inverse(self._order))):
            return None
        return self._either_if_reshape(op, op.operands[index]) if index == 0 else _AS_IS

    def _either_if_reshape(self, op: Op, value: Value) -> object:
        return None if op.definition in RESHAPES and self._is_a_reshape(value) else _AS_IS

    def _is_a_reshape(self, value: Value) -> bool:
        return moves_no_data(value, self._order) and as_constant_shape(value.shape) is not None

    def _cost(self, value: Value) -> int:
        size = math.prod(dim if isinstance(dim, int) else _NOMINAL_SIZE for dim in value.shape[1:])
        batch = value.shape[0] if isinstance(value.shape[0], int) else 1
        cost = _COST_OF_AN_OP + (0 if self._is_a_reshape(value) else size * batch)
        return cost * _LOOP_WEIGHT if value.home and value.home.parent else cost
