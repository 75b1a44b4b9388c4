"""Choosing layouts over the whole graph.

Many ops can work on transposed operands just as well. For one permutation, each such op either stays as it is or
works in the permuted layout, and a tensor costs one transpose if it is wanted in both. The cheapest choice for all
ops at once is a minimum cut. The ops that move are wrapped in transposes, and those cancel with their neighbours.
"""

from __future__ import annotations

from collections import Counter

from ...converter.ir import Builder, Function, Module, rewrite, tfl
from ..optimize import shapes, transposes
from ..registry import Option, register
from .choice import Order, choose_permuted, inverse
from .permuting import permute_ops

_MAX_PERMUTATIONS = 12


@register(
    "optimize-layout",
    channels_last_io=Option(False, "also turn channels-first inputs and outputs; --channels-last-io sets it"),
)
def optimize_layout(module: Module, channels_last_io: bool) -> None:
    """Move transposes through elementwise ops, pads, joins, slices and reductions until they cancel."""
    if not _candidates(module):
        return
    _cancel(module)
    for order in _candidates(module):
        turns_io = channels_last_io and order == (0, *range(2, len(order)), 1)
        chosen = choose_permuted(module, order, turns_io)
        if chosen:
            permute_ops(chosen, order)
            _cancel(module)
        if turns_io:
            for function in module.entry_points:
                _turn_interface(function, order)
            _cancel(module)


def _cancel(module: Module) -> None:
    rewrite(module, [*transposes.RULES, *shapes.RULES])


def _candidates(module: Module) -> list[Order]:
    """The permutations that the module's transposes apply or undo, the commonest first."""
    orders = [order for op in module.walk() if op.definition is tfl.transpose and (order := op.operands[1].ints())]
    counts = Counter(candidate for order in orders for candidate in (order, inverse(order)))
    return [order for order, _ in counts.most_common(_MAX_PERMUTATIONS)]


def _turn_interface(function: Function, order: Order) -> None:
    """Let callers give and take the channels-last tensors that the model would otherwise transpose."""
    body = function.body
    for argument in body.arguments:
        if any(user.definition is tfl.transpose and user.operands[1].ints() == order for user in argument.users):
            users = list(argument.uses)
            argument.type = argument.type._replace(shape=tuple(argument.shape[axis] for axis in order))
            as_declared = Builder(body, body.first, users[0][0].location).transpose(argument, inverse(order))
            for user, index in users:
                user.set_operand(index, as_declared)
    for index, result in enumerate(body.results):
        source = transposes.undo_transpose(result)
        if source is not None and source[1] == inverse(order):
            body.terminator.set_operand(index, source[0])
