"""What the tables of cases cannot show of the indexing ops: their cost, their refusals, and changing sizes."""

import numpy as np
import pytest
import tensorflow as tf
from op_cases import bools, floats, integers
from oracle import assert_converts, check_function, convert_function, convert_graph, random, trace
from tflc.converter.errors import ModelError
from tflc.converter.formats.tensorflow import InputTensor, Selection


@pytest.mark.parametrize("unknown", [(), [0]])
@pytest.mark.parametrize(
    ("equation", "x", "weights", "reshapes"),
    [
        ("abc,cd->abd", (2, 3, 4), (4, 5), 0),
        ("abc,cde->abde", (2, 3, 4), (4, 2, 5), 1),
        ("abcd,dce->abe", (2, 3, 4, 5), (5, 4, 6), 1),
    ],
)
def test_einsum_by_weights_is_a_dense_layer(equation, x, weights, reshapes, unknown):
    ops = assert_converts(lambda x: tf.einsum(equation, x, floats(*weights)), floats(*x), unknown=unknown).ops
    assert ops.pop("RESHAPE", 0) <= reshapes
    assert ops == {"FULLY_CONNECTED": 1}


@pytest.mark.parametrize(
    ("equation", "transposes"), [("abc,adc->abd", 0), ("acb,acd->adb", 0), ("aecd,abcd->acbe", 2), ("bac,bcd->abd", 1)]
)
def test_einsum_transposes_only_what_it_must(equation, transposes):
    operands = [floats(*[3] * len(term), seed=seed) for seed, term in enumerate(equation.split("->")[0].split(","))]
    ops = assert_converts(lambda x, y: tf.einsum(equation, x, y), *operands).ops
    assert ops.pop("TRANSPOSE", 0) == transposes
    assert ops == {"BATCH_MATMUL": 1}


def test_assigning_a_block_is_one_op():
    def assign(x, update):
        return tf.raw_ops.TensorStridedSliceUpdate(input=x, begin=[1, 2], end=[3, 5], strides=[1, 1], value=update)

    assert assert_converts(assign, floats(4, 6), floats(2, 3)).ops == {"DYNAMIC_UPDATE_SLICE": 1}


def test_a_large_triangle_is_not_stored():
    assert len(assert_converts(lambda x: tf.linalg.band_part(x, -1, 0), floats(600, 600)).content) < 10_000


def test_padding_keeps_the_sign_of_zero():
    converted = convert_function(
        lambda x: tf.raw_ops.PadV2(input=x, paddings=[[1, 0]], constant_values=np.float32(-0.0)), floats(1)
    )
    assert "PADV2" in converted.ops


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.math.cumprod(tf.sign(x), reverse=True),
        lambda x: tf.searchsorted(tf.sort(x), x),
        lambda x: tf.roll(x, 3, 0),
        lambda x: tf.tensor_scatter_nd_update(x, tf.where(x > 0), -tf.boolean_mask(x, x > 0)),
        lambda x: tf.unique_with_counts(tf.round(x)).count * 2,
    ],
)
def test_one_file_serves_every_length(function):
    converted = convert_function(function, floats(4), unknown="all")
    for length in (1, 2, 16, 17, 1000):
        check_function(converted, function, floats(length))


def test_a_size_that_depends_on_data_may_change_in_a_loop():
    def sift(x):
        def body(step, kept):
            return step + 1, tf.boolean_mask(kept, kept > tf.reduce_min(kept))

        invariants = [tf.TensorShape([]), tf.TensorShape([None])]
        kept = tf.while_loop(lambda step, _: step < 3, body, [0, x], shape_invariants=invariants)[1]
        return kept, tf.shape(kept)

    assert_converts(tf.function(sift), floats(9))


def test_top_k_of_old_graphs_has_k_as_an_attribute():
    def function(x):
        return tf.math.top_k(x, 2, name="top")

    graph_def, outputs = trace(function, [floats(3, 5)])
    [node] = [node for node in graph_def.node if node.op == "TopKV2"]
    node.op = "TopK"
    del node.input[1], node.attr["Tk"], node.attr["index_type"]
    node.attr["k"].i = 2
    check_function(
        convert_graph(graph_def, Selection(inputs=[InputTensor("x0", None)], outputs=outputs)), function, floats(3, 5)
    )


@pytest.mark.parametrize(
    ("function", "inputs", "reason"),
    [
        (lambda x, i: tf.gather_nd(x, i, bad_indices_policy="IGNORE"), [floats(3), integers(2, 1)], "cannot ignore"),
        (lambda x, flags: tf.raw_ops.Reverse(tensor=x, dims=flags), [floats(3), bools(1)], "must be constant"),
        (tf.linalg.inv, [floats(65, 65)], "at most 64 rows"),
    ],
)
def test_refusals(function, inputs, reason):
    with pytest.raises(ModelError, match=reason):
        convert_function(function, *inputs)


@pytest.mark.parametrize(
    ("op", "inputs", "fixed"),
    [
        ("MatrixDiag", {"diagonal": random(2, 3)}, {}),
        ("MatrixDiagPart", {"input": random(2, 3, 3)}, {}),
        ("MatrixSetDiag", {"input": random(2, 3, 3), "diagonal": random(2, 3)}, {}),
        ("MatrixBandPart", {"input": random(2, 3, 3)}, {"num_lower": np.int64(1), "num_upper": np.int64(0)}),
    ],
)
def test_matrix_ops_under_their_old_names(op, inputs, fixed):
    def function(*tensors):
        return getattr(tf.raw_ops, op)(**dict(zip(inputs, tensors, strict=True)), **fixed)

    graph_def, _ = trace(function, list(inputs.values()))
    [node] = [node for node in graph_def.node if node.op == op]
    node.op = f"Batch{op}"
    node.attr.pop("Tindex", None)
    check_function(convert_graph(graph_def), function, *inputs.values())
