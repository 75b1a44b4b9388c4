"""Ops in regions and in functions of their own, as the tf_device dialect has them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import count

from ...converter.errors import ModelError
from ...converter.ir import Attributes, Block, Effect, Function, Module, Op, OpDef, SymbolRef, Value, tf
from ...converter.ir.effects import is_pure
from ..ordering.scheduling import reorder
from .partitions import fewest_partitions

LAUNCH, CLUSTER = (OpDef("tf_device", name, effect=Effect.UNKNOWN) for name in ("launch", "cluster"))


def partitions_of(block: Block, group_of: Callable[[Op], Hashable | None]) -> list[tuple[Hashable, list[Op]]]:
    """Sort the block into the fewest partitions, and give those of the ops that have a group."""
    partitions = fewest_partitions(block, {op: group_of(op) for op in block.ops()[:-1]})
    reorder(block, [op for _, ops in partitions for op in ops])
    return [(group, ops) for group, ops in partitions if group is not None]


def wrap(module: Module, ops: Sequence[Op], record: OpDef, attrs: Attributes) -> Op:
    """Move neighbouring ops into the region of a new op, which yields those of their results that others use."""
    block, region = ops[0].block, Block()
    assert block is not None
    holder = block.insert(Op(record, (), (), attrs, ops[0].location, [region]), ops[0])
    for op in ops:
        region.insert(op)
    yielded = []
    for value in (result for op in ops for result in op.results):
        if outside := [(user, index) for user, index in value.uses if not region.encloses(user.block)]:
            yielded.append(value)
            holder.results.append(_like(module, value, Value(value.type, holder)))
            for user, index in outside:
                user.set_operand(index, holder.results[-1])
    region.finish(yielded)
    return holder


def outline(module: Module, holder: Op, name: str, passes_constants: bool) -> Function:
    """Make the holder's region a function, and what that took from outside the holder's operands."""
    [body] = holder.take_regions()
    ops, homes = body.walk(), module.written.homes

    def is_outside(value: Value) -> bool:
        if value.constant is None:
            return not body.encloses(value.home)
        return passes_constants and value in homes and not body.encloses(homes[value])

    captured = list(filter(is_outside, dict.fromkeys(operand for op in ops for operand in op.operands)))
    body.parent = None
    arguments = {value: _like(module, value, body.add_argument(value.type)) for value in captured}
    for op in ops:
        op.set_operands(arguments.get(operand, operand) for operand in op.operands)
    holder.set_operands(captured)
    return module.add(Function(name, body))


def _like(module: Module, old: Value, new: Value) -> Value:
    if old in module.written.elements:
        module.written.elements[new] = module.written.elements[old]
    return new


def _unscoped_blocks(module: Module) -> list[Block]:
    """Those that are in no launch or cluster yet."""
    blocks = [function.body for function in module.functions.values()]
    for block in blocks:
        blocks += [region for op in block.ops() if op.definition.dialect != "tf_device" for region in op.regions]
    return [block for block in blocks if block.parent is None or block.parent.name != "tf_executor.graph"]


def _device_of(op: Op) -> str | None:
    device = op.attrs.get("device")
    return device if isinstance(device, str) and device and op.definition.dialect != "tf_device" else None


def form_launches(module: Module) -> None:
    for block in _unscoped_blocks(module):
        for device, ops in partitions_of(block, _device_of):
            for op in ops:
                op.attrs = {name: value for name, value in op.attrs.items() if name != "device"}
            wrap(module, ops, LAUNCH, {"device": device})


def form_clusters(module: Module, policy_of: Callable[[Op], str | None], fewest_ops: int) -> None:
    """`policy_of` gives the name of the policy that accepts an op, which may be empty."""

    def group_of(op: Op) -> tuple[str, str | None] | None:
        policy = policy_of(op) if is_pure(op) and not op.regions else None
        return None if policy is None else (policy, _device_of(op))

    for block in _unscoped_blocks(module):
        for _, ops in partitions_of(block, group_of):
            if len(ops) >= fewest_ops:
                attrs = {"policy": policy_of(ops[0]), "device": _device_of(ops[0])}
                wrap(module, ops, CLUSTER, {name: value for name, value in attrs.items() if value})


def outline_all(module: Module, record: OpDef) -> None:
    call = OpDef(record.dialect, f"{record.short_name}_func", effect=Effect.UNKNOWN)
    taken = {*module.functions, *(op.attrs.get("sym_name") for op in module.declarations)}
    suffixes = count()
    for function in list(module.functions.values()):
        for op in _innermost_first(function.body):
            if op.name != record.name:
                continue
            if len(op.regions) != 1 or op.regions[0].arguments or len(op.regions[0].results) != len(op.results):
                raise ModelError(f"node {op.location!r}: '{op.name}' op needs one region that yields its results")
            name = "_func"
            while name in taken:
                name = f"_func_{next(suffixes)}"
            taken.add(name)
            outline(module, op, name, passes_constants=True)
            op.definition, op.attrs = call, {**op.attrs, "func": SymbolRef(name)}
            module.written.ops.pop(op, None)


def _innermost_first(block: Block) -> Iterator[Op]:
    for op in block.ops():
        for region in op.regions:
            yield from _innermost_first(region)
        yield op


def launches_to_calls(module: Module) -> None:
    for op in module.walk():
        if op.name == "tf_device.launch_func":
            if not isinstance(op.attrs.get("func"), SymbolRef):
                raise ModelError(f"node {op.location!r}: '{op.name}' op requires a function as attribute 'func'")
            attrs = {"f": op.attrs["func"], "device": op.attrs.get("device", "")}
            op.definition = tf.PartitionedCall
            op.attrs = attrs | dict.fromkeys(("config", "config_proto", "executor_type"), "")
            module.written.ops.pop(op, None)
