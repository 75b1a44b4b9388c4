"""LiteRT's GPU delegate, as its source describes it.

`delegates/gpu/common/model_builder.cc` gives the ops, dtypes, ranks and versions, and
`tools/versioning/gpu_compatibility.cc` the checks. The hazards are what both let through, and the first then
cannot parse, or parses as something else.
"""

from __future__ import annotations

from typing import Any

from ..formats.kernels import options_of
from ..ir import Op, Shape, Value
from ..ir.dims import at_ones
from ..ir.liveness import element_count
from ..ir.types import BOOL, FLOAT16, FLOAT32, INT8, INT32, UINT8
from .device import Check, Costs, Device, Limits, is_weights, operator_name

_FLOATS = frozenset([FLOAT32, FLOAT16])
_USUAL = _FLOATS | {INT8, UINT8}
_CASTS = {
    *((BOOL, real) for real in _FLOATS),
    *((real, BOOL) for real in _FLOATS),
    *((source, target) for source in (FLOAT32, INT32) for target in (FLOAT32, INT32)),
}


def _sizes(value: Value) -> tuple[int, ...]:
    """As the file states them, which is what the delegate sees unless the inputs are resized first."""
    return tuple(map(at_ones, value.shape))


def _computed(op: Op) -> int:
    return sum(not is_weights(operand) for operand in op.operands)


def _has_input(op: Op) -> str | None:
    return None if _computed(op) else "takes no op on constants alone"


def _broadcasts(op: Op) -> str | None:
    short, long = sorted(map(_sizes, op.operands), key=len)
    if len(short) < 2 or len(short) == len(long):
        return None
    is_batch_of_one = long[0] == 1 and (len(short) == 3 or short == (1, 1))
    if len(long) == 4 and (is_batch_of_one or short == (long[0], long[3])):
        return None
    return f"cannot broadcast rank {len(short)} to rank {len(long)}"


def _same_operand_twice(op: Op) -> str | None:
    return "fails on one tensor as both operands" if op.operands[0] is op.operands[1] else None


def _feeds_a_choice(op: Op) -> str | None:
    users = op.result.users
    if len(op.result.uses) == 1 and operator_name(users[0]) in ("CAST", "SELECT", "SELECT_V2"):
        return None if users[0].result.dtype in _FLOATS else "compares only to choose between floats"
    return "compares only for a single cast or select"


def _cast(op: Op) -> str | None:
    x = op.operands[0]
    if (x.dtype, op.result.dtype) not in _CASTS:
        return f"cannot cast {x.dtype} to {op.result.dtype}"
    is_read_once = len(op.result.uses) == 1 and bool(op.result.users[0].results)
    if x.dtype is BOOL and not (x.op and len(x.uses) == 1 and is_read_once):
        return "casts from bool only between two ops, with no other reader"
    return _has_input(op)


def _select(op: Op) -> str | None:
    condition, *choices = op.operands
    if op.result.dtype is BOOL or condition.dtype not in (BOOL, *_FLOATS):
        return "selects only between numbers"
    for choice in choices:
        if _sizes(choice) not in (_sizes(op.result), (), (1,)):
            return "selects only between scalars and tensors of the result's shape"
        if choice.rank == 2 and is_weights(choice):
            return "takes no constant matrix to select from"
    return None


def _gather(op: Op) -> str | None:
    x, indices = op.operands
    if indices.rank != 1 or indices.dtype is not INT32:
        return "takes only a vector of int32 indices"
    return "takes no int32 tensors here" if x.dtype is INT32 else _has_input(op)


def _one_hot(op: Op) -> str | None:
    indices = op.operands[0]
    if indices.dtype is not INT32 or op.result.dtype is not FLOAT32 or options_of(op).get("axis") != -1:
        return "takes it only from int32 to float32, along axis -1"
    middle = _sizes(indices)[indices.rank > 3 : -1]
    return None if all(size == 1 for size in middle) else "takes indices along the batch and the channels only"


def _linear(op: Op) -> str | None:
    return "takes at most two computed operands" if _computed(op) > 2 else None


def _linear_hazard(op: Op) -> str | None:
    name = operator_name(op)
    x, weights, *bias = op.operands[2:0:-1] + op.operands[3:] if name == "TRANSPOSE_CONV" else op.operands
    if is_weights(x) or not all(map(is_weights, bias)):
        return "needs its input computed and its bias constant"
    differs_in_depth = _sizes(x)[-1:] != _sizes(weights)[-1:]
    if differs_in_depth and name == "FULLY_CONNECTED":
        return "cannot flatten its input"
    return "cannot group computed weights" if differs_in_depth and name == "CONV_2D" and _computed(op) == 2 else None


def _matrix_product(op: Op) -> str | None:
    x, y = op.operands
    if options_of(op).get("adj_x") or options_of(op).get("adj_y"):
        return "ignores adj_x and adj_y"
    return (
        "takes a constant only as a second operand of rank 2"
        if is_weights(x) or (is_weights(y) and y.rank != 2)
        else None
    )


def _cumsum(op: Op) -> str | None:
    if options_of(op).get("exclusive") or options_of(op).get("reverse"):
        return "ignores exclusive and reverse"
    return "misreads a negative axis" if min(op.operands[1].ints() or (0,)) < 0 else None


def _in_four_axes(shape: Shape) -> Shape:
    """The delegate keeps each tensor as batch, height, width and channels."""
    return (*shape[:1], *(1,) * (4 - len(shape)), *shape[1:])


