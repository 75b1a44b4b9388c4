"""TFLite ops that we carry and never rewrite.

An op from a file may be one that we have no record for, or use a kernel in a way that its record does not describe.
Such an op gets a record of its own, which no rule matches. The record holds the options too, so that no rule which
looks for an attribute on any op finds one there.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

from ...schemas import tflite as schema
from ..errors import Unsupported
from ..ir import UNKNOWN, VARIABLE, Attributes, Effect, Kernel, Op, OpDef, Shape, SymbolRef, Value, tfl
from ..ir.folding import FOLD_FAILURES
from ..ir.records import Subset
from ..ir.stored import known_sizes
from ..ir.types import DTYPES, RESOURCE, VARIANT

VERSION = "_version"
"""The attribute for an operator's version, where it is not the one that the op's record gives."""

OPTIONS_TABLE = "_options"
"""The attribute that names the table of an operator's options, or "NONE", where it is not the usual one."""

INTERMEDIATES = "_intermediates"
"""The attribute that holds, as JSON, the tensors that only describe the scales inside a quantized kernel."""

OPERATOR_FIELDS = "_operator"
"""The attribute that holds, as JSON, any further fields of the Operator table."""

FILLS_VARIABLES = "_fills_variables"
"""The attribute of an operator whose results are variable tensors, as when a state's zeros are stored in float16."""

_ANY_DTYPE = frozenset(DTYPES.values())

ENCODED = OpDef("tfl", "pseudo_encoded", "parameters...", kernel=Kernel("", _ANY_DTYPE))
"""A constant that only kernels can decode: a sparse one, say. Its attributes are `data`, a uint8 constant, and as JSON
the `fields` of its Tensor table. Its operands are the tensors that its quantization refers to."""

INFERENCE_FAILURES = (Unsupported, KeyError, *FOLD_FAILURES)
"""A record's functions are written for what our lowerings build, and a file may hold anything."""

# For these options, records describe only the values given here.
_MODELLED: dict[str, tuple[object, ...]] = {
    "fused_activation_function": ("NONE", "RELU", "RELU6", "RELU_N1_TO_1"),  # most kernels ignore any other
    "weights_format": ("DEFAULT",),
    "quant_spec": (None,),
    INTERMEDIATES: (None,),
    OPERATOR_FIELDS: (None,),
    FILLS_VARIABLES: (None,),
    OPTIONS_TABLE: (None,),
}
_IRREGULAR_TABLES = {"L2_POOL_2D": "Pool2DOptions", "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNNOptions"}
_ALSO_ON_MICRO = ("ADD_N", "CALL_ONCE", "L2_POOL_2D", "SVDF", "ZEROS_LIKE")
_KEEP_STATE = ("LSTM", "RNN", "SVDF")
_MAY_DO_ANYTHING = ("CUSTOM", "DELEGATE", "STABLEHLO_CUSTOM_CALL")
_SIZED_BY_DATA = (
    *_MAY_DO_ANYTHING, "CALL", "DILATE", "EMBEDDING_LOOKUP_SPARSE", "NON_MAX_SUPPRESSION_V5", "REDUCE_WINDOW",
    "SEGMENT_SUM", "SKIP_GRAM", "SPARSE_TO_DENSE", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE", "STABLEHLO_WHILE",
)  # fmt: skip


class Carried(OpDef):
    """The record of one carried op. `like` is our record for its builtin, if we have one."""

    __slots__ = ("like", "original")
    like: OpDef | None
    original: tuple[OpDef, Attributes] | None  # of an op that is carried only while the optimizer runs


def usual_record(op: Op) -> OpDef:
    """For those who only look at an op: our record for its builtin, even if it is carried."""
    record = op.definition
    return record.like if isinstance(record, Carried) and record.like else record


def record_of(builtin: str) -> OpDef | None:
    return _records_by_builtin().get(builtin)


@cache
def _records_by_builtin() -> dict[str, OpDef]:
    kernels = {record: record.kernel for record in tfl.records.values() if record.kernel}
    return {kernel.builtin: record for record, kernel in kernels.items() if kernel.builtin != "CUSTOM"}


@cache
def options_table(builtin: str) -> str | None:
    """The schema does not say which table an op takes, but nearly all are named alike."""
    record = record_of(builtin)
    if record and record.kernel and record.kernel.options:
        return record.kernel.options
    wanted = f"{builtin.replace('_', '').lower()}options"
    return _IRREGULAR_TABLES.get(builtin) or next((name for name in schema.TABLE_NAMES if name.lower() == wanted), None)


def names_subgraphs(option: schema.Field) -> bool:
    """A file gives such an option as indices, and an op as the names of functions."""
    return option.name.endswith(("subgraph", "subgraph_index", "subgraph_indices", "called_computations"))


