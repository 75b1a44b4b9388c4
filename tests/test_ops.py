"""Every op's cases, against eager TensorFlow."""

import collections
import importlib
import pkgutil

import op_cases
import pytest
import tensorflow as tf
from oracle import assert_converts, trace
from tflc.converter.ir import tf as tf_dialect

FAMILIES = [importlib.import_module(f"op_cases.{family.name}") for family in pkgutil.iter_modules(op_cases.__path__)]
CASES = [case for family in FAMILIES for case in family.CASES]


def parameters(wanted):
    counts = collections.Counter()
    for family in FAMILIES:
        for case in family.CASES:
            counts[case.op] += 1
            if wanted(case):
                yield pytest.param(case, id=f"{family.__name__.partition('.')[2]}-{case.op}-{counts[case.op]}")


@pytest.mark.parametrize("case", list(parameters(lambda case: True)))
def test_static_shapes(case):
    graph_def, _ = trace(case.function, case.inputs)
    nodes = [*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)]
    assert case.op in {node.op for node in nodes}
    assert_converts(case.function, *case.inputs, **case.tolerances)


@pytest.mark.parametrize("case", list(parameters(lambda case: case.unknown is not None)))
def test_unknown_sizes(case):
    assert_converts(case.function, *case.inputs, unknown=case.unknown, **case.tolerances)


@pytest.mark.parametrize("case", list(parameters(lambda case: case.folds)))
def test_constant_operands(case):
    # LiteRT's Python interface cannot call a signature without inputs.
    assert_converts(
        lambda x: (x + 1, case.function(*map(tf.constant, case.inputs))), op_cases.floats(1), **case.tolerances
    )


def test_every_op_has_cases():
    """A family lists in TESTED_ELSEWHERE the ops that need more than one function to test, such as state."""
    elsewhere = {op for family in FAMILIES for op in getattr(family, "TESTED_ELSEWHERE", ())}
    assert sorted(tf_dialect.records.keys() - {case.op for case in CASES} - elsewhere) == []
