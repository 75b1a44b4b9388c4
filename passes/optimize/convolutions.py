"""What surrounds convolutions: padding, dilation spelt with SpaceToBatch, and upsampling spelt with Tile."""

from __future__ import annotations

from collections.abc import Sequence

from ...converter.ir import Op, Replacement, Rewriter, Value, rule_on, tfl
from ...converter.ir.dims import is_static
from ...converter.ops.windows import same_padding, window_count
from .algebra import is_nonnegative
from .matching import RESHAPES, is_real, reshape_to

_CONVOLUTIONS = [tfl.conv_2d, tfl.depthwise_conv_2d]


@rule_on([*_CONVOLUTIONS, tfl.max_pool_2d])
def pad_to_same(b: Rewriter, op: Op) -> Replacement:
    pad = op.data.op
    if pad is None or pad.definition is not tfl.pad or op.attrs["padding"] != "VALID":
        return None
    amounts = pad.operands[1].ints()
    if amounts is None or any(amounts[:2]) or any(amounts[6:]):
        return None
    if op.definition is tfl.max_pool_2d and not is_nonnegative(pad.data):
        return None  # a zero could be a window's maximum, where "SAME" would ignore it
    if all(_equals_same(op, pad.data, axis, amounts[2 * axis : 2 * axis + 2]) for axis in (1, 2)):
        return b.rebuild(op, pad.data, *op.operands[1:], padding="SAME")
    return None


def _equals_same(op: Op, unpadded: Value, axis: int, amounts: Sequence[int]) -> bool:
    """Windows that start at the same place and are as many are the same, whatever padding is left over."""
    name, size = ("height", "width")[axis - 1], unpadded.shape[axis]
    window = op.attrs.get(f"filter_{name}") or op.operands[1].shape[axis]
    stride, dilation = op.attrs[f"stride_{name[0]}"], op.attrs.get(f"dilation_{name[0]}_factor", 1)
    same = same_padding(size, window, stride, dilation) if isinstance(window, int) else None
    count = window_count(size + sum(amounts), window, stride, dilation, "VALID")
    return same is not None and same[0] == amounts[0] and count == window_count(size, window, stride, dilation, "SAME")


def _through_unit_axis(value: Value) -> tuple[Value, int | None]:
    """Look through a reshape that adds or drops a spatial axis of size 1, as 1-D convolutions do; say which axis."""
    op = value.op
    if op is not None and op.definition in RESHAPES and len(value.uses) == 1:
        short, long = sorted((value.shape, op.data.shape), key=len)
        for axis in (1, 2):
            if len(long) == 4 and long == (*short[:axis], 1, *short[axis:]):
                return op.data, axis
    return value, None


@rule_on([tfl.batch_to_space_nd])
def recover_dilation(b: Rewriter, op: Op) -> Replacement:
    """With unknown sizes, the paddings and crops are computed at run time, but their difference is constant."""
    convolved, unit_axis = _through_unit_axis(op.data)
    conv = convolved.op
    if conv is None or conv.definition not in _CONVOLUTIONS or len(convolved.uses) != 1:
        return None
    batched, other_unit_axis = _through_unit_axis(conv.data)
    to_batch, rates = batched.op, op.operands[1].ints()
    if to_batch is None or to_batch.definition is not tfl.space_to_batch_nd or unit_axis != other_unit_axis:
        return None
    steps = [conv.attrs[name] for name in ("stride_h", "stride_w", "dilation_h_factor", "dilation_w_factor")]
    if rates is None or rates != to_batch.operands[1].ints() or conv.attrs["padding"] != "VALID" or steps != [1] * 4:
        return None
    pads, crops = to_batch.operands[2].dims(), op.operands[2].dims()
    amounts = [pad - crop for pad, crop in zip(pads or (), crops or (), strict=True)]
    if len(amounts) != 2 * len(rates) or not all(isinstance(amount, int) and amount >= 0 for amount in amounts):
        return None
    x, rates, pairs = to_batch.data, list(rates), [amounts[index : index + 2] for index in range(0, len(amounts), 2)]
    if unit_axis is not None:
        x = b.expand_dims(x, unit_axis)
        rates.insert(unit_axis - 1, 1)
        pairs.insert(unit_axis - 1, [0, 0])
    if len(rates) != 2:
        return None
    b.location = conv.location
    padded = b.pad(x, [[0, 0], *pairs, [0, 0]])
    y = b.rebuild(conv, padded, *conv.operands[1:], dilation_h_factor=rates[0], dilation_w_factor=rates[1])
    return y if unit_axis is None else b.squeeze(y, squeeze_dims=(unit_axis,))


@rule_on(RESHAPES)
def to_nearest_upsampling(b: Rewriter, op: Op) -> Replacement:
    """Repeating rows and columns is a new axis after each, a TILE along those, and a reshape."""
    tile = op.data.op
    if tile is None or tile.definition not in (tfl.tile, tfl.broadcast_to) or len(op.data.uses) != 1:
        return None
    before, after, target = tile.data.shape, op.data.shape, op.result.shape
    if not is_real(op.result) or len(target) != 4 or len(before) != len(after) or not is_static(target[1:]):
        return None
    factors = _repeats(before, after, target)
    if factors is None:
        return None
    batch, height, width, channels = target
    image = reshape_to(b, tile.data, (batch, height // factors[0], width // factors[1], channels))
    return image and b.resize_nearest_neighbor(image, [height, width], align_corners=False, half_pixel_centers=True)


def _repeats(before: Sequence[object], after: Sequence[object], target: Sequence[object]) -> list[int] | None:
    """How often each row and each column is repeated, if tiling `before` to `after` gives an image of that kind."""
    if before[0] != after[0] or after[0] != target[0] or not before[-1] == after[-1] == target[-1]:
        return None
    pairs, factors = [pair for pair in zip(before[1:-1], after[1:-1], strict=True) if pair != (1, 1)], []
    for size in target[1:3]:
        if not pairs or pairs[0][0] != pairs[0][1]:
            return None
        original = pairs.pop(0)[0]
        times = pairs.pop(0)[1] if original != size and pairs and pairs[0][0] == 1 else 1
        if not (isinstance(original, int) and isinstance(times, int)) or original * times != size or not size:
            return None
        factors.append(times)
    return None if pairs else factors


@rule_on([tfl.resize_nearest_neighbor])
def merge_upsamplings(b: Rewriter, op: Op) -> Replacement:
    """One resize repeats the rows and the other the columns."""
    inner = op.data.op
    if inner is None or inner.definition is not op.definition or inner.attrs != op.attrs or len(op.data.uses) != 1:
        return None
    sizes = zip(inner.data.shape, op.data.shape, op.result.shape, strict=True)
    return b.rebuild(op, inner.data, op.operands[1]) if all(mid in (old, new) for old, mid, new in sizes) else None


RECOGNIZERS = [recover_dilation, to_nearest_upsampling, merge_upsamplings]
