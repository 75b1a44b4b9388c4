"""The graph, the builder, lazy constants and the rewrite driver, without TensorFlow."""

import numpy as np
import pytest
import tflc.converter.ops  # noqa: F401
from tflc.converter.errors import InternalError, ShapeError
from tflc.converter.ir import (
    ANY,
    UNKNOWN,
    Block,
    Builder,
    Constant,
    Effect,
    Function,
    Module,
    Op,
    Signature,
    Value,
    const,
    rewrite,
    rule,
    scalar,
    tensor_type,
    tf,
    tfl,
    var,
)
from tflc.converter.ir.types import FLOAT32, INT32, INT64
from tflc.converter.ir.verifier import verify


def module_of(build, *shapes):
    body = Block(tensor_type(FLOAT32, shape) for shape in shapes)
    body.finish([build(Builder(body, location="node"), *body.arguments)])
    module = Module()
    module.add(Function("main", body, Signature("main", tuple(map(str, range(len(shapes)))), ("y",))))
    return module


def names(module):
    verify(module)
    return [op.definition.short_name for op in module.walk()[:-1]]


def argument(*shape):
    body = Block([tensor_type(FLOAT32, shape)])
    return Builder(body), body.arguments[0]


def test_literals_take_the_dtype_that_the_op_needs():
    b, x = argument(2, 3)
    assert [operand.dtype for operand in b.add(x, 1).op.operands] == [FLOAT32, FLOAT32]
    assert b.reshape(x, b.constant([6], INT64)).op.operands[1].dtype is INT32


def test_the_builder_folds_and_leaves_nothing_behind():
    b, x = argument(2, 3)
    assert b.mul(b.constant([1.0, 2.0]), 3).array().tolist() == [3, 6]
    assert b.transpose(x, [0, 1]) is x
    with pytest.raises(ShapeError):
        b.add(x, np.zeros(4))
    assert b.block.ops() == []
    assert not x.uses


def test_an_unknown_size_is_followed_through_shape_arithmetic():
    b, x = argument(UNKNOWN, UNKNOWN, 6)
    batch, length, _ = x.shape
    sizes = b.create(tfl.unpack, b.shape(x, dtype=INT32), axis=0, num=3)
    flat = b.reshape(x, b.pack(b.mul(sizes[0], sizes[1]), -1, 2, axis=0))
    assert flat.shape == (batch * length, 3, 2)


def test_large_constants_are_computed_only_when_loaded():
    loads = []

    def load():
        loads.append(1)
        return np.arange(10_000, dtype=np.float32).reshape(100, 100)

    b, _ = argument()
    scaled = b.mul(b.transpose(Value.of(Constant(FLOAT32, (100, 100), load)), [1, 0]), 2)
    assert not loads
    assert scaled.array()[0, 1] == 200


def test_a_long_chain_of_folds_neither_recurses_nor_repeats_work():
    b, _ = argument()
    value = b.constant(np.ones(5000, np.float32))
    for _ in range(2000):
        value = b.maximum(value, value)
    assert value.array().sum() == 5000


def test_a_fold_that_would_bloat_the_file_is_left_to_run_time():
    b, _ = argument()
    assert b.tile(np.ones((1, 256), np.float32), [4, 1]).constant is not None
    assert b.tile(np.ones((1, 256), np.float32), [1024, 1]).op.definition is tfl.tile


@rule(tfl.neg(tfl.neg(var("x"))))
def cancel_negations(b, x):
    return x


def negations(count):
    def build(b, x):
        for _ in range(count):
            x = b.neg(x)
        return x

    return build


def test_rewriting_reaches_a_fixed_point_on_a_long_chain():
    module = module_of(negations(5001), (3,))
    rewrite(module, [cancel_negations])
    assert names(module) == ["neg"]


@rule(tfl.mul(var("x"), scalar(2)))
def double_by_adding(b, x):
    return b.add(x, x)


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda b, x: b.mul(x, 2), "add"),
        (lambda b, x: b.mul(2, x), "add"),
        (lambda b, x: b.mul(x, 2.001), "mul"),
        (lambda b, x: b.mul(x, 2, fused_activation_function="RELU"), "mul"),
        (lambda b, x: b.mul(x, np.full((1, 1), 2)), "mul"),
    ],
    ids=["as written", "commuted", "another number", "fused activation", "broadcast"],
)
def test_what_a_pattern_matches(build, expected):
    module = module_of(build, (3,))
    rewrite(module, [double_by_adding])
    assert names(module) == [expected]


def test_a_name_that_occurs_twice_is_one_value():
    @rule(tfl.mul(var("x"), var("x"), fused_activation_function=ANY))
    def square(b, x):
        return b.square(x)

    module = module_of(lambda b, x, y: b.mul(b.mul(x, x), y), (3,), (3,))
    rewrite(module, [square])
    assert names(module) == ["square", "mul"]


def test_a_rule_waiting_for_a_sole_use_fires_when_the_other_user_dies():
    @rule(tfl.abs(tfl.exp(var("x")).used_once()))
    def drop_abs(b, x):
        return b.exp(x)

    @rule(tfl.minimum(var("x"), var("y")))
    def take_first(b, x, y):
        return x if x.op.definition is tfl.abs else None

    module = module_of(lambda b, x: b.minimum(b.abs(power := b.exp(x)), power), (3,))
    rewrite(module, [drop_abs, take_first])
    assert names(module) == ["exp"]


def test_a_rule_that_declines_leaves_no_trace_and_one_that_fires_keeps_the_location():
    @rule(tfl.mul(var("x"), const("factor")))
    def decline(b, x, factor):
        b.exp(x)

    module = module_of(lambda b, x: b.mul(x, 2), (3,))
    rewrite(module, [decline, double_by_adding])
    assert [(op.name, op.location) for op in module.walk()[:-1]] == [("tfl.add", "node")]


def test_a_rule_that_never_settles_is_named():
    @rule(tfl.neg(var("x")))
    def negate_again(b, x):
        return b.neg(x)

    with pytest.raises(InternalError, match="negate_again"):
        rewrite(module_of(negations(1), (3,)), [negate_again])


def test_a_replacement_of_another_type_is_named():
    @rule(tfl.reshape(var("x"), ANY))
    def forget_the_shape(b, x):
        return x

    with pytest.raises(InternalError, match="forget_the_shape"):
        rewrite(module_of(lambda b, x: b.reshape(x, [6]), (2, 3)), [forget_the_shape])


@pytest.mark.parametrize(("effect", "survives"), [(Effect.NONE, False), (Effect.READ, False), (Effect.UNKNOWN, True)])
def test_only_unobservable_ops_die(effect, survives):
    def build(b, x):
        b.insert(Op(tf.opaque("Mystery", effect), [x], [x.type]))
        return x

    module = module_of(build, (3,))
    rewrite(module)
    assert names(module) == ["Mystery"] * survives


def test_the_verifier_finds_a_use_before_its_definition():
    module = module_of(negations(2), (3,))
    first, second, _ = module.walk()
    first.block.insert(second, first)
    with pytest.raises(InternalError, match="before it is defined"):
        verify(module)


def test_reshaping_weights_back_gives_the_same_constant():
    b = Builder(Block())
    table = b.constant(np.arange(10000, dtype=np.float32).reshape(100, 100))
    stacked = b.expand_dims(table, 0)
    assert stacked.array().shape == (1, 100, 100)
    assert b.reshape(stacked, [100, 100]).constant is table.constant
    assert b.transpose(table, [1, 0]).constant is not table.constant
