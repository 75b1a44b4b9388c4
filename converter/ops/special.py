"""The error function, the gamma function and their relatives, which LiteRT has no kernels for."""

from __future__ import annotations

import math

from ..ir import Builder, Value
from .numerics import polynomial, rational, real_function, total_log

# atanh(erf(x)) / x, in x squared. It keeps growing past the fitted range, where erf is 1.
_ERF = (1.41849448e-07, -5.66842401e-06, 8.76369898e-05, -0.000619783696, -0.000191832004, 0.102769056, 1.12837927)
# erfc(x) exp(x^2) / t, in t = 1 / (x + 2).
_ERFC = (
    -30.2716622, 72.9205229, -62.4335501, 17.8375774, -0.866282923, 3.24601708, 1.94444617, 1.12952773, 0.564172077,
)  # fmt: skip
# ndtri(p) / (2p - 1) / r, in 1 / r - 0.4 with r = sqrt(-log(p (1 - p))).
_NDTRI = (
    (235.951474, 652.757134, 506.730266, 412.809406, 143.738868, 50.9884718, 7.90637173, 1.15996684),
    (-34.4727509, 402.188592, 481.60932, 405.955492, 152.312028, 49.3144325, 7.60310161, 1.0),
)
# lgamma(x) / (x - 1) / (x - 2), from 1 to 4.
_LGAMMA = ((0.0145152808, 1.27680053, 4.5967649, 1.69294216), (0.508630621, 4.89235377, 6.73279594, 1.0))
# (digamma(x) - log(x)) / t, in t = 1 / x, from x = 2 on.
_DIGAMMA = (-0.00327087497, 0.00953226204, -0.000219295447, -0.0833148871, -0.500000517)


@real_function("Erf")
def _erf(b: Builder, x: Value) -> Value:
    return b.tanh(b.mul(x, polynomial(b, b.square(x), _ERF)))


@real_function("Erfc")
def _erfc(b: Builder, x: Value) -> Value:
    t = b.div(1, b.add(b.abs(x), 2))
    tail = b.mul(b.mul(t, polynomial(b, t, _ERFC)), b.exp(b.neg(b.square(x))))
    return b.select_v2(b.less(x, 0), b.sub(2, tail), tail)


def _normal_quantile(b: Builder, p: Value, complement: Value, difference: Value) -> Value:
    """ndtri(p), given 1 - p and 2p - 1 too: each caller can form these without cancellation."""
    r = b.sqrt(b.neg(b.log(b.mul(p, complement))))
    return b.mul(b.mul(difference, rational(b, b.sub(b.div(1, b.minimum(r, 11)), 0.4), *_NDTRI)), r)


def centred_normal_quantile(b: Builder, x: Value) -> Value:
    """ndtri((1 + x) / 2)."""
    half = b.mul(x, 0.5)
    return _normal_quantile(b, b.add(half, 0.5), b.sub(0.5, half), x)


@real_function("Ndtri")
def _ndtri(b: Builder, p: Value) -> Value:
    return _normal_quantile(b, p, b.sub(1, p), b.sub(b.mul(p, 2), 1))


@real_function("Erfinv")
def _erfinv(b: Builder, x: Value) -> Value:
    return b.mul(centred_normal_quantile(b, x), math.sqrt(0.5))


def _lgamma_of_positive(b: Builder, x: Value, log_x: Value) -> Value:
    """Stirling's series from 4 on. Below that, the zeros at 1 and 2 are factors, which keeps the error relative."""
    is_fraction = b.less(x, 1)
    zeros = b.mul(b.sub(x, 1), b.select_v2(is_fraction, x, b.sub(x, 2)))
    near = b.mul(zeros, rational(b, b.select_v2(is_fraction, b.add(x, 1), x), *_LGAMMA))
    near = b.sub(near, b.minimum(log_x, 0))
    correction = b.div(polynomial(b, b.div(1, b.square(x)), [1 / 1260, -1 / 360, 1 / 12]), x)
    far = b.add(b.mul(b.sub(x, 0.5), b.sub(log_x, 1)), b.add(correction, (math.log(2 * math.pi) - 1) / 2))
    return b.select_v2(b.less(x, 4), near, far)


def _reduced_angle(b: Builder, x: Value) -> Value:
    """Pi times the distance to the nearest integer, which is exact however large x is."""
    return b.mul(b.sub(x, b.round(x)), math.pi)


@real_function("Lgamma")
def _lgamma(b: Builder, x: Value) -> Value:
    magnitude = b.abs(x)
    log_x = b.log(magnitude)
    positive = _lgamma_of_positive(b, magnitude, log_x)
    sine = b.abs(b.sin(_reduced_angle(b, x)))
    reflected = b.sub(b.sub(math.log(math.pi), b.add(positive, log_x)), b.log(sine))
    return b.select_v2(b.less(x, 0), b.select_v2(b.greater(sine, 0), reflected, math.inf), positive)


@real_function("Digamma")
def _digamma(b: Builder, x: Value) -> Value:
    is_reflected = b.less(x, 0)
    positive = b.select_v2(is_reflected, b.sub(1, x), b.abs(x))
    shifted = b.maximum(b.add(positive, 2), positive)  # infinite, if x is
    t = b.div(1, shifted)
    steps = b.add(b.div(1, positive), b.div(1, b.add(positive, 1)))
    result = b.sub(b.add(total_log(b, shifted), b.mul(t, polynomial(b, t, _DIGAMMA))), steps)
    angle = _reduced_angle(b, x)
    reflected = b.sub(result, b.div(b.mul(b.cos(angle), math.pi), b.sin(angle)))
    return b.select_v2(is_reflected, b.select_v2(b.equal(angle, 0), math.nan, reflected), result)
