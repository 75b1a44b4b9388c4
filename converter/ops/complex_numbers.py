"""Complex numbers. Lowerings use them like any dtype, and the pass `split-complex` then computes on their parts."""

from __future__ import annotations

import numpy as np

from ..ir import Builder, DType, Kernel, OpDef, Value, tf, tfl
from ..ir.records import Hook
from ..ir.types import COMPLEX64, COMPLEX128, FLOAT32, FLOAT64
from .common import known_ints, positive_axis, same_shape
from .numerics import broadcast_together, origin, without_negative_zero
from .sizes import fill_like

PART_DTYPES = {COMPLEX64: FLOAT32, COMPLEX128: FLOAT64}


def _to_real(name: str, fold: Hook) -> OpDef:
    """Not marked elementwise, or passes would move transposes and slices across it, onto the complex tensor."""
    return tfl.define(name, "z -> ?", shape=same_shape, fold=fold, kernel=Kernel(name.upper(), frozenset([COMPLEX64])))


REAL = _to_real("real", np.real)
IMAG = _to_real("imag", np.imag)
COMPLEX_ABS = _to_real("complex_abs", np.abs)


def is_complex(value: Value) -> bool:
    return value.dtype in PART_DTYPES


def join(b: Builder, real: Value, imaginary: Value | None = None) -> Value:
    """The complex tensor with these parts, which have one shape. In memory it is their interleaving."""
    pairs = b.pack(real, fill_like(b, real, 0) if imaginary is None else imaginary, axis=real.rank)
    return b.bitcast(pairs, dtype=COMPLEX128 if real.dtype is FLOAT64 else COMPLEX64)


def joined_parts(z: Value) -> tuple[Value, Value] | None:
    """The parts that `join` made `z` of, if it did."""
    pack = z.op.data.op if z.op is not None and z.op.definition is tfl.bitcast else None
    if pack is None or pack.definition is not tfl.pack or pack.data.dtype is not PART_DTYPES[z.dtype]:
        return None
    return (pack.operands[0], pack.operands[1]) if pack.attrs["axis"] == z.rank else None


def parts(b: Builder, z: Value) -> tuple[Value, Value]:
    return joined_parts(z) or (b.real(z, dtype=PART_DTYPES[z.dtype]), b.imag(z, dtype=PART_DTYPES[z.dtype]))


@tf.lowering("Complex")
def _complex(b: Builder, real: Value, imaginary: Value) -> Value:
    return join(b, *broadcast_together(b, real, imaginary))


@tf.lowering("Real")
def _real(b: Builder, z: Value) -> Value:
    return parts(b, z)[0]


@tf.lowering("Imag")
def _imag(b: Builder, z: Value) -> Value:
    return parts(b, z)[1]


@tf.lowering("ComplexAbs")
def _complex_abs(b: Builder, z: Value, *, Tout: DType) -> Value:
    return b.complex_abs(z, dtype=Tout)


@tf.lowering("Angle")
def angle(b: Builder, z: Value) -> Value:
    real, imaginary = parts(b, z)
    return b.atan2(imaginary if origin(z) is None else without_negative_zero(b, imaginary), real)


@tf.lowering("Conj")
def conjugate(b: Builder, z: Value) -> Value:
    if not is_complex(z):
        return z
    real, imaginary = parts(b, z)
    return join(b, real, b.neg(imaginary))


@tf.lowering("ConjugateTranspose")
def _conjugate_transpose(b: Builder, z: Value, permutation: Value) -> Value:
    order = [positive_axis(axis, z.rank) for axis in known_ints(permutation, "permutation")]
    return b.transpose(conjugate(b, z), order)
