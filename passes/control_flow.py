"""Simplifying branches and loops, in either dialect."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..converter.ir import YIELD, Block, Builder, Op, Replacement, Rewriter, TensorType, Value, rule_on, tfl
from ..converter.ir.effects import is_observable
from ..converter.ir.inference import infer_block
from ..converter.ops import control
from ..converter.ops.control import BRANCHES, CASE_REGION, HOLDERS, LOOPS, nest


class Slot(NamedTuple):
    """One position among the results of a branch, or among the values that a loop carries."""

    holder: Op
    position: int

    @classmethod
    def of(cls, value: Value) -> Slot | None:
        """The slot that `value` comes out of."""
        if value.op is not None:
            return cls(value.op, value.op.results.index(value)) if value.op.definition in HOLDERS else None
        if value.block is not None and value.block.parent is not None and value.block.parent.definition in LOOPS:
            return cls(value.block.parent, value.block.arguments.index(value))
        return None

    @property
    def outlets(self) -> list[Value]:
        """The result, and for a loop the arguments of its condition and body."""
        arguments = [region.arguments[self.position] for region in self.holder.regions if region.arguments]
        return [self.holder.results[self.position], *arguments]

    @property
    def inlets(self) -> list[Value]:
        return [feeder.operands[self.position] for feeder in feeders(self.holder)]


def slots(holder: Op) -> list[Slot]:
    return [Slot(holder, position) for position in range(len(holder.results))]


def feeders(holder: Op) -> list[Op]:
    """The ops whose operands fill the slots: a loop and its body's yield, or each branch's yield."""
    if holder.definition in LOOPS:
        return [holder, holder.regions[1].terminator]
    return [region.terminator for region in holder.regions]


def add_slot(holder: Op, type: TensorType, inlets: Sequence[Value]) -> Slot:
    for feeder, value in zip(feeders(holder), inlets, strict=True):
        feeder.set_operands([*feeder.operands, value])
    holder.results.append(Value(type, holder))
    if holder.definition in LOOPS:
        for region in holder.regions:
            region.add_argument(TensorType(type.dtype))
    return Slot(holder, len(holder.results) - 1)


def drop_slots(holder: Op, positions: Collection[int]) -> None:
    def kept(values: Sequence[Value]) -> list[Value]:
        return [value for position, value in enumerate(values) if position not in positions]

    for feeder in feeders(holder):
        feeder.set_operands(kept(feeder.operands))
    holder.results = kept(holder.results)
    for region in holder.regions:
        region.arguments = kept(region.arguments)


def splice(b: Rewriter, region: Block) -> list[Value]:
    """Move a region's ops to the builder's place, and return what it yields."""
    for nested in region.ops()[:-1]:
        b.insert(nested)
    return list(region.results)


def are_equal(a: Value, b: Value) -> bool:
    if a.constant is None or b.constant is None:
        return a is b
    return a.type == b.type and a.constant.identity() == b.constant.identity()


@rule_on(BRANCHES)
def take_known_branch(b: Rewriter, op: Op) -> Replacement:
    if len(op.regions) == 1:
        return splice(b, op.regions[0])
    selector = op.operands[0].array()
    if selector is None or selector.size != 1:
        return None
    if op.definition is CASE_REGION:
        return splice(b, op.regions[selector.item() if 0 <= selector.item() < len(op.regions) else -1])
    return splice(b, op.regions[0 if selector.item() else 1])


@rule_on([tfl.equal, tfl.not_equal])
def compare_equal_sizes(b: Rewriter, op: Op) -> Replacement:
    """Python's `if` on two sizes is traced as a branch, even where they are one size. Its sides may differ in rank."""
    left, right = (x.contents for x in op.operands)
    if op.result.type.shape != () or left is None or right is None or left.item() != right.item():
        return None
    return b.constant(op.definition is tfl.equal)


@rule_on([tfl.logical_and, tfl.logical_or, tfl.reduce_all, tfl.reduce_any])
def short_circuit(b: Rewriter, op: Op) -> Replacement:
    """One constant can settle a condition, as in `training and height > 224`."""
    if op.result.type.shape != ():
        return None
    terms = op.operands
    if not op.definition.elementwise:
        terms = source.operands if (source := op.data.op) and source.definition is tfl.pack else []
    verdict = op.definition in (tfl.logical_or, tfl.reduce_any)
    is_settled = any((known := term.array()) is not None and verdict in known for term in terms)
    return b.constant(verdict) if is_settled else None


@rule_on(HOLDERS)
def bypass_fixed_slots(b: Rewriter, op: Op) -> Replacement:
    """A value that no iteration changes, or that all branches give, is used directly.

    A constant or a variable is then seen as one.
    """
    fixed = set()
    for slot in slots(op):
        first, *others = slot.inlets
        if all(are_equal(first, other) or other is slot.outlets[-1] for other in others):
            fixed.add(slot.position)
            for outlet in slot.outlets:
                b.replace(outlet, first)
    if not fixed:
        return None
    _drop_and_release(b, op, fixed)
    return op.results


def _drop_and_release(b: Rewriter, holder: Op, positions: Collection[int]) -> None:
    sources = [value.op for position in positions for value in Slot(holder, position).inlets]
    drop_slots(holder, positions)
    for source in filter(None, sources):
        b.revisit(source)


