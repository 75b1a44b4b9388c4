"""Small modules of tfl ops that exercise a writer, each with what running it must give."""

from typing import NamedTuple

import numpy as np
import tflc.converter.ops  # noqa: F401
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tflc.converter.ir import (
    UNKNOWN,
    Block,
    Builder,
    Constant,
    Effect,
    Function,
    Kernel,
    Module,
    Op,
    OpDef,
    Quantization,
    Signature,
    TensorType,
    Value,
    tensor_type,
    tfl,
)
from tflc.converter.ir.types import BOOL, FLOAT32, INT8, INT32, RESOURCE, STRING
from tflc.converter.ir.verifier import verify


def floats(*shape):
    return tensor_type(FLOAT32, [UNKNOWN if dim is None else dim for dim in shape])


def block_of(types, build):
    """A block whose results are what `build(builder, *arguments)` returns."""
    block = Block(types)
    results = build(Builder(block, location="node"), *block.arguments)
    block.finish([results] if isinstance(results, Value) else results)
    return block


def function_of(build, key="serving_default", **inputs):
    """A signature with the given input types, whose outputs are y0, y1, ..."""
    body = block_of(inputs.values(), build)
    return Function(key, body, Signature(key, tuple(inputs), tuple(f"y{n}" for n in range(len(body.results)))))


def module_with(*functions):
    module = Module()
    for function in functions:
        module.add(function)
    verify(module)
    return module


def module_of(build, **inputs):
    return module_with(function_of(build, **inputs))


def raw(b, definition, operands, result_types=(), regions=(), **attrs):
    """Insert an op as given, with no inference or folding."""
    return b.insert(Op(definition, operands, result_types, {**definition.attrs, **attrs}, b.location, regions)).results


def repeat(b, count, initial, step, types=None):
    """The values after `count` rounds of `step(builder, *values)`."""
    types = [TensorType(INT32, ()), *(types or [value.type for value in initial])]
    cond = block_of(types, lambda b, i, *_: b.less(i, count))
    body = block_of(types, lambda b, i, *values: [b.add(i, 1), *step(b, *values)])
    return raw(b, tfl.records["while"], [b.constant(0), *initial], types, [cond, body])[1:]


def choose(b, condition, then, otherwise, types=None):
    regions = [block_of([], then), block_of([], otherwise)]
    return raw(b, tfl.records["if"], [condition], types or [value.type for value in regions[0].results], regions)


def interpreter_for(model, xnnpack=True):
    resolver = OpResolverType.AUTO if xnnpack else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_content=model, experimental_op_resolver_type=resolver)


class Case(NamedTuple):
    module: Module
    calls: list  # of (signature key, inputs by name, the expected y0, y1, ...), made in order on one interpreter

    def check(self, model):
        for xnnpack in (False, True):
            interpreter = interpreter_for(model, xnnpack)
            for key, inputs, expected in self.calls:
                outputs = interpreter.get_signature_runner(key)(**inputs)
                assert len(outputs) == len(expected)
                for n, array in enumerate(expected):
                    np.testing.assert_array_equal(outputs[f"y{n}"], array, strict=True, err_msg=f"y{n}, {xnnpack=}")


def case(build, reference, *feeds, **inputs):
    calls = [("serving_default", dict(zip(inputs, feed, strict=True)), reference(*feed)) for feed in feeds]
    return Case(module_of(build, **inputs), calls)


X, Y = np.float32([1, 2, 3]), np.float32([10, 20, 30])
LONG = np.arange(5, dtype=np.float32)
WORDS = np.array([b"", b"tensor", b'"\\\n\0\xff!'], object)
YES, NO = np.array(True), np.array(False)
PAIRS = (X, Y), (Y, X)
CASES = {}


def register(make):
    CASES[make.__name__] = make
    return make


@register
def outputs_that_alias():
    def build(b, x, unused):
        doubled = b.add(x, x)
        constant = b.constant(Y)
        return [x, doubled, doubled, constant, constant, x, b.mul(doubled, constant)]

    return case(build, lambda x, _: [x, 2 * x, 2 * x, Y, Y, x, 2 * x * Y], *PAIRS, x=floats(3), unused=floats(3))


@register
def inputs_of_every_kind_as_outputs():
    types = {
        "resizable": floats(None),
        "unranked": TensorType(FLOAT32),
        "scalar": floats(),
        "empty": floats(2, 0),
        "words": tensor_type(STRING, [UNKNOWN]),
        "flag": TensorType(BOOL, ()),
    }
    feed = LONG, X.reshape(3, 1), np.array(2, np.float32), np.zeros((2, 0), np.float32), WORDS.astype(bytes), YES
    return case(lambda b, *values: values, lambda *arrays: [*arrays[:4], WORDS, YES], feed, **types)


