"""The default pipeline, and how the command's options change it."""

from __future__ import annotations

from collections.abc import Iterable

from ..converter.errors import UsageError
from .quantize.recipe import CALIBRATED_MODES, WEIGHT_MODES
from .registry import Step, find_pass, parse_pipeline, parse_setting

DEFAULT = """
    open-sizes, seal-ops,
    pin-batch, expand-stablehlo-calls, strip-tpu, inline, strip-attributes, freeze-variables, legalize-stablehlo,
    infer-shapes, fold-constants, freeze-tables,
    compute-in-float32, recognize-activations, lower-tensor-lists, legalize, split-complex, cse,
    optimize-loops, choose-rnn-form, block-loops,
    fold-quantized-weights, simplify, recognize-activations, optimize-layout, fold-transposes, cse,
    fold-affine, fold-padding, fuse-activations, fuse-quantized-ops, merge-projections,
    fit-kernels, quantize, fit-target, store-halves, cse, dce, optimize-op-order, tfl-partitioned-topological-sort,
    unseal-ops, fit-devices, order-by-device, protect-buffers, close-sizes
"""

FOR_GRAPH_DEF = """
    pin-batch, strip-tpu, inline, strip-attributes{keep=device}, freeze-variables, infer-shapes, fold-constants,
    freeze-tables, fold-constants, cse, fold-batch-norms, unfuse-grouped-convolutions, dce
"""
"""Its passes leave tf ops."""


FOR_INTEGERS = {
    "legalize": "convert-fake-quant, legalize",
    "fold-quantized-weights": "expand-weights",
    "fuse-quantized-ops": "",
    "merge-projections": "",  # the merged results would have to share one scale
}
"""What stands in the place of these passes when the whole model is to compute in integers."""

INTEGER_STEPS = """
    choose-integer-forms, calibrate, trim-ranges, equalize-channels, plan-quantization, apply-quantization, quantize-io
"""
"""These follow `quantize` when any op is to compute in integers, unless the pipeline has its own."""

_SAFE_UNSEALED = ("inline", "strip-attributes", "infer-shapes", "cse", "dce", "tfl-partitioned-topological-sort")
"""These do no arithmetic, so what an op's numbers mean is nothing to them."""


def plan(
    pipeline: str | None = None,
    skipped: Iterable[str] = (),
    flags: Iterable[tuple[str, str, str, object]] = (),
    recipe_modes: Iterable[str] = (),
) -> list[Step]:
    """The steps to run: `pipeline` or the default one, less the skipped passes.

    Each of `flags` is a flag that is set, and the pass, option and value that it stands for.
    """
    steps, flags = parse_pipeline(DEFAULT if pipeline is None else pipeline), list(flags)
    modes = {step.settings.get("mode") for step in steps if step.pass_.name == "quantize"}
    modes |= {value for _, name, option, value in flags if (name, option) == ("quantize", "mode")}
    if pipeline is None and modes & set(CALIBRATED_MODES):
        steps = [new for step in steps for new in parse_pipeline(FOR_INTEGERS.get(step.pass_.name, str(step)))]
    modes.update(recipe_modes)
    if pipeline is None and modes & {*WEIGHT_MODES, *CALIBRATED_MODES}:
        # Integer layers take their input's mean into account, and the others' rounding errors grow with it.
        steps = configure(steps, "--quantize", "fold-affine", inputs="centred" if modes & set(WEIGHT_MODES) else "even")
    names = [step.pass_.name for step in steps]
    if modes & set(CALIBRATED_MODES) and "quantize" in names and "plan-quantization" not in names:
        steps[names.index("quantize") + 1 : names.index("quantize") + 1] = parse_pipeline(INTEGER_STEPS)
    left_out = {require_in(steps, name, "--skip-pass") for name in skipped}
    steps = [step for step in steps if step.pass_.name not in left_out]
    for flag, name, option, value in flags:
        steps = configure(steps, flag, name, **{option: value})
    return steps


def with_added(steps: list[Step], additions: Iterable[str]) -> list[Step]:
    """Each addition is `pass{options}@after`. With no place given, it sees the optimized ops, still in float."""
    placed = list(enumerate(steps))
    for addition in additions:
        text, _, after = addition.rpartition("@") if "@" in addition.rpartition("}")[2] else (addition, "", "")
        names = [step.pass_.name for step in steps]
        if after:
            position = len(names) - 1 - names[::-1].index(require_in(steps, after, "--add-pass"))
        else:
            position = [*names, "fit-kernels"].index("fit-kernels") - 1
        placed += [(position, step) for step in parse_pipeline(text)]
    return [step for _, step in sorted(placed, key=lambda pair: pair[0])]


def exposed_steps(steps: list[Step]) -> set[int]:
    """The places of the steps that count on seal-ops, as they do in the default pipeline, and do not come after it."""
    default = DEFAULT.replace(",", " ").split()
    counting = set(default[default.index("seal-ops") + 1 : default.index("unseal-ops")])
    counting.difference_update(_SAFE_UNSEALED)
    exposed, is_sealed = set(), False
    for index, step in enumerate(steps):
        is_sealed = {"seal-ops": True, "unseal-ops": False}.get(step.pass_.name, is_sealed)
        if not is_sealed and step.pass_.name in counting:
            exposed.add(index)
    return exposed


def without_quantization(steps: list[Step]) -> list[Step]:
    """For finding out whether a part of a model converts, which the calibration data would not fit."""
    left_out = {"quantize", *(step.pass_.name for step in parse_pipeline(INTEGER_STEPS))}
    return [step for step in steps if step.pass_.name not in left_out]


def configure(steps: list[Step], flag: str, name: str, **settings: object) -> list[Step]:
    """Give the pass `name` the settings that a flag stands for."""
    if all(step.pass_.name != name for step in steps):
        raise UsageError(f"{flag} needs the pass {name}, which is not in the pipeline")
    wanted = dict(parse_setting(find_pass(name), f"{option}={value}") for option, value in settings.items())
    for step in steps:
        if step.pass_.name == name and any(step.settings.get(key, value) != value for key, value in wanted.items()):
            raise UsageError(f"{flag} contradicts {step} in the pipeline")
    return [Step(step.pass_, {**step.settings, **wanted}) if step.pass_.name == name else step for step in steps]


def require_in(steps: list[Step], name: str, flag: str) -> str:
    """The pass's own name, if it is among `steps`."""
    name = find_pass(name).name
    if all(step.pass_.name != name for step in steps):
        raise UsageError(f"{flag} names {name}, which is not in the pipeline")
    return name
