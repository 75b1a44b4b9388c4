"""Reading attributes and locations."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...errors import Unsupported
from ...ir import UNKNOWN, Attributes, Constant, ShapeAttr, SymbolRef
from ...ir.types import RESOURCE, STRING, VARIANT
from ...ir.written import UNIT, Dictionary, Location, OpaqueType, Typed, Verbatim
from . import dense, scanner, syntax
from .type_parser import ELEMENT_TYPES, Type, TypeParser

_NUMBER = re.compile(rb"-?(?:0x[0-9a-fA-F]{1,64}|[0-9]{1,400}(\.[0-9]*(?:[eE][-+]?[0-9]+)?)?)(?![\w.])")
_INTEGER_TYPE = re.compile(r"[su]?i([0-9]{1,4})|index")
_FLOAT_TYPE = re.compile(r"[bt]?f[0-9]\w*")
_HASH_NAME = re.compile(rb"#[\w$.]+")
_SHAPE = re.compile(r"#tf_type\.shape<(\*|(?:\?|[0-9]{1,18})(?:x(?:\?|[0-9]{1,18}))*|)>")
_TENSOR_PROTO = re.compile(r'#tf_type<tensor_proto ?: ?"0x(\w*)">')
_SYMBOL = re.compile(r'@(?:([\w$.]+)|"([^"\\]*)")')
_LITERALS = re.compile(rb'(?:[^>"/]++|//[^\n]*+|' + scanner.STRING + rb")*+")
_FLAT_DICTIONARY = re.compile(rb'\{(?:[^{}"/\n]{1,400}+|"[^"\\\n]{0,100}+"){0,40}+\}')
_POSITION = re.compile(r":[0-9]+:[0-9]+$")
_RANGE_END = re.compile(rb"to\s+[0-9]*:[0-9]+")
_BUILTIN_ATTRIBUTES = (b"affine_map", b"affine_set", b"array", b"sparse", b"strided")
_RESOURCE_ENTRY = re.compile(rb'([\w$.]+)"?\s*:\s*"0x')
_MAX_LOCATION = 4000  # characters, with its aliases spelt out; of a longer one, only the node's name is kept
_MAX_LOCATION_DEPTH = 40
_UNKNOWN = Location("", "unknown")
_ALIGNMENT_DIGITS = 8  # in front of a resource's data


class AttributeParser(TypeParser):
    def __init__(self, text: bytes, file: str, first_line: int = 1) -> None:
        super().__init__(text, file, first_line)
        self.locations: dict[bytes, Location] = {}  # by alias
        self.attribute_types: dict[Verbatim, Type] = {}  # of those that are a type
        self.constants: Mapping[
            str, Constant
        ] = {}  # what `dense_resource<name>` may stand for, with no data in the text
        self._dictionaries: dict[bytes, Attributes] = {}
        self._resources: dict[str, memoryview] | None = None

    def dictionary(self) -> Attributes:
        """Or an empty one, if there is none here."""
        if not self.at(b"{"):
            return {}
        spelt = _FLAT_DICTIONARY.match(self.text, self.position)
        if spelt and spelt[0] in self._dictionaries:
            self.move_to(spelt.end())
            return dict(self._dictionaries[spelt[0]])
        attrs: Attributes = {}

        def entry() -> None:
            start, name = self.position, self.name("the name of an attribute")
            if name in attrs or not name:
                raise self.error(f"the attribute {name!r} is given twice" if name else "this name is empty", start)
            attrs[name] = self.attribute() if self.take(b"=") else UNIT

        self.listed(b"{", entry)
        if spelt:
            self._dictionaries[spelt[0]] = dict(attrs)
        return attrs

    def symbol(self) -> str:
        self.expect(b"@")
        return self.name("the name of a symbol")

    def attribute(self) -> Any:
        if self.at(b'"'):
            text = self.string()
            return Verbatim(f"{syntax.quoted(text)} : {self.type().text}") if self.take(b":") else text
        if self.at(b"["):
            return tuple(self.listed(b"[", self.attribute))
        if self.at(b"{"):
            return Dictionary(tuple(sorted(self.dictionary().items())))
        if self.at(b"@"):
            names = [self.symbol()]
            while self.take(b"::"):
                names.append(self.symbol())
            root = SymbolRef(names[0])
            return Verbatim("::".join(map(syntax.symbol, names)), (root,)) if names[1:] else root
        if self.at(b"#"):
            return self._dialect_attribute()
        if number := self.match(_NUMBER):
            return self._number(number)
        if self.at_type():
            type = self.type()
            self.attribute_types[Verbatim(type.text)] = type
            return ELEMENT_TYPES.get(type.text) or Verbatim(type.text)
        word = self.next_word()
        if word == b"loc":
            return Verbatim(f"loc({self.location().text})")
        if word in (b"true", b"false", b"unit") and self.take(word):
            return UNIT if word == b"unit" else word == b"true"
        if word in (b"dense", b"dense_resource"):
            return self._elements()
        if word in _BUILTIN_ATTRIBUTES and self.take(word):
            return self._verbatim(word.decode() + self.body())
        raise self.error("expected an attribute")

    def _verbatim(self, text: str) -> Verbatim:
        symbols = tuple(SymbolRef(bare or quoted) for bare, quoted in _SYMBOL.findall(text))
        return Verbatim(f"{text} : {self.type().text}" if self.take(b":") else text, symbols)

    def _number(self, number: re.Match[bytes]) -> Any:
        literal, has_point = number[0], number[1] is not None
        type = self.type().text if self.take(b":") else "f64" if has_point else "i64"
        if (integer_type := _INTEGER_TYPE.fullmatch(type)) and not has_point:
            value, modulus = scanner.parse_integer(literal), 1 << int(integer_type[1] or 64)
            if not -modulus // 2 <= value < modulus:
                raise self.error(f"this number does not fit in {type}", number.start())
            if type[0] == "i" and value >= modulus // 2:
                value -= modulus
            return bool(value) if type == "i1" else value if type == "i64" else Typed(value, type)
        if not _FLOAT_TYPE.fullmatch(type) or not (has_point or literal.startswith(b"0x")):
            raise self.error(f"this is not a literal of type {type}", number.start())
        if type == "f32" and (has_point or len(literal) <= len("0x00000000")):
            [value] = dense.floats([literal], np.dtype(np.float32))
            with np.errstate(invalid="ignore"):
                if np.float32(float(value)).tobytes() == value.tobytes():  # not so for a signalling NaN
                    return float(value)
        return Verbatim(f"{literal.decode()} : {type}")

    def _dialect_attribute(self) -> Any:
        start = self.position
        name = self.require(_HASH_NAME, "an attribute")[0]
        if b"." not in name and not self.at(b"<"):
            return self.alias(name, start).value
        text = name.decode() + self.body()
        if shape := _SHAPE.fullmatch(text):
            sizes = shape[1].split("x") if shape[1] else []
            return ShapeAttr(None if sizes == ["*"] else tuple(UNKNOWN if size == "?" else int(size) for size in sizes))
        if (proto := _TENSOR_PROTO.fullmatch(text)) and self.take(b":"):
            dtype, shape, _ = (type := self.type()).tensor
            if not dtype.name.startswith("q") or (shape := type.tensor.static_shape) is None:
                return Verbatim(f"{text} : {type.text}")
            try:
                return dense.from_tensor_proto(proto[1], dtype, shape)
            except Unsupported as cause:
                raise self.error(str(cause), start) from None
        return self._verbatim(text)

    def _elements(self) -> Constant | Verbatim:
        text, start, keyword = self.text, self.position, self.word("dense elements")
        opener = self.position
        self.expect(b"<")
        first, digits, name = self.position, None, ""
        if keyword == "dense_resource":
            name = self.name("the name of a resource")
            digits = self._resource(name)
        elif self.at(b'"0x') and (end := text.find(b'"', first + 1)) > 0 and text[end - 1] != ord("\\"):
            digits = memoryview(text)[first + 3 : end]
            self.move_to(end + 1)
        else:
            self.match(_LITERALS)
        last = self.position
        self.expect(b">")
        self.expect(b":")
        type = self.type()
        (dtype, _, quantization), shape = type.tensor, type.tensor.static_shape
        if keyword == "dense_resource" and digits is None:
            return self.constants.get(name) or Verbatim(f"dense_resource<__elided__> : {type.text}")
        if isinstance(dtype, OpaqueType) or dtype in (RESOURCE, VARIANT) or quantization:
            if keyword == "dense_resource":
                raise self.error(f"a resource of type {type.text} is not supported", start)
            after, self.position = self.position, opener
            body, self.position = self.body(), after
            return Verbatim(f"dense{body} : {type.text}")
        if shape is None:
            raise self.error("the type of dense elements must have a static shape", start)
        try:
            if digits is not None and dtype is not STRING:
                return dense.from_hex(digits, dtype, shape)
            return dense.from_literals(text[first:last], dtype, shape, lambda each: self.unescaped(each, first))
        except Unsupported as cause:
            raise self.error(str(cause), first) from None

    def _resource(self, name: str) -> memoryview | None:
        """The hex of a blob in the section that ends the file. One that is not there was elided."""
        if self._resources is None:
            text, self._resources = self.text, {}
            position = text.find(b"{-#", self.position)
            while position >= 0 and (entry := _RESOURCE_ENTRY.search(text, position)):
                position = text.find(b'"', entry.end())
                self._resources[entry[1].decode()] = memoryview(text)[entry.end() + _ALIGNMENT_DIGITS : position]
        return self._resources.get(name)

    def location(self) -> Location:
        """Its name is the node that a `loc(...)` names, or else its place in a file, or else nothing."""
        self.expect(b"loc")
        return self._one_location()

    def _one_location(self) -> Location:
        start, found = self.position, self.listed(b"(", self._location)
        if len(found) != 1:
            raise self.error("expected one location", start)
        return found[0]

    def _location(self) -> Location:
        start = self.position
        if name := self.match(_HASH_NAME):
            return self.location_alias(name[0], start)
        if self.take_word(b"unknown"):
            return _UNKNOWN
        if self.take_word(b"fused"):
            metadata, parts = self.body(), self.listed(b"[", self._location)
            return _composite(parts, f"fused{metadata}[{', '.join(each.text for each in parts)}]")
        if self.take_word(b"callsite"):
            self.expect(b"(")
            self.descend()
            parts = [self._location()]
            self.expect(b"at")
            parts.append(self._location())
            self.depth -= 1
            self.expect(b")")
            return _composite(parts, f"callsite({parts[0].text} at {parts[1].text})")
        text = self.string()
        if self.take(b":"):
            line, column = self.integer(), self.integer() if self.take(b":") else 0
            self.match(_RANGE_END)
            return file_location(text, line, column)
        named = Location(text, syntax.quoted(text))
        return _composite([named], f"{named.text}({self._one_location().text})") if self.at(b"(") else named

    def location_alias(self, name: bytes, position: int) -> Location:
        if name not in self.locations:
            raise self.error(f"the location {name.decode()} is not defined", position)
        return self.locations[name]


def file_location(file: str, line: int, column: int) -> Location:
    """Locations become tensors' names, which should not hold a path."""
    return Location(f"{file.rpartition('/')[2]}:{line}:{column}", f"{syntax.quoted(file)}:{line}:{column}")


def _composite(parts: list[Location], text: str) -> Location:
    """TensorFlow fuses a node's name with its op's, which ends in a colon, and with the lines that made it."""
    best = min(parts, key=lambda x: (not x, x.endswith(":"), bool(_POSITION.search(x))), default=_UNKNOWN)
    is_too_large = len(text) > _MAX_LOCATION or text.count("(") + text.count("[") > _MAX_LOCATION_DEPTH
    return Location(best, syntax.quoted(best) if is_too_large else text)
