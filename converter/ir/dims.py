"""Dimensions: an int, or a polynomial over sizes that are known only at run time.

Two dimensions that compare equal are equal on every run. Two that compare unequal may still be.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import TypeAlias

from ..errors import ShapeError

# An atom is a non-negative run-time integer: a fresh object, or a tuple naming an operation and its operands.
_Monomial: TypeAlias = frozenset[tuple[Hashable, int]]  # atoms with their powers
_ONE: _Monomial = frozenset()
_MAX_TERMS = 16


class Symbolic:
    """A polynomial with integer coefficients, or with no terms at all, `UNKNOWN`."""

    __slots__ = ("terms",)

    def __init__(self, terms: frozenset[tuple[_Monomial, int]]) -> None:
        self.terms = terms

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbolic) and self is not UNKNOWN and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(self.terms)

    def __repr__(self) -> str:
        return "?"

    def __add__(self, other: Dim) -> Dim:
        if self is UNKNOWN or other is UNKNOWN:
            return UNKNOWN
        return _collect([*self.terms, *_terms(other)])

    def __mul__(self, other: Dim) -> Dim:
        if self is UNKNOWN or other is UNKNOWN:
            return UNKNOWN
        return _collect((_times(a, b), j * k) for a, j in self.terms for b, k in _terms(other))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        if self is UNKNOWN or other is UNKNOWN:
            return UNKNOWN
        if isinstance(other, Symbolic):
            return _exact_quotient(self, other)
        if other <= 0:
            return UNKNOWN
        # Taking out the whole part leaves non-negative coefficients, and gives equal quotients one spelling.
        whole = _collect((monomial, k // other) for monomial, k in self.terms)
        rest = _collect((monomial, k % other) for monomial, k in self.terms)
        return whole if isinstance(rest, int) else whole + _atom(("floordiv", rest, int(other)))

    def __rfloordiv__(self, other: Dim) -> Dim:
        return UNKNOWN

    def __mod__(self, other: Dim) -> Dim:
        return self - self // other * other

    def __rmod__(self, other: Dim) -> Dim:
        return UNKNOWN


Dim: TypeAlias = int | Symbolic
Shape: TypeAlias = tuple[Dim, ...]

UNKNOWN = Symbolic(frozenset())
"""Any integer, even a negative one. It absorbs arithmetic; a type holds a fresh symbol in its place."""


def symbol() -> Symbolic:
    """A size that nothing else is known to equal."""
    return _atom(object())


def is_static(shape: Iterable[Dim]) -> bool:
    return Symbolic not in map(type, shape)


def is_nonnegative(dim: Dim) -> bool:
    """Whether `dim` is provably at least zero."""
    if isinstance(dim, Symbolic):
        return dim is not UNKNOWN and all(k > 0 for _, k in dim.terms)
    return dim >= 0


def symbols_in(dim: Dim) -> set[Hashable]:
    """The unknown sizes that `dim` follows from."""

    def of_atom(atom: Hashable) -> set[Hashable]:
        match atom:
            case ("floordiv", Symbolic() as dividend, _):
                return symbols_in(dividend)
            case ("broadcast", frozenset() as sources):
                return {each for source in sources for each in symbols_in(source)}
        return {atom}

    return {each for monomial, _ in _terms(dim) for atom, _ in monomial for each in of_atom(atom)}


def at_ones(dim: Dim) -> int:
    """The size if every unknown size that it follows from is 1, and at least 1. A batch of 197 rows each has 197."""

    def of_atom(atom: Hashable) -> int:
        match atom:
            case ("floordiv", Symbolic() as dividend, int(divisor)):
                return total(dividend) // divisor
            case ("broadcast", frozenset() as sources):
                return max(map(total, sources))
        return 1

    def total(polynomial: Symbolic) -> int:
        return sum(k * math.prod(of_atom(atom) ** n for atom, n in monomial) for monomial, k in polynomial.terms)

    return max(1, total(dim)) if isinstance(dim, Symbolic) else dim


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def ceil_div(dividend: Dim, divisor: int) -> Dim:
    return (dividend + (divisor - 1)) // divisor


def unify(a: Dim, b: Dim) -> Dim:
    """The better-known of two dimensions that a valid model makes equal."""
    if isinstance(b, Symbolic):
        return b if a is UNKNOWN else a
    if isinstance(a, int) and a != b:
        raise ShapeError(f"sizes {a} and {b} should be equal")
    return b


def broadcast(*shapes: Shape) -> Shape:
    """The shape of an elementwise result, by numpy's rules."""
    result = shapes[0]
    for shape in shapes[1:]:
        if shape and shape != result[-len(shape) :]:
            extra = len(result) - len(shape)
            pairs = list(zip((1,) * -extra + result, (1,) * extra + shape, strict=True))
            if any(isinstance(a, int) and isinstance(b, int) and a != b and a != 1 and b != 1 for a, b in pairs):
                raise ShapeError(f"shapes {spell(result)} and {spell(shape)} do not broadcast")
            result = tuple(_broadcast_dim(a, b) for a, b in pairs)
    return result


