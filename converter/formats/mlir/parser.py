"""Reading ops, as they are written. None has its record yet, and a terminator is an op like any other."""

from __future__ import annotations

import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection, Sequence
from functools import cache, partial
from typing import NamedTuple

from ...ir import Attributes, Block, Effect, Op, OpDef, Value, tensor_type
from ...ir.written import Location, Verbatim
from .attribute_parser import AttributeParser, file_location
from .custom_forms import Parsed, custom_form
from .dialects import attribute_text
from .scanner import TextError
from .type_parser import Alias, Type

MAX_RESULTS = 1_000_000

_VALUE_NAME = re.compile(rb"%[\w$.-]+")
_USE = re.compile(rb"(%[\w$.-]+)(?:\s*#([0-9]{1,9}))?")
_LABEL = re.compile(rb"\^[\w$.-]+")
_ALIAS_NAME = re.compile(rb"[#!][\w$]+")
_DEFERRED_LOCATION = re.compile(rb"loc\(\s*(#[\w$]+)\s*\)")
_ISOLATED = ("func.func", "builtin.module")
_NO_TEXT = {
    b"ML\xefR": "this is MLIR bytecode; print it as text first",
    (BOM_UTF16_LE, BOM_UTF16_BE): "this text is UTF-16; save it as UTF-8",
}
_ONE_BLOCK = "regions of several blocks are not supported; use structured control flow"


class Use(NamedTuple):
    value: Value
    position: int


class Argument(NamedTuple):
    name: bytes
    position: int
    type: Type


