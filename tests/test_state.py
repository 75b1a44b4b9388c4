"""Variables that a model writes, against TensorFlow over a series of calls."""

import inspect

import numpy as np
import pytest
import tensorflow as tf
from graphs import old_graph, save_module, save_session, v1
from oracle import assert_close, convert_path, random
from tflc.converter.errors import ModelError
from tflc.converter.ir import YIELD, Block, Builder, Op, ShapeAttr
from tflc.converter.ir import tf as tf_dialect
from tflc.converter.ir.effects import ordering_constraints
from tflc.converter.ir.types import FLOAT32
from tflc.converter.ops.state import ASSIGN_VARIABLE, FORMULAS

X = random(4, 3, seed=1)


def assert_same_history(folder, variables, functions, calls):
    """Save `functions` of one input, then make the `calls`, pairs of a key and an input, in both runtimes."""
    module = tf.Module()
    module.held = variables
    inputs = dict(calls)
    signatures = {
        key: tf.function(
            lambda x, f=f: {f"y{n}": y for n, y in enumerate(tf.nest.flatten(f(x)))}
        ).get_concrete_function(tf.TensorSpec.from_tensor(tf.constant(inputs[key])))
        for key, f in functions.items()
    }
    converted = convert_path(save_module(folder, module, signatures))
    expected = [[np.array(y) for y in tf.nest.flatten(functions[key](tf.constant(x)))] for key, x in calls]
    for interpreter in converted.interpreters():
        for step, ((key, x), wanted) in enumerate(zip(calls, expected, strict=True)):
            got = interpreter.get_signature_runner(key)(x=np.asarray(x))
            for n, want in enumerate(wanted):
                assert_close(got[f"y{n}"], want, f"call {step}, output {n}", rtol=1e-4)
    return converted


def assert_same_steps(folder, variables, function, *inputs):
    return assert_same_history(folder, variables, {"step": function}, [("step", x) for x in inputs or (X, -X, 2 * X)])


def test_signatures_share_a_variable_and_do_not_reset_it(tmp_path):
    total, scale = tf.Variable(X), tf.Variable(3.0)
    functions = {
        "add": lambda x: total.assign_add(x * scale) + 0,
        "peek": lambda x: total * x,
        "reset": lambda x: (total + 0, total.assign(x) + 0),
    }
    calls = [(key, X * n) for n, key in enumerate(["add", "peek", "add", "reset", "add", "peek"], 1)]
    ops = assert_same_history(tmp_path, [total, scale], functions, calls).ops
    assert (ops["VAR_HANDLE"], ops["ASSIGN_VARIABLE"]) == (4, 3)


def test_variables_in_branches_and_loops(tmp_path):
    total, count = tf.Variable(X), tf.Variable(0)

    def step(x):
        before = total + 0

        def body(i):
            tf.cond(x[i, 0] > 0, lambda: total.assign_add(x)[0, 0], lambda: total.assign(total * 0.5)[0, 0])
            count.assign_add(i)
            return [i + 1]

        tf.while_loop(lambda i: (i < 4) & (count < 15), body, [tf.constant(0)])
        return before, total + 0, count + 0

    assert assert_same_steps(tmp_path, [total, count], step, X, -X, X, X).ops["WHILE"] == 1


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.uint8, bool])
def test_dtypes(tmp_path, dtype):
    first, *inputs = [random(5, dtype=dtype, low=0, high=9, seed=seed) for seed in range(3)]
    last = tf.Variable(first)
    assert_same_steps(tmp_path, last, lambda x: (tf.identity(last), tf.identity(last.assign(x))), *inputs)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("count", [0, 2])
def test_a_variable_that_grows(tmp_path, dtype, count):
    rows = tf.Variable(X[:count].astype(dtype), shape=[None, 3])

    def step(x):
        return tf.cast(rows.assign(tf.concat([rows, tf.cast(x, dtype)], 0)), tf.float32) + 1

    assert_same_steps(tmp_path, rows, step)


def test_reads_merge_only_between_writes(tmp_path):
    a, b = tf.Variable(X), tf.Variable(-X)

    def step(x):
        first = a * x
        b.assign(first)
        second = a + x
        a.assign(second)
        return a - x, b * 2

    assert assert_same_steps(tmp_path, [a, b], step).ops["READ_VARIABLE"] == 3


