"""The options of `verify` and `inspect`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

from . import CHECKS, FILES, MESSAGES, TARGET, Options, ReadOptions
from .declaring import FilePath, Flag, OptionSet, declared
from .values import named_shapes, path_or_samples

_INPUTS = "Inputs"
_SOURCE = "The source"


def _as_in(holder: type, name: str, group: str) -> Flag:
    return declared(holder)[name].flag._replace(group=group)


class VerifyOptions(OptionSet):
    """The keywords of `tflc.verify`."""

    tolerance: Annotated[
        float | None,
        Flag(CHECKS, "The largest relative error.  [default: 0.001; float16 0.03; quantized 0.16 to 0.5]", minimum=0),
    ] = None
    signature: Annotated[Sequence[str], Flag(CHECKS, "Check this signature.  [default: all]", "KEY")] = ()

    data: Annotated[
        FilePath | Iterable[Any] | Callable[[], Iterable[Any]] | None,
        Flag(_INPUTS, "An .npz, an .npy, or a folder.  [default: seeded inputs]", "PATH", parse=path_or_samples),
    ] = None
    image_mean: Annotated[str | float | Sequence[float] | None, _as_in(Options, "image_mean", _INPUTS)] = None
    image_scale: Annotated[str | float | Sequence[float] | None, _as_in(Options, "image_scale", _INPUTS)] = None
    samples: Annotated[
        int | None,
        Flag(_INPUTS, "How many to run.  [default: 32 of the data, or 6 seeded, 16 if quantized]", minimum=1),
    ] = None
    seed: Annotated[int, Flag(_INPUTS, "For seeded inputs.", minimum=0)] = 0
    input_tensor: Annotated[
        Sequence[str] | Mapping[str, Sequence[int | None] | None],
        Flag(_INPUTS, "Give a seeded input these sizes.", "NAME=1,224,224,3", parse=named_shapes),
    ] = ()

    tags: Annotated[str | Sequence[str] | None, _as_in(ReadOptions, "tags", _SOURCE)] = None
    checkpoint: Annotated[FilePath | None, _as_in(ReadOptions, "checkpoint", _SOURCE)] = None
    allow_python_code: Annotated[bool, _as_in(ReadOptions, "allow_python_code", _SOURCE)] = False
    channels_last_io: Annotated[bool, Flag(_SOURCE, "It was converted with this flag.")] = False
    reset_cells: Annotated[
        bool, Flag(_SOURCE, "Reset fused LSTMs between calls, as callers must after --rnn fused.")
    ] = False


class VerifyFlags(VerifyOptions):
    json: Annotated[bool, Flag(MESSAGES, "Print the result or the error as JSON, on standard output.")] = False
    quiet: Annotated[bool, Flag(MESSAGES, "Show nothing but errors.", short="-q")] = False


class InspectOptions(ReadOptions):
    """The keywords of `tflc.inspect`."""

    report: Annotated[FilePath | None, _as_in(Options, "report", FILES)] = None
    devices: Annotated[FilePath | Sequence[FilePath] | None, _as_in(Options, "devices", TARGET)] = None


class InspectFlags(InspectOptions):
    json: Annotated[bool, Flag(MESSAGES, "Print the result or the error as JSON.")] = False
    verbose: Annotated[bool, Flag(MESSAGES, "List every op.", short="-v")] = False
