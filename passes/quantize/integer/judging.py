"""The tensors by which a quantized model is judged.

Mostly these are its outputs. But the parts of a concatenated output may differ in scale, as boxes and scores do, so
each counts alone. And a choice, such as an index or the boxes that survive, jumps at the least noise: what follows from
it says nothing, so the numbers that it was made from count in its place.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ....converter.ir import VARIABLE, YIELD, Effect, Function, Module, Op, Value, tfl
from ....converter.ops.control import nest
from .sites import Use, is_real, real_uses


class Judged(NamedTuple):
    signature: str
    name: str
    use: Use
    output: Use | None = None  # of which it is a part


def find_judged(module: Module) -> list[Judged]:
    return [judged for function in module.entry_points for judged in _judged_in(function)]


def _judged_in(function: Function) -> Iterator[Judged]:
    assert function.signature is not None
    key, end, jumpy = function.signature.key, function.body.terminator, _jumpy(function)
    seen: set[Op] = set()
    for index, name in enumerate(function.signature.outputs):
        output = end.operands[index]
        if is_real(output) and output not in jumpy:
            parts = _parts(output)
            yield Judged(key, name, Use(end, index))
            yield from (
                Judged(key, f"{name}, part {number}", use, Use(end, index)) for number, use in enumerate(parts, 1)
            )
            continue
        pending = [output]
        while pending:
            op = pending.pop().op
            if op is None or op in seen or op.definition.measure:
                continue
            seen.add(op)
            pending += [x for x in _inputs(op) if x in jumpy or not is_real(x)]
            for use in real_uses(op):
                if use.value not in jumpy and use.value.constant is None:
                    yield Judged(key, f"{name}, before {op.location or op.name}", use)


def _parts(value: Value) -> list[Use]:
    while value.op and value.op.definition.moves_data and value.op.definition is not tfl.gather:
        value = value.op.data
    if value.op is None or value.op.definition not in (tfl.concatenation, tfl.pack) or len(value.op.operands) > 8:
        return []
    return [use for use in real_uses(value.op) if use.value.constant is None]


def _inputs(op: Op) -> list[Value]:
    return [*op.operands, *(value for region in op.regions for value in region.captures())]


def _jumpy(function: Function) -> set[Value]:
    """What depends on chance, or on integers that are computed from real data."""
    from_reals: set[Value] = set(filter(is_real, function.body.arguments))
    jumpy: set[Value] = set()
    for outer in function.body.ops():
        chooses = False
        for op in nest(outer):
            # A kernel that keeps a state has this effect too, and differs from a draw by taking data.
            chooses |= op.definition.effect is Effect.RANDOM and op.definition is not VARIABLE and not real_uses(op)
            if op.definition is YIELD or op.definition.measure:
                continue
            if op.definition.weights or not from_reals.isdisjoint(_inputs(op)):
                from_reals.update(x for x in op.results if not op.regions or is_real(x))
                from_reals.update(x for region in op.regions for x in region.arguments if is_real(x))
                chooses |= not op.regions and _is_choice(op)
        if chooses or not jumpy.isdisjoint(_inputs(outer)):
            jumpy.update(outer.results)
    return jumpy


def _is_choice(op: Op) -> bool:
    is_custom = op.definition.kernel is not None and op.definition.kernel.builtin == "CUSTOM"
    takes_reals = op.definition is tfl.where or any(map(is_real, op.operands))
    return is_custom or (takes_reals and any(_is_index(result) for result in op.results))


def _is_index(value: Value) -> bool:
    return value.dtype.is_integer and value.type.quantization is None
