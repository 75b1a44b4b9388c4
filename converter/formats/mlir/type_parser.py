"""Reading types, and the aliases that stand for types and attributes."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...ir import UNKNOWN, DType, Shape, TensorType
from ...ir.dims import product
from ...ir.limits import MAX_RANK
from ...ir.types import DTYPES, RESOURCE, VARIANT
from ...ir.written import OpaqueType, WrittenQuantization
from . import syntax
from .scanner import Scanner

ELEMENT_TYPES = {syntax.element_type(dtype): dtype for dtype in DTYPES.values()}

_ALIAS_ALLOWANCE = 1 << 21  # bytes that aliases may expand to, beyond a multiple of the text's own size
_ALIAS_GROWTH = 16
_TENSOR = re.compile(rb'tensor<(?:[^<>"]++|<(?:[^<>"]++|<[^<>"]*+>)*+>)*+>')
_DIMENSION = re.compile(rb"(\?|[0-9]{1,18})\s*x")
_UNRANKED = re.compile(rb"\*\s*x")
_TYPE_NAME = re.compile(
    rb"![\w$.]+|(?:[su]?i[0-9]+|b?f[0-9]+\w*|tf32|index|none|complex|memref|tensor|tuple|vector)(?![\w$.])"
)
_UNIFORM = re.compile(
    r"!quant\.uniform<(i|si|u|ui)([0-9]+)(?:<(-?\d{1,20}):(-?\d{1,20})>)?"  # the storage, and its range
    r":f32(?::(\d{1,9})|:\{0:1,1:([1-9]\d{0,8})\})?,(.*)>"  # an axis or a block size, and the scales
)
_PAIR = re.compile(r"([0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?)(?::(-?[0-9]{1,18}))?")


class Type(NamedTuple):
    text: str  # equal types have equal texts
    tensor: TensorType  # with UNKNOWN for each open size
    held: tuple[Type, ...] = ()  # by a resource or a variant
    element: str = ""  # of a tensor of such, with what they hold


class Alias(NamedTuple):
    value: Any
    spell: Callable[[], str]
    size: int  # about that of its text, with the aliases in it spelt out
    depth: int


class TypeParser(Scanner):
    def __init__(self, text: bytes, file: str, first_line: int = 1) -> None:
        super().__init__(text, file, first_line)
        self.aliases: dict[bytes, Alias] = {}
        self._expansion_left = _ALIAS_ALLOWANCE + _ALIAS_GROWTH * len(text)
        self._tensors: dict[bytes, Type] = {}
        self._opaque: dict[tuple[str, bool], OpaqueType] = {}

    def at_type(self) -> bool:
        return self.at(b"(") or bool(_TYPE_NAME.match(self.text, self.position))

    def type(self) -> Type:
        spelt = _TENSOR.match(self.text, self.position)
        if spelt and (known := self._tensors.get(spelt[0])):
            self.move_to(spelt.end())
            return known
        self.descend()
        type = self._type()
        self.depth -= 1
        if spelt and self.position >= spelt.end() and b"//" not in spelt[0] and b"->" not in spelt[0]:
            self._tensors[spelt[0]] = type
        return type

    def known_type(self, text: str) -> Type:
        """A type that the text implies."""
        return self._tensors.get(text.encode()) or TypeParser(text.encode(), self.file).type()

    def types(self) -> list[Type]:
        return self.separated(self.type)

    def function_type(self) -> tuple[list[Type], list[Type]]:
        inputs = self.listed(b"(", self.type)
        self.expect(b"->")
        return inputs, self.listed(b"(", self.type) if self.at(b"(") else [self.type()]

    def whole(self, text: str, held: tuple[Type, ...] = ()) -> Type:
        """A type that is no tensor, or not one that we can describe."""
        return Type(text, TensorType(self._opaque_type(text, True)), held)

    def alias(self, name: bytes, position: int) -> Alias:
        alias = self.aliases.get(name)
        if alias is None:
            raise self.error(f"the alias {name.decode()} is not defined", position)
        self._expansion_left -= alias.size
        if self._expansion_left < 0:
            raise self.error(f"aliases expand past the limit of {_ALIAS_GROWTH} times the text's size", position)
        self.descend(alias.depth)
        self.depth -= alias.depth
        return alias

    def body(self) -> str:
        """What follows the name of a type or an attribute that we do not know, with its aliases spelt out."""
        if not self.at(b"<"):
            return ""
        return self.bracketed(
            lambda name: self.alias(name, self.position).spell() if name in self.aliases else name.decode()
        )

    def _type(self) -> Type:
        start = self.position
        if self.at(b"("):
            inputs, results = self.function_type()
            return self.whole(syntax.function_type([x.text for x in inputs], [x.text for x in results]))
        name = self.require(_TYPE_NAME, "a type")[0]
        if name == b"tensor":
            return self._tensor(start)
        if name in (b"!tf_type.resource", b"!tf_type.variant") and self.at(b"<"):
            held = tuple(self.listed(b"<", self.type))
            return self.whole(
                f"{name.decode()}<{', '.join(each.text for each in held)}>" if held else name.decode(), held
            )
        if name.startswith(b"!") and b"." not in name and not self.at(b"<"):
            return self.alias(name, start).value
        return self.whole(name.decode() + self.body())

    def _tensor(self, start: int) -> Type:
        opener = self.position
        self.expect(b"<")
        shape: Shape | None = None
        if not self.match(_UNRANKED):
            shape = ()
            while size := self.match(_DIMENSION):
                shape += (UNKNOWN if size[1] == b"?" else int(size[1]),)
                if len(shape) > MAX_RANK:
                    raise self.error(f"this tensor's rank is past the limit of {MAX_RANK}", start)
        element = self.type()
        if self.at(b","):  # an encoding
            self.position = opener
            return self.whole(f"tensor{self.body()}")
        self.expect(b">")
        text = element.text
        if element.held:
            tensor = TensorType(RESOURCE if text.startswith("!tf_type.resource") else VARIANT, shape)
        elif text.startswith("!quant.uniform") and (quantized := self._quantized(text, shape, start)):
            tensor = quantized
            return Type(syntax.tensor_type(tensor), tensor)
        else:
            tensor = TensorType(ELEMENT_TYPES.get(text) or self._opaque_type(text, False), shape)
        return Type(syntax.tensor_of(text, shape), tensor, element.held, text if element.held else "")

    def _quantized(self, text: str, shape: Shape | None, position: int) -> TensorType | None:
        """None for what TFLite cannot store: other widths, ranges or expressed types."""
        found = _UNIFORM.fullmatch(text.replace(" ", ""))
        if found is None:
            return None
        sign, bits, low, high, axis, block, parameters = found.groups()
        dtype = DTYPES.get(f"{'u' if sign[0] == 'u' else ''}int{bits}")
        pairs = [_PAIR.fullmatch(pair.strip("{}")) for pair in parameters.split(",")]
        if dtype is None or not all(pairs) or (not axis and not block and len(pairs) > 1):
            return None
        if block and (len(shape or ()) != 2 or product(shape or ()) != len(pairs) * int(block)):
            return None
        least, most = syntax.storage_range(dtype)
        if low is not None and (int(low) - least not in (0, 1) or int(high) != most):
            return None
        scales = [float(pair[1]) for pair in pairs if pair]
        if not all(math.isfinite(scale) and scale <= np.finfo(np.float32).max.item() for scale in scales):
            raise self.error("a scale of this type is too large", position)
        axis = None if axis is None else int(axis)
        if axis is not None and shape is not None and (axis >= len(shape) or shape[axis] not in (UNKNOWN, len(scales))):
            raise self.error(f"this type has {len(scales)} scales, which do not fit its axis {axis}", position)
        zero_points = [int(pair[2] or 0) for pair in pairs if pair]
        is_narrow = low is not None and int(low) != least
        return TensorType(dtype, shape, WrittenQuantization(scales, zero_points, axis, is_narrow, int(block or 0)))

    def _opaque_type(self, text: str, is_whole: bool) -> DType:
        return self._opaque.setdefault((text, is_whole), OpaqueType(text, is_whole))
