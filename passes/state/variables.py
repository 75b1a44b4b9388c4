"""Variables: one that the model only reads becomes a constant, and any other gets its saved value at start-up."""

from __future__ import annotations

from collections.abc import Hashable

from ...converter.errors import ModelError
from ...converter.ir import YIELD, Block, Builder, Effect, Function, Module, Op, Value, rewrite, tf
from ...converter.ir.effects import accesses
from ...converter.ir.folding import fold
from ...converter.ir.inference import try_infer
from ...converter.ir.types import RESOURCE
from ...converter.ops.state import (
    ASSIGN_VARIABLE_OP,
    FORMULAS,
    READ_VARIABLE_OP,
    VAR_HANDLE_OP,
    VAR_IS_INITIALIZED_OP,
    assign,
    decompose,
)
from .. import control_flow
from ..registry import register
from ..upstream.structure import to_model


@register("freeze-variables")
def freeze_variables(module: Module) -> None:
    """Turn variables that are never written into constants, drop those never read, and initialize the rest."""
    to_model(module)
    ops = module.walk()
    if any(op.regions or (op.definition.forwards and _hands_on_a_handle(op)) for op in ops):
        rewrite(module, control_flow.RULES)  # so that each user of a variable holds the handle itself
        ops = module.walk()
    for op in ops:
        if op.definition in FORMULAS:
            decompose(op)
    for function in module.functions.values():
        if function.is_initializer:
            _run_ahead(module, function.body)
    for op in ops:
        if op.definition is VAR_IS_INITIALIZED_OP and op.block:
            _replace(op, Builder.in_front_of(op).constant(True))
    if any(op.definition.effect is Effect.WRITE for op in ops):
        _drop_idle_writes(ops)
        _drop_unobserved_writes(module)
    handles: dict[str, list[Op]] = {}
    for op in ops:
        if op.definition is VAR_HANDLE_OP and op.block:
            handles.setdefault(op.attrs["shared_name"], []).append(op)
    for name, declarations in handles.items():
        users = [user for declaration in declarations for user in declaration.result.users]
        if all(user.definition is READ_VARIABLE_OP for user in users):
            _freeze(module, name, declarations, users)
        elif name in module.variables:
            b = at_start_up(module, name)
            assign(b, b.insert(declarations[0].clone({})).result, Value.of(module.variables[name], name))
    module.variables = {}


def at_start_up(module: Module, location: str) -> Builder:
    """A builder for ops that run once, before all others."""
    function = next((function for function in module.functions.values() if function.is_initializer), None)
    if function is None:
        name = "initialize"
        while name in module.functions:
            name += "_"
        function = module.add(Function(name, Block(), is_initializer=True))
        function.body.finish(())
    return Builder(function.body, function.body.first, location)


def _hands_on_a_handle(op: Op) -> bool:
    return any(result.dtype is RESOURCE for result in op.results)


def _name(handle: Value) -> str | None:
    return handle.op.attrs["shared_name"] if handle.op and handle.op.definition is VAR_HANDLE_OP else None


def _replace(op: Op, *values: Value) -> None:
    for old, new in zip(op.results, values, strict=True):
        old.replace_uses(new)
    op.erase()


def _freeze(module: Module, name: str, declarations: list[Op], readers: list[Op]) -> None:
    for reader in readers:
        if name not in module.variables:
            raise ModelError(f"node {reader.location!r} reads the variable {name!r}, which has no saved value")
        _replace(reader, Value.of(module.variables[name], name))
    for declaration in declarations:
        declaration.erase()


def _run_ahead(module: Module, initializer: Block) -> None:
    """Do now what an initializer does with constants, so that its assignments become saved values."""
    unsettled: set[Hashable] = set()  # touched by an op that stays
    for op in initializer.ops():
        name = _name(op.operands[0]) if op.operands else None
        if name is not None and name not in unsettled:
            if op.definition is VAR_IS_INITIALIZED_OP:
                _replace(op, Builder.in_front_of(op).constant(name in module.variables))
            elif op.definition is READ_VARIABLE_OP and name in module.variables:
                _replace(op, Value.of(module.variables[name], name))
            elif op.definition is ASSIGN_VARIABLE_OP and (value := op.operands[1].constant) is not None:
                module.variables[name] = value
                op.erase()
        if op.block is not None:
            try_infer(op)
            if not op.stale and (folded := fold(op)) is not None:
                _replace(op, *folded)
            elif (touched := accesses(op)) is None:
                return
            else:
                unsettled.update(touched)


def _drop_idle_writes(ops: list[Op]) -> None:
    """Keras on JAX assigns each variable that is not trained its own value. If that is all, it never changes."""
    writes = [op for op in ops if op.block and op.definition.effect in (Effect.WRITE, Effect.UNKNOWN)]
    idle = {op for op in writes if op.definition is ASSIGN_VARIABLE_OP and _writes_back(*op.operands)}
    changed = {_name(x) for op in writes if op not in idle for x in op.operands if x.dtype is RESOURCE}
    for op in idle:
        if None not in changed and _name(op.operands[0]) not in changed:
            op.erase()


def _writes_back(handle: Value, value: Value) -> bool:
    while value.op and value.op.definition in (tf.Identity, tf.IdentityN, tf.EnsureShape):
        value = value.op.operands[value.op.results.index(value)]
    read = value.op
    return bool(read and read.definition is READ_VARIABLE_OP and _name(read.operands[0]) == _name(handle) is not None)


def _drop_unobserved_writes(module: Module) -> None:
    """Erase the writes that no output can depend on, such as those of a seed that only advances itself."""
    writes: dict[str, list[Op]] = {}
    pending = [function.body.terminator for function in module.functions.values()]
    for op in module.walk():
        if op.definition is ASSIGN_VARIABLE_OP and (name := _name(op.operands[0])):
            writes.setdefault(name, []).append(op)
        elif op.definition is not YIELD and op.definition.effect in (Effect.WRITE, Effect.UNKNOWN):
            pending.append(op)
    needed: set[Op] = set()
    while pending:
        op = pending.pop()
        if op not in needed:
            needed.add(op)
            pending += [operand.op for operand in op.operands if operand.op]
            pending += [region.terminator for region in op.regions]
            if op.block and op.block.parent:
                pending.append(op.block.parent)
            if op.definition is VAR_HANDLE_OP:
                pending += writes.pop(op.attrs["shared_name"], ())
    for op in reversed(module.walk()):
        if op not in needed:
            op.erase()
