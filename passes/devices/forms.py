"""The form that some ops take on a device. It is built off to the side, to be priced before it is chosen."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ...converter.devices.device import Device, is_weights, operator_name
from ...converter.errors import Unsupported
from ...converter.ir import Block, Constant, Op, Replacement, Rewriter, Value, rule_on, tfl
from ...converter.ir.effects import is_pure
from ...converter.ir.rewriter import RuleIndex
from ...converter.ops.carried import is_quantized
from ...converter.targets import Target
from ..kernel_limits import kernel_fault
from ..optimize.shapes import merge_reshapes, reshape_to_constant
from .rewrites import Rewrite, rewrites_for

_REWRITES_PER_OP = 100  # past this, no form is worth having


class Form(NamedTuple):
    originals: Sequence[Op]
    block: Block  # it yields what stands for `outputs`
    inputs: dict[Value, Value]  # by their stand-ins in the block
    outputs: list[Value]

    @property
    def ops(self) -> list[Op]:
        return [op for op in self.block.ops()[:-1] if not is_weights(op.result)]

    def apply(self) -> None:
        """Take the place of the originals. If other ops stood between those, the block must then be sorted again."""
        last = self.originals[-1]
        assert last.block is not None
        for stand_in, value in self.inputs.items():
            stand_in.replace_uses(value)
        for op in self.block.ops()[:-1]:
            last.block.insert(op, last)
        for old, new in zip(self.outputs, self.block.results, strict=True):
            old.replace_uses(new)
        for op in (self.block.terminator, *self.originals):
            op.erase()


class Former:
    """Finds forms that one device takes, and that the runtime can still run on the CPU."""

    def __init__(self, device: Device, target: Target) -> None:
        self._device, self._target = device, target
        self._used: dict[Op, frozenset[Rewrite]] = {}  # on the way to an op; using one again could go in circles
        self._rewrites_left = 0
        fit = rule_on(record for record in tfl.records.values() if record.kernel)(self._fit)
        self._rules = RuleIndex([merge_reshapes, reshape_to_constant, _reshaped_weights, fit])

    def form_of(self, ops: Sequence[Op]) -> Form | None:
        if not all(map(_may_rewrite, ops)):
            return None
        form, self._rewrites_left = _copy_aside(ops), _REWRITES_PER_OP * len(ops)
        Rewriter(form.block, self._rules).run()
        self._used.clear()
        keeps_types = all(
            (old.dtype, old.type.quantization) == (new.dtype, new.type.quantization)
            for old, new in zip(form.outputs, form.block.results, strict=True)
        )
        fits = not any(self._device.fault(op) or kernel_fault(op, self._target) for op in form.ops)
        return form if keeps_types and fits else None

    def _fit(self, b: Rewriter, op: Op) -> Replacement:
        computes_sizes = op.result.contents is not None  # its form would need sizes in turn
        if op.stale or computes_sizes or not self._rewrites_left or is_weights(op.result) or not self._device.fault(op):
            return None
        used = self._used.get(op, frozenset())
        for rewrite in rewrites_for(op, operator_name(op) in (self._device.ops or ())):
            try:
                replacement = None if rewrite in used else rewrite(b, op, self._device.limits(op))
            except Unsupported:
                replacement = None
            if replacement is not None and (not is_quantized(op) or _carry_scales(op, b.created)):
                self._used.update(dict.fromkeys(b.created, used | {rewrite}))
                self._rewrites_left -= 1
                return replacement
            while b.created:
                b.created.pop().erase()
        return None


@rule_on([tfl.reshape, tfl.expand_dims])
def _reshaped_weights(b: Rewriter, op: Op) -> Replacement:
    """The folder leaves quantized constants alone, but one scale for all elements holds in any shape."""
    quantization, shape = op.data.type.quantization, op.result.type.static_shape
    if quantization is None or quantization.axis is not None or quantization != op.result.type.quantization:
        return None
    if shape is None or (array := op.data.array()) is None:
        return None
    weights = Value.of(Constant.of(array.reshape(shape), op.data.dtype))
    weights.type = op.result.type
    return weights


def _may_rewrite(op: Op) -> bool:
    has_record = tfl.records.get(op.definition.short_name) is op.definition
    has_ranks = all(value.type.shape is not None for value in (*op.operands, *op.results))
    return has_record and has_ranks and not op.regions and is_pure(op)


def _copy_aside(ops: Sequence[Op]) -> Form:
    block, members = Block(), set(ops)
    copies: dict[Value, Value] = {}
    inputs: dict[Value, Value] = {}

    def copy(op: Op) -> None:
        for value in op.operands:
            if value in copies:
                continue
            if value.op and value.op.operands and is_weights(value):
                copy(value.op)
            else:
                copies[value] = value.stand_in()
                inputs[copies[value]] = value
        twin = block.insert(op.clone(copies))
        for old, new in zip(op.results, twin.results, strict=True):
            new.type, new.contents = old.type, old.contents

    for op in ops:
        copy(op)
    outputs = [value for op in ops for value in op.results if any(user not in members for user in value.users)]
    block.finish(copies[value] for value in outputs)
    return Form(ops, block, inputs, outputs)


def _carry_scales(op: Op, created: Sequence[Op]) -> bool:
    """A quantized op has no form but itself, between ops that move elements: new tensors would need calibration."""
    for new in created:
        if new.definition.moves_data:
            quantization = new.data.type.quantization
            if quantization and quantization.axis is not None:
                return False
        elif new.definition is op.definition and new.result.dtype is op.result.dtype:
            quantization = op.result.type.quantization
        elif is_quantized(new):
            return False
        else:
            continue
        for result in new.results:
            result.type = result.type._replace(quantization=quantization)
    return True
