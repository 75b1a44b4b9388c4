"""What convolutions and pools share: sliding windows, their padding, and data formats."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from ..errors import ShapeError, Unsupported
from ..ir import Builder, Dim, Value
from ..ir.dims import ceil_div
from .reshaping import move_axis

_Item = TypeVar("_Item")


def window_count(size: Dim, window: Dim, stride: int, dilation: int, padding: str) -> Dim:
    """How many windows fit along an axis."""
    if stride < 1 or dilation < 1:
        raise ShapeError("strides and dilations must be positive")
    if padding == "SAME":
        return ceil_div(size, stride)
    count = ceil_div(size - (window - 1) * dilation, stride)
    if isinstance(count, int) and count < 0:
        raise ShapeError(f"a window of size {window} does not fit in an axis of size {size}")
    return count


def same_padding(size: Dim, window: int, stride: int, dilation: int) -> tuple[int, int] | None:
    """What "SAME" pads before and after an axis; None if that depends on a size that is unknown."""
    total = (ceil_div(size, stride) - 1) * stride + (window - 1) * dilation + 1 - size
    if not isinstance(total, int):
        return None
    total = max(total, 0)
    return total // 2, total - total // 2


def is_channels_first(data_format: str) -> bool:
    if "VECT" in data_format or not (data_format.endswith("C") or data_format.startswith("NC")):
        raise Unsupported(f"the data format {data_format} is not supported")
    return not data_format.endswith("C")


def channels_last(per_axis: Sequence[_Item], data_format: str) -> list[_Item]:
    """An attribute with one entry for each axis, in channels-last order."""
    return [per_axis[0], *per_axis[2:], per_axis[1]] if is_channels_first(data_format) else list(per_axis)


def spatial(per_axis: Sequence[int], data_format: str, what: str) -> list[int]:
    """The entries for the spatial axes, of an attribute that must be 1 for the batch and the channels."""
    if len(per_axis) != len(data_format):
        raise ShapeError(f"its {what} has {len(per_axis)} entries, not {len(data_format)}")
    batch, *entries, channels = channels_last(per_axis, data_format)
    if batch != 1 or channels != 1:
        raise Unsupported(f"its {what} must be 1 along the batch and the channels")
    return entries


def explicit_padding(amounts: Sequence[int], data_format: str) -> list[Sequence[int]]:
    """An `explicit_paddings` attribute as PAD takes it, channels last."""
    return channels_last([amounts[index : index + 2] for index in range(0, len(amounts), 2)], data_format)


def with_channels_last(b: Builder, x: Value, data_format: str, build: Callable[[Value], Value]) -> Value:
    """`build(x)`, where `build` knows only the channels-last format."""
    if not is_channels_first(data_format):
        return build(x)
    return move_axis(b, build(move_axis(b, x, 1, -1)), -1, 1)
