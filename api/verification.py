"""A verification: run the source and the converted model on the same inputs, and compare."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

from ..converter.errors import ModelError, UsageError
from ..converter.formats.tensorflow import Selection
from ..converter.formats.tflite.reader import read_tflite
from ..converter.runtime.samples import Pixels, Samples
from ..converter.runtime.verification.comparison import compare
from ..converter.runtime.verification.in_litert import LiteRtSource
from ..converter.runtime.verification.in_tensorflow import TensorFlowSource
from ..converter.runtime.verification.interfaces import RunError
from ..converter.runtime.verification.reference import Settings
from ..converter.runtime.verification.results import MismatchError, Verification
from ..converter.runtime.worker import Worker, WorkerEnded
from ..options import Options
from ..options.looking import VerifyOptions
from ..options.values import numbers, split_named_shape
from ..passes.context import Context, Observer
from .files import is_tflite
from .stages import Stages

__all__ = ["MismatchError", "Verification", "verify", "verify_draft"]


def verify(
    source: Path,
    converted: Path,
    options: VerifyOptions = VerifyOptions(),  # noqa: B008 - immutable
    observer: Observer | None = None,
    keys: tuple[list[str], list[str]] | None = None,
) -> Verification:
    """Compare the .tflite file `converted` with `source`. Raises MismatchError, which holds the result, if they differ.

    `keys` are new names for the inputs and outputs of the source's only signature.
    """
    observer = observer or Observer()
    if converted.is_dir() or (is_tflite(source) and converted.exists() and not is_tflite(converted)):
        raise UsageError(f"{str(converted)!r} is not a .tflite file; give the source first, and the .tflite second")
    pixels = _pixels(options)
    if options.data is None and pixels != Pixels():
        raise UsageError("--image-mean and --image-scale describe images; give a folder of them as --data")
    shapes = dict(map(split_named_shape, options.input_tensor))
    settings = Settings(
        data=None if options.data is None else Samples(options.data, pixels),
        runs=options.samples,
        tolerance=options.tolerance,
        seed=options.seed,
        signatures=options.signature,
        sizes={name: shape for name, shape in shapes.items() if shape is not None},
        channels_last_io=options.channels_last_io,
        resets_cells=options.reset_cells,
    )
    checkpoint = None if options.checkpoint is None else Path(options.checkpoint)
    selection = Selection(
        tags=options.tags, checkpoint=checkpoint, allow_python_code=options.allow_python_code, keys=keys
    )
    with Stages(observer).run("verify"):
        verification = _compare(source, selection, converted, settings, observer)
    return _passed(verification, f"{str(converted)!r} does not match {str(source)!r}")


def verify_draft(source: Path, selection: Selection, draft: Path, options: Options, context: Context) -> Verification:
    """For `convert --verify`. The data for calibration serves, unless there is other."""
    data = context.samples
    if options.verify_data is not None:
        data = Samples(options.verify_data, _pixels(options))
        context.files_read += data.files
    settings = Settings(
        data,
        tolerance=options.verify_tolerance,
        channels_last_io=options.channels_last_io,
        resets_cells=options.rnn == "fused",
        data_flag="--verify-data",
    )
    verification = _compare(source, selection, draft, settings, context.observer)
    return _passed(verification, "the converted model does not match its source, so it was not written")


def _pixels(options: Options | VerifyOptions) -> Pixels:
    return Pixels(*(None if given is None else numbers(given) for given in (options.image_mean, options.image_scale)))


def _compare(
    source: Path, selection: Selection, converted: Path, settings: Settings, observer: Observer
) -> Verification:
    if source.suffix.lower() == ".mlir":
        raise UsageError(f"nothing runs MLIR text; verify against the model that {str(source)!r} was made from")
    module, _ = read_tflite(converted)
    if settings.data is not None:
        settings.data.files  # noqa: B018 - a wrong path shows before TensorFlow is loaded
    with TemporaryDirectory(prefix="tflc-") as scratch, Worker() as reference, Worker() as runner:
        try:
            if is_tflite(source):
                read_tflite(source)
                reference.create(LiteRtSource, source)
            else:
                reference.create(TensorFlowSource, source, selection, Path(scratch))
            return compare(reference, runner, converted, module, settings, observer.note)
        except WorkerEnded as end:
            raise ModelError(f"loading {str(source)!r} {end}, so it cannot be verified") from None
        except RunError as error:
            raise ModelError(f"LiteRT cannot load {str(source)!r}, so it cannot be verified: {error}") from None


def _passed(verification: Verification, verdict: str) -> Verification:
    if verification.passed:
        return verification
    lines = [verification.failure] if verification.failure else []
    has_signatures = len({output.signature for output in verification.outputs}) > 1
    for output in verification.outputs:
        if output.verdict == "mismatch":
            where = f" of {output.signature!r}" if has_signatures else ""
            lines.append(f"output {output.name!r}{where}: {output.detail}")
    if verification.divergence:
        lines.append(f"the first layer to diverge is {verification.divergence}")
    if verification.cause:
        lines.append(verification.cause)
    elif verification.is_seeded and verification.precision == "quantized" and not verification.failure:
        lines.append("seeded inputs may lie outside what it was calibrated for; verify it on real data to be sure")
    raise MismatchError("\n  ".join([f"{verdict}:", *lines]), verification)
