"""The forms of their own that upstream prints some ops in. Each reads as the op's generic form would."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ...ir import Attributes, Block, Constant, Op, SymbolRef, Value
from ...ir.written import UNIT, Dictionary, Typed, Verbatim
from . import syntax
from .dialects import attribute_text
from .extensions import extension
from .type_parser import Type

if TYPE_CHECKING:
    from .parser import Argument, Parser, Use

_SHORT_NAMES = {"module": "builtin.module"} | {
    name: f"func.{name}" for name in ("func", "return", "call", "call_indirect", "constant")
}
FETCH, ISLAND_YIELD, CONTROL = "tf_executor.fetch", "tf_executor.yield", "!tf_executor.control"
_TOKEN = "!tf_executor.token"


class Parsed(NamedTuple):
    name: str
    operands: Sequence[Value]
    types: Sequence[Type]
    attrs: Attributes
    regions: Sequence[Block] = ()
    like: Op | None = None  # the op that this one wraps, and that bears the location of both
    properties: Collection[str] = ()  # the attributes that stood between <{ and }>


def custom_form(p: Parser) -> Parsed:
    start, word = p.position, p.word("an op, or '}'")
    name = _SHORT_NAMES.get(word, word)
    read = _FORMS.get(name) or (_tfl_op if name.startswith("tfl.") else None)
    if read is None and (dialect := extension(name)):
        read = getattr(dialect, "custom_form", None)
    parsed = read(p, name) if read else None
    if parsed is None:
        raise p.error(f"custom op '{word}' is unknown; print it with --mlir-print-op-generic", start)
    return parsed


def _keyword_attributes(p: Parser) -> Attributes:
    return p.dictionary() if p.take_word(b"attributes") else {}


def _visibility(p: Parser) -> Attributes:
    return next(({"sym_visibility": x.decode()} for x in (b"private", b"public", b"nested") if p.take_word(x)), {})


def _values(uses: Sequence[Use]) -> list[Value]:
    return [use.value for use in uses]


def colon_type(p: Parser) -> Type:
    p.expect(b":")
    return p.type()


def _module(p: Parser, name: str) -> Parsed:
    attrs = {"sym_name": p.symbol()} if p.at(b"@") else {}
    return Parsed(name, (), (), attrs | _keyword_attributes(p), [p.region(is_isolated=True)])


def function_form(p: Parser, name: str) -> Parsed:
    start, attrs = p.position, _visibility(p) | {"sym_name": p.symbol()}
    arguments: list[Argument] = []

    def typed(is_argument: bool) -> tuple[str, Dictionary]:
        if is_named := is_argument and p.at(b"%"):
            arguments.append(p.argument())
        text = (arguments[-1].type if is_named else p.type()).text
        own = Dictionary(tuple(sorted(p.dictionary().items())))
        p.skip_location()
        return text, own

    inputs, results = p.listed(b"(", lambda: typed(True)), []
    if p.take(b"->"):
        results = p.listed(b"(", lambda: typed(False)) if p.at(b"(") else [(p.type().text, Dictionary(()))]
    attrs |= _keyword_attributes(p)
    attrs["function_type"] = Verbatim(syntax.function_type([text for text, _ in inputs], [text for text, _ in results]))
    for key, listed in (("arg_attrs", inputs), ("res_attrs", results)):
        if any(own.items for _, own in listed):
            attrs[key] = tuple(own for _, own in listed)
    if not p.at(b"{") or p.at(b"{-#"):
        body = Block()
        body.finish(())
    elif len(arguments) in (0, len(inputs)):
        body = p.region(arguments, is_isolated=True)
    else:
        raise p.error("some arguments of this function have no names", start)
    return Parsed(name, (), (), attrs, [body])


def terminator_form(p: Parser, name: str) -> Parsed:
    attrs, uses, types = p.dictionary(), p.uses(), []
    start = p.position
    if uses:
        p.expect(b":")
        types = p.types()
    return Parsed(name, p.checked(uses, types, start), (), attrs | p.dictionary())


def _call(p: Parser, name: str) -> Parsed:
    callee, uses, attrs = SymbolRef(p.symbol()), p.listed(b"(", p.use), p.dictionary()
    p.expect(b":")
    return Parsed(name, *p.signature(uses), attrs | {"callee": callee})


def _constant(p: Parser, name: str) -> Parsed:
    attrs, start = p.dictionary(), p.position
    value = p.attribute()
    if isinstance(value, Constant):
        type = syntax.tensor_of(syntax.element_type(value.dtype), value.shape)
    elif type_name := {bool: "i1", int: "i64"}.get(value.__class__):
        type = type_name
    elif isinstance(value, Verbatim | Typed | float) and " : " in (text := attribute_text(value)):
        type = text.rpartition(" : ")[2]
    else:
        raise p.error("expected a value with a type", start)
    return Parsed(name, (), [p.known_type(type)], attrs | {"value": value})


def _conversion(p: Parser, name: str) -> Parsed:
    use, attrs, start = p.use(), p.dictionary(), p.position
    operands = p.checked([use], [colon_type(p)], start)
    p.expect(b"to")
    return Parsed(name, operands, [p.type()], attrs)


def _tfl_op(p: Parser, name: str) -> Parsed:
    """`tfl.add(%a, %b) {...} : (A, B) -> C`, or without brackets if there is only one type."""
    is_bracketed = p.at(b"(")
    uses = p.listed(b"(", p.use) if is_bracketed else p.uses()
    properties = p.properties()
    attrs = properties | p.dictionary()
    p.expect(b":")
    if is_bracketed:
        return Parsed(name, *p.signature(uses), attrs, properties=properties.keys())
    start, type = p.position, p.type()
    return Parsed(name, p.checked(uses, [type] * len(uses), start), [type], attrs, properties=properties.keys())


def _yielded(p: Parser, region: Block, terminator: str, position: int) -> list[Type]:
    last = region.terminator.previous
    if last is None or last.name != terminator:
        raise p.error(f"this region must end in {terminator}", position)
    return [p.types_of[value] for value in last.operands]


def _graph(p: Parser, name: str) -> Parsed:
    start, region = p.position, p.region()
    types = [type for type in _yielded(p, region, FETCH, start) if type.text != CONTROL]
    return Parsed(name, (), types, p.dictionary(), [region])


def _island(p: Parser, name: str) -> Parsed:
    is_tfl = name.startswith("tfl.")
    terminator, control = ("tfl.yield", "!tfl.control") if is_tfl else (ISLAND_YIELD, CONTROL)
    controls = _values(p.listed(b"(", p.use)) if p.at(b"(") else []
    start, wrapped = p.position, None
    if p.take_word(b"controls" if is_tfl else b"wraps"):
        p.descend()
        region = Block()
        wrapped = region.insert(p.unnamed_op())
        region.insert(p.build(Parsed(terminator, wrapped.results, (), {}), start))
        region.finish(())
        p.depth -= 1
    else:
        region = p.region()
    types = [*_yielded(p, region, terminator, start), p.whole(control)]
    return Parsed(name, controls, types, p.dictionary(), [region], wrapped)


def _dataflow(p: Parser, name: str) -> Parsed:
    """TF1's control flow. Each op gives a function type, or just the type of its data."""
    kind, attrs = name.removeprefix("tf_executor."), {}
    uses = (p.listed(b"[", p.use) if kind == "NextIteration.Sink" else []) + p.uses()
    if kind == "_SwitchN":
        p.expect(b"of")
        attrs["num_outs"] = p.integer()
        uses += p.listed(b"(", p.use) if p.at(b"(") else []
        if not 0 <= attrs["num_outs"] <= 10_000:
            raise p.error("a switch has up to 10000 outputs")
    elif kind == "Enter":
        p.expect(b"frame")
        attrs["frame_name"] = p.string()
        attrs["parallel_iterations"] = p.integer() if p.take_word(b"parallel_iterations") else 10
        attrs["is_constant"] = p.take_word(b"constant")
    types = [p.whole(CONTROL)]
    if kind != "ControlTrigger":
        p.expect(b":")
        if p.at(b"("):
            _, types = p.signature(uses)
        elif kind == "NextIteration.Sink":
            p.type()
            types = []
        else:
            data = [p.type()] * attrs.get("num_outs", 2 if kind == "Switch" else 1)
            extra = {"Merge": [p.known_type("tensor<i32>")], "NextIteration.Source": [p.whole(_TOKEN)]}
            types = data + extra.get(kind, []) + types
    return Parsed(name, _values(uses), types, p.dictionary() | attrs)