@register
def constants_of_every_kind():
    arrays = [
        *(np.arange(-2, 4).astype(name).reshape(2, 3) for name in ("int8", "int16", "int32", "int64", "uint8")),
        *(np.arange(300).astype(name) for name in ("uint32", "float16", "float64", "complex64")),
        np.float32([0.1, -0.0, 1e-45, 3.4028235e38, 1e10, np.inf, -np.inf, np.nan]),
        np.complex64([1 + 2j, -3j]),
        np.array([True, False, True]),
        np.arange(300) % 3 == 0,
        np.arange(6, dtype=np.float32).reshape(2, 3).T,
        np.array(7, np.int32),
        WORDS,
        np.array(b"one", object),
    ]
    return case(lambda b, x: [b.constant(array) for array in arrays], lambda x: arrays, (X,), x=floats(3))


@register
def empty_constant_as_operand():
    def build(b, x):
        return raw(b, tfl.concatenation, [b.constant(X[:0]), x], [x.type], axis=0)

    return case(build, lambda x: [x], (X,), x=floats(3))


@register
def absent_bias():
    weights = np.float32([[1, 2, 3], [4, 5, 6]])
    build = lambda b, x: b.fully_connected(x, weights, keep_num_dims=False)  # noqa: E731
    return case(build, lambda x: [x @ weights.T], (X[None],), (np.stack([X, Y]),), x=floats(None, 3))


@register
def quantized_constants():
    stored = np.int8([[1, 2, 3], [-4, 5, 6]])
    schemes = Quantization(0.5, 3), Quantization(0.25, 3), Quantization([1, 0.5, 0.125], 0, axis=1, narrow_range=True)

    def build(b, x):
        constants = [Value.of(Constant.of(stored, INT8), "weights", scheme) for scheme in schemes]
        return [b.add(x, raw(b, tfl.dequantize, [constant], [floats(2, 3)])[0]) for constant in constants]

    reference = lambda x: [x + np.float32(stored - q.zero_points) * q.scales for q in schemes]  # noqa: E731
    return case(build, reference, (X,), x=floats(3))


def _loop_case(step, reference_step, *feeds, size=3, count=3):
    def reference(*values):
        for _ in range(count):
            values = reference_step(*values)
        return values

    def build(b, x, y):
        return repeat(b, count, [x, y], step, [floats(size), floats(size)])

    return case(build, reference, *(feeds or PAIRS), x=floats(size), y=floats(size))


@register
def loop_that_keeps_an_argument():
    return _loop_case(lambda b, x, y: [b.add(x, y), y], lambda x, y: [x + y, y])


@register
def loop_that_swaps():
    return _loop_case(lambda b, x, y: [y, x], lambda x, y: [y, x])


@register
def loop_that_swaps_unequal_sizes():
    return _loop_case(lambda b, x, y: [y, x], lambda x, y: [y, x], (X, LONG), (X, Y), size=None)


@register
def loop_that_shifts():
    return _loop_case(lambda b, x, y: [b.add(x, y), x], lambda x, y: [x + y, x])


@register
def loop_that_returns_an_argument_twice():
    return _loop_case(lambda b, x, y: [y, y], lambda x, y: [y, y])


@register
def loop_that_returns_a_result_twice():
    return _loop_case(lambda b, x, y: [b.add(x, y)] * 2, lambda x, y: [x + y] * 2)


@register
def loop_that_returns_a_constant():
    return _loop_case(lambda b, x, y: [b.add(x, y), b.constant(X)], lambda x, y: [x + y, X])


@register
def loop_that_never_runs():
    return _loop_case(lambda b, x, y: [b.add(x, x), b.constant(X)], None, count=0)


@register
def loop_that_grows():
    def step(b, x, y):
        return [b.concatenation(b.add(x, x), y, axis=0), y]

    return _loop_case(step, lambda x, y: [np.concatenate([x + x, y]), y], (X, Y), (LONG, X), size=None)


@register
def loop_that_grows_from_nothing():
    step = lambda b, x, y: [b.concatenation(x, y, axis=0), y]  # noqa: E731
    return _loop_case(step, lambda x, y: [np.concatenate([x, y]), y], (X[:0], Y[:1]), size=None)


@register
def loop_that_grows_from_an_empty_constant():
    def build(b, row):
        step = lambda b, rows: [b.concatenation(rows, row, axis=0)]  # noqa: E731
        return repeat(b, 4, [b.constant(np.zeros((0, 3), np.float32))], step, [floats(None, 3)])

    return case(build, lambda row: [row.repeat(4, 0)], (X[None],), row=floats(1, 3))


@register
def loop_that_grows_and_returns_a_result_twice():
    step = lambda b, x, y: [b.concatenation(x, y, axis=0)] * 2  # noqa: E731
    return _loop_case(step, lambda x, y: [np.concatenate([x, y])] * 2, (X, Y), (LONG, X), size=None)


@register
def loop_that_grows_and_returns_a_constant():
    step = lambda b, x, y: [b.concatenation(x, y, axis=0), b.constant(LONG)]  # noqa: E731
    return _loop_case(step, lambda x, y: [np.concatenate([x, y]), LONG], (X, Y), (LONG, X), size=None)


