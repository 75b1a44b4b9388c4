"""The functions that `import tflc` offers."""

from typing import Any

from ..options import ConvertOptions
from ..options.declaring import FilePath
from ..options.keywords import over_config, with_conversion_keywords
from . import conversion
from .files import select


@with_conversion_keywords(ConvertOptions)
def convert(model: FilePath | object, output: FilePath, **keywords: Any) -> conversion.Result:
    """Convert `model` to `output`, or raise a TflcError and leave `output` as it was."""
    from pathlib import Path

    options = ConvertOptions.among(over_config(keywords))
    return conversion.convert(Path(str(model)), Path(output), select(options), options)