class Parser(AttributeParser):
    def __init__(self, text: bytes, file: str, first_line: int = 1) -> None:
        super().__init__(text, file, first_line)
        self.types_of: dict[Value, Type] = {}
        self.positions: dict[Op, int] = {}
        self.properties_of: dict[Op, Collection[str]] = {}
        self._unlocated: list[Op] = []
        self._has_locations = False
        self._scope: dict[bytes, Sequence[Value]] = {}
        self._records: dict[str, OpDef] = {}
        self._deferred: list[tuple[Op, bytes, int]] = []  # location aliases are defined at the end

    def file_contents(self) -> list[Op]:
        for start, cause in _NO_TEXT.items():
            if self.text.startswith(start):
                raise TextError(self.file, 1, 1, cause, "")
        block = Block()
        while self.position < len(self.text):
            if self.at((b"#", b"!")):
                self._define_alias()
            elif self.at(b"{-#"):  # resources, which were read where they are used
                end = self.text.find(b"#-}", self.position)
                if end < 0:
                    raise self.error("this section is not closed")
                self.move_to(end + len(b"#-}"))
            else:
                block.insert(self._op())
        for op, name, position in self._deferred:
            op.location = _or_position(self.location_alias(name, position), op)
        for op in self._unlocated if self._has_locations else ():
            op.location = Location(op.location)  # so that the text is written again as it is
        return block.ops()

    def _define_alias(self) -> None:
        start, name = self.position, self.require(_ALIAS_NAME, "the name of an alias")[0]
        if name in self.aliases:
            raise self.error(f"the alias {name.decode()} is defined twice", start)
        self.expect(b"=")
        self.deepest, allowance = 0, self._expansion_left
        if name.startswith(b"!"):
            value = self.type()
            alias = Alias(value, lambda: value.text, len(value.text), self.deepest)
        elif self.next_word() == b"loc":
            self.locations[name] = self.location()
            text = f"loc({self.locations[name].text})"
            alias = Alias(Verbatim(text), lambda: text, len(text), 0)
        else:
            attribute = self.attribute()
            size = self.position - start + allowance - self._expansion_left
            alias = Alias(attribute, cache(partial(attribute_text, attribute)), size, self.deepest)
        self.aliases[name] = alias

    def _op(self) -> Op:
        start = self.position
        groups = self.separated(self._result_group) if self.at(b"%") else []
        if groups:
            self.expect(b"=")
        op = self.unnamed_op()
        if groups and (count := sum(count for _, _, count in groups)) != len(op.results):
            raise self.error(f"the op has {len(op.results)} results, but {count} are named", start)
        first = 0
        for name, position, count in groups:
            self._define(name, position, op.results[first : first + count])
            first += count
        return op

    def _result_group(self) -> tuple[bytes, int, int]:
        start, name = self.position, self.require(_VALUE_NAME, "the name of a result")[0]
        count = self.integer() if self.take(b":") else 1
        if not 0 < count <= MAX_RESULTS:
            raise self.error(f"a name stands for 1 to {MAX_RESULTS} results", start)
        return name, start, count

    def _define(self, name: bytes, position: int, values: Sequence[Value]) -> None:
        if name in self._scope:
            raise self.error(f"redefinition of SSA value '{name.decode()}'", position)
        self._scope[name] = values

    def unnamed_op(self) -> Op:
        """An op from its name to its location."""
        start, (line, column) = self.position, self.line_and_column()
        parsed = self._generic() if self.at(b'"') else custom_form(self)
        op = self.build(parsed, start)
        op.location = file_location(self.file, line, column)
        if alias := self.match(_DEFERRED_LOCATION):
            self._deferred.append((op, alias[1], alias.start(1)))
            self._has_locations = True
        elif self.at(b"loc("):
            op.location = _or_position(self.location(), op)
            self._has_locations = True
        elif parsed.like is None:
            self._unlocated.append(op)
        if parsed.like is not None:
            op.location = Location(op.location)
        return op

    def build(self, parsed: Parsed, position: int) -> Op:
        name = parsed.name
        if name not in self._records:
            dialect, dot, short_name = name.partition(".")
            self._records[name] = record = OpDef(dialect, short_name, effect=Effect.UNKNOWN)
            record.name = f"{dialect}{dot}{short_name}"
        op = Op(self._records[name], parsed.operands, (), parsed.attrs, "", parsed.regions)
        op.results = [self._typed(Value(type.tensor, op), type) for type in parsed.types]
        self.positions[op] = position
        if parsed.properties:
            self.properties_of[op] = parsed.properties
        return op

    def _typed(self, value: Value, type: Type) -> Value:
        self.types_of[value] = type
        dtype, shape, quantization = type.tensor
        if "?" in type.text:  # nothing says that two open sizes are equal
            value.type = tensor_type(dtype, shape)._replace(quantization=quantization)
        return value

    def _generic(self) -> Parsed:
        start, name = self.position, self.string()
        if not name:
            raise self.error("an op's name cannot be empty", start)
        uses = self.listed(b"(", self.use)
        if self.at(b"["):
            raise self.error(_ONE_BLOCK)
        properties = self.properties()
        regions = self.listed(b"(", lambda: self.region(is_isolated=name in _ISOLATED)) if self.at(b"(") else ()
        attrs = properties | self.dictionary()
        self.expect(b":")
        operands, results = self.signature(uses)
        return Parsed(name, operands, results, attrs, regions, properties=properties.keys())

    def properties(self) -> Attributes:
        if not self.take(b"<"):
            return {}
        if not self.at(b"{"):
            raise self.error("expected '{'")
        attrs = self.dictionary()
        self.expect(b">")
        return attrs

    def signature(self, uses: Sequence[Use]) -> tuple[list[Value], list[Type]]:
        """Read the function type of an op with these operands."""
        start, (inputs, results) = self.position, self.function_type()
        return self.checked(uses, inputs, start), results

    def checked(self, uses: Sequence[Use], types: Sequence[Type], position: int) -> list[Value]:
        if len(uses) != len(types):
            raise self.error(f"there are {len(uses)} operands, but {len(types)} types", position)
        for (value, at), type in zip(uses, types, strict=True):
            if (defined := self.types_of[value].text) != type.text:
                raise self.error(f"this value has the type {defined[:200]}, but is used as {type.text[:200]}", at)
        return [use.value for use in uses]

    def use(self) -> Use:
        found = self.require(_USE, "an operand")
        values, index = self._scope.get(found[1]), int(found[2] or 0)
        if values is None:
            raise self.error(f"use of undeclared SSA value name '{found[1].decode()}'", found.start())
        if index >= len(values):
            raise self.error(f"'{found[1].decode()}' has only {len(values)} results", found.start())
        return Use(values[index], found.start())

    def uses(self) -> list[Use]:
        """Without brackets, and maybe none."""
        return self.separated(self.use) if self.at(b"%") else []

    def argument(self) -> Argument:
        start, name = self.position, self.require(_VALUE_NAME, "the name of an argument")[0]
        self.expect(b":")
        return Argument(name, start, self.type())

    def skip_location(self) -> None:
        if self.at(b"loc(") and not self.match(_DEFERRED_LOCATION):
            self.location()

    def _block_argument(self) -> Argument:
        argument = self.argument()
        self.skip_location()
        return argument

    def region(self, arguments: Sequence[Argument] = (), is_isolated: bool = False) -> Block:
        self.expect(b"{")
        self.descend()
        outer, visible = self._scope, len(self._scope)
        if is_isolated:
            self._scope = {}
        if not arguments and self.match(_LABEL):
            arguments = self.listed(b"(", self._block_argument) if self.at(b"(") else ()
            self.expect(b":")
        block = Block()
        for name, position, type in arguments:
            self._define(name, position, [self._typed(block.add_argument(type.tensor), type)])
        while not self.take(b"}"):
            if self.at(b"^"):
                raise self.error(_ONE_BLOCK)
            block.insert(self._op())
        block.finish(())
        self._scope = outer
        while len(outer) > visible:
            outer.popitem()
        self.depth -= 1
        return block


def _or_position(location: Location, op: Op) -> Location:
    """Messages need some name for an op, even if the text calls its location unknown."""
    return location or Location(op.location, location.text)