@register
def loop_that_returns_a_capture():
    def build(b, x, y):
        return repeat(b, 2, [x, x], lambda b, p, q: [b.add(p, q), y])

    return case(build, lambda x, y: [2 * x + y, y], *PAIRS, x=floats(3), y=floats(3))


@register
def strings_through_regions():
    def build(b, flag, x, y):
        pick = lambda b, p, q: [*choose(b, flag, lambda b: q, lambda b: b.constant(WORDS)), p]  # noqa: E731
        return repeat(b, 3, [x, y], pick)

    first, second = np.array([b"a", b"bb", b""], object), np.array([b"x" * 99, b"y", b"z"], object)
    feeds = [(flag, first.astype(bytes), second.astype(bytes)) for flag in (YES, NO, YES)]
    words = TensorType(STRING, (3,))
    reference = lambda flag, *_: [second, first] if flag else [WORDS, WORDS]  # noqa: E731
    return case(build, reference, *feeds, flag=TensorType(BOOL, ()), x=words, y=words)


@register
def nested_regions_with_captures():
    def build(b, x, count, flag):
        doubled = b.add(x, x)

        def outer(b, total):
            def inner(b, value):
                return choose(b, flag, lambda b: b.add(value, doubled), lambda b: b.add(value, Y))

            return repeat(b, count, [total], inner)

        return [*repeat(b, 2, [b.constant(Y)], outer), doubled]

    def reference(x, count, flag):
        return [Y + 2 * int(count) * (2 * x if flag else Y), 2 * x]

    feeds = [(X, np.array(count, np.int32), flag) for count, flag in [(3, YES), (0, YES), (2, NO)]]
    return case(build, reference, *feeds, x=floats(3), count=TensorType(INT32, ()), flag=TensorType(BOOL, ()))


def _branch_case(size, feeds):
    def build(b, flag, x, y):
        then = lambda b: [x, x, b.constant(X), b.add(y, y)]  # noqa: E731
        otherwise = lambda b: [y, *[b.mul(x, x)] * 2, x]  # noqa: E731
        return choose(b, flag, then, otherwise, [floats(size) for _ in range(4)])

    def reference(flag, x, y):
        return [x, x, X, y + y] if flag else [y, x * x, x * x, x]

    feeds = [(flag, *feed) for feed in feeds for flag in (YES, NO, YES)]
    return case(build, reference, *feeds, flag=TensorType(BOOL, ()), x=floats(size), y=floats(size))


@register
def branches_that_alias():
    return _branch_case(3, PAIRS)


@register
def branches_of_unequal_sizes():
    return _branch_case(None, [(LONG, X[:2]), (X, Y)])


@register
def branches_whose_sizes_part_after_the_first_call():
    def build(b, flag, x, y):
        return choose(b, flag, lambda b: b.neg(x), lambda b: b.neg(y), [floats(None)])

    many = np.arange(100_000, dtype=np.float32)
    feeds = (YES, X, Y), (NO, X, Y), (YES, many, X), (NO, X, many)
    reference = lambda flag, x, y: [-x if flag else -y]  # noqa: E731
    return case(build, reference, *feeds, flag=TensorType(BOOL, ()), x=floats(None), y=floats(None))


@register
def branches_that_capture_nothing():
    def build(b, flag):
        return choose(b, flag, lambda b: b.constant(X), lambda b: b.constant(Y))

    return case(build, lambda flag: [X if flag else Y], (YES,), (NO,), flag=TensorType(BOOL, ()))


def record(name, options=None, **kernel):
    """A record outside the dialect: the writers need nothing else to write an op."""
    kernel = Kernel(kernel.pop("builtin", name.upper()), frozenset(), options, **kernel)
    return OpDef("tfl", name, effect=Effect.UNKNOWN, kernel=kernel)


VAR_HANDLE = record("var_handle", "VarHandleOptions")
READ_VARIABLE, ASSIGN_VARIABLE = record("read_variable"), record("assign_variable")


def _handle(b):
    return raw(b, VAR_HANDLE, [], [TensorType(RESOURCE, ())], container="", shared_name="total")[0]


def _read(b, handle):
    return raw(b, READ_VARIABLE, [handle], [floats(3)])[0]


@register
def variable_shared_by_signatures():
    def accumulate(b, x):
        handle = _handle(b)

        def step(b):
            return raw(b, ASSIGN_VARIABLE, [handle, b.add(_read(b, handle), x)])

        repeat(b, 2, [], step)
        return _read(b, handle)

    initialize = block_of([], lambda b: raw(b, ASSIGN_VARIABLE, [_handle(b), b.constant(Y)]))
    module = module_with(
        Function("initialize", initialize, is_initializer=True),
        function_of(accumulate, "accumulate", x=floats(3)),
        function_of(lambda b, x: b.mul(_read(b, _handle(b)), x), "scale", x=floats(3)),
    )
    totals = [("accumulate", Y + 2 * X), ("scale", (Y + 2 * X) * X), ("accumulate", Y + 4 * X)]
    return Case(module, [(key, {"x": X}, [total]) for key, total in totals])
