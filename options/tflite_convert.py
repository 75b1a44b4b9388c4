"""The flags of TensorFlow's `tflite_convert`, V1 and V2, as those of `tflc convert`.

They are parsed by argparse, as they are there, so that the same prefixes and spellings work.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from ..converter.errors import UsageError, suggestion
from .values import comma_separated, numbers, split_named_shape

_SOURCES = ("saved_model_dir", "keras_model_file", "graph_def_file")
_TYPES = {"FLOAT": "float32", "INT8": "int8", "UINT8": "uint8", "QUANTIZED_UINT8": "uint8"}
_INTEGER_OPS = {
    "TFLITE_BUILTINS_INT8": "int8",
    "EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8": "int16x8",
}
_OP_SETS = ("TFLITE_BUILTINS", "SELECT_TF_OPS", *_INTEGER_OPS)
_STATS = ("mean_values", "std_dev_values")
_DEFAULT_RANGES = ("default_ranges_min", "default_ranges_max")
_INTEGER_FLAGS = ("inference_type", "inference_input_type", *_STATS, *_DEFAULT_RANGES)

# Each flag with its value's name in the help, or None for a switch, and what it does here.
_HONOURED = {
    "output_file": ("FILE", "Where to write."),
    "saved_model_dir": ("FOLDER", "A SavedModel."),
    "keras_model_file": ("FILE", "A Keras file."),
    "graph_def_file": ("FILE", "A frozen GraphDef."),
    "saved_model_tag_set": ("A,B", "The tags of the graph to read."),
    "saved_model_signature_key": ("A,B", "The signatures to convert."),
    "enable_v1_converter": (None, "Convert only serving_default, unless told. No other flag needs this."),
    "input_arrays": ("A,B", "The tensors to start at."),
    "input_shapes": ("1,224,224,3:1,10", "Their shapes."),
    "output_arrays": ("A,B", "The tensors to end at."),
    "output_format": ("TFLITE|GRAPHVIZ_DOT", "What to write."),
    "inference_type": ("FLOAT|INT8|UINT8", "The type of the outputs. An integer type quantizes the model."),
    "inference_input_type": ("FLOAT|INT8|UINT8", "The type of the inputs, if it differs."),
    "mean_values": ("M,M", "For each input, real = (stored - mean) / deviation."),
    "std_dev_values": ("D,D", "The deviations."),
    "default_ranges_min": ("X", "The range of each tensor that has none in the model."),
    "default_ranges_max": ("X", "Its other end."),
    "post_training_quantize": (None, "Store weights as int8."),
    "quantize_weights": (None, "The same."),
    "quantize_to_float16": (None, "With either of those, store them as float16."),
    "allow_custom_ops": (None, "Write unknown ops as custom ops."),
    "custom_opdefs": ("TEXT,TEXT", "Their definitions."),
    "target_ops": ("A,B", "TFLITE_BUILTINS, SELECT_TF_OPS, or an integer set for a model that carries its ranges."),
    "conversion_summary_dir": ("FOLDER", "Where to write report.html."),
}
_PRINT_AFTER = "`tflc convert --print-after all` shows the graph after each pass"
_OBSOLETE = {
    "experimental_new_converter": (None, "there is one converter"),
    "experimental_new_quantizer": (None, "there is one quantizer"),
    "drop_control_dependency": (None, "control edges count only where they order side effects"),
    "reorder_across_fake_quant": (None, "it was for TOCO, and ranges stay where they were trained"),
    "change_concat_input_ranges": ("TRUE|FALSE", "it was for TOCO, and ranges follow the kernels' rules"),
    "dump_graphviz_dir": ("FOLDER", _PRINT_AFTER),
    "dump_graphviz_video": (None, _PRINT_AFTER),
}
_REFUSED = {"experimental_select_user_tf_ops": ("A,B", "")}

# Scripts carry these over from TOCO. They are parsed second, so that they make no prefix ambiguous.
_RENAMED = {"input_file": "graph_def_file", "savedmodel_directory": "saved_model_dir", "std_values": "std_dev_values"}
_NEVER_READ = (
    "input_format", "input_type", "input_types", "input_data_type", "input_data_types", "output_shapes",
    "allow_nonexistent_arrays", "allow_nonascii_arrays", "logtostderr", "alsologtostderr", "v", "verbosity",
)  # fmt: skip


class Translation:
    def __init__(self) -> None:
        self.flags: dict[str, Any] = {}  # those of `tflc convert` by their Python names, and the model
        self.notices: list[str] = []


def translate(arguments: Sequence[str]) -> Translation:
    result = Translation()
    old = _parse(arguments, result.notices)
    _files(old, result)
    _selection(old, result)
    _ops(old, result)
    _quantization(old, result)
    return result


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; `tflc tflite-convert -h` lists the flags")


def _truth(text: str) -> bool:
    if text.strip().lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"takes true, false or no value, not {text!r}")
    return text.strip().lower() == "true"


def _parse(arguments: Sequence[str], notices: list[str]) -> dict[str, Any]:
    """The flags that were given and have an effect."""
    description = "Convert with the flags of TensorFlow's tflite_convert, V1 or V2, and show the same for tflc convert."
    parser = _Parser("tflc tflite-convert", "%(prog)s --output_file=FILE --saved_model_dir=FOLDER [...]", description)
    for title, flags in (("flags", _HONOURED), ("flags with no effect", _OBSOLETE), (None, _REFUSED)):
        group = parser.add_argument_group(title)
        for name, (metavar, text) in flags.items():
            switch: dict[str, Any] = {} if metavar else {"nargs": "?", "const": True, "type": _truth}
            group.add_argument(f"--{name}", metavar=metavar or "BOOL", help=text or argparse.SUPPRESS, **switch)
    # V2 has no other flag that these could be the start of.
    parser.add_argument("--output", "--out", dest="output_file", help=argparse.SUPPRESS)
    parsed, rest = parser.parse_known_args(arguments)

    toco = _Parser(add_help=False)
    for name in (*_RENAMED, "batch_size"):
        toco.add_argument(f"--{name}")
    for name in _NEVER_READ:
        toco.add_argument(f"--{name}", nargs="?", const="")
    leftover, unknown = toco.parse_known_args(rest)
    if unknown := [word for word in unknown if word.strip()]:
        word = unknown[0].partition("=")[0]
        hint = suggestion(word, (f"--{name}" for name in _HONOURED))
        parser.error(f"there is no flag {word}{hint}" if word.startswith("-") else f"{unknown[0]!r} follows no flag")

    old = {name: value for name, value in (vars(parsed) | vars(leftover)).items() if value is not None}
    for name, current in _RENAMED.items():
        if name in old and old.setdefault(current, old[name]) != old[name]:
            raise UsageError(f"--{name} is the old name of --{current}; give only one of them")
    notices += [f"--{name} has no effect: {why}" for name, (_, why) in _OBSOLETE.items() if name in old]
    notices += [f"--{name} has no effect, as in tflite_convert" for name in _NEVER_READ if name in old]
    return {name: value for name, value in old.items() if value != ""}


def _choice(old: dict[str, Any], name: str, choices: Sequence[str], default: str) -> str:
    value = old.get(name, default).strip().upper()
    if value not in choices:
        raise UsageError(f"--{name} takes {' or '.join(choices)}, not {old[name]!r}")
    return value


def _files(old: dict[str, Any], result: Translation) -> None:
    sources = [old[name] for name in _SOURCES if name in old]
    if len(sources) != 1 or "output_file" not in old:
        raise UsageError(f"give --output_file, and exactly one of {', '.join(f'--{name}' for name in _SOURCES)}")
    output = Path(old["output_file"])
    result.flags |= {"model": Path(sources[0]), "output": output}
    format = "tflite" if _choice(old, "output_format", ("TFLITE", "GRAPHVIZ_DOT"), "TFLITE") == "TFLITE" else "dot"
    if output.suffix != f".{format}":
        result.flags["format"] = format
    if "conversion_summary_dir" in old:
        result.flags["report"] = Path(old["conversion_summary_dir"], "report.html")


def _selection(old: dict[str, Any], result: Translation) -> None:
    flags = result.flags
    if "saved_model_dir" in old:
        if "saved_model_tag_set" in old:
            flags["tags"] = old["saved_model_tag_set"]
        default = "serving_default" if old.get("enable_v1_converter") else ""
        if signatures := comma_separated(old.get("saved_model_signature_key", default)):
            flags["signature"] = signatures
    else:
        _pass_over(old, ["saved_model_tag_set", "saved_model_signature_key"], "without --saved_model_dir", result)

    inputs = comma_separated(old.get("input_arrays", ""))
    if "input_shapes" in old:
        shapes = [shape.strip() for shape in old["input_shapes"].split(":")]
        if len(shapes) != len(inputs):
            raise UsageError(
                f"--input_shapes has {len(shapes)} and --input_arrays has {len(inputs)}; "
                "give a shape for each name, apart by colons"
            )
        inputs = tuple(f"{name}={shape}" for name, shape in zip(inputs, shapes, strict=True))
        try:
            for text in inputs:
                split_named_shape(text)
        except ValueError:
            raise UsageError(f"--input_shapes takes sizes as 1,224,224,3:1,10, not {old['input_shapes']!r}") from None
    if inputs:
        flags["input_tensor"] = inputs
    if outputs := comma_separated(old.get("output_arrays", "")):
        flags["output_tensor"] = outputs
    if "batch_size" in old:
        flags["batch_size"] = old["batch_size"]


def _op_sets(old: dict[str, Any]) -> list[str]:
    names = [name.upper().rpartition(".")[2] for name in comma_separated(old.get("target_ops", "TFLITE_BUILTINS"))]
    for name in names:
        if name not in _OP_SETS:
            raise UsageError(f"tflc cannot write the op set {name}; give --target_ops any of {', '.join(_OP_SETS)}")
    return names


def _ops(old: dict[str, Any], result: Translation) -> None:
    op_sets = _op_sets(old)
    if "SELECT_TF_OPS" in op_sets:
        result.flags["allow_flex"] = True
        if len(op_sets) == 1:
            result.notices.append("--target_ops has only SELECT_TF_OPS, but an op that has a builtin becomes that")
    if "experimental_select_user_tf_ops" in old:
        raise UsageError(
            "--experimental_select_user_tf_ops is not supported, since only TensorFlow's own ops become Flex ops; "
            "write yours as custom ops, with --allow_custom_ops"
        )
    if old.get("allow_custom_ops"):
        result.flags["allow_custom_ops"] = True
    if "custom_opdefs" in old:
        if not old.get("allow_custom_ops"):
            raise UsageError("--custom_opdefs defines custom ops; add --allow_custom_ops")
        result.flags["op_def"] = comma_separated(old["custom_opdefs"])


def _quantization(old: dict[str, Any], result: Translation) -> None:
    if old.get("post_training_quantize") or old.get("quantize_weights"):
        result.flags["quantize"] = "float16" if old.get("quantize_to_float16") else "dynamic"
        if set(_op_sets(old)) <= set(_INTEGER_OPS):
            raise UsageError("integer ops alone need data; use `tflc convert --quantize int8 --calibration DATA`")
        _pass_over(old, _INTEGER_FLAGS, "with --post_training_quantize, as in tflite_convert", result)
        return
    _pass_over(old, ["quantize_to_float16"], "without --post_training_quantize", result)
    outputs = _TYPES[_choice(old, "inference_type", list(_TYPES), "FLOAT")]
    inputs = _TYPES[_choice(old, "inference_input_type", list(_TYPES), old.get("inference_type", "FLOAT"))]
    if inputs != outputs:
        result.notices.append(f"outputs are {outputs}, by --inference_type; TensorFlow 2 would try for {inputs}")
    stats = _input_stats(old, inputs, outputs, result)
    modes = [_INTEGER_OPS[name] for name in _op_sets(old) if name in _INTEGER_OPS]
    if outputs == "float32" and not modes:
        _pass_over(old, _DEFAULT_RANGES, "in a float model", result)
        if stats:
            result.flags["add_pass"] = (f"dequantize-inputs{{type={inputs} stats={';'.join(stats)}}}",)
        return

    flags = {
        "quantize": "int16x8" if "int16x8" in modes else "int8",
        "integer_only": len(modes) == len(_op_sets(old)),
        "io_type": outputs != "float32" and outputs,
        "input_type": inputs != outputs and inputs,
        "input_stats": stats,
        "default_range": ":".join(_paired(old, *_DEFAULT_RANGES)),
    }
    result.flags |= {name: value for name, value in flags.items() if value}


def _input_stats(old: dict[str, Any], input_type: str, inference_type: str, result: Translation) -> tuple[str, ...]:
    """MEAN:STD for each input."""
    if input_type == inference_type == "float32":
        _pass_over(old, _STATS, "in a float model", result)
        return ()
    if not (given := _paired(old, *_STATS)):
        if input_type == "float32":
            return ()
        raise UsageError(f"{input_type} inputs need a scale; add --mean_values and --std_dev_values")
    means, deviations = map(comma_separated, given)
    if not len(means) == len(deviations) == max(len(result.flags.get("input_tensor", ())), 1):
        raise UsageError("--mean_values and --std_dev_values go with --input_arrays; give one of each for every name")
    if any(float(mean) % 1 for mean in means):
        result.notices.append("--mean_values are rounded, since a zero point is a whole number")
    if (input_type, inference_type) == ("float32", "uint8"):  # the model quantizes them itself, to int8
        means = [f"{float(mean) - 128:g}" for mean in means]
    return tuple(f"{mean}:{deviation}" for mean, deviation in zip(means, deviations, strict=True))


def _paired(old: dict[str, Any], *names: str) -> list[str]:
    """The texts of two flags that hold numbers, or of neither."""
    given = [name for name in names if name in old]
    if len(given) == 1:
        raise UsageError(f"--{names[0]} and --{names[1]} go together; give both")
    for name in given:
        try:
            numbers(old[name])
        except ValueError as wanted:
            raise UsageError(f"--{name} {wanted}, not {old[name]!r}") from None
    return [old[name].strip("[]() ") for name in given]


def _pass_over(old: dict[str, Any], names: Sequence[str], reason: str, result: Translation) -> None:
    given = (name for name in names if old.get(name) and str(old[name]).upper() != "FLOAT")
    result.notices += [f"--{name} has no effect {reason}" for name in given]
