"""Branches and loops, and the rules that simplify them."""

import numpy as np
import pytest
import tensorflow as tf
from flows import body_ops, carried_shapes, check_calls
from oracle import convert_function, random
from tflc.converter.ops import control

X = random(2, 3)
WEIGHTS = random(3, 4)
i32 = np.int32
both_versions = pytest.mark.parametrize("tf1", [False, True], ids=["tf2", "tf1"])


def counts(*numbers, x=X):
    return [(x, i32(number)) for number in numbers]


def repeat(count, step, *initial, **options):
    """`step(i, *values)` gives the next values."""

    def body(i, *values):
        return i + 1, *tf.nest.flatten(step(i, *values))

    return tf.while_loop(lambda i, *_: i < count, body, (0, *initial), **options)[1:]


def any_shape(*ranks):
    return {"shape_invariants": (tf.TensorShape([]), *[tf.TensorShape([None] * rank) for rank in ranks])}


@both_versions
def test_if(tf1):
    def function(x, n):
        return tf.cond(n > 0, lambda: (x + 1, x, 1.0), lambda: (tf.tanh(x), x * 2, 2.0))

    assert check_calls(function, *counts(1, 0), (random(5, 3), i32(1)), unknown=[0], tf1=tf1).ops["IF"] == 1


@pytest.mark.parametrize("is_same", [True, False])
def test_adjacent_branches_on_one_predicate(is_same):
    def function(x, n):
        first, second = n > 0, n > 1
        y = tf.cond(first, lambda: x + 1, lambda: x)
        return y, tf.cond(first if is_same else second, lambda: y, lambda: tf.sin(y))

    assert check_calls(function, *counts(2, 1, 0)).ops["IF"] == 2 - is_same


@both_versions
def test_branches_of_different_shapes(tf1):
    def function(x, n):
        return tf.cond(n > 0, lambda: x[:1], lambda: tf.concat([x, x], 0)) * 2

    check_calls(function, *counts(1, 0), tf1=tf1)


@pytest.mark.parametrize("branches", [1, 2, 3, 6])
def test_case_takes_the_last_branch_when_out_of_range(branches):
    def function(x, n):
        return tf.switch_case(n, [lambda k=k: tf.tile(x, [k + 1, 1]) + k for k in range(branches)])

    assert check_calls(function, *counts(*range(-2, branches + 2))).ops["IF"] == branches - 1


@pytest.mark.parametrize("index", [-1, 0, 1, 7])
def test_known_case_is_folded(index):
    def function(x):
        return tf.switch_case(tf.shape(x)[0] - 2 + index, [lambda: x + 1, lambda: x * 3, lambda: -x])

    assert "IF" not in check_calls(function, [X]).ops


def test_stateful_forms():
    def noisy(x):
        return x + tf.cast(tf.shape(tf.random.uniform([2]))[0], tf.float32)

    def function(x, n):
        [x] = repeat(n, lambda i, x: noisy(x), x)
        x = tf.cond(n > 1, lambda: noisy(x), lambda: x)
        return tf.switch_case(n, [lambda: noisy(x), lambda: -x])

    check_calls(function, *counts(0, 1, 2))


@both_versions
def test_while_with_any_number_of_iterations(tf1):
    check_calls(lambda x, n: repeat(n, lambda i, a, b: (b, a + b), x, x * 2), *counts(3, 0, 1, -1), tf1=tf1)


@both_versions
def test_shapes_that_change_between_iterations(tf1):
    def function(x, n):
        def step(i, grown, follower, size):
            return tf.concat([grown, x], 0), grown, size + tf.shape(follower)[0]

        return repeat(n, step, x, x, 0, **any_shape(2, 2, 0))

    check_calls(function, *counts(4, 0, 1), tf1=tf1)


def test_state_that_is_broadcast_on_the_first_iteration():
    def function(state, x, n):
        [state] = repeat(n, lambda i, state: state + x, state, **any_shape(2))
        return state, tf.shape(state)

    check_calls(function, (X[:1], X, i32(2)), (X[:1], X, i32(0)), (X, X, i32(1)), unknown=[0])


def test_branch_that_is_invalid_for_the_initial_shape():
    def function(x, n):
        def step(i, rows):
            return tf.concat([rows, tf.cond(i > 1, lambda: rows[tf.shape(rows)[0] - 3], lambda: rows[0])[None]], 0)

        return repeat(n, step, x[:1], **any_shape(2))

    check_calls(function, *counts(4, 0))


@both_versions
def test_nesting(tf1):
    def function(x, n):
        def outer(i, x):
            return tf.cond(tf.equal(i % 2, 0), lambda: repeat(i, lambda j, y: y * 0.5 + x, x)[0], lambda: x - 1)

        return repeat(n, outer, x)

    check_calls(function, *counts(5, 0, 1), tf1=tf1)


