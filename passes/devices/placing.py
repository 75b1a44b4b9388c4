"""Placing the ops of each graph: pricing their choices, taking the cheapest, and describing the result."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from ...converter.costs import titled_blocks
from ...converter.devices.choosing import Devices
from ...converter.devices.device import Device, is_weights
from ...converter.devices.placement import Partition, PlacedOp, Placement
from ...converter.ir import VARIABLE, Block, Builder, Module, Op, Value, tfl
from ...converter.ir.effects import is_dead
from ...converter.ops.control import Checkpoint
from ...converter.targets import Target
from ..cleanup import eliminate_common_subexpressions
from ..imported import close_sizes
from ..optimize.shapes import merge_reshapes
from ..ordering.scheduling import blocks_of, grouped, predecessors, reorder
from .forms import Former
from .partitions import fewest_partitions
from .search import Link, Problem, cheapest
from .sizes import sized_by_data

_CPU = 0
_NEEDS_SIZES = "takes no tensor whose size depends on the data"


def placed_ops(block: Block) -> list[Op]:
    """All but those that stand for stored data."""
    ops = block.ops()[:-1]
    return [op for op in ops if op.definition is not VARIABLE and not (op.results and is_weights(op.result))]


def links_between(units: Sequence[Sequence[Op]], devices: Sequence[Device]) -> dict[Value, Link]:
    """The tensors that the units take and give. Whatever else makes or reads one is on the CPU."""
    numbers = {op: number for number, unit in enumerate(units) for op in unit}
    values = dict.fromkeys(value for op in numbers for value in (*op.operands, *op.results) if not is_weights(value))
    links = {}
    for value in values:
        ends = [numbers.get(op) if op else None for op in (value.op, *value.users)]
        prices = [each.transfer_nanoseconds(value) + each.requantization_nanoseconds(value) for each in devices]
        links[value] = Link(tuple(dict.fromkeys(end for end in ends if end is not None)), prices, None in ends)
    return links


def _choices(devices: Devices, forms: Iterable[Sequence[Op] | None]) -> dict[int, int]:
    """The cost of a unit on each device, from the ops that it would be there."""
    pairs = enumerate(zip(devices.all, forms, strict=True))
    costs = {number: sum(map(device.compute_nanoseconds, ops)) for number, (device, ops) in pairs if ops is not None}
    if len(costs) > 1 and not devices.cpu_competes:
        del costs[_CPU]
    return costs


class BlockPlacement:
    """The cheapest placement of a block's ops as they are."""

    def __init__(self, block: Block, devices: Devices, unsized: Container[Op] = ()) -> None:
        self._block, self._devices = block, devices
        self.ops = placed_ops(block)
        self.faults = {op: [device.fault(op) for device in devices.all] for op in self.ops}
        for op in filter(unsized.__contains__, self.ops):
            self.faults[op][1:] = [fault or _NEEDS_SIZES for fault in self.faults[op][1:]]
        costs = [_choices(devices, [None if fault else [op] for fault in self.faults[op]]) for op in self.ops]
        self.links = links_between([[op] for op in self.ops], devices.all)
        self.choice, self.is_optimal = cheapest(Problem(costs, list(self.links.values())))

    def partitions(self) -> list[tuple[int, list[Op]]]:
        return fewest_partitions(self._block, dict(zip(self.ops, self.choice, strict=True)), _CPU)

    def crossings(self) -> list[tuple[Device, Value]]:
        devices = self._devices.all
        return [(devices[payer], value) for value, link in self.links.items() for payer in link.payers(self.choice)]

    def reason(self, op: Op) -> str | None:
        """Why no accelerator has the op."""
        pairs = zip(self._devices.accelerators, self.faults[op][1:], strict=True)
        return (
            "; ".join(f"{device.name} {fault or 'takes it, but would cost more in all'}" for device, fault in pairs)
            or None
        )


def fit_to_devices(module: Module, devices: Devices, target: Target) -> None:
    formers = {number: Former(device, target) for number, device in enumerate(devices.all) if number != _CPU}
    with _stated_sizes(module):
        unsized = sized_by_data(module)
        wanted = {block: _wanted_forms(block, devices, formers, unsized) for block in blocks_of(module)}
    for block, units in wanted.items():
        apply_forms(block, units)
    if any(wanted.values()):
        eliminate_common_subexpressions(module)


def apply_forms(block: Block, wanted: Sequence[tuple[Sequence[Op], Former]]) -> None:
    if not wanted:
        return
    old = set(block.ops())
    for unit, former in wanted:
        if form := former.form_of(unit):
            form.apply()
    reorder(block, grouped(block, lambda _: None))
    # The rewrite driver would also fold the other ops, and a quantized op from a file must stay as it is.
    for op in block.ops():
        meets_a_form = op.definition is tfl.reshape and not {op, op.data.op} <= old
        if meets_a_form and isinstance(merged := merge_reshapes.apply(Builder.in_front_of(op), op), Value):  # pyright: ignore[reportArgumentType]
            op.result.replace_uses(merged)
    for op in reversed(block.ops()):
        if is_dead(op):
            op.erase()


