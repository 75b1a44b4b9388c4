"""An image file as one sample of an input."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import DataError, UsageError
from ..formats.wrong_files import refuse_lfs_pointer
from ..ir import Array, Dim, TensorType

IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_MODES: dict[Dim, str] = {1: "L", 3: "RGB", 4: "RGBA"}


class Pixels(NamedTuple):
    """The model takes `(pixel - mean) / scale`, for pixels from 0 to 255. Each is one number, or one a channel."""

    mean: tuple[float, ...] | None = None
    scale: tuple[float, ...] | None = None


def read_image(file: Path, key: str, type: TensorType, pixels: Pixels) -> Array:
    """One row of the input: the image upright, scaled to cover the input, and cropped about its centre."""
    match type.shape:
        case (_, height, width, channels) | (height, width, channels) if channels in _MODES:
            axes = (0, 1, 2)
        case (_, channels, height, width) if channels in _MODES:
            axes = (2, 0, 1)
        case (_, height, width):
            channels, axes = 1, None
        case _:
            raise DataError(f"the input {key!r} is {type}, which is not the shape of an image; give .npy or .npz files")
    array = _normalized(_decode(file, _MODES[channels], height, width), key, type, pixels)
    return array[..., 0] if axes is None else array.transpose(axes)


def _decode(file: Path, mode: str, height: Dim, width: Dim) -> Array:
    try:
        from PIL import Image, ImageOps
    except ImportError:
        raise DataError("reading images needs Pillow; pip install 'tflc[images]'") from None
    try:
        with Image.open(file) as stored:
            image = ImageOps.exif_transpose(stored)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        refuse_lfs_pointer(file, DataError)
        raise DataError(f"cannot read the image {str(file)!r}: {error}; remove or replace it") from None
    if image.mode.startswith("I"):  # 16 bits of grey, which Pillow would clip
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert(mode)
    size = (width if isinstance(width, int) else image.width, height if isinstance(height, int) else image.height)
    return np.atleast_3d(np.array(image if size == image.size else ImageOps.fit(image, size)))


def _normalized(array: Array, key: str, type: TensorType, pixels: Pixels) -> Array:
    if pixels == Pixels():
        if type.dtype.is_float:  # no default: with a wrong one, every range and every measured error would be wrong
            raise UsageError(
                f"the input {key!r} takes floats, so say how pixels from 0 to 255 become them: --image-scale 255 for "
                "0 to 1, --image-mean 127.5 --image-scale 127.5 for -1 to 1, or --image-scale 1 to keep them"
            )
        return array
    channels = array.shape[-1]
    mean, scale = (np.asarray(given or default, np.float32) for given, default in zip(pixels, (0, 1), strict=True))
    if {mean.size, scale.size} - {1, channels} or not (scale.all() and np.isfinite([*mean.flat, *scale.flat]).all()):
        raise UsageError(
            f"--image-mean and --image-scale each take one finite number or, for the input {key!r}, {channels}; "
            "a scale cannot be 0"
        )
    array = (array - mean) / scale
    return array if type.dtype.is_float else np.rint(array).astype(np.int64)
