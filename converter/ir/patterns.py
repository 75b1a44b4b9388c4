"""Patterns over the graph, and rules made of a pattern, a guard and a result.

    @rule(tfl.neg(tfl.neg(var("x"))))
    def cancel_negations(b, x):
        return x

The function gets a builder and the names that the pattern binds, and returns what replaces the root's results,
or None if its guard fails. It gets the root as `op` if it asks for that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .graph import Op, Value
from .records import OpDef

if TYPE_CHECKING:
    from .rewriter import Rewriter

Bindings: TypeAlias = dict[str, Any]
Replacement: TypeAlias = Value | Sequence[Value | None] | None
Source: TypeAlias = OpDef | bool
"""Where an operand comes from: the record of its op, or else whether it is a constant."""


class Pattern:
    def matches(self, subject: Any, bound: Bindings) -> Iterator[Bindings]:
        """Each way in which `subject` matches, as `bound` with this pattern's names added."""
        raise NotImplementedError

    def admits(self, source: Source) -> bool:
        """False if no value from `source` can match."""
        return True

    def named(self, name: str) -> Pattern:
        """Also bind the value that matches."""
        return _Both(var(name), self)

    def used_once(self) -> Pattern:
        """Match only a value with no other user, so that a rewrite removes its op instead of repeating it."""
        return _Both(_Leaf(None, lambda value: value if len(value.uses) == 1 else None), self)


class _Leaf(Pattern):
    def __init__(self, name: str | None, read: Callable[[Any], object]) -> None:
        self.name = name
        self.read = read

    def matches(self, subject: Any, bound: Bindings) -> Iterator[Bindings]:
        found = self.read(subject)
        if found is None:
            return
        if self.name is None:
            yield bound
        elif bound.get(self.name, found) == found:  # a name that occurs twice stands for one thing
            yield {**bound, self.name: found}


class _ConstantLeaf(_Leaf):
    def admits(self, source: Source) -> bool:
        return source is True


class _Both(Pattern):
    def __init__(self, first: Pattern, second: Pattern) -> None:
        self.first = first
        self.second = second

    def matches(self, subject: Any, bound: Bindings) -> Iterator[Bindings]:
        for partial in self.first.matches(subject, bound):
            yield from self.second.matches(subject, partial)

    def admits(self, source: Source) -> bool:
        return self.first.admits(source) and self.second.admits(source)


class OpPattern(Pattern):
    """An op with these operands, in either order if it commutes. An attribute is matched by a value or a pattern.

    An attribute that has a default must hold it unless the pattern mentions it, so a rule that forgets about
    fused activations does not fire on them.
    """

    def __init__(self, definition: OpDef, operands: Sequence[Pattern], attrs: Mapping[str, object]) -> None:
        self.definition = definition
        self.operands = operands
        wanted = {**definition.attrs, **attrs}
        self.fixed_attrs = {name: value for name, value in wanted.items() if not isinstance(value, Pattern)}
        self.free_attrs = {name: value for name, value in wanted.items() if isinstance(value, Pattern)}

    def matches(self, subject: Value, bound: Bindings) -> Iterator[Bindings]:
        op = subject.op
        if op is not None and op.definition is self.definition and subject is op.results[0]:
            yield from self.matches_op(op, bound)

    def admits(self, source: Source) -> bool:
        return source is self.definition

    def admits_op(self, definition: OpDef, sources: Sequence[Source]) -> bool:
        if definition is not self.definition or len(sources) != len(self.operands):
            return False
        orders = [sources, sources[::-1]] if definition.commutative else [sources]
        return any(
            all(each.admits(source) for each, source in zip(self.operands, order, strict=True)) for order in orders
        )

    def matches_op(self, op: Op, bound: Bindings) -> Iterator[Bindings]:
        if len(op.operands) != len(self.operands) or not self.fixed_attrs.items() <= op.attrs.items():
            return
        patterns = [*self.operands, *self.free_attrs.values()]
        attrs = [op.attrs[name] for name in self.free_attrs]
        yield from _match_all(patterns, [*op.operands, *attrs], bound)
        if self.definition.commutative:
            yield from _match_all(patterns, [*reversed(op.operands), *attrs], bound)


def _match_all(patterns: Sequence[Pattern], subjects: Sequence[object], bound: Bindings) -> Iterable[Bindings]:
    ways = [bound]
    for pattern, subject in zip(patterns, subjects, strict=True):
        ways = [extended for way in ways for extended in pattern.matches(subject, way)]
        if not ways:
            break
    return ways


ANY: Pattern = _Leaf(None, lambda subject: subject)


def var(name: str) -> Pattern:
    """Any value, or any attribute."""
    return _Leaf(name, lambda subject: subject)


def const(name: str) -> Pattern:
    """A constant, bound as a Value: ops built on it fold without loading its data."""
    return _ConstantLeaf(name, lambda value: value if value.constant and not value.type.quantization else None)


def ints(name: str) -> Pattern:
    """An integer tensor whose elements are known, bound as a flat tuple."""
    return _Leaf(name, Value.ints)


def scalar(number: float, tolerance: float = 0) -> Pattern:
    """A one-element constant within a relative `tolerance` of `number`. Its rank may still broadcast the result."""

    def read(value: Value) -> Value | None:
        constant = value.constant
        if constant is None or constant.size != 1 or not (constant.dtype.is_float or constant.dtype.is_integer):
            return None
        return value if math.isclose(constant.load().item(), number, rel_tol=tolerance) else None

    return _ConstantLeaf(None, read)


class Rule(NamedTuple):
    """One rewrite, tried on each op whose record is among `roots`."""

    name: str
    roots: Sequence[OpDef]
    apply: Callable[[Rewriter, Op], Replacement]
    patterns: Sequence[OpPattern] = ()  # if there are any, it fires only where one of them matches

    def admits(self, definition: OpDef, sources: Sequence[Source]) -> bool:
        return not self.patterns or any(pattern.admits_op(definition, sources) for pattern in self.patterns)


def rule(*patterns: OpPattern) -> Callable[[Callable[..., Replacement]], Rule]:
    """Make a rule that fires where any of `patterns` matches.

    The driver declines a result that is not of the root's shape, so no rule guards against a dropped broadcast.
    """

    def make(build: Callable[..., Replacement]) -> Rule:
        wants_op = "op" in build.__code__.co_varnames[: build.__code__.co_argcount]

        def apply(b: Rewriter, op: Op) -> Replacement:
            if op.results[0].type.quantization:
                return None  # these rules are algebra over real numbers
            for pattern in patterns:
                if pattern.definition is op.definition:
                    for bound in pattern.matches_op(op, {"op": op} if wants_op else {}):
                        replacement = build(b, **bound)
                        if replacement is not None and not _drops_a_broadcast(op, replacement):
                            return replacement
            return None

        return Rule(build.__name__, list(dict.fromkeys(pattern.definition for pattern in patterns)), apply, patterns)

    return make


def rule_on(roots: Iterable[OpDef]) -> Callable[[Callable[[Rewriter, Op], Replacement]], Rule]:
    """Make a rule that does its own matching, for what is said of a whole class of ops."""
    return lambda apply: Rule(apply.__name__, list(roots), apply)


def _drops_a_broadcast(op: Op, replacement: Replacement) -> bool:
    return op.definition.elementwise and isinstance(replacement, Value) and replacement.shape != op.result.shape
