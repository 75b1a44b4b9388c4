"""Reading scalar arithmetic as a polynomial, so that a formula is recognised by its value and not by its spelling."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from ...converter.ir import Value
from .matching import is_plain, number_in

Monomial: TypeAlias = frozenset[tuple[Value, int]]
Polynomial: TypeAlias = dict[Monomial, float]

TOLERANCE = 2e-5  # constants such as sqrt(2 / pi) are typed to five digits or more
_MAX_DEPTH = 8
_MAX_TERMS = 8


def monomial(powers: Mapping[Value, int] | None = None) -> Monomial:
    return frozenset((powers or {}).items())


def kind_of(value: Value) -> str:
    """The name of the op behind `value`, the same for a tf op and the tfl op that it lowers to."""
    if value.op is None or not is_plain(value.op):
        return ""
    name = value.op.definition.short_name.lower()
    return {"addv2": "add", "realdiv": "div"}.get(name, name)


def expand(value: Value, depth: int = _MAX_DEPTH) -> Polynomial:
    """`value` as a polynomial in the values that it cannot look behind, or that have other users."""
    number = number_in(value)
    if number is not None:
        return {monomial(): number}
    expanded = _expand_op(value, depth - 1) if depth else None
    return {monomial({value: 1}): 1.0} if expanded is None or len(expanded) > _MAX_TERMS else expanded


def _expand_op(value: Value, depth: int) -> Polynomial | None:
    kind = kind_of(value)
    if value.op is None or kind not in ("add", "sub", "mul", "div", "neg", "square", "pow"):
        return None
    *_, last = value.op.operands
    number = number_in(last)
    is_scaling = kind in ("mul", "div") and any(number_in(operand) is not None for operand in value.op.operands)
    if (depth < _MAX_DEPTH - 1 and len(value.uses) > 1 and not is_scaling) or (kind in ("div", "pow") and not number):
        return None
    left = expand(value.op.operands[0], depth)
    match kind:
        case "add" | "sub":
            return _collect([*left.items(), *scaled(expand(last, depth), 1 if kind == "add" else -1).items()])
        case "mul":
            return times(left, expand(last, depth))
        case "div":
            return scaled(left, 1 / (number or 1))
        case "neg":
            return scaled(left, -1)
    square = times(left, left)
    return square if kind == "square" or number == 2 else times(square, left) if number == 3 else None


def scaled(polynomial: Polynomial, factor: float) -> Polynomial:
    return {term: coefficient * factor for term, coefficient in polynomial.items()}


def times(left: Polynomial, right: Polynomial) -> Polynomial:
    pairs = [(a, j, b, k) for a, j in left.items() for b, k in right.items()]
    return _collect((monomial(Counter(dict(a)) + Counter(dict(b))), j * k) for a, j, b, k in pairs)


def _collect(terms: Iterable[tuple[Monomial, float]]) -> Polynomial:
    sums: Polynomial = {}
    for term, coefficient in terms:
        sums[term] = sums.get(term, 0.0) + coefficient
    return sums


def are_close(left: Polynomial, right: Polynomial) -> bool:
    return left.keys() == right.keys() and all(math.isclose(left[t], right[t], rel_tol=TOLERANCE) for t in left)
