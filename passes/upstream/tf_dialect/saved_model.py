"""A SavedModel's initializers and variables, in forms that compilers without its dialect can take."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ....converter.errors import ModelError
from ....converter.formats.mlir import syntax
from ....converter.formats.mlir.model import held_type
from ....converter.formats.mlir.model_printer import EXPORTED_NAMES
from ....converter.ir import (
    Attributes,
    Block,
    Builder,
    Constant,
    Effect,
    Function,
    Module,
    Op,
    OpDef,
    SymbolRef,
    TensorType,
    Value,
    tf,
)
from ....converter.ir.inference import try_infer
from ....converter.ir.types import RESOURCE
from ....converter.ir.written import UNIT, Verbatim
from ....converter.ops.control import FUNC_CALL
from ....converter.ops.state import ASSIGN_VARIABLE_OP, FORMULAS, READ_VARIABLE_OP, VAR_HANDLE_OP, decompose
from .ops import build

_ENTRY = "session_initializer"
_GLOBAL, _LOAD, _STORE = (
    OpDef("ml_program", name, effect=Effect.UNKNOWN) for name in ("global", "global_load", "global_store")
)


def _symbols(module: Module) -> set[object]:
    return {*module.functions, *[op.attrs.get("sym_name") for op in module.declarations]}


def _listed(attrs: Attributes, name: str) -> tuple[object, ...]:
    value = attrs.get(name)
    return value if type(value) is tuple else ()


def call_initializers(module: Module, note: Callable[[str], None]) -> None:
    listing = next((op for op in module.declarations if op.name == "tf_saved_model.session_initializer"), None)
    if listing is None:
        return
    if _ENTRY in _symbols(module):
        raise ModelError(f"the module has a symbol {_ENTRY!r} already; rename it")
    body = Block()
    for symbol in _listed(listing.attrs, "initializers"):
        function = module.functions.get(symbol.name) if isinstance(symbol, SymbolRef) else None
        if function is None or function.body.results:
            raise ModelError("each session initializer must be a function of the text with no results")
        if function.body.arguments:
            note(f"the initializer {function.name!r} has arguments, so {_ENTRY} does not call it; it stays exported")
            continue
        function.visibility = "private"
        function.attrs.pop(EXPORTED_NAMES, None)
        body.insert(Op(FUNC_CALL, (), (), {"callee": symbol}, listing.location))
    body.finish(())
    entry = Function(_ENTRY, body, attrs={EXPORTED_NAMES: (_ENTRY,)})
    entry.visibility = "public"
    module.functions = {_ENTRY: entry} | module.functions
    module.declarations.remove(listing)


def lower_globals(module: Module, saved: Mapping[str, Constant]) -> None:
    """`saved` has the values of a model's variables, which are known by the names of their handles."""
    tensors = dict.fromkeys(op for op in module.declarations if op.name == "tf_saved_model.global_tensor")
    module.declarations = [op for op in module.declarations if op not in tensors]
    taken = _symbols(module)
    bound = {op.attrs.get("sym_name"): _global_for(op.attrs, op.location, taken) for op in tensors}
    for function in module.functions.values():
        body = function.body
        for argument, attrs in list(function.argument_attrs.items()):
            symbol = attrs.get("tf_saved_model.bound_input")
            if isinstance(symbol, SymbolRef) and symbol.name in bound:
                handle = body.insert(Op(VAR_HANDLE_OP, (), [argument.type]), body.first)
                argument.replace_uses(handle.result)
                _lower_accesses(module, handle, bound[symbol.name])
                body.arguments.remove(argument)
                del function.argument_attrs[argument]
    named: dict[str, Op] = {}
    for handle in module.walk():
        if handle.definition is VAR_HANDLE_OP and (name := handle.attrs["shared_name"]) in saved:
            if name not in named:
                type = Verbatim(syntax.tensor_of(syntax.element_type(saved[name].dtype), handle.attrs["shape"].dims))
                attrs = {"sym_name": name, "is_mutable": UNIT, "type": type, "value": saved[name]}
                named[name] = _global_for(attrs, name, taken)
            _lower_accesses(module, handle, named[name])
    module.declarations[:0] = [*bound.values(), *named.values()]


def _global_for(tensor: Attributes, location: str, taken: set[object]) -> Op:
    own_name, exported = tensor.get("sym_name"), _listed(tensor, EXPORTED_NAMES)
    if len(exported) > 1:
        raise ModelError(f"the global {own_name!r} has multiple exported names; keep one of them")
    name = str(exported[0]) if exported else f"global_ml_{own_name}"
    if name in taken:
        raise ModelError(f"the global {own_name!r} would be named {name!r}, as another symbol is; rename one")
    taken.add(name)
    attrs = {key: tensor[key] for key in ("is_mutable", "type", "value") if key in tensor}
    return Op(_GLOBAL, (), (), attrs | {"sym_name": name, "sym_visibility": "private"}, location)


def _lower_accesses(module: Module, declaration: Op, variable: Op) -> None:
    name, held, handle = variable.attrs["sym_name"], held_type(variable), declaration.result
    if held is None or handle.dtype is not RESOURCE:
        raise ModelError(f"the global {name!r} must have a tensor type, and be bound as a resource")
    declaration.attrs["dtype"] = held.dtype  # the formulas of AssignAddVariableOp and its like ask for it
    while aliases := [user for user in handle.users if _is_alias(user)]:
        for alias in aliases:
            alias.result.replace_uses(handle)
            alias.erase()
    for user in handle.users:
        if user.definition in FORMULAS and sum(operand.dtype is RESOURCE for operand in user.operands) == 1:
            _decompose(user, held)
    for user in handle.users:
        b, attrs = Builder.in_front_of(user), {"global": SymbolRef(name)}
        if user.definition is READ_VARIABLE_OP:
            loaded = b.insert(Op(_LOAD, (), [held], attrs, user.location)).result
            user.result.replace_uses(_cast(module, b, loaded, user.result.type))
        elif user.definition is ASSIGN_VARIABLE_OP and "is_mutable" in variable.attrs:
            b.insert(Op(_STORE, [_cast(module, b, user.operands[1], held)], (), attrs, user.location))
        else:
            raise ModelError(
                f"node {user.location!r}: '{user.name}' op uses the global {name!r} in a way that is no load or store; "
                "run inline first if it is a call or a branch"
            )
        user.erase()
    declaration.erase()


def _is_alias(op: Op) -> bool:
    return op.name in (tf.Identity.name, "tf.Cast") and len(op.operands) == 1 and op.result.dtype is RESOURCE


def _decompose(op: Op, held: TensorType) -> None:
    """The ops that take its place get shapes, so that the function's type stays as it is."""
    block, before, after = op.block, op.previous, op.next
    declared = [(result.type, list(result.uses)) for result in op.results]
    assert block is not None
    decompose(op)
    new = before.next if before else block.first
    while new is not None and new is not after:
        if new.definition is READ_VARIABLE_OP:
            new.result.type = held
        else:
            try_infer(new)
        new = new.next
    for type, uses in declared:
        for user, index in uses:
            user.operands[index].type = type


def _cast(module: Module, b: Builder, value: Value, type: TensorType) -> Value:
    """A load or a store must have just the type of its global."""
    if syntax.tensor_type(value.type) == syntax.tensor_type(type):
        return value
    return build(module, b, "Cast", [value], [type], {"Truncate": False}).result
