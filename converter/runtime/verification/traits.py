"""What a converted graph says about the inputs that suit it and the accuracy to expect of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from ...ir import YIELD, Effect, Function, Module, Op, Value
from ...ir.effects import effects_of
from ...ir.types import BFLOAT16, FLOAT16, STRING

Precision = Literal["float32", "float16", "quantized"]

_CHANGE_TYPE = ("cast", "quantize", "dequantize")
_JOIN = ("concatenation", "pack")
_NEED_POSITIVE = ("log", "sqrt", "rsqrt", "pow")
_MAX_WORDS = 1000


class InputTraits(NamedTuple):
    bound: int | None = None  # its elements are indices below this
    is_positive: bool = False
    range: tuple[float, float] | None = None  # all that its quantization can hold
    channels: int | None = None  # the last size that the first weights take
    words: tuple[bytes, ...] = ()  # that the model's tables know


class OutputTraits(NamedTuple):
    is_random: bool = False
    step: float = 0  # of its quantization


def precision_of(module: Module) -> Precision:
    values = [value for op in module.walk() for value in (*op.operands, *op.results)]
    if any(value.type.quantization for value in values):
        return "quantized"
    return "float16" if any(value.dtype in (FLOAT16, BFLOAT16) for value in values) else "float32"


def input_traits(module: Module, argument: Value) -> InputTraits:
    def keeps_elements(op: Op) -> bool:
        return op.definition.moves_data or op.definition.short_name in (*_CHANGE_TYPE, *_JOIN)

    def keeps_indices(op: Op) -> bool:
        return keeps_elements(op) or (op.definition.elementwise and op.result.dtype.is_integer)

    uses = list(_uses(argument, keeps_elements))
    bounds = [bound for op, index in _uses(argument, keeps_indices) if (bound := _bound(op, index))]
    quantized = [x for x in (argument, *(op.operands[index] for op, index in uses)) if x.type.quantization]
    weights = [
        op.operands[roles.weights]
        for op, index in argument.uses
        if (roles := op.definition.weights) and index == roles.input
    ]
    channels = (weights[0].type.static_shape or (None,))[-1] if weights else None
    return InputTraits(
        min(bounds, default=None),
        any(op.definition.short_name in _NEED_POSITIVE and index == 0 for op, index in uses),
        _range(quantized[0]) if quantized else None,
        channels,
        _words(module) if argument.dtype is STRING else (),
    )


def output_traits(function: Function) -> list[OutputTraits]:
    random = _random_values(function)
    return [OutputTraits(value in random, _step(value)) for value in function.body.results]


def _uses(start: Value, passes_on: Callable[[Op], bool]) -> Iterator[tuple[Op, int]]:
    """The uses of a value and of what the ops that pass it on make of it, in loops too."""
    seen, pending = {start}, [start]
    while pending:
        for op, index in pending.pop().uses:
            yield op, index
            following = [region.arguments[index] for region in op.regions if index < len(region.arguments)]
            if passes_on(op) and (index == op.definition.data_index or not op.definition.moves_data):
                following += op.results
            pending += [value for value in following if value not in seen]
            seen.update(following)


def _bound(op: Op, index: int) -> int | None:
    """How many things there are for the operand to choose from, if it holds indices."""
    shapes = [operand.type.shape or () for operand in op.operands]
    match op.definition.short_name, index:
        case "gather", 1:
            sizes = shapes[0][op.attrs["axis"] :][:1]
        case "gather_nd", 1:
            sizes = shapes[0][: depth if isinstance(depth := (*shapes[1][-1:], 1)[0], int) else 1]
        case "embedding_lookup", 0:
            sizes = shapes[1][:1]
        case "one_hot", 0:
            sizes = op.operands[1].ints() or ()
        case "scatter_nd", 0:
            sizes = (op.operands[2].ints() or ())[: depth if isinstance(depth := (*shapes[0][-1:], 1)[0], int) else 1]
        case name, 1 if name.startswith("unsorted_segment"):
            sizes = op.operands[2].ints() or ()
        case _:
            return None
    return min((size for size in sizes if isinstance(size, int)), default=None)


def _range(value: Value) -> tuple[float, float]:
    quantization, limits = value.type.quantization, np.iinfo(value.dtype.numpy)
    assert quantization is not None
    scale, zero_point = float(quantization.scales[0]), int(quantization.zero_points[0])
    return scale * (limits.min - zero_point), scale * (limits.max - zero_point)


def _words(module: Module) -> tuple[bytes, ...]:
    texts = [x for op in module.walk() for x in op.operands if x.constant is not None and x.dtype is STRING]
    return tuple(word for x in texts if x.constant for word in x.constant.load().flat[:_MAX_WORDS])


def _random_values(function: Function) -> set[Value]:
    """Those that depend on a random op, if only through a variable."""
    random: set[Value] = set()
    ops = [op for op in function.body.ops() if op.definition is not YIELD]
    if any(Effect.RANDOM in effects_of(op) for op in ops):
        for is_state_random in (False, True):
            for op in ops:
                effects = effects_of(op)
                read = [*op.operands, *(value for region in op.regions for value in region.captures())]
                if (
                    Effect.RANDOM in effects
                    or not random.isdisjoint(read)
                    or (is_state_random and Effect.READ in effects)
                ):
                    random.update(op.results)
            if not any(Effect.WRITE in effects_of(op) and not random.isdisjoint(op.operands) for op in ops):
                break
    return random


def _step(value: Value) -> float:
    while value.type.quantization is None and value.op is not None:
        if not (value.op.definition.moves_data or value.op.definition.short_name == "dequantize"):
            break
        value = value.op.data
    return float(value.type.quantization.scales.max()) if value.type.quantization else 0