def _needed(root: Op) -> set[Op | Value]:
    """The ops and values in a nest that a used result or a side effect depends on."""
    ops = nest(root)
    inside = set(ops)
    slot_of = {value: slot for op in ops if op.definition in HOLDERS for slot in slots(op) for value in slot.outlets}
    pending: list[Op | Value] = [root, *(result for result in root.results if result.uses)]
    pending += [op for op in ops if op.definition is not YIELD and is_observable(op.definition)]
    needed: set[Op | Value] = set()
    while pending:
        item = pending.pop()
        if item in needed:
            continue
        needed.add(item)
        if isinstance(item, Value):
            if slot := slot_of.get(item):
                pending += [slot.holder, *slot.outlets, *slot.inlets]
            elif item.op is not None and item.op in inside:
                pending.append(item.op)
            continue
        pending += item.regions[0].results if item.definition in LOOPS else item.operands
        if item.definition not in HOLDERS:
            pending += [region.terminator for region in item.regions]
        if item is not root and item.block is not None and item.block.parent is not None:
            pending.append(item.block.parent)
    return needed


@rule_on(HOLDERS)
def drop_unused_slots(b: Rewriter, op: Op) -> Replacement:
    """This finds dead cycles too, even through nested loops: a counter or an accumulator that only feeds itself."""
    if all(result.uses for result in op.results):
        return None
    needed = _needed(op)
    if needed.issuperset(op.results):
        return None
    for nested in reversed(nest(op)):
        if nested.definition in HOLDERS and nested in needed:
            _drop_and_release(b, nested, {index for index, value in enumerate(nested.results) if value not in needed})
    for nested in reversed(nest(op)):
        if nested.block is not None and nested.definition is not YIELD and nested not in needed:
            b.erase(nested)
    return op.results


@rule_on([control.IF_REGION, control.IF])
def merge_adjacent_branches(b: Rewriter, op: Op) -> Replacement:
    """A TF1 conditional is read as one branch for each group of results that share no work."""
    earlier = op.previous
    if earlier is None or earlier.definition is not op.definition or earlier.operands[0] is not op.operands[0]:
        return None
    for source, region in zip(earlier.regions, op.regions, strict=True):
        inside = dict(zip(earlier.results, source.results, strict=True))
        for nested in region.walk():
            nested.set_operands([inside.get(operand, operand) for operand in nested.operands])
        for nested in region.ops()[:-1]:
            source.insert(nested, source.terminator)
    b.revisit(earlier, stale=True)
    return [add_slot(earlier, slot.outlets[0].type, slot.inlets).outlets[0] for slot in slots(op)]


def first_test(loop: Op) -> bool | None:
    """What a loop's condition says of the initial values, if that is known."""
    condition = loop.regions[0]
    if any(op.regions for op in condition.ops()):
        return None
    values = {value: value.stand_in() for op in condition.ops() for value in op.operands}
    values.update(zip(condition.arguments, [initial.stand_in() for initial in loop.operands], strict=True))
    trial = Block()
    for op in condition.ops():
        trial.insert(op.clone(values))
    infer_block(trial)
    verdict = trial.results[0].array()
    return None if verdict is None or verdict.size != 1 else bool(verdict.item())


@rule_on(LOOPS)
def skip_idle_loop(b: Rewriter, loop: Op) -> Replacement:
    if any(is_observable(op.definition) for op in loop.regions[0].ops()[:-1]) or first_test(loop) is not False:
        return None
    return list(loop.operands)


@rule_on([control.OPTIONAL_GET_VALUE, control.OPTIONAL_HAS_VALUE])
def unwrap_optional(b: Rewriter, op: Op) -> Replacement:
    """An optional that a branch gives is opened inside the branch, where it is known what it holds."""
    [optional], wants_value = op.operands, op.definition is control.OPTIONAL_GET_VALUE
    source = optional.op
    if source is None:
        return None
    if source.definition is control.OPTIONAL_FROM_VALUE:
        fits = [value.dtype for value in source.operands] == [result.dtype for result in op.results]
        return (list(source.operands) if fits else None) if wants_value else b.constant(True)
    if source.definition is control.OPTIONAL_NONE:
        if not wants_value:
            return b.constant(False)
        wanted = zip(op.results, op.attrs["output_shapes"], strict=True)
        return [control.filler(b, dtype=result.dtype, shape=shape) for result, shape in wanted]
    if source.definition not in BRANCHES:
        return None
    inlets = Slot(source, source.results.index(optional)).inlets
    opened = [
        Builder.in_front_of(end).insert(op.clone({optional: inlet}))
        for end, inlet in zip(feeders(source), inlets, strict=True)
    ]
    b.revisit(source, stale=True)
    columns = zip(*[twin.results for twin in opened], strict=True)
    return [add_slot(source, TensorType(values[0].dtype), values).outlets[0] for values in columns]


RULES = [
    take_known_branch,
    compare_equal_sizes,
    short_circuit,
    bypass_fixed_slots,
    drop_unused_slots,
    merge_adjacent_branches,
    skip_idle_loop,
    unwrap_optional,
]
