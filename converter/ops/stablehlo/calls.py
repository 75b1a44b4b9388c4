"""custom_call, for the targets that stand for ordinary computations or for none."""

from __future__ import annotations

from collections.abc import Sequence

from ...errors import ShapeError, Unsupported
from ...ir import Builder, Op, Value
from ..slicing import subscript_axis
from .attributes import decoded
from .dialect import lower, record_named, stablehlo
from .sorting import sort, top_k
from .windows import reduce_dynamic_window

_ANNOTATIONS = frozenset(
    ["Sharding", "LayoutConstraint", "annotate_device_placement", "xla.sdy.FuncResultSharding", "MoveToDevice"]
)


def _check_shapes(holds: Value, sizes: Sequence[Value], message: str) -> None:
    """What is known to fail is refused. LiteRT cannot check the rest."""
    if holds.ints() == (False,):
        for index, size in enumerate(sizes):
            message = message.replace(f"{{{index}}}", str((size.dims() or "?")[0]))
        raise ShapeError(message.partition(" Please see ")[0].rstrip(" ,."))


@stablehlo.lowering("custom_call")
def _custom_call(b: Builder, *operands: Value, call_target_name: str, op: Op) -> Sequence[Value]:
    """The function that a call names is its region here."""
    attrs = decoded(op.attrs)
    if call_target_name in _ANNOTATIONS:
        return operands
    if call_target_name.startswith(("mhlo.", "chlo.")) and (record := record_named(call_target_name)):
        return lower(b, op, operands, record)
    match call_target_name:
        case "shape_assertion":
            _check_shapes(operands[0], operands[1:], attrs.get("error_message", "its inputs have the wrong shapes"))
            return ()
        case "stablehlo.dynamic_top_k":
            return top_k(b, *operands)
        case "ApproxTopK" if op.regions and attrs.get("aggregate_to_topk") and "top_k" in attrs:
            axis = attrs.get("reduction_dim", -1)  # the exact answer meets any recall target
            ordered = sort(b, *operands[: len(op.results)], op=op, dimension=axis)
            return [subscript_axis(b, x, axis, slice(attrs["top_k"])) for x in ordered]
        case "stablehlo.dynamic_reduce_window" if op.regions:
            return reduce_dynamic_window(b, op.regions[0], operands)
    raise Unsupported(f"its target {call_target_name!r} is code outside the model, which LiteRT does not have")
