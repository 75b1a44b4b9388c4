"""The speech front end of TensorFlow's keyword-spotting models, on builtins, so that any runtime can run it."""

from __future__ import annotations

import math

import numpy as np

from ..errors import ShapeError
from ..ir import Builder, Value, tf
from ..ir.limits import check_table
from ..ir.types import FLOAT32
from .common import shape_of_rank, static
from .complex_numbers import parts
from .fourier import rfft
from .sizes import size_of

_MEL_BREAK_HZ = 700
_LOG_FLOOR = 1e-12


@tf.lowering("AudioSpectrogram")
def _spectrogram(b: Builder, audio: Value, *, window_size: int, stride: int, magnitude_squared: bool) -> Value:
    """[samples, channels] to [channels, frames, bins], under a periodic Hann window."""
    shape_of_rank(audio, 2)
    if window_size < 2 or stride < 1:
        raise ShapeError(f"a window of {window_size} samples cannot move by {stride}")
    check_table(window_size)
    starts = b.range(0, b.maximum(b.sub(size_of(b, audio, 0), window_size - 1), 0), stride)
    positions = b.add(b.expand_dims(starts, 1), np.arange(window_size))
    frames = b.gather(b.transpose(audio, [1, 0]), positions, axis=1)
    window = 0.5 - 0.5 * np.cos(2 * np.pi * np.arange(window_size) / window_size)
    spectrum = rfft(b, b.mul(frames, window), 1 << (window_size - 1).bit_length())
    if magnitude_squared:
        return b.add(*map(b.square, parts(b, spectrum)))
    return b.complex_abs(spectrum, dtype=FLOAT32)


def _mel_filters(b: Builder, rate: Value, bins: int, channels: int, lowest: float, highest: float) -> Value:
    """[bins, channels]: triangles, evenly spaced in log(f + 700). The sample rate may be an input of the model."""
    index = np.arange(bins)[:, None]
    twice_last = 2 * (bins - 1)
    ratio = b.add(b.mul(rate, index / twice_last / (lowest + _MEL_BREAK_HZ)), 1 / (1 + lowest / _MEL_BREAK_HZ))
    spacing = math.log((highest + _MEL_BREAK_HZ) / (lowest + _MEL_BREAK_HZ)) / (channels + 1)
    position = b.mul(b.log(ratio), 1 / spacing)
    is_used = b.greater(b.mul(rate, index - 0.5), lowest * twice_last)  # from half a bin above the lowest frequency
    return b.relu(b.sub(1, b.abs(b.sub(b.select_v2(is_used, position, 0), np.arange(1, channels + 1)))))


@tf.lowering("Mfcc")
def _mfcc(
    b: Builder,
    power: Value,
    rate: Value,
    *,
    lower_frequency_limit: float,
    upper_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Value:
    bins, channels = static(shape_of_rank(power, 3)[2], "the number of its bins"), filterbank_channel_count
    if bins < 2 or not 0 < dct_coefficient_count <= channels or not 0 <= lower_frequency_limit < upper_frequency_limit:
        raise ShapeError("its bins, frequency limits and coefficient count do not make a filter bank")
    check_table(channels * max(bins, dct_coefficient_count))
    filters = _mel_filters(b, b.cast(rate, dtype=FLOAT32), bins, channels, lower_frequency_limit, upper_frequency_limit)
    energies = b.log(b.maximum(b.batch_matmul(b.sqrt(power), filters), _LOG_FLOOR))
    cosines = np.cos(np.pi / channels * np.outer(np.arange(channels) + 0.5, np.arange(dct_coefficient_count)))
    return b.batch_matmul(energies, cosines * math.sqrt(2 / channels))
