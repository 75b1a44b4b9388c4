"""Deciding, for each operator of a file, whether one of our records describes it or it must be carried."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...ir import Op, Shape, tensor_type, tfl
from ...ir.inference import infer, may_equal
from ...ops.carried import INFERENCE_FAILURES, VERSION, carry, is_modelled, record_of
from ..usual_form import put_in_usual_form

# Only quantized kernels read these, so the usual value need not be stated.
_USUAL = {"asymmetric_quantize_inputs": False, "pot_scale_int16": True, "quantized_bias_type": None}


class Stated(NamedTuple):
    """What the file says of an operator."""

    builtin: str
    attrs: dict[str, object]
    shapes: Sequence[Shape | None]  # of its results
    is_final: bool  # nothing in the model uses its results, so that nothing is built on those shapes
    is_pinned: bool  # it must stay as it is, whatever it is


def settle(op: Op, stated: Stated, may_learn_more: bool) -> bool:
    """Give the op a record, and its results their shapes. With `may_learn_more`, say no to be asked again later.

    Files often state static shapes for tensors whose sizes vary, so we believe our own inference where we have one.
    """
    record, operands = record_of(stated.builtin), list(op.operands)
    is_inferred = False
    if record is not None and record.shape is not None:
        op.definition, op.attrs = record, {**record.attrs, **stated.attrs}
        is_inferred = put_in_usual_form(op) and _infers(op, stated.shapes)
        if is_inferred and not stated.is_pinned and is_modelled(op) and _drop_implied_options(op):
            return True
        if may_learn_more and not is_inferred:
            _forget_sizes(op, stated.shapes)
            op.stale = True
            return False
    if not is_inferred:
        op.attrs = dict(stated.attrs)
        op.set_operands(operands)
        _forget_sizes(op, stated.shapes)
    op.definition = tfl.opaque(stated.builtin)
    carry(op, stated.builtin, stated.shapes, is_inferred=is_inferred, is_sure=stated.is_final)
    infer(op)
    return True


def _forget_sizes(op: Op, shapes: Sequence[Shape | None]) -> None:
    for result, shape in zip(op.results, shapes, strict=True):
        result.type, result.contents = result.type._replace(shape=shape).without_sizes(), None


def _infers(op: Op, shapes: Sequence[Shape | None]) -> bool:
    """Whether the op's record gives a shape for each result, and none that the file contradicts."""
    record = op.definition
    assert record.shape is not None
    for result in op.results:
        result.type, result.contents = result.type._replace(shape=None), None
    try:
        inferred = record.shape(op, *op.operands)
        if len(inferred if isinstance(inferred, list) else [inferred]) != len(op.results):
            return False
        infer(op)
    except INFERENCE_FAILURES:
        return False
    for result, shape in zip(op.results, shapes, strict=True):
        found = result.type.shape
        if found is None and record.short_name == "read_variable" and shape is not None:
            result.type = result.type._replace(shape=tensor_type(result.dtype, shape).shape)  # the kernel trusts it too
        elif found is None or not _agree(shape, found):
            return False
    return all(operand.type.shape is not None for operand in op.operands)


def _agree(stated: Shape | None, found: Shape) -> bool:
    if any(isinstance(dim, int) and dim < 0 for dim in found):
        return False
    return not stated or (len(stated) == len(found) and all(map(may_equal, stated, found)))


def _drop_implied_options(op: Op) -> bool:
    """Leave the attributes that our builder would give the op. Say whether those stand for the same options."""
    kernel = op.definition.kernel
    assert kernel is not None
    try:
        implied = kernel.fields(op) if kernel.fields else {}
        version = kernel.version(op) if kernel.version else 1
    except INFERENCE_FAILURES:
        return False
    if any(op.attrs.get(name) != value for name, value in implied.items()):
        return False
    usual = {**_USUAL, **implied, VERSION: version}
    op.attrs = {name: value for name, value in op.attrs.items() if name not in usual or usual[name] != value}
    return True
