"""Scheduling for memory, and grouping Flex ops."""

import itertools
import random

import pytest
from oracle import assert_converts
from oracle import random as random_array
from tflc.converter.ir import Block, Effect, Function, Module, Op, TensorType, tf, tfl
from tflc.converter.ir.liveness import Liveness, peak_bytes
from tflc.converter.ir.types import INT8, RESOURCE
from tflc.converter.ir.verifier import verify
from tflc.passes.ordering import optimize_op_order, order_by_dialect, partitioned_topological_sort
from tflc.passes.ordering.scheduling import predecessors

BUILTIN, FLEX = tfl.opaque("builtin", Effect.NONE), tf.opaque("Flex", Effect.NONE)


class Graph:
    """Ops that are nothing but their sizes and edges."""

    def __init__(self):
        self.body = Block([TensorType(INT8, (1,))])
        self.x = self.body.arguments[0]

    def op(self, size, *operands, kind=BUILTIN, **attrs):
        op = self.body.insert(Op(kind, operands, [TensorType(INT8, (size,))], attrs))
        op.stale = False
        return op.result

    def finish(self, run, *results):
        self.body.finish(results)
        self.before = peak_bytes(self.body)
        module = Module()
        module.add(Function("main", self.body, is_initializer=True))
        run(module)
        verify(module)
        return self.body.ops()[:-1]


def test_each_branch_is_finished_before_the_next_begins():
    graph = Graph()
    wide = [graph.op(1000, graph.x) for _ in range(50)]
    graph.finish(optimize_op_order, graph.op(1, *[graph.op(1, value) for value in wide]))
    assert (graph.before, peak_bytes(graph.body)) == (50_002, 1051)


def test_an_order_that_cannot_be_bettered_stays():
    graph = Graph()
    left, right = graph.op(5, graph.x), graph.op(7, graph.x)
    present = [left.op, right.op, (joined := graph.op(9, right, left)).op]
    assert graph.finish(optimize_op_order, joined) == present


def test_reads_and_writes_keep_their_order():
    graph = Graph()
    handle = graph.body.insert(
        Op(tf.opaque("Handle", Effect.NONE), [], [TensorType(RESOURCE, ())], {"shared_name": "v"})
    )
    old = graph.op(1000, handle.result, kind=tf.opaque("Read", Effect.READ))
    write = graph.op(1, handle.result, graph.op(1000, graph.x), kind=tf.opaque("Write", Effect.WRITE))
    order = graph.finish(optimize_op_order, graph.op(1, write, old))
    assert order.index(old.op) < order.index(write.op)


def orders(before, done=()):
    ready = [op for op in before if op not in done and all(source in done for source in before[op])]
    if not ready:
        yield done
    for op in ready:
        yield from orders(before, (*done, op))


def random_graph(seed, run, kinds=(BUILTIN,)):
    chance, graph = random.Random(seed), Graph()
    values = [graph.x]
    for _ in range(8):
        operands = chance.choices(values, k=chance.randint(1, 2))
        values.append(graph.op(chance.choice([1, 10, 50, 200]), *operands, kind=chance.choice(kinds)))
    return graph, graph.finish(run, *[value for value in values if not value.uses])


@pytest.mark.parametrize("seed", range(40))
def test_the_peak_is_the_least_of_all_orders(seed):
    graph, _ = random_graph(seed, optimize_op_order)
    liveness, end = Liveness(graph.body), graph.body.terminator
    assert peak_bytes(graph.body) == min(max(liveness.profile([*o, end])) for o in orders(predecessors(graph.body)))


def runs(order):
    return len(list(itertools.groupby(order, lambda op: op.definition)))


@pytest.mark.parametrize("seed", range(20))
def test_flex_ops_make_the_fewest_partitions(seed):
    graph, order = random_graph(seed, partitioned_topological_sort, (BUILTIN, FLEX))
    assert runs(order) == min(map(runs, orders(predecessors(graph.body))))


def test_ordering_by_dialect_starts_with_the_first_op():
    graph = Graph()
    results = [graph.op(1, graph.x, kind=kind) for kind in (FLEX, BUILTIN, FLEX, BUILTIN)]
    assert graph.finish(order_by_dialect, *results) == [results[index].op for index in (0, 2, 1, 3)]


def test_a_reordered_model_computes_the_same():
    import tensorflow

    def function(x):
        wide = [tensorflow.tile(x * factor, [1, 100]) for factor in (2, 3, 4)]
        return sum(tensorflow.reduce_max(tensorflow.sin(value), 1) for value in wide)

    assert_converts(function, random_array(3, 4))
