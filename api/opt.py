"""What `tflc opt` does: read, run the passes that were named, and write."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ..converter.errors import InternalError, ModelError, OutputError, TflcError, UsageError
from ..converter.formats.mlir import Style, to_text, write_mlir
from ..converter.formats.mlir.reader import parse_mlir
from ..converter.formats.tensorflow import Selection
from ..converter.ir import Module
from ..converter.ops import control
from ..converter.output import Drafts
from ..options.opt import OptOptions
from ..passes.context import Context, Observer
from ..passes.kernel_limits import protect_buffers
from ..passes.manager import run_pipeline
from ..passes.plugins import load_file
from ..passes.registry import parse_pipeline
from .builds import check_apart
from .diagnostics import Diagnostic, diagnostics_of, mismatches
from .files import GRAPH_DEF_FORMATS, check_output, draft_module, output_suffix, read_source, select
from .stages import Stages, without_cycle_collection
from .text import is_text, read_text, select_from_text

STDIN = "<stdin>"

_MARKER = b"// -----"
_MARKER_LINE = re.compile(re.escape(_MARKER) + rb"[ \t\r]*(?:\n|\Z)")
_CALLING = (*control.CALLS, *control.FUNCTIONAL_IFS)


class _Part(NamedTuple):
    text: bytes
    first_line: int


def optimize(
    source: Path | bytes, output: Path | BinaryIO, options: OptOptions, observer: Observer | None = None
) -> list[tuple[str, float]]:
    """Returns the seconds that each stage took. Nothing is written unless all goes well."""
    with without_cycle_collection():
        job = _Job(source, output, options, observer or Observer())
        job.run()
    return job.stages.timings


class _Job:
    def __init__(self, source: Path | bytes, output: Path | BinaryIO, options: OptOptions, observer: Observer) -> None:
        self._source, self._output, self._options, self._observer = source, output, options, observer
        self._name = str(source) if isinstance(source, Path) else STDIN
        self._style = Style(options.mlir_print_op_generic, options.mlir_print_debuginfo)
        self._reads_text = is_text(source)
        self._writes_text = not isinstance(output, Path) or output_suffix(output) == ".mlir"
        self.stages = Stages(observer)
        self._check_flags()
        for file in options.load_pass:
            load_file(Path(file))
        self._steps = [step for text in options.pass_pipeline for step in parse_pipeline(text)]

    def _check_flags(self) -> None:
        options = self._options
        if isinstance(self._output, Path):
            check_output(self._output)
        for name in ("split_input_file", "verify_diagnostics"):
            if getattr(options, name) and not (self._reads_text and self._writes_text):
                raise UsageError(f"--{name.replace('_', '-')} needs MLIR text as the input and the output")
        is_styled = self._style != (False, False) or options.mlir_elide_elementsattrs_if_larger is not None
        if is_styled and not (self._writes_text or options.mlir_print_ir_before_all or options.mlir_print_ir_after_all):
            raise UsageError("the --mlir-print and --mlir-elide flags shape MLIR text, and none is printed")

    def run(self) -> None:
        files = self._options.paths(written=False)
        if self._reads_text:
            with self.stages.run("read"):
                text = self._source if isinstance(self._source, bytes) else read_text(self._source)
            return self._write(self._from_text(text), files)
        with _as_file(self._source) as path:
            with self.stages.run("read"):
                module, notes, read = read_source(path, select(self._options))
            for note in notes:
                self._observer.note(note)
            self._run_passes(module, self._observer)
            self._write([module], files + read)

    def _from_text(self, text: bytes) -> list[Module | None]:
        modules: list[Module | None] = []
        faults: list[str] = []
        for part in _parts(text) if self._options.split_input_file else [_Part(text, 1)]:
            listener, module = _Listener(self._observer, self._options.verify_diagnostics), None
            try:
                module = self._from_part(part, listener)
            except TflcError as error:
                is_one_of_many = self._options.split_input_file or self._options.verify_diagnostics
                if isinstance(error, UsageError | InternalError) or not is_one_of_many:
                    raise
                listener.heard += diagnostics_of(error)
                faults += [] if self._options.verify_diagnostics else [str(error)]
            if self._options.verify_diagnostics:
                faults += mismatches(part.text, self._name, part.first_line, listener.heard)
            modules.append(module)
        if faults:
            raise ModelError("\nerror: ".join(faults))
        return modules

    def _from_part(self, part: _Part, observer: Observer) -> Module:
        with self.stages.run("parse"):
            module = parse_mlir(part.text, self._name, part.first_line)
            module.written.folder = self._source.parent if isinstance(self._source, Path) else None
            if (selection := select(self._options)) != select(OptOptions()):
                module = select_from_text(module, selection, self._name).module
        self._run_passes(module, observer)
        return module

    def _run_passes(self, module: Module, observer: Observer) -> None:
        options = self._options

        def show(moment: str) -> None:
            text = to_text(module, options.mlir_elide_elementsattrs_if_larger, self._style)
            observer.module_dump(f"// -----// IR Dump {moment} //----- //\n{text}")

        @contextmanager
        def around(name: str) -> Iterator[None]:
            if options.mlir_print_ir_before_all:
                show(f"Before {name}")
            with self.stages.run(name):
                yield
            if options.mlir_print_ir_after_all:
                show(f"After {name}")

        run_pipeline(module, self._steps, around, options.verify_each, Context(observer))

    def _write(self, modules: list[Module | None], files: list[Path]) -> None:
        with self.stages.run("write"):
            if not isinstance(self._output, Path):
                return self._write_stream(modules, self._output)
            # Text is held whole, so it may be rewritten in place. Any other input is still being read.
            check_apart([self._output], files)
            with Drafts() as drafts:
                if self._writes_text:
                    with drafts.open(self._output) as file:
                        self._write_text(modules, file)
                elif module := modules[0]:
                    model = self._as_model(module)
                    if self._steps and output_suffix(self._output) not in (".dot", *GRAPH_DEF_FORMATS):
                        protect_buffers(model, Context())  # a pass may have moved or removed a copy that LiteRT needs
                    draft_module(model, self._output, drafts, self._observer.advanced)

    def _write_stream(self, modules: list[Module | None], stream: BinaryIO) -> None:
        try:
            self._write_text(modules, stream)
            stream.flush()
        except OSError as error:
            raise OutputError(f"cannot write the output: {error.strerror}") from error

    def _write_text(self, modules: list[Module | None], file: BinaryIO) -> None:
        elide_above = self._options.mlir_elide_elementsattrs_if_larger
        for index, module in enumerate(modules):
            file.write(_MARKER + b"\n" if index else b"")
            if module is not None:
                write_mlir(module, file, elide_above=elide_above, style=self._style)

    def _as_model(self, module: Module) -> Module:
        """Upstream's tfl dialect spells a branch as a tf.If and a loop's body as a call, where ours holds the ops."""
        if not module.is_verbatim:
            return module
        module = select_from_text(module, Selection(), self._name).module
        ops = module.walk()
        is_lowered = all(op.definition.dialect != "tf" or op.definition in _CALLING for op in ops)
        if is_lowered and any(op.definition in _CALLING for op in ops):
            for step in parse_pipeline("inline, legalize"):
                step.run(module, Context(self._observer))
        return module


class _Listener(Observer):
    """Holds back the notes of passes, if they are to be compared with those expected."""

    def __init__(self, observer: Observer, holds_notes: bool) -> None:
        self.heard: list[Diagnostic] = []
        self.module_dump = observer.module_dump
        self.advanced = observer.advanced
        if not holds_notes:
            self.note = observer.note

    def note(self, text: str) -> None:
        self.heard.append(Diagnostic.of("remark", text))


def _parts(text: bytes) -> Iterator[_Part]:
    start, line = 0, 1
    for marker in _MARKER_LINE.finditer(text):
        yield _Part(text[start : marker.start()], line)
        line += text.count(b"\n", start, marker.end())
        start = marker.end()
    yield _Part(text[start:], line)


@contextmanager
def _as_file(source: Path | bytes) -> Iterator[Path]:
    if isinstance(source, Path):
        yield source
        return
    from tempfile import TemporaryDirectory

    with TemporaryDirectory() as folder:
        path = Path(folder, "stdin.tflite")
        path.write_bytes(source)
        yield path
