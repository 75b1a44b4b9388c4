"""Colour spaces, and adjustments of colour."""

from __future__ import annotations

from ..errors import ShapeError
from ..ir import Builder, Value, tf
from ..ir.dims import unify
from .common import same_shape
from .joining import SPLIT
from .terms import Term


def _channels(b: Builder, x: Value) -> list[Term]:
    if not x.rank:
        raise ShapeError("a scalar is no image")
    unify(x.shape[-1], 3)
    return [Term(b, channel) for channel in b.create(SPLIT, x.rank - 1, x, num_splits=3)]


def _hue_and_extremes(b: Builder, x: Value) -> tuple[Term, Term, Term]:
    """The hue in turns, the strongest channel, and how far the weakest is below it."""
    red, green, blue = _channels(b, x)
    value = red.at_least(green).at_least(blue)
    chroma = value - red.at_most(green).at_most(blue)
    divisor = (chroma > 0).choose(chroma, 1)
    sixths = red.equals(value).choose(
        (green - blue) / divisor, green.equals(value).choose((blue - red) / divisor + 2, (red - green) / divisor + 4)
    )
    return (sixths < 0).choose(sixths + 6, sixths) / 6, value, chroma


def _saturation(value: Term, chroma: Term) -> Term:
    return (value > 0).choose(chroma / value, 0)


def _rgb(hue: Term, value: Term, chroma: Term) -> Value:
    """Each channel rises and falls with the hue, between `value - chroma` and `value`."""
    strength = (abs(hue * 6 - [3.0, 2.0, 4.0]) * [1.0, -1.0, -1.0] + [-1.0, 2.0, 2.0]).clip(0, 1)
    return (value - chroma * (1 - strength)).value


@tf.lowering("RGBToHSV", shape=same_shape)
def _rgb_to_hsv(b: Builder, x: Value) -> Value:
    hue, value, chroma = _hue_and_extremes(b, x)
    return b.concatenation(hue.value, _saturation(value, chroma).value, value.value, axis=x.rank - 1)


@tf.lowering("HSVToRGB", shape=same_shape)
def _hsv_to_rgb(b: Builder, x: Value) -> Value:
    hue, saturation, value = _channels(b, x)
    return _rgb(hue, value, saturation * value)


@tf.lowering("AdjustHue", shape=same_shape)
def _adjust_hue(b: Builder, x: Value, delta: Value) -> Value:
    hue, value, chroma = _hue_and_extremes(b, x)
    turned = hue + Term(b, delta).to(x.dtype)
    return _rgb(turned - turned.floor(), value, chroma)


@tf.lowering("AdjustSaturation", shape=same_shape)
def _adjust_saturation(b: Builder, x: Value, factor: Value) -> Value:
    hue, value, chroma = _hue_and_extremes(b, x)
    return _rgb(hue, value, (_saturation(value, chroma) * Term(b, factor).to(x.dtype)).clip(0, 1) * value)


@tf.lowering("AdjustContrastv2", shape=same_shape)
def _adjust_contrast(b: Builder, x: Value, factor: Value) -> Value:
    if x.rank < 3:
        raise ShapeError(f"a tensor of rank {x.rank} is no image")
    mean = Term(b, x).reduce("mean", x.rank - 3, x.rank - 2, keep_dims=True)
    return ((Term(b, x) - mean) * Term(b, factor).to(x.dtype) + mean).value
