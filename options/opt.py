"""The options of `tflc opt`. Those that tf-opt has too keep its names."""

from collections.abc import Sequence
from typing import Annotated

from . import FILES, LOAD_PASS, MESSAGES, PASSES, ReadOptions
from .declaring import FilePath, Flag

TEXT = "MLIR text"


class OptOptions(ReadOptions):
    output: Annotated[
        str | None, Flag(FILES, "Any file that `convert` writes.  [default: text on standard output]", "OUT", "-o")
    ] = None

    pass_pipeline: Annotated[
        Sequence[str], Flag(PASSES, "Run these passes, at this place in the order.", "'builtin.module(A,B{X=1})'", "-p")
    ] = ()
    load_pass: Annotated[Sequence[FilePath], LOAD_PASS] = ()
    verify_each: Annotated[bool, Flag(PASSES, "Do not check the IR's invariants after every pass.")] = True

    split_input_file: Annotated[bool, Flag(TEXT, "Treat each part between `// -----` lines as a file.")] = False
    verify_diagnostics: Annotated[bool, Flag(TEXT, "Succeed if the errors are those that comments expect.")] = False
    allow_unregistered_dialect: Annotated[bool, Flag(TEXT, "As in tf-opt; unknown ops are always allowed.")] = False
    mlir_print_op_generic: Annotated[bool, Flag(TEXT, "Print every op in the generic form.")] = False
    mlir_print_debuginfo: Annotated[bool, Flag(TEXT, "Print locations.")] = False
    mlir_elide_elementsattrs_if_larger: Annotated[
        int | None, Flag(TEXT, "Leave out constants of more than N elements.", minimum=0)
    ] = None

    mlir_print_ir_before_all: Annotated[bool, Flag(MESSAGES, "Print the module before each pass.")] = False
    mlir_print_ir_after_all: Annotated[bool, Flag(MESSAGES, "Print the module after each pass.")] = False
    mlir_timing: Annotated[bool, Flag(MESSAGES, "Show how long each pass took.")] = False
