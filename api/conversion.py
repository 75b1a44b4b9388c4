"""A conversion: read, run the pipeline, write."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from ..converter.errors import UsageError
from ..converter.formats.tensorflow import Selection
from ..converter.ir import YIELD, Module, TensorType
from ..converter.ir.liveness import peak_bytes
from ..passes.advice import with_advice
from ..passes.context import Context, Observer
from ..passes.kernel_limits import check_kernels
from ..passes.manager import run_pipeline
from ..passes.pipelines import FLAGS, plan, require_in
from ..passes.refusal import Refusal
from .files import check_output, read_source, write_module
from .stages import Stages, without_cycle_collection

_LARGEST_CONSTANT_SHOWN = 64


class Options(NamedTuple):
    """What to do between reading and writing."""

    quantize: str | None = None
    float64_as_float32: bool = False
    channels_last_io: bool = False
    allow_flex: bool = False
    allow_custom_ops: bool = False
    passes: str | None = None  # instead of the default pipeline
    skip_passes: Sequence[str] = ()
    print_after: Sequence[str] = ()  # pass names, or "all"
    verify_each: bool = False  # check the IR's invariants after every pass


class Interface(NamedTuple):
    """A signature of the converted model."""

    key: str
    inputs: dict[str, TensorType]
    outputs: dict[str, TensorType]
    peak_bytes: int  # of live activations, with each unknown size at 1


class Result(NamedTuple):
    output: Path
    size: int
    interfaces: list[Interface]
    op_counts: Counter[str]
    timings: list[tuple[str, float]]  # seconds for reading, each pass, and writing


def convert(
    model: Path,
    output: Path,
    selection: Selection = Selection(),  # noqa: B008 - immutable
    options: Options = Options(),  # noqa: B008
    observer: Observer | None = None,
) -> Result:
    """Convert `model` to `output`, or raise a TflcError and leave `output` as it was."""
    observer = observer or Observer()
    check_output(output)
    steps = plan(options.passes, options.skip_passes, **{flag: getattr(options, flag) for flag in FLAGS})
    printed = {name if name == "all" else require_in(steps, name, "--print-after") for name in options.print_after}
    stages = Stages(observer)

    @contextmanager
    def around_pass(name: str) -> Iterator[None]:
        with stages.run(name):
            yield
        if name in printed or "all" in printed:
            from ..converter.formats.mlir import to_text

            observer.module_after(name, to_text(module, elide_above=_LARGEST_CONSTANT_SHOWN))

    def try_converting(cut: Module) -> None:
        run_pipeline(cut, steps, nullcontext)
        check_kernels(cut)

    with without_cycle_collection():
        with stages.run("read"):
            module, notes, files = read_source(model, selection)
        if output.exists() and any(file.exists() and output.samefile(file) for file in files):
            raise UsageError(f"the output {str(output)!r} is also an input; give another path")
        for note in notes:
            observer.note(note)
        try:
            run_pipeline(module, steps, around_pass, options.verify_each, Context(observer))
            with stages.run("write"):
                write_module(module, output, observer.advanced)
        except Refusal as refusal:
            with stages.run("find-a-cut"):
                raise with_advice(refusal, model, selection, try_converting) from None
        counts = Counter(op.name for op in module.walk() if op.definition is not YIELD)
    return Result(output, output.stat().st_size, _interfaces(module), counts, stages.timings)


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
