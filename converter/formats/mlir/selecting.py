"""Choosing signatures, inputs and outputs in a model that was read from text."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ...errors import UsageError
from ...ir import Function, Module, ShapeAttr, Signature, Value, tensor_type
from ...ir.dims import spell
from ...ir.effects import is_dead
from ...ir.inference import infer_block


def select_in(
    module: Module, keys: Sequence[str], inputs: Mapping[str, ShapeAttr | None], outputs: Sequence[str]
) -> None:
    """An input or an output is a signature's key, or the location of an op in the signature's own function."""
    by_key = {function.signature.key: function for function in module.entry_points if function.signature}
    for key in keys:
        if key not in by_key:
            raise UsageError(f"the text has no signature {key!r}; choose among {_listed(by_key)}")
    for key, function in by_key.items():
        if keys and key not in keys:
            function.signature = None
    unclaimed = dict.fromkeys([*inputs, *outputs])
    for function in module.entry_points if unclaimed else ():
        for name in _cut(function, inputs, outputs):
            unclaimed.pop(name, None)
    for name in unclaimed:
        known = [name for each in by_key.values() if (x := each.signature) for name in (*x.inputs, *x.outputs)]
        raise UsageError(f"the text has no tensor {name!r}; give an op's location, or one of {_listed(known)}")
    if any(shape is not None for shape in inputs.values()):
        _forget_sizes(module)


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, dict.fromkeys(names)))


def _cut(function: Function, inputs: Mapping[str, ShapeAttr | None], outputs: Sequence[str]) -> list[str]:
    """Returns the names that the function has."""
    body, signature = function.body, function.signature
    assert signature is not None
    arguments = dict(zip(signature.inputs, body.arguments, strict=True))
    results = dict(zip(signature.outputs, body.results, strict=True))
    named: dict[str, Value] = {}
    for op in body.ops():  # a node's last op gives its value
        named |= {f"{op.location}:{index}": result for index, result in enumerate(op.results)}
        if op.results:
            named[op.location] = op.result
    named |= results | arguments
    found = [name for name in (*inputs, *outputs) if name in named]
    if chosen := {name: named[name] for name in outputs if name in named}:
        body.terminator.set_operands(chosen.values())
        results = chosen
    if any(name in named and name not in arguments for name in inputs):
        infer_block(body)
    for name, shape in inputs.items():
        if name in named and name not in arguments:
            arguments[name] = body.add_argument(named[name].type)
            named[name].replace_uses(arguments[name])
        if name in arguments and shape is not None:
            _reshape(arguments[name], name, shape)
    if chosen or len(arguments) > len(signature.inputs):
        for op in reversed(body.ops()):
            if is_dead(op):
                op.erase()
        arguments = {name: value for name, value in arguments.items() if value.uses or name in inputs}
        body.arguments[:] = arguments.values()
    function.signature = Signature(signature.key, tuple(arguments), tuple(results))
    return found


def _reshape(argument: Value, name: str, shape: ShapeAttr) -> None:
    old, new = argument.type.shape, shape.dims
    if old is not None and new is not None and len(old) != len(new):
        raise UsageError(f"the input {name!r} is {argument.type}, so its shape cannot be {spell(new)}; keep its rank")
    argument.type = argument.type._replace(shape=tensor_type(argument.dtype, new).shape)


def _forget_sizes(module: Module) -> None:
    """Those that the text declares hold for the old inputs."""
    for op in module.walk():
        if op.operands and op.definition.dialect in ("tf", "tfl", "func"):  # StableHLO's sizes are part of its ops
            for value in (*op.results, *[argument for region in op.regions for argument in region.arguments]):
                value.type, value.contents = value.type._replace(shape=None), None
            op.stale = True
