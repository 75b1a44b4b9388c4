"""Variables. Three ops reach legalization: a handle, a read and an assignment. `decompose` takes the rest apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import TypeVar

from ..errors import Unsupported
from ..ir import Builder, DType, Effect, Kernel, Op, OpDef, Shape, ShapeAttr, Value, tf, tfl
from ..ir.dims import is_static, spell
from ..ir.inference import may_equal
from ..ir.records import Hook
from ..ir.types import COMPLEX64, FLOAT32, INT32, RESOURCE, UINT32
from .common import build_tf
from .kernels import STORED, XNNPACK_RANK, on_micro
from .tf_terms import Term

_Function = TypeVar("_Function", bound=Hook)

HANDLES = frozenset([RESOURCE])


def _variable_shape(handle: Value) -> Shape | None:
    declaration = handle.op
    return declaration.attrs["shape"].dims if declaration and "shape" in declaration.attrs else None


def no_results(*_: Value) -> list[Shape]:
    return []


VAR_HANDLE = tfl.define(
    "var_handle", "-> resource", shape=lambda: (), kernel=Kernel("VAR_HANDLE", HANDLES, "VarHandleOptions")
)
tfl.define(
    "read_variable",
    "handle: resource -> ?",
    shape=_variable_shape,
    effect=Effect.READ,
    kernel=Kernel("READ_VARIABLE", HANDLES),
)
ASSIGN_VARIABLE = tfl.define(
    "assign_variable",
    "handle: resource, value",
    shape=no_results,
    effect=Effect.WRITE,
    kernel=Kernel("ASSIGN_VARIABLE", STORED | {UINT32, COMPLEX64}, None, XNNPACK_RANK),
)


def _var_handle(b: Builder, *, shared_name: str, shape: ShapeAttr) -> Value:
    return b.var_handle(container="", shared_name=shared_name, shape=shape)


def _stored_dtype(handle: Value, dtype: DType) -> DType:
    """XNNPACK takes over float variables, and overruns one that grows. It leaves their bits alone as integers."""
    return INT32 if dtype is FLOAT32 and not is_static(_variable_shape(handle) or ()) else dtype


def _as(b: Builder, value: Value, dtype: DType) -> Value:
    return value if value.dtype is dtype else b.bitcast(value, dtype=dtype)


def _read(b: Builder, handle: Value, *, op: Op) -> Value:
    if _variable_shape(handle) is None:
        raise Unsupported("its variable, and that variable's rank, must be known")
    return _as(b, b.read_variable(handle, dtype=_stored_dtype(handle, op.result.dtype)), op.result.dtype)


def _assign(b: Builder, handle: Value, value: Value) -> Sequence[Value]:
    declared = _variable_shape(handle)
    if declared is not None and (len(declared) != value.rank or not all(map(may_equal, declared, value.shape))):
        raise Unsupported(f"it gives the shape {spell(value.shape)} to a variable that is declared {spell(declared)}")
    return b.create(ASSIGN_VARIABLE, handle, _as(b, value, _stored_dtype(handle, value.dtype)))


VAR_HANDLE_OP = tf.define("VarHandleOp", shape=lambda: (), lower=_var_handle)
READ_VARIABLE_OP = tf.define("ReadVariableOp", shape=_variable_shape, lower=_read, effect=Effect.READ)
ASSIGN_VARIABLE_OP = tf.define("AssignVariableOp", shape=no_results, lower=_assign, effect=Effect.WRITE)
VAR_IS_INITIALIZED_OP = tf.define("VarIsInitializedOp", shape=lambda handle: (), effect=Effect.READ)
tf.define("DisableCopyOnRead", shape=no_results, lower=lambda b, handle: ())

FORMULAS: dict[OpDef, Hook] = {}
"""What an op means. Each takes the op, then its operands as terms, with a variable's value for its handle. It gives
the op's result or, if the op has none, the new value of each variable."""


def formula(name: str, effect: Effect = Effect.WRITE) -> Callable[[_Function], _Function]:
    def define(function: _Function) -> _Function:
        FORMULAS[tf.define(name, effect=effect)] = function
        return function

    return define


def assign(b: Builder, handle: Value, value: Value) -> None:
    b.insert(Op(ASSIGN_VARIABLE_OP, [handle, value], (), {"validate_shape": False}, b.location))


def decompose(op: Op) -> None:
    """Replace an op that has a formula by reads, ops on tensors, and assignments."""
    b = Builder.in_front_of(op)
    handles = list(takewhile(lambda operand: operand.dtype is RESOURCE, op.operands))
    declarations = [handle.op for handle in handles if handle.op and handle.op.definition is VAR_HANDLE_OP]
    if len(declarations) != len(handles):  # a variable is chosen at run time
        return
    values = [build_tf(b, "ReadVariableOp", each.results, each.attrs["dtype"]) for each in declarations]
    outcome = FORMULAS[op.definition](op, *[Term(b, value) for value in values + op.operands[len(handles) :]])
    if op.results:
        op.result.replace_uses(outcome.value)
    else:
        for handle, new in zip(handles, [outcome] if isinstance(outcome, Term) else outcome, strict=True):
            assign(b, handle, new.value)
    op.erase()


formula("ResourceGather", Effect.READ)(lambda op, x, indices: x.gather(indices, op.attrs["batch_dims"]))
formula("ResourceGatherNd", Effect.READ)(lambda op, x, indices: x.apply("GatherNd", indices))
formula("VariableShape", Effect.READ)(lambda op, x: x.shape(op.result.dtype))
formula("AssignAddVariableOp")(lambda op, x, y: x + y)
formula("AssignSubVariableOp")(lambda op, x, y: x - y)


@formula("ResourceStridedSliceAssign")
def _assign_slice(op: Op, x: Term, *bounds_and_value: Term) -> Term:
    return x.apply("TensorStridedSliceUpdate", *bounds_and_value, **op.attrs)


def _rows(x: Term, indices: Term, updates: Term) -> Term:
    """A row of updates for each index. One scalar may stand for them all."""
    shape = indices.shape().apply("ConcatV2", x.shape().apply("Slice", [1], [-1]), 0)
    return updates.apply("BroadcastTo", shape)


def _define_scatters(how: str) -> None:
    @formula(f"ResourceScatterNd{how}")
    def _(op: Op, x: Term, indices: Term, updates: Term) -> Term:
        policy = op.attrs.get("bad_indices_policy", "")
        return x.apply(f"TensorScatter{how}", indices, updates, bad_indices_policy=policy)

    @formula(f"ResourceScatter{how}")
    def _(op: Op, x: Term, indices: Term, updates: Term) -> Term:
        rows = _rows(x, indices, updates)
        return x.apply(f"TensorScatter{how}", indices.apply("ExpandDims", -1), rows, bad_indices_policy="")


for _how in ("Update", "Add", "Sub", "Min", "Max"):
    _define_scatters(_how)


def _factors(x: Term, indices: Term, updates: Term) -> Term:
    """For each row of `x`, the product of its updates."""
    row_count = x.shape().gather(x.literal(0, INT32))
    return _rows(x, indices, updates).apply("UnsortedSegmentProd", indices, row_count)


formula("ResourceScatterMul")(lambda op, x, indices, updates: x * _factors(x, indices, updates))
formula("ResourceScatterDiv")(lambda op, x, indices, updates: x / _factors(x, indices, updates))


on_micro(VAR_HANDLE, tfl.read_variable, ASSIGN_VARIABLE)
