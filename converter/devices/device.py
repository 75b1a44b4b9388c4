"""A device's limits and costs, and how they apply to an op."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from ..costs import multiply_adds
from ..ir import DType, Effect, Op, Value
from ..ir.liveness import element_count, size_in_bytes
from ..ir.records import Sharing
from ..ir.types import FLOAT16
from ..ops.carried import ENCODED, VERSION, usual_record

Check: TypeAlias = Callable[[Op], str | None]
"""Gives a reason, as a clause whose subject is the device, or None if it has no objection."""


class Limits(NamedTuple):
    """What a device asks of one kind of op. The defaults ask nothing."""

    dtypes: frozenset[DType] | None = None  # of the operands and results that are not weights
    max_rank: int | None = None
    min_rank: int = 0  # of the data
    max_version: int | None = None
    constants: tuple[str, ...] = ()  # the operands that must be weights
    cost_factor: float = 1
    check: Check | None = None
    hazard: Check | None = None  # for an op that the device's delegate would claim, and then get wrong or fail on


class Costs(NamedTuple):
    """Rates are per second. The defaults are round figures for a phone's CPU, and no measurements."""

    multiply_adds: float = 2e10
    integer_multiply_adds: float = 6e10
    memory_bytes: float = 1e10
    op_microseconds: float = 1
    transfer_bytes: float = 2e9  # between the CPU's memory and the device's
    transfer_microseconds: float = 100
    requantized_elements: float = 1e9


class Device(NamedTuple):
    name: str
    ops: Mapping[str, Limits] | None = None  # by `operator_name`; None for the CPU, which runs them all
    costs: Costs = Costs()
    needs_static_shapes: bool = False
    computes_in_float: bool = False  # so a quantized tensor is converted on its way in or out

    def fault(self, op: Op) -> str | None:
        """Why the op cannot run here."""
        if hazard := self.hazard(op):
            return f"{hazard}, though its delegate would claim the op"
        return self._refusal(op)

    def hazard(self, op: Op) -> str | None:
        check = self.limits(op).hazard
        return check(op) if check and not self._refusal(op) else None

    def limits(self, op: Op) -> Limits:
        return (self.ops or {}).get(operator_name(op), Limits())

    def holds_rank(self, rank: int) -> bool:
        return self.ops is None or any(rank <= (limits.max_rank or rank) for limits in self.ops.values())

    def _refusal(self, op: Op) -> str | None:
        if self.ops is None:
            return None
        if op.regions or operator_name(op) not in self.ops:
            return "has no kernel for it"
        limits = self.limits(op)
        fault = _operand_fault(op, limits) or self._shape_fault(op, limits) or _version_fault(op, limits)
        return fault or (limits.check and limits.check(op))

    def _shape_fault(self, op: Op, limits: Limits) -> str | None:
        values = (*op.operands, *op.results)
        if any(value.type.shape is None for value in values):
            return "needs to know each rank"
        rank = max((value.rank for value in values), default=0)
        if limits.max_rank is not None and rank > limits.max_rank:
            return f"takes ranks up to {limits.max_rank}, not {rank}"
        if limits.min_rank and op.operands and (rank := data_of(op).rank) < limits.min_rank:
            return f"takes it from rank {limits.min_rank} up, not {rank}"
        if self.needs_static_shapes and any(value.type.static_shape is None for value in values):
            return "needs static shapes, which --batch-size or --input-tensor may give"
        return None

    def compute_nanoseconds(self, op: Op) -> int:
        """An op is bound by its arithmetic or by the memory that it touches, whichever takes longer."""
        costs = self.costs
        if self.ops is None and usual_record(op).sharing is Sharing.VIEWS:
            return _nanoseconds(costs.op_microseconds, 0)
        is_integer = not self.computes_in_float and any(value.type.quantization for value in op.results)
        arithmetic = multiply_adds(op) / (costs.integer_multiply_adds if is_integer else costs.multiply_adds)
        written, read = (sum(map(size_in_bytes, values)) for values in (op.results, op.operands))
        touched = written + (min(read, written) if usual_record(op).moves_data else read)
        seconds = max(arithmetic, touched / costs.memory_bytes)
        return _nanoseconds(costs.op_microseconds, seconds * self.limits(op).cost_factor)

    def transfer_nanoseconds(self, value: Value) -> int:
        """To or from the CPU's memory, by way of which any two devices meet."""
        if self.ops is None:
            return 0
        return _nanoseconds(self.costs.transfer_microseconds, size_in_bytes(value) / self.costs.transfer_bytes)

    def requantization_nanoseconds(self, value: Value) -> int:
        if not self.computes_in_float or value.type.quantization is None:
            return 0
        return _nanoseconds(0, element_count(value.type.shape or ()) / self.costs.requantized_elements)


CPU = Device("cpu")


def operator_name(op: Op) -> str:
    """That of the builtin, or a custom op's own."""
    kernel = op.definition.kernel
    if kernel is None:
        return op.definition.short_name.upper() if op.definition.dialect == "tfl" else op.name
    return kernel.custom_code or op.attrs["custom_code"] if kernel.builtin == "CUSTOM" else kernel.builtin


def data_of(op: Op) -> Value:
    """As `op.data`, for a carried op too."""
    return op.operands[min(usual_record(op).data_index, len(op.operands) - 1)]


def is_weights(value: Value) -> bool:
    """A constant, or one that is only widened from float16 or made dense. A delegate reads these as it starts."""
    op = value.op
    if op is None:
        return value.constant is not None
    if op.definition.effect is not Effect.NONE:  # it fills a variable, so it has a place in the order
        return False
    name = operator_name(op)
    decodes = len(op.operands) == 1 and (name == "DENSIFY" or (name == "DEQUANTIZE" and op.data.dtype is FLOAT16))
    return op.definition is ENCODED or (decodes and is_weights(op.data))


def _operand_fault(op: Op, limits: Limits) -> str | None:
    specs = dict(zip(op.operands, usual_record(op).operand_specs(len(op.operands)), strict=False))
    for value in (*op.results, *op.operands):
        if is_weights(value):
            continue
        spec, is_foreign = specs.get(value), limits.dtypes is not None and value.dtype not in limits.dtypes
        if spec and (spec.name in limits.constants or (is_foreign and spec.dtype is not None)):
            return f"needs its {spec.name} constant"
        if is_foreign:
            return f"takes no {value.dtype} tensors here"
    return None


def _version_fault(op: Op, limits: Limits) -> str | None:
    kernel = op.definition.kernel
    version = max(kernel.version(op) if kernel and kernel.version else 1, _stated_version(op))
    if limits.max_version is not None and version > limits.max_version:
        return f"takes operator versions up to {limits.max_version}, not {version}"
    return None


def _stated_version(op: Op) -> int:
    stated = op.attrs.get(VERSION)
    return stated if isinstance(stated, int) else 1


def _nanoseconds(microseconds: float, seconds: float) -> int:
    """Whole numbers add up to the same in any order, so that equal costs are equal."""
    return round(microseconds * 1e3 + seconds * 1e9)
