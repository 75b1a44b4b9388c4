"""Printing a module that was read from text: what no pass has changed is spelt as it was."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import YIELD, Block, Function, Module, Op, Value
from ...ir.written import Verbatim
from ...ops.control import FUNC_CALL
from . import syntax
from .dialects import Piece, Spelt, attribute_dict, attributes, spell_op, terminator_of
from .executor import GRAPH, ISLAND, is_control
from .printer import Header, Printer, Region, Style, as_it_stands

_DECLARED = {"sym_name", "sym_visibility", "function_type"}


class VerbatimPrinter(Printer):
    def __init__(self, module: Module, style: Style) -> None:
        super().__init__(style)
        self._written, self._functions = module.written, module.functions
        attrs = dict(module.attrs)
        name = attrs.pop("sym_name") if isinstance(attrs.get("sym_name"), str) else None
        with self.module(attributes(attrs), name):
            for op in module.declarations:
                if not self._function_declaration(op):
                    self.op(op)
            for function in module.functions.values():
                self._function(function)

    def _function_declaration(self, op: Op) -> bool:
        name, visibility, type = (op.attrs.get(key) for key in ("sym_name", "sym_visibility", "function_type"))
        is_plain = isinstance(name, str) and isinstance(type, Verbatim) and type.text.startswith("(")
        if op.name != "func.func" or self.style.is_generic or not is_plain or visibility != "private":
            return False
        if op.attrs.keys() & {"arg_attrs", "res_attrs"}:
            return False
        assert isinstance(name, str) and isinstance(type, Verbatim)
        others = attribute_dict(attributes({key: value for key, value in op.attrs.items() if key not in _DECLARED}))
        head = f"{self.indent}func.func private {syntax.symbol(name)}{type.text.removesuffix(' -> ()')}"
        self.pieces += head, " attributes" if others else "", *others, "\n"
        return True

    def _function(self, function: Function) -> None:
        body = function.body
        arguments = [attributes(function.argument_attrs.get(argument, {})) for argument in body.arguments]
        results = [attributes(function.result_attrs.get(index, {})) for index in range(len(body.results))]
        self.returns_tfl = any(op.definition.dialect == "tfl" for op in body.ops())
        header = Header(function.name, function.visibility, attributes(function.attrs), arguments, results)
        self.function(header, self._region_of(body, "func.func"))

    def _region_of(self, block: Block, holder: str) -> Region:
        name, end = terminator_of(holder), block.terminator
        is_absent = block in self._written.unterminated
        terminator = None if name is None or is_absent else Spelt(name, attributes(end.attrs))
        return Region(as_it_stands(block), terminator, end.location)

    def type_of(self, value: Value) -> str:
        if value.op is not None and value.op.definition in (GRAPH, ISLAND):  # their forms do not state a type
            yielded, index = value.op.regions[0].results, value.op.results.index(value)
            if index < len(yielded) and not is_control(value):
                return self.type_of(yielded[index])
        if element := self._written.elements.get(value):
            return syntax.tensor_of(element, value.type.shape)
        return syntax.tensor_type(value.type) if value.op in self._written.ops else super().type_of(value)

    def operand_values(self, op: Op) -> Sequence[Value]:
        replaced = written.operands if (written := self._written.ops.get(op)) else None
        return [replaced.get(value, value) for value in op.operands] if replaced else op.operands

    def spell_constant(self, value: Value, is_tfl: bool) -> Spelt:
        written = self._written.ops.get(value)
        if written is None or (written.name == "tf.Const" and is_tfl and self._was_lowered(value)):
            return super().spell_constant(value, is_tfl)
        return Spelt(written.name, attributes(written.attrs), written.properties)

    def _was_lowered(self, constant: Value) -> bool:
        return all(user.definition.dialect == "tfl" and user not in self._written.ops for user in constant.users)

    def spell(self, op: Op) -> Spelt:
        written = self._written.ops.get(op)
        if written is None or (written.record is not None and written.record is not op.definition):
            return spell_op(op)
        if written.record is None:
            return Spelt(written.name, attributes(op.attrs), written.properties)
        before = written.understood
        changed = {name for name, value in op.attrs.items() if before.get(name) is not value}
        attrs: dict[str, list[Piece]] = attributes(
            {name: x for name, x in written.attrs.items() if name in op.attrs or name not in before}
        )
        if changed or "qtype" in attrs:
            anew = spell_op(op).attrs
            attrs |= {name: anew[name] for name in anew.keys() & {*changed, "qtype"}}
        return Spelt(written.name, attrs, written.properties)

    def op(self, op: Op) -> None:
        if op.regions:
            self._define_outer_constants(op)
        operands, types = self.operands(op), list(map(self.type_of, op.results))
        if op.definition is FUNC_CALL and (callee := self._functions.get(op.attrs["callee"].name)):
            return self.call(op, callee, operands)
        results = self.assign(types)
        if not self._wrapping_island(op, [operand.name for operand in operands]):
            spelt = self.spell(op)
            self.after_assignment(
                spelt, operands, types, op.location, [self._region_of(x, spelt.name) for x in op.regions]
            )
        self.visible.update(zip(op.results, results, strict=True))

    def _define_outer_constants(self, op: Op) -> None:
        """A constant stays in the block that defined it, since not every region may hold one."""
        homes = self._written.homes
        for region in op.regions:
            for nested in region.walk():
                for value in self.operand_values(nested):
                    if value.constant is not None and homes.get(value) is op.block:
                        self.use(value, is_tfl=False)

    def _wrapping_island(self, island: Op, controls: list[str]) -> bool:
        """Print an island of one op on that op's line."""
        if island.definition is not ISLAND or island.attrs or self.style.is_generic:
            return False
        [region] = island.regions
        op, yielded = region.first, region.results
        assert op is not None
        if op.definition is YIELD and len(yielded) == 1 and yielded[0] not in self.visible and not yielded[0].is_absent:
            [value] = yielded
            wrapped = self.spell_constant(value, is_tfl=False), [], [self.type_of(value)], value.name
        elif op.next is region.last and op.definition.dialect == "tf" and op.results == yielded and not op.regions:
            if not all(value in self.visible for value in op.operands):
                return False
            wrapped = self.spell(op), self.operands(op), list(map(self.type_of, op.results)), op.location
        else:
            return False
        self.pieces.append(f"{island.name}({', '.join(controls)}) wraps " if controls else f"{island.name} wraps ")
        self.after_assignment(*wrapped, ())
        return True