def _replicate(p: Parser, name: str) -> Parsed:
    """An argument stands for one operand in each replica, or for a packed one that all share."""

    def binding() -> tuple[bool, list[Use], Argument]:
        is_packed = not p.at(b"[")
        uses = [p.use()] if is_packed else p.listed(b"[", p.use)
        p.expect(b"as")
        return is_packed, uses, p.argument()

    bindings = sorted(p.listed(b"(", binding) if p.at(b"(") else [], key=lambda each: each[0])
    start, attrs = p.position, p.dictionary()
    count = attrs.get("n")
    if not isinstance(count, Typed) or not 0 < count.number <= 10_000:
        raise p.error("expected the number of replicas, up to 10000, as in {n = 2 : i32}", start)
    region = p.region([argument for _, _, argument in bindings])
    operands, packed = [use.value for _, uses, _ in bindings for use in uses], sum(each[0] for each in bindings)
    attrs["operandSegmentSizes"] = Verbatim(f"array<i32: {len(operands) - packed}, {packed}>")
    types = [type for type in _yielded(p, region, "tf_device.return", start) for _ in range(count.number)]
    return Parsed(name, operands, types, attrs, [region])


def _global(p: Parser, name: str) -> Parsed:
    attrs = _visibility(p) | ({"is_mutable": UNIT} if p.take_word(b"mutable") else {}) | {"sym_name": p.symbol()}
    if p.take(b"("):
        attrs["value"] = p.attribute()
        p.expect(b")")
    return Parsed(name, (), (), attrs | {"type": Verbatim(colon_type(p).text)} | p.dictionary())