def _wanted_forms(
    block: Block, devices: Devices, formers: Mapping[int, Former], unsized: Container[Op]
) -> list[tuple[list[Op], Former]]:
    units, costs = units_of([op for op in placed_ops(block) if op not in unsized], devices.accelerators), []
    rewritten: list[set[int]] = []
    for unit in units:
        refusing = {number for number in formers if any(map(devices.all[number].fault, unit))}
        forms = {number: form.ops for number in refusing if (form := formers[number].form_of(unit))}
        costs.append(_choices(devices, [forms.get(n) if n in refusing else unit for n in range(len(devices.all))]))
        rewritten.append(set(forms))
    choice, _ = cheapest(Problem(costs, list(links_between(units, devices.all).values())))
    wanted = []
    for unit, chosen, numbers in zip(units, choice, rewritten, strict=True):
        # A delegate claims ops whatever we estimate, so one that it would get wrong is rewritten even for the CPU.
        endangered = [number for number in sorted(numbers) if any(map(devices.all[number].hazard, unit))]
        if needs := [chosen] if chosen in numbers else endangered:
            wanted.append((unit, formers[needs[0]]))
    return wanted


def units_of(ops: Sequence[Op], accelerators: Sequence[Device]) -> list[list[Op]]:
    """Ops that share a tensor of a rank which no accelerator holds move together, since it may vanish between them."""
    units = {op: [op] for op in ops}
    for op in ops:
        for value in op.operands:
            rank = len(value.type.shape or ())
            if value.op in units and not any(device.holds_rank(rank) for device in accelerators):
                small, large = sorted((units[op], units[value.op]), key=len)
                if small is not large:
                    large += small
                    units.update(dict.fromkeys(small, large))
    in_order: dict[Op, list[Op]] = {}
    for op in ops:
        in_order.setdefault(units[op][0], []).append(op)
    return list(in_order.values())


def order_by_partition(module: Module, devices: Devices) -> None:
    with _stated_sizes(module):
        unsized = sized_by_data(module)
        for block in blocks_of(module):
            order = [op for _, ops in BlockPlacement(block, devices, unsized).partitions() for op in ops]
            reorder(block, _with_stored_data(order, predecessors(block)))


def _with_stored_data(order: Sequence[Op], before: Mapping[Op, Sequence[Op]]) -> list[Op]:
    """Each op that was not placed goes in front of its first user."""
    whole: dict[Op, None] = {}
    placed = set(order)

    def add(op: Op) -> None:
        for earlier in before[op]:
            if earlier not in placed and earlier not in whole:
                add(earlier)
        whole[op] = None

    for op in order:
        add(op)
    return list(whole)


@contextmanager
def _stated_sizes(module: Module) -> Iterator[None]:
    """Ops are priced at the sizes that a TFLite file states, though rewrites must hold for any."""
    known = Checkpoint(module.walk())
    inputs = {value: value.type for function in module.entry_points for value in function.body.arguments}
    close_sizes(module)
    yield
    known.restore()
    for value, type in inputs.items():
        value.type = type


def describe_placement(module: Module, devices: Devices) -> Placement:
    """Of the ops as they are. Nothing is changed."""
    partitions: list[Partition] = []
    crossings: list[tuple[Device, Value]] = []
    cpu_alone, is_optimal, unsized = 0, True, sized_by_data(module)
    for function in sorted(module.functions.values(), key=lambda function: function.signature is None):
        for title, block in titled_blocks(
            function.signature.key if function.signature else function.name, function.body
        ):
            placed = BlockPlacement(block, devices, unsized)
            for number, ops in placed.partitions():
                device = devices.all[number]
                listed = [
                    PlacedOp(op.name.removeprefix("tfl."), op.location, placed.reason(op) if number == _CPU else None)
                    for op in ops
                ]
                partitions.append(
                    Partition(title, device.name, listed, sum(map(device.compute_nanoseconds, ops)) / 1e3)
                )
            crossings += placed.crossings()
            cpu_alone += sum(map(devices.all[_CPU].compute_nanoseconds, placed.ops))
            is_optimal &= placed.is_optimal
    return Placement(
        [device.name for device in devices.all],
        partitions,
        round(sum(partition.microseconds for partition in partitions), 3),
        sum(device.transfer_nanoseconds(value) for device, value in crossings) / 1e3,
        sum(device.requantization_nanoseconds(value) for device, value in crossings) / 1e3,
        cpu_alone / 1e3,
        is_optimal,
    )


def hazard_notes(module: Module, devices: Devices) -> Iterator[str]:
    """On the ops that no rewrite could keep from a delegate that mishandles them."""
    if devices.accelerators and (cause := next(iter(sized_by_data(module)), None)):
        yield (
            f"a size at {cause.location!r} depends on the data, and LiteRT may then refuse a delegate for the whole "
            "model; end the model before it with --output-tensor"
        )
    for device in devices.accelerators:
        nodes: dict[tuple[str, str], list[str]] = {}
        for op in (op for block in blocks_of(module) for op in placed_ops(block)):
            if hazard := device.hazard(op):
                nodes.setdefault((op.name.removeprefix("tfl."), hazard), []).append(op.location)
        for (name, hazard), (first, *others) in nodes.items():
            where = f"{first!r}{f' and {len(others)} more' if others else ''}"
            yield f"the {device.name} delegate would claim {name} at {where}, but {hazard}; test the model with it"
