"""The forms of their own that StableHLO and CHLO print their ops in. Each reads as the op's generic form would."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from ....ir import Attributes, Block, Constant, Op
from ....ir.written import Typed, Verbatim
from ....ops.stablehlo.families import record_named
from .. import syntax
from ..custom_forms import Parsed
from ..parser import Argument, Parser, Use
from ..type_parser import Type

_ARRAYS = {"dims": "broadcast_dimensions", "sizes": "broadcast_sizes"}
_KEYWORDS: dict[str, dict[str, str]] = {
    "broadcast": _ARRAYS,
    "broadcast_in_dim": _ARRAYS,
    "dynamic_broadcast_in_dim": _ARRAYS,
    "concatenate": {"dim": "dimension"},
    "get_dimension_size": {"dim": "dimension"},
    "set_dimension_size": {"dim": "dimension"},
    "iota": {"dim": "iota_dimension"},
    "dynamic_iota": {"dim": "iota_dimension"},
    "transpose": {"dims": "permutation"},
    "reverse": {"dims": "dimensions"},
    "dynamic_slice": {"sizes": "slice_sizes"},
    "pad": {"low": "edge_padding_low", "high": "edge_padding_high", "interior": "interior_padding"},
    "fft": {"length": "fft_length", "type": "fft_type"},
    "einsum": {"config": "einsum_config"},
    "rng": {"distribution": "rng_distribution"},
    "rng_bit_generator": {"algorithm": "rng_algorithm"},
}
"""By op, the attributes that its keywords stand for."""

_WINDOW = {"stride": "window_strides", "lhs_dilate": "lhs_dilation", "rhs_dilate": "rhs_dilation"}
_VALUE_NAME = re.compile(rb"%[\w$.-]+")
_FLOAT_FORMAT = re.compile(rb"e([0-9]{1,4})m([0-9]{1,4})")
_LAYOUTS = re.compile(rb"(\[[\w\s,?]*\])\s*x\s*(\[[\w\s,?]*\])\s*->\s*(\[[\w\s,?]*\])")


def custom_form(p: Parser, name: str) -> Parsed:
    return _FORMS.get(name.partition(".")[2], _operands_and_keywords)(p, name)


def bind(op: Op, p: Parser) -> None:
    """Attributes stay as they are written. An op with a side effect keeps a record that promises nothing."""
    record = record_named(op.name)
    if record is not None and record.name == op.name and not op.attrs.get("has_side_effect"):
        op.definition = record


def _integers(p: Parser) -> list[int]:
    return p.listed(b"[", p.integer)


def _array(numbers: Sequence[object], element: str = "i64") -> Verbatim:
    return Verbatim(f"array<{element}: {', '.join(map(str, numbers))}>" if numbers else f"array<{element}>")


def _enum(name: str, kind: str, word: str) -> Verbatim:
    return Verbatim(f"#{name.partition('.')[0]}<{kind} {word}>")


def _finish(p: Parser, name: str, uses: Sequence[Use], attrs: Attributes) -> Parsed:
    """Attributes, and then a function type or as few types as imply it."""
    attrs = attrs | p.dictionary()
    p.expect(b":")
    if p.at(b"("):
        return Parsed(name, *p.signature(uses), attrs)
    start, types, kind = p.position, p.types(), name.partition(".")[2]
    if p.take(b"->"):
        return Parsed(name, p.checked(uses, types, start), p.listed(b"(", p.type) if p.at(b"(") else p.types(), attrs)
    if kind in ("complex", "tuple"):
        return Parsed(name, [use.value for use in uses], types, attrs)
    if kind == "select" and len(types) == 2:
        return Parsed(name, p.checked(uses, [*types, types[1]], start), types[1:], attrs)
    return Parsed(name, p.checked(uses, types * len(uses) if len(types) == 1 else types, start), types, attrs)


def _operands_and_keywords(p: Parser, name: str) -> Parsed:
    """`%a, %b, dims = [1, 0]`, which most ops are written as."""
    kind, uses, attrs = name.partition(".")[2], [], {}
    dot: list[str] = []

    def item() -> None:
        if p.at(b"%"):
            uses.append(p.use())
            return
        keyword = p.word("an operand")
        p.expect(b"=")
        if keyword in ("batching_dims", "contracting_dims"):
            for side in ("lhs", "rhs"):
                dot.append(f"{side}_{keyword.removesuffix('dims')}dimensions = {_integers(p)}")
                p.take(b"x")
        else:
            attrs.update(_keyword(p, name, _KEYWORDS.get(kind, {}).get(keyword, keyword)))

    if not p.at((b":", b"{")):
        p.separated(item)
    if kind == "dot_general":
        attrs["dot_dimension_numbers"] = Verbatim(f"#{name.partition('.')[0]}.dot<{', '.join(dot)}>")
    return _finish(p, name, uses, attrs)


def _keyword(p: Parser, name: str, attribute: str) -> Attributes:
    if attribute == "precision":
        return {"precision_config": tuple(p.listed(b"[", lambda: _enum(name, "precision", p.word("a precision"))))}
    if attribute == "algorithm":
        return {attribute: Verbatim(f"#stablehlo.dot_algorithm{p.body()}")}
    if attribute == "format":
        found = p.require(_FLOAT_FORMAT, "a format such as e5m10")
        return {"exponent_bits": Typed(int(found[1]), "i32"), "mantissa_bits": Typed(int(found[2]), "i32")}
    if p.at(b"["):
        return {attribute: _array(_integers(p))}
    if p.at(b'"'):
        return {attribute: p.string()}
    if word := p.next_word():
        p.take(word)
        return {attribute: word == b"true" if word in (b"true", b"false") else _enum(name, attribute, word.decode())}
    return {attribute: p.integer()}


def _constant(p: Parser, name: str) -> Parsed:
    if p.take(b"("):
        p.expect(b")")
        return _finish(p, name, [], p.properties())
    attrs, start = p.dictionary(), p.position
    value = p.attribute()
    if isinstance(value, Constant):
        type = syntax.tensor_of(syntax.element_type(value.dtype), value.shape)
    elif isinstance(value, Verbatim) and " : " in value.text:
        type = value.text.rpartition(" : ")[2]
    else:
        raise p.error("expected dense elements", start)
    return Parsed(name, (), [p.known_type(type)], attrs | {"value": value})


def _return(p: Parser, name: str) -> Parsed:
    uses, attrs = p.uses(), p.dictionary()
    start, types = p.position, p.types() if uses and p.take(b":") else []
    return Parsed(name, p.checked(uses, types, start), (), attrs)


def _barrier(p: Parser, name: str) -> Parsed:
    attrs = p.dictionary()
    if p.take(b"("):
        p.expect(b")")
        return Parsed(name, (), (), attrs)
    return _finish(p, name, p.uses(), attrs)


def _compare(p: Parser, name: str) -> Parsed:
    attrs = {"comparison_direction": _enum(name, "comparison_direction", p.word("a direction, such as LT"))}
    uses = []
    while p.take(b","):
        if p.at(b"%"):
            uses.append(p.use())
        else:
            attrs["compare_type"] = _enum(name, "comparison_type", p.word("an operand"))
    return _finish(p, name, uses, attrs)


def _slice(p: Parser, name: str) -> Parsed:
    def span() -> tuple[int, int, int]:
        start = p.integer()
        p.expect(b":")
        return start, p.integer(), p.integer() if p.take(b":") else 1

    use, spans = p.use(), p.listed(b"[", span)
    names = enumerate(["start_indices", "limit_indices", "strides"])
    return _finish(p, name, [use], {key: _array([each[part] for each in spans]) for part, key in names})


def _tuple_element(p: Parser, name: str) -> Parsed:
    use = p.use()
    p.expect(b"[")
    index = Typed(p.integer(), "i32")
    p.expect(b"]")
    return _finish(p, name, [use], {"index": index})


def _top_k(p: Parser, name: str) -> Parsed:
    p.expect(b"(")
    use = p.use()
    for token in (b",", b"k", b"="):
        p.expect(token)
    count = p.integer()
    p.expect(b")")
    return _finish(p, name, [use], {"k": count})


def _custom_call(p: Parser, name: str) -> Parsed:
    target = p.symbol()
    return _finish(p, name, p.listed(b"(", p.use), {"call_target_name": target})


def _composite(p: Parser, name: str) -> Parsed:
    called = p.string()
    return _finish(p, name, p.uses(), {"name": called})


def _sharding_constraint(p: Parser, name: str) -> Parsed:
    use = p.use()
    return _finish(p, name, [use], {"sharding": Verbatim(f"#sdy.sharding{p.body()}")})


def _mesh(p: Parser, name: str) -> Parsed:
    symbol = p.symbol()
    p.expect(b"=")
    return Parsed(name, (), (), {"sym_name": symbol, "mesh": Verbatim(f"#sdy.mesh{p.body()}")} | p.dictionary())


def _convolution(p: Parser, name: str) -> Parsed:
    uses = p.listed(b"(", p.use)
    p.expect(b"dim_numbers")
    p.expect(b"=")
    image, filter, result = (b" ".join(each.split()).decode() for each in p.require(_LAYOUTS, "three layouts").groups())
    attrs: Attributes = {"dimension_numbers": Verbatim(f"#{name.partition('.')[0]}.conv<{image}x{filter}->{result}>")}
    for token in (b",", b"window", b"="):
        p.expect(token)

    def field() -> None:
        start, keyword = p.position, p.word("a field of the window")
        p.expect(b"=")
        if keyword == "pad":
            pairs = p.listed(b"[", lambda: _integers(p))
            if any(len(pair) != 2 or max(map(abs, pair)) >= 2**63 for pair in pairs):
                raise p.error("expected two amounts for each axis", start)
            attrs["padding"] = Constant.of(np.array(pairs, np.int64).reshape(-1, 2))
        elif keyword == "reverse":
            attrs["window_reversal"] = _array([str(bool(flag)).lower() for flag in p.listed(b"[", p.attribute)], "i1")
        elif keyword in _WINDOW:
            attrs[_WINDOW[keyword]] = _array(_integers(p))
        else:
            raise p.error(f"a window has no field {keyword!r}", start)

    p.listed(b"{", field)
    return _finish(p, name, uses, attrs)


def _reduce(p: Parser, name: str) -> Parsed:
    def operand_and_initial() -> tuple[Use, Use]:
        p.expect(b"(")
        operand = p.use()
        p.expect(b"init")
        p.expect(b":")
        initial = p.use()
        p.expect(b")")
        return operand, initial

    start, pairs = p.position, p.separated(operand_and_initial)
    applied = p.word("an op") if p.take_word(b"applies") else None
    for token in (b"across", b"dimensions", b"="):
        p.expect(token)
    parsed = _finish(
        p, name, [use for uses in zip(*pairs, strict=True) for use in uses], {"dimensions": _array(_integers(p))}
    )
    if applied:
        region = _one_op_region(p, applied, p.types_of[pairs[0][1].value], start)
    else:
        p.expect(b"reducer")
        arguments = [p.listed(b"(", lambda: _located_argument(p)) for _ in pairs]
        if any(len(pair) != 2 for pair in arguments):
            raise p.error("the reducer needs two arguments for each operand", start)
        region = p.region([argument for side in zip(*arguments, strict=True) for argument in side])
    return parsed._replace(regions=[region])


def _located_argument(p: Parser) -> Argument:
    argument = p.argument()
    p.skip_location()
    return argument


def _one_op_region(p: Parser, name: str, type: Type, position: int) -> Block:
    region = Block([type.tensor] * 2)
    p.types_of.update(dict.fromkeys(region.arguments, type))
    applied = region.insert(p.build(Parsed(name, region.arguments, [type], {}), position))
    region.insert(p.build(Parsed(f"{name.partition('.')[0]}.return", applied.results, (), {}), position))
    region.finish(())
    return region


def _while(p: Parser, name: str) -> Parsed:
    def binding() -> tuple[bytes, int, Use]:
        start, argument = p.position, p.require(_VALUE_NAME, "the name of an argument")[0]
        p.expect(b"=")
        return argument, start, p.use()

    bindings = p.listed(b"(", binding)
    start, types = p.position, p.types() if p.take(b":") else []
    operands = p.checked([use for _, _, use in bindings], types, start)
    attrs = p.dictionary() if p.take_word(b"attributes") else {}
    arguments = [Argument(argument, at, type) for (argument, at, _), type in zip(bindings, types, strict=True)]
    regions = []
    for keyword in (b"cond", b"do"):
        p.expect(keyword)
        regions.append(p.region(arguments))
    return Parsed(name, operands, types, attrs, regions)


_FORMS: dict[str, Callable[[Parser, str], Parsed]] = {
    "compare": _compare,
    "composite": _composite,
    "constant": _constant,
    "convolution": _convolution,
    "custom_call": _custom_call,
    "get_tuple_element": _tuple_element,
    "mesh": _mesh,
    "optimization_barrier": _barrier,
    "reduce": _reduce,
    "return": _return,
    "sharding_constraint": _sharding_constraint,
    "slice": _slice,
    "top_k": _top_k,
    "while": _while,
}