def test_state_that_no_output_sees_is_dropped(tmp_path):
    seed, calls, weights = tf.Variable([1, 0], dtype=tf.uint32), tf.Variable(0), tf.Variable(X)

    def step(x):
        seed.assign(seed + tf.constant([0, 1], tf.uint32))
        tf.cond(x[0, 0] > 0, lambda: calls.assign_add(1), lambda: calls.assign_add(2))
        return x * weights

    assert assert_same_steps(tmp_path, [seed, calls, weights], step).ops == {"MUL": 1}


ROWS, CELLS = np.int32([2, 0, 2, 3]), np.int64([[0, 1], [3, 2], [0, 1]])
ACCESSES = {
    "ResourceGather": lambda v, x: tf.gather(v, ROWS),
    "ResourceGatherNd": lambda v, x: v.gather_nd(CELLS),
    "VariableShape": lambda v, x: tf.raw_ops.VariableShape(input=v.handle, out_type=tf.int64),
    "VarIsInitializedOp": lambda v, x: v.is_initialized(),
    "DisableCopyOnRead": lambda v, x: tf.raw_ops.DisableCopyOnRead(resource=v.handle),
    "AssignAddVariableOp": lambda v, x: v.assign_add(x),
    "AssignSubVariableOp": lambda v, x: v.assign_sub(x),
    "ResourceStridedSliceAssign": lambda v, x: v[1::2, -1].assign(x[0, :2]),
}
for how in ("Update", "Add", "Sub", "Min", "Max", "Mul", "Div"):
    scatter = getattr(tf.raw_ops, f"ResourceScatter{how}")
    ACCESSES[f"ResourceScatter{how}"] = lambda v, x, scatter=scatter: (
        scatter(resource=v.handle, indices=ROWS, updates=x),
        scatter(resource=v.handle, indices=[[1]], updates=x[0, 0]),
    )[0]
for how in ("Update", "Add", "Sub", "Min", "Max"):
    scatter = getattr(tf.raw_ops, f"ResourceScatterNd{how}")
    ACCESSES[f"ResourceScatterNd{how}"] = lambda v, x, f=scatter: f(ref=v.handle, indices=CELLS, updates=x[0])
OPTIMIZERS = [record.short_name for record in FORMULAS if record.short_name.startswith("ResourceApply")]


def test_every_formula_has_a_case():
    assert {record.short_name for record in FORMULAS} <= {*ACCESSES, *OPTIMIZERS}


@pytest.mark.parametrize("op", ACCESSES)
def test_accesses(tmp_path, op):
    written, only_read = tf.Variable(X + 1), tf.Variable(X - 1)
    writes = tf_dialect.records[op].effect.name != "READ"

    def step(x):
        written.assign(written * 0.9 + x)
        if not writes:
            return ACCESSES[op](written, x), ACCESSES[op](only_read, x), written + 0
        ACCESSES[op](written, x)
        return written + 0

    assert assert_same_steps(tmp_path, [written, only_read], step).ops["VAR_HANDLE"] == 2


SETTINGS = {
    "lr": 0.1, "alpha": 0.1, "rho": 0.9, "momentum": 0.8, "epsilon": 0.01, "beta1": 0.9, "beta2": 0.95, "l1": 0.7,
    "l2": 0.2, "beta1_power": 0.81, "beta2_power": 0.9, "l2_shrinkage": 0.05, "lr_power": -0.6,
}  # fmt: skip
SWITCHES = ("use_nesterov", "update_slots", "multiply_linear_by_lr")


@pytest.mark.parametrize("op", OPTIMIZERS)
def test_optimizers(tmp_path, op):
    apply = getattr(tf.raw_ops, op)
    names = [name for name in inspect.signature(apply).parameters if name not in ("use_locking", "name")]
    slots = [name for name in names if name not in (*SETTINGS, *SWITCHES, "grad", "delta")]
    # The mean square must stay above the square of the mean.
    states = {
        switch: {
            name: tf.Variable(random(4, 3, low=0.1, high=1, seed=n) + (name == "ms")) for n, name in enumerate(slots)
        }
        for switch in ([False, True] if set(names) & set(SWITCHES) else [False])
    }

    def step(x):
        for switch, state in states.items():
            known = {**SETTINGS, **dict.fromkeys(SWITCHES, switch), "grad": x, "delta": x}
            apply(**{name: state[name].handle if name in state else known[name] for name in names})
        return [variable + 0 for state in states.values() for variable in state.values()]

    assert_same_steps(tmp_path, [list(state.values()) for state in states.values()], step)


