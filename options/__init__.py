"""Every option of a conversion, each declared once.

A field `some_name` is the flag `--some-name`, the key `some-name` of a config file, and the typed keyword `some_name`
of `tflc.convert`. Its type says how it is checked. Help needs this module, so it imports nothing heavy.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

from .declaring import FilePath, Flag, OptionSet
from .values import (
    byte_count,
    c_identifier,
    comma_separated,
    device_list,
    named_shapes,
    numbers,
    path_or_samples,
    release,
)

# The headings of --help, in order.
GROUPS = (
    FILES := "Files",
    READING := "What to convert",
    QUANTIZING := "Quantization",
    TARGET := "Target",
    CHECKS := "Checks",
    PASSES := "Passes",
    MESSAGES := "Messages",
)

LOAD_PASS = Flag(PASSES, "Run this Python file, which registers passes of your own.", "FILE.py")


class ReadOptions(OptionSet):
    """Which part of a model to read. Every command that reads one takes these."""

    signature: Annotated[
        Sequence[str], Flag(READING, "Convert this signature.  [default: every distinct one]", "KEY")
    ] = ()
    tags: Annotated[
        str | Sequence[str] | None,
        Flag(READING, "The tag set to read.  [default: the only one, else serve]", "A,B", parse=comma_separated),
    ] = None
    input_tensor: Annotated[
        Sequence[str] | Mapping[str, Sequence[int | None] | None],
        Flag(
            READING,
            "Start at a signature key or tensor, and set its shape (? is unknown, NAME= a scalar).",
            "NAME[=1,224,224,3]",
            parse=named_shapes,
        ),
    ] = ()
    output_tensor: Annotated[Sequence[str], Flag(READING, "End the graph at a signature key or tensor.", "NAME")] = ()
    checkpoint: Annotated[
        FilePath | None, Flag(READING, "The variables of an unfrozen GraphDef or a .meta file.", "PREFIX")
    ] = None
    op_def: Annotated[
        Sequence[str], Flag(READING, "The definition of a custom op, as an OpDef in protobuf's text format.", "TEXT")
    ] = ()
    allow_python_code: Annotated[bool, Flag(READING, "Load a Keras file even if that runs code stored in it.")] = False


class Options(OptionSet):
    """What to do with a model once it is read."""

    format: Annotated[
        str | None, Flag(FILES, "Write what this extension stands for, whatever the output is called.", "EXTENSION")
    ] = None
    depfile: Annotated[
        FilePath | None, Flag(FILES, "List every file that was read, as a rule for Make or Ninja.", is_written=True)
    ] = None
    report: Annotated[
        FilePath | None, Flag(FILES, "Describe the model in one offline web page.", "FILE.html", is_written=True)
    ] = None
    array_name: Annotated[
        str | None, Flag(FILES, "The C array's name.  [default: model_tflite for model.cc]", "NAME", parse=c_identifier)
    ] = None

    quantize: Annotated[
        Literal["float16", "dynamic", "weight-int8", "weight-int4", "int8", "int16x8"] | None,
        Flag(QUANTIZING, "Store weights in 16, 8 or 4 bits, or compute in integers too.", sets="quantize.mode"),
    ] = None
    calibration: Annotated[
        FilePath | Iterable[Any] | Callable[[], Iterable[Any]] | None,
        Flag(QUANTIZING, "Samples of the inputs: an .npz, an .npy, or a folder.", "PATH", parse=path_or_samples),
    ] = None
    image_mean: Annotated[
        str | float | Sequence[float] | None,
        Flag(QUANTIZING, "Subtract this from the pixels of images, which are 0 to 255.", "X[,X,X]", parse=numbers),
    ] = None
    image_scale: Annotated[
        str | float | Sequence[float] | None, Flag(QUANTIZING, "Then divide them by this.", "X[,X,X]", parse=numbers)
    ] = None
    integer_only: Annotated[
        bool, Flag(QUANTIZING, "Leave no float op: widen to 16 bits, or fail.", sets="quantize.integer-only")
    ] = False
    io_type: Annotated[
        Literal["float32", "int8", "uint8", "int16"],
        Flag(QUANTIZING, "The type of float inputs and outputs, in an integer model.", sets="quantize.io-type"),
    ] = "float32"
    input_type: Annotated[
        Literal["float32", "int8", "uint8", "int16"] | None,
        Flag(QUANTIZING, "The type of the inputs, if it differs.", sets="quantize.input-type"),
    ] = None
    input_stats: Annotated[
        Sequence[str],
        Flag(
            QUANTIZING,
            "Fix each input in turn: real = (stored - MEAN) / STD.",
            "MEAN:STD",
            sets="plan-quantization.input-stats",
        ),
    ] = ()
    default_range: Annotated[
        str | None,
        Flag(QUANTIZING, "For tensors with no other range.", "LOW:HIGH", sets="plan-quantization.default-range"),
    ] = None
    min_snr: Annotated[
        float | None,
        Flag(QUANTIZING, "Fail if an output is noisier than this.  [default: 10]", "DB", sets="quantize.min-snr"),
    ] = None
    recipe: Annotated[
        FilePath | None, Flag(QUANTIZING, "Quantize some ops in another way, or leave them in float.", "FILE.toml")
    ] = None

    target: Annotated[
        Literal["litert", "micro"], Flag(TARGET, "Write only what this runtime can run: LiteRT, or TFLite Micro.")
    ] = "litert"
    runtime_version: Annotated[
        str | None,
        Flag(TARGET, "Write only what this release of TensorFlow Lite can run, from 2.14 on.", "2.14", parse=release),
    ] = None
    devices: Annotated[
        FilePath | Sequence[FilePath] | None,
        Flag(TARGET, "Place the ops on these devices: cpu, gpu, or .toml files.", "cpu,gpu", parse=device_list),
    ] = None
    batch_size: Annotated[
        int | None,
        Flag(TARGET, "Fix the first axis of each input where it is unknown.", "N", sets="pin-batch.size", minimum=1),
    ] = None
    rnn: Annotated[
        Literal["loop", "unroll", "fused"],
        Flag(
            TARGET, "The form of recurrent layers. A fused LSTM keeps state between calls.", sets="choose-rnn-form.form"
        ),
    ] = "loop"
    float64_as_float32: Annotated[
        bool,
        Flag(TARGET, "Compute float64 in float32, since LiteRT cannot do better.", sets="compute-in-float32.float64"),
    ] = False
    channels_last_io: Annotated[
        bool,
        Flag(
            TARGET, "Take and give channels-first tensors with channels last.", sets="optimize-layout.channels-last-io"
        ),
    ] = False
    allow_flex: Annotated[
        bool, Flag(TARGET, "Write TensorFlow ops that builtins cannot express as Flex ops.", sets="legalize.allow-flex")
    ] = False
    allow_custom_ops: Annotated[
        bool, Flag(TARGET, "Write ops that TensorFlow does not define as custom ops.", sets="legalize.allow-custom-ops")
    ] = False

    verify: Annotated[bool, Flag(CHECKS, "Run the source and the result, and fail if they differ.")] = False
    verify_data: Annotated[
        FilePath | Iterable[Any] | Callable[[], Iterable[Any]] | None,
        Flag(CHECKS, "Verify on this.  [default: --calibration, else seeded inputs]", "PATH", parse=path_or_samples),
    ] = None
    verify_tolerance: Annotated[
        float | None, Flag(CHECKS, "Verify to this relative error.  [default: as for `tflc verify`]", minimum=0)
    ] = None
    max_size: Annotated[
        int | str | None,
        Flag(CHECKS, "Fail if the model is larger than this: 300000, 300kB, 256KiB.", "SIZE", parse=byte_count),
    ] = None
    max_arena: Annotated[
        int | str | None, Flag(CHECKS, "Fail if activations need more memory than this.", "SIZE", parse=byte_count)
    ] = None

    passes: Annotated[
        str | None, Flag(PASSES, "Run these passes instead of the default pipeline.", "'A,B{OPTION=1}'")
    ] = None
    skip_pass: Annotated[Sequence[str], Flag(PASSES, "Leave a pass out.", "NAME")] = ()
    load_pass: Annotated[Sequence[FilePath], LOAD_PASS] = ()
    add_pass: Annotated[
        Sequence[str], Flag(PASSES, "Also run this pass: after another, or else after the optimizer.", "NAME[@AFTER]")
    ] = ()
    print_after: Annotated[Sequence[str], Flag(PASSES, "Print the model as MLIR after a pass, or `all`.", "NAME")] = ()
    verify_each: Annotated[bool, Flag(PASSES, "Check the IR's invariants after every pass.")] = False


class ConvertOptions(Options, ReadOptions):
    """The keywords of `tflc.convert`."""

    config: Annotated[FilePath | None, Flag(FILES, "Read options from this file. Flags win over it.", "FILE.toml")] = (
        None
    )


class CommandOptions(ConvertOptions):
    """The flags of `tflc convert` and the keys of its config file. Python has arguments and a result for the rest."""

    output: Annotated[
        FilePath | None,
        Flag(
            FILES,
            "A .tflite, .mlir, .pb, .pbtxt or .dot file, or a C array (.cc, .c, .h).",
            "OUT",
            "-o",
            is_written=True,
        ),
    ] = None
    json: Annotated[bool, Flag(MESSAGES, "Print the summary or the error as JSON, on standard output.")] = False
    quiet: Annotated[bool, Flag(MESSAGES, "Show nothing but errors.", short="-q")] = False
    verbose: Annotated[bool, Flag(MESSAGES, "Show each stage, every kind of op and the files read.", short="-v")] = (
        False
    )
    timing: Annotated[bool, Flag(MESSAGES, "Show how long each pass took.")] = False
