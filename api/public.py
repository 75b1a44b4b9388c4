"""The functions that `import tflc` offers."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..converter.errors import UsageError
from ..converter.formats.tensorflow import Selection
from ..options import ConvertOptions, ReadOptions
from ..options.declaring import FilePath, file_path
from ..options.keywords import over_config, with_conversion_keywords
from . import conversion
from .files import select
from .stages import Recorder

# Jobs share the table of passes and TensorFlow's settings. They mostly hold the GIL, so taking turns costs little.
_ONE_AT_A_TIME = threading.RLock()


@with_conversion_keywords(ConvertOptions)
def convert(model: FilePath | object, output: FilePath, **keywords: Any) -> conversion.Result:
    """Convert `model` to `output`, or raise a TflcError and leave `output` as it was.

    `model` is a path, a Keras model, a tf.Module, a concrete function, a dict of functions by signature key, or a
    GraphDef. The keywords are the flags of `tflc convert`, with underscores.
    """
    options, output, recorder = ConvertOptions.among(over_config(keywords)), _path(output, "output"), Recorder()
    with _on_disk(model, options) as (path, selection):
        result = conversion.convert(path, output, selection, options, recorder)
    return result._replace(notes=recorder.notes, printed=recorder.printed)


def _path(value: object, name: str) -> Path:
    try:
        return file_path(value)
    except ValueError as wanted:
        raise UsageError(f"{name} {wanted}, not {value!r:.200}") from None


@contextmanager
def _on_disk(model: object, options: ReadOptions) -> Iterator[tuple[Path, Selection]]:
    with _ONE_AT_A_TIME:
        if isinstance(model, str | os.PathLike):
            yield _path(model, "model"), select(options)
            return
        from tempfile import TemporaryDirectory

        from ..converter.formats.tensorflow.live import export_live_model

        with TemporaryDirectory(prefix="tflc-") as scratch:
            folder = Path(scratch, type(model).__name__)
            folder.mkdir()
            path, keys = export_live_model(model, folder)
            yield path, select(options)._replace(is_scratch=True, keys=keys)
