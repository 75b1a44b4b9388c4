"""A table of cases for each op, one module for each family in converter/ops. test_ops.py runs them."""

import inspect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from oracle import random


class Case(NamedTuple):
    op: str
    function: Callable
    inputs: tuple
    unknown: object
    folds: bool
    tolerances: dict


def case(op, function, *inputs, unknown="all", folds=True, **tolerances):
    """`function(*inputs)` uses the TensorFlow op `op`.

    It is converted with static shapes; with the axes `unknown` left open, unless that is None (see oracle.trace);
    and, if it `folds`, with its inputs as constants.
    """
    return Case(op, function, inputs, unknown, folds, tolerances)


def raw(op, *inputs, unknown="all", folds=True, rtol=1e-5, atol=1e-5, **fixed):
    """A case that calls `tf.raw_ops`: `inputs` are the operands that `fixed` does not name, in order."""

    call = getattr(tf.raw_ops, op)
    names = [name for name in inspect.signature(call).parameters if name not in fixed]

    def function(*tensors):
        return call(**dict(zip(names, tensors, strict=False)), **fixed)

    return case(op, function, *inputs, unknown=unknown, folds=folds, rtol=rtol, atol=atol)


def floats(*shape, **options):
    return random(*shape, **options)


def positive(*shape, seed=0):
    return random(*shape, low=0.1, high=3, seed=seed)


def integers(*shape, dtype=np.int32, low=-9, high=9, seed=0):
    return random(*shape, dtype=dtype, low=low, high=high, seed=seed)


def bools(*shape, seed=0):
    return random(*shape, dtype=bool, seed=seed)
