"""A quick run of the random graphs. `python -m random_graphs N`, in this folder, makes a long one."""

import pytest
import tensorflow as tf
from random_graphs import MOTIFS, describe, fault_in, generate, shrink
from random_graphs.graph import Dropped, Graph


@pytest.mark.parametrize("seed", range(120))
def test_random_graph(seed):
    graph = generate(seed)
    fault = fault_in(graph)
    assert fault is None, describe(graph, *shrink(graph, fault))


@pytest.mark.parametrize("motif", [motif for motif, _ in MOTIFS])
def test_no_motif_is_always_dropped(motif):
    def fits(seed):
        try:
            motif(Graph(seed))
        except Dropped:
            return False
        return True

    assert any(map(fits, range(50)))


def test_a_wrong_answer_is_found_and_shrunk():
    graph = Graph(0)
    x = graph.apply(tf.sin, graph.input("float32", [(2, 3)]))
    miscompiled = graph.apply(lambda x: x if tf.executing_eagerly() else x + 1e-3, x)
    graph.outputs = [graph.apply(tf.negative, miscompiled), graph.apply(tf.cos, x)]
    fault = fault_in(graph)
    assert fault.startswith("wrong answer")
    assert shrink(graph, fault) == ([miscompiled], [x])