def test_inference_of_a_deep_nest_is_not_exponential(monkeypatch):
    def grow(x, n, depth):
        if not depth:
            return tf.concat([x, x[:1]], 0)
        return repeat(n, lambda i, _: grow(tf.ones([1, 3]) * tf.reduce_sum(_), n, depth - 1), x, **any_shape(2))[0]

    inferred, infer = [], control.infer
    monkeypatch.setattr(control, "infer", lambda op: (inferred.append(op), infer(op)))
    check_calls(lambda x, n: grow(x[:1], n, 14), *counts(1))
    assert len(inferred) < 2**14


def test_gradient_of_a_branch():
    def function(x, n):
        y = tf.cond(n > 0, lambda: tf.sin(x * x) * x, lambda: tf.exp(x + 1) * x)
        return y, tf.gradients(y, x)[0]

    check_calls(function, *counts(1, 0))


def test_optionals_and_fake_parameters():
    def function(x, n):
        def given():
            return tf.raw_ops.OptionalFromValue(components=[x * 2]), x

        def missing():
            return tf.raw_ops.OptionalNone(), tf.raw_ops.FakeParam(dtype=tf.float32, shape=[2, 3])

        optional, maybe = tf.cond(n > 0, given, missing)

        def opened():
            return tf.raw_ops.OptionalGetValue(optional=optional, output_types=[tf.float32], output_shapes=[[2, 3]])[0]

        return tf.cond(tf.raw_ops.OptionalHasValue(optional=optional), lambda: opened() + maybe, lambda: -x)

    check_calls(function, *counts(1, 0))


@pytest.mark.parametrize("is_used", [False, True])
def test_unused_branch_result(is_used):
    def function(x, n):
        return tf.cond(n > 0, lambda: (x + 1, tf.sin(x)), lambda: (x * 2, x))[: 1 + is_used]

    assert check_calls(function, *counts(1, 0)).ops["SIN"] == is_used


@pytest.mark.parametrize(("other", "branches"), [(1.0, 0), (2.0, 1)])
def test_result_that_all_branches_share(other, branches):
    def function(x, n):
        same, number = tf.cond(n > 0, lambda: (x, 1.0), lambda: (x, other))
        return same + number

    assert check_calls(function, *counts(1, 0)).ops["IF"] == branches


@pytest.mark.parametrize("is_used", [False, True])
def test_dead_cycle_through_a_nested_loop(is_used):
    def function(x, n):
        def inner(j, x, a, b):
            return x * 0.5 + (a if is_used else 1), tf.sin(b), a

        return repeat(n, lambda i, *values: repeat(i, inner, *values), x, x, x)[0]

    assert check_calls(function, *counts(3)).ops["SIN"] == is_used


def test_value_that_only_the_condition_reads_stays():
    def function(x):
        return tf.while_loop(lambda y, _: tf.reduce_max(y) < 50, lambda y, n: (y * 2, n + 1), (tf.abs(x), 0))[1]

    check_calls(function, [X], [X * 100])


@pytest.mark.parametrize(("iterations", "loops"), [(0, 0), (1, 0), (2, 1)])
def test_loop_that_runs_at_most_once(iterations, loops):
    assert check_calls(lambda x: repeat(iterations, lambda i, x: tf.sin(x), x), [X]).ops["WHILE"] == loops


@pytest.mark.parametrize(("start", "step", "counters"), [(0, 1, 1), (1, 1, 2), (0, 2, 2)])
def test_equal_counters_are_merged(start, step, counters):
    def function(x, n):
        return repeat(n, lambda i, j, x: (j + step, x + tf.cast(i * j, tf.float32)), start, x, maximum_iterations=3)

    assert carried_shapes(check_calls(function, *counts(2, 5, 0))) == [()] * counters + [(2, 3)]


@pytest.mark.parametrize("is_invariant", [True, False])
def test_invariant_ops_leave_the_loop(is_invariant):
    def function(x, n):
        return repeat(n, lambda i, y: y + tf.sin(tf.cos(x if is_invariant else y)), x)

    assert body_ops(check_calls(function, *counts(2, 0)))["SIN"] == (not is_invariant)


