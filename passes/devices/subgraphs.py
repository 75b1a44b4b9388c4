"""Placement in the steps of upstream's target-aware conversion, with each partition as a function."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

from ...converter.devices.choosing import Devices
from ...converter.devices.device import Device, is_weights
from ...converter.errors import ModelError
from ...converter.formats.mlir.binding import plain
from ...converter.ir import Attributes, Block, Function, Module, Op, SymbolRef, Value
from ...converter.ops.control import FUNC_CALL
from ...converter.targets import LITERT
from ..ordering.scheduling import blocks_of
from .forms import Former
from .placing import apply_forms, links_between, placed_ops, units_of
from .regions import outline, partitions_of, wrap
from .search import Problem, cheapest

DEVICE, TYPE, INTERFACE, COST = (f"tac.{name}" for name in ("device", "inference_type", "interface_name", "cost"))


def _label(device: Device) -> str:
    return device.name.upper()


def _inference_type(op: Op) -> str:
    stored = [value for value in (*op.operands, *op.results) if value.type.quantization and not is_weights(value)]
    if stored:
        return f"QUANTIZED_{stored[0].dtype.name.upper()}"
    return "HYBRID" if any(value.type.quantization for value in op.operands) else "FLOAT"


def _builtins(block: Block) -> list[Op]:
    return [op for op in placed_ops(block) if op.definition.dialect == "tfl" and "value" not in op.attrs]


def _annotate(op: Op, device: Device) -> None:
    op.attrs = {**op.attrs, DEVICE: _label(device), TYPE: _inference_type(op)}


def annotate(module: Module, devices: Devices) -> None:
    for block in blocks_of(module):
        for op in _builtins(block):
            _annotate(op, next(device for device in (*devices.listed, *devices.all) if not device.fault(op)))


def raise_subgraphs(module: Module, skips_cpu: bool, ignores_types: bool) -> None:
    def group_of(op: Op) -> tuple[object, object] | None:
        device = op.attrs.get(DEVICE)
        if device is None or INTERFACE in op.attrs or (skips_cpu and device == "CPU"):
            return None
        return device, None if ignores_types else op.attrs.get(TYPE)

    used = {function.attrs.get(INTERFACE) for function in module.functions.values()}
    interfaces = (name for number in count() if (name := f"func_{number}") not in used)
    bodies = [function.body for function in module.functions.values() if INTERFACE not in function.attrs]
    regions = [region for body in bodies for op in body.walk() for region in op.regions]
    for block in (*bodies, *regions):
        for _, ops in partitions_of(block, group_of):
            attrs = {DEVICE: ops[0].attrs[DEVICE], TYPE: ops[0].attrs.get(TYPE, "FLOAT"), INTERFACE: next(interfaces)}
            call = wrap(module, ops, FUNC_CALL, {})
            function = outline(module, call, _new_name(module, attrs), passes_constants=False)
            function.attrs, call.attrs = attrs, {**attrs, "callee": SymbolRef(function.name)}


def _new_name(module: Module, attrs: Attributes) -> str:
    name = f"{attrs[INTERFACE]}_{attrs[DEVICE]}_{attrs.get(TYPE, 'FLOAT')}"
    if name in module.functions or any(op.attrs.get("sym_name") == name for op in module.declarations):
        raise ModelError(f"the function {name!r} has the name that a subgraph needs; rename it")
    return name


def _subgraphs(module: Module) -> dict[object, list[Function]]:
    """By the interface that they implement."""
    found: dict[object, list[Function]] = {}
    for function in module.functions.values():
        if INTERFACE in function.attrs and DEVICE in function.attrs:
            found.setdefault(function.attrs[INTERFACE], []).append(function)
    return found


def add_alternatives(module: Module, devices: Devices) -> None:
    for first, *others in _subgraphs(module).values():
        present = {function.attrs[DEVICE] for function in (first, *others)}
        for device in devices.listed:
            if _label(device) not in present and (body := _body_for(module, first.body, device)):
                attrs = {name: value for name, value in first.attrs.items() if name != COST} | {DEVICE: _label(device)}
                module.add(Function(_new_name(module, attrs), body, attrs=attrs))


def _body_for(module: Module, original: Block, device: Device) -> Block | None:
    copies: dict[Value, Value] = {}
    body, written = original.clone(copies), module.written
    for old, new in copies.items():
        new.type = old.type
        if old in written.elements:
            written.elements[new] = written.elements[old]
    for old, new in zip(original.walk(), body.walk(), strict=True):
        if old in written.ops:
            written.ops[new] = written.ops[old]
    former = Former(device, LITERT)
    units = units_of(_builtins(body), [device])
    apply_forms(body, [(unit, former) for unit in units if any(map(device.fault, unit))])
    if any(map(device.fault, _builtins(body))):
        for op in body.ops():
            op.erase()
        return None
    for op in _builtins(body):
        _annotate(op, device)
    return body


def _number_of(function: Function, devices: Devices) -> int:
    labels, label = list(map(_label, devices.all)), function.attrs[DEVICE]
    if label not in labels:
        raise ModelError(f"the function {function.name!r} is for the device {label!r}; describe it in device-specs")
    return labels.index(label)


def compute_costs(module: Module, devices: Devices) -> None:
    for function in (function for functions in _subgraphs(module).values() for function in functions):
        device = devices.all[_number_of(function, devices)]
        function.attrs[COST] = sum(map(device.compute_nanoseconds, _builtins(function.body))) / 1e3


def _nanoseconds(function: Function) -> int:
    cost = plain(function.attrs.get(COST))
    if not isinstance(cost, int | float) or not 0 <= cost < float("inf"):
        raise ModelError(f"the function {function.name!r} has no {COST} in microseconds; run tfl-compute-cost first")
    return round(cost * 1e3)


def pick_subgraphs(module: Module, devices: Devices) -> None:
    subgraphs = _subgraphs(module)

    def candidates(call: Op) -> Iterator[Function]:
        """The dearest first, so that the cheapest of each device remains."""
        types = [[value.dtype for value in values] for values in (call.operands, call.results)]
        for function in sorted(subgraphs[call.attrs[INTERFACE]], key=_nanoseconds, reverse=True):
            if [
                [value.dtype for value in values] for values in (function.body.arguments, function.body.results)
            ] != types:
                raise ModelError(f"the function {function.name!r} does not have the type of its interface")
            yield function

    for block in blocks_of(module):
        calls = [op for op in block.ops() if op.definition is FUNC_CALL and op.attrs.get(INTERFACE) in subgraphs]
        offers = [{_number_of(function, devices): function for function in candidates(call)} for call in calls]
        costs = [{number: _nanoseconds(function) for number, function in offer.items()} for offer in offers]
        links = links_between([[call] for call in calls], devices.all)
        choice, _ = cheapest(Problem(costs, list(links.values())))
        for call, offer, number in zip(calls, offers, choice, strict=True):
            chosen = offer[number]
            marks = {name: chosen.attrs[name] for name in (DEVICE, TYPE) if name in chosen.attrs}
            call.attrs = {**call.attrs, **marks, "callee": SymbolRef(chosen.name)}
