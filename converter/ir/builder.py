"""Building ops: `b.add(x, 1.0)` makes a tfl.add, infers its type, and folds it if it can."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import InternalError, Unsupported
from .constants import Constant
from .folding import fold
from .graph import Block, Op, Value
from .inference import apply_shapes
from .records import VARIABLE, OpDef, Operand, tfl
from .types import BOOL, DTYPES, FLOAT32, INT32, DType, TensorType


class Builder:
    """Inserts ops into `block`, in front of `before` or else at the end.

    An operand may be a Value, a literal, or None for an absent one. A literal takes the dtype that the signature
    fixes, or else that of the other data operands; failing both, an array keeps its own and Python numbers become
    int32 or float32.
    """

    def __init__(self, block: Block, before: Op | None = None, location: str = "") -> None:
        self.block = block
        self.before: Op | None = before
        self.location = location
        self.created: list[Op] = []

    @classmethod
    def in_front_of(cls, op: Op) -> Builder:
        assert op.block is not None
        return cls(op.block, op, op.location)

    def __getattr__(self, name: str) -> Callable[..., Value]:
        """Every tfl op with one result is a method."""
        definition: OpDef = getattr(tfl, name)
        return lambda *operands, **attrs: self.create(definition, *operands, **attrs)[0]

    def constant(self, data: object, dtype: DType | None = None) -> Value:
        if dtype is None and not isinstance(data, np.ndarray | np.generic):
            data = np.asarray(data)
            dtype = {"b": BOOL, "i": INT32, "f": FLOAT32 if data.size else INT32}.get(data.dtype.kind)
        try:
            return Value.of(Constant.of(data, dtype), self.location)
        except OverflowError:
            raise Unsupported(f"it needs a size or a number that does not fit in {dtype}") from None

    def variable(self, type: TensorType) -> Value:
        """A new variable tensor, for a kernel to keep its state in."""
        return self.insert(Op(VARIABLE, (), [type], {}, self.location)).result

    def create(self, definition: OpDef, *operands: Any, dtype: DType | None = None, **attrs: object) -> Sequence[Value]:
        """Build one op and return its results: constants or earlier values, if it folds."""
        specs = definition.operand_specs(len(operands))
        if len(specs) != len(operands) or definition.shape is None:
            raise InternalError(f"{definition.name} cannot be built with {len(operands)} operands")
        values, data = self._coerce(operands, specs)
        op = Op(definition, values, (), {**definition.attrs, **attrs}, self.location)
        try:
            # The shapes tell how many results there are. A shape function can see only a dtype that was given, then.
            op.results = [] if dtype is None else [Value(TensorType(dtype), op)]
            shapes = definition.shape(op, *values)
            count = len(shapes) if isinstance(shapes, list) else 1
            op.results = [Value(_result_type(definition, index, data, dtype), op) for index in range(count)]
            apply_shapes(op, shapes)
        except Unsupported:
            op.erase()
            raise
        op.stale = False
        folded = fold(op)
        if folded is not None:
            op.erase()
            return folded
        return self.insert(op).results

    def rebuild(self, op: Op, *operands: Any, **changes: object) -> Value:
        """An op like `op`, which has one result, on these operands and with these attributes changed."""
        return self.create(op.definition, *operands, dtype=op.result.dtype, **{**op.attrs, **changes})[0]

    def insert(self, op: Op) -> Op:
        """Place an op that was made by hand, or move one here."""
        self.created.append(op)
        return self.block.insert(op, self.before)

    def _coerce(self, operands: Sequence[Any], specs: Sequence[Operand]) -> tuple[list[Value], Value | None]:
        """The operands as values, and the first of them that has the dtype T."""
        pairs = list(zip(operands, specs, strict=True))
        data = next((operand for operand, spec in pairs if spec.is_data and isinstance(operand, Value)), None)
        values = []
        for operand, spec in pairs:
            if operand is None:
                operand = Value.absent()
            elif not isinstance(operand, Value):
                operand = self.constant(operand, data.dtype if data and spec.is_data else spec.dtype)
                if data is None and spec.is_data:
                    data = operand
            elif spec.dtype is not None and operand.dtype is not spec.dtype and not operand.is_absent:
                operand = self._convert(operand, spec.dtype)
            values.append(operand)
        return values, data

    def _convert(self, value: Value, dtype: DType) -> Value:
        array = value.array() if dtype is INT32 else None
        if array is None:
            return self.cast(value, dtype=dtype)
        # A slice "to the end" is often spelt as the largest int64, which must not wrap around.
        return self.constant(array.astype(np.int64).clip(-(2**31), 2**31 - 1), INT32)


def _result_type(definition: OpDef, index: int, data: Value | None, given: DType | None) -> TensorType:
    spelt = definition.result_dtypes[min(index, len(definition.result_dtypes) - 1)]
    if spelt == "T" and data is not None:
        return TensorType(data.dtype, None, data.type.quantization if definition.moves_data else None)
    dtype = DTYPES.get(spelt, given)
    if dtype is None:
        raise InternalError(f"building {definition.name} needs a dtype")
    return TensorType(dtype)
