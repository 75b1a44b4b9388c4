"""Arithmetic in Python's notation, for lowerings that are long formulas. What is constant folds, and the rest runs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from ..ir import Builder, DType, Value
from ..ir.types import FLOAT32, INT32
from .sizes import Size, element, insert_axes, sizes_of, vector


def _method(name: str, reflected: bool = False) -> Callable[..., Term]:
    def build(self: Term, *others: object) -> Term:
        return self.apply(name, *others, self) if reflected else self.apply(name, self, *others)

    return build


class Term:
    """A value with the builder that extends it. The other operand may be a Term, a Value or a literal."""

    __slots__ = ("b", "value")

    def __init__(self, b: Builder, value: object) -> None:
        self.b = b
        self.value = value if isinstance(value, Value) else b.constant(value)

    def apply(self, name: str, *operands: object, **attrs: object) -> Term:
        """Build any tfl op."""
        return Term(self.b, getattr(self.b, name)(*map(_unwrapped, operands), **attrs))

    __add__ = __radd__ = _method("add")
    __mul__ = __rmul__ = _method("mul")
    __sub__, __rsub__ = _method("sub"), _method("sub", reflected=True)
    __truediv__, __rtruediv__ = _method("div"), _method("div", reflected=True)
    __floordiv__, __mod__ = _method("floor_div"), _method("floor_mod")
    __neg__, __abs__ = _method("neg"), _method("abs")
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")
    __and__ = _method("logical_and")
    equals = _method("equal")
    at_least, at_most = _method("maximum"), _method("minimum")
    floor, ceil, round_to_even = _method("floor"), _method("ceil"), _method("round")
    sin, exp = _method("sin"), _method("exp")
    choose = _method("select_v2")

    def clip(self, low: object, high: object) -> Term:
        return self.at_most(high).at_least(low)

    def round_away(self) -> Term:
        """As C's round. Adding a whole half would carry the float just below 0.5 up to 1."""
        return (abs(self) + 0.49999997).floor() * self.apply("sign", self)

    def to(self, dtype: DType) -> Term:
        return self.apply("cast", self, dtype=dtype)

    def real(self) -> Term:
        return self.to(FLOAT32)

    def with_axes(self, *axes: int) -> Term:
        return Term(self.b, insert_axes(self.b, self.value, axes))

    def reshape(self, *sizes: Term | Size) -> Term:
        return self.apply("reshape", self, size_vector(self.b, sizes))

    def take(self, indices: object, axis: int = 0, batch_dims: int = 0) -> Term:
        return self.apply("gather", self, indices, axis=axis, batch_dims=batch_dims)

    def reduce(self, name: str, *axes: int, keep_dims: bool = False) -> Term:
        return self.apply(name, self, list(axes), keep_dims=keep_dims)

    def indices(self) -> Term:
        """0, 1, ... up to this size."""
        return self.apply("range", 0, self.to(INT32), 1)

    @property
    def sizes(self) -> list[Term]:
        return [Term(self.b, size) for size in sizes_of(self.b, self.value)]

    @property
    def size(self) -> Size:
        """This integer scalar, as a Python number if it is known."""
        known = self.value.ints()
        return self.value if known is None else known[0]


def _unwrapped(operand: object) -> Any:
    return operand.value if isinstance(operand, Term) else operand


def size_vector(b: Builder, sizes: Iterable[Term | Size]) -> Value:
    return vector(b, [size.size if isinstance(size, Term) else size for size in sizes])


def elements(b: Builder, integers: Value, count: int) -> list[Term]:
    return [Term(b, element(b, integers, index)) for index in range(count)]
