"""Which reader or writer a path calls for."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ..converter.errors import UsageError
from ..converter.formats.tensorflow import InputTensor, Selection, Source, read_model
from ..converter.ir import UNKNOWN, Module, ShapeAttr
from ..converter.output import Drafts, check_writable
from ..options import QUANTIZING, TARGET, Options, ReadOptions
from ..options.declaring import declared
from ..options.values import split_named_shape
from ..passes.kernel_limits import check_kernels
from ..passes.pipelines import FOR_GRAPH_DEF

_TFLITE_SUFFIXES = (".tflite", ".lite", ".tfl")
_ONLY_FOR_TFLITE = ("array_name", "max_arena", "report", "verify", "verify_data", "verify_tolerance")
_C_FORMATS = (".cc", ".cpp", ".c", ".h")
GRAPH_DEF_FORMATS = (".pb", ".pbtxt")
_OUTPUT_FORMATS = (".tflite", ".mlir", *GRAPH_DEF_FORMATS, ".dot", *_C_FORMATS)


def select(options: ReadOptions) -> Selection:
    def input_tensor(name: str, sizes: tuple[int | None, ...] | None) -> InputTensor:
        return InputTensor(
            name, None if sizes is None else ShapeAttr(tuple(UNKNOWN if n is None else n for n in sizes))
        )

    return Selection(
        signatures=options.signature,
        tags=options.tags,
        inputs=[input_tensor(*split_named_shape(text)) for text in options.input_tensor],
        outputs=[name.strip() for name in options.output_tensor],
        checkpoint=None if options.checkpoint is None else Path(options.checkpoint),
        allow_python_code=options.allow_python_code,
        op_defs=options.op_def,
    )


def is_tflite(model: Path) -> bool:
    """By its content, or by its name if it is damaged."""
    with suppress(OSError):  # the reader reports that
        if model.is_file():
            with model.open("rb") as file:
                if file.read(8)[4:] == b"TFL3":
                    return True
    return model.suffix.lower() in _TFLITE_SUFFIXES and not model.is_dir()


def read_source(model: Path, selection: Selection) -> Source:
    if model.suffix.lower() == ".mlir" and not model.is_dir():
        from .text import read_text_model

        return read_text_model(model, selection)
    if is_tflite(model):
        return _read_tflite(model, selection)
    return read_model(model, selection)


def _read_tflite(model: Path, selection: Selection) -> Source:
    from ..converter.formats.tflite.reader import read_tflite

    unfit = {"--tags": selection.tags, "--output-tensor": selection.outputs, "--checkpoint": selection.checkpoint}
    for flag, value in unfit.items():
        if value:
            raise UsageError(f"{flag} does not apply to a TFLite file; leave it out")
    shapes = {each.name: each.shape and each.shape.dims for each in selection.inputs}
    return Source(*read_tflite(model, selection.signatures, shapes), files=[model])


def output_suffix(output: Path, format: str | None = None) -> str:
    """The extension that picks the writer."""
    suffix = (output.suffix if format is None else f".{format.strip().removeprefix('.')}").lower()
    if suffix not in _OUTPUT_FORMATS:
        known = f"{', '.join(_OUTPUT_FORMATS[:-1])} or {_OUTPUT_FORMATS[-1]}"
        if format is not None:
            raise UsageError(f"--format takes {known}, not {format!r}")
        raise UsageError(f"the output {str(output)!r} must end in {known}")
    return suffix


def check_output(output: Path, format: str | None = None) -> None:
    output_suffix(output, format)
    check_writable(output)


def pipeline_for(model: Path, output: Path, options: Options) -> str | None:
    """The passes that the user gave or that the output's format calls for; None for the default ones."""
    if output_suffix(output, options.format) not in GRAPH_DEF_FORMATS:
        return options.passes
    if is_tflite(model):
        raise UsageError("a TFLite model cannot be written as a GraphDef; write .tflite or .mlir")
    for name, option in declared(Options).items():
        is_for_tflite = option.flag.group in (QUANTIZING, TARGET) or name in _ONLY_FOR_TFLITE
        value = getattr(options, name)
        is_set = value is not None if option.default is None else value != option.default
        if is_set and is_for_tflite and name != "batch_size":
            raise UsageError(f"{option.spelling} does not apply to a GraphDef; leave it out, or write .tflite")
    return FOR_GRAPH_DEF if options.passes is None else options.passes


def write_module(module: Module, output: Path, progress: Callable[[int, int], None]) -> None:
    with Drafts() as drafts:
        draft_module(module, output, drafts, progress)


def draft_module(
    module: Module, output: Path, drafts: Drafts, progress: Callable[[int, int], None], options: Options | None = None
) -> Path:
    """Returns where checks can read the model until the drafts end. For a C array, that is its flatbuffer."""
    options = options or Options()
    suffix = output_suffix(output, options.format)
    is_c_array = suffix in _C_FORMATS
    if suffix == ".mlir":
        from ..converter.formats.mlir import write_mlir as write
    elif suffix in GRAPH_DEF_FORMATS:
        from ..converter.formats.tensorflow.writer import write_graph_def

        write = partial(write_graph_def, as_text=suffix == ".pbtxt")
    elif suffix == ".dot":
        from ..converter.formats.dot import write_dot as write
    else:
        from ..converter.formats.tflite import write_tflite as write

        check_kernels(module)
    with drafts.open(output, is_scratch=is_c_array) as file:
        write(module, file, progress)
        if is_c_array:
            from ..converter.formats.c_array import default_name, write_c_array

            file.seek(0)
            with drafts.open(output) as text:
                write_c_array(file, text, options.array_name or default_name(output), is_header=suffix == ".h")
    return Path(file.name)


def runnable_draft(module: Module, output: Path, written: Path, drafts: Drafts, options: Options) -> Path:
    """The flatbuffer that `draft_module` has written, or for an output in text, one of the same module."""
    if output_suffix(output, options.format) in (".tflite", *_C_FORMATS):
        return written
    from ..converter.formats.tflite import write_tflite

    check_kernels(module)
    with drafts.open(output, is_scratch=True) as file:
        write_tflite(module, file)
    return Path(file.name)
