"""A tfl op from a file, spelt as our lowerings would spell it. Records and rules rely on that form."""

from __future__ import annotations

from ..ir import Constant, Op, Value, tfl
from ..ir.types import INT32
from ..ops.carried import INFERENCE_FAILURES
from ..ops.common import positive_axis

_UNMODELLED_SLICING = ("ellipsis_mask", "new_axis_mask", "offset")


def put_in_usual_form(op: Op) -> bool:
    """Change what the op's kernel cannot tell apart. Say whether that reaches a form whose shapes the record knows."""
    record, operands = op.definition, list(op.operands)
    specs = record.operand_specs(len(operands))
    while 0 < len(operands) <= len(specs) and operands[-1].is_absent and specs[len(operands) - 1].is_optional:
        operands.pop()
    try:
        attrs = _usual_attributes(op)
        for index, spec in enumerate(specs[: len(operands)]):
            if spec.name in ("axis", "axes", "permutation"):
                operands[index] = _usual_axes(op, operands[index], spec.name)
    except INFERENCE_FAILURES:
        return False
    op.set_operands(operands)
    op.attrs.update(attrs)
    if record is tfl.squeeze:
        return bool(op.attrs["squeeze_dims"])  # with none, the rank depends on the sizes
    if record is tfl.reshape:
        return len(operands) == 2 and len(operands[1].type.shape or ()) == 1  # else its options give the shape
    return not any(op.attrs.get(name) for name in _UNMODELLED_SLICING)


def _usual_attributes(op: Op) -> dict[str, object]:
    attrs, usual = op.attrs, {}
    if op.definition is tfl.squeeze:
        usual["squeeze_dims"] = tuple(sorted({_axis(op, axis) for axis in attrs.get("squeeze_dims", ())}))
    if attrs.get("batch_dims", 0) < 0:
        usual["batch_dims"] = positive_axis(attrs["batch_dims"], op.operands[1].rank)
    if attrs.get("axis", 0) < 0:
        usual["axis"] = _axis(op, attrs["axis"])
    return usual


def _usual_axes(op: Op, operand: Value, role: str) -> Value:
    given = operand.ints() if operand.dtype is INT32 else None
    if given is None:
        return operand
    axes = [_axis(op, axis) for axis in given]
    axes = sorted(set(axes)) if role == "axes" and op.definition is not tfl.reverse_v2 else axes
    usual = Constant.of(axes[0] if role == "axis" and len(axes) == 1 else axes, INT32)
    return operand if (tuple(axes), usual.shape) == (given, operand.type.shape) else Value.of(usual, operand.name)


def _axis(op: Op, axis: int) -> int:
    """Ops that add an axis count it among their result's."""
    if op.definition is tfl.one_hot:
        return positive_axis(axis, op.operands[0].rank + 1)
    return positive_axis(axis, op.data.rank + (op.definition in (tfl.pack, tfl.expand_dims)))
