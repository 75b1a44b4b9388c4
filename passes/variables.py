"""Freezing: a variable that the model only reads becomes a constant."""

from __future__ import annotations

from ..converter.errors import ModelError
from ..converter.ir import Builder, Effect, Module, Op, Value, rewrite
from ..converter.ir.types import RESOURCE
from ..converter.ops.common import build_tf
from ..converter.ops.state import READ_VARIABLE_OP, VAR_HANDLE_OP
from . import control_flow
from .registry import register


@register("freeze-variables")
def freeze_variables(module: Module) -> None:
    """Replace each variable that the model never writes by its value in the checkpoint."""
    ops = module.walk()
    if any(op.regions or (op.definition.forwards and op.result.dtype is RESOURCE) for op in ops if op.results):
        rewrite(module, control_flow.RULES)  # so that each user of a variable holds the handle itself
        ops = module.walk()
    handles: dict[str, list[Op]] = {}
    for op in ops:
        if op.definition is VAR_HANDLE_OP:
            handles.setdefault(op.attrs["shared_name"], []).append(op)
    for name, declarations in handles.items():
        users = [user for declaration in declarations for user in declaration.result.users]
        if all(user.definition.effect is Effect.READ for user in users):
            _freeze(module, name, declarations, users)
    module.variables = {name: value for name, value in module.variables.items() if name in handles}


def _freeze(module: Module, name: str, declarations: list[Op], readers: list[Op]) -> None:
    saved = module.variables.pop(name, None)
    for reader in readers:
        if saved is None:
            raise ModelError(f"node {reader.location!r} reads the variable {name!r}, which has no saved value")
        reader.result.replace_uses(_apply_read(reader, Value.of(saved, name)))
        reader.erase()
    for declaration in declarations:
        declaration.erase()


def _apply_read(reader: Op, variable: Value) -> Value:
    """What an op that reads a variable makes of that variable's value."""
    if reader.definition is READ_VARIABLE_OP:
        return variable
    b, dtype, attrs = Builder.in_front_of(reader), reader.result.dtype, reader.attrs
    match reader.definition.short_name:
        case "ResourceGather":
            axis = b.constant(attrs["batch_dims"])
            return build_tf(b, "GatherV2", [variable, reader.operands[1], axis], dtype, batch_dims=attrs["batch_dims"])
        case "ResourceGatherNd":
            return build_tf(b, "GatherNd", [variable, reader.operands[1]], dtype)
        case "VariableShape":
            return build_tf(b, "Shape", [variable], dtype, out_type=dtype)
        case _:
            return b.constant(True)
