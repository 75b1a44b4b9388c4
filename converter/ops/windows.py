"""What convolutions and pools share: sliding windows, their padding, and data formats."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from ..errors import ShapeError, Unsupported
from ..ir import Attributes, Builder, Dim, Value
from ..ir.dims import ceil_div
from .common import shape_of_rank
from .reshaping import move_axis
from .sizes import reshape, size_product, sizes_of
from .terms import Term, size_vector

_Item = TypeVar("_Item")


class Sliding(NamedTuple):
    """How a window moves over the spatial axes of a channels-last tensor."""

    strides: Sequence[int]
    dilations: Sequence[int]
    padding: str = "VALID"  # or "SAME"
    margins: Sequence[Sequence[int]] = ()  # explicit padding, before and after each axis; then `padding` is "VALID"

    @classmethod
    def of(cls, attrs: Attributes, data_format: str | None = None) -> Sliding:
        """From the attributes of a tf convolution or its like."""
        layout: str = data_format or attrs.get("data_format", "NHWC")
        strides = spatial(attrs["strides"], layout, "stride")
        dilations = spatial(attrs.get("dilations") or attrs.get("rates") or [1] * len(layout), layout, "dilation")
        if attrs["padding"] != "EXPLICIT":
            return cls(strides, dilations, attrs["padding"])
        return cls(strides, dilations, "VALID", explicit_padding(attrs["explicit_paddings"], layout)[1:-1])

    def attrs(self) -> Attributes:
        """As the tfl convolutions spell it, but for the margins."""
        axes = "dhw"[-len(self.strides) :]
        return {
            "padding": self.padding,
            **{f"stride_{axis}": stride for axis, stride in zip(axes, self.strides, strict=True)},
            **{f"dilation_{axis}_factor": factor for axis, factor in zip(axes, self.dilations, strict=True)},
        }

    def spans(self, window: Sequence[Term]) -> list[Term]:
        """How far a window of these sizes reaches."""
        return [(size - 1) * dilation + 1 for size, dilation in zip(window, self.dilations, strict=True)]

    def amounts(self, image: Sequence[Term], window: Sequence[Term]) -> Sequence[Sequence[Term | int]]:
        """What is padded before and after each axis of an image of these sizes."""
        if self.padding != "SAME":
            return self.margins or [(0, 0)] * len(image)
        axes = zip(image, self.spans(window), self.strides, strict=True)
        totals = [span - 1 if step == 1 else (span - 1 - (size - 1) % step).at_least(0) for size, span, step in axes]
        return [(total // 2, total - total // 2) for total in totals]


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
    if min(per_axis) < 1:
        raise ShapeError(f"its {what} must be positive")
    batch, *entries, channels = channels_last(per_axis, data_format)
    if batch != 1 or channels != 1:
        raise Unsupported(f"its {what} must be 1 along the batch and the channels")
    return entries


def explicit_padding(amounts: Sequence[int], data_format: str) -> list[Sequence[int]]:
    """An `explicit_paddings` attribute as PAD takes it, channels last."""
    if len(amounts) != 2 * len(data_format) or min(amounts) < 0:
        raise ShapeError(f"{list(amounts)} are no paddings for the format {data_format}")
    return channels_last([amounts[index : index + 2] for index in range(0, len(amounts), 2)], data_format)


def with_channels_last(b: Builder, x: Value, data_format: str, build: Callable[[Value], Value]) -> Value:
    """`build(x)`, where `build` knows only the channels-last format."""
    y = build(to_channels_last(b, x, data_format))
    return move_axis(b, y, -1, 1) if is_channels_first(data_format) else y


def to_channels_last(b: Builder, x: Value, data_format: str) -> Value:
    shape_of_rank(x, len(data_format))
    return move_axis(b, x, 1, -1) if is_channels_first(data_format) else x


def pad_image(b: Builder, x: Value, amounts: Sequence[Sequence[Term | int]], fill: object = 0) -> Value:
    """Pad the spatial axes of a channels-last tensor, unless `amounts` is empty."""
    if not amounts:
        return x
    paddings = b.reshape(size_vector(b, [0, 0, *[end for ends in amounts for end in ends], 0, 0]), [-1, 2])
    return b.pad(x, paddings) if fill == 0 else b.padv2(x, paddings, fill)


def crop_image(b: Builder, x: Value, starts: Sequence[Term | int], sizes: Sequence[Term]) -> Value:
    """Take `sizes` elements along the spatial axes. Unlike a strided slice, this has a shape that inference follows."""
    return b.slice(x, size_vector(b, [0, *starts, 0]), size_vector(b, [-1, *sizes, -1]))


def frame_image(b: Builder, x: Value, margins: Sequence[tuple[Term, Term]]) -> Value:
    """Pad the spatial axes with zeros, and crop them where a margin is negative."""
    sizes = [size + before + after for size, (before, after) in zip(Term(b, x).sizes[1:-1], margins, strict=True)]
    padded = pad_image(b, x, [(before.at_least(0), after.at_least(0)) for before, after in margins])
    return crop_image(b, padded, [(-before).at_least(0) for before, _ in margins], sizes)


def spread_image(b: Builder, x: Value, factors: Sequence[int]) -> Value:
    """Follow each element by `factor - 1` zeros, along each spatial axis."""
    for axis, factor in enumerate(factors, 1):
        if factor > 1:
            sizes = sizes_of(b, x)
            rows = reshape(b, x, [size_product(b, sizes[: axis + 1]), 1, size_product(b, sizes[axis + 1 :])])
            sizes[axis] = size_product(b, [sizes[axis], factor])
            x = reshape(b, b.pad(rows, [[0, 0], [0, factor - 1], [0, 0]]), sizes)
    return x
