"""The ways in which StableHLO is called: by an XlaCallModule, as a composite, and by a custom call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...converter.errors import ModelError
from ...converter.formats.mlir.bytecode import MAGIC, parse_bytecode
from ...converter.formats.mlir.reader import parse_mlir
from ...converter.formats.raw import encoded
from ...converter.ir import UNKNOWN, Builder, Function, Module, Op, ShapeAttr, SymbolRef, Value
from ...converter.ops.common import build_tf
from ...converter.ops.control import FUNC_CALL
from ...converter.ops.stablehlo.families import record_named


def expand_calls(module: Module) -> None:
    entries: dict[str | bytes, Function] = {}  # signatures often hold the same module
    for op in module.walk():
        if op.name == "tf.XlaCallModule":
            serialized = op.attrs["module"]
            if serialized not in entries:
                entries[serialized] = _adopt(module, _read(op), op)
            _call_entry(op, entries[serialized])
    for op in module.walk():
        if op.name == "stablehlo.composite":
            _open_composite(op)
        elif op.name == "stablehlo.custom_call" and (called := op.attrs.get("called_computations")):
            _hold_computation(module, op, called)


def _read(op: Op) -> Module:
    data, owner = encoded(op.attrs["module"]), f"node {op.location!r}"
    if op.attrs.get("dim_args_spec"):
        raise ModelError(f"{owner} was exported by a JAX from before 2023; export it again")
    return parse_bytecode(data, owner) if data.startswith(MAGIC) else parse_mlir(data, op.location)


def _adopt(module: Module, inner: Module, site: Op) -> Function:
    """Move the functions of `inner` into `module`, under names that are free there, and return its entry."""
    if "main" not in inner.functions:
        raise ModelError(f"the StableHLO of node {site.location!r} has no function main")
    suffix = f".{len(module.functions)}"
    while any(name + suffix in module.functions for name in inner.functions):
        suffix += "_"

    def renamed(attr: Any) -> Any:
        if isinstance(attr, SymbolRef):
            return SymbolRef(attr.name + suffix)
        return tuple(map(renamed, attr)) if type(attr) is tuple else attr

    for op in inner.walk():
        op.attrs = {name: renamed(attr) for name, attr in op.attrs.items()}
    for function in inner.functions.values():
        function.name, function.visibility = function.name + suffix, "private"
        module.add(function)
    return inner.functions["main"]


def _call_entry(op: Op, entry: Function) -> None:
    b, operands, platforms = Builder.in_front_of(op), list(op.operands), op.attrs.get("platforms", ())
    formals = entry.body.arguments
    if len(platforms) > 1:  # the code for each means the same, and the CPU's is the likeliest to be plain StableHLO
        operands.insert(0, b.constant(platforms.index("CPU") if "CPU" in platforms else 0, formals[0].dtype))
    if any(formal.dtype.name == "!stablehlo.token" for formal in formals):
        raise ModelError(f"node {op.location!r} has ordered effects, such as printing; export it without them")
    if len(formals) != len(operands):
        raise ModelError(f"node {op.location!r} has {len(operands)} inputs, but its StableHLO takes {len(formals)}")
    op.definition, op.attrs = FUNC_CALL, {"callee": SymbolRef(entry.name)}
    op.set_operands([_as_declared(b, operand, formal) for operand, formal in zip(operands, formals, strict=True)])


def _as_declared(b: Builder, operand: Value, formal: Value) -> Value:
    """The code holds only for the sizes that it was exported with."""
    if formal.type.shape is None or formal.type == operand.type:
        return operand
    dims = tuple(dim if isinstance(dim, int) else UNKNOWN for dim in formal.shape)
    return build_tf(b, "EnsureShape", [operand], operand.dtype, shape=ShapeAttr(dims))


def _open_composite(op: Op) -> None:
    """One that stands for a CHLO op becomes that op. Any other means what its decomposition computes."""
    name, decomposition = op.attrs.get("name"), op.attrs.get("decomposition")
    record = record_named(name) if isinstance(name, str) and name.startswith("chlo.") else None
    if record is not None and all(operand.dtype.name != "complex64" for operand in op.operands):
        own = op.attrs.get("composite_attributes")
        op.definition, op.attrs = record, dict(own.items) if own else {}
    elif isinstance(decomposition, SymbolRef):
        op.definition, op.attrs = FUNC_CALL, {"callee": decomposition}


def _hold_computation(module: Module, op: Op, called: Sequence[SymbolRef]) -> None:
    """A reducer becomes a region, as it is in the static form of the op."""
    function = module.functions.get(called[0].name) if isinstance(called[0], SymbolRef) else None
    if function is not None and len(called) == 1 and not op.regions:
        region = function.body.clone({})
        op.regions, region.parent = [region], op
        op.attrs = {name: attr for name, attr in op.attrs.items() if name != "called_computations"}