def test_op_that_may_fail_stays_in_a_loop_that_may_not_run():
    def function(x, n):
        return repeat(n, lambda i, y: y + tf.gather(x, n - 1) + tf.cast(6 // n, tf.float32), x)

    assert body_ops(check_calls(function, *counts(2, 0))).keys() >= {"GATHER", "FLOOR_DIV"}


def test_random_op_stays_in_the_loop():
    def function(x, n):
        return repeat(n, lambda i, y: y + tf.random.uniform([2, 3]), x)

    assert body_ops(convert_function(function, X, i32(2)))["RANDOM_UNIFORM"] == 1


@pytest.mark.parametrize(
    ("index", "count", "products"), [(lambda i: i, 6, 0), (lambda i: i // 2, 6, 1), (lambda i: i, 2, 1)]
)
def test_projection_leaves_a_loop_that_counts_through_the_sequence(index, count, products):
    def function(xs):
        def step(i, state):
            return tf.tanh(tf.gather(xs, index(i)) @ WEIGHTS + state + WEIGHTS[0])

        return repeat(count, step, tf.zeros([2, 4]))

    ops = body_ops(check_calls(function, [random(6, 2, 3)]))
    assert ops["FULLY_CONNECTED"] == products
    assert products or ops["ADD"] == 2  # of the state, and of the counter


@pytest.mark.parametrize(("axis", "joins"), [(1, 0), (0, 1)])
def test_projection_of_an_input_joined_to_the_state(axis, joins):
    def function(xs):
        def step(i, state):
            return tf.tanh(tf.concat([tf.gather(xs, i), state], axis) @ random(3 + 3 * axis, 3))[:2]

        return repeat(6, step, tf.zeros([2, 3]))

    assert body_ops(check_calls(function, [random(6, 2, 3)]))["CONCATENATION"] == joins


@pytest.mark.parametrize(
    ("pick", "steps", "stacks"),
    [
        (lambda stack: stack[-1], 5, 0),
        (lambda stack: stack[4], 5, 0),
        (lambda stack: tf.transpose(stack, [2, 0, 1])[:, -1], 5, 0),
        (lambda stack: stack[3], 5, 1),
        (lambda stack: stack[-1], 4, 1),
        (lambda stack: stack[:, -1], 5, 1),
        (lambda stack: stack[-1] + stack[0], 5, 1),
    ],
)
def test_stack_of_which_only_the_last_step_is_used(pick, steps, stacks):
    def function(x):
        array = tf.TensorArray(tf.float32, 5, element_shape=[2, 3])
        array, _ = repeat(steps, lambda i, array, x: (array.write(i, x * 2), tf.sin(x)), array, x)
        return pick(array.stack())

    assert check_calls(function, [X]).ops["DYNAMIC_UPDATE_SLICE"] == stacks


@pytest.mark.parametrize(("is_alike", "count", "carried"), [(True, None, 2), (False, 3, 2), (False, None, 3)])
def test_value_that_is_carried_twice(is_alike, count, carried):
    def function(x, n):
        return repeat(count or n, lambda i, a, b: [tf.sin(a)] * 2, x, x if is_alike else -x)

    assert len(carried_shapes(check_calls(function, *counts(2, 0)))) == carried


@pytest.mark.parametrize(
    ("length", "width", "unknown", "loops"), [(70, 3, [0], 2), (70, 512, [], 2), (70, 3, [], 1), (8, 8192, [], 1)]
)
def test_long_stack_is_filled_in_blocks(length, width, unknown, loops):
    def function(xs, n):
        def step(i, sums, signs, total):
            total = tf.sin(total + tf.gather(xs, i))
            return sums.write(i, total), signs.write(i, total[0] > 2), total

        sums = tf.TensorArray(tf.float32, tf.shape(xs)[0], element_shape=[width])
        signs = tf.TensorArray(tf.bool, tf.shape(xs)[0], element_shape=[])
        sums, signs, total = repeat(n, step, sums, signs, xs[0])
        return sums.stack(), signs.stack(), total

    lengths = [length, 1, 32, 33, 64] if unknown else [length]
    calls = [(random(rows, width), i32(steps)) for rows in lengths for steps in (rows, rows - 1, 0)]
    assert check_calls(function, *calls, unknown=unknown).ops["WHILE"] == loops


def test_a_branch_on_two_sizes_that_are_one():
    def choose(x):
        return -tf.cond(tf.not_equal(tf.shape(x)[0], tf.shape(x @ x)[0]), lambda: x[None], lambda: x)

    assert "IF" not in check_calls(choose, (random(2, 2),), (random(3, 3),), unknown="all").ops


def test_a_branch_on_two_sizes_that_may_differ():
    def choose(x):
        return tf.cond(tf.equal(tf.shape(x)[0], tf.shape(x)[1]), lambda: x + 1, lambda: -x)

    assert "IF" in check_calls(choose, (random(2, 2),), (random(2, 3),), unknown="all").ops


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("combine", "settling"),
    [
        (tf.logical_and, False),
        (tf.logical_or, True),
        (lambda *terms: tf.reduce_all(terms), False),
        (lambda *terms: tf.reduce_any(terms), True),
    ],
)
def test_one_constant_can_settle_a_condition(combine, settling, constant):
    def choose(x):
        return tf.cond(combine(constant, x > 0), lambda: x + 1, lambda: -x)

    assert ("IF" not in check_calls(choose, (np.float32(2),), (np.float32(-3),)).ops) == (constant == settling)
