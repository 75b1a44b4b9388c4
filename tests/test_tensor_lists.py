"""TensorLists and TensorArrays."""

import numpy as np
import pytest
import tensorflow as tf
from flows import body_ops, check_calls, tf1_control_flow
from oracle import convert_function, convert_graph, random, trace
from tensorflow import raw_ops as raw
from tensorflow.python.ops import list_ops as lists
from tflc.converter.errors import ModelError
from tflc.converter.formats.tensorflow import Selection

F32 = tf.float32
XS = random(4, 2, 3)
SIZES = [[XS], [random(6, 1, 3)], [random(3, 5, 3)]]
both_versions = pytest.mark.parametrize("tf1", [False, True], ids=["tf2", "tf1"])


def listed(xs):
    return lists.tensor_list_from_tensor(xs, None)


def stacked(held, **options):
    return lists.tensor_list_stack(held, F32, **options)


def reserved(count, shape=None):
    return lists.tensor_list_reserve(shape, count, F32)


def pushed(*items):
    held = lists.empty_tensor_list(None, F32)
    for item in items:
        held = lists.tensor_list_push_back(held, item)
    return held


def item(held, index):
    return lists.tensor_list_get_item(held, index, F32)


def concatenated(held):
    return tuple(raw.TensorListConcat(input_handle=held, element_dtype=F32))


def popped(held):
    held, last = lists.tensor_list_pop_back(held, F32)
    return last, lists.tensor_list_length(held), item(held, 0)


def ragged(xs):
    return pushed(xs[:, 0], xs[:1, 0], xs[:0, 0], xs[1:, 0])


def split(xs):
    return lists.tensor_list_split(xs, None, tf.cast([1, 0, tf.shape(xs)[0] - 1], tf.int64))


def fill(count, step, array, *state):
    """`step(i, array, *state)` gives the next array and state."""
    return tf.while_loop(lambda i, *_: i < count, lambda i, *rest: (i + 1, *step(i, *rest)), (0, array, *state))[1]


LIST_PROGRAMS = {
    "get": lambda xs: item(listed(xs), 1),
    "set": lambda xs: stacked(lists.tensor_list_set_item(listed(xs), 1, -xs[0])),
    "unset are zeros": lambda xs: stacked(lists.tensor_list_set_item(reserved(3), 1, xs[0])),
    "read unset": lambda xs: item(lists.tensor_list_set_item(reserved(3), 1, xs[0]), 2),
    "never written": lambda xs: stacked(reserved(2, tf.shape(xs)[1:])) + xs[0],
    "shaped by its reader": lambda xs: stacked(reserved(2), element_shape=[3]) + xs[0, 0],
    "set past the end": lambda xs: stacked(lists.tensor_list_set_item(listed(xs), 5, xs[0], True)),
    "push": lambda xs: stacked(pushed(xs[0], xs[2])),
    "pop": lambda xs: popped(listed(xs)),
    "gather": lambda xs: lists.tensor_list_gather(listed(xs), [2, 0, 2], F32),
    "scatter": lambda xs: stacked(raw.TensorListScatter(tensor=xs[:2], indices=[3, 1], element_shape=-1)),
    "scatter twice to one place": lambda xs: stacked(lists.tensor_list_scatter(xs[:3], [2, 0, 2])),
    "scatter with a count": lambda xs: stacked(
        raw.TensorListScatterV2(tensor=xs[:2], indices=[0, 1], element_shape=-1, num_elements=4)
    ),
    "scatter into": lambda xs: stacked(
        raw.TensorListScatterIntoExistingList(input_handle=listed(xs), tensor=-xs[:2], indices=[tf.shape(xs)[0], 1])
    ),
    "shrink": lambda xs: stacked(raw.TensorListResize(input_handle=listed(xs), size=2)),
    "extend": lambda xs: stacked(raw.TensorListResize(input_handle=listed(xs), size=5)),
    "concat": lambda xs: (*concatenated(listed(xs)), lists.tensor_list_concat(listed(xs), F32)),
    "even split": lambda xs: stacked(lists.tensor_list_split(xs[:2], None, [1, 1])),
    "uneven split": lambda xs: (item(split(xs), 0), item(split(xs), 2), *concatenated(split(xs))),
    "declared shape": lambda xs: (
        xs + 1,
        lists.tensor_list_element_shape(lists.tensor_list_from_tensor(xs, [-1, 3]), tf.int64),
        lists.tensor_list_element_shape(lists.tensor_list_from_tensor(xs, tf.shape(xs)[1:]), tf.int32),
    ),
    "add": lambda xs: stacked(tf.add_n([listed(xs), listed(xs * xs), reserved(tf.shape(xs)[0])])),
    "zeros like": lambda xs: stacked(lists.tensor_list_set_item(raw.ZerosLike(x=listed(xs)), 0, xs[1])),
    "ragged concat": lambda xs: concatenated(ragged(xs)),
    "ragged get": lambda xs: [item(ragged(xs), index) for index in (0, 1, 3)],
    "ragged pop": lambda xs: popped(ragged(xs)),
    "ragged add": lambda xs: concatenated(tf.add_n([ragged(xs), ragged(xs * xs)])),
    "ragged gather": lambda xs: lists.tensor_list_gather(ragged(xs), [1, 1], F32),
    "overwritten by a smaller one": lambda xs: stacked(lists.tensor_list_set_item(pushed(xs), 0, xs[:1, :1])),
}


