"""Placement and clustering, against exhaustive search."""

import itertools
import random

import pytest
from tflc.converter.devices.choosing import Devices
from tflc.converter.devices.device import CPU, Costs, Device, Limits
from tflc.converter.ir import Block, Builder, Function, Module, Op, Quantization, TensorType, tfl
from tflc.converter.ir.types import FLOAT32, INT8, RESOURCE
from tflc.passes.devices import search
from tflc.passes.devices.partitions import fewest_partitions
from tflc.passes.devices.placing import describe_placement
from tflc.passes.devices.search import Link, Problem, cheapest
from tflc.passes.ordering.scheduling import predecessors


def random_problem(rng, nodes, devices):
    def costs():
        able = rng.sample(range(devices), rng.randint(1, devices) if rng.random() < 0.4 else devices)
        return {device: rng.randint(0, 30) for device in sorted(able)}

    def link():
        ends = rng.sample(range(nodes), min(nodes, rng.choice([1, 2, 2, 2, 3, 4])))
        return Link(tuple(ends), [0, *(rng.randint(0, 12) for _ in range(devices - 1))], rng.random() < 0.2)

    return Problem([costs() for _ in range(nodes)], [link() for _ in range(rng.randint(nodes // 2, 2 * nodes))])


@pytest.mark.parametrize(("devices", "most_nodes"), [(2, 9), (3, 7), (4, 5)])
def test_the_search_finds_the_least_cost(devices, most_nodes):
    rng = random.Random(devices)
    for _ in range(150):
        problem = random_problem(rng, rng.randint(1, most_nodes), devices)
        choice, is_optimal = cheapest(problem)
        assert is_optimal
        assert problem.total(choice) == min(map(problem.total, itertools.product(*problem.costs)))


def test_a_search_that_is_cut_short_says_so_and_no_single_move_improves_it(monkeypatch):
    monkeypatch.setattr(search, "_STATES_IN_ALL", 0)
    monkeypatch.setattr(search, "_FEWEST_STATES", 1)
    rng = random.Random(0)
    for _ in range(40):
        problem = random_problem(rng, 25, 3)
        choice, is_optimal = cheapest(problem)
        assert not is_optimal
        moves = [[*choice[:n], other, *choice[n + 1 :]] for n, costs in enumerate(problem.costs) for other in costs]
        assert problem.total(choice) == min(map(problem.total, moves))


def random_graph(rng, count):
    """Of float and quantized tensors of many sizes. Nothing runs it, so its shapes need not agree."""

    def type():
        size = rng.choice([10, 1000, 100_000])
        return TensorType(INT8, (size,), Quantization(1.0)) if rng.random() < 0.4 else TensorType(FLOAT32, (size,))

    block = Block([type(), type()])
    values = list(block.arguments)
    for _ in range(count):
        record = rng.choice([tfl.add, tfl.mul, tfl.maximum, tfl.tanh, tfl.relu])
        values += block.insert(Op(record, rng.choices(values, k=len(record.operands)), [type()])).results
    block.finish(value for value in values[2:] if not value.uses or rng.random() < 0.1)
    return block


def random_device(rng, name):
    ops = {
        op: Limits(cost_factor=rng.choice([1, 3])) for op in rng.sample(["ADD", "MUL", "MAXIMUM", "TANH", "RELU"], 4)
    }
    costs = Costs(memory_bytes=rng.choice([3e10, 1e12]), transfer_bytes=1e11, transfer_microseconds=rng.choice([1, 20]))
    return Device(name, ops, costs._replace(requantized_elements=5e9), computes_in_float=rng.random() < 0.5)


def cost_of(block, places):
    """Written from the manual, with nothing of the search."""
    total = sum(device.compute_nanoseconds(op) for op, device in places.items())
    for value in (*block.arguments, *(op.result for op in places)):
        source = places.get(value.op, CPU)
        readers = {device.name: device for device in (places.get(user, CPU) for user in value.users)}
        others = [device for name, device in readers.items() if name != source.name]
        for device in [source, *others] if others else []:
            total += device.transfer_nanoseconds(value) + device.requantization_nanoseconds(value)
    return total


@pytest.mark.parametrize(("accelerators", "count"), [(1, 8), (2, 6)])
def test_a_graphs_placement_is_the_best_of_all(accelerators, count):
    rng, is_mixed, requantizes = random.Random(accelerators), False, False
    for _ in range(40):
        module, block = Module(), random_graph(rng, count)
        module.add(Function("main", block))
        devices = (CPU, *(random_device(rng, f"d{number}") for number in range(accelerators)))
        ops = block.ops()[:-1]
        able = [[device for device in devices if not device.fault(op)] for op in ops]
        best = min(cost_of(block, dict(zip(ops, places, strict=True))) for places in itertools.product(*able))
        placement = describe_placement(module, Devices(devices))
        assert placement.is_optimal
        assert round(placement.microseconds * 1000) == best
        is_mixed |= len({partition.device for partition in placement.partitions}) == len(devices)
        requantizes |= placement.requantization > 0
    assert is_mixed and requantizes


def orders(before, done=()):
    if len(done) == len(before):
        yield done
    for op in before:
        if op not in done and all(earlier in done for earlier in before[op]):
            yield from orders(before, (*done, op))


@pytest.mark.parametrize("groups", [2, 3])
def test_no_order_has_fewer_partitions(groups):
    rng = random.Random(groups)
    for _ in range(60):
        block = random_graph(rng, 7)
        before = predecessors(block)
        group_of = {op: rng.randrange(groups) for op in before}
        partitions = fewest_partitions(block, group_of)
        every = set(orders(before))
        assert tuple(op for _, ops in partitions for op in ops) in every
        assert all(group_of[op] == group for group, ops in partitions for op in ops)
        assert len(partitions) == min(len(list(itertools.groupby(order, group_of.get))) for order in every)


@pytest.mark.parametrize(("written", "count"), [("v", 4), ("other", 2)])
def test_a_write_parts_the_reads_of_its_variable(written, count):
    type = TensorType(FLOAT32, (2,))
    block = Block([type])
    b = Builder(block)
    read, target = (
        b.insert(Op(tfl.var_handle, (), [TensorType(RESOURCE, ())], {"shared_name": name})).result
        for name in ("v", written)
    )
    first = b.insert(Op(tfl.read_variable, [read], [type]))
    b.insert(Op(tfl.assign_variable, [target, block.arguments[0]]))
    second = b.insert(Op(tfl.read_variable, [read], [type]))
    block.finish([first.result, second.result])
    assert len(fewest_partitions(block, {op: op in (first, second) for op in block.ops()[:-1]})) == count
