"""A conversion: read, run the pipeline, write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..converter.errors import CheckError, UsageError
from ..converter.fidelity import Fidelity
from ..converter.formats.tensorflow import Selection
from ..converter.ir import VARIABLE, YIELD, Module, TensorType
from ..converter.ir.liveness import peak_bytes
from ..converter.output import Drafts, check_writable, replacing
from ..converter.targets import LITERT, choose_target
from ..options import Options
from ..passes.context import Context, Observer
from ..passes.kernel_limits import check_kernels
from ..passes.manager import run_pipeline
from ..passes.pipelines import plan, require_in, with_added, without_quantization
from ..passes.plugins import load_file
from ..passes.refusals.advice import with_advice
from ..passes.refusals.report import Refusal
from ..passes.registry import Step
from .builds import check_apart, check_budgets, depfile_text, files_among
from .files import check_output, draft_module, output_suffix, pipeline_for, read_source, runnable_draft
from .placing import devices_of, placement_of
from .quantizing import prepare_quantization
from .stages import Stages, without_cycle_collection

if TYPE_CHECKING:
    from ..converter.devices.placement import Placement
    from ..converter.runtime.verification.results import Verification
    from .describing import Chronicle

_LARGEST_CONSTANT_SHOWN = 64


class Interface(NamedTuple):
    """A signature of the converted model."""

    key: str
    inputs: dict[str, TensorType]
    outputs: dict[str, TensorType]
    peak_bytes: int  # of live activations, with each unknown size at 1


class Result(NamedTuple):
    output: Path
    size: int  # of the model in bytes, which for a C array is the array's
    interfaces: list[Interface]
    op_counts: Counter[str]
    timings: list[tuple[str, float]]  # seconds for reading, each pass, and writing
    files_read: list[Path]
    verification: Verification | None = None  # if one was asked for
    fidelity: Fidelity | None = None  # of a full-integer model, or of one quantized with data
    placement: Placement | None = None  # if devices were given
    notes: Sequence[str] = ()  # choices that were made for the user
    printed: Sequence[tuple[str, str]] = ()  # each pass that `print_after` names, and the MLIR text after it


def convert(
    model: Path,
    output: Path,
    selection: Selection = Selection(),  # noqa: B008 - immutable
    options: Options = Options(),  # noqa: B008
    observer: Observer | None = None,
) -> Result:
    """Convert `model` to `output`, or raise a TflcError and leave `output` as it was."""
    conversion = _Conversion(model, output, selection, options, observer or Observer())
    with without_cycle_collection(), Drafts() as drafts:
        return conversion.run(drafts)


class _Conversion:
    """Making one refuses all that can be refused before the model is read."""

    def __init__(self, model: Path, output: Path, selection: Selection, options: Options, observer: Observer) -> None:
        self._model, self._output, self._selection, self._options = model, output, selection, options
        self._observer, self._stages = observer, Stages(observer)
        self._outputs = [output, *options.paths(written=True)]
        check_output(output, options.format)
        for path in self._outputs:
            check_writable(path)
        self._context = context = Context(observer)
        context.target = choose_target(options.target, options.runtime_version)
        context.target.check_quantization(options.quantize)
        context.devices = devices_of(options.devices)
        prepare_quantization(context, options)
        self._steps = steps = self._plan()
        self._printed = {
            name if name == "all" else require_in(steps, name, "--print-after") for name in options.print_after
        }
        self._chronicle: Chronicle | None = None  # kept only for a report

    def _plan(self) -> list[Step]:
        options, recipe = self._options, self._context.recipe
        loaded = {str(file): load_file(Path(file)) for file in options.load_pass}
        pipeline = pipeline_for(self._model, self._output, options)
        steps = plan(pipeline, options.skip_pass, options.pass_settings(), recipe.modes if recipe else ())
        steps = with_added(steps, options.add_pass)
        for file, names in loaded.items():
            if all(step.pass_.name not in names for step in steps):
                raise UsageError(f"no pass of {file!r} is in the pipeline; add --add-pass {names[0]}")
        return steps

    def run(self, drafts: Drafts) -> Result:
        module, files = self._read()
        size = None
        try:
            written = self._lower_and_write(module, drafts)
            size, interfaces = written.stat().st_size, _interfaces(module)
            check_budgets(self._options, size, {each.key: each.peak_bytes for each in interfaces})
            verification = self._verify(module, written, drafts)
        except CheckError as failure:
            self._report_failure(module, files, size, failure)
            raise
        files = files_among([*files, *self._context.files_read])
        check_apart(self._outputs, files)
        counts = Counter(op.name for op in module.walk() if op.definition not in (YIELD, VARIABLE))
        timings, fidelity = self._stages.timings, self._context.fidelity
        placement = placement_of(module, self._context)
        result = Result(self._output, size, interfaces, counts, timings, files, verification, fidelity, placement)
        self._write_side_files(module, result, drafts)
        return result

    def _read(self) -> tuple[Module, list[Path]]:
        with self._stages.run("read"):
            module, notes, files = read_source(self._model, self._selection)
        if self._options.report is not None:
            from .describing import Chronicle

            self._chronicle = Chronicle(self._model, module, files, notes)
        files = [*files, *self._options.paths(written=False)]
        check_apart(self._outputs, files)
        for note in notes:
            self._observer.note(note)
        return module, files

    def _lower_and_write(self, module: Module, drafts: Drafts) -> Path:
        around_pass = partial(self._around_pass, module)
        try:
            run_pipeline(module, self._steps, around_pass, self._options.verify_each, self._context)
            with self._stages.run("write"):
                if self._context.target != LITERT:
                    check_kernels(module, self._context.target)
                return draft_module(module, self._output, drafts, self._observer.advanced, self._options)
        except Refusal as refusal:
            with self._stages.run("find-a-cut"):
                raise with_advice(refusal, self._model, self._selection, self._try_converting) from None

    @contextmanager
    def _around_pass(self, module: Module, name: str) -> Iterator[None]:
        with self._stages.run(name):
            yield
        if self._chronicle:
            self._chronicle.after_pass(module)
        if name in self._printed or "all" in self._printed:
            from ..converter.formats.mlir import to_text

            self._observer.module_after(name, to_text(module, elide_above=_LARGEST_CONSTANT_SHOWN))

    def _try_converting(self, cut: Module) -> None:
        trial = Context()
        trial.target = self._context.target
        run_pipeline(cut, without_quantization(self._steps), nullcontext, context=trial)
        check_kernels(cut, trial.target)

    def _verify(self, module: Module, written: Path, drafts: Drafts) -> Verification | None:
        options = self._options
        if not options.verify and options.verify_data is None and options.verify_tolerance is None:
            return None
        from .verification import verify_draft

        with self._stages.run("verify"):
            flatbuffer = runnable_draft(module, self._output, written, drafts, options)
            return verify_draft(self._model, self._selection, flatbuffer, options, self._context)

    def _write_side_files(self, module: Module, result: Result, drafts: Drafts) -> None:
        options = self._options
        if options.report is not None:
            with self._stages.run("report"), drafts.open(Path(options.report)) as file:
                file.write(self._page(module, result.size, result.placement, result.verification))
        if options.depfile is not None:
            with drafts.open(Path(options.depfile)) as file:
                file.write(depfile_text(self._output, result.files_read))

    def _report_failure(self, module: Module, files: list[Path], size: int | None, failure: CheckError) -> None:
        """The report alone is written, since it shows where the bytes or the errors come from."""
        if (report := self._options.report) is None:
            return
        from ..converter.runtime.verification.results import MismatchError

        check_apart(self._outputs, [*files, *self._context.files_read])
        verification = failure.verification if isinstance(failure, MismatchError) else None
        with self._stages.run("report"), replacing(Path(report)) as file:
            file.write(self._page(module, size, None, verification, str(failure)))
        self._observer.note(f"{str(report)!r} shows the model that failed")

    def _page(
        self,
        module: Module,
        size: int | None,
        placement: Placement | None,
        verification: Verification | None,
        failure: str | None = None,
    ) -> bytes:
        """`size` is None if the passes did not finish."""
        from ..report.page import render

        assert self._chronicle is not None
        converted = None if size is None else (output_suffix(self._output, self._options.format), size)
        found = self._chronicle.describe(module, self._stages.timings, converted)._replace(placement=placement)
        return render(found, self._output, verification, self._context.fidelity, failure)


def _interfaces(module: Module) -> list[Interface]:
    return [
        Interface(
            signature.key,
            {name: value.type for name, value in zip(signature.inputs, function.body.arguments, strict=True)},
            {name: value.type for name, value in zip(signature.outputs, function.body.results, strict=True)},
            peak_bytes(function.body),
        )
        for function in module.functions.values()
        if (signature := function.signature)
    ]
