"""What a converted graph says about the inputs that suit it and the accuracy to expect of it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...formats.kernels import options_of
from ...ir import YIELD, Effect, Function, Module, Op, Value
from ...ir.effects import effects_of
from ...ir.types import BFLOAT16, FLOAT16, INT4, STRING
from ...ops.carried import usual_record
from .interfaces import Interface
from .results import Precision

_CHANGE_TYPE = ("cast", "quantize", "dequantize")
_JOIN = ("concatenation", "pack")
_NEED_POSITIVE = ("log", "sqrt", "rsqrt", "pow")
_STEPS_OF_4_BITS = 16
_MAX_WORDS = 1000


class InputTraits(NamedTuple):
    bound: int | None = None  # its elements are indices below this
    is_positive: bool = False
    range: tuple[float, float] | None = None  # all that its quantization can hold
    channels: int | None = None  # the last size that the first weights take
    words: tuple[bytes, ...] = ()  # that the model's tables know
    usual: int | None = None  # the one value that makes sense


class OutputTraits(NamedTuple):
    is_random: bool = False
    step: float = 0  # of its quantization
    has_fixed_shape: bool = False


class Traits(NamedTuple):
    inputs: dict[str, InputTraits]
    outputs: dict[str, OutputTraits]


def precision_of(module: Module) -> Precision:
    values = [value for op in module.walk() for value in (*op.operands, *op.results)]
    if any(value.type.quantization for value in values):
        return "quantized"
    return "float16" if any(value.dtype in (FLOAT16, BFLOAT16) for value in values) else "float32"


def rounding_steps(module: Module) -> float:
    """How many ops work on quantized numbers. One with 4-bit weights counts for many."""
    types = [[x.type for x in op.operands if x.type.quantization] for op in module.walk()]
    return sum(_STEPS_OF_4_BITS if any(type.dtype is INT4 for type in each) else 1 for each in types if each)


def traits_of(module: Module, key: str, interface: Interface) -> Traits:
    """Of a signature, by the names that LiteRT has for it."""
    functions = module.entry_points
    function = next((each for each in functions if each.signature and each.signature.key == key), functions[0])
    signature, random = function.signature, _random_values(function)
    assert signature is not None
    inputs = {name: _input_traits(module, x) for name, x in zip(signature.inputs, function.body.arguments, strict=True)}
    outputs = {
        name: OutputTraits(x in random, _step(x), x.type.static_shape is not None)
        for name, x in zip(signature.outputs, function.body.results, strict=True)
    }
    return Traits(
        {name: inputs.get(name, InputTraits()) for name in interface.inputs},
        {
            name: outputs.get(name, OutputTraits())
            for name in sorted(interface.outputs, key=[*outputs, *interface.outputs].index)
        },
    )


def _input_traits(module: Module, argument: Value) -> InputTraits:
    def keeps_elements(op: Op) -> bool:
        return usual_record(op).moves_data or usual_record(op).short_name in (*_CHANGE_TYPE, *_JOIN)

    def keeps_indices(op: Op) -> bool:
        return keeps_elements(op) or (usual_record(op).elementwise and op.result.dtype.is_integer)

    uses = list(_uses(argument, keeps_elements))
    bounds = [bound for op, index in _uses(argument, keeps_indices) if (bound := _bound(op, index))]
    quantized = [x for x in (argument, *(op.operands[index] for op, index in uses)) if x.type.quantization]
    weights = [
        op.operands[roles.weights]
        for op, index in argument.uses
        if (roles := usual_record(op).weights) and index == roles.input
    ]
    channels = (weights[0].type.static_shape or (None,))[-1] if weights else None
    return InputTraits(
        min(bounds, default=None),
        any(usual_record(op).short_name in _NEED_POSITIVE and index == 0 for op, index in uses),
        _range(quantized[0]) if quantized else None,
        channels,
        _words(module) if argument.dtype is STRING else (),
    )


def _uses(start: Value, passes_on: Callable[[Op], bool]) -> Iterator[tuple[Op, int]]:
    """The uses of a value and of what the ops that pass it on make of it, in loops too."""
    seen, pending = {start}, [start]
    while pending:
        for op, index in pending.pop().uses:
            yield op, index
            following = [region.arguments[index] for region in op.regions if index < len(region.arguments)]
            if passes_on(op) and (index == usual_record(op).data_index or not usual_record(op).moves_data):
                following += op.results
            pending += [value for value in following if value not in seen]
            seen.update(following)


def _bound(op: Op, index: int) -> int | None:
    """How many things there are for the operand to choose from, if it holds indices."""
    shapes = [operand.type.shape or () for operand in op.operands]
    match usual_record(op).short_name, index:
        case "gather", 1:
            sizes = shapes[0][options_of(op).get("axis", 0) :][:1]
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
    if any(map(_draws, ops)):
        for is_state_random in (False, True):
            for op in ops:
                effects = effects_of(op)
                read = [*op.operands, *(value for region in op.regions for value in region.captures())]
                if _draws(op) or not random.isdisjoint(read) or (is_state_random and Effect.READ in effects):
                    random.update(op.results)
            if not any(Effect.WRITE in effects_of(op) and not random.isdisjoint(op.operands) for op in ops):
                break
    return random


def _draws(op: Op) -> bool:
    return any("seed" in options_of(each) for each in (op, *(x for region in op.regions for x in region.walk())))


def _step(value: Value) -> float:
    while value.type.quantization is None and value.op is not None:
        if not (usual_record(value.op).moves_data or usual_record(value.op).short_name == "dequantize"):
            break
        value = value.op.operands[usual_record(value.op).data_index]
    return float(value.type.quantization.scales.max()) if value.type.quantization else 0
