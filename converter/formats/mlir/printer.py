"""Ops and functions as pieces of text. Ops take MLIR's generic form, which no release of a dialect changes.

Only the scaffolding around them has its custom form: modules, functions, calls, returns, graphs and islands.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

import numpy as np

from ...ir import VARIABLE, Block, Constant, Function, Op, Value
from ..kernels import absent_operands
from ..subgraphs import Subgraph
from . import syntax
from .dialects import Piece, Spelt, attribute, attribute_dict, result_types, spell_op

_INDENT = "  "
_BARE_TERMINATORS = {
    "func.return": "return",
    **{name: name for name in ("tf_executor.fetch", "tf_executor.yield", "tf_device.return")},
}
_TF_CAST, _CAST = Spelt("tf.Cast", {"Truncate": ["false"]}), Spelt("tensor.cast", {})

Attrs: TypeAlias = Mapping[str, list[Piece]]


class Style(NamedTuple):
    is_generic: bool = False
    has_locations: bool = True


class Operand(NamedTuple):
    name: str
    type: str


class Region(NamedTuple):
    body: Subgraph
    terminator: Spelt | None
    location: str = ""  # of the terminator


class Header(NamedTuple):
    """A function, but for its body."""

    name: str
    visibility: str
    attrs: Attrs
    argument_attrs: Sequence[Attrs]
    result_attrs: Sequence[Attrs]


def as_it_stands(block: Block) -> Subgraph:
    return Subgraph(block.arguments, block.ops()[:-1], list(block.results))


class Printer:
    def __init__(self, style: Style) -> None:
        self.pieces: list[Piece] = []
        self.style = style
        self.indent = ""
        self.visible: dict[Value | None, Operand] = {}  # None stands for an absent operand
        self.returns_tfl = False  # whether a constant that only a terminator uses is in the tfl dialect
        self._results = self._arguments = 0

    def type_of(self, value: Value) -> str:
        op = value.op
        return result_types(op)[0] if op is not None and value is op.result else syntax.tensor_type(value.type)

    def spell(self, op: Op) -> Spelt:
        return spell_op(op)

    def spell_constant(self, value: Value, is_tfl: bool) -> Spelt:
        assert value.constant is not None, "an operand is used before it is defined"
        if value.type.quantization:
            return Spelt("tfl.pseudo_qconst", {"value": [value.constant], "qtype": [self.type_of(value)]})
        return Spelt("tfl.pseudo_const" if is_tfl else "tf.Const", {"value": [value.constant]})

    def op(self, op: Op) -> None:
        raise NotImplementedError

    @contextmanager
    def module(self, attrs: Attrs, name: str | None = None) -> Iterator[None]:
        if self.style.is_generic:
            self._open('"builtin.module"()', *_properties({"sym_name": attribute(name)} if name else {}), " ({")
            yield
            self._close("})", *attribute_dict(attrs), " : () -> ()")
        else:
            self._open(f"module {syntax.symbol(name)}" if name else "module", *_keyword_attributes(attrs), " {")
            yield
            self._close("}")

    def function(self, header: Header, region: Region) -> None:
        outside, self.visible = self.visible, {}
        counts, self._results, self._arguments = (self._results, self._arguments), 0, 0
        (self._generic_function if self.style.is_generic else self._custom_function)(header, region)
        self.visible, (self._results, self._arguments) = outside, counts

    def _custom_function(self, header: Header, region: Region) -> None:
        inputs, results = self._declare(region.body.inputs), list(map(self.type_of, region.body.outputs))
        is_bare = len(results) == 1 and not any(header.result_attrs) and not results[0].startswith("(")
        self._open(
            f"func.func {'' if header.visibility == 'public' else header.visibility + ' '}{syntax.symbol(header.name)}",
            *_bracketed(inputs, header.argument_attrs),
            " -> " if results else "",
            *(results if is_bare or not results else _bracketed(results, header.result_attrs)),
            *_keyword_attributes(header.attrs),
            " {",
        )
        self._body(region)
        self._close("}")

    def _generic_function(self, header: Header, region: Region) -> None:
        inputs, results = ([self.type_of(x) for x in values] for values in (region.body.inputs, region.body.outputs))
        own: dict[str, list[Piece]] = {
            "function_type": [syntax.function_type(inputs, results)],
            "sym_name": attribute(header.name),
        }
        if header.visibility != "public":
            own["sym_visibility"] = attribute(header.visibility)
        for key, listed in (("arg_attrs", header.argument_attrs), ("res_attrs", header.result_attrs)):
            if any(listed):
                own[key] = ["[", *[x for each in listed for x in (",", *(attribute_dict(each) or [" {}"]))][1:], "]"]
                own[key][1] = str(own[key][1]).lstrip()
        self.pieces += self.indent, '"func.func"()', *_properties(own)
        self._regions([region])
        self.pieces += *attribute_dict(header.attrs), " : () -> ()\n"

    def _declare(self, arguments: Sequence[Value]) -> list[str]:
        """Bring them into scope, and return their declarations."""
        for value in arguments:
            self.visible[value] = Operand(f"%arg{self._arguments}", self.type_of(value))
            self._arguments += 1
        return [": ".join(self.visible[value]) for value in arguments]

    def _body(self, region: Region) -> None:
        for op in region.body.ops:
            if op.definition is VARIABLE:
                self._variable(op)
            else:
                self.op(op)
        if region.terminator:
            self.emit(
                region.terminator, [self.use(x, self.returns_tfl) for x in region.body.outputs], (), region.location
            )

    def _variable(self, op: Op) -> None:
        """Upstream has a constant of zeros, and knows which operands of each op are variables."""
        dtype, _, quantization = op.result.type
        zeros = Constant.of(np.broadcast_to(np.zeros((), dtype.numpy), op.result.type.static_shape or ()), dtype)
        spelt = self.spell_constant(Value.of(zeros, "", quantization), is_tfl=True)
        spelt.attrs["tfl.is_variable"] = attribute(True)
        [self.visible[op.result]] = self.emit(spelt, (), [self.type_of(op.result)], op.location)

    def call(self, op: Op, callee: Function, operands: list[Operand]) -> None:
        """A call must have just the type of its function, and a pass may have learnt more shapes on either side."""

        def cast(operand: Operand, like: Value) -> Operand:
            type = self.type_of(like)
            spelt = _CAST if like.type.quantization else _TF_CAST  # TensorFlow's tools lack the tensor dialect
            return operand if operand.type == type else self.emit(spelt, [operand], [type], op.location)[0]

        operands = list(map(cast, operands, callee.body.arguments))
        results = self.emit(self.spell(op), operands, list(map(self.type_of, callee.body.results)), op.location)
        self.visible.update(zip(op.results, list(map(cast, results, op.results)), strict=True))

    def operand_values(self, op: Op) -> Sequence[Value]:
        return op.operands

    def operands(self, op: Op) -> list[Operand]:
        is_tfl = op.definition.dialect == "tfl"
        return [self.use(value, is_tfl) for value in (*self.operand_values(op), *[None] * absent_operands(op))]

    def use(self, value: Value | None, is_tfl: bool) -> Operand:
        """A constant or an absent operand becomes an op in front of its first use."""
        if value is not None and value.is_absent:
            value = None
        if value not in self.visible:
            if value is None:
                [self.visible[value]] = self.emit(Spelt("tfl.no_value", {"value": []}), (), ["none"])
            else:
                spelt = self.spell_constant(value, is_tfl)
                [self.visible[value]] = self.emit(spelt, (), [self.type_of(value)], value.name)
        return self.visible[value]

    def emit(
        self,
        spelt: Spelt,
        operands: Sequence[Operand] = (),
        types: Sequence[str] = (),
        location: str = "",
        regions: Sequence[Region] = (),
    ) -> list[Operand]:
        """Print one op, and return its results."""
        results = self.assign(types)
        self.after_assignment(spelt, operands, types, location, regions)
        return results

    def assign(self, types: Sequence[str]) -> list[Operand]:
        """Begin a line by naming the results."""
        base, is_single = f"%{self._results}", len(types) == 1
        self._results += bool(types)
        self.pieces.append(
            self.indent + ("" if not types else f"{base} = " if is_single else f"{base}:{len(types)} = ")
        )
        return [Operand(base if is_single else f"{base}#{index}", type) for index, type in enumerate(types)]

    def after_assignment(
        self, spelt: Spelt, operands: Sequence[Operand], types: Sequence[str], location: str, regions: Sequence[Region]
    ) -> None:
        if self.style.is_generic or not self._custom_op(spelt, operands, types, regions):
            name, attrs, properties = spelt
            self.pieces.append(f"{syntax.quoted(name)}({_names(operands)})")
            if properties:
                self.pieces += _properties({key: attrs[key] for key in attrs if key in properties})
                attrs = {key: attrs[key] for key in attrs if key not in properties}
            self._regions(regions)
            self.pieces += *attribute_dict(attrs), f" : {syntax.function_type([x.type for x in operands], types)}"
        where = syntax.location(location) if self.style.has_locations else ""
        self.pieces.append(f" loc({where})\n" if where else "\n")

    def _custom_op(
        self, spelt: Spelt, operands: Sequence[Operand], types: Sequence[str], regions: Sequence[Region]
    ) -> bool:
        name, attrs, _ = spelt
        if name in _BARE_TERMINATORS and not (attrs or types or regions):
            listed = f" {_names(operands)} : {', '.join(x.type for x in operands)}" if operands else ""
            self.pieces.append((_BARE_TERMINATORS[name] if self.indent == 2 * _INDENT else name) + listed)
        elif name == "func.call" and attrs.keys() == {"callee"} and not regions and _is_symbol(attrs["callee"]):
            type = syntax.function_type([x.type for x in operands], types)
            call = "call " if self.indent == 2 * _INDENT else "func.call "
            self.pieces += call, *attrs["callee"], f"({_names(operands)}) : {type}"
        elif name == "arith.constant" and attrs.keys() == {"value"} and _is_of_type(attrs["value"], types):
            self.pieces += "arith.constant ", *attrs["value"]
        elif name in ("tf_executor.graph", "tf_executor.island") and _is_executor_region(regions):
            self.pieces.append(f"{name}({_names(operands)}) {{\n" if operands else f"{name} {{\n")
            self._region(regions[0])
            self.pieces += f"{self.indent}}}", *attribute_dict(attrs)
        else:
            return False
        return True

    def _regions(self, regions: Sequence[Region]) -> None:
        for index, region in enumerate(regions):
            self.pieces.append(", {\n" if index else " ({\n")
            self._region(region)
            self.pieces.append(self.indent + ("})" if index == len(regions) - 1 else "}"))

    def _region(self, region: Region) -> None:
        visible_outside = len(self.visible)
        if region.body.inputs:
            self.pieces.append(f"{self.indent}^bb0({', '.join(self._declare(region.body.inputs))}):\n")
        self.indent += _INDENT
        self._body(region)
        self.indent = self.indent.removesuffix(_INDENT)
        while len(self.visible) > visible_outside:
            self.visible.popitem()

    def _open(self, *pieces: Piece) -> None:
        self.pieces += self.indent, *pieces, "\n"
        self.indent += _INDENT

    def _close(self, *pieces: Piece) -> None:
        self.indent = self.indent.removesuffix(_INDENT)
        self.pieces += self.indent, *pieces, "\n"


def _names(operands: Sequence[Operand]) -> str:
    return ", ".join(operand.name for operand in operands)


def _properties(attrs: Attrs) -> list[Piece]:
    first, *rest = attribute_dict(attrs) or [""]
    return [f" <{str(first)[1:]}", *rest, ">"] if attrs else []


def _keyword_attributes(attrs: Attrs) -> list[Piece]:
    return [" attributes", *attribute_dict(attrs)] if attrs else []


def _bracketed(declarations: Sequence[str], attrs: Sequence[Attrs]) -> list[Piece]:
    pairs = zip(declarations, attrs or [{}] * len(declarations), strict=True)
    return ["(", *[piece for text, own in pairs for piece in (", ", text, *attribute_dict(own))][1:], ")"]


def _is_symbol(pieces: Sequence[Piece]) -> bool:
    return len(pieces) == 1 and str(pieces[0]).startswith("@") and "::" not in str(pieces[0])


def _is_of_type(pieces: Sequence[Piece], types: Sequence[str]) -> bool:
    """Whether the attribute is a tensor that says the one result's type itself."""
    if len(pieces) != 1 or not isinstance(value := pieces[0], Constant):
        return False
    return list(types) == [syntax.tensor_of(syntax.element_type(value.dtype), value.shape)]


def _is_executor_region(regions: Sequence[Region]) -> bool:
    return len(regions) == 1 and regions[0].terminator is not None and not regions[0].body.inputs
