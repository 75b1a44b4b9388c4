"""Printing a model, with its signatures, saved values and lowered control flow in upstream's terms."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import Attributes, Block, Function, Module, Op, OpDef, Signature, SymbolRef, TensorType, Value, tf
from ...ir.effects import is_pure
from ...ir.types import BOOL
from ...ops.control import FUNC_CALL
from ..names import UniqueNames
from ..subgraphs import Subgraph, outline, subgraph_of, unlinked
from . import syntax
from .dialects import Piece, Spelt, attribute, attributes, result_types, terminator_of
from .metadata import metadata_attributes
from .printer import Attrs, Header, Printer, Region, Style, as_it_stands

EXPORTED_NAMES, INDEX_PATH = "tf_saved_model.exported_names", "tf_saved_model.index_path"
INITIALIZER_TYPE, ENTRY_FUNCTION = "tf_saved_model.initializer_type", "tf.entry_function"

_PREDICATE = TensorType(BOOL, ())
_CALL = OpDef("func", "call")
_CALL_ONCE = OpDef("tfl", "call_once")
_RETURN = Spelt("func.return", {})


class ModelPrinter(Printer):
    def __init__(self, module: Module, style: Style) -> None:
        super().__init__(style)
        self._functions = module.functions
        self._symbols = UniqueNames(module.functions)
        ops = module.walk()
        self._is_lowered = self.returns_tfl = all(op.definition.dialect != "tf" for op in ops)

        functions = list(module.functions.values())
        if restore := _restoring_block(module, ops):
            name = self._symbols.claim("restore_variables")
            functions.insert(0, Function(name, restore, attrs={INITIALIZER_TYPE: "restore_op"}, is_initializer=True))
        self._initializers = [function.name for function in functions if function.is_initializer]
        exported_names = UniqueNames(function.signature.key for function in functions if function.signature)
        self._queue = [self._pending(function, exported_names) for function in functions]

        with self.module({**_in_tf(module.attrs | metadata_attributes(module.stored)), "tf_saved_model.semantics": []}):
            if self._initializers and not self._is_lowered:
                initializers = attribute(tuple(map(SymbolRef, self._initializers)))
                self.emit(Spelt("tf_saved_model.session_initializer", {"initializers": initializers}))
            for header, body in self._queue:  # grows as regions are outlined
                self.function(header, Region(body, _RETURN))

    def _pending(self, function: Function, exported_names: UniqueNames) -> tuple[Header, Subgraph]:
        block, signature, attrs = function.body, function.signature, _in_tf(function.attrs)
        body, arguments, results = as_it_stands(block), [], []
        if signature:
            attrs[ENTRY_FUNCTION] = [_entry_function(signature)]
            attrs[EXPORTED_NAMES] = attribute((signature.key,))
            arguments, results = _keyed(signature.inputs), _keyed(signature.outputs)
            if self._is_lowered:
                body = subgraph_of(block)
                body.ops[:0] = [Op(_CALL_ONCE, (), (), {"session_init_function": name}) for name in self._initializers]
        elif function.is_initializer and not self._is_lowered:
            attrs[EXPORTED_NAMES] = attribute((exported_names.claim(function.name),))
            if function.name == self._initializers[-1]:  # no two may have the same type
                attrs.setdefault(INITIALIZER_TYPE, attribute("init_op"))
        visibility = "public" if EXPORTED_NAMES in attrs else "private"
        return Header(function.name, visibility, attrs, arguments, results), body

    def op(self, op: Op) -> None:
        if op.name in ("tfl.while", "tfl.if"):
            return self._outlined_op(op)
        spelt, operands = self.spell(op), self.operands(op)
        if op.definition is FUNC_CALL:
            return self.call(op, self._functions[op.attrs["callee"].name], operands)
        terminator = Spelt(terminator_of(spelt.name) or "tf.Yield", {})
        regions = [Region(as_it_stands(region), terminator) for region in op.regions]
        # Upstream wants a predicate that is known to be a scalar, even before shapes are inferred.
        if spelt.name == "tf.IfRegion" and op.operands[0].type != _PREDICATE:
            operands = self.emit(Spelt("tf.ToBool", {}), operands, [syntax.tensor_type(_PREDICATE)], op.location)
        elif spelt.name == "tf.WhileRegion" and (condition := regions[0].body).outputs[0].type != _PREDICATE:
            condition.ops.append(unlinked(tf.ToBool, condition.outputs, _PREDICATE, op.location))
            condition.outputs[0] = condition.ops[-1].result
        results = self.emit(spelt, operands, result_types(op), op.location, regions)
        self.visible.update(zip(op.results, results, strict=True))

    def _outlined_op(self, op: Op) -> None:
        """Upstream exports a loop only if each region is a single call, and a branch reliably only as a tf.If."""
        operands, results, subgraphs = outline(op)
        callees = {}
        for role, subgraph in subgraphs.items():
            callees[role] = SymbolRef(self._symbols.claim(f"{op.location or op.definition.short_name}_{role}"))
            self._queue.append((Header(callees[role].name, "private", {}, (), ()), subgraph))
        used = [self.use(value, is_tfl=True) for value in operands]
        types = [self.type_of(value) for value in results]
        if "body" in subgraphs:
            regions = [Region(_call_of(callees[role], x), Spelt("tfl.yield", {})) for role, x in subgraphs.items()]
            defined = self.emit(Spelt(op.name, {}), used, types, op.location, regions)
        else:
            attrs = {f"{role}_branch": callee for role, callee in callees.items()} | {"is_stateless": is_pure(op)}
            defined = self.emit(Spelt("tf.If", attributes(attrs)), used, types, op.location)
        self.visible.update(zip(results, defined, strict=True))


def _call_of(callee: SymbolRef, subgraph: Subgraph) -> Subgraph:
    arguments = [Value(value.type) for value in subgraph.inputs]
    call = Op(_CALL, arguments, [value.type for value in subgraph.outputs], {"callee": callee})
    return Subgraph(arguments, [call], call.results)


def _in_tf(attrs: Attributes) -> dict[str, list[Piece]]:
    """A module's or a function's own attributes must name a dialect."""
    return {name if "." in name else f"tf.{name}": attribute(value) for name, value in attrs.items()}


def _keyed(keys: Sequence[str]) -> list[Attrs]:
    return [{INDEX_PATH: attribute((key,))} for key in keys]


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