def _global_load(p: Parser, name: str) -> Parsed:
    attrs = {"global": SymbolRef(p.symbol())}
    return Parsed(name, (), [colon_type(p)], attrs | p.dictionary())


def _global_store(p: Parser, name: str) -> Parsed:
    attrs = {"global": SymbolRef(p.symbol())}
    p.expect(b"=")
    use = p.use()
    return Parsed(name, p.checked([use], [colon_type(p)], use.position), (), attrs | p.dictionary())


_DATAFLOW = "Switch _SwitchN Merge Enter Exit LoopCond NextIteration.Source NextIteration.Sink ControlTrigger"
_FORMS: dict[str, Callable[[Parser, str], Parsed]] = {
    "builtin.module": _module,
    "func.func": function_form,
    "func.call": _call,
    "arith.constant": _constant,
    "tf_executor.graph": _graph,
    "tf_device.replicate": _replicate,
    "ml_program.global": _global,
    "ml_program.global_store": _global_store,
    **dict.fromkeys(["ml_program.global_load", "ml_program.global_load_const"], _global_load),
    **dict.fromkeys(["tf_executor.island", "tfl.control_node"], _island),
    **dict.fromkeys(["func.return", FETCH, ISLAND_YIELD, "tf_device.return"], terminator_form),
    **dict.fromkeys(["tensor.cast", "quant.qcast", "quant.dcast", "quant.scast"], _conversion),
    **{f"tf_executor.{kind}": _dataflow for kind in _DATAFLOW.split()},
}
