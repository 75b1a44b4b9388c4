"""What quantization reads beside the model: calibration data and a recipe."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..converter.errors import UsageError
from ..passes.context import Context
from ..passes.quantize.recipe import Recipe

if TYPE_CHECKING:
    from .conversion import Options


def prepare_quantization(context: Context, options: Options) -> list[Path]:
    """Put the data and the recipe on the context, and return the files that they come from."""
    files = []
    if options.recipe is not None:
        files.append(Path(options.recipe))
        context.recipe = Recipe.read(files[0])
    if options.calibration is None:
        if options.image_mean is not None or options.image_scale is not None:
            raise UsageError("--image-mean and --image-scale describe images; give a folder of them as --calibration")
        return files
    if options.quantize is None and options.recipe is None and options.passes is None:
        raise UsageError("--calibration is data for quantization; add --quantize int8, or another mode")
    from ..converter.runtime.samples import Pixels, Samples

    context.samples = Samples(options.calibration, Pixels.of(options.image_mean, options.image_scale))
    return files + context.samples.files