@pytest.mark.parametrize("name", LIST_PROGRAMS)
def test_list_ops(name):
    check_calls(LIST_PROGRAMS[name], [XS])
    check_calls(LIST_PROGRAMS[name], *SIZES, unknown=[0, 1])


@both_versions
@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64, np.uint8, bool])
def test_map(tf1, dtype):
    calls = [[random(*xs.shape, dtype=dtype, low=0)] for [xs] in SIZES]
    check_calls(lambda xs: tf.map_fn(lambda x: tf.concat([x, x], 1), xs), *calls, unknown=[0, 1], tf1=tf1)


def test_map_over_strings():
    words = np.array([b"a", b"bc", b"a"], object)
    check_calls(lambda xs: tf.map_fn(lambda x: tf.equal(x, "a"), xs, fn_output_signature=tf.bool), [words])


@both_versions
def test_nested_maps_keep_static_shapes(tf1):
    def function(xs):
        return tf.map_fn(lambda rows: tf.map_fn(lambda row: tf.map_fn(tf.sin, row), rows), xs)

    assert check_calls(function, [XS], tf1=tf1).ops.keys().isdisjoint(["SHAPE", "SLICE"])
    check_calls(function, *SIZES, unknown=[0, 1], tf1=tf1)


@both_versions
@pytest.mark.parametrize("reverse", [False, True])
def test_scan(tf1, reverse):
    def function(xs):
        return tf.scan(lambda a, x: tf.tanh(a + x), xs, reverse=reverse), tf.foldl(lambda a, x: a * x, xs)

    check_calls(function, *SIZES, unknown=[0, 1], tf1=tf1)


@both_versions
def test_fixed_list_is_allocated_once(tf1):
    converted = check_calls(lambda xs: tf.map_fn(tf.sin, xs), *SIZES, unknown=[0, 1], tf1=tf1)
    assert body_ops(converted).keys().isdisjoint(["FILL", "SHAPE", "SLICE", "STRIDED_SLICE"])


@both_versions
def test_map_whose_results_have_a_size_that_depends_on_the_data(tf1):
    def function(xs, limit):
        return tf.map_fn(lambda x: x[:limit], xs)

    check_calls(function, *[(XS, np.int32(limit)) for limit in (2, 1)], tf1=tf1)


@both_versions
def test_growing_array(tf1):
    def function(x, n):
        array = tf.TensorArray(F32, 0, dynamic_size=True, element_shape=[2, 3])
        array = fill(n, lambda i, array, x: (array.write(i, x), tf.sin(x)), array, x)
        return array.stack(), array.size()

    check_calls(function, *[(XS[0], np.int32(n)) for n in (3, 0, 1, 7)], tf1=tf1)


@both_versions
def test_array_that_only_some_iterations_write(tf1):
    def function(xs):
        def step(i, array):
            return [tf.cond(xs[i, 0, 0] > 0, lambda: array.write(array.size(), xs[i]), lambda: array)]

        return fill(4, step, tf.TensorArray(F32, 0, dynamic_size=True, element_shape=[2, 3])).stack()

    check_calls(function, [XS], [-XS], [abs(XS)], [-abs(XS)], tf1=tf1)


@both_versions
def test_concat_of_elements_that_differ_in_length(tf1):
    def function(xs):
        def step(i, array):
            return [array.write(i, tf.boolean_mask(xs[i], xs[i, :, 0] > 0))]

        array = tf.TensorArray(F32, 0, dynamic_size=True, infer_shape=False, element_shape=[None, 3])
        return fill(tf.shape(xs)[0], step, array).concat()

    check_calls(function, *SIZES, [-abs(XS)], unknown=[0, 1], tf1=tf1)


@both_versions
def test_decoder_that_reads_what_it_wrote(tf1):
    def function(xs):
        def step(i, array):
            return [array.write(i + 1, tf.tanh(array.read(i) @ random(3, 3)))]

        return fill(4, step, tf.TensorArray(F32, 5, clear_after_read=False).write(0, xs[0])).stack()

    check_calls(function, *SIZES, unknown=[0, 1], tf1=tf1)


def test_elements_that_grow_from_what_is_read():
    def function(xs):
        def step(i, array):
            return [array.write(i + 1, tf.concat([array.read(i), xs[i]], 0))]

        array = fill(3, step, tf.TensorArray(F32, 4, infer_shape=False).write(0, xs[0]))
        return array.concat(), array.read(2), tf.shape(array.read(1))

    check_calls(function, [XS])


