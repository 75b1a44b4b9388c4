"""From text to a module that says just what the text says."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...errors import Unsupported
from ...ir import VARIABLE, YIELD, Attributes, Block, Constant, Function, Module, Op, OpDef, Value
from ...ir.written import Dictionary, Verbatim, WrittenOp
from ...ops import control
from . import syntax
from .binding import bind_call, bind_tf, bind_tfl
from .dialects import terminator_of
from .executor import EXECUTOR_RECORDS
from .extensions import extension
from .parser import Parser
from .scanner import TextError

_CONSTANTS = frozenset(
    ["tf.Const", "arith.constant", "tfl.pseudo_const", "tfl.pseudo_qconst", "stablehlo.constant", "mhlo.constant"]
)
_MAY_LACK_A_TERMINATOR = ("stablehlo", "mhlo", "vhlo")


def parse_mlir(
    text: bytes | str, file: str = "<text>", first_line: int = 1, constants: Mapping[str, Constant] | None = None
) -> Module:
    """The module is verbatim: `as_model` makes it one that can be converted. A fault raises TextError."""
    p = Parser(text.encode() if isinstance(text, str) else text, file, first_line)
    p.constants = constants or {}
    return _Reader(p).module


class _Reader:
    def __init__(self, p: Parser) -> None:
        self._p = p
        self._calls: list[Op] = []
        self.module = module = Module()
        module.is_verbatim = True
        ops = p.file_contents()
        if len(ops) == 1 and ops[0].name == "builtin.module":
            module.attrs, ops = ops[0].attrs, self._only_region(ops[0]).ops()[:-1]
        module.written.elements = {value: type.element for value, type in p.types_of.items() if type.element}
        symbols: dict[str, Op] = {}
        for op in ops:
            name = op.attrs.get("sym_name")
            if isinstance(name, str) and symbols.setdefault(name, op) is not op:
                raise p.error(f"redefinition of symbol named '{name}'", p.positions[op])
            if op.name == "func.func" and (body := self._only_region(op)).first is not body.last:
                module.add(self._function(op, body))
            else:
                module.declarations.append(op)
                self._leave(op)
        for call in self._calls:
            self._check_call(call, symbols.get(call.attrs["callee"].name))

    def _error(self, op: Op, message: object, name: str = "") -> TextError:
        return self._p.error(f"'{name or op.name}' op {message}", self._p.positions[op])

    def _only_region(self, op: Op) -> Block:
        if len(op.regions) != 1 or op.operands or op.results:
            raise self._error(op, "requires one region, and no operands or results")
        return op.regions[0]

    def _leave(self, op: Op) -> None:
        """Keep an op outside the functions, with all inside it, as it is. No pass looks at it."""
        for each in control.nest(op):
            if each.definition is not YIELD:
                self._note(each)
                self.module.written.unterminated.update(each.regions)

    def _note(self, op: Op) -> WrittenOp:
        written = self.module.written.ops[op] = WrittenOp(op.name, op.attrs, self._p.properties_of.get(op, ()))
        return written

    def _function(self, op: Op, body: Block) -> Function:
        attrs = dict(op.attrs)
        name, declared = attrs.pop("sym_name", None), attrs.pop("function_type", None)
        if not isinstance(name, str) or not isinstance(declared, Verbatim):
            raise self._error(op, "requires the attributes 'sym_name' and 'function_type'")
        last = body.terminator.previous
        assert last is not None
        if last.name == "func.return" and (found := self._signature(body.arguments, last.operands)) != declared.text:
            raise self._error(last, f"makes the function {found[:400]}, but it is declared {declared.text[:400]}")
        self._region(body, op)
        body.parent = None
        function = Function(name, body, attrs=attrs)
        function.visibility = attrs.pop("sym_visibility", "public")
        if function.visibility not in ("public", "private", "nested"):
            raise self._error(op, "must be public, private or nested")
        arguments = self._listed(op, attrs.pop("arg_attrs", ()), len(body.arguments))
        function.argument_attrs = {body.arguments[index]: own for index, own in arguments.items()}
        function.result_attrs = self._listed(op, attrs.pop("res_attrs", ()), len(body.results))
        return function

    def _listed(self, op: Op, listed: Any, count: int) -> dict[int, Attributes]:
        if type(listed) is not tuple or len(listed) not in (0, count) or not all(type(x) is Dictionary for x in listed):
            raise self._error(op, "requires a dictionary of attributes for each argument and result")
        return {index: dict(each.items) for index, each in enumerate(listed) if each.items}

    def _signature(self, inputs: list[Value], results: list[Value]) -> str:
        types_of = self._p.types_of
        return syntax.function_type([types_of[x].text for x in inputs], [types_of[x].text for x in results])

    def _check_call(self, call: Op, callee: Op | None) -> None:
        declared = callee.attrs.get("function_type") if callee and callee.name == "func.func" else None
        if not isinstance(declared, Verbatim):
            raise self._error(call, f"'{call.attrs['callee'].name}' does not reference a valid function")
        if declared.text != self._signature(call.operands, call.results):
            raise self._error(call, f"does not have the type of its callee, {declared.text[:400]}")

    def _region(self, block: Block, holder: Op) -> None:
        terminator, last = terminator_of(holder.name), block.terminator.previous
        if last is not None and last.name == terminator and not last.results and not last.regions:
            block.terminator.erase()
            self._note(last)
            last.definition = YIELD
        elif last is None or terminator is None or holder.definition.dialect in _MAY_LACK_A_TERMINATOR:
            self.module.written.unterminated.add(block)
        else:
            raise self._error(holder, f"expects its region to end in '{terminator}'")
        for op in block.ops()[:-1]:
            for region in op.regions:
                self._region(region, op)
            self._op(op, block)

    def _op(self, op: Op, block: Block) -> None:
        written = self._note(op)
        is_used_value = len(op.results) == 1 and op.result.uses and not op.operands and not op.regions
        if is_used_value and op.name == "tfl.no_value" and op.result.dtype.name == "none":
            return self._free(op, Value.absent(), block)
        if is_used_value and op.name in _CONSTANTS and isinstance(op.attrs.get("value"), Constant):
            return self._constant(op, block)
        operands = list(op.operands)
        try:
            self._bind(op)
        except Unsupported as cause:
            raise self._error(op, cause, written.name) from None
        replaced = {new: old for new, old in zip(op.operands, operands, strict=False) if new is not old}
        self.module.written.ops[op] = written._replace(record=op.definition, understood=op.attrs, operands=replaced)
        op.attrs = dict(op.attrs)

    def _bind(self, op: Op) -> None:
        name, dialect = op.name, op.definition.dialect
        if name in _CONSTANTS or name == "tfl.no_value":  # unused, or with data that only text can hold
            if not op.results or "value" not in op.attrs:
                raise Unsupported("requires a result, and attribute 'value'")
            op.definition = OpDef(dialect, op.definition.short_name)
        elif name == "func.call":
            bind_call(op, control.FUNC_CALL, "callee")
            self._calls.append(op)
        elif dialect in ("tf", "tfl"):
            (bind_tf if dialect == "tf" else bind_tfl)(op, [self._p.types_of[result] for result in op.results])
        elif name in EXECUTOR_RECORDS:
            if len(op.regions) != 1 or op.regions[0] in self.module.written.unterminated:
                raise Unsupported("requires one region that is not empty")
            op.definition = EXECUTOR_RECORDS[name]
        elif bind := getattr(extension(name), "bind", None):
            bind(op, self._p)

    def _constant(self, op: Op, block: Block) -> None:
        constant, (dtype, shape, quantization) = op.attrs["value"], op.result.type
        is_open = shape is None or len(shape) == len(constant.shape)
        sizes = zip(shape or (), constant.shape, strict=False)
        if dtype is not constant.dtype or not is_open or any(isinstance(a, int) and a != b for a, b in sizes):
            if type(dtype) is type(constant.dtype):
                raise self._error(op, "has a value that is not of its result's type")
        elif op.attrs.get("tfl.is_variable") is True:
            op.definition, op.attrs = VARIABLE, {}
            return
        elif shape == constant.shape:
            return self._free(op, Value.of(constant, op.location, quantization), block)
        else:  # its users are declared with the looser type, so only a pass may tell them more
            value = Value.of(constant, op.location, quantization)
            op.definition = OpDef(op.definition.dialect, op.definition.short_name, lower=lambda b: value)
            return
        op.definition = OpDef(op.definition.dialect, op.definition.short_name)

    def _free(self, op: Op, value: Value, block: Block) -> None:
        """Our constants are values that no op defines."""
        written = self.module.written
        written.ops[value], written.homes[value] = written.ops.pop(op), block
        self._p.types_of[value] = self._p.types_of[op.result]
        op.result.replace_uses(value)
        op.erase()
