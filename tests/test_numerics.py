"""Elementwise functions over the whole range of float32, with relative tolerances."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_converts, convert_function, random

SPECIAL = [0, -0.0, 1, -1, 2, -2, 1e-8, 100, -100, np.inf, -np.inf, np.nan]
MAGNITUDES = np.concatenate([np.geomspace(1e-30, 1e37, 800), np.linspace(0.01, 12, 1200), [88.5, 89.2]])
NEAR_ONE = 1 + np.outer([1, -1], np.geomspace(1e-7, 0.1, 40)).ravel()
POINTS = np.float32([*SPECIAL, *MAGNITUDES, *-MAGNITUDES, *NEAR_ONE, *-NEAR_ONE])
SATURATED = 1e38  # without XNNPACK, arithmetic stops at the largest float32
SUBNORMAL = 2e-38  # TensorFlow and XNNPACK flush these to zero
EXPONENTIAL = ["Erfc", "Expm1", "Softplus", "Sinh", "Cosh"]  # XNNPACK's EXP loses digits as its argument grows


def everywhere(x):
    return np.ones(x.shape, bool)


@pytest.mark.parametrize(
    ("op", "domain", "rtol", "atol"),
    [
        *[(op, everywhere, 1e-6, 0) for op in ["Erf", "Log1p"]],
        *[(op, lambda x: abs(x) < 3, 1.5e-6, 0) for op in EXPONENTIAL],
        *[(op, everywhere, 1e-5, 0) for op in EXPONENTIAL],
        *[(op, everywhere, 2e-6, 1e-15) for op in ["Elu", "Selu", "Erfinv"]],  # TensorFlow's own cancel near 0
        *[(op, everywhere, 1e-6, 0) for op in ["Atan", "Asin", "Acos", "Asinh", "Acosh", "Atanh"]],
        *[(op, everywhere, 1e-6, 0) for op in ["Sign", "Round", "Tanh"]],
        ("Ndtri", everywhere, 2e-6, 0),
        ("Rsqrt", lambda x: ~np.signbit(x), 1e-6, 0),
        ("Softsign", np.isfinite, 1e-6, 0),
        ("Tan", lambda x: abs(x) < 1.4, 2e-6, 0),
        ("Tan", lambda x: abs(x) < 100, 1e-4, 2e-7),  # near a pole, XNNPACK's COS has an absolute error
        ("Lgamma", lambda x: ~(x < 0), 1e-6, 2e-7),
        ("Lgamma", lambda x: x < 0, 2e-6, 2e-6),  # near its roots there, large terms cancel
        ("Digamma", lambda x: ~(x < 0), 1e-6, 5e-7),
        ("Digamma", lambda x: x < 0, 2e-6, 2e-6),
    ],
)
def test_accuracy(op, domain, rtol, atol):
    def function(x):
        call = getattr(tf.raw_ops, op)
        return call(features=x) if op in ("Softplus", "Softsign", "Selu", "Elu") else call(x=x)

    x = POINTS[domain(POINTS)]
    # In float64, TensorFlow's Erf of infinity is NaN.
    exact = np.where(np.isfinite(x), function(tf.constant(x, tf.float64)), function(x)).clip(-SATURATED, SATURATED)
    for interpreter in convert_function(function, x).interpreters():
        got = interpreter.get_signature_runner()(x0=x)["y0"].clip(-SATURATED, SATURATED)
        wrong = ~np.isclose(got, exact, rtol, max(atol, SUBNORMAL), equal_nan=True)
        assert not wrong.any(), f"x, result, exact:\n{np.stack([x, got, exact], 1)[wrong][:: 1 + wrong.sum() // 6]}"


def test_complex_division_does_not_overflow():
    z = np.complex64([3e25 + 4e25j, 3e-25 - 4e-25j])
    convert_function(tf.divide, z, z).check({"x0": z * 1j, "x1": z}, {"y0": np.complex64([1j, 1j])})


def test_normalizations_keep_the_rsqrt_kernel():
    assert convert_function(lambda x: tf.math.rsqrt(x + 1e-5), POINTS).ops == {"ADD": 1, "RSQRT": 1}


def test_a_long_transform_makes_a_small_file():
    x = np.random.default_rng(0).normal(size=(2, 10007)).astype(np.float32)
    converted = convert_function(tf.signal.rfft, x)
    assert len(converted.content) < 1 << 20
    converted.check({"x0": x}, {"y0": np.fft.rfft(x).astype(np.complex64)}, atol=1e-3)


def test_complex_numbers_are_joined_only_at_outputs():
    z = np.complex64([1 + 2j, 3j])
    ops = convert_function(lambda z: tf.math.conj(z * z + z)[::-1], z).ops
    assert ops["REAL"] == ops["IMAG"] == ops["BITCAST"] == 1


@pytest.mark.parametrize("length", [60, 400])
@pytest.mark.parametrize("mode", ["dynamic", "float16"])
def test_dft_matrices_are_not_quantized(mode, length):
    assert_converts(tf.signal.rfft, random(2, length), quantize=mode, atol=1e-4)