@both_versions
def test_loop_that_maps_over_what_it_carries(tf1):
    def function(xs):
        return fill(3, lambda i, xs: [tf.scan(lambda a, x: tf.sin(a + x), tf.map_fn(tf.cos, xs))], xs)

    check_calls(function, *SIZES, unknown=[0, 1], tf1=tf1)


def test_lists_from_two_branches():
    def function(xs):
        return stacked(tf.cond(xs[0, 0, 0] > 0, lambda: listed(xs), lambda: pushed(xs[0, :1])))

    check_calls(function, [XS], [-XS])


def test_gradient_of_a_loop():
    def function(xs):
        ys = tf.scan(lambda a, x: tf.sin(a * x), xs, tf.ones_like(xs[0]))
        return tf.gradients(ys * ys, xs)

    check_calls(function, [XS])


def test_accumulators_for_a_gradient_vanish():
    def function(xs):
        ys = tf.scan(lambda a, x: tf.sin(a * x), xs, tf.ones_like(xs[0]))
        if tf.executing_eagerly() or not tf.inside_function():
            tf.gradients(ys, xs)
        return ys

    ops = check_calls(function, [XS]).ops
    assert (ops["WHILE"], ops["DYNAMIC_UPDATE_SLICE"], ops["CONCATENATION"]) == (1, 1, 0)


def array_program(xs):
    def call(verb, **operands):
        return getattr(raw, f"TensorArray{verb}V3")(**operands)

    def new(size):
        return call("", size=size, dtype=F32, clear_after_read=False)

    handle, flow = new(4)
    flow = call("Scatter", handle=handle, indices=[3, 1], value=xs[:2], flow_in=flow)
    flow = fill(2, lambda i, flow: [call("Write", handle=handle, index=2 * i, value=-xs[i], flow_in=flow)], flow)
    parts, parts_flow = new(2)
    parts_flow = call("Split", handle=parts, value=xs, lengths=[1, 3], flow_in=parts_flow)
    results = [
        call("Read", handle=handle, index=3, flow_in=flow, dtype=F32),
        call("Gather", handle=handle, indices=[2, 1], flow_in=flow, dtype=F32),
        call("Size", handle=handle, flow_in=flow),
        *call("Concat", handle=parts, flow_in=parts_flow, dtype=F32),
    ]
    with tf.control_dependencies(results), tf.control_dependencies([call("Close", handle=handle)]):
        return [tf.identity(result) for result in results]


def to_version_2(graph):
    """TensorFlow no longer builds these ops. Their handle is a string, and their flow starts as a constant."""
    flows = {f"{node.name}:1" for node in graph.node if node.op == "TensorArrayV3"}
    for node in graph.node:
        node.op = node.op.replace("V3", "V2")
        node.input[:] = ["flow" if name in flows else name for name in node.input]
        node.attr.pop("identical_element_shapes", None)
        if "T" in node.attr and node.attr["T"].type == tf.resource:
            node.attr["T"].type = tf.string.as_datatype_enum
    flow = graph.node.add(name="flow", op="Const")
    flow.attr["dtype"].type = F32.as_datatype_enum
    flow.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(0.0))


@pytest.mark.parametrize("version", [2, 3])
def test_array_ops(version):
    with tf1_control_flow():
        graph, outputs = trace(array_program, [XS])
    if version == 2:
        to_version_2(graph)
    converted = convert_graph(graph, Selection(outputs=outputs))
    expected = [XS[0], np.stack([-XS[1], XS[1]]), np.int32(4), XS, np.int64([1, 3])]
    converted.check({"x0": XS}, {f"y{index}": value for index, value in enumerate(expected)})


def test_array_write_that_only_a_control_dependency_orders():
    def function(xs):
        array = tf.TensorArray(F32, 2, element_shape=[2, 3])
        with tf.control_dependencies([array.write(1, xs[0]).flow]):
            return array.read(1)

    with tf1_control_flow():
        convert_function(function, XS).check({"x0": XS}, {"y0": XS[0]})


def test_array_write_that_a_branch_does_not_return_is_refused():
    def function(xs):
        array = tf.TensorArray(F32, 2, element_shape=[2, 3])

        def write():
            with tf.control_dependencies([array.write(1, xs[0]).flow]):
                return tf.identity(xs)

        with tf.control_dependencies([tf.cond(xs[0, 0, 0] > 0, write, lambda: -xs)]):
            return array.read(1)

    with tf1_control_flow(), pytest.raises(ModelError, match="does not return it"):
        convert_function(function, XS)


@pytest.mark.parametrize("function", [listed, lambda xs: item(pushed(xs, xs[0]), tf.cast(xs[0, 0, 0], tf.int32))])
def test_list_with_no_dense_form_is_refused(function):
    with pytest.raises(ModelError, match="hold tensors of one known rank"):
        convert_function(function, XS)


def test_op_that_hides_the_elements_shape_takes_the_blame():
    def function(xs):
        return tf.map_fn(lambda x: tf.numpy_function(np.sin, [x], F32), xs)

    with pytest.raises(ModelError, match="PyFunc") as refusal:
        convert_function(function, XS)
    assert "TensorList" not in str(refusal.value)
