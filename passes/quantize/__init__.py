"""Quantization. `quantize` stores weights, and begins the job that the full-integer passes below it carry out."""

from __future__ import annotations

import math

from ...converter.errors import UsageError
from ...converter.ir import Module
from ..context import Context
from ..registry import Option, register
from .recipe import CALIBRATED_MODES, DEFAULT_MIN_SNR, WEIGHT_MODES, Recipe

MODES = (*WEIGHT_MODES, *CALIBRATED_MODES)
IO_TYPES = ("float32", "int8", "uint8", "int16")


@register(
    "quantize",
    mode=Option("none", "what is quantized, and to how many bits; --quantize sets it", ("none", *MODES)),
    min_elements=Option(1024, "smaller constants stay float32"),
    integer_only=Option(False, "leave no float op"),
    io_type=Option("float32", "the type of float inputs and outputs", IO_TYPES),
    input_type=Option("same", "the type of float inputs, if it differs", ("same", *IO_TYPES)),
    min_snr=Option(math.nan, "the least signal-to-noise ratio of an output, in dB; 10 unless set"),
)
def quantize(
    module: Module, context: Context,
    mode: str, min_elements: int, integer_only: bool, io_type: str, input_type: str, min_snr: float,
) -> None:  # fmt: skip
    """Store weights in fewer bits, or say what the full-integer passes are to do."""
    recipe = context.recipe or Recipe()
    recipe.check(module, mode)
    modes = {mode, *recipe.modes}
    if not math.isnan(min_snr) and context.samples is None:
        raise UsageError("--min-snr is measured on samples; give them with --calibration, and a mode with --quantize")
    floor = DEFAULT_MIN_SNR if math.isnan(min_snr) else min_snr
    if modes & set(CALIBRATED_MODES):
        from .integer.job import Job

        inputs = io_type if input_type == "same" else input_type
        context.integer_job = Job(context, mode, integer_only, inputs, io_type, floor, min_elements)
    elif input_type not in ("same", "float32"):
        raise UsageError("--input-type is for full-integer quantization; add --quantize int8")
    elif integer_only or io_type != "float32":
        flag = "--integer-only" if integer_only else "--io-type"
        raise UsageError(f"{flag} is for full-integer quantization; add --quantize int8")
    if modes & set(WEIGHT_MODES) and context.samples is not None:
        from .measuring import quantize_and_measure

        quantize_and_measure(module, lambda op: recipe.setting(op, mode), min_elements, floor, context)
    elif modes & set(WEIGHT_MODES):
        from .weights import quantize_weights

        quantize_weights(module, lambda op: recipe.setting(op, mode), min_elements, context)


@register("convert-fake-quant")
def convert_fake_quant(module: Module) -> None:
    """Turn each FakeQuant or QuantizeAndDequantize of an activation into QUANTIZE and DEQUANTIZE."""
    from .integer.trained import convert_to_pairs

    convert_to_pairs(module)


@register("expand-weights")
def expand_weights(module: Module) -> None:
    """Make quantized weights floats again, so that batch norms fold into them. They get their levels back later."""
    from .integer.trained import expand_stored_weights

    expand_stored_weights(module)


@register("choose-integer-forms")
def choose_integer_forms(module: Module, context: Context) -> None:
    """Rewrite float ops into those that have good integer kernels."""
    from .integer.forms import choose_forms
    from .integer.job import Job

    choose_forms(module, Job.of(context))


@register("calibrate")
def calibrate(module: Module, context: Context) -> None:
    """Run the model on the calibration data, and note the range of each channel of each tensor."""
    from .integer.job import Job
    from .integer.observing import observe

    observe(module, Job.of(context))


@register("trim-ranges")
def trim_ranges(module: Module, context: Context) -> None:
    """Leave out of each range what its readers cannot tell apart, and clamp additive masks."""
    from .integer import masks, trimming
    from .integer.job import Job

    statistics = Job.of(context).statistics
    masks.assume_masking(module, statistics)
    trimming.trim_ranges(module, statistics)
    masks.clamp_masks(module, statistics)


@register("equalize-channels")
def equalize_channels(module: Module, context: Context) -> None:
    """Move factors between layers, so that the channels of a tensor fill its one range alike."""
    from .integer import equalization, trimming
    from .integer.job import Job

    job = Job.of(context)
    equalization.equalize_channels(module, job)
    trimming.trim_ranges(module, job.statistics)


@register(
    "plan-quantization",
    default_range=Option("", "LOW:HIGH, for each tensor that has no range"),
    input_stats=Option("", "MEAN:STD;MEAN:STD, for each float input: real = (stored - mean) / std"),
)
def plan_quantization(module: Module, default_range: str, input_stats: str, context: Context) -> None:
    """Choose each tensor's scale and each op's width, and measure the result against the float model."""
    from .integer.given import assume_ranges, input_grids
    from .integer.job import Job
    from .integer.search import collapse_error, find_plan

    job = Job.of(context)
    grids = input_grids(module, input_stats, job.input_type)
    assume_ranges(module, job, default_range, grids)
    job.chosen, context.fidelity = find_plan(module, job, grids)
    if job.chosen.snr < job.min_snr:
        raise collapse_error(context.fidelity, job)


@register("apply-quantization")
def apply_quantization(module: Module, context: Context) -> None:
    """Rewrite the model as it was planned. Inputs and outputs stay float."""
    job = context.integer_job
    if job is None or job.chosen is None:
        raise UsageError("the pass apply-quantization has no plan to apply; put plan-quantization right before it")
    module.functions = job.chosen.applied.module.functions
    job.chosen, job.statistics = None, {}


@register("quantize-io", type=Option("planned", "the default is that of --io-type, or int8", ("planned", *IO_TYPES)))
def quantize_io(module: Module, type: str, context: Context) -> None:
    """Take the QUANTIZE of each input and the DEQUANTIZE of each output into the signature."""
    from .integer.interface import absorb_adaptors

    job = context.integer_job
    planned = (job.input_type, job.output_type) if job else ("int8", "int8")
    absorb_adaptors(module, *(planned if type == "planned" else (type, type)))
