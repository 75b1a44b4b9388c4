"""JAX functions that between them use every StableHLO op, with their inputs.

A case with `symbolic` shapes is run both with those and with static ones.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special
from oracle import random

CASES = {}
BATCH = ("b, ...",)


class Case(NamedTuple):
    function: object
    inputs: tuple
    symbolic: tuple
    tolerance: float


def case(name, function, *inputs, symbolic=(), tolerance=2e-5):
    assert name not in CASES
    CASES[name] = Case(function, tuple(map(np.asarray, inputs)), symbolic, tolerance)


def each(*functions):
    return lambda *inputs: [function(*inputs) for function in functions]


def ints(*values, dtype=np.int32):
    return np.array(values, dtype)


X, Y = random(3, 5), random(3, 5, seed=1)
CUBE = random(3, 4, 5)
IMAGE = random(2, 7, 8, 4)
POSITIVE, FRACTION = random(3, 5, low=0.2, high=3), random(3, 5, low=-0.9, high=0.9)
SIGNED, DIVISORS = ints(7, -7, 7, -7, 0, 5, -5, 100), ints(2, 2, -2, -2, 3, 0, 0, 7)
WORDS = random(8, dtype=np.int32, low=-(2**31), high=2**31 - 1)
FLAGS, OTHER_FLAGS = random(3, 5, dtype=bool), random(3, 5, dtype=bool, seed=1)
AWKWARD = np.array([[1, np.nan, -0.0, 0.0, -np.inf, 1, np.inf, -3]], np.float32)

# Elementwise
case("binary", each(lax.add, lax.sub, lax.mul, lax.div, lax.max, lax.min, lax.rem, lax.atan2), X, Y, symbolic=BATCH * 2)
case("unary", each(lax.neg, lax.abs, lax.sign, lax.exp, lax.expm1, lax.tanh, lax.sin, lax.cos, lax.logistic), X)
case("positive", each(lax.sqrt, lax.rsqrt, lax.log, lax.log1p, lambda x: x**1.5, lambda x: x**-3, lax.square), POSITIVE)
case(
    "fraction",
    each(lax.tan, lax.asin, lax.acos, lax.atan, lax.atanh, lax.asinh, lax.sinh, lax.cosh, lax.cbrt),
    FRACTION,
)
case("special", each(lax.erf, lax.erfc, lax.erf_inv, lambda x: lax.acosh(x + 2)), FRACTION, symbolic=BATCH)
case("gamma", each(lax.lgamma, lax.digamma, lax.bessel_i0e), POSITIVE, tolerance=1e-4)
case("normal", each(special.ndtr, special.logit, special.entr), np.abs(FRACTION))
case("rounding", each(lax.floor, lax.ceil, lax.round, jnp.round), np.arange(-3, 3, 0.25, np.float32))
case("classes", each(jnp.isfinite, jnp.isnan, jnp.isinf, jnp.signbit, jnp.nan_to_num), AWKWARD)
case("comparisons", each(lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge), X.round(), Y.round())
case("booleans", each(jnp.add, jnp.multiply, jnp.maximum, jnp.minimum, jnp.logical_xor, jnp.less), FLAGS, OTHER_FLAGS)
case("select", lambda c, x, y: (jnp.where(c, x, y), jnp.where(~c, 1.0, x), lax.select(c[0, 0], x, y)), FLAGS, X, Y)
case("select_n", lambda i, x: lax.select_n(i, x, -x, x * 2), random(3, 5, dtype=np.int32, low=0), X)
case("clamp", lambda x, y: (lax.clamp(-0.5, x, 0.7), lax.clamp(y, x, y + 0.5)), X, Y)
case("integer division", each(lax.div, lax.rem, jnp.floor_divide, jnp.mod), SIGNED, DIVISORS)
case("integer power", lax.pow, np.float32([2, -2, 0.5]), ints(3, 3, -2))
case("casts", each(*[lambda x, to=to: (x * 90).astype(to) for to in ("int32", "int8", "uint8", "int16", "bool")]), X)
case("integer casts", each(*[lambda x, to=to: x.astype(to) for to in ("uint8", "int16", "uint32", "float32")]), WORDS)
case("bfloat16", lambda x: (x.astype(jnp.bfloat16) @ Y.T.astype(jnp.bfloat16)).astype("float32"), X, tolerance=0.05)
case(
    "reduce_precision",
    each(*[lambda x, bits=bits: lax.reduce_precision(x, *bits) for bits in ((8, 7), (5, 10), (4, 3), (8, 23))]),
    np.float32([1.00390625, 1.01171875, -3.14159, 7e4, -1e-6, 0, 250]),
    tolerance=0,
)
case("complex", lambda x, y: (jnp.abs(z := lax.complex(x, y) ** 2), z.real, jnp.conj(z).imag), X, Y)
case(
    "complex constants",
    lambda x: lax.scan(lambda c, row: ((c := c * (0.5 + 0.2j) + row), (c @ (Y.T + 1j)).real), jnp.zeros(5, complex), x),
    X,
    symbolic=BATCH,
)
case("signs of bfloat16", lambda x: jnp.signbit(x.astype(jnp.bfloat16)), X)
case("fft", lambda x: (jnp.fft.rfft(x), jnp.fft.irfft(jnp.fft.rfft(x)), jnp.fft.ifft2(jnp.fft.fft2(x))), random(4, 8))

# Bits
for _dtype in (np.int32, np.uint32, np.uint8):
    case(
        f"bits of {_dtype.__name__}",
        each(
            lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lax.shift_left, lax.shift_right_logical,
            lax.shift_right_arithmetic, lax.add, lax.mul, lambda x, _: ~x, lambda x, _: lax.clz(x),
            lambda x, _: lax.population_count(x), lambda x, _: (x << 3) | (x >> 5), lambda x, _: (x << 3) | (x >> 29),
        ),
        WORDS.astype(_dtype), ints(0, 1, 7, 8, 31, 32, 100, -1).astype(_dtype),
    )  # fmt: skip
case("bitcast", each(*[lambda x, to=to: lax.bitcast_convert_type(x, to) for to in ("int32", "uint8")]), X)
case("random bits", lambda seed: jax.random.bits(jax.random.key(seed), (2, 3)), np.int32(7))
case("random normal", lambda seed: jax.random.normal(jax.random.split(jax.random.key(seed))[1], (5,)), np.int32(3))
case(
    "dropout",
    lambda x, i: jnp.where(jax.random.bernoulli(jax.random.key(i), 0.5, x.shape), x, 0),
    X,
    np.int32(5),
    symbolic=BATCH,
)
case("constant noise", lambda x: x + jax.random.uniform(jax.random.key(1), (5,)), X, symbolic=BATCH)

# Shapes
case("reshape", lambda x: (x.reshape(-1, 10), x.reshape(x.shape[0], -1), x.T, x[:, None]), CUBE, symbolic=BATCH)
case(
    "broadcast",
    lambda x: (
        jnp.broadcast_to(x, (2, *x.shape)), jnp.ones_like(x), jnp.tile(x, (2, 2)), jnp.repeat(x, 2, 1),
        x[:, None] * x[:, :, None], jnp.broadcast_to(x[:, :1], x.shape) + 1,
    ),
    X, symbolic=BATCH,
)  # fmt: skip
case("broadcast of two", lambda x: jnp.broadcast_to(x[0], (3, 5)) * jnp.broadcast_to(x[:, :1], (3, 5)), X)
case("iota", lambda x: (x + jnp.arange(x.shape[0])[:, None], jnp.tril(x), jnp.eye(x.shape[0])), X, symbolic=BATCH)
case("size", lambda x: (x * x.shape[0], x.mean(0), x.var()), X, symbolic=BATCH)
case(
    "join", lambda x, y: (jnp.concatenate([x, y]), jnp.stack([x, y], 1), jnp.split(x, [2], 1)), X, Y, symbolic=BATCH * 2
)
case("slice", lambda x: (x[:, 1:3], x[:, ::2, 1::3], x[1:], x[-1], x[::-1, :, ::-1], x[..., 0]), CUBE, symbolic=BATCH)
case("roll", lambda x: (jnp.roll(x, 2, 1), jnp.flip(x)), X, symbolic=BATCH)
for _start in (1, -9, 9):
    case(
        f"dynamic slice at {_start}",
        lambda x, i: (
            lax.dynamic_slice_in_dim(x, i, 2, 1),
            lax.dynamic_index_in_dim(x, i),
            x[:, i],
            lax.dynamic_update_slice(x, x[:, :2, :2] * 2, (0, i, i)),
        ),
        CUBE,
        np.int32(_start),
        symbolic=BATCH,
    )
case(
    "pad",
    lambda x: (
        jnp.pad(x, 1), jnp.pad(x, ((0, 0), (2, 1)), "reflect"), lax.pad(x, 2.0, [(1, -1, 0), (-2, 1, 2)]),
        lax.pad(x, x[0, 0], [(0, 0, 1), (0, 0, 0)]), jnp.pad(x, ((0, x.shape[0]), (0, 0))),
    ),
    X, symbolic=BATCH,
)  # fmt: skip
case("barrier", lambda x: jax.checkpoint(lambda x: lax.optimization_barrier(x) * 2)(x), X)
case("composite", lax.composite(lambda x: x * 3 + 1, "my.affine"), X)

# Gathers and scatters, with indices past both ends
INDICES = ints([0, 2, -1], [7, -9, 1])
case(
    "take",
    lambda x, i: (x[i], x[:, i], jnp.take(x, i, 2), jnp.take(x, i, 1, mode="wrap"), x[i, :, i], x[i, 1:3]),
    CUBE, INDICES, symbolic=BATCH,
)  # fmt: skip
case(
    "take_along_axis",
    lambda x, i: (jnp.take_along_axis(x, i, 1), jnp.take_along_axis(x.T, i.T, 0), jax.vmap(lambda r, k: r[k])(x, i)),
    X[:2], INDICES, symbolic=BATCH * 2,
)  # fmt: skip
case(
    "gather of windows",
    lambda x, i: (
        jax.vmap(lambda k: lax.dynamic_slice(x, (k[0], k[1], 1), (2, 2, 3)))(i),
        jax.vmap(lambda row, k: lax.dynamic_slice(row, k[:2], (2, 3)))(x[:2], i),
    ),
    CUBE, INDICES,
)  # fmt: skip
case("narrow indices", lambda x, i: x[i], X, ints(0, 2, 200, dtype=np.uint8))
case(
    "scatter of rows",
    lambda x, i, u: (
        x.at[i].add(u), x.at[i].mul(u), x.at[i].max(u), x.at[i].min(u), x.at[i].subtract(u), x.at[i[1:]].set(u[1:]),
        x.at[i].add(u, mode="clip"),
    ),
    X, ints(0, 0, 2, 7, -9), random(5, 5), symbolic=BATCH,
)  # fmt: skip
case(
    "scatter of elements",
    lambda x, i: (x.at[i, :, i].add(1.0), x.at[:, i].set(2.0), x.at[i, 1:3].add(x[0, 0, 0]), (x > 0).at[i].max(True)),
    CUBE, INDICES,
)  # fmt: skip
for _index in (1, 8):
    case(
        f"scatter of one window at {_index}",
        lambda x, i: (x.at[i].set(0.0), x.at[:, i].add(x[:, 0]), x.at[:, 1:3].mul(2.0), x.at[0, i].apply(jnp.sin)),
        CUBE,
        np.int32(_index),
        symbolic=BATCH,
    )
case(
    "batched scatter",
    lambda x, i: (
        jax.vmap(lambda row, k: row.at[k].add(1.0))(x, i),
        jax.vmap(lambda row, k: lax.dynamic_update_slice(row, jnp.ones((2, 2)), k[:2]))(x, i),
    ),
    CUBE[:2], INDICES, symbolic=BATCH * 2,
)  # fmt: skip
case(
    "segments",
    lambda x, i: (jax.ops.segment_sum(x, i, 4), jax.ops.segment_max(x, i, 4), jnp.bincount(i, length=4)),
    X,
    ints(3, 0, 3),
)
case(
    "whole axes of a second input",
    lambda x, y: (y.cumsum(1), lax.cummax(x + y, 0), y.at[ints(0, 2)].add(1.0), x.at[:, ints(0, 2)].set(y[:, :1])),
    X, Y, symbolic=("b, t",) * 2,
)  # fmt: skip
case("strided update", lambda x: x.at[::2, 1::2].set(7.0), X)


# Products
def product(equation, *shapes):
    symbolic = BATCH * (1 + (",b" in equation))
    case(equation, lambda x, y: jnp.einsum(equation, x, y), *[random(*shape) for shape in shapes], symbolic=symbolic)


product("ij,jk->ik", (3, 4), (4, 5))
product("bij,bkj->bki", (2, 3, 4), (2, 5, 4))
product("bqhd,bkhd->bhqk", (2, 3, 2, 4), (2, 5, 2, 4))
product("bij,jih->bh", (2, 3, 4), (4, 3, 5))
product("i,j->ij", (3,), (4,))
product("ij,j->i", (3, 4), (4,))
case("inner product", jnp.dot, X[0], Y[0])
case(
    "integer product",
    lambda x: lax.dot(x, x.T, preferred_element_type=jnp.int32),
    random(3, 4, dtype=np.int8, low=-99, high=99),
)


def convolution(name, image, filter, strides, padding, layouts=("NHWC", "HWIO", "NHWC"), symbolic=BATCH, **options):
    weights = random(*filter)

    def convolve(x):
        return lax.conv_general_dilated(x, weights, strides, padding, dimension_numbers=layouts, **options)

    case(f"convolution, {name}", convolve, random(*image), symbolic=symbolic)


convolution("same", IMAGE.shape, (3, 3, 4, 5), (2, 2), "SAME", symbolic=("b, h, w, _",))
convolution("channels first", (2, 4, 7, 8), (5, 4, 3, 2), (1, 2), [(2, 0), (1, 1)], None)
convolution("odd layout", (7, 4, 2, 8), (5, 2, 3, 4), (1, 1), "VALID", ("HCNW", "OWHI", "WNCH"), ("_, _, b, _",))
convolution("cropping", IMAGE.shape, (2, 2, 4, 3), (1, 1), [(-1, 2), (0, -2)])
convolution("grouped", IMAGE.shape, (3, 3, 2, 6), (1, 1), "SAME", feature_group_count=2)
convolution("depthwise", IMAGE.shape, (3, 3, 1, 8), (2, 1), "SAME", feature_group_count=4, rhs_dilation=(1, 2))
convolution("1-D", (2, 9, 3), (3, 3, 4), (1,), [(4, 0)], ("NWC", "WIO", "NWC"), rhs_dilation=(2,))
convolution("3-D", (2, 4, 5, 6, 2), (2, 3, 3, 2, 3), (1, 2, 1), "SAME", ("NDHWC", "DHWIO", "NDHWC"))
convolution("spread and strided", IMAGE.shape, (3, 3, 4, 2), (2, 1), [(1, 1), (0, 3)], lhs_dilation=(3, 2))
convolution(
    "spread and grouped", IMAGE.shape, (3, 3, 1, 4), (1, 1), [(2, 1)] * 2, lhs_dilation=(2, 2), feature_group_count=4
)
convolution("spread and padded", IMAGE.shape, (3, 2, 4, 2), (1, 1), [(4, 0), (-1, 5)], lhs_dilation=(2, 3))


def transposed_convolution(window, strides):
    weights, x = random(*window, 3, 2), random(2, *[4, 3, 2][: len(window)], 3)

    def convolve(x):
        return [lax.conv_transpose(x, weights, strides, padding) for padding in ("SAME", "VALID")]

    case(f"transposed convolution {window} by {strides}", convolve, x, symbolic=("b, h, ...",))


transposed_convolution((3, 3), (2, 2))
transposed_convolution((4, 2), (2, 2))
transposed_convolution((1, 2), (2, 3))
transposed_convolution((4,), (3,))
transposed_convolution((3, 2, 3), (2, 2, 1))
case("convolution of inputs", lambda x, y: jnp.convolve(x[0], y[0, :3]), X, Y)
case(
    "resize",
    lambda x: [jax.image.resize(x, (x.shape[0], 14, 5, 4), m) for m in ("nearest", "linear")],
    IMAGE,
    symbolic=BATCH,
)

case(
    "bilinear resize",
    lambda x: [
        jax.image.resize(x, (x.shape[0], *sizes), "bilinear", antialias=antialias)
        for sizes in ((14, 16, 4), (10, 8, 4), (3, 5, 4), (7, 11, 6))
        for antialias in (False, True)
    ],
    IMAGE,
    symbolic=BATCH,
)

# Reductions
case(
    "reduce",
    lambda x: (x.sum((0, 2)), x.prod(1), x.max(), x.min(-1), (x > 0).any(1), (x > -1.5).all(2), (x > 0).sum(1)),
    CUBE, symbolic=BATCH,
)  # fmt: skip
case("initial value", lambda x: (x.max(1, initial=1.0), lax.reduce(x, 0.5, lax.max, [1]), x[:, :0].sum(1)), X)
case(
    "arg extrema",
    lambda x: (x.argmax(1), x.argmin(0), x.argmax(), (x > 0).argmax(2), x.astype(int).argmin(1)),
    CUBE.round(),
    symbolic=BATCH,
)
case(
    "any reducer",
    lambda x: (lax.reduce(x, 0, lax.bitwise_xor, [0]), lax.reduce(x, -1, lax.bitwise_and, [0])),
    WORDS[:7],
)
case(
    "two operands",
    lambda x, y: lax.reduce((x, y), (0.0, -np.inf), lambda a, b: (a[0] + b[0], lax.max(a[1], b[1])), [1]),
    X, Y, symbolic=BATCH * 2,
)  # fmt: skip
case(
    "running",
    lambda x: (
        x.cumsum(1), x.cumsum(0), lax.cumsum(x, 1, True), x.cumprod(1), lax.cummax(x, 0), lax.cummin(x, 1, True),
        lax.cumlogsumexp(x, 1),
    ),
    X, symbolic=BATCH,
)  # fmt: skip


def pools(name, x, window, strides, padding, symbolic=BATCH, **options):
    def pool(x):
        reducers = (-np.inf, lax.max), (np.inf, lax.min), (0.0, lax.add)
        results = [lax.reduce_window(x, *reducer, window, strides, padding, **options) for reducer in reducers]
        return results, results[2] / lax.reduce_window(
            jnp.ones_like(x), 0.0, lax.add, window, strides, padding, **options
        )

    case(f"pools, {name}", pool, x, symbolic=symbolic)


pools("valid", IMAGE, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
pools("same", IMAGE, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
pools("any size", IMAGE, (1, 3, 2, 1), (1, 2, 1, 1), "SAME", ("b, h, w, _",))
pools("padded", IMAGE, (1, 1, 3, 2), (1, 1, 2, 1), [(0, 0), (0, 0), (2, 1), (1, 0)])
pools("1-D", CUBE, (1, 3, 1), (1, 1, 1), "SAME")
pools("across channels", IMAGE, (1, 1, 1, 3), (1, 1, 1, 1), "SAME")
pools("dilated", IMAGE, (1, 2, 2, 1), (1, 1, 2, 1), "VALID", window_dilation=(1, 2, 3, 1))
pools("along every axis", CUBE, (2, 3, 2), (1, 2, 1), "VALID", ())
pools("vector", X[0], (2,), (2,), "SAME", ())
case(
    "pools with a bound",
    lambda x: [
        lax.reduce_window(x, start, reducer, (1, 2, 3, 1), (1, 2, 1, 1), padding)
        for start, reducer in ((1.0, lax.max), (-1.0, lax.min))
        for padding in ("SAME", [(0, 0), (2, 0), (1, 0), (0, 0)])
    ],
    IMAGE,
    symbolic=BATCH,
)
case("integer pool", lambda x: lax.reduce_window(x, 0, lax.add, (3,), (2,), [(1, 1)], base_dilation=(2,)), SIGNED)

# Sorts
case(
    "sort",
    lambda x: (x.sort(), x.argsort(0), jnp.argsort(x, descending=True), jnp.median(x, 1)),
    X.round(),
    symbolic=BATCH,
)
case("sort of awkward floats", lambda x: (x.sort(), x.argsort()), AWKWARD)
case(
    "sort of integers",
    lambda x: (x.sort(), x.astype("uint32").argsort(), (x > 0).argsort()),
    np.append(WORDS, ints(-(2**31))),
)
case("sort by two keys", lambda x, y: lax.sort((x.round(), y.astype(int), y), num_keys=2), X, Y)
case(
    "sort of positions that wrap around",
    lambda x: lax.sort_key_val(x, jnp.arange(x.shape[0]).astype("uint8").astype("int32")),
    random(300),
    symbolic=BATCH,
)
case("top_k", lambda x: lax.top_k(x, 3), X.round(), symbolic=BATCH)
case("approximate top_k", lambda x: (lax.approx_max_k(x, 2), lax.approx_min_k(x, 2, 0)), X)
case("searchsorted", lambda x, y: jnp.searchsorted(x[0].sort(), y), X, Y)

# Control flow
case(
    "scan", lambda x: lax.scan(lambda c, row: (jnp.tanh(c @ CUBE[0].T @ CUBE[1] + row), c), x[0], x), X, symbolic=BATCH
)
case(
    "scan over a batch",
    lambda x: lax.scan(lambda c, r: (c * 0.5 + r, c), jnp.zeros_like(x[:, 0]), x.swapaxes(0, 1), reverse=True),
    CUBE,
    symbolic=BATCH,
)
case(
    "while",
    lambda x: lax.while_loop(lambda s: s[0].sum() < 500, lambda s: (s[0] * 2, s[1] + 1), (x, 0)),
    POSITIVE,
    symbolic=BATCH,
)
case(
    "nested loops",
    lambda x: lax.fori_loop(0, 3, lambda i, x: lax.fori_loop(0, i, lambda j, x: x.at[j].add(i), x), x),
    X,
)
case("swapping loop", lambda x, y: lax.fori_loop(0, 3, lambda _, s: (s[1], s[0]), (x, y)), X, Y)
case("batched while", jax.vmap(lambda x: lax.while_loop(lambda x: x.sum() < 30, lambda x: x * 1.5, x)), POSITIVE)
case("associative scan", lambda x: lax.associative_scan(jnp.add, x, axis=1), X, symbolic=BATCH)
for _index in (-1, 1, 5):
    case(
        f"branches at {_index}",
        lambda x, i: (
            lax.cond(i > 0, jnp.sin, lambda x: x, x),
            lax.switch(i, [jnp.cos, jnp.zeros_like, jnp.negative], x),
        ),
        X,
        np.int32(_index),
        symbolic=BATCH,
    )

# Library functions
case(
    "activations",
    each(
        jax.nn.relu6, jax.nn.leaky_relu, jax.nn.elu, jax.nn.selu, jax.nn.celu, jax.nn.silu, jax.nn.softplus,
        jax.nn.hard_swish, jax.nn.hard_tanh, jax.nn.log_sigmoid, jax.nn.gelu, lambda x: jax.nn.gelu(x, False),
        jax.nn.mish, jax.nn.softmax, jax.nn.log_softmax, lambda x: jax.nn.softmax(x, 0), jax.nn.logsumexp,
        jax.nn.standardize,
    ),
    X * 3, symbolic=BATCH,
)  # fmt: skip
case("one_hot", lambda i: jax.nn.one_hot(i, 4), INDICES, symbolic=BATCH)
case(
    "attention",
    lambda x: jax.nn.dot_product_attention(x, x[:, :, :2], x[:, :, 2:4], is_causal=True),
    IMAGE,
    symbolic=("b, t, ...",),
)
case("gradient", jax.grad(lambda x: jnp.sum(jnp.tanh(x @ Y.T) ** 2)), X, symbolic=BATCH)
