"""An inspection: what a model holds, and what converting it would give."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryFile

from ..converter.description import Contents, Inspection, SignatureFacts, Unconvertible
from ..converter.errors import ModelError, TflcError
from ..converter.formats.tensorflow import Selection
from ..converter.formats.tensorflow.files import find_model_file
from ..converter.ir import Module
from ..converter.output import check_writable, replacing
from ..passes.context import Context, Observer
from ..passes.kernel_limits import check_kernels
from ..passes.manager import run_pipeline
from ..passes.pipelines import plan
from ..passes.refusals.advice import with_advice
from ..passes.refusals.report import Refusal
from .builds import check_apart
from .describing import Chronicle, format_of, size_of
from .files import is_tflite, read_source
from .placing import devices_of, placement_of
from .stages import Stages, without_cycle_collection

__all__ = ["Inspection", "inspect"]

_ASKS_FOR_A_FLAG = re.compile(r"--(input-tensor|output-tensor|checkpoint)\b")


def inspect(
    model: Path,
    selection: Selection = Selection(),  # noqa: B008 - immutable
    report: Path | None = None,
    observer: Observer | None = None,
    devices: object = None,
) -> Inspection:
    """Describe `model`, and write the description to `report` as a web page.

    That a model does not convert is a finding, and no error. A file that cannot be read is one.
    """
    stages, context = Stages(observer or Observer()), Context()
    context.devices = devices_of(devices)
    if report is not None:
        check_writable(report)
    with without_cycle_collection():
        try:
            with stages.run("read"):
                module, notes, files = read_source(model, selection)
        except ModelError as error:
            is_told = selection.inputs or selection.outputs or selection.checkpoint
            if is_told or not _ASKS_FOR_A_FLAG.search(str(error)) or not model.exists():
                raise
            inspection, files = _outline(model, selection, error), [find_model_file(model)]
        else:
            with Stages(Observer()).run("inspect"):
                if is_tflite(model):  # its notes are on what a rewrite would lose
                    inspection = Chronicle(model, module, files, ()).describe(module, (), None)
                    inspection = inspection._replace(placement=placement_of(module, context))
                else:
                    inspection = _trial(module, selection, Chronicle(model, module, files, notes), stages, context)
        if report is not None:
            from ..report.page import render

            check_apart([report], files)
            with stages.run("report"), replacing(report) as file:
                file.write(render(inspection))
    return inspection


def _trial(module: Module, selection: Selection, chronicle: Chronicle, stages: Stages, context: Context) -> Inspection:
    """Convert as `convert` does by default, and keep nothing."""
    from ..converter.formats.tflite import write_tflite

    @contextmanager
    def around_pass(name: str) -> Iterator[None]:
        with stages.run(name):
            yield
        chronicle.after_pass(module)

    def try_converting(cut: Module) -> None:
        run_pipeline(cut, plan(), nullcontext)
        check_kernels(cut)

    try:
        run_pipeline(module, plan(), around_pass, context=context)
        check_kernels(module)
    except Refusal as refusal:
        with stages.run("find-a-cut"):
            advised = with_advice(refusal, chronicle.model, selection, try_converting)
        faults = [Unconvertible(fault.op, fault.node, fault.reason) for fault in refusal.faults]
        return _as_read(selection, chronicle)._replace(problem=str(advised), unconvertible=faults)
    except ModelError as error:
        return _as_read(selection, chronicle)._replace(problem=str(error))
    with stages.run("write"), TemporaryFile() as scratch:
        write_tflite(module, scratch)
        size = scratch.tell()
    return chronicle.describe(module, stages.timings, ("TFLite", size))._replace(
        placement=placement_of(module, context)
    )


def _as_read(selection: Selection, chronicle: Chronicle) -> Inspection:
    """The source in one piece and with its shapes, as far as that goes."""
    module = read_source(chronicle.model, selection).module
    with suppress(TflcError):
        run_pipeline(module, plan("inline, freeze-variables, infer-shapes, fold-constants"), nullcontext)
    return chronicle.describe(module, (), None)


def _outline(model: Path, selection: Selection, error: ModelError) -> Inspection:
    """For a graph that lacks a shape or its checkpoint: that is just when its owner needs to see its inputs."""
    from ..converter.formats.tensorflow.outline import outline

    with Stages(Observer()).run("inspect"):
        found = outline(model, selection)
    source = Contents(format_of(model), size_of([find_model_file(model)]), None, found.op_counts)
    signatures = [SignatureFacts(key, inputs, outputs, {}) for key, (inputs, outputs) in found.signatures.items()]
    return Inspection(model, source, None, signatures, problem=str(error))