def test_training_on_the_device(tmp_path):
    import tf_keras

    model = tf_keras.Sequential([tf_keras.layers.Dense(2, "tanh", input_shape=[3]), tf_keras.layers.Dense(1)])
    model.set_weights([random(*weight.shape) for weight in model.weights])
    optimizer = tf_keras.optimizers.Adam(0.1)
    optimizer.build(model.weights)

    def train(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - 1))
        optimizer.apply_gradients(zip(tape.gradient(loss, model.weights), model.weights, strict=True))
        return loss

    calls = [(key, X) for key in ("infer", "train", "train", "infer")]
    assert_same_history(tmp_path, [model, optimizer], {"train": train, "infer": model}, calls)


def test_keras_keeps_recurrent_state_and_drops_seeds(tmp_path):
    import keras

    layers = [keras.layers.Dropout(0.3), keras.layers.LSTM(2, stateful=True, dropout=0.2)]
    model = keras.Sequential([keras.Input([4, 3], batch_size=1, name="x"), *layers])
    model.set_weights([random(*weight.shape) for weight in model.weights])
    model.export(str(tmp_path), verbose=False, input_signature=[tf.TensorSpec([1, 4, 3], name="x")])
    converted = convert_path(tmp_path)
    expected = [model(X[None]).numpy() for _ in range(3)]
    assert converted.ops["VAR_HANDLE"] == 4
    for interpreter in converted.interpreters():
        for want in expected:
            assert_close(interpreter.get_signature_runner("serving_default")(x=X[None])["output_0"], want)


def test_a_variable_that_only_the_initializer_writes_is_frozen(tmp_path):
    with old_graph(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [4, 3], "x")
        local = {"collections": [v1.GraphKeys.LOCAL_VARIABLES]}
        saved = v1.get_variable("saved", initializer=X)
        doubled = v1.get_variable("doubled", initializer=tf.constant(X) * 2, **local)
        total = v1.get_variable("total", initializer=X + 1, **local)
        outputs = {"y": x * saved + doubled, "total": v1.assign_add(total, x)}
        session.run(saved.initializer)
        save_session(tmp_path / "m", session, {"x": x}, outputs, main_op=v1.local_variables_initializer())
    converted = convert_path(tmp_path / "m")
    converted.check({"x": X}, {"y": X * X + 2 * X, "total": 2 * X + 1}, calls=1)
    assert converted.ops["VAR_HANDLE"] == 2


def test_a_write_of_another_shape_is_refused(tmp_path):
    with old_graph(), v1.Session() as session:
        x, v = v1.placeholder(tf.float32, [2], "x"), v1.get_variable("v", initializer=X)
        session.run(v.initializer)
        save_session(tmp_path / "m", session, {"x": x}, {"y": v1.assign(v, x, validate_shape=False) + 1})
    with pytest.raises(ModelError, match="declared"):
        convert_path(tmp_path / "m")


def test_ordering_constraints():
    block = Block()
    b = Builder(block)
    u, v = (b.var_handle(container="", shared_name=name, shape=ShapeAttr(())) for name in "uv")

    def read(handle, b=b):
        return b.read_variable(handle, dtype=FLOAT32).op

    def write(handle, b=b):
        b.create(ASSIGN_VARIABLE, handle, 1.0)
        return b.block.last

    first, second, other, store, third = read(u), read(u), write(v), write(u), read(u)
    region = Block()
    read(v, Builder(region)), write(u, Builder(region))
    region.finish(())
    holder = b.insert(Op(tf_dialect.IfRegion, [], regions=[region]))
    unknown, last = b.insert(Op(tf_dialect.opaque("Mystery"), [])), read(v)
    end = b.insert(Op(YIELD, []))
    assert ordering_constraints(block) == {
        first: [], second: [], other: [], store: [first, second], third: [store], holder: [other, store, third],
        unknown: [first, second, other, store, third, holder], last: [unknown], end: [last],
    }  # fmt: skip