def spell(shape: Shape | None) -> str:
    """A shape as messages show it, and as `--input-tensor` takes it."""
    return "[*]" if shape is None else f"[{','.join(map(str, shape))}]"


def _broadcast_dim(a: Dim, b: Dim) -> Dim:
    if a == b or b == 1:
        return a
    if a == 1 or isinstance(b, int):
        return b
    if isinstance(a, int):
        return a
    if a is UNKNOWN or b is UNKNOWN:
        return UNKNOWN
    # Either may be 1 at run time. Naming the set lets a residual stream keep one symbol.
    sources = _broadcast_sources(a) | _broadcast_sources(b)
    return _atom(("broadcast", sources)) if len(sources) <= _MAX_TERMS else UNKNOWN


def _broadcast_sources(dim: Symbolic) -> frozenset[Symbolic]:
    match [(k, *monomial) for monomial, k in dim.terms]:
        case [(1, (("broadcast", frozenset() as sources), 1))]:
            return sources
    return frozenset([dim])


def _atom(atom: Hashable) -> Symbolic:
    return Symbolic(frozenset([(frozenset([(atom, 1)]), 1)]))


def _terms(dim: Dim) -> Iterable[tuple[_Monomial, int]]:
    return dim.terms if isinstance(dim, Symbolic) else [(_ONE, int(dim))]


def _times(a: _Monomial, b: _Monomial) -> _Monomial:
    return frozenset((Counter(dict(a)) + Counter(dict(b))).items()) if a and b else a or b


def _collect(terms: Iterable[tuple[_Monomial, int]]) -> Dim:
    sums: dict[_Monomial, int] = {}
    for monomial, k in terms:
        sums[monomial] = sums.get(monomial, 0) + k
    kept = [(monomial, k) for monomial, k in sums.items() if k]
    if not any(monomial for monomial, _ in kept):
        return sums.get(_ONE, 0)
    return Symbolic(frozenset(kept)) if len(kept) <= _MAX_TERMS else UNKNOWN


def _exact_quotient(dividend: Symbolic, divisor: Symbolic) -> Dim:
    """Divide by a single term, or by a polynomial of which the dividend is a constant multiple."""
    monomial, k = next(iter(divisor.terms))
    if len(divisor.terms) > 1:
        factor = dict(dividend.terms).get(monomial, 0) // k
        return factor if divisor * factor == dividend else UNKNOWN
    powers = Counter(dict(monomial))
    if any(j % k or powers - Counter(dict(term)) for term, j in dividend.terms):
        return UNKNOWN
    return _collect((frozenset((Counter(dict(term)) - powers).items()), j // k) for term, j in dividend.terms)