def is_modelled(op: Op) -> bool:
    """Whether the op's record describes it: its operands, its element types and its options."""
    record, kernel = op.definition, op.definition.kernel
    specs = record.operand_specs(len(op.operands))
    required = sum(not spec.is_optional for spec in record.operands)
    if kernel is None or len(specs) != len(op.operands) or len(specs) < required:
        return False
    for value, spec in zip(op.operands, specs, strict=True):
        if value.is_absent or _is_pseudo(value) or spec.dtype not in (None, value.dtype):
            return False
    values = [*op.operands, *op.results]
    if any(value.dtype not in _ANY_DTYPE for value in values):
        return False
    if not is_quantized(op) and not _has_usual_dtypes(op, kernel):
        return False
    if kernel.max_rank is not None and any(len(value.type.shape or ()) > kernel.max_rank for value in values):
        return False
    return has_modelled_options(op)


def has_modelled_options(op: Op) -> bool:
    return all(op.attrs.get(name, allowed[0]) in allowed for name, allowed in _MODELLED.items())


def is_quantized(op: Op) -> bool:
    return any(value.type.quantization for value in (*op.operands, *op.results))


def _is_pseudo(value: Value) -> bool:
    return value.op is not None and value.op.definition in (VARIABLE, ENCODED)


def _has_usual_dtypes(op: Op, kernel: Kernel) -> bool:
    record = op.definition
    specs = record.operand_specs(len(op.operands))
    data = {value.dtype for value, spec in zip(op.operands, specs, strict=True) if spec.is_data}
    for index, result in enumerate(op.results):
        spelt = record.result_dtypes[min(index, len(record.result_dtypes) - 1)]
        if spelt == "T":
            data.add(result.dtype)
        elif spelt not in ("?", result.dtype.name):
            return False
    return len(data) <= 1 and (not op.operands or op.data.dtype in kernel.dtypes)


def carry(
    op: Op, builtin: str, declared: Sequence[Shape | None],
    *, is_inferred: bool = False, is_sure: bool = False, is_for_now: bool = False,
) -> None:  # fmt: skip
    """Give the op a record of its own.

    Its results have the `declared` shapes for as long as its operands have those of now, if nothing else can bear on
    them or `is_sure` says so. With `is_inferred`, our record for the builtin is known to give the right shapes.
    """
    like, options = record_of(builtin), dict(op.attrs)
    if VERSION not in options and like and op.definition is like and like.kernel and like.kernel.version:
        options[VERSION] = like.kernel.version(op)
    if like and like.kernel and like.kernel.fields and op.definition is like:
        options = {**like.kernel.fields(op), **options}
    kept = {name: value for name, value in options.items() if builtin == "CUSTOM" or _names_functions(value)}
    hidden = {name: value for name, value in options.items() if name not in kept}
    if like and is_inferred and not is_for_now:  # old kernels count on a place for each optional operand
        op.set_operands([*op.operands, *(Value.absent() for x in like.operands[len(op.operands) :] if x.is_optional)])
    given = [known_sizes(operand.type.shape) for operand in op.operands]
    if not is_sure and (like is not None or builtin in _SIZED_BY_DATA):
        declared = list(map(rank_alone, declared))

    def shapes(*operands: Value, op: Op) -> Any:
        if is_inferred and like and like.shape:
            twin = Op(like, (), [result.type for result in op.results], options)
            twin.operands = list(operands)
            return like.shape(twin, *operands)
        is_as_given = [known_sizes(operand.type.shape) for operand in operands] == given
        return list(declared if is_as_given else map(rank_alone, declared))

    table = options.get(OPTIONS_TABLE, options_table(builtin))
    version = options.get(VERSION, 1)
    kernel = Kernel(builtin, _ANY_DTYPE, None if table == "NONE" else table, None, lambda _: version, lambda _: hidden)
    name = like.short_name if like else builtin.lower()
    record = Carried("tfl", name, shape=shapes, effect=_effect(op, builtin, kept), kernel=kernel)
    record.short_name = builtin  # some rules go by short names
    record.like, record.original = like, (op.definition, op.attrs) if is_for_now else None
    if like:
        record.spelling, record.on_micro, record.on_2_14 = like.spelling, like.on_micro, like.on_2_14
    elif builtin in _ALSO_ON_MICRO:
        record.on_micro = Subset()
    op.definition, op.attrs = record, kept


def rank_alone(shape: Shape | None) -> Shape | None:
    return shape and (UNKNOWN,) * len(shape)


def _names_functions(value: object) -> bool:
    return isinstance(value, SymbolRef) or (type(value) is tuple and any(isinstance(x, SymbolRef) for x in value))


def _effect(op: Op, builtin: str, functions: Attributes) -> Effect:
    like = record_of(builtin)
    if builtin in _MAY_DO_ANYTHING or builtin.endswith(_KEEP_STATE) or functions or FILLS_VARIABLES in op.attrs:
        return Effect.UNKNOWN
    if any(x.op and x.op.definition is VARIABLE for x in op.operands):
        return Effect.UNKNOWN
    if like is not None and op.operands:
        return like.effect
    return Effect.UNKNOWN if any(x.dtype in (RESOURCE, VARIANT) for x in op.operands) else Effect.NONE
