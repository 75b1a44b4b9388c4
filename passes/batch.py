"""Giving inputs a fixed batch size."""

from __future__ import annotations

from ..converter.errors import ModelError, UsageError
from ..converter.ir import Module, Value
from .context import Context
from .registry import Option, register


@register("pin-batch", size=Option(0, "the batch size, or 0 to leave it unknown; --batch-size sets it"))
def pin_batch(module: Module, size: int, context: Context) -> None:
    """Fix the first axis of each input where it is unknown. For TFLite Micro it is 1, unless a size is given."""
    is_micro = context.target.is_micro
    if size <= 0 and not is_micro:
        return
    inputs = [
        pair
        for function in module.entry_points
        if function.signature
        for pair in zip(function.signature.inputs, function.body.arguments, strict=True)
    ]
    for name, x in inputs:
        if x.type.shape is None:
            raise ModelError(f"the input {name!r} has an unknown rank; give its shape, as --input-tensor {name}=1,8")
    unknown = [x for _, x in inputs if x.shape and not isinstance(x.shape[0], int)]
    if size > 0 and not unknown and all(x.shape[:1] != (size,) for _, x in inputs):
        fixed = ", ".join(f"{name} is {x.type}" for name, x in inputs)
        raise UsageError(f"--batch-size {size} finds no unknown batch: {fixed}; export the model with a batch of None")
    for x in unknown:
        x.type = x.type._replace(shape=(max(size, 1), *x.shape[1:]))
    if unknown:
        for op in module.walk():
            op.stale = True
    if is_micro:
        _require_static(inputs)
        if unknown and size <= 0:
            context.observer.note("TFLite Micro needs static shapes, so the batch size is 1; --batch-size sets another")


def _require_static(inputs: list[tuple[str, Value]]) -> None:
    flags = [
        f"--input-tensor {name}={','.join(str(dim) if isinstance(dim, int) else 'SIZE' for dim in x.shape)}"
        for name, x in inputs
        if x.type.static_shape is None
    ]
    if flags:
        raise ModelError(f"TFLite Micro needs static shapes, and the inputs have unknown sizes; add {' '.join(flags)}")
