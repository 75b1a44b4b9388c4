"""Fourier transforms of any length.

LiteRT's one kernel, RFFT2D, takes real signals whose length is a power of two. Complex and inverse transforms of
such lengths are rearranged into it. Other lengths are a matrix product while the matrix is small, and beyond that a
convolution by power-of-two transforms (Bluestein's algorithm), whose constants grow only linearly.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..errors import ShapeError, Unsupported
from ..ir import Array, Builder, Constant, Kernel, Shape, Value, tf, tfl
from ..ir.limits import check_table
from ..ir.types import COMPLEX64, FLOAT32
from .common import known_ints, static
from .complex_numbers import conjugate, join, parts
from .joining import concatenate
from .kernels import FLOAT
from .reshaping import move_axis
from .slicing import subscript_axis

_LONGEST_BY_MATRIX = 512  # a real transform of this length takes 1 MB


def _rfft2d_shape(x: Value, lengths: Value) -> Shape:
    rows, columns = known_ints(lengths, "FFT length")
    return (*x.shape[:-2], rows, columns // 2 + 1)


RFFT2D = tfl.define(
    "rfft2d",
    "x, lengths: int32 -> complex64",
    shape=_rfft2d_shape,
    fold=lambda x, lengths: np.fft.rfft2(x, lengths.tolist()),
    kernel=Kernel("RFFT2D", FLOAT),
)


def _is_power_of_two(length: int) -> bool:
    return length & (length - 1) == 0


def _is_by_matrix(length: int) -> bool:
    """The kernel miscomputes a length of 1."""
    return length == 1 or (length <= _LONGEST_BY_MATRIX and not _is_power_of_two(length))


def _take(b: Builder, x: Value, start: int, stop: int) -> Value:
    """A range of the last axis. Unlike a strided slice, it has a known length even if that axis has not."""
    return b.slice(x, [0] * (x.rank - 1) + [start], [-1] * (x.rank - 1) + [stop - start])


def _has_twin(length: int) -> Array:
    """Which bins of a half spectrum have a conjugate twin in the other half. The rest are real."""
    check_table(length)
    bins = np.arange(length // 2 + 1)
    return (bins > 0) & (2 * bins < length)


def _mirrored(b: Builder, x: Value, length: int) -> Value:
    """The bins that have a twin, in the twins' order."""
    return subscript_axis(b, x, -1, slice((length - 1) // 2, 0, -1))


def _times_matrix(b: Builder, z: Value, length: int, shape: tuple[int, int], scale: Array | int = 1) -> Value:
    """Multiply by the top left corner of the DFT matrix, scaled."""

    def matrix() -> Array:
        turns = np.outer(*map(np.arange, shape)) % length / length
        return (np.exp(-2j * np.pi * turns).round(12) * scale).astype(np.complex64)  # real bins stay exactly real

    constant = Constant(COMPLEX64, shape, matrix)
    constant.is_exact = True
    rows = z if z.rank > 1 else b.expand_dims(z, 0)
    product = b.batch_matmul(rows, Value.of(constant, b.location))
    return product if z.rank > 1 else b.squeeze(product, squeeze_dims=(0,))


def _bluestein(b: Builder, z: Value, length: int, bins: int) -> Value:
    """jk = (j^2 + k^2 - (k - j)^2) / 2 makes the transform a convolution with a chirp."""
    check_table(8 * length)  # complex numbers, for up to four times the length
    chirp = np.exp(-1j * np.pi * (np.arange(length, dtype=np.int64) ** 2 % (2 * length)) / length)
    size = 1 << (length + bins - 2).bit_length()
    response = np.concatenate([chirp[:bins], np.zeros(size - bins - length + 1), chirp[:0:-1]]).conj()
    padded = b.pad(b.mul(z, chirp), [[0, 0]] * (z.rank - 1) + [[0, size - length]])
    convolved = _ifft(b, b.mul(_fft(b, padded, size), np.fft.fft(response)), size)
    return b.mul(_take(b, convolved, 0, bins), chirp[:bins])


def rfft(b: Builder, x: Value, length: int) -> Value:
    """The half spectrum along the last axis. For a power of two, a shorter signal is padded with zeros."""
    bins = length // 2 + 1
    if _is_by_matrix(length):
        return _times_matrix(b, join(b, x), length, (length, bins))
    if not _is_power_of_two(length):
        real, imaginary = parts(b, _bluestein(b, join(b, x), length, bins))
        return join(b, real, b.select_v2(_has_twin(length), imaginary, 0))
    return b.squeeze(b.rfft2d(b.expand_dims(x, x.rank - 1), [1, length]), squeeze_dims=(x.rank - 1,))


def _fft(b: Builder, z: Value, length: int) -> Value:
    if _is_by_matrix(length):
        return _times_matrix(b, z, length, (length, length))
    if not _is_power_of_two(length):
        return _bluestein(b, z, length, length)
    (p, q), (r, s) = (parts(b, rfft(b, part, length)) for part in parts(b, z))
    real = concatenate(b, [b.sub(p, s), _mirrored(b, b.add(p, s), length)], -1)
    return join(b, real, concatenate(b, [b.add(r, q), _mirrored(b, b.sub(r, q), length)], -1))


def _ifft(b: Builder, z: Value, length: int) -> Value:
    """Swapping the parts, before and after, reverses the direction."""
    real, imaginary = parts(b, z)
    imaginary, real = parts(b, _fft(b, join(b, imaginary, real), length))
    return join(b, b.mul(real, 1 / length), b.mul(imaginary, 1 / length))


def _hartley(b: Builder, real: Value, imaginary: Value, length: int) -> Value:
    """The Hartley transform of the signal that has this half spectrum."""
    return concatenate(b, [b.sub(real, imaginary), _mirrored(b, b.add(real, imaginary), length)], -1)


def _irfft(b: Builder, z: Value, length: int) -> Value:
    """The Hartley transform is real, and is its own inverse."""
    has_twin = _has_twin(length)
    if _is_by_matrix(length):
        weights = (1 + has_twin[:, None]) / length
        return parts(b, _times_matrix(b, conjugate(b, z), length, (len(has_twin), length), weights))[0]
    real, imaginary = parts(b, z)
    transformed = _hartley(b, b.mul(real, 1 / length), b.mul(imaginary, has_twin / length), length)
    return _hartley(b, *parts(b, rfft(b, transformed, length)), length)


def _along_axes(b: Builder, transform: Callable[..., Value], z: Value, lengths: Sequence[int], first: int) -> Value:
    for axis, length in enumerate(lengths, first):
        z = move_axis(b, transform(b, move_axis(b, z, axis, -1), length), -1, axis)
    return z


def _cropped(b: Builder, x: Value, lengths: Sequence[int]) -> Value:
    """The corner that a transform of the last axes reads."""
    return b.slice(x, [0] * x.rank, [-1] * (x.rank - len(lengths)) + list(lengths))


def _lengths(x: Value, given: Value | None, count: int) -> Sequence[int]:
    if given is None:
        lengths = [static(dim, "the length of its transform") for dim in x.shape[-count:]]
    else:
        lengths = known_ints(given, "FFT length")
    if x.rank < count or len(lengths) != count or min(lengths) < 1:
        raise ShapeError(f"a transform of {count} axes cannot have the lengths {list(lengths)} at rank {x.rank}")
    return lengths


def _lower_complex(transform: Callable[..., Value], count: int, b: Builder, z: Value) -> Value:
    lengths = _lengths(z, None, count)
    return _along_axes(b, transform, z, lengths, z.rank - count)


def _lower_real(count: int, b: Builder, x: Value, given: Value) -> Value:
    *leading, last = lengths = _lengths(x, given, count)
    x = _cropped(b, x, lengths)
    if count == 2 and last > 1 and all(map(_is_power_of_two, lengths)):
        return b.rfft2d(x, lengths)
    return _along_axes(b, _fft, rfft(b, x, last), leading, x.rank - count)


def _lower_inverse_real(count: int, b: Builder, z: Value, given: Value) -> Value:
    *leading, last = _lengths(z, given, count)
    return _irfft(b, _along_axes(b, _ifft, _cropped(b, z, [*leading, last // 2 + 1]), leading, z.rank - count), last)


def _define(name: str, lower: Callable[..., Value]) -> None:
    @tf.lowering(name)
    def _(b: Builder, x: Value, *lengths: Value) -> Value:
        if x.dtype not in (FLOAT32, COMPLEX64):
            raise Unsupported(f"LiteRT has no {x.dtype} arithmetic; convert with --float64-as-float32")
        return lower(b, x, *lengths)


for _count, _suffix in enumerate(["", "2D", "3D"], 1):
    _define(f"FFT{_suffix}", partial(_lower_complex, _fft, _count))
    _define(f"IFFT{_suffix}", partial(_lower_complex, _ifft, _count))
    _define(f"RFFT{_suffix}", partial(_lower_real, _count))
    _define(f"IRFFT{_suffix}", partial(_lower_inverse_real, _count))
