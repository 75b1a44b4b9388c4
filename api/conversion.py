"""A conversion: read, run the pipeline, write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..converter.errors import UsageError
from ..converter.fidelity import Fidelity
from ..converter.formats.tensorflow import Selection
from ..converter.ir import VARIABLE, YIELD, Module, TensorType
from ..converter.ir.liveness import peak_bytes
from ..converter.output import Drafts, check_writable
from ..converter.targets import LITERT, choose_target
from ..options import Options
from ..passes.advice import with_advice
from ..passes.context import Context, Observer
from ..passes.kernel_limits import check_kernels
from ..passes.manager import run_pipeline
from ..passes.pipelines import plan, require_in, with_added, without_quantization
from ..passes.plugins import load_file
from ..passes.refusal import Refusal
from .builds import check_apart, check_budgets, depfile_text, files_among
from .files import check_output, draft_module, output_suffix, pipeline_for, read_source, runnable_draft
from .quantizing import prepare_quantization
from .stages import Stages, without_cycle_collection

if TYPE_CHECKING:
    from ..converter.runtime.verification.results import Verification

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
    fidelity: Fidelity | None = None  # of a full-integer model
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
    observer = observer or Observer()
    check_output(output, options.format)
    outputs = [output, *options.paths(written=True)]
    for path in outputs:
        check_writable(path)
    stages, context = Stages(observer), Context(observer)
    context.target = choose_target(options.target, options.runtime_version)
    context.target.check_quantization(options.quantize)
    prepare_quantization(context, options)
    recipe_modes = context.recipe.modes if context.recipe else ()
    loaded = {str(file): load_file(Path(file)) for file in options.load_pass}
    steps = with_added(
        plan(pipeline_for(model, output, options), options.skip_pass, options.pass_settings(), recipe_modes),
        options.add_pass,
    )
    for file, names in loaded.items():
        if all(step.pass_.name not in names for step in steps):
            raise UsageError(f"no pass of {file!r} is in the pipeline; add --add-pass {names[0]}")
    printed = {name if name == "all" else require_in(steps, name, "--print-after") for name in options.print_after}

    @contextmanager
    def around_pass(name: str) -> Iterator[None]:
        with stages.run(name):
            yield
        if chronicle:
            chronicle.after_pass(module)
        if name in printed or "all" in printed:
            from ..converter.formats.mlir import to_text

            observer.module_after(name, to_text(module, elide_above=_LARGEST_CONSTANT_SHOWN))

    def try_converting(cut: Module) -> None:
        trial = Context()
        trial.target = context.target
        run_pipeline(cut, without_quantization(steps), nullcontext, context=trial)
        check_kernels(cut, trial.target)

    with without_cycle_collection(), Drafts() as drafts:
        with stages.run("read"):
            module, notes, files = read_source(model, selection)
        chronicle = None
        if options.report is not None:
            from .describing import Chronicle

            chronicle = Chronicle(model, module, files, notes)
        files = [*files, *options.paths(written=False)]
        check_apart(outputs, files)
        for note in notes:
            observer.note(note)
        try:
            run_pipeline(module, steps, around_pass, options.verify_each, context)
            with stages.run("write"):
                if context.target != LITERT:
                    check_kernels(module, context.target)
                written = draft_module(module, output, drafts, observer.advanced, options)
        except Refusal as refusal:
            with stages.run("find-a-cut"):
                raise with_advice(refusal, model, selection, try_converting) from None
        counts = Counter(op.name for op in module.walk() if op.definition not in (YIELD, VARIABLE))
        size, interfaces = written.stat().st_size, _interfaces(module)
        check_budgets(options, size, {each.key: each.peak_bytes for each in interfaces})
        verification = None
        if options.verify or options.verify_data is not None or options.verify_tolerance is not None:
            from .verification import verify_draft

            with stages.run("verify"):
                flatbuffer = runnable_draft(module, output, written, drafts, options)
                verification = verify_draft(model, selection, flatbuffer, options, context)
        files = files_among([*files, *context.files_read])
        check_apart(outputs, files)
        if chronicle and options.report is not None:
            from ..report.page import render

            with stages.run("report"), drafts.open(Path(options.report)) as file:
                found = chronicle.describe(module, stages.timings, (output_suffix(output, options.format), size))
                file.write(render(found, output, verification, context.fidelity))
        if options.depfile:
            with drafts.open(Path(options.depfile)) as file:
                file.write(depfile_text(output, files))
    return Result(output, size, interfaces, counts, stages.timings, files, verification, context.fidelity)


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
