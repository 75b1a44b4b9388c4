"""Formulas over tf ops, for rewrites that run before shapes are known: `var - lr * grad`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..ir import Builder, Constant, DType, Value
from ..ir.types import BOOL, INT32
from .common import build_tf


def _operator(name: str, reflected: bool = False, dtype: DType | None = None) -> Callable[[Term, Any], Term]:
    def apply(self: Term, other: Any) -> Term:
        left, right = (self.like(other), self) if reflected else (self, self.like(other))
        return left.apply(name, right, dtype=dtype)

    return apply


class Term:
    """A value, with the builder that operations on it go to."""

    def __init__(self, b: Builder, value: Value) -> None:
        self.b = b
        self.value = value

    __add__, __radd__ = _operator("AddV2"), _operator("AddV2", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __pow__ = _operator("Div"), _operator("Pow")
    __gt__, __ge__ = _operator("Greater", dtype=BOOL), _operator("GreaterEqual", dtype=BOOL)
    maximum, minimum = _operator("Maximum"), _operator("Minimum")

    def literal(self, data: Any, dtype: DType | None = None) -> Term:
        if isinstance(data, Term):
            return data
        return Term(self.b, Value.of(data) if isinstance(data, Constant) else self.b.constant(data, dtype))

    def like(self, data: Any) -> Term:
        return self.literal(data, self.value.dtype)

    def apply(self, name: str, *others: Any, dtype: DType | None = None, **attrs: object) -> Term:
        """The tf op `name` on this term and `others`. Its result has this term's dtype, unless one is given."""
        operands = [self.value, *[self.literal(other).value for other in others]]
        return Term(self.b, build_tf(self.b, name, operands, dtype or self.value.dtype, **attrs))

    def sqrt(self) -> Term:
        return self.apply("Sqrt")

    def abs(self) -> Term:
        return self.apply("Abs")

    def sign(self) -> Term:
        return self.apply("Sign")

    def shape(self, dtype: DType = INT32) -> Term:
        return self.apply("Shape", dtype=dtype, out_type=dtype)

    def cast(self, dtype: DType) -> Term:
        return self.apply("Cast", dtype=dtype, DstT=dtype, Truncate=False)

    def equals(self, other: Term) -> Term:
        return self.apply("Equal", other, dtype=BOOL, incompatible_shape_error=True)

    def gather(self, indices: Term, batch_dims: int = 0) -> Term:
        return self.apply("GatherV2", indices, batch_dims, batch_dims=batch_dims)

    def select(self, chosen: Term, otherwise: Any) -> Term:
        return self.apply("SelectV2", chosen, chosen.like(otherwise), dtype=chosen.value.dtype)
