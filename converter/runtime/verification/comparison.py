"""A comparison from start to end: the standard that suits the file, the calls, and both of LiteRT's back ends."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from ...errors import ModelError, UsageError
from ...ir import VARIABLE, Module
from ..worker import Worker, WorkerEnded
from .in_litert import LiteRtModel
from .interfaces import Arrays, Interface, RunError
from .judging import Finding, Judge, Standard
from .reference import Reference, Settings
from .results import OutputCheck, Precision, Verification
from .traits import precision_of, rounding_steps, traits_of

_STANDARDS: dict[Precision, Standard] = {
    "float32": Standard("max", 1e-3, 0, 4e-6, 6, max),
    "float16": Standard("rms", 0.03, 0.05, 5e-4, 6, fmean),
    "quantized": Standard("rms", 0.5, 0.25, 4e-3, 16, fmean),
}
_ERROR_PER_STEP, _LEAST_STEPS = 0.08, 4
_UNLINKED = ("unresolved custom op", "Select TensorFlow op")
_KEEPS_CELLS = (
    "a fused recurrent layer keeps its state from one call to the next, and the source does not; they match if it "
    "is reset, so call reset_all_variables() between calls and verify with --reset-cells, or convert with --rnn loop"
)


def compare(
    source: Worker, runner: Worker, file: Path, module: Module, settings: Settings, note: Callable[[str], None]
) -> Verification:
    """`source` holds a TensorFlowSource or a LiteRtSource. `module` is the graph of `file`."""
    precision = precision_of(module)
    try:
        runner.create(LiteRtModel, file)
        interfaces = _chosen(runner.call("interfaces"), settings)
    except (RunError, WorkerEnded) as error:
        return Verification(precision, 0, settings.data is None, [], _failure(error, "LiteRT", "loading it"))
    traits = {key: traits_of(module, key, interface) for key, interface in interfaces.items()}
    reference = Reference(source, interfaces, {key: each.inputs for key, each in traits.items()}, settings)
    for binding in reference.bindings.values():
        for text in binding.notes:
            note(text)
        if binding.computes_in_half and precision == "float32":
            precision = "float16"
    standard = _STANDARDS[precision]
    if precision == "quantized":  # independent rounding errors add in power
        expected = round(_ERROR_PER_STEP * math.sqrt(max(_LEAST_STEPS, rounding_steps(module))), 2)
        standard = standard._replace(tolerance=min(standard.tolerance, expected))
    reference.plan(standard.seeded_runs, precision == "float32", has_loops=any(op.regions for op in module.walk()))

    judge = Judge(reference, runner, file, standard, settings, precision == "quantized")
    verification = Verification(precision, len(reference.calls), settings.data is None, [])
    findings: list[list[Finding]] = []
    for runtime, xnnpack in (("LiteRT", False), ("LiteRT with XNNPACK", True)):
        outputs: list[Arrays] = []
        try:
            outputs.extend(judge.run(reference.calls, xnnpack))
        except (RunError, WorkerEnded) as error:
            return verification._replace(failure=_failure(error, runtime, reference.calls[len(outputs)].label))
        findings.append(judge.check_all(traits, outputs))
    checks = [_worse(plain.check, other.check) for plain, other in zip(*findings, strict=True)]
    wrong = next((finding for finding in findings[0] if finding.check.verdict == "mismatch"), None)
    has_cells = any(op.definition is VARIABLE for op in module.walk())
    if wrong and has_cells and not settings.resets_cells and judge.passes_if_reset(traits):
        return verification._replace(outputs=checks, cause=_KEEPS_CELLS)
    return verification._replace(outputs=checks, divergence=wrong and judge.locate(wrong))


def _chosen(interfaces: dict[str, Interface], settings: Settings) -> dict[str, Interface]:
    for key in settings.signatures:
        if key not in interfaces:
            raise UsageError(f"the converted model has no signature {key!r}; it has {', '.join(interfaces) or 'none'}")
    chosen = {key: interfaces[key] for key in settings.signatures or interfaces}
    for name, sizes in settings.sizes.items():
        slots = [each.inputs[name] for each in chosen.values() if name in each.inputs]
        if not slots or not all(slot.fits(sizes) for slot in slots):
            raise UsageError(f"the converted model has no input {name!r} that takes such a shape; see `tflc inspect`")
    return chosen


def _failure(error: Exception, runtime: str, label: str) -> str:
    if any(words in str(error) for words in _UNLINKED):
        raise ModelError("the model has Flex or custom ops, which LiteRT does not link, so it cannot be verified")
    return f"{runtime} {error} on {label}" if isinstance(error, WorkerEnded) else f"{runtime} fails on {label}: {error}"


def _worse(plain: OutputCheck, with_xnnpack: OutputCheck) -> OutputCheck:
    if plain.verdict == "mismatch":
        return plain
    if with_xnnpack.verdict == "mismatch":
        return with_xnnpack._replace(detail=f"{with_xnnpack.detail}, with XNNPACK only")
    return max(plain, with_xnnpack, key=lambda check: check.error)
