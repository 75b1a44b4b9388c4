"""The functions that `import tflc` offers."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..converter.errors import UsageError
from ..converter.formats.tensorflow import Selection
from ..options import ConvertOptions
from ..options.declaring import FilePath, file_path
from ..options.keywords import model_and_keywords, model_output_and_keywords, over_config
from ..options.looking import InspectOptions, VerifyOptions
from ..passes.plugins import forgetting_files
from . import conversion
from .files import select
from .stages import Recorder

if TYPE_CHECKING:
    from .inspection import Inspection
    from .verification import Verification

# Jobs share the table of passes and TensorFlow's settings. They mostly hold the GIL, so taking turns costs little.
_ONE_AT_A_TIME = threading.RLock()


@model_output_and_keywords(ConvertOptions)
def convert(model: FilePath | object, output: FilePath, **keywords: Any) -> conversion.Result:
    """Convert `model` to `output`, or raise a TflcError and leave `output` as it was.

    `model` is a path, a Keras model, a tf.Module, a concrete function, a dict of functions by signature key, or a
    GraphDef. The keywords are the flags of `tflc convert`, with underscores.
    """
    options, output, recorder = ConvertOptions.among(over_config(keywords)), _path(output, "output"), Recorder()
    with _on_disk(model, select(options)) as (path, selection), forgetting_files():
        result = conversion.convert(path, output, selection, options, recorder)
    return result._replace(notes=recorder.notes, printed=recorder.printed)


@model_output_and_keywords(VerifyOptions)
def verify(model: FilePath | object, output: FilePath, **keywords: Any) -> Verification:
    """Check that the .tflite file `output` computes what `model` does, or raise MismatchError.

    `model` is anything that `convert` takes. The keywords are the flags of `tflc verify`, with underscores.
    """
    from . import verification

    options, output = VerifyOptions(**keywords), _path(output, "output")
    with _on_disk(model, Selection()) as (path, selection):
        return verification.verify(path, output, options, keys=selection.keys)


@model_and_keywords(InspectOptions)
def inspect(model: FilePath | object, **keywords: Any) -> Inspection:
    """Describe `model`, which is anything that `convert` takes. The keywords are the flags of `tflc inspect`."""
    from . import inspection

    options = InspectOptions(**keywords)
    with _on_disk(model, select(options)) as (path, selection):
        report = None if options.report is None else Path(options.report)
        return inspection.inspect(path, selection, report, devices=options.devices)


def _path(value: object, name: str) -> Path:
    try:
        return file_path(value)
    except ValueError as wanted:
        raise UsageError(f"{name} {wanted}, not {value!r:.200}") from None


@contextmanager
def _on_disk(model: object, selection: Selection) -> Iterator[tuple[Path, Selection]]:
    with _ONE_AT_A_TIME:
        if isinstance(model, str | os.PathLike):
            yield _path(model, "model"), selection
            return
        from tempfile import TemporaryDirectory

        from ..converter.formats.tensorflow.live import export_live_model

        with TemporaryDirectory(prefix="tflc-") as scratch:
            folder = Path(scratch, type(model).__name__)
            folder.mkdir()
            path, keys = export_live_model(model, folder)
            yield path, selection._replace(is_scratch=True, keys=keys)
