"""A module as pieces of text. Ops take MLIR's generic form, which no release of a dialect changes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...ir import (
    VARIABLE,
    Attributes,
    Block,
    Constant,
    Function,
    Module,
    Op,
    OpDef,
    Signature,
    SymbolRef,
    TensorType,
    Value,
    tf,
)
from ...ir.effects import is_pure
from ...ir.types import BOOL
from ..kernels import absent_operands
from ..names import UniqueNames
from ..subgraphs import Subgraph, outline, subgraph_of, unlinked
from . import syntax
from .dialects import Piece, attribute, attribute_dict, result_types, spell_op

_INDENT = "  "
_INITIALIZER_TYPE = "tf_saved_model.initializer_type"
_PREDICATE = TensorType(BOOL, ())
_CALL = OpDef("func", "call")


class _Operand(NamedTuple):
    name: str
    type: str


class _Pending(NamedTuple):
    """A function that is yet to be printed."""

    name: str
    body: Subgraph
    attrs: dict[str, list[Piece]]
    signature: Signature | None = None
    is_exported: bool = False


def print_module(module: Module) -> list[Piece]:
    return _Printer(module).pieces


class _Printer:
    def __init__(self, module: Module) -> None:
        self.pieces: list[Piece] = []
        self._indent = ""
        self._count = 0
        self._visible: dict[Value | None, _Operand] = {}  # None stands for an absent operand
        self._symbols = UniqueNames(module.functions)
        ops = module.walk()
        self._is_lowered = all(op.definition.dialect != "tf" for op in ops)

        functions = list(module.functions.values())
        if restore := _restoring_block(module, ops):
            name = self._symbols.claim("restore_variables")
            functions.insert(0, Function(name, restore, attrs={_INITIALIZER_TYPE: "restore_op"}, is_initializer=True))
        self._initializers = [function.name for function in functions if function.is_initializer]
        exported_names = UniqueNames(function.signature.key for function in functions if function.signature)
        self._queue = [self._pending(function, exported_names) for function in functions]

        self._open("module attributes", *attribute_dict({**_in_tf(module.attrs), "tf_saved_model.semantics": []}), " {")
        if self._initializers and not self._is_lowered:
            initializers = attribute(tuple(map(SymbolRef, self._initializers)))
            self._op("tf_saved_model.session_initializer", attrs={"initializers": initializers})
        for pending in self._queue:  # grows as regions are outlined
            self._function(pending)
        self._close("}")

    def _pending(self, function: Function, exported_names: UniqueNames) -> _Pending:
        block, signature, attrs = function.body, function.signature, _in_tf(function.attrs)
        body = subgraph_of(block) if self._is_lowered and signature else _as_it_stands(block)
        if signature:
            attrs["tf.entry_function"] = [_entry_function(signature)]
            attrs["tf_saved_model.exported_names"] = attribute((signature.key,))
        elif function.is_initializer and not self._is_lowered:
            attrs["tf_saved_model.exported_names"] = attribute((exported_names.claim(function.name),))
            if function.name == self._initializers[-1]:  # no two may have the same type
                attrs.setdefault(_INITIALIZER_TYPE, attribute("init_op"))
        return _Pending(function.name, body, attrs, signature, "tf_saved_model.exported_names" in attrs)

    def _function(self, pending: _Pending) -> None:
        name, body, attrs, signature, is_exported = pending
        self._visible, self._count = {}, 0
        arguments = self._arguments(body.inputs)
        results = [_type_of(value) for value in body.outputs]
        if signature:
            arguments, results = _keyed(arguments, signature.inputs), _keyed(results, signature.outputs)
        self._open(
            f"func.func {'' if is_exported else 'private '}{syntax.symbol(name)}({', '.join(arguments)})",
            f" -> ({', '.join(results)})" if results else "",
            " attributes" if attrs else "",
            *attribute_dict(attrs),
            " {",
        )
        if signature and self._is_lowered:
            for initializer in self._initializers:
                self._op("tfl.call_once", attrs={"session_init_function": attribute(initializer)})
        self._body(body, "func.return")
        self._close("}")

    def _arguments(self, values: Sequence[Value]) -> list[str]:
        """Bring them into scope, and return their declarations."""
        for value in values:
            self._visible[value] = _Operand(self._fresh_name(), _type_of(value))
        return [": ".join(self._visible[value]) for value in values]

    def _body(self, body: Subgraph, terminator: str) -> None:
        for op in body.ops:
            if op.regions and op.definition.dialect == "tfl":
                self._outlined_op(op)
            elif op.definition is VARIABLE:
                self._variable(op)
            else:
                self._plain_op(op)
        self._op(terminator, [self._use(value, self._is_lowered) for value in body.outputs])

    def _plain_op(self, op: Op) -> None:
        name, attrs = spell_op(op)
        is_tfl = op.definition.dialect == "tfl"
        operands = [self._use(value, is_tfl) for value in op.operands]
        operands += [self._use(None, is_tfl) for _ in range(absent_operands(op))]
        regions = [(_as_it_stands(region), "tf.Yield") for region in op.regions]
        # Upstream wants a predicate that is known to be a scalar, even before shapes are inferred.
        if name == "tf.IfRegion" and op.operands[0].type != _PREDICATE:
            operands = self._op("tf.ToBool", operands, [syntax.tensor_type(_PREDICATE)], {}, op.location)
        elif name == "tf.WhileRegion" and (condition := regions[0][0]).outputs[0].type != _PREDICATE:
            condition.ops.append(unlinked(tf.ToBool, condition.outputs, _PREDICATE, op.location))
            condition.outputs[0] = condition.ops[-1].result
        results = self._op(name, operands, result_types(op), attrs, op.location, regions)
        self._visible.update(zip(op.results, results, strict=True))

    def _variable(self, op: Op) -> None:
        """Upstream has a constant of zeros, and knows which operands of each op are variables."""
        dtype, _, quantization = op.result.type
        type = _type_of(op.result)
        zeros = Constant.of(np.zeros(op.result.type.static_shape or (), dtype.numpy), dtype)
        attrs: dict[str, list[Piece]] = {"value": [zeros], "tfl.is_variable": attribute(True)}
        if quantization:
            attrs["qtype"] = [type]
        name = "tfl.pseudo_qconst" if quantization else "tfl.pseudo_const"
        [self._visible[op.result]] = self._op(name, (), [type], attrs, op.location)

    def _outlined_op(self, op: Op) -> None:
        """Upstream exports a loop only if each region is a single call, and a branch reliably only as a tf.If."""
        operands, results, subgraphs = outline(op)
        callees = {}
        for role, subgraph in subgraphs.items():
            callees[role] = SymbolRef(self._symbols.claim(f"{op.location or op.definition.short_name}_{role}"))
            self._queue.append(_Pending(callees[role].name, subgraph, {}))
        used = [self._use(value, is_tfl=True) for value in operands]
        types = [_type_of(value) for value in results]
        if "body" in subgraphs:
            regions = [(_call_of(callees[role], subgraph), "tfl.yield") for role, subgraph in subgraphs.items()]
            defined = self._op(op.name, used, types, {}, op.location, regions)
        else:
            attrs = {f"{role}_branch": attribute(callee) for role, callee in callees.items()}
            defined = self._op("tf.If", used, types, {**attrs, "is_stateless": attribute(is_pure(op))}, op.location)
        self._visible.update(zip(results, defined, strict=True))

    def _use(self, value: Value | None, is_tfl: bool) -> _Operand:
        """A constant or an absent operand becomes an op in front of its first use."""
        if value is not None and value.is_absent:
            value = None
        if value not in self._visible:
            if value is None:
                [defined] = self._op("tfl.no_value", (), ["none"], {"value": []})
            else:
                assert value.constant is not None, "an operand is used before it is defined"
                name, type = "tfl.pseudo_const" if is_tfl else "tf.Const", _type_of(value)
                attrs: dict[str, list[Piece]] = {"value": [value.constant]}
                if value.type.quantization:
                    name = "tfl.pseudo_qconst"
                    attrs["qtype"] = [type]
                [defined] = self._op(name, (), [type], attrs, value.name)
            self._visible[value] = defined
        return self._visible[value]

    def _op(
        self,
        name: str,
        operands: Sequence[_Operand] = (),
        types: Sequence[str] = (),
        attrs: Mapping[str, list[Piece]] | None = None,
        location: str = "",
        regions: Sequence[tuple[Subgraph, str]] = (),
    ) -> list[_Operand]:
        """Print one op, whose regions come with the names of their terminators, and return its results."""
        base = self._fresh_name() if types else ""
        is_single = len(types) == 1
        assignment = "" if not types else f"{base} = " if is_single else f"{base}:{len(types)} = "
        self.pieces.append(f"{self._indent}{assignment}{syntax.quoted(name)}({', '.join(x.name for x in operands)})")
        for index, (region, terminator) in enumerate(regions):
            self.pieces.append(", {\n" if index else " ({\n")
            self._region(region, terminator)
            self.pieces.append(self._indent + ("})" if index == len(regions) - 1 else "}"))
        self.pieces += attribute_dict(attrs or {})
        where = f" loc({syntax.quoted(location)})" if location else ""
        self.pieces.append(f" : {syntax.function_type([x.type for x in operands], types)}{where}\n")
        return [_Operand(base if is_single else f"{base}#{index}", type) for index, type in enumerate(types)]

    def _region(self, region: Subgraph, terminator: str) -> None:
        visible_outside = len(self._visible)
        if region.inputs:
            self.pieces.append(f"{self._indent}^bb0({', '.join(self._arguments(region.inputs))}):\n")
        self._indent += _INDENT
        self._body(region, terminator)
        self._indent = self._indent.removesuffix(_INDENT)
        while len(self._visible) > visible_outside:
            self._visible.popitem()

    def _fresh_name(self) -> str:
        self._count += 1
        return f"%{self._count - 1}"

    def _open(self, *pieces: Piece) -> None:
        self.pieces += self._indent, *pieces, "\n"
        self._indent += _INDENT

    def _close(self, text: str) -> None:
        self._indent = self._indent.removesuffix(_INDENT)
        self.pieces.append(f"{self._indent}{text}\n")


def _call_of(callee: SymbolRef, subgraph: Subgraph) -> Subgraph:
    arguments = [Value(value.type) for value in subgraph.inputs]
    call = Op(_CALL, arguments, [value.type for value in subgraph.outputs], {"callee": callee})
    return Subgraph(arguments, [call], call.results)


def _as_it_stands(block: Block) -> Subgraph:
    return Subgraph(block.arguments, block.ops()[:-1], list(block.results))


def _type_of(value: Value) -> str:
    op = value.op
    if op is not None and value is op.result:
        return result_types(op)[0]
    return syntax.tensor_type(value.type)


def _in_tf(attrs: Attributes) -> dict[str, list[Piece]]:
    """A module's or a function's own attributes must name a dialect."""
    return {name if "." in name else f"tf.{name}": attribute(value) for name, value in attrs.items()}


def _keyed(declarations: Sequence[str], keys: Sequence[str]) -> list[str]:
    pairs = zip(declarations, keys, strict=True)
    return [f"{text} {{tf_saved_model.index_path = [{syntax.quoted(key)}]}}" for text, key in pairs]


def _entry_function(signature: Signature) -> str:
    """The tensors' names. Upstream splits them at commas, trims them, and needs them all to differ."""
    names = UniqueNames()
    inputs, outputs = (
        syntax.quoted(",".join(names.claim(key.replace(",", "_").strip() or "_") for key in keys))
        for keys in (signature.inputs, signature.outputs)
    )
    return f"{{inputs = {inputs}, outputs = {outputs}}}"


def _restoring_block(module: Module, ops: Sequence[Op]) -> Block | None:
    """Assigns each variable that is still in use its saved value, as a SavedModel's restore op does."""
    handles = {op.attrs.get("shared_name"): op for op in ops if op.name == "tf.VarHandleOp"}
    block = Block()
    for name, saved in module.variables.items():
        if name in handles:
            handle = block.insert(handles[name].clone({}))
            block.insert(Op(tf.opaque("AssignVariableOp"), [handle.result, Value.of(saved, name)], location=name))
    if block.first is None:
        return None
    block.finish([])
    return block