def _mean(op: Op) -> str | None:
    x, axes = op.operands
    reduced = {axis % x.rank for axis in axes.ints() or ()}
    kept = tuple(1 if axis in reduced else size for axis, size in enumerate(_sizes(x)))
    return None if _in_four_axes(kept) == _in_four_axes(_sizes(op.result)) else "cannot drop these axes"


def _strided_slice(op: Op) -> str | None:
    masks = [name for name in ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask") if options_of(op).get(name)]
    return f"takes no {masks[0]}" if masks else None


def _strided_slice_hazard(op: Op) -> str | None:
    x = op.operands[0]
    if min(op.operands[3].ints() or (1,)) < 0:
        return "cannot slice backwards"
    return "misreads the bounds at rank 3, unless the first size is 1" if x.rank == 3 and x.shape[0] != 1 else None


def _pad_hazard(op: Op) -> str | None:
    return "misreads the paddings at rank 3" if op.operands[0].rank == 3 else None


def _prelu(op: Op) -> str | None:
    x, slopes = op.operands
    sizes = _sizes(slopes)
    is_by_channel = bool(sizes) and element_count(sizes) == sizes[-1] and sizes[-1:] == _sizes(x)[-1:]
    fits = is_by_channel or (x.rank == 4 and sizes == _sizes(x)[1:])
    return None if fits and is_weights(slopes) else "needs a constant slope for each channel"


def _needs(option: str, wanted: object) -> Check:
    return lambda op: None if options_of(op).get(option, wanted) == wanted else f"takes only {option} {wanted}"


def _each(names: str, max_version: int | None = None, **limits: Any) -> dict[str, Limits]:
    limits = {"dtypes": _USUAL, "check": _has_input, **limits}
    return dict.fromkeys(names.split(), Limits(max_rank=4, max_version=max_version, **limits))


_OPS = {
    **_each("ABS COS ELU EXP FLOOR GELU LOG LOGISTIC NEG RSQRT SIGN SIN SQRT SQUARE TANH", 2),
    **_each("LEAKY_RELU RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1", 2),
    **_each("PRELU", 1, hazard=_prelu),
    **_each("ADD", 2, check=_broadcasts),
    **_each("MUL", 3, check=_broadcasts),
    **_each("ADD_N", 2, check=lambda op: None if len(op.operands) == 2 else "adds only two operands"),
    **_each("DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM POW SQUARED_DIFFERENCE SUB", 2, hazard=_same_operand_twice),
    **_each(
        "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", 2, dtypes=_USUAL | {BOOL},
        check=lambda op: "compares only numbers" if op.operands[0].dtype is BOOL else _feeds_a_choice(op),
        hazard=_same_operand_twice,
    ),
    **_each("LOGICAL_AND", 2, dtypes=frozenset([BOOL]), hazard=_same_operand_twice),
    **_each("SELECT SELECT_V2", 1, dtypes=_USUAL | {BOOL}, check=_select),
    **_each("CAST", dtypes=_FLOATS | {BOOL, INT32}, check=_cast),
    **_each("QUANTIZE", 2),
    **_each("DEQUANTIZE", 3, check=None),
    **_each("CONV_2D DEPTHWISE_CONV_2D", 6, check=_linear, hazard=_linear_hazard),
    **_each("TRANSPOSE_CONV", 3, check=_linear, hazard=_linear_hazard),
    **_each(
        "FULLY_CONNECTED", 9, check=lambda op: _linear(op) or _needs("weights_format", "DEFAULT")(op),
        hazard=_linear_hazard,
    ),
    **_each("BATCH_MATMUL", hazard=_matrix_product),
    **_each("AVERAGE_POOL_2D MAX_POOL_2D CONCATENATION SPACE_TO_DEPTH", 2),
    **_each("SOFTMAX", 2, check=_needs("beta", 1)),
    **_each("MEAN", hazard=_mean),
    **_each("CUMSUM", 1, dtypes=_FLOATS, hazard=_cumsum),
    **_each("RESHAPE", 1, check=lambda op: _has_input(op) if op.result.rank else "cannot reshape to a scalar"),
    **_each("TRANSPOSE", 4),
    **_each("GATHER", 1, dtypes=_USUAL | {INT32}, check=_gather),
    **_each("ONE_HOT", 1, dtypes=_USUAL | {INT32}, constants=("depth", "on", "off"), check=_one_hot),
    **_each("SLICE", 2, min_rank=3),
    **_each("STRIDED_SLICE", 4, min_rank=3, check=_strided_slice, hazard=_strided_slice_hazard),
    **_each("PAD PADV2", 2, min_rank=3, constants=("value",), hazard=_pad_hazard),
    **_each("MIRROR_PAD", 2, min_rank=3, check=_needs("mode", "REFLECT"), hazard=_pad_hazard),
    **_each("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", 3),
    **_each("DEPTH_TO_SPACE HARD_SWISH PACK REDUCE_MAX REDUCE_MIN REDUCE_PROD SPLIT SPLIT_V SUM TILE UNPACK"),
    **_each("LSTM", 4),
    **_each("Convolution2DTransposeBias MaxPoolingWithArgmax2D MaxUnpooling2D Resampler"),
}  # fmt: skip

GPU = Device(
    "gpu",
    _OPS,
    Costs(multiply_adds=1e11, integer_multiply_adds=1e11, memory_bytes=2.5e10, op_microseconds=5),
    computes_in_float=True,
)
