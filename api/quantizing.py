"""What quantization reads beside the model: calibration data and a recipe."""

from __future__ import annotations

from pathlib import Path

from ..converter.errors import UsageError
from ..options import Options
from ..options.values import numbers
from ..passes.context import Context
from ..passes.quantize.recipe import Recipe


def prepare_quantization(context: Context, options: Options) -> None:
    if options.recipe is not None:
        context.recipe = Recipe.read(Path(options.recipe))
    mean, scale = (None if given is None else numbers(given) for given in (options.image_mean, options.image_scale))
    if options.calibration is None:
        if (mean or scale) and options.verify_data is None:
            raise UsageError("--image-mean and --image-scale describe images; give a folder of them as --calibration")
        return
    if options.quantize is None and options.recipe is None and options.passes is None:
        raise UsageError("--calibration is data for quantization; add --quantize int8, or another mode")
    from ..converter.runtime.samples import Pixels, Samples

    context.samples = Samples(options.calibration, Pixels(mean, scale))
    context.files_read += context.samples.files
