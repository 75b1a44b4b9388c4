"""Upstream's steps from FakeQuant ops and statistics, by way of QUANTIZE and DEQUANTIZE pairs, to integer kernels."""

from __future__ import annotations

import math

from ....converter.errors import UsageError
from ....converter.ir import Module
from ....converter.ir.types import INT8
from ...context import Context
from ...inline import named_symbols
from ...registry import Option, register
from ..structure import to_verbatim

_BYTE_RANGE = (0.0, 255.0)


def _items(text: str) -> list[str]:
    return [item for item in text.split(",") if item]


def _input_range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split("|"))
    except ValueError:
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise UsageError(f"the option input-ranges takes MIN|MAX,MIN|MAX with each MIN below its MAX, not {text!r}")
    return low, high


@register("quant-convert-fake-quant-to-qdq")
def convert_fake_quant_to_qdq(module: Module) -> None:
    """Turn each 8-bit FakeQuant with constant bounds into a cast to signed bytes and a cast back."""
    from .fake_quant import convert_to_casts

    to_verbatim(module)
    convert_to_casts(module)


@register(
    "tfl-prepare-quantize",
    quantize_signed=Option(False, "int8 in place of uint8"),
    post_training_quantize=Option(False, "the inputs have statistics, and need no input-ranges"),
    activation_number_of_bits=Option("8", "16 needs quantize-signed", ("8", "16")),
    disable_per_channel=Option(False, "one scale for all of a layer's signed weights"),
    legacy_float_scale=Option(False, "round scales to float32, as a TFLite file does"),
    input_ranges=Option("", "MIN|MAX,MIN|MAX, for each argument of @main"),
    quantize_allowlist=Option("", "other functions, whose arguments range from 0 to 255"),
    qdq_conversion_mode=Option(
        "noqdq", "strict turns only statistics into pairs; static assumes no op's range", ("noqdq", "static", "strict")
    ),
    disable_set_input_nodes_quantization_params=Option(False, "go on although the inputs have no ranges"),
)
def prepare_quantize(
    module: Module, context: Context,
    quantize_signed: bool, post_training_quantize: bool, activation_number_of_bits: str, disable_per_channel: bool,
    legacy_float_scale: bool, input_ranges: str, quantize_allowlist: str, qdq_conversion_mode: str,
    disable_set_input_nodes_quantization_params: bool,
) -> None:  # fmt: skip
    """Turn statistics into pairs of QUANTIZE and DEQUANTIZE, and give pairs to weights and to what shares a scale."""
    from .preparing import Scheme, prepare, take_casts, unranged_inputs

    ranges, allowed, bits = (
        list(map(_input_range, _items(input_ranges))),
        _items(quantize_allowlist),
        int(activation_number_of_bits),
    )
    sets_inputs = not (post_training_quantize or disable_set_input_nodes_quantization_params)
    if (ranges or allowed) and not sets_inputs:
        raise UsageError("input-ranges and quantize-allowlist set the inputs' ranges, which another option rules out")
    if bits == 16 and not quantize_signed:
        raise UsageError("16-bit activations are signed; add quantize-signed=true")
    to_verbatim(module)
    for name in (*allowed, *["main"] * bool(ranges)):
        if name not in module.functions:
            raise UsageError(f"tfl-prepare-quantize is to set the ranges of @{name}, and there is no such function")
    for name, function in module.functions.items():
        count, conversions = len(function.body.arguments), take_casts(function)
        own = ranges if name == "main" else [_BYTE_RANGE] * count if name in allowed else []
        if own and len(own) != count:
            raise UsageError(f"there are {len(own)} input-ranges for the {count} arguments of @main; give one each")
        if name == "main" and sets_inputs and not own and unranged_inputs(function):
            context.observer.note("@main is left as it is; give input-ranges, or set post-training-quantize")
            continue
        has_signed_pairs = any(x.dtype is INT8 for op in conversions for x in (op.data, op.result))
        if has_signed_pairs and not quantize_signed:
            context.observer.note(f"@{name} has signed pairs already, so the new ones are signed too")
        is_asked_for = bool(post_training_quantize or quantize_signed or allowed or own or conversions)
        scheme = Scheme(
            is_signed=quantize_signed or has_signed_pairs,
            bits=bits,
            is_per_channel=not disable_per_channel,
            has_float_scales=legacy_float_scale,
            propagates=qdq_conversion_mode != "strict",
            knows_fixed_ranges=is_asked_for and qdq_conversion_mode == "noqdq",
        )
        prepare(function, scheme, own)


@register(
    "tfl-quantize",
    ops_blocklist=Option("", "ops that stay float, as tfl.add,tfl.mul"),
    locs_blocklist=Option("", "the locations of ops that stay float"),
)
def quantize(module: Module, context: Context, ops_blocklist: str, locs_blocklist: str) -> None:
    """Store each constant as its QUANTIZE says, and run each op between pairs on an integer kernel, if one fits."""
    from .absorbing import absorb_pairs
    from .preparing import take_casts

    to_verbatim(module)
    ops, names, places = module.walk(), set(_items(ops_blocklist)), set(_items(locs_blocklist))
    for unmatched in sorted(names - {op.name for op in ops}) + sorted(places - {op.location for op in ops}):
        context.observer.note(f"{unmatched!r} is on a blocklist, and no op has that name or location")
    for function in module.functions.values():
        take_casts(function)
        absorb_pairs(function, lambda op: op.name in names or op.location in places)


@register(
    "tfl-post-quantize",
    emit_quant_adaptor_ops=Option(True, "false takes the first QUANTIZE and the last DEQUANTIZE into the signature"),
    enable_no_side_effect=Option("", "custom ops that may go if nothing uses them, as Mine=true,Other=false"),
)
def post_quantize(module: Module, emit_quant_adaptor_ops: bool, enable_no_side_effect: str) -> None:
    """Remove dead ops and the pairs that tfl-prepare-quantize added in vain, and give integer inputs and outputs."""
    from .absorbing import absorb_adaptors, clean_up

    settings = [item.partition("=") for item in _items(enable_no_side_effect)]
    if any(value.lower() not in ("true", "false") for _, _, value in settings):
        raise UsageError(f"the option enable-no-side-effect takes NAME=true,NAME=false, not {enable_no_side_effect!r}")
    to_verbatim(module)
    called = {name for op in module.walk() for name in named_symbols(op.attrs)}
    for function in module.functions.values():
        if not emit_quant_adaptor_ops and function.name not in called:
            absorb_adaptors(function)
        clean_up(function, [name for name, _, value in settings if value.lower() == "true"])
